"""The posts that would teach most, as the table that a person fills in."""

import logging
from pathlib import Path

from modeling_polar.errors import PolarError

from ..runtime.progress import progress_bar
from ..sampling.new_sample import write_checked
from ..sampling.posts import Posts
from .learner import Learner
from .picks import Pick, sample_cells
from .post_vectors import MOST_POSTS, PostVectors
from .taught_rows import TaughtRows
from .text_encoder import TextEncoder

logger = logging.getLogger(__name__)


def encoded_posts(posts: Posts, encoder: TextEncoder, count: int = MOST_POSTS) -> PostVectors:
    """With the vectors of at least `count` posts, or of all."""
    vectors = PostVectors.of_posts(posts, encoder)
    if vectors.total == count == MOST_POSTS:
        logger.info(f"Rows are chosen among {MOST_POSTS:,} of the posts, taken at random.")
    if vectors.done < (count := min(count, vectors.total)):
        logger.info(f"Encoding the posts with {encoder.source}. Later runs find them in the cache.")
        with progress_bar("Encoding", count - vectors.done, "posts") as bar:
            vectors.encode(bar.update, count)
    return vectors


def warn_of_answers(taught: TaughtRows) -> None:
    """Where the checked files teach nothing, or only half."""
    for label in taught.labels if taught.picks else ():
        given = [
            answers[label.name] for answers in taught.answers.values() if label.name in answers
        ]
        if not given:
            logger.warning(f"The checked files have no answers for {label.name} yet.")
        elif all(given) and len(given) < len(taught.picks):
            logger.warning(
                f"The checked files have only 1 and empty cells for {label.name}. An empty cell "
                "teaches nothing, so write 0 where the label does not apply."
            )


def write_training_sample(
    out: Path, posts: Posts, learner: Learner, taught: TaughtRows, size: int
) -> int:
    """Returns the number of rows. None has the text of a row that is `taught` already."""
    rows = learner.fit(taught.answers).queue(size, [post for post, _ in taught.picks])
    if not rows:
        raise PolarError(f"Every text of {posts.table.name} is in a checked file already.")
    if len(rows) < size:
        logger.warning(f"Only {len(rows)} different texts are left, so the sample has them all.")
    found, names = posts.rows_at(rows), [label.name for label in learner.labels]
    cells = [sample_cells(posts, learner, Pick(row), found[row][0]) for row in rows]
    added = {name: [None] * len(rows) for name in names}
    added |= {column: [row[column] for row in cells] for column in cells[0]}
    write_checked(out, posts, rows, names, added)
    return len(rows)
