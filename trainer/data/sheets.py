"""Writing an Excel sheet in which a text is always a text."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xlsxwriter import Workbook
from xlsxwriter.exceptions import FileCreateError

from modeling_polar.errors import PolarError

from .tables import cell_text

# Excel's own limits.
MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
EXACT_BELOW = 10**15
DATE_FORMATS = {datetime: "yyyy-mm-dd hh:mm:ss", date: "yyyy-mm-dd", time: "hh:mm:ss"}


def check_fits(rows: int, columns: int, longest_cell: int) -> None:
    """`rows` counts the header too."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or longest_cell > MAX_CHARACTERS:
        raise PolarError(
            f"An Excel sheet holds at most {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns and "
            f"{MAX_CHARACTERS:,} characters in a cell, so some of this table would be lost.\n"
            "Write it as .csv, .jsonl or .parquet."
        )


def write_sheet(path: Path, columns: list[str], rows: Iterable[list[Any]]) -> None:
    with TemporaryDirectory() as scratch:
        book = Workbook(path, {"constant_memory": True, "tmpdir": scratch, "use_zip64": True})
        dates = {kind: book.add_format({"num_format": own}) for kind, own in DATE_FORMATS.items()}
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, len(columns) - 1, 20)
        for row, cells in enumerate(chain([columns], rows)):
            for column, cell in enumerate(cells):
                text = cell_text(cell)
                check_fits(row + 1, column + 1, len(text))
                if isinstance(cell, bool):
                    sheet.write_boolean(row, column, cell)
                elif _is_exact_number(cell):
                    sheet.write_number(row, column, cell)
                elif type(cell) in dates and _is_excel_date(cell):
                    sheet.write_datetime(row, column, cell, dates[type(cell)])
                elif text:
                    sheet.write_string(row, column, text)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from None


def _is_exact_number(cell: Any) -> bool:
    """Excel keeps 15 digits, and a post's id may have 19."""
    return (
        math.isfinite(cell)
        if type(cell) is float
        else type(cell) is int and abs(cell) < EXACT_BELOW
    )


def _is_excel_date(cell: date | time) -> bool:
    return getattr(cell, "tzinfo", None) is None and getattr(cell, "year", 1901) > 1900
