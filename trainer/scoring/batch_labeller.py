"""Labelling batches in memory, in whichever process `datasets` or Ray Data sends them to."""

import os
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from threading import Lock
from typing import Any

import pyarrow as pa

from modeling_polar.conventions import IDENTIFY, PolarError
from modeling_polar.inputs import column_names

from ..data.columns import ReadOptions, column_named, list_columns
from ..data.languages import standard_code
from ..data.tables.table import Table
from ..data.tables.text_choice import platform_text, samples_of
from ..data.texts import TextReader
from ..runtime.fingerprint import fingerprint
from .added_columns import ReadTexts, added_cells, added_columns
from .loader import LazyModel, load_model

KEPT_MODELS = 2


@dataclass
class BatchLabeller:
    """Called with a batch, it returns the batch with the columns that `polar predict` adds.

    A batch is a dict of columns, a DataFrame or an Arrow table. The labeller holds only its
    arguments, so it pickles small. Each process loads the model once, at its first batch.

    Args:
        model: A folder, a Hub id, `"small"`, or None for the ready model.
        text_column: By default `text`, or a platform's own columns. Content plays no part, since
            it could lead two batches to two columns.
        language_column: By default, found by its name.
        language: That of the rows that give none. By default it is identified.
        threshold: Overrides the model's thresholds, for all labels or for those named.
        single_label, precision, device: As the flags of `polar predict`.
    """

    model: str | os.PathLike | None = None
    _: KW_ONLY
    text_column: str | None = None
    language_column: str | None = None
    language: str | None = None
    threshold: float | Mapping[str, float] | None = None
    single_label: bool = False
    precision: str = "auto"
    device: str = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.model, str | os.PathLike | None):
            raise PolarError(
                f"The model is a {type(self.model).__name__}, and each process must load its own.\n"
                "Save it with save_pretrained, and give that folder."
            )
        if self.model is not None:
            # A worker may have another working folder.
            path = Path(self.model)
            self.model = str(path.resolve()) if path.is_dir() else os.fspath(self.model)
        # `datasets` finds a cached result by the pickle, which must change when the model does.
        model = LazyModel(self.model, "fp32", "cpu")
        self._revision = fingerprint(version("polar-lda"), model.identity or model.loaded)

    def __call__(self, batch: Any) -> Any:
        table = _batch_table(batch)
        read_options = ReadOptions(self._text_column(table), self.language_column)
        text = TextReader(table, read_options)
        rows = [cells for _, cells in table.rows()]
        languages = [standard_code(text.language(r) or self.language or IDENTIFY) for r in rows]

        with _models_of(os.getpid())[1]:
            model = kept_model(self.model, self.precision, self.device, self.single_label)
            schema = pa.schema(added_columns(model, table, explain=False))
            read = ReadTexts.of(model.config, [*map(text, rows)], languages)
            cells = added_cells(model, read, self.threshold, explain=False)
        columns = [[row[index] for row in cells] for index in range(len(schema))]
        return _joined(batch, pa.table(columns, schema=schema))

    def _text_column(self, table: Table) -> str | None:
        if self.text_column or platform_text(samples_of(table)):
            return self.text_column
        if column_named(table, "text") is None:
            raise PolarError(
                f"The batch has no column text. {list_columns(table)}\n"
                'Name the one with the texts: BatchLabeller(model, text_column="…")'
            )
        return "text"


def kept_model(model: Any, *options: Any) -> Any:
    """`load_model`, once in each process, and again only if a folder's model has changed."""
    is_local = model is None or Path(model).is_dir()
    revision = LazyModel(model, "fp32", "cpu").identity if is_local else None
    return _models_of(os.getpid())[0](revision, model, *options)


@cache
def _models_of(process: int) -> tuple[Callable[..., Any], Lock]:
    """A forked process loads its own, since its parent's model has threads that it lacks."""
    return lru_cache(KEPT_MODELS)(lambda revision, *arguments: load_model(*arguments)), Lock()


@dataclass
class _LazyRow:
    """Only the columns that are read are converted. Others may hold images, which decode slowly."""

    column: Callable[[int], list[Any]]
    number: int

    def __getitem__(self, index: int) -> Any:
        return self.column(index)[self.number]


def _batch_table(batch: Any) -> Table:
    if not (names := column_names(batch)):
        raise PolarError(
            f"The batch is a {type(batch).__name__} with no columns.\n"
            'Give a DataFrame, an Arrow table or a dict, as in: {"text": texts}'
        )
    column = cache(lambda index: _cells(batch[names[index]]))
    count = len(column(0) if isinstance(batch, Mapping) else batch)
    rows: Any = [(number + 1, _LazyRow(column, number)) for number in range(count)]
    # A batch of a `Dataset` knows the names of its `ClassLabel`s.
    features = getattr(getattr(batch, "formatter", None), "features", None) or {}
    class_names = {name: f.names for name, f in features.items() if hasattr(f, "names")}
    return Table("The batch", [*map(str, names)], lambda: iter(rows), class_names=class_names)


def _cells(column: Any) -> list[Any]:
    if isinstance(column, str | bytes) or not hasattr(column, "__iter__"):
        raise PolarError(
            "The labeller was given one row, and takes a batch of rows.\n"
            "Call it as in: dataset.map(labeller, batched=True)"
        )
    if hasattr(column, "to_pylist"):
        return column.to_pylist()
    if hasattr(column, "notna"):
        column = column.astype(object).where(column.notna(), None)
    return [cell.tolist() if hasattr(cell, "tolist") else cell for cell in column]


def _joined(batch: Any, added: pa.Table) -> Any:
    """In the form that the batch came in."""
    if isinstance(batch, pa.Table | pa.RecordBatch):
        for field, column in zip(added.schema, added.columns, strict=True):
            batch = batch.append_column(field, column.combine_chunks())
        return batch
    if not isinstance(batch, Mapping):
        return batch.assign(**added.to_pandas().set_axis(batch.index))
    return batch | {name: added[name].to_numpy() for name in added.column_names}  # type: ignore[operator]
