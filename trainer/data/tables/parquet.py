"""Parquet, read and written a batch at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from .file_format import Format
from .source_file import SourceFile
from .table import Row, Style, Table, arrow_rows, cell_text, record_keys
from .text_choice import Candidate, Standing, offered

# Where `datasets` keeps a table's features.
FEATURES_KEY = b"huggingface"


def read_parquet(file: SourceFile) -> Table | list[Candidate]:
    """Structs stay whole, unless the text is in one. Then their fields get dotted names."""
    reading = partial(file.reading, "Parquet", (pa.ArrowException,))
    with reading():
        stored = pq.read_schema(file.path)
    features = (stored.metadata or {}).get(FEATURES_KEY)

    def table(shaped: Callable[[pa.Table], pa.Table]) -> Table:
        def rows() -> Iterator[Row]:
            with reading():
                batches = pq.ParquetFile(file.path).iter_batches(1024)
                yield from arrow_rows(shaped(pa.table(batch)) for batch in batches)

        schema = shaped(stored.empty_table()).schema
        schema = schema.with_metadata({FEATURES_KEY: features} if features else {})
        nested, classes = frozenset(schema.names).difference(stored.names), _class_names(features)
        return Table(file.name, schema.names, rows, schema, nested=nested, class_names=classes)

    whole, flat = table(pa.table), table(_flattened)
    return [offered(whole, Standing.USUAL), offered(flat)] if flat.nested else whole


def write_parquet(path: Path, schema: pa.Schema, rows: Iterable[list[Any]], style: Style) -> None:
    schema = pa.schema(zip(record_keys(schema.names), schema.types, strict=True), schema.metadata)
    remaining = iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(remaining, 8192)):
            arrays = [
                [c if c is None else cell_text(c) for c in cells] if type_ == pa.string() else cells
                for cells, type_ in zip(zip(*chunk, strict=True), schema.types, strict=True)
            ]
            writer.write_table(pa.table(arrays, schema=schema))


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(type_) for type_ in table.schema.types):
        table = table.flatten()
    return table


def _class_names(metadata: bytes | None) -> dict[str, list[str]]:
    """Of each `ClassLabel`, or list of them. Older files write a list as `[feature]`."""
    names = {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        for column, feature in json.loads(metadata or "")["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                names[column] = [*map(str, inner["names"])]
    return names


FORMATS = {".parquet": Format(read_parquet, write_file=write_parquet)}
