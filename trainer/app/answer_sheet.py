"""The checked file of `polar label`, as each row's post and answers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from modeling_polar.conventions import UNKNOWN, name_key

from ..data.columns import column_named
from ..evaluation.chances import CHOSEN, read_chances
from ..sampling.checked_rows import answer_columns, open_checked, post_numbers
from ..sampling.new_sample import NewSample
from ..sampling.posts import Posts
from ..tables.edited_table import EditedTable, column_keys
from ..tables.table import cell_text, record_keys
from ..teaching.learner import Label
from ..teaching.picks import Pick
from ..teaching.stored_labels import label_cells

SKIPPED = "sample_skipped"


@dataclass(frozen=True)
class Answer:
    """Each label's 1, 0 or None."""

    values: tuple[int | None, ...]
    skipped: bool = False

    @property
    def is_open(self) -> bool:
        return None in self.values and not self.skipped


@dataclass(frozen=True)
class Entry:
    """A post that is asked about. It has a `row` once it is in the file."""

    pick: Pick
    answer: Answer
    row: int | None = None

    @property
    def id(self) -> str:
        """It lasts when the file is sorted or the server started again."""
        return f"{self.pick.post}-{self.pick.chance.draw.name if self.pick.chance else CHOSEN}"


class AnswerSheet:
    """`entries` are by their ids, the latest to change last. Other rows and columns are kept."""

    def __init__(self, path: Path, posts: Posts, labels: Sequence[Label]) -> None:
        self.posts, self.post_rows = posts, list(posts.rows())
        self.labels = [label.name for label in labels]
        self._definitions = {name: cell for name, cell in label_cells(labels).items() if cell}
        # For each row that was read, the cells to be written with the next change.
        self._rewritten = list[dict[str, Any]]()
        self.file = EditedTable(path, partial(open_checked, posts=posts))
        self.blank, self.entries = Answer((None,) * len(labels)), dict[str, Entry]()
        self._kept = NewSample(posts, dict.fromkeys(self.labels, ""), [], []).kept_columns()
        self._is_unread = False
        # It counts the changes.
        self.version = 0
        self.refresh()

    def refresh(self) -> None:
        """Takes in what another program has saved. Until that can be read, it raises each time."""
        self._is_unread |= self.file.refresh()
        if self._is_unread:
            self.entries = {entry.id: entry for entry in self._read()}
            self._is_unread, self.version = False, self.version + 1

    @contextmanager
    def changing(self) -> Iterator[None]:
        """After the block, its changes are on the disk. After an error, they are all undone."""
        before = {**self.entries}
        try:
            with self.file.changing():
                for row, cells in enumerate(self._rewritten):
                    self.file.set(row, cells)
                yield
        except BaseException:
            self.entries = before
            raise
        self._rewritten, self.version = [], self.version + 1

    def add(self, pick: Pick, bookkeeping: Mapping[str, Any]) -> Entry:
        names, cells = record_keys(self.posts.table.columns), self.post_rows[pick.post][1]
        own = {names[column]: cells[column] for column in self._kept}
        if present := column_keys(self.file.columns):
            own = {name: cell for name, cell in own.items() if name_key(name) in present}
        entry = Entry(pick, self.blank, row := len(self.file.rows))
        self.file.set(row, {**own, **dict.fromkeys(self.labels), **bookkeeping})
        self.entries[entry.id] = entry
        return entry

    def set(self, entry: Entry, answer: Answer) -> None:
        assert entry.row is not None
        cells = dict(zip(self.labels, answer.values, strict=True))
        if answer.skipped or entry.answer.skipped:
            cells[SKIPPED] = 1 if answer.skipped else None
        self.file.set(entry.row, cells)
        del self.entries[entry.id]
        self.entries[entry.id] = replace(entry, answer=answer)

    def _read(self) -> Iterator[Entry]:
        table = open_checked(self.file.path, self.posts)
        rows, skips = list(table.rows()), column_named(table, SKIPPED)
        numbers, chances = post_numbers(table, rows, self.posts), read_chances(table, rows)
        named = answer_columns(table, rows, self.posts, self.labels) if rows else {}
        by_key = {name_key(name): values.tolist() for name, values in named.items()}
        columns = [by_key.get(name_key(label), [UNKNOWN] * len(rows)) for label in self.labels]
        self._rewritten = []
        for row, (post, chance, *values) in enumerate(zip(numbers, chances, *columns, strict=True)):
            is_marked = skips is not None and bool(cell_text(rows[row][1][skips]).strip())
            given = tuple(None if value == UNKNOWN else value for value in values)
            # Words such as ja and nein could not be read beside a new 1 or 0.
            known = {k: v for k, v in zip(self.labels, given, strict=True) if v is not None}
            self._rewritten.append(known | self._definitions)
            if post is not None:
                yield Entry(Pick(post, chance), Answer(given, is_marked and None in given), row)
