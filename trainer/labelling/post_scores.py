"""A model's scores for some posts, with none that comes from training on the same text."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from scipy.special import logit

from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE, PolarError, name_key
from modeling_polar.inference import allowed

from ..data.columns import column_named, required_column
from ..data.languages import language_name, standard_code
from ..data.tables.table import Table, cell_text
from ..metrics.outcomes import row_keys
from ..metrics.trained_rows import TrainedRows, trained_rows, training_record
from ..scoring.added_columns import TEXT_LANGUAGE
from ..scoring.label_file import FileLabeller
from ..scoring.loader import LazyModel
from .posts import Posts

logger = logging.getLogger(__name__)

LANGUAGE = "language"
EDGE = 1e-6


@dataclass(frozen=True)
class PostScores:
    """Each array is [posts], and the dicts are by label. A post that is left out scores NaN.

    `languages` are those whose settings the model used, and `text_languages` those of the texts.
    `margins` are how far each score's logit lies above its threshold's.
    """

    languages: np.ndarray
    text_languages: np.ndarray
    scores: dict[str, np.ndarray]
    flags: dict[str, np.ndarray]
    margins: dict[str, np.ndarray]
    # What a reader should know about them.
    notes: list[str]

    def language_names(self) -> np.ndarray:
        codes, ids = np.unique(self.text_languages, return_inverse=True)
        return np.array([*map(language_name, codes.tolist())], object)[ids]


def score_posts(posts: Posts, model: LazyModel) -> PostScores:
    """The model labels the posts, unless the file is one that it has labelled."""
    # It imports torch, which a later round of choosing rows does without.
    from ..scoring.evaluate import decisions_at_thresholds, row_thresholds

    config, labels = model.config, model.config.labels
    trained = _trained_rows(posts, model)
    numbers, languages = np.zeros((len(posts), 2 * len(labels)), "float32"), []
    for row, (language, *added) in enumerate(_predictions(posts, model)):
        numbers[row] = added[: 2 * len(labels)]
        languages.append((language, added[-1] if config.languages else language))
    used, named = np.array(languages).T
    scores, flags, notes = numbers[:, ::2], numbers[:, 1::2] == 1, []

    # A file's scores are rounded, so one on the threshold may lie on either side.
    differs = decisions_at_thresholds(config, scores, used) != flags
    is_clear = abs(scores - (thresholds := row_thresholds(config, used))) > 1e-5
    differs &= is_clear & allowed(config, is_clear)
    if overridden := list(compress(labels, differs.any(axis=0))):
        notes.append(
            f"These labels were not decided at the thresholds of {model.name}: "
            f"{', '.join(overridden)}. If another model labelled the file, name it with --model."
        )
    if len(trained.rows):
        scores[trained.rows] = trained.scores
        flags[trained.rows] = decisions_at_thresholds(config, trained.scores, used[trained.rows])
        left_out = int(np.isnan(trained.scores[:, 0]).sum())
        notes.append(
            f"The model was trained on {len(trained.rows):,} of these posts. They are scored out "
            "of fold, by a part of the model that did not learn from them."
            + f" {left_out:,} have no such score, and are left out of its figures."
            * bool(left_out)
        )
    for note in notes:
        logger.warning(note)
    margins = logit(scores.clip(EDGE, 1 - EDGE))
    margins -= logit(thresholds.clip(EDGE, 1 - EDGE))

    def by_label(columns: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(labels, columns.T, strict=True))

    return PostScores(used, named, by_label(scores), by_label(flags), by_label(margins), notes)


def named_groups(posts: Posts, names: Sequence[str]) -> tuple[dict[str, np.ndarray], bool]:
    """Each column's values, and whether `language` is among the names, though it is no column."""
    is_absent = column_named(posts.table, LANGUAGE) is None
    columns = [name for name in names if not (is_absent and name_key(name) == LANGUAGE)]
    return dict(map(posts.groups, columns)), len(columns) < len(names)


def prediction_columns(table: Table, labels: Sequence[str]) -> set[int]:
    """The columns with a model's guesses, for these labels or for any that `predict` wrote."""
    keys = [*map(name_key, table.columns)]
    found = {
        key.removeprefix("pred_")
        for key in keys
        if key.replace("pred_", "score_", 1) in keys and key.startswith("pred_")
    }
    names = {"pred_language", "pred_label", TEXT_LANGUAGE}
    for label in found.union(map(name_key, labels)):
        names |= {f"{kind}_{label}" for kind in ("score", "pred", "why")}
    return {index for index, key in enumerate(keys) if key in names}


def _trained_rows(posts: Posts, model: LazyModel) -> TrainedRows:
    def keys() -> np.ndarray:
        given = np.array(posts.languages())
        return row_keys([*posts.texts()], np.where(given == IDENTIFY, NO_LANGUAGE, given))

    return trained_rows(training_record(model.source), model.config.labels, posts.keys, keys)


def _predictions(posts: Posts, model: LazyModel) -> Iterator[list[Any]]:
    table = posts.table
    if not posts.has_predictions:
        rows = FileLabeller(posts.file, model.loaded, {}, explain=False).rows()
        yield from (added for cells, added in rows if posts.file.text(cells).strip())
        return
    names = [f"{kind}_{label}" for label in model.config.labels for kind in ("score", "pred")]
    if absent := [name for name in names if column_named(table, name) is None]:
        raise PolarError(
            f"{table.name} has predictions, but no column {absent[0]}.\n"
            "Name the model that labelled it with --model, or give the file without predictions.",
            option="model",
        )
    language, *columns = (required_column(table, name) for name in ["pred_language", *names])
    named = column_named(table, TEXT_LANGUAGE)
    for place, cells in posts.rows():
        try:
            numbers = [float(cell_text(cells[column]).replace(",", ".")) for column in columns]
        except ValueError:
            numbers = [np.nan]
        if not all(0 <= number <= 1 for number in numbers):
            raise PolarError(
                f"{table.place(place)} has a prediction that is not a number from 0 to 1."
            )
        used = cell_text(cells[language]).strip().lower()
        yield [used, *numbers, used if named is None else standard_code(cell_text(cells[named]))]
