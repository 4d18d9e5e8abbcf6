"""CSV and TSV as people save them: any common separator, a title above the header, empty rows."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from typing import Any, TextIO

from modeling_polar.conventions import PolarError

from .file_format import Format
from .header import SAMPLE_RECORDS, Record, header_among, names_text, table_header
from .source_file import SourceFile
from .table import NoTextsError, Style, Table, cell_text

SEPARATORS = ",\t;|"
MAX_CELL_CHARACTERS = 10_000_000

# An apostrophe before a text keeps a spreadsheet from running it as a formula.
# A signed number is no formula. Japanese spreadsheets take the full-width signs too.
START = r"\s*([=@＝＠＋－]|[+-](?![\d.,]*([eE][+-]?\d+)?%?\s*$))"
FORMULA = re.compile(START)
# Apostrophes that a text has of its own get one more, so that the guard can be told from them.
NEEDS_GUARD, GUARDED = re.compile(f"'*{START}"), re.compile(f"'+{START}")
# LibreOffice splits an unquoted cell at any of these separators, whichever the file uses.
INNER_FORMULA = re.compile(r"[,;\t] *=")


@dataclass(frozen=True)
class Dialect:
    file: SourceFile
    separator: str
    quoted: bool = True
    spaced: bool = False
    guarded: bool = False

    def records(self) -> Iterator[Record]:
        """Each record that is not wholly empty, with the line that it starts on."""
        csv.field_size_limit(MAX_CELL_CHARACTERS)
        reader = csv.reader(
            self.file.lines(newline=""),
            delimiter=self.separator,
            quoting=csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.spaced,
            strict=True,
        )
        line = 1
        try:
            for cells in reader:
                if any(cell.strip() for cell in cells):
                    yield line, [*map(_unguarded, cells)] if self.guarded else cells
                line = reader.line_num + 1
        except csv.Error as error:
            raise PolarError(
                f"{self.file}, line {line}, cannot be split into cells: {error}.\n"
                'Close each quoted text with a quote, and write a quote inside it as "".'
            ) from None


def read_delimited(file: SourceFile) -> Table:
    """With the separator that best fits the first records, whatever the file's suffix."""
    text_names = file.text_names
    dialects = [Dialect(file, separator) for separator in SEPARATORS]
    dialects[1] = _with_tab_quoting(dialects[1])
    samples = {dialect: _sample(dialect) for dialect in dialects}
    headers = {dialect: header_among(sample, text_names) for dialect, sample in samples.items()}

    def evidence(dialect: Dialect) -> tuple[bool, bool, int]:
        line, names = headers[dialect]
        fitting = sum(
            len(cells) == len(names) for start, cells in samples[dialect] if start >= line
        )
        return names_text(names, text_names), len(names) > 1, fitting

    dialect = max(dialects, key=evidence)
    line, names = headers[dialect]
    if not names:
        next(dialect.records(), None)  # raises if the file is not empty but malformed
        raise NoTextsError(f"{file} is empty.\nIt needs a header row, and a row for each text.")
    if len(names) > 1 and all(name.startswith(" ") for name in names[1:] if name):
        dialect = replace(dialect, spaced=True)
    (line, names), notes = table_header(_sample(dialect), text_names)
    if not dialect.quoted:
        notes += ("Its quotes do not pair up within lines, so each is read as part of its text.",)
    while not names[-1].strip():
        names = names[:-1]
    has_mark = file.has_byte_order_mark()
    if has_mark and _was_guarded(cell for _, cells in dialect.records() for cell in cells):
        dialect, names = replace(dialect, guarded=True), [*map(_unguarded, names)]
    style = Style(dialect.separator if len(names) > 1 else ",", has_mark, dialect.guarded)
    rows = partial(_rows, dialect, line, len(names))
    return Table(file.name, names, rows, unit="line", notes=notes, style=style)


def write_delimited(
    file: TextIO, columns: list[str], rows: Iterable[list[Any]], style: Style, separator: str = ""
) -> None:
    writer = csv.writer(file, delimiter=separator or style.separator)
    quoting_writer = csv.writer(file, writer.dialect, quoting=csv.QUOTE_ALL)
    file.write("\ufeff" * style.byte_order_mark)
    for row in chain([columns], rows):
        cells = [cell_text(cell) for cell in row]
        if not style.formulas_as_text:
            writer.writerow(cells)
        elif any(map(INNER_FORMULA.search, cells)):
            quoting_writer.writerow(map(_guarded, cells))
        else:
            writer.writerow(map(_guarded, cells))


def _rows(dialect: Dialect, header_line: int, width: int) -> Iterator[Record]:
    """The records under the header. One whose cells do not line up with it stops the reading."""
    for line, cells in dialect.records():
        if line <= header_line:
            continue
        if len(cells) < width or any(cell.strip() for cell in cells[width:]):
            raise PolarError(
                f"{dialect.file}, line {line}, has {len(cells)} cells, and the header on line "
                f"{header_line} names {width}.\nGive each row a cell for each column, and quote "
                f"texts with {dialect.separator!r} or a line break."
            )
        if _are_numbered(_lines_as_rows(cells, dialect.separator)):
            raise PolarError(
                f"{dialect.file}, line {line}, opens a quote that takes in the next row.\n"
                'Put such a text in quotes, and write each quote inside it as "".'
            )
        yield line, cells[:width]


def _lines_as_rows(cells: list[str], separator: str) -> list[list[str]]:
    """The lines of a record, if it has several and each is a whole row, as between stray quotes."""
    if len(cells) < 2 or "\n" not in (joined := separator.join(cells)):
        return []
    lines = [line.split(separator) for line in re.split(r"\r?\n", joined) if line]
    return lines if len(lines) > 1 and all(len(line) == len(cells) for line in lines) else []


def _are_numbered(rows: list[list[str]]) -> bool:
    """Whether their first cells count up, which no one text does by chance."""
    numbers = [int(first) for first, *_ in rows if re.fullmatch(r"\d{1,20}", first)]
    return len(numbers) == len(rows) > 0 and numbers == [*range(numbers[0], numbers[0] + len(rows))]


def _with_tab_quoting(dialect: Dialect) -> Dialect:
    """Many programs write TSV with no quoting at all, so a text there may begin with a quote."""
    unquoted = replace(dialect, quoted=False)
    if not any(len(cells) > 1 for _, cells in _sample(unquoted)):
        return dialect
    doubtful, is_numbered = 0, False
    try:
        for line, cells in dialect.records():
            if lines := _lines_as_rows(cells, "\t"):
                doubtful, is_numbered = doubtful or line, is_numbered or _are_numbered(lines)
    except PolarError:
        return unquoted
    if doubtful and not is_numbered:
        raise PolarError(
            f"{dialect.file}, line {doubtful}, opens a quote that a later line closes. That may be "
            "one text with tabs in it, or several rows.\nIf they are rows, put that text in quotes "
            'and write each quote inside it as "". If not, save the table as CSV.'
        )
    return unquoted if is_numbered else dialect


def _sample(dialect: Dialect) -> list[Record]:
    """The first records, as far as they parse, less Excel's `sep=` line."""
    sample = []
    with suppress(PolarError):
        for line, cells in islice(dialect.records(), SAMPLE_RECORDS):
            if not re.fullmatch(r"sep=.?", dialect.separator.join(cells).strip(" ")):
                sample.append((line, cells))
    return sample


def _guarded(cell: str) -> str:
    return f"'{cell}" if NEEDS_GUARD.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if GUARDED.match(cell) else cell


def _was_guarded(cells: Iterable[str]) -> bool:
    """If one formula is live, then the apostrophes before others belong to the texts."""
    found = False
    for cell in filter(NEEDS_GUARD.match, cells):
        if FORMULA.match(cell):
            return False
        found = True
    return found


FORMATS = {
    ".csv": Format(read_delimited, True, write_delimited),
    ".tsv": Format(read_delimited, True, partial(write_delimited, separator="\t")),
}
