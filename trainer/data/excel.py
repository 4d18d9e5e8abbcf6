"""One sheet of a spreadsheet, with its cells as numbers, dates and texts."""

import re
import zipfile
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from shlex import quote
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from modeling_polar.conventions import name_key
from modeling_polar.errors import PolarError

from .header import SAMPLE_RECORDS, Record, header_among, names_text

# A sheet is read whole, and its empty cells take memory too.
MAX_BYTES = 1_000_000_000
MAX_CELLS = 30_000_000
SAVE_AS_CSV = "Save the sheet as CSV, which may have any size."

Rows = Callable[[], Iterator[tuple[int, list[Any]]]]


def open_sheet(path: Path, name: str | None, text_names: Collection[str]) -> tuple[list[str], Rows]:
    """The header's names and the rows, of the sheet that is named or of the one that has texts."""
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            sheets = {own: book.get_sheet_by_name(own) for own in _candidates(book, path, name)}
    except (CalamineError, zipfile.BadZipFile) as error:
        raise PolarError(
            f"{path} cannot be read as a spreadsheet: {error}\n{SAVE_AS_CSV}"
        ) from None

    samples = {own: _sample(sheet) for own, sheet in sheets.items() if sheet.start is not None}
    headers = {own: header_among(sample, text_names) for own, sample in samples.items() if sample}
    chosen = [own for own, (_, names) in headers.items() if names_text(names, text_names)]
    chosen = chosen or list(headers)
    if not chosen:
        raise PolarError(f"{path} is empty.\nIt needs a header row, and a row for each text.")
    if len(chosen) > 1:
        raise PolarError(
            f"{path} has {len(chosen)} sheets that could hold the texts: {', '.join(chosen)}.\n"
            f"Name one with --sheet, for example: --sheet {quote(chosen[0])}"
        )
    sheet, (header_row, names) = sheets[chosen[0]], headers[chosen[0]]
    return names, lambda: (row for row in _records(sheet) if row[0] > header_row)


def _check_size(path: Path) -> None:
    """From the sizes that the file declares, so that nothing large is unpacked."""
    size, cells = path.stat().st_size, 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as parts:
            size = sum(part.file_size for part in parts.infolist())
            for part in filter(re.compile(r"xl/worksheets/\w+\.xml").fullmatch, parts.namelist()):
                with parts.open(part) as sheet:
                    last = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
                if last:
                    width = sum((letter - 64) * 26**n for n, letter in enumerate(last[1][::-1]))
                    cells += width * int(last[2])
    if size > MAX_BYTES or cells > MAX_CELLS:
        raise PolarError(
            f"{path} is past the limits for a spreadsheet: {MAX_CELLS:,} cells up to the last one "
            f"in use, and {MAX_BYTES / 1e9:g} GB unpacked.\n{SAVE_AS_CSV}"
        )


def _candidates(book: CalamineWorkbook, path: Path, name: str | None) -> list[str]:
    sheets = [own for own in book.sheets_metadata if own.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        return [own.name for own in sheets if own.visible == SheetVisibleEnum.Visible]
    if named := [own.name for own in sheets if name_key(own.name) == name_key(name)]:
        return named
    raise PolarError(f"{path} has no sheet {name}.\nIts sheets are: {', '.join(book.sheet_names)}")


def _records(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Each row that is not wholly empty, with its number. Excel keeps every number as a float."""
    for number, cells in enumerate(sheet.iter_rows(), 1):
        if any(str(cell).strip() for cell in cells):
            yield number, [int(c) if type(c) is float and c.is_integer() else c for c in cells]


def _sample(sheet: Any) -> list[Record]:
    return [(row, [*map(str, cells)]) for row, cells in islice(_records(sheet), SAMPLE_RECORDS)]
