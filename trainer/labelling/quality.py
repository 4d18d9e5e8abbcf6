"""How good each label is so far, from the rows that were drawn at random.

Each is scored by a fit that saw neither its answer nor that of a copy of its text.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.checked_file import text_keys
from ..metrics.intervals import ALPHA, Interval, f1_interval
from ..training.members.label_prior import FOLDS
from .checked_rows import CheckedRows, Pick
from .learner import Answers, Learner

# An F1 is shown from this many positives among the random rows, and a gain is judged from twice it.
LEAST_POSITIVES = 5
RESAMPLES = 1000
# More labelling is said not to help if doubling the answers surely gained less than this.
SMALL_GAIN = 0.05


class Quality(NamedTuple):
    """From `checked` random rows, of which `positives` have the label. `sentences` say it all.

    `f1` is None while there are too few to tell. `helps` is whether the later half of the
    answers raised the average precision, and None if that is not clear.
    """

    checked: int
    positives: int
    f1: Interval | None
    helps: bool | None
    sentences: list[str]


def quality(learner: Learner, answers: Answers, picks: Sequence[Pick]) -> dict[str, Quality]:
    """By label. `answers` are in the order in which they were given."""
    features, truth = learner.rows(answers)
    row_of = {post: row for row, post in enumerate(answers)}
    keys = text_keys(learner.vectors.texts[post] for post in answers)
    drawn = CheckedRows.of(dict.fromkeys(pick for pick in picks if pick.post in row_of))
    found = {}
    for label, prior, given in zip(learner.labels, learner.priors, truth.T, strict=True):
        usable = np.where(np.isin(keys, text_keys(label.examples)), -1, given)
        drawn.values[label.name] = values = usable[[row_of[post] for post in drawn.posts]]
        if (positives := np.sum(values == 1)) < LEAST_POSITIVES:
            found[label.name] = _too_few(int(np.sum(values >= 0)), int(positives))
            continue
        sample = drawn.whole_answers(label.name)
        rows = np.array([row_of[post] for post in sample.rows.tolist()])
        folds = np.where(np.isin(keys, keys[rows]), keys % FOLDS, -1)
        scores, flags = prior.out_of_fold(features, given, folds)
        is_later = np.cumsum(given >= 0) > np.sum(given >= 0) // 2
        earlier, _ = prior.out_of_fold(features, np.where(is_later, -1, given), folds)
        is_true = sample.values == 1
        gain = _gain(is_true, earlier[rows], scores[rows], sample.weights)
        found[label.name] = _judged(is_true, flags[rows], sample.weights, gain)
    return found


def _too_few(checked: int, positives: int) -> Quality:
    said = (
        f"It is too early to tell how good this label is. That takes {LEAST_POSITIVES} random "
        f"posts that have it, and {positives} have come up."
    )
    return Quality(checked, positives, None, None, [said])


def _judged(truth: np.ndarray, flags: np.ndarray, weights: np.ndarray, gain: Interval) -> Quality:
    f1 = f1_interval(truth, flags, weights)
    helps = False if gain.high < SMALL_GAIN else True if gain.low > 0 else None
    verdict = {
        True: "More labelling still helps",
        False: "More labelling has stopped helping much",
        None: "It is not clear whether more labelling helps",
    }[helps]
    sentences = [
        f"F1 is about {f1.value:.2f} (95% interval {f1.low:.2f} to {f1.high:.2f}), from "
        f"{len(truth)} random posts, of which {truth.sum()} have the label.",
        f"{verdict}: the later half of the answers changed the average precision by "
        f"{gain.value:+.2f} ({gain.low:+.2f} to {gain.high:+.2f}).",
    ]
    if truth.sum() < 2 * LEAST_POSITIVES:
        helps, sentences[1] = None, "Those are too few to tell whether more labelling helps."
    return Quality(len(truth), int(truth.sum()), f1, helps, sentences)


def _gain(
    truth: np.ndarray, before: np.ndarray, after: np.ndarray, weights: np.ndarray
) -> Interval:
    """In average precision, with the interval of a paired Bayesian bootstrap of the rows."""
    resampled = weights * np.random.default_rng(0).exponential(size=(RESAMPLES, len(truth)))
    every = np.vstack([weights, resampled])

    def average_precision(scores: np.ndarray) -> np.ndarray:
        order = np.argsort(-scores)
        hits = (ranked := every[:, order]) * truth[order]
        return (hits * hits.cumsum(axis=1) / ranked.cumsum(axis=1)).sum(axis=1) / hits.sum(axis=1)

    gains = average_precision(after) - average_precision(before)
    return Interval(float(gains[0]), *np.quantile(gains[1:], [ALPHA / 2, 1 - ALPHA / 2]).tolist())
