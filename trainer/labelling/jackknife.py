"""The uncertainty of a difference between two rates, when the posts come in clusters.

It is the cluster jackknife with Satterthwaite's degrees of freedom, which holds for few clusters
and for one huge cluster (Bell and McCaffrey, 2002). Two ways of clustering are joined as in
Cameron, Gelbach and Miller (2011), and never give less variance than either of them alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .label_rates import Count, RateEstimator

# A cluster with this share of a rate is all of it.
WHOLE = 1 - 1e-9


class Side(NamedTuple):
    """Some posts' numbers, and how much each counts toward their rate."""

    rows: np.ndarray
    emphasis: np.ndarray


class Jackknife:
    """For each two of the `sides`. Each of the `ways` has a cluster's number for every post."""

    def __init__(self, sides: Sequence[Side], ways: Sequence[np.ndarray]) -> None:
        self.sides, self.ways = sides, [_Way(sides, clusters) for clusters in ways]
        self.freedom = np.min([way.freedom(sides) for way in self.ways], axis=0)

    def variances(self, rates: RateEstimator | Count) -> np.ndarray:
        """[sides, sides], of their difference. NaN where one side is a single cluster."""
        means = [rates.means(*side) for side in self.sides]
        found = []
        for way in self.ways:
            shifts = [
                sum((_shifts(ids[at], count, *mean) for at, *mean in terms), np.zeros(count))
                for terms, ids, count in zip(means, way.ids, way.counts, strict=True)
            ]
            found.append(way.pair_squares(shifts, -1))
        if len(found) == 3:
            found[2] = found[0] + found[1] - found[2]
        return np.max(found, axis=0).clip(0)


class _Way:
    """Each side numbers its own clusters from 0, so the work does not grow with the sides."""

    def __init__(self, sides: Sequence[Side], clusters: np.ndarray) -> None:
        found = [np.unique(clusters[side.rows], return_inverse=True) for side in sides]
        self.ids, self.counts = [ids for _, ids in found], [len(own) for own, _ in found]
        self.columns = np.unique(np.concatenate([own for own, _ in found]), return_inverse=True)[1]

    def pair_squares(self, values: list[np.ndarray], sign: int) -> np.ndarray:
        """[sides, sides]: the sum over clusters of (one side's value ± the other's) squared."""
        starts = np.cumsum([0, *self.counts])
        matrix = sparse.csr_array((np.concatenate(values), self.columns, starts))
        products = (matrix @ matrix.T).toarray()
        return products.diagonal() + products.diagonal()[:, None] + 2 * sign * products

    def freedom(self, sides: Sequence[Side]) -> np.ndarray:
        """[sides, sides]: the effective number of clusters, less one."""
        parts = []
        for ids, (_, emphasis) in zip(self.ids, sides, strict=True):
            shares = emphasis / emphasis.sum()
            rest = 1 - np.bincount(ids, shares).clip(max=WHOLE)
            parts.append(np.bincount(ids, shares**2) / rest**2)
        totals = np.array([part.sum() for part in parts])
        return ((totals + totals[:, None]) ** 2 / self.pair_squares(parts, 1) - 1).clip(1)


def _shifts(ids: np.ndarray, count: int, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """[count]: how far the weighted mean of the `values` falls without each cluster."""
    shares = weights / weights.sum()
    own = np.bincount(ids, shares, count)
    pulls = np.bincount(ids, shares * (values - shares @ values), count)
    return pulls / np.where(own < WHOLE, 1 - own, np.nan)
