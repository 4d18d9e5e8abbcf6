"""Differences between groups, changes over time, and which of them are more than chance."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations

import numpy as np
from scipy.special import stdtrit

from ..metrics.intervals import ALPHA, Interval, Rate, difference
from .clusters import Clusters, numbered
from .jackknife import Jackknife, Side
from .label_rates import (
    ESTIMATE,
    FLAGGED,
    LEAST_CHECKED,
    LEAST_POSTS,
    Figures,
    LabelRates,
    interval_figures,
)

# A gap in the flags that chance cannot explain may still come from the model's errors.
VERDICTS = {ESTIMATE: "clear", FLAGGED: "flags_differ"}

# It takes the chance of a miss.
Bounds = Callable[[float], Interval]


@dataclass(frozen=True)
class Traits:
    """Each array has a value for each post. Some `groups` are of `languages`."""

    clusters: Clusters
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    days: np.ndarray | None = None
    weights: np.ndarray | None = None
    event: np.datetime64 | None = None
    languages: Collection[str] = ()

    def weights_of(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.weights is None else self.weights[rows]


@dataclass(frozen=True)
class Contrast:
    """A difference or a change. `figures` get its verdict.

    One that nearly repeats another has no `share` of its own in the chance of a false finding.
    """

    label: str
    interval: Bounds
    figures: Figures
    share: bool = True


def differences(
    labels: Mapping[str, LabelRates], groups: Mapping[str, np.ndarray], traits: Traits
) -> list[Contrast]:
    """For each label, between each two of the `groups` of posts that are not small."""
    sides = {name: Side(rows, traits.weights_of(rows)) for name, rows in groups.items()}
    contrasts = []
    for label, higher, lower, interval in _compared(labels, sides, traits, highest_first=True):
        pair = {"label": label, "of": labels[label].basis, "higher": higher, "lower": lower}
        pair |= interval_figures(interval(ALPHA), "difference")
        contrasts.append(Contrast(label, interval, pair))
    return contrasts


def changes(
    labels: Mapping[str, LabelRates],
    rows: np.ndarray,
    times: np.ndarray,
    traits: Traits,
    key: str,
    periods: list[Figures] | None = None,
) -> list[Contrast]:
    """For each label, the change along the least-squares line, as `times` [rows] go from 0 to 1.

    Its `adjusted` change is that within each author and group, which holds their mix fixed.
    """
    contrasts, found = [], {}
    for label, gap, scale in _slopes(labels, rows, times, np.zeros(len(rows), int), traits):
        reach, widest = _reach(periods, label, labels[label].basis, gap(ALPHA).value)
        interval = partial(_change, gap, scale, reach, widest)
        figures: Figures = {"label": label, "of": labels[label].basis, "adjusted": None}
        figures |= interval_figures(interval(ALPHA), key)
        contrasts.append(Contrast(label, interval, figures))
        found[label] = figures, reach
    if (cells := _mix(traits)[rows]).any():
        for label, gap, scale in _slopes({n: labels[n] for n in found}, rows, times, cells, traits):
            figures, reach = found[label]
            interval = partial(_change, gap, scale, max(reach, abs(gap(ALPHA).value)), 1)
            figures["adjusted"] = adjusted = interval_figures(interval(ALPHA), key)
            contrasts.append(Contrast(label, interval, adjusted, traits.clusters.has_authors))
    return contrasts


def judge(questions: list[list[Contrast]], labels: Mapping[str, LabelRates]) -> None:
    """Give each contrast its verdict, so that all together err at most one time in twenty.

    By Bonferroni's rule, that chance is shared out: half to the main label and half to the others,
    then equally to a label's questions, and to each question's contrasts.
    """
    by_label: dict[str, list[list[Contrast]]] = {}
    for contrasts in questions:
        for label in dict.fromkeys(contrast.label for contrast in contrasts):
            by_label.setdefault(label, []).append([c for c in contrasts if c.label == label])
    sides = [labels[label].is_main for label in by_label]
    for label, asked in by_label.items():
        alpha = ALPHA / len({*sides}) / sides.count(labels[label].is_main) / len(asked)
        for contrasts in asked:
            shares = sum(contrast.share for contrast in contrasts)
            for contrast in contrasts:
                _, low, high = contrast.interval(alpha / shares)
                contrast.figures[VERDICTS[labels[label].basis]] = bool(low > 0 or high < 0)


def _compared(
    labels: Mapping[str, LabelRates],
    sides: Mapping[str, Side],
    traits: Traits,
    highest_first: bool = False,
) -> Iterator[tuple[str, str, str, Bounds]]:
    """Each label with each two sides that have enough posts, and the first one less the second."""
    sides = {n: side for n, side in sides.items() if np.count_nonzero(side.emphasis) >= LEAST_POSTS}
    if len(sides) < 2 or not labels:
        return
    ways = traits.clusters.ways([side.rows for side in sides.values()] * highest_first)
    # A post that weighs very much sways a rate as a cluster does.
    is_clustered = traits.weights is not None or np.bincount(ways[0]).max() > 1 or len(ways) > 1
    jackknife = Jackknife([*sides.values()], ways) if is_clustered else None
    for label, rates in labels.items():
        found = [(n, name, rates.source.rate(*sides[name])) for n, name in enumerate(sides)]
        usable = [
            (n, name, rate) for n, name, rate in found if rate and rate.checked >= LEAST_CHECKED
        ]
        if highest_first:
            usable.sort(key=lambda side: -side[2].value)
        variances = jackknife.variances(rates.source) if jackknife else np.zeros((len(sides),) * 2)
        for (one, name, first), (other, other_name, second) in combinations(usable, 2):
            if not np.isnan(variance := variances[one, other]):
                freedom = jackknife.freedom[one, other] if jackknife else 1
                yield label, name, other_name, partial(_gap, first, second, variance, freedom)


def _gap(first: Rate, second: Rate, variance: float, freedom: float, alpha: float) -> Interval:
    """Never narrower than for independent posts, whose interval also holds with few positives."""
    value, low, high = difference(first.interval(alpha), second.interval(alpha))
    margin = float(stdtrit(freedom, 1 - alpha / 2) * variance**0.5)
    return Interval(value, max(min(low, value - margin), -1), min(max(high, value + margin), 1))


def _slopes(
    labels: Mapping[str, LabelRates],
    rows: np.ndarray,
    times: np.ndarray,
    cells: np.ndarray,
    traits: Traits,
) -> Iterator[tuple[str, Bounds, float]]:
    """Each label's slope, with an intercept for each of the `cells`, as a gap and its multiple.

    The gap is between two weighted rates: those of the late and the early posts, each post
    weighted by its distance from the mean time of its cell.
    """
    weights = traits.weights_of(rows)
    means = np.bincount(cells, weights * times) / np.bincount(cells, weights).clip(1e-300)
    distances = (times - means[cells]).round(9)
    pulls = weights * distances
    parts = {"late": pulls > 0, "early": pulls < 0}
    sides = {name: Side(rows[part], abs(pulls[part])) for name, part in parts.items()}
    for label, _, _, gap in _compared(labels, sides, traits):
        yield label, gap, float(pulls.clip(0).sum() / (pulls @ distances))


def _mix(traits: Traits) -> np.ndarray:
    """A number for each post's author and groups. Posts with no author go by their groups alone."""
    cells = traits.clusters.authors + 1
    for values in traits.groups.values():
        cells = cells * len(cells) + numbered(map(repr, values.tolist()))
        cells = np.unique(cells, return_inverse=True)[1]
    return cells - cells.min()


def _reach(
    periods: list[Figures] | None, label: str, basis: str, gap: float
) -> tuple[float, float]:
    """How large a change the periods' rates allow, and how large their intervals do.

    A small period's rate may be anything, so it vouches for no more than the `gap` between the
    late and the early posts.
    """
    if periods is None:
        return 1, 1
    cells = [cell for period in periods if (cell := period["labels"][label])[basis]]
    rates, lows, highs = np.array([[c[basis][k] for k in ("rate", "low", "high")] for c in cells]).T
    full = rates[[not cell["small"] for cell in cells]]
    vouched = max(abs(gap), np.ptp(full) if len(full) else 0)
    return float(min(np.ptp(rates), vouched)), float(highs.max() - lows.min())


def _change(gap: Bounds, scale: float, reach: float, widest: float, alpha: float) -> Interval:
    """Where the line overshoots its `reach`, the change is cut back, and so is its nearer bound."""
    value, *ends = (scale * bound for bound in gap(alpha))
    cut = min(1, reach / abs(value)) if value else 1
    low, high = (end * cut if 0 < end * value <= value**2 else end for end in ends)
    return Interval(value * cut, max(low, -widest), min(high, widest))
