"""The checked file of `polar label`, as each row's post and answers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from modeling_polar.conventions import UNKNOWN, name_key

from ..data.answer_log import CODER, coder_key
from ..data.checked_file import CHOSEN, CODERS, SETTLED, SKIPPED, CheckedFile, Label
from ..data.tables.edited_table import column_keys
from ..labelling.checked_rows import Pick, post_numbers
from ..labelling.taught_rows import label_cells
from .logged_file import LoggedFile


@dataclass(frozen=True)
class Answer:
    """Each label's 1, 0 or None."""

    values: tuple[int | None, ...]
    skipped: bool = False

    @property
    def is_open(self) -> bool:
        return None in self.values and not self.skipped

    @property
    def is_blank(self) -> bool:
        return {*self.values} == {None} and not self.skipped


@dataclass(frozen=True)
class Entry:
    """A post that is asked about. It has `rows` once it is in the file, and as a rule one.

    For the `disputed` labels, another row of the post contradicts it. The `answer` has None for
    those, so that they count nowhere until they are settled.
    """

    pick: Pick
    answer: Answer
    rows: tuple[int, ...] = ()
    disputed: tuple[str, ...] = ()

    @property
    def id(self) -> str:
        """It lasts when the file is sorted or the server started again."""
        return f"{self.pick.post}-{self.pick.chance.draw.name if self.pick.chance else CHOSEN}"


class AnswerSheet:
    """`entries` are by their ids, the latest to change last. Other rows and columns are kept.

    They are the rows of the `coder`, who may have no name, and blank rows that are nobody's. Of the
    other coders' rows it knows only the posts, as `others`. `undisputed` has the values that a post
    has without any answer here, which are not written.
    """

    def __init__(
        self,
        file: LoggedFile,
        labels: Sequence[Label],
        coder: str = "",
        undisputed: Mapping[int, tuple[int | None, ...]] | None = None,
    ) -> None:
        self.file, self.labels = file, [label.name for label in labels]
        self.coder, self._undisputed = coder, undisputed or {}
        self.others = dict[str, list[Pick]]()
        self._definitions = {name: cell for name, cell in label_cells(labels).items() if cell}
        self.blank, self.entries = Answer((None,) * len(labels)), dict[str, Entry]()
        file.ask_about(self.labels)
        self.refresh()

    @property
    def is_part(self) -> bool:
        """Whether it is one coder's share of a sample, which no page adds to."""
        return self.coder != SETTLED and CODERS in column_keys(self.file.table.columns)

    def unanswered(self, post: int) -> Answer:
        return Answer(self._undisputed.get(post, self.blank.values))

    def refresh(self) -> None:
        """Takes in what another program has saved."""
        if self.file.refresh():
            self._read()

    def of_post(self, post: int) -> list[Entry]:
        """A post that was chosen and later drawn has two."""
        return [entry for entry in self.entries.values() if entry.pick.post == post]

    def whole(self, entry: Entry) -> Entry:
        """With all that any row of its post says."""
        twins = self.of_post(entry.pick.post)
        disputed = tuple(name for name in self.labels if any(name in t.disputed for t in twins))
        answer = _joined([self.blank, *(twin.answer for twin in twins)])
        return replace(entry, answer=answer, disputed=disputed)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """After the block, its changes are on the disk. After an error, they are all undone."""
        before = {**self.entries}
        is_settling = any(entry.disputed for entry in before.values())
        try:
            with self.file.changing():
                yield
                self.file.table.fill(self._definitions)
                if is_settling:
                    self.file.drop_repeated_rows()
        except BaseException:
            self.entries = before
            raise
        if is_settling:
            self.file.refresh(always=True)
            self._read()

    def add(self, pick: Pick, bookkeeping: Mapping[str, Any]) -> Entry:
        row, own = len(self.file.table.rows), self.file.own_cells(pick.post)
        self.file.table.set(row, {**own, **dict.fromkeys(self.labels), **bookkeeping})
        self.file.table.set(row, {CODER: self.coder} if self.coder else {})
        entry = Entry(pick, self.unanswered(pick.post), (row,))
        self.entries[entry.id] = entry
        return entry

    def set(self, entry: Entry, answer: Answer) -> None:
        given = zip(
            self.labels, answer.values, self.unanswered(entry.pick.post).values, strict=True
        )
        cells: dict[str, Any] = {name: None if new == old else new for name, new, old in given}
        cells |= {CODER: self.coder} if self.coder else {}
        if answer.skipped or SKIPPED in column_keys(self.file.table.columns):
            cells[SKIPPED] = 1 if answer.skipped else None
        for row in entry.rows:
            self.file.table.set(row, cells)
        del self.entries[entry.id]
        self.entries[entry.id] = replace(entry, answer=self._filled(entry, answer), disputed=())

    def _read(self) -> None:
        by_id, by_post = defaultdict(list), defaultdict(list)
        self.others, own = {}, coder_key(self.coder)
        for coder, entry in self._rows():
            if coder != own and (coder or own == SETTLED or not entry.answer.is_blank):
                self.others.setdefault(coder, []).append(entry.pick)
                continue
            by_id[entry.id].append(entry)
            by_post[entry.pick.post].append(entry.answer)
        self.entries = {}
        for id_, rows in by_id.items():
            pick, answers = rows[0].pick, [row.answer for row in rows]
            pairs = zip(_given(answers), _given(by_post[pick.post]), strict=True)
            is_disputed = [bool(own) and len(any_row) > 1 for own, any_row in pairs]
            answer = self._filled(rows[0], _joined(answers))
            if any(is_disputed):
                values = zip(answer.values, is_disputed, strict=True)
                answer = Answer(tuple(None if is_out else value for value, is_out in values))
            numbers = tuple(number for row in rows for number in row.rows)
            self.entries[id_] = Entry(pick, answer, numbers, (*compress(self.labels, is_disputed),))

    def _filled(self, entry: Entry, answer: Answer) -> Answer:
        pairs = zip(answer.values, self.unanswered(entry.pick.post).values, strict=True)
        return replace(answer, values=tuple(old if new is None else new for new, old in pairs))

    def _rows(self) -> Iterator[tuple[str, Entry]]:
        file, posts = CheckedFile(self.file.table.source), self.file.posts
        answers = file.answers(self.labels, options=posts.read_options)
        named = {name_key(name): values.tolist() for name, values in answers.items()}
        columns = [named.get(name_key(label), [UNKNOWN] * len(file.rows)) for label in self.labels]
        known = post_numbers(file, posts) if file.rows else [], file.chances, file.cells(SKIPPED)
        for row, (post, chance, skip, *values) in enumerate(zip(*known, *columns, strict=True)):
            given = tuple(None if value == UNKNOWN else value for value in values)
            if post is not None:
                yield file.coders[row], Entry(Pick(post, chance), Answer(given, bool(skip)), (row,))


def _given(answers: Iterable[Answer]) -> list[set[int]]:
    """For each label, the values that any of them has."""
    columns = zip(*(answer.values for answer in answers), strict=True)
    return [{value for value in column if value is not None} for column in columns]


def _joined(answers: Sequence[Answer]) -> Answer:
    values = tuple(min(given) if len(given) == 1 else None for given in _given(answers))
    return Answer(values, None in values and any(answer.skipped for answer in answers))
