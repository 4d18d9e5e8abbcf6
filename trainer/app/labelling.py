"""Which post is asked next, and what an answer changes."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from threading import RLock
from typing import Any, Literal

import numpy as np
from xxhash import xxh3_64_intdigest

from modeling_polar.conventions import PolarError

from ..data.checked_file import CHOSEN, SETTLED, WHERE, CheckedFile
from ..labelling.checked_rows import CheckedRows, Pick
from ..labelling.draw import draw_more
from ..labelling.learner import Learner, is_random_turn
from ..labelling.new_sample import sample_cells
from ..labelling.subset import within_reach
from ..labelling.taught_rows import learner_cells
from .answer_sheet import Answer, AnswerSheet, Entry
from .background_learner import BackgroundLearner, Lesson

Purpose = Literal["training", "estimate"]

# A drawn post cannot be chosen, so one large draw would leave a small file none to teach with.
LEAST_DRAW = 50


class Labelling:
    """Any thread may call any method. `scores` are a model's, for those labels that have any."""

    # While settling, the coders' files, which a model or a report is also made from.
    coded: Sequence[Path] = ()

    def __init__(
        self, sheet: AnswerSheet, learner: Learner, scores: Mapping[str, np.ndarray]
    ) -> None:
        self.sheet, self.file, self.posts = sheet, sheet.file, sheet.file.posts
        self.labels, self.scores = learner.labels, scores
        self.learning, self._lock = BackgroundLearner(learner), RLock()
        # It stays the one to ask until it is answered, whatever is learned meanwhile.
        self._chosen: int | None = None

    @property
    def is_one_of_several(self) -> bool:
        """Such a coder gets no report or model, which might give the others' answers away."""
        return self.sheet.coder != SETTLED and (self.sheet.is_part or bool(self.sheet.others))

    @cached_property
    def reach(self) -> tuple[np.ndarray, list[str]]:
        """A mask of the posts that the file's sample was drawn from, and its `--where`."""
        cells = CheckedFile(self.file.table.source).cells(WHERE) if self.file.table.rows else []
        return within_reach(self.posts, CheckedRows(conditions={*filter(None, cells)}), [])

    def is_asked(self, entry: Entry) -> bool:
        return entry.answer != self.sheet.unanswered(entry.pick.post)

    def close(self) -> None:
        """An older copy may have been saved since the last request."""
        self.learning.stop()
        with self._lock, suppress(PolarError):  # the next start merges it, or says why it cannot
            self.sheet.refresh()

    def entries(self) -> list[Entry]:
        with self._lock:
            self.sheet.refresh()
            self._tell_learner()
            return [*self.sheet.entries.values()]

    def entry(self, id_: str) -> Entry:
        with self._lock:
            self.sheet.refresh()
            post, _, draw = id_.partition("-")
            if id_ in self.sheet.entries:
                return self.sheet.whole(self.sheet.entries[id_])
            if draw == CHOSEN and post.isdecimal() and int(post) < len(self.posts):
                return self.sheet.whole(Entry(Pick(int(post)), self.sheet.blank))
        raise PolarError(f"That row is no longer in {self.file.table.path}. Reload the page.")

    def next(self, purpose: Purpose) -> Entry | None:
        """A dispute comes first. None if no post is left, or if the learner has none yet."""
        with self._lock:
            self._take_up_others()
            entries, self.file.log.purpose = self.entries(), purpose
            asked = {entry.pick.post for entry in entries if not entry.answer.is_open}
            if disputes := [entry for entry in entries if entry.disputed]:
                found: Entry | None = disputes[0]
            elif self.sheet.is_part:
                found = self._first_open(sorted(entries, key=_turn))
            elif purpose == "estimate":
                found = self._next_drawn(purpose)
            else:
                self.learning.start()
                can_choose = self.learning.fit is not None
                found = self._next_drawn(purpose) if is_random_turn(len(asked)) else None
                found = found or self._next_chosen()
                if can_choose and not found:
                    found = self._next_drawn(purpose)
            self._tell_learner()
            return found and self.sheet.whole(found)

    def answer(self, id_: str, answer: Answer, before: Answer) -> bool:
        """It is on the disk when this returns True. An answer is replaced only by one who saw it
        `before`, so that a second tab overwrites nothing unseen."""
        with self._lock:
            if (entry := self.entry(id_)).answer != before:
                return entry.answer == answer
            with self.sheet.changing():
                for twin in self.sheet.of_post(entry.pick.post):
                    if twin.id != entry.id:
                        self.sheet.set(twin, _in_agreement(twin, answer))
                if not entry.rows:
                    entry = self.sheet.add(entry.pick, self._bookkeeping(entry.pick))
                self.sheet.set(entry, answer)
            self._tell_learner()
            return True

    def _take_up_others(self) -> None:
        """Coders who work in one file are asked about each other's posts."""
        self.sheet.refresh()
        others = (picks for coder, picks in self.sheet.others.items() if coder != SETTLED)
        theirs = {Entry(pick, self.sheet.blank).id: pick for picks in others for pick in picks}
        new = [pick for id_, pick in theirs.items() if id_ not in self.sheet.entries]
        if not self.sheet.is_part:
            self._add_rows(new)

    def _next_chosen(self) -> Entry | None:
        entries = self.sheet.entries.values()
        if found := self._first_open([entry for entry in entries if not entry.pick.chance]):
            return found
        taken = {entry.pick.post for entry in entries}
        if self._chosen is None or self._chosen in taken:
            self._chosen = self.learning.best(taken)
        return None if self._chosen is None else Entry(Pick(self._chosen), self.sheet.blank)

    def _next_drawn(self, purpose: Purpose) -> Entry | None:
        """A sample is finished before the next, and in random order even if the file was sorted.
        So at any moment, the rows that have been asked are a fair sample."""
        while True:
            drawn = [entry for entry in self.sheet.entries.values() if entry.pick.chance]
            if found := self._first_open(sorted(drawn, key=_turn)):
                return found
            if not (picks := self._draw(purpose, [entry.pick for entry in drawn])):
                return None
            self._add_rows(picks)

    def _draw(self, purpose: Purpose, earlier: list[Pick]) -> list[Pick]:
        if purpose == "training":
            fit = self.learning.fit
            return draw_more(self.posts, fit.scores.T, earlier) if fit else []
        scores = map(self.scores.get, self.sheet.labels)
        return draw_more(self.posts, scores, earlier, least=LEAST_DRAW, where=self.reach[1])

    def _first_open(self, entries: Iterable[Entry]) -> Entry | None:
        """A post that has been asked takes its answer when its turn comes, and no sooner."""
        found, copies = None, []
        for entry in (entry for entry in entries if entry.answer.is_open):
            if (answer := self.sheet.whole(entry).answer).is_open:
                found = entry
                break
            copies.append((entry, answer))
        if copies:
            with self.sheet.changing():
                for entry, answer in copies:
                    self.sheet.set(entry, answer)
        return found

    def _add_rows(self, picks: Sequence[Pick]) -> None:
        if picks:
            with self.sheet.changing():
                for pick in picks:
                    self.sheet.add(pick, self._bookkeeping(pick))

    def _bookkeeping(self, pick: Pick) -> dict[str, Any]:
        place = self.file.post_rows[pick.post][0]
        return sample_cells(self.posts, pick, place) | learner_cells(self.learning.learner)

    def _tell_learner(self) -> None:
        entries, answers = self.sheet.entries.values(), dict[int, dict[str, int]]()
        for entry in entries:
            for label, value in zip(self.sheet.labels, entry.answer.values, strict=True):
                if value is not None:
                    answers.setdefault(entry.pick.post, {})[label] = value
        picks = [entry.pick for entry in entries if not entry.answer.is_blank]
        self.learning.tell(Lesson(answers, picks, {entry.pick.post for entry in entries}))


def _in_agreement(twin: Entry, answer: Answer) -> Answer:
    """Another row of the post follows the answer, but what it lacks waits for its own turn."""
    if twin.disputed or not twin.answer.is_open:
        return answer
    pairs = zip(twin.answer.values, answer.values, strict=True)
    return Answer(tuple(None if old is None else new for old, new in pairs))


def _turn(entry: Entry) -> tuple[int, int]:
    earlier = entry.pick.chance.draw.after if entry.pick.chance else ()
    return len(earlier), xxh3_64_intdigest(entry.id.encode())
