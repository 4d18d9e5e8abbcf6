"""Scoring a saved model on labelled data."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from modeling_polar.conventions import UNKNOWN
from modeling_polar.errors import PolarError
from modeling_polar.scoring import predictions

from ..data.benchmarks import chosen_labels
from ..data.columns import Reading
from ..data.corpus import in_languages, label_matrix, label_names, read_corpus
from ..data.sources import required_split
from ..loading import load_for_scoring
from ..progress import progress_bar
from .outcomes import DEV, Outcomes, row_keys
from .polar_f1 import PolarF1

logger = logging.getLogger(__name__)


def evaluate(
    data: str | os.PathLike,
    model: str | os.PathLike | None = None,
    *,
    split: str = "test",
    labels: Sequence[str] = (),
    subtask: int | None = None,
    languages: Sequence[str] = (),
    precision: str = "fp32",
    save: str | os.PathLike | None = None,
    text_column: str | None = None,
    language_column: str | None = None,
    encoding: str = "utf-8",
) -> dict[str, Any]:
    """The model's macro-F1 on `data`, and its scores for each language and label.

    It is scored on `labels`, on those of a POLAR `subtask`, or else on all that the data has too.
    `save` names a file for each row's scores. With no `model`, it scores the ready one.
    """
    if save is not None and Path(save).suffix != ".safetensors":
        raise PolarError(f"{save} is no name for scores.\nFor example: --save scores.safetensors")
    if save is not None and Path(save).exists():
        _check_replaceable(Path(save))
    reading = Reading(text_column, language_column, None, chosen_labels(labels, subtask), encoding)
    tables = required_split(data, split, reading, languages)
    loaded = load_for_scoring(model, precision)
    names = loaded.config.labels
    corpus = read_corpus(tables, reading, expected=() if reading.labels else names)
    if reading.labels:
        names = [loaded.config.label_named(name) for name in label_names(corpus)]
    corpus = in_languages(corpus, languages)

    references = label_matrix(corpus, names)
    known = references != UNKNOWN
    if not known.any():
        raise PolarError(f"{data} has no values for any of these labels: {', '.join(names)}")
    if absent := [name for name, some in zip(names, known.any(axis=0), strict=True) if not some]:
        logger.warning(f"Not scored, since the data has no values for them: {', '.join(absent)}")
    rows = np.flatnonzero(known.any(axis=1))
    corpus, references = corpus.select(rows), references[rows]

    texts, codes = corpus["text"][:], np.array(corpus["language"][:])
    scores, predicted = np.zeros(references.shape, "float32"), np.zeros(references.shape, bool)
    with progress_bar("Scoring", len(corpus), "texts") as bar:
        for row, result in enumerate(predictions(loaded, texts, codes.tolist(), None)):
            scores[row] = [result["scores"][name] for name in names]
            predicted[row] = [name in result["labels"] for name in names]
            bar.update()
    if save is not None:
        keys, folds = row_keys(texts, codes), np.full(len(texts), DEV)
        Outcomes(names, codes, keys, folds, references, scores, predicted).save(Path(save))
    if silent := [
        name for name, count in zip(names, np.sum(predicted, 0), strict=True) if not count
    ]:
        logger.warning(f"The model never predicted: {', '.join(silent)}")
    return PolarF1(keep_in_memory=True).compute(
        predictions=predicted.astype(int),
        references=references,
        languages=codes,
        labels=names,
        both_classes=subtask == 1,
    )


def _check_replaceable(file: Path) -> None:
    """Earlier scores may be replaced. A model's weights and its run's own record may not."""
    with suppress(PolarError):
        if (Outcomes.load(file).folds == DEV).all():
            return
    raise PolarError(f"{file} exists, and holds something else than scores.\nName a new file.")
