"""How good each label is so far, from the rows that were drawn at random."""

from collections.abc import Sequence
from typing import NamedTuple

from ..sampling.intervals import Interval
from .learner import Answers, Learner
from .schedule import Pick

LEAST_POSITIVES = 10


class Quality(NamedTuple):
    """From `checked` random rows, of which `positives` have the label.

    The intervals are None, and `helps` too, while there are too few to tell. `sentences` say it all.
    """

    checked: int
    positives: int
    f1: Interval | None
    precision: Interval | None
    recall: Interval | None
    helps: bool | None
    sentences: list[str]


def quality(learner: Learner, answers: Answers, picks: Sequence[Pick]) -> dict[str, Quality]:
    """By label. `answers` are in the order in which they were given."""
    found = {}
    for name, *_ in learner.labels:
        given = [answers[n][name] for n, chance in picks if chance and name in answers.get(n, ())]
        said = f"Too few to tell: {sum(given)} of {len(given)} random posts have the label."
        found[name] = Quality(len(given), sum(given), None, None, None, None, [said])
    return found
