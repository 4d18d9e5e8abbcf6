"""An interval for F1, which holds with few positives."""

import numpy as np

from .intervals import Interval, weighted_share

# With fewer positives, F1's interval covers about half of its range or more.
LEAST_POSITIVES = 10


def f1_interval(truth: np.ndarray, flags: np.ndarray, weights: np.ndarray) -> Interval:
    """F1 is 2J / (1 + J), where J is the share of hits among rows that are true or flagged."""
    either = truth | flags
    hits = weighted_share((truth & flags)[either], weights[either])
    return Interval(*(2 * j / (1 + j) for j in (hits.interval() if hits else (0.0, 0.0, 1.0))))
