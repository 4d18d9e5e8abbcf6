"""The few lines in which a command says what it read."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from modeling_polar.conventions import UNKNOWN

from ..runtime.terminal import one_line
from .date_columns import date_candidates
from .labels import TableLabels
from .tables.table import listed
from .texts import NO_TEXT, TextReader

EXAMPLE_CHARACTERS = 70
NAMED_AT_MOST = 40


def describe_tables(
    readers: Sequence[TextReader], rows: int, example: str, date_column: str | None = None
) -> str:
    tables = [text.table for text in readers]
    more = f" and {len(tables) - 1} more" * (len(tables) > 1)
    platforms = _distinct(filter(None, map(_maker, readers)))
    texts = _distinct(
        ", or else ".join(_names(text, group, " with ") for group in text.groups)
        for text in readers
    )
    languages = _distinct(
        _names(text, text.language_columns, ", or else ")
        or ("the file's name" if text.table.language else "no column")
        for text in readers
    )
    dates = date_column or _distinct(
        _names(text, date_candidates(text.table, text.column), " or ") or "no column"
        for text in readers
    )
    authors = _distinct(_names(text, [n]) for text in readers for n in text.author_columns[:1])
    remarks = sum((text.remarks for text in readers), Counter[str]())
    shown = one_line(example, EXAMPLE_CHARACTERS)
    lines = [
        f"Read {rows:,} row{'s' * (rows != 1)} from {tables[0].name}{more}"
        + (f", an export of {platforms}." if platforms else "."),
        f'Text: {texts}, as in "{shown}"' if shown else f"Text: {texts}, which is empty",
        f"Language: {languages}. Date: {dates}." + f" Author: {authors}." * bool(authors),
        *list(dict.fromkeys(note for table in tables for note in table.notes))[:10],
        *(f"{remark}: {count:,}." for remark, count in sorted(remarks.items(), key=_turn)),
    ]
    return "\n  ".join(lines)


def describe_posts(posts: int, disputed: int) -> str:
    said = f"  Rows of one text are one post, which makes {posts:,} posts."
    if disputed:
        said += f" Coders disagreed on {disputed:,}: the majority decides, and a tie is unknown."
    return said


def describe_labels(values: Mapping[str, np.ndarray], parts: Sequence[TableLabels]) -> str:
    """Each label's rows with a 1, and those in which it is unknown."""
    counts = [
        f"{name} ({np.sum(column == 1):,}{f'; {unknown:,} unknown' * bool(unknown)})"
        for name, column in values.items()
        if (unknown := int(np.sum(column == UNKNOWN))) < len(column)
    ]
    column = _distinct(part.column for part in parts if part.column)
    return f"  Labels{f' in {column}' * bool(column)}: {listed(counts, NAMED_AT_MOST) or 'none'}"


def describe_left_out(parts: Sequence[TableLabels]) -> str:
    """A line for each cause, or nothing."""
    by_cause: dict[str, dict[str, None]] = defaultdict(dict)
    for part in parts:
        for name, cause in part.left_out.items():
            by_cause[cause][name] = None
    return "\n".join(
        f"  Left out: {listed(names, NAMED_AT_MOST)} ({cause})" for cause, names in by_cause.items()
    )


def _maker(text: TextReader) -> str:
    export = text.table.export
    is_read_so = export is not None and (text.is_known or not export.platform.text)
    return text.table.made_by or (export.name if export and is_read_so else "")


def _turn(remark: tuple[str, int]) -> tuple[bool, bool]:
    """The rows with no text come first, and then the details on them."""
    return remark[0] != NO_TEXT, not remark[0].startswith("Of these")


def _names(text: TextReader, columns: list[int], joiner: str = "") -> str:
    return joiner.join(text.table.columns[n].strip() or f"column {n + 1}" for n in columns)


def _distinct(names: Iterable[str]) -> str:
    return "; ".join(list(dict.fromkeys(names))[:5])
