"""Which posts are asked about, chosen or at random, and the record of that in a checked file."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from ..evaluation.chances import CHANCE, CHOSEN, DRAW, SIZE, Chance
from ..sampling.checked_rows import KEY, POSTS, ROW, CheckedRows, post_key
from ..sampling.new_sample import new_sample
from ..sampling.posts import Posts
from .learner import Fit, Label, Learner
from .stored_labels import label_cells

VECTORS = "sample_vectors"
# One post in this many is drawn at random, once the learner has had a few to guide the draw.
RANDOM_EVERY, FIRST_CHOSEN = 5, 20
LEAST_DRAW = 10


class Pick(NamedTuple):
    """A row of a checked file. A chosen post has no `chance`."""

    post: int
    chance: Chance | None = None


def is_random_turn(answered: int) -> bool:
    """Whether the next post is a random one, after this many were answered or skipped."""
    return answered >= FIRST_CHOSEN and answered % RANDOM_EVERY == 0


def draw_random(
    posts: Posts, labels: Collection[Label], fit: Fit, earlier: Sequence[Pick], seed: int = 0
) -> list[Pick]:
    """A small sample that adds to the `earlier` ones. Empty once every post has been drawn.

    A chosen post may be drawn too, or the sample would lack the likeliest positives.
    """
    drawn = [(post, chance) for post, chance in earlier if chance]
    rows = CheckedRows([post for post, _ in drawn], [chance for _, chance in drawn])
    if not (left := len(posts) - len({*rows.posts})):
        return []
    names = {label.name: "" for label in labels}
    scores = dict(zip(names, fit.scores.T, strict=True))
    size = min(left, max(LEAST_DRAW, len(drawn) // 2))
    sample = new_sample(posts, names, scores, {}, rows, size, seed)
    return [*map(Pick, sample.rows, sample.chances)]


def sample_cells(posts: Posts, learner: Learner, pick: Pick, place: int) -> dict[str, Any]:
    """A row's bookkeeping, with None for an empty cell. `place` is the post's row in its file."""
    chance = pick.chance
    return {
        ROW: place,
        CHANCE: chance and chance.value,
        SIZE: chance and chance.draw.size,
        POSTS: len(posts),
        DRAW: chance.draw.cell() if chance else CHOSEN,
        KEY: post_key(posts, pick.post),
        VECTORS: learner.vectors.name,
        **label_cells(learner.labels),
    }
