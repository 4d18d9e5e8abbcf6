"""Asking about the posts on which coders disagree. Their own answers stay as they gave them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from modeling_polar.conventions import PolarError

from ..data.answer_log import CODER
from ..data.checked_file import ENCODER, SETTLED, VECTORS, CheckedFile
from ..labelling.agreement import Agreement, agreement
from ..labelling.checked_rows import Pick, post_numbers
from ..labelling.learner import Learner
from ..labelling.taught_rows import gathered
from .answer_sheet import AnswerSheet, Entry
from .labelling import Labelling, Purpose
from .logged_file import LoggedFile

# It has the coders' answers side by side, for one who settles in a spreadsheet.
ANSWERS = "sample_answers"


class Settling(Labelling):
    """The `coded` files are read once. The settled answers are rows of their own in `file`."""

    def __init__(self, file: LoggedFile, learner: Learner, coded: Sequence[CheckedFile]) -> None:
        self.coded = [Path(one.table.name) for one in coded]
        self._names, by_file = dict[str, str](), []
        for one in coded:
            pairs = zip(post_numbers(one, file.posts), one.coders, strict=True)
            by_file.append([None if coder == SETTLED else post for post, coder in pairs])
            self._names |= dict(zip(one.coders, one.cells(CODER), strict=True))
        rows, agreed = gathered(coded, by_file, file.posts, learner.labels)
        # A settled answer enters a rate only as a row that was drawn at random.
        picks = {row.post: row for row in rows} | {row.post: row for row in rows if row.chance}
        labels = [label.name for label in learner.labels]
        self._given = [*map(agreed.of_coders, labels)]
        if not any(len(given) > 1 for of_label in self._given for given in of_label.values()):
            raise PolarError(
                f"No post has answers from two coders in {' and '.join(map(str, self.coded))}.\n"
                "Give every coder's file after --checked, once they have answered."
            )

        values = [*map(agreed.values, labels)]
        self.disputes = {post for label in labels for post in agreed.unsettled(label)}
        undisputed = {
            post: tuple(int(of[post]) if of.get(post) in (0, 1) else None for of in values)
            for post in picks
        }
        super().__init__(AnswerSheet(file, learner.labels, SETTLED, undisputed), learner, {})
        new = self.disputes - {entry.pick.post for entry in self.entries()}
        self._add_rows([picks[post] for post in sorted(new)])

    def next(self, purpose: Purpose) -> Entry | None:
        entries = [entry for entry in self.entries() if entry.pick.post in self.disputes]
        return next((entry for entry in entries if entry.answer.is_open), None)

    def votes(self, post: int) -> list[tuple[str, list[int | None]]]:
        """Each coder's name, with their 1, 0 or None for each label."""
        given = [of_label.get(post, {}) for of_label in self._given]
        coders = sorted({coder for by_coder in given for coder in by_coder})
        return [(self._names[coder], [of.get(coder) for of in given]) for coder in coders]

    def agreement(self, column: int) -> Agreement | None:
        given = self._given[column]
        differing = {post for post, of_post in given.items() if len({*of_post.values()}) > 1}
        settled = {e.pick.post for e in self.entries() if e.answer.values[column] is not None}
        return agreement(given.values(), len(differing - settled))

    def _bookkeeping(self, pick: Pick) -> dict[str, Any]:
        said = (
            f"{label}: " + ", ".join(f"{self._names[n]} {value}" for n, value in sorted(of.items()))
            for label, by_post in zip(self.sheet.labels, self._given, strict=True)
            if len({*(of := by_post.get(pick.post, {})).values()}) > 1
        )
        cells = super()._bookkeeping(pick)
        # The coders' files say which encoder chose the rows.
        del cells[ENCODER], cells[VECTORS]
        return {ANSWERS: "; ".join(said), **cells}
