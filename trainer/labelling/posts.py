"""The rows of a file that have a text: who they are, their groups, dates and own labels."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from modeling_polar.conventions import UNKNOWN, PolarError, name_key
from modeling_polar.inputs import LABEL_LIST_NAMES

from ..data.checked_file import text_keys
from ..data.columns import ReadOptions, column_named, required_column
from ..data.date_columns import read_days
from ..data.label_cells import BLANKS
from ..data.label_columns import Column
from ..data.labels import read_labels
from ..data.several_files import files_table
from ..data.sources import file_table
from ..data.tables.table import Row, Table, cell_text
from ..data.what_was_read import describe_labels
from ..scoring.label_file import InputFile

logger = logging.getLogger(__name__)

LONGEST_GROUP_NAME = 200
# Counts as platforms and spreadsheets show them. One full stop alone is a decimal point.
THOUSANDS = re.compile(r"[1-9]\d{0,2}(([,'\s]\d{3}){1,5}|(\.\d{3}){2,5})")
UNITS = {"k": 1e3, "m": 1e6, "b": 1e9}


class Posts:
    """Posts are numbered from 0, in the table's order. Their texts stay in the file."""

    def __init__(
        self,
        table: Table,
        read_options: ReadOptions,
        language: str | None = None,
        date_column: str | None = None,
    ) -> None:
        self.table, self.read_options = table, read_options
        self._say_once = cache(logger.info)
        self._whole: tuple[Posts, np.ndarray] | None = None
        self.file = InputFile(table, read_options, language, date_column)
        self.keys = text_keys(self.texts())
        if not len(self.keys):
            raise PolarError(f"{table.name} has no rows with a text.")
        self.text_name = table.columns[self.file.text_column].strip()
        # Whether their scores are to be read from the columns that `predict` wrote.
        self.has_predictions = column_named(table, "pred_language") is not None

    @classmethod
    def open(
        cls,
        paths: Sequence[Path],
        read_options: ReadOptions,
        language: str | None,
        date_column: str | None = None,
    ) -> Self:
        [first, *others] = paths
        table = files_table(paths, read_options) if others else file_table(first, read_options)
        return cls(table, read_options, language, date_column)

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self) -> Iterator[Row]:
        return (row for row in self.table.rows() if self.file.text(row[1]).strip())

    def texts(self) -> Iterator[str]:
        return (self.file.text(cells) for _, cells in self.rows())

    def languages(self) -> list[str]:
        return [self.file.language(cells) for _, cells in self.rows()]

    def only(self, within: np.ndarray) -> Self:
        """Those `within` a mask, read in the same way. Their dates are read with all the others."""
        part = copy(self)
        part.table = replace(self.table, rows=lambda: compress(self.rows(), within))
        part.keys, part.file, part._whole = self.keys[within], copy(self.file), (self, within)
        part.file.table, part.file.count = part.table, len(part)
        vars(part).pop("_by_key", None)
        return part

    def rows_at(self, numbers: Collection[int]) -> dict[int, Row]:
        wanted = {*numbers}
        return {number: row for number, row in enumerate(self.rows()) if number in wanted}

    def place(self, number: int) -> str:
        return self.table.place(self.rows_at([number])[number][0])

    @cached_property
    def _by_key(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.keys, kind="stable")
        return order, self.keys[order]

    def copies(self, key: int) -> np.ndarray:
        """The numbers of the posts with this text, in order."""
        order, keys = self._by_key
        return order[np.searchsorted(keys, key) : np.searchsorted(keys, key, side="right")]

    def key(self, number: int) -> str:
        """A hash of a post's text, and which copy of it this is. It never looks like a number."""
        key = int(self.keys[number])
        return f"k{key:016x}-{np.searchsorted(self.copies(key), number) + 1}"

    def with_key(self, key: str) -> int | None:
        match = re.fullmatch(r"k([0-7][0-9a-f]{15})-([1-9]\d{0,9})", key.strip().lower())
        copies = self.copies(int(match[1], 16))[int(match[2]) - 1 :] if match else np.zeros(0)
        return int(copies[0]) if len(copies) else None

    def groups(self, name: str) -> tuple[str, np.ndarray]:
        """A column's name as the file spells it, and its values. Their letter case is ignored."""
        column, spellings = required_column(self.table, name), dict[str, str]()
        if column in self.file.text.columns:
            raise PolarError(
                f"The column {name} holds the posts themselves, so it cannot group them.\n"
                "Name a column whose values repeat, such as the source."
            )
        typed = (cell_text(cells[column]).strip()[:LONGEST_GROUP_NAME] for _, cells in self.rows())
        values = [spellings.setdefault(name_key(cell), cell or "(empty)") for cell in typed]
        return self.table.columns[column].strip(), np.array(values, object)

    def days(self, name: str | None, pattern: str | None) -> np.ndarray | None:
        """From the column that is named, or that is named like a date. NaT for an empty cell."""
        if self._whole is None:
            return read_days(self.table, self.rows(), self.file.text_column, name, pattern)
        whole, within = self._whole
        days = whole.days(name, pattern)
        return None if days is None or np.isnat(days[within]).all() else days[within]

    def weights(self, name: str) -> np.ndarray:
        """From a column of counts, such as views. An empty cell counts as 0."""
        column = required_column(self.table, name)
        name, found = self.table.columns[column].strip(), np.zeros(len(self))
        for row, (place, cells) in enumerate(self.rows()):
            if (count := _count(typed := cell_text(cells[column]).strip())) is None:
                raise PolarError(
                    f"{self.table.place(place)} has {typed[:40]!r} in the column {name}, which "
                    "cannot weigh a post.\nGive numbers from 0 up, such as 1200 or 1.2K."
                )
            found[row] = count
        if empty := int(np.isnan(found).sum()):
            logger.warning(f"{empty:,} posts have nothing in the column {name}, and count as 0.")
        if not np.nansum(found):
            raise PolarError(f"No post has more than 0 in {name}.\nWeigh by another column.")
        return np.nan_to_num(found)

    def own_labels(self, labels: Sequence[str]) -> np.ndarray:
        """[posts, labels] of 1, 0 and UNKNOWN, from the file's columns for those labels.

        A column that only shares a label's name, as `political` with each author's party, is none.
        """
        keys, wanted = [*map(name_key, self.table.columns)], {*map(name_key, labels)}
        taken = {n for n, key in enumerate(keys) if key not in wanted.union(LABEL_LIST_NAMES)}
        taken.update(self.file.text.columns)
        if len(taken) < len(keys):
            rows = [
                (place, ["" if n in taken else cell for n, cell in enumerate(cells)])
                for place, cells in self.rows()
            ]
            columns = (
                Column(self.table, rows, n, False) for n, k in enumerate(keys) if k in wanted
            )
            taken.update(column.index for column in columns if not column.holds_binary)
            found = read_labels(self.table, rows, labels, taken, self.read_options)
            named = {name_key(name): values for name, values in found.named.items()}
            # Nobody may have looked for a label that a column of names never names.
            if named.keys() & {*map(name_key, labels)}:
                self._say_once(describe_labels(found.named, [found]))
                unknown = np.full(len(self), UNKNOWN, np.int8)
                return np.column_stack([named.get(name_key(n), unknown) for n in labels])
        return np.full((len(self), len(labels)), UNKNOWN, np.int8)


def _count(typed: str) -> float | None:
    """NaN for an empty cell, and None for one that is no count."""
    if typed.lower() in BLANKS:
        return np.nan
    if THOUSANDS.fullmatch(typed):
        return float(re.sub(r"\D", "", typed))
    unit = UNITS.get(typed[-1].lower(), 1)
    try:
        count = float(typed[: -1 if unit > 1 else None].replace(",", ".")) * unit
    except ValueError:
        return None
    return count if 0 <= count < 1e100 else None


def group_rows(values: np.ndarray) -> dict[Any, np.ndarray]:
    """The numbers of the posts with each value, the commonest value first."""
    counts = dict(Counter(values.tolist()).most_common())
    ranks = {value: rank for rank, value in enumerate(counts)}
    order = np.argsort([ranks[value] for value in values.tolist()], kind="stable")
    return dict(zip(counts, np.split(order, np.cumsum([*counts.values()])[:-1]), strict=True))
