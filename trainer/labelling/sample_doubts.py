"""Signs that the answered rows of a sample are not a fair part of the posts."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from scipy.special import logit
from scipy.stats import hypergeom, mannwhitneyu

from modeling_polar.conventions import UNKNOWN

from .checked_rows import CheckedRows
from .label_rates import EDGE, Answers

# The chance of a warning about skipped rows when they were skipped at random.
FALSE_WARNINGS = 0.01
# In standard errors.
TOO_SURE = 5


def doubts(
    checked: CheckedRows, scores: Mapping[str, np.ndarray], groups: Mapping[str, np.ndarray]
) -> list[str]:
    """`scores` are each label's, and `groups` each column's, for all posts."""
    notes, posts = [], np.array(checked.posts, int)
    draws = np.array([chance.draw.name for chance in checked.chances])
    unlike: dict[str, list[str]] = {}
    for label, values in checked.values.items():
        # A 1 or 0 for another label is compared as a group is.
        traits = {f"their {name}": column[posts] for name, column in groups.items()}
        traits |= {f"their answer for {name}": v for name, v in checked.values.items()}
        own_scores = scores[label][posts] if label in scores else np.zeros(len(posts))
        tests = [
            test
            for rows in (draws == name for name in np.unique(draws))
            for test in _skipping_tests(
                values[rows] == UNKNOWN, own_scores[rows], {k: v[rows] for k, v in traits.items()}
            )
        ]
        if tests and min(tests)[0] * len(tests) * len(checked.values) < FALSE_WARNINGS:
            unlike.setdefault(min(tests)[1], []).append(label)
    for trait, labels in unlike.items():
        notes.append(
            f"The posts that were skipped for {', '.join(labels)} differ from the answered ones in "
            f"{trait}, so those rates may be biased. Fill in the rest, with 0 where a label does "
            "not apply."
        )
    present = Counter(chance.draw for chance in checked.chances)
    if deleted := sum(max(0, draw.size - count) for draw, count in present.items()):
        notes.append(
            f"{deleted} rows of the sample are missing. The rates are biased if those were unlike "
            "the rest."
        )
    labels = [label for label in checked.values if label in scores]
    if not notes and any(_is_too_sure(scores[n], checked.answers(n)) for n in labels):
        notes.append(
            "The model is far surer of the checked posts than of the others. If it was trained on "
            "them, these intervals are too narrow: use scores from a model that was not."
        )
    return notes


def _skipping_tests(
    skipped: np.ndarray, scores: np.ndarray, traits: Mapping[str, np.ndarray]
) -> list[tuple[float, str]]:
    """A p-value and a name for each way in which skipped rows might differ from the others."""
    tests = []
    if skipped.any() and not skipped.all() and np.ptp(scores := np.nan_to_num(scores)):
        tests.append(
            (float(mannwhitneyu(scores[skipped], scores[~skipped]).pvalue), "their scores")
        )
    for name, values in traits.items():
        known = values != UNKNOWN
        is_skipped, values = skipped[known], values[known]
        if not is_skipped.any() or is_skipped.all():
            continue
        _, ids, sizes = np.unique(values, return_inverse=True, return_counts=True)
        # Fisher's exact test of each value against the rest.
        counts, setting = np.bincount(ids, is_skipped), (len(ids), is_skipped.sum(), sizes)
        tails = np.minimum(hypergeom.cdf(counts, *setting), hypergeom.sf(counts - 1, *setting))
        tests.append((float(2 * tails.min() * len(sizes)), name))
    return tests


def _is_too_sure(scores: np.ndarray, answers: Answers) -> bool:
    sureness = abs(logit(scores.astype(float).clip(EDGE, 1 - EDGE)))
    if np.isnan(sureness[answers.rows]).any():
        return False
    shares = answers.weights / answers.weights.sum()
    excess = shares @ sureness[answers.rows] - np.nanmean(sureness)
    return bool(excess > TOO_SURE * np.sqrt(np.nanvar(sureness) * shares @ shares) + 1e-6)
