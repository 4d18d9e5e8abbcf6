"""Intervals for F1, which hold with few positives."""

from collections.abc import Collection
from typing import Any

import numpy as np

from ..evaluation.outcomes import Outcomes
from .intervals import Interval, weighted_share


def f1_interval(truth: np.ndarray, flags: np.ndarray, weights: np.ndarray) -> Interval:
    """F1 is 2J / (1 + J), where J is the share of hits among rows that are true or flagged."""
    either = truth | flags
    hits = weighted_share((truth & flags)[either], weights[either])
    return Interval(*(2 * j / (1 + j) for j in (hits.interval() if hits else (0.0, 0.0, 1.0))))


def f1_intervals(outcomes: Outcomes) -> dict[str, Any]:
    """The 95% bounds of each F1 in the outcomes' `report`, in the same shape."""
    languages, means = {}, []
    for code in np.unique(outcomes.languages[(outcomes.references >= 0).any(axis=1)]).tolist():
        rows, found = outcomes.rows(outcomes.languages == code), {}
        for label, truth, flags in zip(
            rows.labels, rows.references.T, rows.decisions.T, strict=True
        ):
            if (known := truth >= 0).any():
                found[label] = f1_interval(truth[known] == 1, flags[known], np.ones(known.sum()))
        means.append(_mean(found.values()))
        bounds = {label: interval[1:] for label, interval in found.items()}
        languages[code] = {"macro_f1": means[-1][1:], "labels": bounds}
    return {"macro_f1": _mean(means)[1:], "languages": languages}


def _mean(intervals: Collection[Interval]) -> Interval:
    """From their own bounds, as in Newcombe's method, which takes them to be independent."""
    values, lows, highs = np.transpose([*intervals]) / len(intervals)
    mean, below, above = values.sum(), np.linalg.norm(values - lows), np.linalg.norm(highs - values)
    return Interval(float(mean), float(mean - below), float(mean + above))
