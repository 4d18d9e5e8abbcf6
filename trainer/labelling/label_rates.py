"""A label's rate among any posts: counted from flags, or estimated from scores and a few answers.

The estimate is survey sampling's model-assisted difference estimator. The answers recalibrate the
scores, as power tuning does in prediction-powered inference, and then correct what error is left.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from ..metrics.intervals import Interval, Rate, corrected_rate, weighted_share
from ..metrics.regression import leverages, logistic_regression

EDGE = 1e-4
# The spreads of the normal priors on the intercept, and on the slope of the standardised logit.
SPREADS = np.array([50, 2]) ** 0.5
# With fewer posts or fewer checked posts, a group is marked as small, and is not compared.
LEAST_POSTS, LEAST_CHECKED = 30, 10
FLAGGED, ESTIMATE = "flagged", "estimate"

Figures = dict[str, Any]


class Answers(NamedTuple):
    """For one label: the checked posts' numbers, their 1 or 0, and how many each stands for."""

    rows: np.ndarray
    values: np.ndarray
    weights: np.ndarray


# A weighted mean among some posts: which of them enter it, with their weights and values.
Mean = tuple[np.ndarray | slice, np.ndarray, np.ndarray]


class RateEstimator:
    """`scores` [posts] are from 0 to 1, or NaN for a post that has none that may be used."""

    def __init__(self, scores: np.ndarray, answers: Answers) -> None:
        self.answers = answers
        self.predicted, self.inflation = _recalibrated(scores, answers)
        self.places = np.full(len(scores), -1)
        self.places[answers.rows] = np.arange(len(answers.rows))

    def rate(
        self,
        rows: np.ndarray | slice = slice(None),
        emphasis: np.ndarray | None = None,
        of_file: bool = False,
    ) -> Rate | None:
        """Among these posts, each counted by its `emphasis`. None if none of them is checked.

        The rate `of_file` is no less sure for a checked post that weighs much.
        """
        places, predicted = self.places[rows], self.predicted[rows]
        emphasis = np.ones(len(places)) if emphasis is None else emphasis
        if not (is_checked := (places >= 0) & (emphasis > 0)).any():
            return None
        shares, checked = emphasis / emphasis.sum(), places[is_checked]
        luck = np.where(is_checked, shares.clip(max=1 / len(shares)), shares) if of_file else shares
        squares, weights = luck * luck, self.answers.weights[checked]
        stands_for = weights * emphasis[is_checked]
        return corrected_rate(
            shares @ predicted,
            self.answers.values[checked],
            predicted[is_checked],
            stands_for / stands_for.sum(),
            1 / weights,
            self.inflation[checked],
            (squares.sum(), squares @ luck),
        )

    def means(self, rows: np.ndarray, emphasis: np.ndarray) -> list[Mean]:
        """Those whose sum is the rate: of the predictions, and of their errors."""
        places, predicted = self.places[rows], self.predicted[rows]
        checked = places[is_checked := (places >= 0) & (emphasis > 0)]
        errors = self.answers.values[checked] - predicted[is_checked]
        stands_for = self.answers.weights[checked] * emphasis[is_checked]
        return [(slice(None), emphasis, predicted), (is_checked, stands_for, errors)]


class Count:
    """A rate that is counted, not estimated: of 1 among `values` [posts], where it is `known`."""

    def __init__(self, values: np.ndarray, known: np.ndarray) -> None:
        self.values, self.known = values, known

    def rate(
        self, rows: np.ndarray | slice = slice(None), emphasis: np.ndarray | None = None
    ) -> Rate | None:
        [(_, weights, values)] = self.means(rows, emphasis)
        return weighted_share(values, weights)

    def means(self, rows: np.ndarray | slice, emphasis: np.ndarray | None) -> list[Mean]:
        emphasis = np.ones(len(self.known[rows])) if emphasis is None else emphasis
        known = self.known[rows] & (emphasis > 0)
        return [(known, emphasis[known], self.values[rows][known])]


@dataclass(frozen=True)
class LabelRates:
    """A label has flags if a model decided it, and an estimate if posts were checked for it."""

    flagged: Count | None
    estimate: RateEstimator | None
    # The label that says whether a post is of interest at all.
    is_main: bool = False

    @property
    def basis(self) -> str:
        """Which rate its differences and its trend are of."""
        return ESTIMATE if self.estimate else FLAGGED

    @property
    def source(self) -> RateEstimator | Count:
        return getattr(self, self.basis)

    def figures(
        self, rows: np.ndarray | slice = slice(None), weights: np.ndarray | None = None
    ) -> Figures:
        """`weights` are for all posts."""
        weights = None if weights is None else weights[rows]
        flagged = self.flagged and self.flagged.rate(rows, weights)
        estimate = self.estimate and self.estimate.rate(rows, weights, of_file=True)
        return {
            FLAGGED: flagged and interval_figures(flagged.interval()),
            ESTIMATE: estimate
            and interval_figures(estimate.interval())
            | {"checked": estimate.checked, "positives": estimate.positives},
        }


def interval_figures(interval: Interval, name: str = "rate") -> Figures:
    return {name: interval.value, "low": interval.low, "high": interval.high}


def _recalibrated(scores: np.ndarray, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """Each post's chance of the label, by logistic regression, and each checked row's inflation."""
    rows, values, weights = answers
    logits = logit(scores.astype(float).clip(EDGE, 1 - EDGE))
    # Checked rows that lack a score are no sample of the posts that have one.
    if np.isnan(logits[rows]).any() or len(np.unique(values)) < 2 or not np.ptp(logits[rows]):
        return np.full(len(scores), 0.5), np.ones(len(rows))
    logits = np.nan_to_num((logits - logits[rows].mean()) / np.nanstd(logits))
    inputs = np.column_stack([np.ones(len(logits)), logits]) * SPREADS
    weights = weights / weights.mean()
    found = logistic_regression(inputs[rows], values, weights=weights)
    predicted = expit(inputs @ found).clip(1e-9, 1 - 1e-9)
    leverage = leverages(inputs[rows], weights * predicted[rows] * (1 - predicted[rows]))
    return predicted, (1 - leverage) ** -0.5
