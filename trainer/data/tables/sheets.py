"""Spreadsheets: cells keep their types, text stays text, and a workbook's cells their looks."""

import logging
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree.ElementTree import ParseError

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from modeling_polar.conventions import PolarError, name_key

from ...runtime.files import writing
from .file_format import Format
from .header import SAMPLE_RECORDS, table_header
from .source_file import SourceFile
from .table import SAMPLE_ROWS, Look, NoTextsError, Row, SourceRow, Style, Table, cell_text, listed
from .text_choice import Candidate, offered
from .workbook_xml import INTERNAL, cells_in_use, sheet_looks, sheet_parts

logger = logging.getLogger(__name__)

# A sheet is read whole, and its empty cells take memory too.
MAX_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
SAVE_AS_CSV = "Save the sheet as CSV, which may have any size."
ERRORS = "a spreadsheet", (CalamineError, zipfile.BadZipFile, ParseError), SAVE_AS_CSV
# Excel's own limits. It counts characters as UTF-16 does, so an emoji is two.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
EXACT_BELOW = 10**15
# Columns' widths in characters. A column of posts is wide and wraps, so that a person can read it.
NARROW, WIDE = 20, 70
DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}
DATE_FORMATS[timedelta] = "[h]:mm:ss"


def read_sheets(file: SourceFile) -> list[Candidate]:
    """The sheet that is named, or else each that is visible and not empty."""
    with _workbook(file) as (book, is_xlsx):
        sheets = {
            title: book.get_sheet_by_name(title, load_merged_cells=False)
            for title in _titles(book, file)
        }
        tables = [
            _sheet_table(file, sheet, title, book.sheet_names, is_xlsx)
            for title, sheet in sheets.items()
            if sheet.start is not None and any(_records(sheet))
        ]
    if not tables:
        raise NoTextsError(f"{file} is empty.\nIt needs a header row, and a row for each text.")
    return [*map(offered, tables)]


def _sheet_table(
    file: SourceFile, sheet: Any, title: str, all_titles: list[str], is_xlsx: bool
) -> Table:
    sample = [(row, [*map(str, cells)]) for row, cells in islice(_records(sheet), SAMPLE_RECORDS)]
    (header_row, names), notes = table_header(sample, file.text_names)
    if not file.sheet and (others := [other for other in all_titles if other != title]):
        notes += (f"The sheet is {title}. Not read, and not copied: {listed(others)}",)
    if not is_xlsx:
        notes += ("Links and number formats are kept only from .xlsx files.",)

    @cache
    def all_looks() -> dict[int, dict[int, Look]]:
        with file.reading(*ERRORS):
            return sheet_looks(file.path, title) if is_xlsx else {}

    def looks(number: int) -> Mapping[int, Look]:
        # calamine's rows start at the sheet's first, and its columns at the first one in use.
        of_row = all_looks().get(number - 1, {})
        return {column - (sheet.start or (0, 0))[1]: look for column, look in of_row.items()}

    def rows() -> Iterator[Row]:
        for number, cells in _records(sheet):
            if number > header_row:
                yield number, SourceRow(cells, looks=partial(looks, number))

    return Table(file.name, names, rows, notes=notes, style=Style(sheet=title))


def sheet_titles(file: SourceFile) -> list[str]:
    """Those of the sheets that are not hidden."""
    with _workbook(file) as (book, _):
        return _titles(book, file)


@contextmanager
def _workbook(file: SourceFile) -> Iterator[tuple[CalamineWorkbook, bool]]:
    with file.reading(*ERRORS):
        is_xlsx = _check_size(file)
        with CalamineWorkbook.from_path(file.path) as book:
            yield book, is_xlsx


def _check_size(file: SourceFile) -> bool:
    """Before anything large is unpacked into memory. Returns whether it is an .xlsx inside."""
    size, cells, is_xlsx = file.path.stat().st_size, 0, False
    if zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as book:
            size = sum(part.file_size for part in book.infolist())
            is_xlsx = "xl/workbook.xml" in book.namelist()
            for part in sheet_parts(book).values() if is_xlsx and size <= MAX_BYTES else ():
                cells += cells_in_use(book, part, MAX_CELLS) if part in book.namelist() else 0
    if size > MAX_BYTES or cells > MAX_CELLS:
        raise PolarError(
            f"{file} is past the limits for a spreadsheet: {MAX_CELLS:,} cells up to the last one "
            f"with a value, and {MAX_BYTES / 1e9:g} GB unpacked.\n{SAVE_AS_CSV}"
        )
    return is_xlsx


def _titles(book: CalamineWorkbook, file: SourceFile) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if (name := file.sheet) is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if named := [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(name)]:
        return named
    raise PolarError(f"{file} has no sheet {name}.\nIts sheets are: {', '.join(book.sheet_names)}")


def _records(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Each row that is not wholly empty, with its number. Excel keeps every number as a float."""
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(str(cell).strip() for cell in cells):
            yield number, [int(c) if type(c) is float and c.is_integer() else c for c in cells]


def cell_length(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


def check_fits(rows: int, columns: int, longest_cell: int) -> None:
    """`rows` counts the header too, and `longest_cell` is a `cell_length`."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or longest_cell > MAX_CHARACTERS:
        raise PolarError(
            f"An Excel sheet holds at most {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_CHARACTERS:,} characters in a cell, where an emoji counts as two. Some of this "
            "table would be lost.\nWrite it as .csv, .jsonl or .parquet."
        )


def write_sheet(path: Path, schema: pa.Schema, rows: Iterable[list[Any]], style: Style) -> None:
    columns, lost_links = schema.names, 0
    with TemporaryDirectory() as scratch, writing(Path(scratch)):
        book = Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        # Other programs allow titles that Excel does not.
        sheet = book.add_worksheet(re.sub(r"[\[\]:*?/\\]", " ", style.sheet or "")[:31].strip("'"))
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, NARROW)
        first = [*islice(rows := iter(rows), SAMPLE_ROWS)]
        wrapped = book.add_format({"text_wrap": True})
        for column, sample in enumerate(zip(*first, strict=False)):
            if median(len(cell_text(cell)) for cell in sample) > 1.5 * NARROW:
                sheet.set_column(column, column, WIDE, wrapped)

        @cache
        def cell_format(number_format: str | int, is_link: bool) -> Any:
            as_link = {"font_color": "blue", "underline": 1} if is_link else {}
            properties = as_link | ({"num_format": number_format} if number_format else {})
            return book.add_format(properties) if properties else None

        for row, cells in enumerate(chain([columns], first, rows)):
            looks = cells.looks() if isinstance(cells, SourceRow) else {}
            for column, cell in enumerate(cells):
                text = cell_text(cell)
                check_fits(row + 1, column + 1, cell_length(text))
                number_format, link = looks.get(column) or Look()
                is_linked = bool(link) and _write_link(sheet, row, column, link)
                lost_links += bool(link) and not is_linked
                is_date = type(cell) in DATE_FORMATS and _is_excel_date(cell)
                number_format = number_format or (DATE_FORMATS[type(cell)] if is_date else 0)
                shown = cell_format(number_format, is_linked)
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell, shown)
                elif _is_exact_number(cell):
                    sheet.write_number(row, column, cell, shown)
                elif is_date:
                    sheet.write_datetime(row, column, cell, shown)
                elif text:
                    sheet.write_string(row, column, text, shown)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from None
    if lost_links:
        logger.warning(
            f"{lost_links:,} links are left out, and their cells keep the text. They lead to other "
            "cells, are of an unknown kind, or are past Excel's limits: 2,079 characters a link, "
            "and 65,530 links a sheet."
        )


def _write_link(sheet: Any, row: int, column: int, link: str) -> bool:
    """The rows move, and other sheets are not copied, so a link to a cell would lead astray."""
    if link.startswith((INTERNAL, "#")):
        return False
    url = link if re.match(r"\w{2,}:", link) else f"external:{link}"
    with warnings.catch_warnings(action="ignore"):
        try:
            return sheet.write_url(row, column, url) == 0
        except ValueError:
            return False


def _is_exact_number(cell: Any) -> bool:
    """Excel keeps 15 digits, and a post's id may have 19."""
    return (
        math.isfinite(cell)
        if type(cell) is float
        else type(cell) is int and abs(cell) < EXACT_BELOW
    )


def _is_excel_date(cell: date | time | timedelta) -> bool:
    return getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1901) > 1900


WORKBOOK = Format(read_sheets, written_as=".xlsx", is_held=True, has_sheets=True)
FORMATS = {".xlsx": WORKBOOK._replace(write_file=write_sheet)}
FORMATS |= dict.fromkeys([".xlsm", ".xls", ".ods"], WORKBOOK)
