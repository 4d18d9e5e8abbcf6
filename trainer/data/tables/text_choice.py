"""Which of the tables that a file offers holds the texts, and in which of its columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from modeling_polar.conventions import PolarError, name_key
from modeling_polar.inputs import SAMPLE_ROWS, hints_at_text, is_prose, text_candidates

from ...runtime.terminal import quoted
from .platforms import export_with
from .source_file import SourceFile
from .table import Table, cell_text, listed

# The evidence of a column whose name and content both tell of a text, and that of a column which
# the user or a platform has named. With only a name or only prose, it is 1.
CLEAR, CERTAIN = 2, 3

# Each column's first cells, by its name.
Samples = Mapping[str, Sequence[str]]


class Standing(IntEnum):
    """What a format knows of a table, apart from its cells. Between equals, the higher is read."""

    OTHER = 0
    USUAL = 1
    KNOWN = 2
    # It holds the others. It is read if its text is clear, since its prose may be only their title.
    WRAPPER = 3
    # It holds the others, and is read if it has any text at all.
    OUTER = 4


class Candidate(NamedTuple):
    """Only the table that is chosen is opened."""

    samples: Samples
    open: Callable[[], Table]
    # A sheet's title, or the dotted key of a list of records.
    name: str = ""
    standing: Standing = Standing.OTHER
    is_sheet: bool = False


def offered(table: Table, standing: Standing = Standing.OTHER) -> Candidate:
    sheet = table.style.sheet
    return Candidate(samples_of(table), lambda: table, sheet or "", standing, sheet is not None)


def samples_of(table: Table) -> dict[str, list[str]]:
    """Columns with no name, or with one name, are told apart by their place, as a run of spaces."""
    return {
        name + " " * index: [cell_text(row[index]) for row in table.sample]
        for index, name in enumerate(table.columns)
    }


class FoundText(NamedTuple):
    """The places of the columns that could hold a table's text, and of the likeliest among them."""

    columns: list[int]
    likeliest: int
    evidence: int


def found_text(samples: Samples) -> FoundText:
    """The one judge of where a table's text is, by which tables are compared too."""
    names, filled = [*samples], [[*filter(str.strip, cells)] for cells in samples.values()]
    if groups := platform_text(samples):
        fullest = max((group[0] for group in groups), key=lambda index: len(filled[index]))
        return FoundText([fullest], fullest, CERTAIN)

    def evidence(index: int) -> int:
        if name_key(names[index]) == "text":
            return CLEAR
        return hints_at_text(names[index]) + is_prose(filled[index]) if filled[index] else 0

    columns = [*map(names.index, text_candidates(samples))]
    likeliest = max(columns, key=evidence, default=0)
    return FoundText(columns, likeliest, evidence(likeliest) if columns else 0)


def platform_text(samples: Samples) -> list[list[int]]:
    """The platform's columns for the text, unless the user has added a column `text` to them."""
    if not (export := export_with([*samples])):
        return []
    groups, own = export.groups(export.platform.text), export.indices.get("text")
    if own is None or any(own in group for group in groups):
        return groups
    return [] if any([*samples.values()][own]) else groups


def chosen_table(file: SourceFile, candidates: Sequence[Candidate]) -> Table:
    """The one with the best evidence of a text. If several are as good, the user is asked."""
    if len(candidates) == 1:
        return candidates[0].open()
    found = [(one, *_text_of(one, file.text_column)) for one in candidates]

    def rank(candidate: Candidate, evidence: int, _: str) -> tuple[int, int]:
        enough = {Standing.WRAPPER: CLEAR, Standing.OUTER: 1}.get(candidate.standing)
        if enough:
            evidence = CERTAIN + 1 if evidence >= enough else 0
        if evidence:
            return evidence, candidate.standing
        # With no text anywhere, the error lists the columns of the largest.
        rows = max(map(len, candidate.samples.values()), default=0)
        return 0, SAMPLE_ROWS + 1 if candidate.standing == Standing.OUTER else rows

    highest = max(rank(*one) for one in found)
    best = [one for one in found if rank(*one) == highest]
    chosen, names = best[0][0], [candidate.name for candidate, *_ in best]
    if len(best) > 1 and chosen.is_sheet:
        raise PolarError(
            f"{file} has {len(best)} sheets that could hold the texts: {', '.join(names)}.\nName "
            f"one or more with --sheet, for example: --sheet {quoted(names[0])} "
            f"--sheet {quoted(names[1])}",
            option="sheet",
        )
    if len(best) > 1 and highest[0]:
        raise PolarError(
            f"{file} has {len(best)} lists that could hold the texts: {listed(names)}.\n"
            f"Name the text in one, for example: --text-column {quoted(best[0][2])}",
            option="text_column",
        )

    table = chosen.open()
    others = {
        one.name: column
        for one, evidence, column in found
        if one.name and not one.is_sheet and evidence >= (CLEAR if chosen.name else 1)
        if not any(f"{one.name}.".startswith(f"{key}.") for key in table.records_keys)
    }
    if not others or (not chosen.name and (table.export or file.text_column)):
        return table
    note = f"The lists under {listed(others)} are not read as rows. To read one: --text-column "
    return replace(table, notes=(*table.notes, note + quoted(next(iter(others.values())))))


def _text_of(candidate: Candidate, named: str | None) -> tuple[int, str]:
    """The evidence of its likeliest text, and that column's name within the whole file."""
    names = [name.strip() for name in candidate.samples]
    if named:
        keys = {name_key(key) for name in names for key in (name, f"{candidate.name}.{name}")}
        return CERTAIN * (name_key(named) in keys), f"{candidate.name}.{named.strip()}"
    columns, likeliest, evidence = found_text(candidate.samples)
    if export_with(names):
        # A platform's record may quote others, and a workbook may have any sheets beside its own.
        evidence = min(evidence, CLEAR) if candidate.standing == Standing.OTHER else CERTAIN
    return evidence, f"{candidate.name}.{names[likeliest] if columns else ''}"
