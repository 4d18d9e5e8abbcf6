"""The sample and the estimate on DataFrames, for scores from any classifier."""

import logging
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from modeling_polar.conventions import PolarError

from ..data.checked_file import CheckedFile
from ..data.columns import ReadOptions
from ..data.glossary import WHETHER, polar_glossary
from ..data.in_memory import memory_tables
from ..data.tables.table import Table
from .breakdowns import Question, rate_figures, read_traits
from .checked_rows import CheckedRows, read_checked
from .coders import Coders
from .draw import Pool
from .label_rates import LabelRates
from .new_sample import kept_columns, labels_to_check
from .posts import Posts
from .sample_doubts import doubts
from .subset import narrowed, within_reach

logger = logging.getLogger(__name__)

Scores: TypeAlias = pd.DataFrame | Mapping[str, Any] | None
Conditions: TypeAlias = str | Sequence[str] | Mapping[str, Any]
Frames: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame]


def draw_sample(
    posts: pd.DataFrame,
    scores: Scores = None,
    *,
    size: int = 300,
    labels: str | Sequence[str] = (),
    by: str | Sequence[str] = (),
    where: Conditions = (),
    weight: str | None = None,
    checked: Frames = (),
    random_sample: bool = False,
    coders: str | Sequence[str] = (),
    overlap: int | None = None,
    seed: int = 0,
    text_column: str | None = None,
) -> pd.DataFrame:
    """Rows of `posts` to check, with an empty column for each label, as `polar sample` writes them.

    `scores` has a column of numbers from 0 to 1 for each label, in the order of the posts. By
    default they are the columns `score_<label>` of `posts`. The sample adds to the `checked` ones.
    With `coders`, it has each one's rows in turn, and the column `sample_coder` tells them apart.
    """
    among = Coders(_listed(coders), overlap, seed)
    found, by_label, earlier = _read(posts, scores, checked, random_sample, text_column)
    chosen = labels_to_check(_listed(labels), [*by_label], earlier, found)
    if not chosen:
        raise PolarError(
            'There are no labels to check.\nGive scores={"spam": …}, or labels="spam".'
        )
    groups = dict(map(found.groups, _listed(by)))
    pool = Pool(found, earlier, _conditions(where), weight)
    pool.check(size, seed)
    sample = pool.sample(pool.draw(map(by_label.get, chosen), size, seed, groups.values()), chosen)
    positions, kept = _positions(found), kept_columns(found, [*chosen, *by_label])
    return pd.concat(
        posts.iloc[positions[rows], kept].assign(**added | dict.fromkeys(chosen, np.nan))
        for rows, added in among.parts(sample.rows, sample.added_columns())
    )


def estimate_rates(
    posts: pd.DataFrame,
    scores: Scores = None,
    *,
    checked: Frames = (),
    random_sample: bool = False,
    by: str | Sequence[str] = (),
    where: Conditions = (),
    weight: str | None = None,
    author: str | None = None,
    event: str | date | None = None,
    date_column: str | None = None,
    date_format: str | None = None,
    text_column: str | None = None,
) -> dict[str, Any]:
    """Each checked label's rate with its 95% interval, by group and by period too.

    `checked` is what `draw_sample` gave, filled in. With `random_sample`, the rows that have labels
    in `posts` are a simple random sample of it. No score may come from a model that was trained on
    that row. The result has the `labels`, `groups`, `time`, `event`, `clusters`, `where` and
    `notes` of `polar report --json`.
    """
    found, by_label, answered = _read(posts, scores, checked, random_sample, text_column, author)
    within, where = within_reach(found, answered, _conditions(where))
    found, answered = narrowed(found, answered, within)
    by_label = {label: column[within] for label, column in by_label.items()}
    if not answered.values:
        raise PolarError(
            "No post is checked.\nFill in what draw_sample gave, and pass it as checked."
        )
    groups, glossary = dict(map(found.groups, _listed(by))), polar_glossary([*by_label])
    main = [label for label, entry in glossary.items() if entry["question"] == WHETHER]
    rates = {
        label: LabelRates(None, answered.estimator(label, by_label, len(found)), label in main)
        for label in answered.values
    }
    for note in (notes := doubts(answered, by_label, groups)):
        logger.warning(note)
    asked = Question(weight=weight, event=event, date_column=date_column, date_format=date_format)
    figures = rate_figures(rates, read_traits(found, asked, groups))
    for label, entry in figures["labels"].items():
        entry["agreement"] = answered.agreement(label)
    return figures | {"where": where, "notes": answered.notes + notes}


def _read(
    posts: pd.DataFrame,
    scores: Scores,
    checked: Frames,
    random_sample: bool,
    text: str | None,
    author: str | None = None,
) -> tuple[Posts, dict[str, np.ndarray], CheckedRows]:
    found = Posts(_table(posts), ReadOptions(text_column=text, author_column=author))
    if scores is None:
        names = [name for name in posts.columns if str(name).startswith("score_")]
        scores = {name.removeprefix("score_"): posts[name] for name in names}
    if not isinstance(scores, Mapping | pd.DataFrame):
        raise PolarError(
            'The scores need their labels\' names.\nFor example: scores={"spam": array}'
        )
    positions = _positions(found)
    by_label = {str(n): _numbers(str(n), scores[n], posts)[positions] for n in scores}
    frames = [checked] if isinstance(checked, pd.DataFrame) else checked
    files = [CheckedFile(_table(frame)) for frame in frames]
    return found, by_label, read_checked(files, found, [*by_label], random_sample)


def _table(frame: pd.DataFrame) -> Table:
    if not isinstance(frame, pd.DataFrame):
        raise PolarError(f"A table is of the type {type(frame).__name__}.\nGive a DataFrame.")
    return memory_tables(frame, ())[0]


def _positions(posts: Posts) -> np.ndarray:
    return np.array([place - 1 for place, _ in posts.rows()])


def _numbers(label: str, column: Any, posts: pd.DataFrame) -> np.ndarray:
    """By position. A Series with the posts' index in another order is put in theirs."""
    has_index = isinstance(column, pd.Series) and column.index.is_unique and posts.index.is_unique
    if has_index and {*column.index} == {*posts.index}:
        column = column.reindex(posts.index)
    try:
        numbers = np.asarray(column, float)
    except (TypeError, ValueError):
        numbers = np.zeros(0)
    if numbers.shape != (len(posts),) or (abs(numbers - 0.5) > 0.5).any():
        raise PolarError(
            f"The scores for {label} are not one number from 0 to 1 for each of the {len(posts):,} "
            "rows.\nGive probabilities, or pass logits through scipy.special.expit."
        )
    return numbers


def _conditions(where: Conditions) -> list[str]:
    if not isinstance(where, Mapping):
        return _listed(where)
    return [f"{name}={value}" for name in where for value in np.atleast_1d(where[name]).tolist()]


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
