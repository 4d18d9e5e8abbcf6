"""Choosing the posts to check: at random, with known chances that the scores guide."""

import json
import logging
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from modeling_polar.conventions import PolarError

from ..data.checked_file import DEFINITION, WHERE, Chance, Draw, design_weights
from ..metrics.intervals import ALPHA
from ..runtime.fingerprint import fingerprint
from .checked_rows import CheckedRows, Pick
from .label_rates import RateEstimator
from .new_sample import NewSample
from .posts import Posts
from .subset import within_reach

logger = logging.getLogger(__name__)

# If the scores are useless, unequal chances may raise the variance by this factor and no more.
MOST_VARIANCE_COST = 1.17
# A high score on other posts than the model's own is less sure than it says.
TRUST = 0.85
# As a share of the mean. A model may be sure and wrong, so no post's chance may fall far.
LEAST_NEED = 0.6
# A sample favours no more groups than it has this many rows for.
ROWS_A_GROUP = 25
# As a share of the mean weight, added to each. It keeps the rate by posts within reach as well.
EVEN_WEIGHT = 0.25
LEAST_DRAW = 10

# One label's, for all posts, if it has any.
Scores = np.ndarray | None


class Pool:
    """The `numbers` of the posts that meet `where`, and that no `earlier` sample has.

    `within` is the mask of all posts that meet it. Every array is for all posts.
    """

    def __init__(
        self,
        posts: Posts,
        earlier: CheckedRows,
        where: Sequence[str] = (),
        weight: str | None = None,
    ) -> None:
        self.posts, self.earlier = posts, earlier
        self.weights = posts.weights(weight) if weight else None
        self.within, self.where = within_reach(posts, earlier, where)
        self.numbers = np.setdiff1d(np.flatnonzero(self.within), earlier.posts)

    def check(self, size: int, seed: int) -> None:
        """It needs no scores, so a command can ask before it scores any post."""
        if size < 1 or seed < 0:
            raise PolarError("A sample's size is 1 or more, and its seed 0 or more.")
        if len({*self.earlier.posts}) == len(self.posts):
            raise PolarError(f"Every post of {self.posts.table.name} is in a sample already.")
        if not (left := len(self.numbers)):
            where = ", ".join(self.where)
            raise PolarError(
                f"Every post with {where} is in a sample already.\nReport on those samples."
            )
        if size > left:
            logger.warning(f"Only {left} posts can be drawn, so the sample has them all.")

    def draw(
        self, scores: Iterable[Scores], size: int, seed: int, groups: Iterable[np.ndarray] = ()
    ) -> list[Pick]:
        pool, count = self.numbers, len(self.posts)
        strata = np.zeros(count, int)
        for column in groups:
            ids = np.unique(column, return_inverse=True)[1]
            strata = np.unique(strata * count + ids, return_inverse=True)[1]
        guide = np.column_stack([_filled(column, count) for column in scores])
        weights = None if self.weights is None else self.weights[pool]
        chances = sampling_chances(guide[pool], strata[pool], size, weights)
        drawn = drawn_rows(chances, strata[pool], np.random.default_rng([seed, len(pool)]))
        # Rounded to what a spreadsheet keeps.
        rows, values = pool[drawn], [float(f"{chance:.6g}") for chance in chances[drawn]]
        after = tuple(draw.name for draw in self.earlier.draws)
        draw = Draw(f"d{fingerprint(self.posts.keys[rows], values, after)[:8]}", len(rows), after)
        return [*map(Pick, rows.tolist(), (Chance(draw, value) for value in values))]

    def sample(self, picks: list[Pick], labels: Mapping[str, str]) -> NewSample:
        """`labels` have their definitions, where the user gave any."""
        common = {WHERE: json.dumps(self.where, ensure_ascii=False)} if self.where else {}
        common |= {DEFINITION + label: text for label, text in labels.items() if text}
        return NewSample(self.posts, picks, labels, common)

    def likely_chances(self, label: str, scores: Scores) -> np.ndarray:
        """Each post's chance of having the label: its score, recalibrated on earlier answers."""
        chances = _filled(scores, len(self.posts))
        if label not in self.earlier.values:
            return chances
        answers = self.earlier.answers(label)
        if np.ptp(predicted := RateEstimator(chances, answers).predicted):
            return predicted
        return np.full(len(chances), np.average(answers.values, weights=answers.weights))

    def expected_margins(
        self, picks: list[Pick], chances: np.ndarray, emphasis: np.ndarray
    ) -> tuple[float, float, float]:
        """For the posts by their `emphasis`, once all `picks` are answered: the rate that their
        `chances` suggest, and half the interval's width if those are calibrated and if useless.
        """
        new = CheckedRows.of(picks)
        rows = np.array([*self.earlier.posts, *new.posts])
        weights = design_weights([*self.earlier.chances, *new.chances])
        rate, drawn = np.average(chances, weights=emphasis), chances[rows]
        squares = (weights * emphasis[rows] / (weights @ emphasis[rows])) ** 2
        squares, z = squares * (1 - 1 / weights).clip(0), ndtri(1 - ALPHA / 2)

        def margin(variances: np.ndarray) -> float:
            """As in Wilson's interval."""
            variance = squares @ variances + rate * (1 - rate) / np.count_nonzero(emphasis)
            variance += (z * squares.sum() / 2) ** 2
            return float(z * np.sqrt(variance) / (1 + z**2 * squares.sum()))

        useless = np.full(len(drawn), rate * (1 - rate))
        return float(rate), margin(drawn * (1 - drawn)), margin(useless)


def draw_more(
    posts: Posts,
    scores: Iterable[Scores],
    earlier: Iterable[Pick],
    seed: int = 0,
    least: int = LEAST_DRAW,
    where: Sequence[str] = (),
) -> list[Pick]:
    """A small sample that adds to the `earlier` ones. Empty once every post has been drawn.

    A chosen post may be drawn too, or the sample would lack the likeliest positives.
    """
    pool = Pool(posts, CheckedRows.of(earlier), where)
    size = max(least, len(pool.earlier.posts) // 2)
    return pool.draw(scores, size, seed) if len(pool.numbers) else []


def sampling_chances(
    scores: np.ndarray, groups: np.ndarray, size: int, weights: np.ndarray | None = None
) -> np.ndarray:
    """Each post's chance, from `scores` [posts, labels] and `groups` [posts]. They sum to `size`.

    A group's part goes by its share of the posts. Each of the largest few gets at least an equal
    share, so that they can be compared, and a long tail of tiny ones does not. With `weights`, a
    post's chance grows with its weight, so that the heaviest are sure to be checked.
    """
    need = _tempered(_need(scores))
    _, groups, counts = np.unique(groups, return_inverse=True, return_counts=True)
    parts = counts / counts.sum()
    if weights is not None and weights.any():
        sizes = weights / weights.mean() + EVEN_WEIGHT
        need, parts = need * sizes, np.bincount(groups, sizes) / sizes.sum()
    largest = np.argsort(-counts, kind="stable")[: max(2, size // ROWS_A_GROUP)]
    parts[largest] = np.maximum(parts[largest], 1 / len(largest))
    need *= (parts / np.bincount(groups, need))[groups]
    certain = np.zeros(len(need), bool)
    while size < len(need):
        chances = np.where(certain, 1, need * (size - certain.sum()) / need[~certain].sum())
        if chances.max() <= 1:
            return chances
        certain |= chances >= 1
    return np.ones(len(need))


def drawn_rows(chances: np.ndarray, groups: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A systematic sample of the shuffled posts, group by group, which has exactly these chances.

    It comes in random order, so that its first rows are a fair sample too.
    """
    order = random.permutation(len(chances))
    order = order[np.argsort(groups[order], kind="stable")]
    ends = chances[order].cumsum()
    points = random.random() + np.arange(round(ends[-1]))
    return random.permutation(order[np.searchsorted(ends[:-1], points, side="right")])


def _need(scores: np.ndarray) -> np.ndarray:
    """Neyman's allocation, for the sum of the labels' variances, each relative to its least."""
    scores = scores.astype(float).clip(1e-4, 1)
    variances = scores * (1 - TRUST * scores)
    need = np.sqrt((variances / np.sqrt(variances).mean(axis=0) ** 2).mean(axis=1))
    return need / need.mean()


def _tempered(need: np.ndarray) -> np.ndarray:
    """With the lowest floor under it that keeps Kish's design effect within its limit."""
    floor = LEAST_NEED
    while (raised := np.maximum(need, floor)).mean() * np.mean(1 / raised) > MOST_VARIANCE_COST:
        floor *= 1.05
    return raised


def _filled(scores: Scores, count: int) -> np.ndarray:
    """With the mean score where one is missing, and one half if all are."""
    if scores is None or np.isnan(scores).all():
        return np.full(count, 0.5)
    return np.nan_to_num(scores, nan=float(np.nanmean(scores)))
