"""Which columns hold the labels, and why others that look like labels are left out."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from modeling_polar.conventions import UNKNOWN, PolarError, name_key
from modeling_polar.inputs import LABEL_LIST_NAMES, name_words

from ..runtime.terminal import quoted
from .columns import ReadOptions, column_named, fields_under, only_one
from .label_cells import BLANKS, TICKS, YES_AND_NO, number, split_names
from .tables.table import Row, Table, cell_text, listed

logger = logging.getLogger(__name__)

LABEL_WORDS = frozenset(
    {*LABEL_LIST_NAMES, "class", "classes", "target", "targets", "topic", "emotion", "sentiment"}
    | {"intent", "cats", "annotation", "annotations"}
)
# What pandas and datasets call a table's index.
INDEX_NAME = re.compile(r"index|idx|level_\d|unnamed: \d+|__index_level_\d+__|column_\d+")
# A column of who answered has one of the first words in its name, and no other than the second.
CODER_WORDS = frozenset({"annotator", "coder", "rater", "worker", "labeler", "labeller", "judge"})
CODER_DETAILS = frozenset({"id", "name", "email", "no", "number"})
# A column under no label's name looks like one of classes up to this many different values.
FEW_CLASSES = 20
# Fewer cells than this share that are neither 0 nor 1 are slips, and not further classes.
STRAY_SHARE = 0.02


class Column:
    """A column's cells, with a `ClassLabel`'s ids as names, and what kind of values they are."""

    def __init__(self, table: Table, rows: list[Row], index: int, single_label: bool) -> None:
        self.table, self.rows, self.index = table, rows, index
        self.name = table.columns[index].strip()
        self.key = name_key(self.name)
        self.parent, self.field = "", self.name
        if table.columns[index] in table.nested:
            self.parent, _, self.field = self.name.rpartition(".")
        self.class_names = table.class_names.get(table.columns[index], [])
        self._single_label = single_label

    def place(self, row: int) -> str:
        return self.table.place(self.rows[row][0])

    @cached_property
    def cells(self) -> list[Any]:
        if not self.class_names:
            return _without_unknown_ids([cells[self.index] for _, cells in self.rows])
        return [self._named(place, cells[self.index]) for place, cells in self.rows]

    def _named(self, place: int, cell: Any) -> Any:
        """Two classes are one 0/1 label, unless the task is to choose one of them."""
        ids = cell if isinstance(cell, list) else [cell]
        if any(id_ is None or id_ < 0 for id_ in ids):
            return None
        if any(id_ >= len(self.class_names) for id_ in ids):
            raise PolarError(
                f"{self.table.place(place)} has {cell} in the column {self.name}, whose metadata "
                f"names only {len(self.class_names)} classes."
            )
        is_binary = len(self.class_names) == 2 and not self._single_label and ids is not cell
        return cell if is_binary else [self.class_names[id_] for id_ in ids]

    @cached_property
    def counts(self) -> Counter[str]:
        """Of the cells that are not blank."""
        counts = Counter[str]()
        for text, count in Counter(cell_text(cell)[:200] for cell in self.cells).items():
            counts[name_key(text)] += count
        return Counter({text: count for text, count in counts.items() if text not in BLANKS})

    def _rows_with(self, *values: float | None) -> int:
        return sum(count for text, count in self.counts.items() if number(text) in values)

    @cached_property
    def yes_and_no(self) -> tuple[str, str] | None:
        """The pair of words, of another language than English, that is all that it holds."""
        return next((pair for pair in YES_AND_NO if {*self.counts} == {*pair}), None)

    @property
    def holds_ticks(self) -> bool:
        return bool(self.counts) and TICKS.issuperset(self.counts)

    @cached_property
    def holds_binary(self) -> bool:
        """Whether the column was meant as one label, so that a stray value in it is an error."""
        values = [number(text) for text in self.counts]
        fractions = all(value is not None and 0 <= value <= 1 for value in values)
        mostly = 2 * self._rows_with(0, 1) > self.counts.total() - self._rows_with(UNKNOWN)
        return bool(values) and (fractions or mostly or self.yes_and_no is not None)

    @cached_property
    def holds_names(self) -> bool:
        """Or lists of anything but objects, such as a platform's tags, or of spans."""
        lists = (cell for cell in self.cells if isinstance(cell, list))
        if any(isinstance(item, list | dict) for cell in lists for item in cell):
            return False
        if self.table.export and {*self.counts} == {"[]"}:
            return False
        return 2 * self._rows_with(None) > self.counts.total() and not self.yes_and_no

    @cached_property
    def holds_ids(self) -> bool:
        """Whole numbers, one or several a cell, of which more than a few are above 1."""
        if not all(re.fullmatch(r"\d+(\.0+)?|\d+([,;|#] ?\d+| \d+)+", c) for c in self.counts):
            return False
        above = sum(n for text, n in self.counts.items() if re.search(r"[2-9]|1\d", text))
        is_share = all(re.fullmatch(r"0,\d+|[01]([,.]0+)?", text) for text in self.counts)
        rest = self.counts.total() - above
        return not is_share and (above >= max(2, STRAY_SHARE * rest) or 0 < above >= rest / 4)

    @property
    def lists_ids(self) -> bool:
        return all(re.fullmatch(r"[\d\W]+", text) for text in self.counts)

    @property
    def looks_like_classes(self) -> bool:
        """A few short values, each of which comes again."""
        is_few = 2 <= len(self.counts) <= min(FEW_CLASSES, self.counts.total() / 2)
        return is_few and max(map(len, self.counts)) <= 40

    @property
    def counts_up(self) -> bool:
        """Whether its values are 0, 1, 2 and so on, or 1, 2, 3, and each is there twice or more."""
        ids = sorted(value for text in self.counts if (value := number(text)) is not None)
        is_run = ids in ([*range(len(self.counts))], [*range(1, len(self.counts) + 1)])
        return self.holds_ids and is_run and min(self.counts.values()) > 1

    @property
    def has_label_name(self) -> bool:
        if self.name in self.table.questions and self.holds_names:
            is_listed = any(isinstance(cell, list) for cell in self.cells)
            return is_listed or self.looks_like_classes or self.key in LABEL_WORDS
        return bool(self.class_names) or not LABEL_WORDS.isdisjoint(name_words(self.name))


def coder_column(table: Table, labels: Sequence[str]) -> int | None:
    names = (name for name in table.columns if name_key(name) not in map(name_key, labels))
    return column_named(table, *filter(_names_coder, names))


def _names_coder(name: str) -> bool:
    words = {*name_words(name)} - CODER_DETAILS
    return len(words) == 1 and words <= CODER_WORDS


def _without_unknown_ids(cells: list[Any]) -> list[Any]:
    """Among class ids or votes, which go from 0 to 2 or more, -1 is unknown."""
    if UNKNOWN not in cells and "-1" not in cells:
        return cells
    values = [number(cell_text(cell)[:20]) for cell in cells]
    known = [value for value in values if value is not None and value == value]
    if min(known) < UNKNOWN or max(known) < 2:
        return cells
    return [None if value == UNKNOWN else cell for cell, value in zip(cells, values, strict=True)]


@dataclass
class Choice:
    """Either a 0/1 column for each label, by its name, or one column that lists them."""

    binary: dict[str, Column] = field(default_factory=dict)
    listing: Column | None = None
    # Each column that looks like a label and is not read, with the cause.
    left_out: dict[str, str] = field(default_factory=dict)


def choose_columns(
    table: Table, columns: list[Column], wanted: Sequence[str], options: ReadOptions
) -> Choice:
    """Of these `columns`, those of the `wanted` labels, or else all that hold any."""
    bookkeeping = {column: cause for column in columns if (cause := _bookkeeping(column))}
    free = [column for column in columns if column not in bookkeeping]
    choice = _asked_for(table, columns, wanted, options) if wanted else Choice()
    if not choice.binary and not choice.listing:
        choice = _found(table, free, wanted, options)

    read = [*choice.binary.values(), *filter(None, [choice.listing])]
    for column in read:
        only_one(table, column.index)
    for column in columns:
        if column not in read and (cause := _cause(column, bool(wanted), bookkeeping.get(column))):
            choice.left_out[column.name] = cause
    return choice


def _asked_for(
    table: Table, columns: list[Column], wanted: Sequence[str], options: ReadOptions
) -> Choice:
    keys = set(map(name_key, wanted))
    binary = {column.name: column for column in columns if column.key in keys}
    inside = {index for name in options.labels for index in fields_under(table, name)}
    absent = keys - {*map(name_key, binary)}
    fields = [
        column
        for column in columns
        if (column.index in inside and column.holds_binary)
        or (column.parent and name_key(column.field) in absent)
    ]
    # A label `political` is not the author's field of that name, if the labels have their own.
    labelled = {name_key(column.field) for column in fields if _under_labels(column)}
    fields = [c for c in fields if _under_labels(c) or name_key(c.field) not in labelled]
    for column in fields:
        if (other := binary.setdefault(column.field, column)) is not column:
            raise PolarError(
                f"{table.name} has the label {column.field} in both {other.name} and {column.name}."
                f"\nName the object that holds the labels, as in: --labels {quoted(other.parent)}",
                option="labels",
            )
    if len(binary) != 1:
        return Choice(binary)
    [column] = binary.values()
    is_given = len(options.labels) == 1 and column.index not in inside
    is_classes = options.single_label and (
        column.key in LABEL_LIST_NAMES or {*map(number, column.counts)} - {0, 1}
    )
    is_listing = column.holds_names and not column.holds_ticks
    return (
        Choice(listing=column)
        if is_listing or (is_given and (is_classes or (column.holds_ids and not options.cut)))
        else Choice(binary)
    )


def _found(table: Table, free: list[Column], wanted: Sequence[str], options: ReadOptions) -> Choice:
    by_index = {column.index: column for column in free}
    usual = by_index.get(column_named(table, *LABEL_LIST_NAMES))  # type: ignore[arg-type]
    listing = usual if usual and (options.single_label or usual.holds_names) else None
    if wanted:
        return Choice(listing=listing or _listing_of(free, wanted, options))

    binary = [column for column in free if column is not listing and column.holds_binary]
    near = [column for column in binary if not column.parent or _under_labels(column)]
    if options.cut and options.cut > 1:
        votes = [c.name for c in free if (c.holds_ids or c.holds_binary) and "0" in c.counts]
        example = " ".join(map(quoted, votes[:5] or ["NAME"]))
        raise PolarError(
            f"Not every column of numbers in {table.name} need be votes for a label.\n"
            f"Name those that are, for example: --labels {example}",
            option="labels",
        )
    if table.questions:
        listing = _only_listing(table, [c for c in free if c not in binary], None, []) or listing
    if not listing and len(near) <= 1:
        # A column of class ids has many a 0 and 1 too.
        listing = _only_listing(table, free, usual, near)
    binary = _of_one_object(table, [column for column in binary if column is not listing], listing)
    if binary and listing:
        _check_passed_over(table, listing, binary)
    return Choice({column.field: column for column in binary}, None if binary else listing)


def _only_listing(
    table: Table, free: list[Column], usual: Column | None, binary: list[Column]
) -> Column | None:
    """The column of names or ids, in a table whose `binary` column, if it has one, is that too."""
    if binary and not binary[0].holds_ids:
        return None
    if usual and usual.holds_ids and binary in ([], [usual]):
        return usual
    found = [
        column
        for column in free
        if column.has_label_name
        and (column.holds_ids or (column.holds_names and not column.holds_ticks))
        and (table.questions or len(column.counts) <= max(FEW_CLASSES, column.counts.total() / 2))
    ]
    if len(found) > 1 and not binary:
        raise PolarError(
            f"{table.name} has {len(found)} columns that could list the labels: "
            f"{listed(column.name for column in found)}.\n"
            f"Name one with --labels, for example: --labels {quoted(found[0].name)}",
            option="labels",
        )
    alike = [column for column in free if column.looks_like_classes or column.holds_ticks]
    found = found or [column for column in alike if len(alike) == 1 and column.counts_up]
    return found[0] if len(found) == 1 and binary in ([], found) else None


def _listing_of(free: list[Column], wanted: Sequence[str], options: ReadOptions) -> Column | None:
    """The column that lists labels with these names, or ids to which the user has given them."""
    keys = set(map(name_key, wanted))
    named = [column for column in free if column.has_label_name]
    if len(options.given_labels) > 1:
        ids = [c for c in named if c.holds_ids or c.holds_names or {*c.counts} <= {"0", "1"}]
        if len(ids := [column for column in ids if column.counts]) == 1:
            return ids[0]
    for columns in named, [column for column in free if column.looks_like_classes]:
        found = [
            column
            for column in columns
            if any(keys.intersection(split_names(text) or ()) for text in column.counts)
            and (columns is named or keys.issuperset(column.counts))
        ]
        if len(found) == 1:
            return found[0]
    return next((c for c in named if c.key in LABEL_LIST_NAMES and c.holds_ids), None)


def _of_one_object(table: Table, binary: list[Column], listing: Column | None) -> list[Column]:
    """Of nested records: the fields under a key such as `labels`, or else those at the top."""
    under_labels = [column for column in binary if _under_labels(column)]
    at_top = [column for column in binary if not column.parent]
    found = (
        under_labels or at_top or [c for c in binary if not listing or c.parent == listing.parent]
    )
    if len(parents := list(dict.fromkeys(column.parent for column in found))) > 1:
        raise PolarError(
            f"{table.name} has 0/1 fields in {len(parents)} objects: {listed(parents)}.\n"
            f"Name the one that holds the labels, for example: --labels {quoted(parents[0])}",
            option="labels",
        )
    return found


def _under_labels(column: Column) -> bool:
    return not LABEL_WORDS.isdisjoint(name_words(column.parent))


def _check_passed_over(table: Table, listing: Column, binary: list[Column]) -> None:
    """Beside several 0/1 columns, one such as `category` is likely to be a note on the row."""
    first, names = binary[0].name, listing.name
    both = f"{table.name} has both a column of names, {names}, and 0/1 columns such as {first}."
    if len(binary) == 1 or listing.key in ("label", "labels"):
        raise PolarError(
            f"{both}\nSay which holds the labels, for example: --labels {names}", option="labels"
        )
    logger.warning(f"{both} The 0/1 columns are read. For the names, give: --labels {names}")


def _bookkeeping(column: Column) -> str | None:
    """Why a column is no label whatever it holds, unless the user names it."""
    table, key = column.table, column.key
    if key.startswith("sample_"):
        return "bookkeeping of a checked file"
    is_predicted = column_named(table, "pred_language") is not None
    if is_predicted and key.startswith(("pred_", "score_", "why_")):
        return "what predict wrote"
    if key.startswith("source_") and key.endswith(("_file", "_sheet", "_date", "_author")):
        return "where the row came from"
    if key in ("split", "fold", "was_cancelled", "lead_time"):
        return "bookkeeping"
    if _names_coder(column.name):
        return "who answered"
    if INDEX_NAME.fullmatch(key) and len(column.counts) == len(column.rows):
        return "the table's index"
    if name_words(column.name)[-1:] == ["id"] and not column.has_label_name:
        return "an id"
    if table.export and not _under_labels(column):
        platform, root = table.export[:2]
        is_own = key.removeprefix(name_key(root)) in platform.flags.split()
        is_nested = "." in key and not column.has_label_name
        if is_own or is_nested or key.endswith(("_count", "id_str")):
            return f"{platform.name}'s own data"
    return None


def _cause(column: Column, is_selected: bool, bookkeeping: str | None) -> str | None:
    """None if the column does not look like a label."""
    if column.holds_ticks:
        return "ticks and empty cells, which are read as 1 and 0 only if --labels names it"
    if column.holds_binary:
        nested = "a field of another object than the labels"
        return bookkeeping or ("not among the labels asked for" if is_selected else nested)
    if bookkeeping or not column.counts:
        return None
    if column.has_label_name or (column.looks_like_classes and not column.parent):
        cause = "values other than 0 and 1, which are read as classes if --labels names it alone"
        return cause + ", or as votes with --cut 2" * column.holds_ids
    return None
