"""The one reader of checked files: their rows, answers, chances and definitions of labels."""

import json
import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_intdigest

from modeling_polar.conventions import PolarError, name_key
from modeling_polar.inputs import LABEL_LIST_NAMES

from .answer_log import CODER, DRAW, KEY, AnswerLog, coder_key
from .columns import ReadOptions, column_named, required_column
from .labels import read_labels
from .sources import file_table
from .tables.table import Row, Table, cell_text
from .texts import TextReader

logger = logging.getLogger(__name__)

ROW, POSTS, CHANCE, SIZE = "sample_row", "sample_posts", "sample_chance", "sample_size"
ENCODER, VECTORS, SKIPPED = "sample_encoder", "sample_vectors", "sample_skipped"
# Each is followed by a label's name.
DEFINITION, EXAMPLES = "sample_definition_", "sample_examples_"
AFTER = " after "
# The draw of a row that was chosen for training, and has no chance.
CHOSEN = "chosen"
# Among how many coders a sample was shared out. No coder's page adds to such a sample.
CODERS = "sample_coders"
# The conditions that the posts had to meet to be drawn, as a JSON list.
WHERE = "sample_where"
# The coder of a row that settles what the coders disagreed on.
SETTLED = "settled"
# A spreadsheet changes a few texts, such as =1+1 or 007. More than this share means other posts.
MOST_CHANGED = 0.05


class Label(NamedTuple):
    """With neither a description nor example texts, the name describes it."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()


class Draw(NamedTuple):
    """One sample. The posts of the samples that it came `after` had no chance in it."""

    name: str
    size: int
    after: tuple[str, ...] = ()

    def cell(self) -> str:
        return AFTER.join([self.name, *self.after])


class Chance(NamedTuple):
    """It has its post's `key` where several coders' rows may share it."""

    draw: Draw
    value: float
    key: str = ""


class CheckedFile:
    """Every list has an item for each of the `rows`. It needs no file of posts."""

    def __init__(self, table: Table) -> None:
        self.table, self.rows = table, list(table.rows())
        self.keys = [key.lower() for key in self.cells(KEY)]
        self.coders = [*map(coder_key, self.cells(CODER))]
        # The posts that were several rows when it was drawn, known once its rows have been found.
        self.split_posts = set[int]()

    @classmethod
    def open(cls, path: Path, read_options: ReadOptions) -> Self:
        """It is in UTF-8, as it was written, whatever the posts are in."""
        try:
            return cls(file_table(path, replace(read_options, encoding="utf-8", sheet=None)))
        except PolarError as error:
            if error.option != "encoding":
                raise
            raise PolarError(f"{path} is not in UTF-8.\nSave it again as CSV UTF-8.") from None

    @staticmethod
    def is_one(table: Table) -> bool:
        return column_named(table, KEY) is not None

    def latest(self) -> Self:
        """Itself, unless it is an older copy, saved over answers that the page has not merged."""
        if not (log := AnswerLog(Path(self.table.name))).labels:
            return self
        theirs = log.version_of(self.table.columns, [cells for _, cells in self.rows], ())
        if log.is_of(theirs) and (lacking := log.changed_posts(theirs.rows, log.merged(theirs))):
            raise PolarError(
                f"{self.table.name} is an older copy, which lacks the answers that "
                f"{len(lacking):,} of its posts were given on the page of polar label.\nStart "
                f"polar label on it again, and it merges them. To give them up, delete {log.path}"
            )
        return self

    def cells(self, name: str) -> list[str]:
        """Empty ones if it has no such column."""
        column = column_named(self.table, name)
        return ["" if column is None else cell_text(row[column]).strip() for _, row in self.rows]

    def by_key(self) -> Iterator[tuple[str, Row]]:
        return zip(self.keys, self.rows, strict=True)

    def number(self, row: Row, name: str, most: float = np.inf) -> float:
        """A spreadsheet may have saved it with a decimal comma, or as a percentage."""
        typed = cell_text(row[1][required_column(self.table, name)]).strip()
        try:
            value = float(typed.removesuffix("%").replace(",", ".")) / (100 if "%" in typed else 1)
        except ValueError:
            value = 0
        if not 0 < value <= most or value == np.inf:
            raise PolarError(
                f"{self.table.place(row[0])} has {typed[:40]!r} in the column {name}, which polar "
                "sample cannot have written.\nRestore the columns that start with sample_. A "
                "spreadsheet keeps them best in an .xlsx file."
            )
        return value

    @cached_property
    def chances(self) -> list[Chance | None]:
        """None for a row that was not drawn at random, which has an empty `sample_chance`."""

        def chance(row: Row) -> Chance:
            draw = cell_text(row[1][required_column(self.table, DRAW)])
            (name, *after), size = draw.strip().lower().split(AFTER), int(self.number(row, SIZE))
            return Chance(Draw(name, max(size, 1), tuple(after)), self.number(row, CHANCE, most=1))

        pairs = zip(self.rows, self.cells(CHANCE), strict=True)
        return [chance(row) if cell else None for row, cell in pairs]

    @property
    def has_chosen_rows(self) -> bool:
        return CHOSEN in map(name_key, self.cells(DRAW))

    @property
    def label_names(self) -> list[str]:
        """The labels that have a column, and one for their definition."""
        names = [name.strip() for name in self.table.columns]
        return [name for name in names if column_named(self.table, DEFINITION + name) is not None]

    def label(self, name: str) -> Label:
        description, listed = (
            max(self.cells(prefix + name), default="", key=len) for prefix in (DEFINITION, EXAMPLES)
        )
        try:
            texts = json.loads(listed or "[]")
        except ValueError:
            texts = None
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise PolarError(
                f"The column {EXAMPLES}{name} of {self.table.name} is not a list of texts.\n"
                'Restore it, as in ["one", "two"], or delete it.'
            )
        return Label(name, description, tuple(texts))

    def answers(
        self, labels: Sequence[str], posts: Table | None = None, options: ReadOptions | None = None
    ) -> dict[str, np.ndarray]:
        """The 1, 0 and -1 for `labels`, and for any other such column that the `posts` lack."""
        keys, wanted = [*map(name_key, self.table.columns)], {*map(name_key, labels)}
        passed_over = {*map(name_key, [*(posts or self.table).columns, *LABEL_LIST_NAMES]), *wanted}
        known = {index for index, key in enumerate(keys) if key in wanted}
        others = {n for n, key in enumerate(keys) if key not in passed_over}
        others -= {index for index, key in enumerate(keys) if key.startswith("sample_")}
        named: dict[str, np.ndarray] = {}
        for columns, names in [(known, labels), (others, ())] if self.rows else []:
            taken = {*range(len(keys))} - columns
            found = read_labels(self.table, self.rows, names, taken, options or ReadOptions()).named
            if not {*map(name_key, found)} <= {keys[index] for index in columns}:
                name = self.table.columns[min(columns)].strip()
                raise PolarError(
                    f"{self.table.name} has words in the column {name}.\n"
                    "A label is 1, 0, or empty for a post that was not checked."
                )
            named |= found
        return named

    def text_column(self) -> str | None:
        """A row's key is a hash of its text, so it tells which column that is."""
        matches = np.zeros(len(self.table.columns))
        for key, (_, cells) in self.by_key():
            matches += [key.startswith(f"k{text_key(cell_text(cell)):016x}") for cell in cells]
        is_clear = matches.max() > (1 - MOST_CHANGED) * len(self.rows)
        return (is_clear and self.table.columns[matches.argmax()].strip()) or None


def with_stored(label: Label, files: Collection[CheckedFile]) -> Label:
    """With the files' example texts and, unless it has its own, the last one's description."""
    versions = [*(file.label(label.name) for file in files), label]
    description = next((one.description for one in versions[::-1] if one.description), "")
    examples = dict.fromkeys(text for one in versions for text in one.examples)
    return Label(label.name, description, (*examples,))


def text_key(text: str) -> int:
    """The same for a text in any letter case and spacing, and after a spreadsheet's apostrophe."""
    return xxh3_64_intdigest(name_key(text).lstrip("'").encode(errors="replace")) >> 1


def text_keys(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(text_key, texts), np.int64)


def corpus_chances(tables: Sequence[Table], read_options: ReadOptions) -> list[Chance | None]:
    """For each row with a text, as in the tables' corpus. Empty if no table is a sample."""
    if all(column_named(table, CHANCE) is None for table in tables):
        return []
    chances = []
    for file in map(CheckedFile, tables):
        text = TextReader(file.table, read_options)
        for (key, (_, cells)), chance in zip(file.by_key(), file.chances, strict=True):
            chances += [chance and chance._replace(key=key)] * bool(text(cells).strip())
    return chances


def design_weights(chances: Sequence[Chance]) -> np.ndarray:
    """How many posts each of these answered rows stands for.

    Each sample gives an unbiased total of its own, in which the posts of the samples before it
    count once each (Des Raj, 1956). The totals are averaged by their numbers of answers.
    The rows of one post and draw share its weight.
    """
    posts = [(draw, key or row) for row, (draw, _, key) in enumerate(chances)]
    rows = Counter(posts)
    answered = Counter(draw for draw, _ in rows)
    parts = {draw: count / len(rows) for draw, count in answered.items()}
    later = {draw: sum(p for d, p in parts.items() if draw.name in d.after) for draw in parts}
    return np.array(
        [
            (parts[draw] / value + later[draw]) * max(1, draw.size / answered[draw]) / rows[post]
            for (draw, value, _), post in zip(chances, posts, strict=True)
        ]
    )


def label_weights(chances: Sequence[Chance | None], known: np.ndarray) -> np.ndarray | None:
    """[rows, labels], with a mean of 1 where a label is `known`. None if no row has a chance.

    Beside rows that were drawn at random, a row that was not has the weight 0.
    """
    is_drawn = np.array([chance is not None for chance in chances])
    if not is_drawn.any():
        if chances:
            logger.warning(
                "These rows were not drawn at random, so figures and thresholds from them do not "
                "hold for their file.\nFor those, check a random sample from polar sample."
            )
        return None
    if chosen := np.sum(~is_drawn & known.any(axis=1)):
        logger.warning(
            f"{chosen} rows were not drawn at random as the others were, and are left out."
        )
    weights = np.zeros(known.shape)
    for label, column in enumerate(known.T):
        if rows := np.flatnonzero(column & is_drawn).tolist():
            found = design_weights([chance for row in rows if (chance := chances[row])])
            weights[rows, label] = found / found.mean()
    return weights
