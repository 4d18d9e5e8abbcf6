"""Reading labels: from 0/1 columns, or from one column of names or ids."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from modeling_polar.conventions import UNKNOWN, PolarError, name_key

from ..runtime.terminal import quoted
from .columns import ReadOptions
from .label_cells import YES_AND_NO, is_list, number
from .label_columns import Column, choose_columns
from .label_lists import check_joined, is_classes, one_hot, row_names
from .tables.table import Row, Table, cell_text

logger = logging.getLogger(__name__)

MAX_LABELS = 500
# Columns whose -1, 0 and 1 are likely to be against, neither and for.
SCALES = "stance", "polarity", "tone", "valence", "score"


@dataclass
class TableLabels:
    """A table's values for each label that it names, and for any label that it does not."""

    named: dict[str, np.ndarray]
    unnamed: np.ndarray
    # The one column that lists them, and whether it has one class id a row.
    column: str = ""
    are_classes: bool = False
    # Each column that looks like a label and is not read, with the cause.
    left_out: Mapping[str, str] = field(default_factory=dict)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        by_key = {name_key(name): values for name, values in self.named.items()}
        return np.column_stack([by_key.get(name_key(name), self.unnamed) for name in names])


def read_labels(
    table: Table,
    rows: list[Row],
    wanted: Sequence[str],
    taken: Collection[int | None],
    options: ReadOptions,
) -> TableLabels:
    """The `wanted` labels, or all that the columns not yet `taken` hold."""
    columns = [
        Column(table, rows, index, options.single_label)
        for index, name in enumerate(table.columns)
        if name.strip() and index not in taken
    ]
    choice = choose_columns(table, columns, wanted, options)
    unknown = np.full(len(rows), UNKNOWN, np.int8)
    if (column := choice.listing) is None:
        if not wanted and not options.label_separator:
            check_joined(choice.binary, table.name, (), ask=False)
        _check_numbers(list(choice.binary.values()), bool(wanted), options.cut)
        named = {name: _from_binary(one, options) for name, one in choice.binary.items()}
        return TableLabels(named, unknown, left_out=choice.left_out)
    by_position = one_hot(column, wanted)
    labels = TableLabels(by_position, unknown) if by_position else _listed(column, wanted, options)
    return replace(labels, column=column.name, left_out=choice.left_out)


def check_negatives(values: Mapping[str, np.ndarray], source: str, in_each: bool) -> None:
    """People often tick the labels that apply and leave the rest empty, which means unknown."""
    kinds = {name: set(np.unique(column).tolist()) for name, column in values.items()}
    ticked = [name for name, found in kinds.items() if found == {1, UNKNOWN}]
    if ticked and (in_each or not any(0 in found for found in kinds.values())):
        raise PolarError(
            f"{source} has only 1 and empty cells for {', '.join(ticked[:10])}. An empty cell is "
            "unknown, so no row counts as being without the label.\n"
            "Write 0 where it does not apply, or name the other labels with --labels.",
            option="labels",
        )


def check_count(labels: Collection[str], source: str) -> None:
    if len(labels) > MAX_LABELS:
        raise PolarError(
            f"{source} has more than {MAX_LABELS} different labels, which is the limit.\n"
            "Name the 0/1 columns, or the column of label names, with --labels.",
            option="labels",
        )


def _check_numbers(columns: list[Column], are_named: bool, cut: float | None) -> None:
    """-1 is unknown, unless it may well mean no, or be one of three classes."""
    found = {number(text) or 0 for column in columns for text in column.counts}
    if cut and cut > 1 and found and max(found) <= 1:
        raise PolarError(
            f"A cut lies above 0 and, since {columns[0].table.name} has no counts of votes, at "
            f"most at 1, not at {cut:g}."
        )
    if cut and max(found, default=0) > 1 and all(map(_ends_in_total, columns)):
        last = columns[0].place(-1)
        raise PolarError(f"{last} has the sums of the votes above it.\nDelete that row.")
    if UNKNOWN not in found:
        return
    [column, *others] = columns
    where = f"{column.table.name} has -1 in the column {column.name}"
    if found == {UNKNOWN, 1}:
        raise PolarError(f"{where}, and no 0.\nWrite 0 for no, and leave unknown cells empty.")
    if not others and not are_named and (column.has_label_name or column.key in SCALES):
        raise PolarError(
            f"{where}.\nIf -1 is a class, give --labels {quoted(column.name)} --single-label. "
            f"If it means unknown, give --labels {quoted(column.name)}",
            option="labels",
        )


def _ends_in_total(column: Column) -> bool:
    *votes, last = (number(cell_text(cell)) or 0 for cell in column.cells)
    return last == sum(votes) > 2 * max(votes, default=last)


def _from_binary(column: Column, options: ReadOptions) -> np.ndarray:
    texts, cut = [cell_text(cell) for cell in column.cells], options.cut
    is_named = {column.key, name_key(column.field)} & {*map(name_key, options.given_labels)}
    if column.holds_ticks and is_named:
        return np.array([bool(text.strip()) for text in texts], np.int8)
    pair = next((pair for pair in YES_AND_NO if {*column.counts} <= {*pair}), ())
    words = dict(zip(pair, (1, 0), strict=False))
    values = np.full(len(texts), UNKNOWN, np.int8)
    for row, text in enumerate(texts):
        value = words.get(name_key(text), number(text)) if words else number(text)
        is_share = value is not None and 0 <= value <= 1
        is_count = value is not None and value > 1 and (cut or 0) >= 1
        if value in (0, 1) or is_count or (is_share and cut is not None):
            values[row] = value >= (cut or 1)  # type: ignore[operator]
        elif value == value and value != UNKNOWN:
            raise PolarError(
                f"{column.place(row)} has {text[:40]!r} in the column {column.name}. A label is "
                f"1, 0, or empty for unknown.\n{_advice(column, is_share)}",
                option="labels",
            )
    return values


def _advice(column: Column, is_share: bool) -> str:
    if column.holds_ticks:
        return "To read a tick as 1 and an empty cell as 0, name the labels with --labels."
    if column.holds_ids:
        return (
            f"If it holds a class id for each row, give --labels {quoted(column.name)}. "
            "If it counts votes, say how many make a 1, as in --cut 2. "
            "If it is no label, name those that are with --labels."
        )
    cure = "Say from where a fraction is 1, as in --cut 0.5," if is_share else "Correct the cell"
    return (
        f"{cure} or, if this column is no label, name those that are with --labels. "
        "For one class number a row, name the column with --labels and add --single-label."
    )


def _listed(column: Column, wanted: Sequence[str], options: ReadOptions) -> TableLabels:
    are_classes = is_classes(column)
    single = options.single_label or are_classes
    lists = row_names(column, wanted, options, single)
    unnamed = np.array([UNKNOWN if names is None else 0 for names in lists], np.int8)
    spellings: dict[str, str] = {}
    named: dict[str, np.ndarray] = {}
    for row, names in enumerate(lists):
        for name in names or ():
            name = spellings.setdefault(name_key(name), name)
            if name not in named:
                check_count(spellings, column.table.name)
                named[name] = unnamed.copy()
            named[name][row] = 1
    given = options.labels if len(options.labels) > 1 else ()
    if named and {*spellings} <= {*map(name_key, given)} and column.lists_ids:
        # The user has named every id, whether or not a row has it.
        named |= {name: unnamed.copy() for name in given if name_key(name) not in spellings}
    if not options.label_separator and not column.class_names:
        known = [name for name in wanted if name_key(name) != column.key]
        # In a list, or as one class a row, a name is whole by the file's own word.
        ask = not known and not single and not any(map(is_list, column.cells))
        check_joined(named, column.table.name, known, ask)
    in_order = sorted(named, key=name_key)
    return TableLabels({name: named[name] for name in in_order}, unnamed, are_classes=are_classes)


def one_label_a_row(
    values: Mapping[str, np.ndarray], place: Callable[[int], str]
) -> dict[str, np.ndarray]:
    """A row's one label rules out the others. A row with none is unknown, and so left out."""
    positive = np.column_stack(list(values.values())) == 1
    counts = positive.sum(axis=1)
    if len(several := np.flatnonzero(counts > 1)):
        names = ", ".join(compress(values, positive[several[0]]))
        raise PolarError(
            f"{place(several[0])} has several labels: {names}. Rows like it: {len(several)}.\n"
            "A single-label task needs one in each row. Correct those rows, or train without "
            "--single-label.",
            option="single_label",
        )
    if len(empty := np.flatnonzero(counts == 0)):
        logger.warning(
            f"{place(empty[0])} has none of the labels. Rows like it are left out: {len(empty)}."
        )
    filled = np.where(counts[:, None] == 1, positive, UNKNOWN).astype(np.int8)
    return dict(zip(values, filled.T, strict=True))


def has_one_label_a_row(labels: np.ndarray) -> bool:
    """Of [rows, labels]. Rows with no known label do not count."""
    counts = (labels == 1).sum(axis=1)[(labels != UNKNOWN).any(axis=1)]
    return labels.shape[1] > 1 and len(counts) > 0 and bool((counts == 1).all())
