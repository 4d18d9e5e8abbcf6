"""Any supported file as a header and a stream of rows, with every cell as it was typed."""

import codecs
import gzip
import json
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from modeling_polar.conventions import name_key
from modeling_polar.errors import PolarError

from .delimited import open_delimited
from .excel import open_sheet
from .formats import SHEET_FORMATS, TEXT_FORMATS, checked_format, open_text

Row = tuple[int, list[Any]]


@dataclass(frozen=True)
class Table:
    """`rows()` gives each row with its place: a line of a text file, or else its number."""

    name: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    schema: pa.Schema | None = None
    # The language that the file's name gives, as in train/eng.csv.
    language: str = ""
    unit: str = "row"

    def __post_init__(self) -> None:
        for name, count in Counter(map(name_key, self.columns)).items():
            if name and count > 1:
                raise PolarError(f"{self.name} has {count} columns named {name}.\nRename one.")

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number},"


def open_table(
    path: Path, encoding: str, text_names: Collection[str], sheet: str | None = None
) -> Table:
    if not path.is_file():
        raise PolarError(f"There is no file {path}.")
    suffix = checked_format(path)
    try:
        # Many programs begin UTF-8 with a byte order mark, which this codec drops.
        encoding = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    except LookupError:
        raise PolarError(f"{encoding} is not an encoding. For example: --encoding cp1252") from None

    schema = None
    source: Callable[[], Iterator[Row]]
    with _reading(path):
        if suffix == ".parquet":
            schema = pq.read_schema(path)
            columns = schema.names
            source = lambda: arrow_rows(pq.ParquetFile(path).iter_batches(1024))  # noqa: E731
        elif suffix in SHEET_FORMATS:
            columns, source = open_sheet(path, sheet, text_names)
        elif suffix == ".txt":
            columns, source = ["text"], partial(_lines, path, encoding)
        elif suffix == ".jsonl":
            columns, source = _open_json_lines(path, encoding)
        else:
            columns, source = open_delimited(path, encoding, text_names)

    def rows() -> Iterator[Row]:
        with _reading(path):
            yield from source()

    return Table(str(path), columns, rows, schema, unit="line" if suffix in TEXT_FORMATS else "row")


def arrow_rows(batches: Iterator[pa.RecordBatch]) -> Iterator[Row]:
    return enumerate((list(row.values()) for batch in batches for row in batch.to_pylist()), 1)


def cell_text(cell: Any) -> str:
    """A cell of any type as the text that a CSV file would hold."""
    if cell is None or cell != cell:  # NaN, which is how pandas writes an empty cell
        return ""
    text = (
        json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell
    )
    # JSON can hold half of an emoji, which neither Arrow nor a tokenizer accepts.
    return str(text).encode(errors="replace").decode()


def _lines(path: Path, encoding: str) -> Iterator[Row]:
    with open_text(path, encoding) as file:
        yield from (
            (n, [line.removesuffix("\n")]) for n, line in enumerate(file, 1) if line.strip()
        )


def _open_json_lines(path: Path, encoding: str) -> tuple[list[str], Callable[[], Iterator[Row]]]:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        with open_text(path, encoding) as file:
            for number, line in enumerate(file, 1):
                if not line.strip():
                    continue
                try:
                    record = json.loads(line)
                except json.JSONDecodeError:
                    record = None
                if not isinstance(record, dict):
                    raise PolarError(
                        f"{path}, line {number}, is not a JSON object.\n"
                        'Write one whole object on each line, for example: {"text": "…"}'
                    )
                if record:
                    yield number, record

    columns = list({key: None for _, record in records() for key in record})
    if not columns:
        raise PolarError(f"{path} is empty.\nIt needs a JSON object for each text.")
    return columns, lambda: ((line, [*map(record.get, columns)]) for line, record in records())


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise PolarError(
            f"{path} cannot be decoded: {error}.\n"
            "Name its encoding, for example: --encoding cp1252, or --encoding utf-16"
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise PolarError(f"{path} is not a whole gzip file: {error}.") from None
    except pa.ArrowException as error:
        raise PolarError(f"{path} cannot be read as Parquet: {error}") from None
