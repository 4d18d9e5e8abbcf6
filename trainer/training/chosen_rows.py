"""Checked files whose rows were chosen for training, read without the file of posts."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from modeling_polar.conventions import UNKNOWN, name_key
from modeling_polar.errors import PolarError

from ..data.columns import ReadOptions, column_named
from ..data.corpus import label_matrix, label_names, read_corpus
from ..data.sources import DataSource, required_split
from ..evaluation.chances import CHOSEN, DRAW, Chance, corpus_chances
from ..evaluation.trained_rows import text_key, text_keys
from ..sampling.checked_rows import KEY, MOST_CHANGED
from ..tables.table import Table, cell_text
from ..teaching.label_prior import Label
from ..teaching.picks import VECTORS
from ..teaching.stored_labels import stored_names, with_stored


@dataclass(frozen=True)
class ChosenRows:
    """The answered rows. `answers` are [rows, labels], and a text that two rows have is one row.

    `drawn` has a row's index and its chance for each time that it was drawn at random.
    """

    labels: list[Label]
    texts: list[str]
    languages: np.ndarray
    answers: np.ndarray
    drawn: list[tuple[int, Chance]]
    ids: list[str]


def checked_tables(data: DataSource, options: ReadOptions) -> list[Table]:
    """Those of one or several files or of a DataFrame, which are cheap to open. Else none."""
    is_file = isinstance(data, str | os.PathLike) and Path(data).is_file()
    is_opened = is_file or isinstance(data, list) or hasattr(data, "itertuples")
    return required_split(data, "train", options) if is_opened else []


def has_chosen_rows(tables: Sequence[Table]) -> bool:
    return CHOSEN in map(name_key, _cells(tables, DRAW))


def vectors_names(tables: Sequence[Table]) -> list[str]:
    """What the cache calls the vectors of the posts that the rows came from, the latest first."""
    return [*dict.fromkeys(name_key(cell) for cell in reversed(_cells(tables, VECTORS)) if cell)]


def read_chosen(tables: Sequence[Table], options: ReadOptions) -> ChosenRows:
    stored = {name_key(name): name for table in tables for name in stored_names(table)}
    options = replace(options, labels=options.labels or [*stored.values()])
    corpus = read_corpus(tables, options)
    names, texts = label_names(corpus), corpus["text"][:]
    given = label_matrix(corpus, names)
    kept = np.flatnonzero((given != UNKNOWN).any(axis=1))
    _, first, rows = np.unique(text_keys(texts)[kept], return_index=True, return_inverse=True)
    answers = np.full((len(first), len(names)), UNKNOWN, np.int8)
    # Of two answers for one text, the later stands.
    for row, values in zip(rows, given[kept], strict=True):
        answers[row] = np.where(values == UNKNOWN, answers[row], values)
    for name, column in zip(names, answers.T, strict=True):
        if missing := {0, 1} - {*column.tolist()}:
            raise PolarError(
                f"No row has the answer {max(missing)} for {name}, and a model needs both 1 and 0."
                "\nCheck more rows, or name the other labels with --labels."
            )
    chances = corpus_chances(tables, options) or [None] * len(texts)
    return ChosenRows(
        [with_stored(Label(name), tables) for name in names],
        [texts[row] for row in kept[first]],
        np.array(corpus["language"][:])[kept[first]],
        answers,
        [(int(row), chance) for row, n in zip(rows, kept, strict=True) if (chance := chances[n])],
        corpus["id"][:],
    )


def with_text_column(table: Table, options: ReadOptions) -> ReadOptions:
    """A row's key is a hash of its text, so it tells which column that is."""
    if options.text_column or (key := column_named(table, KEY)) is None:
        return options
    matches = np.zeros(len(table.columns))
    for _, cells in table.rows():
        hashes = (f"k{text_key(cell_text(cell)):016x}" for cell in cells)
        matches += [*map(cell_text(cells[key]).strip().lower().startswith, hashes)]
    is_clear = matches.max() > (1 - MOST_CHANGED) * len(_cells([table], KEY))
    name = table.columns[matches.argmax()].strip()
    return replace(options, text_column=name) if is_clear and name else options


def _cells(tables: Sequence[Table], name: str) -> list[str]:
    return [
        cell_text(cells[column]).strip()
        for table in tables
        if (column := column_named(table, name)) is not None
        for _, cells in table.rows()
    ]
