"""Opening and writing a table in the format that its suffix names."""

import gzip
import logging
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from modeling_polar.conventions import PolarError

from ...runtime.files import atomic_write
from .delimited import write_delimited
from .file_format import Cells, Format
from .source_file import SourceFile, is_gzipped
from .table import Row, SourceRow, Style, Table
from .text_choice import chosen_table

logger = logging.getLogger(__name__)

# A new format is one module with a `FORMATS` of its own, and its name here.
MODULES = "delimited", "json_records", "plain_text", "sheets", "parquet"
FORMATS: dict[str, Format] = {
    suffix: format_
    for module in MODULES
    for suffix, format_ in import_module(f".{module}", __package__).FORMATS.items()
}
PLAIN = Style()


def plain_name(path: Path) -> Path:
    """`posts.csv` for `posts.csv.gz`."""
    inner = path.with_suffix("") if is_gzipped(path) else path
    inner_format = FORMATS.get(inner.suffix.lower())
    return inner if inner_format and inner_format.is_text else path


def format_of(path: Path) -> str:
    return plain_name(path).suffix.lower()


def checked_format(path: Path, to_write: bool = False, name: str = "") -> Format:
    if to_write and path.is_dir():
        raise PolarError(f"{path} is a folder.\nName a file, such as {path / 'labelled.csv'}")
    known = [s for s, one in FORMATS.items() if one.write_text or one.write_file or not to_write]
    if format_of(path) not in known:
        cause = "can only be read" if format_of(path) in FORMATS else "is not known from its name"
        raise PolarError(f"The format of {name or path} {cause}.\nUse one of: {', '.join(known)}")
    return FORMATS[format_of(path)]


def labelled_format(source: Path) -> str:
    """The suffix that is nearest to the source's, and can take more columns."""
    format_ = checked_format(source)
    return format_of(source) if format_.write_text or format_.write_file else format_.written_as


def open_table(file: SourceFile) -> Table:
    if not (path := file.path).is_file():
        raise PolarError(f"There is no file {file}.")
    format_ = checked_format(path, name=file.name)
    with file.reading():
        found = format_.read(file)
        table = found if isinstance(found, Table) else chosen_table(file, found)
        style = table.style._replace(byte_order_mark=format_.is_text and file.has_byte_order_mark())
    suffix = labelled_format(path)
    if style.separator == "\t" and format_of(path) != ".csv":
        suffix, style = ".tsv", style._replace(separator=",")
    elif style.separator != ",":
        suffix = ".csv"

    def rows() -> Iterator[Row]:
        with file.reading():
            yield from table.rows()

    return replace(table, rows=rows, suffix=suffix, style=style)


def write_table(
    path: Path, schema: pa.Schema, rows: Cells, style: Style = PLAIN, for_excel: bool = True
) -> None:
    """The file appears, or replaces an older one, only once it is complete."""
    format_ = checked_format(path, to_write=True)
    style = style.for_excel() if for_excel else style
    with atomic_write(path) as temporary:
        temporary.touch()  # a workbook is opened only after its last row
        if format_.write_file:
            rows = rows if format_.has_sheets else _as_shown(rows)
            format_.write_file(temporary, schema, rows, style)
            return
        opener: Any = gzip.open if is_gzipped(path) else open
        # In JSON, backslashreplace writes half of an emoji as the escape that it came as.
        with opener(
            temporary, "wt", encoding="utf-8", errors="backslashreplace", newline=""
        ) as file:
            write_text(file, format_of(path), schema.names, rows, style)


def write_text(
    file: TextIO, suffix: str, columns: list[str], rows: Cells, style: Style = PLAIN
) -> None:
    """In the format of `suffix` if that is a text format, and otherwise as CSV."""
    (FORMATS[suffix].write_text or write_delimited)(file, columns, _as_shown(rows), style)


def _as_shown(rows: Cells) -> Cells:
    """A workbook's rows for a format with no looks. A number shown as 01234 keeps its zero."""
    links = 0
    for row in rows:
        if looks := row.looks() if isinstance(row, SourceRow) else {}:
            row, links = list(row), links + sum(bool(look.link) for look in looks.values())
        for column, (number_format, _) in looks.items():
            is_padded = isinstance(number_format, str) and re.fullmatch("00+", number_format)
            if is_padded and 0 <= column < len(row) and type(row[column]) is int:
                row[column] = str(row[column]).zfill(len(str(number_format)))
        yield row
    if links:
        logger.warning(f"{links:,} cells lose their links here. To keep them, write .xlsx.")
