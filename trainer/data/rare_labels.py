"""Labels with few positive rows: class weights, data voids and labels that were not annotated."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from modeling_polar import PolarConfig, PolarError
from modeling_polar.conventions import NO_LANGUAGE, POOLED, UNKNOWN, name_key

from ..runtime.terminal import quoted
from .folds import EXTRA
from .languages import standard_code
from .tables.table import listed
from .training_set import TrainingSet

logger = logging.getLogger(__name__)

# A void has fewer positives than this, and they are less than this share of its rows.
LEAST_POSITIVES = 10
LEAST_SHARE = 0.01
# With fewer positives in all, a label cannot be both learned and scored on held-out rows.
LEAST_EXAMPLES = 3


def without_pairs(rows: TrainingSet, not_annotated: Mapping[str, Sequence[str]]) -> TrainingSet:
    """The rows with these languages' values for these labels made unknown."""
    labels, keys = rows.labels.copy(), list(map(name_key, rows.label_names))
    for language, names in not_annotated.items():
        code = standard_code(language)
        for name in names:
            if code in rows.languages and name_key(name) in keys:
                in_language = rows.language_ids == rows.languages.index(code)
                in_language &= rows.folds != EXTRA
                labels[in_language, keys.index(name_key(name))] = UNKNOWN
            else:
                logger.warning(f"not_annotated names {name} in {language}, which the data lacks.")
    before, after = ((both[rows.folds >= 0] != UNKNOWN).any(0) for both in (rows.labels, labels))
    if lost := list(compress(rows.label_names, before & ~after)):
        raise PolarError(
            f"not_annotated leaves no language to learn {lost[0]} from.\n"
            "Add rows in another language, or name the other labels with --labels."
        )
    return replace(rows, labels=labels)


def unsupported_pairs(
    config: PolarConfig, labels: np.ndarray, language_ids: np.ndarray, earlier: PolarConfig | None
) -> dict[str, list[str]]:
    """Each language's labels that are void or not annotated, unless an `earlier` model had them.

    `labels` and `language_ids` are those of the training rows.
    """
    pairs = {}
    for code, (few, _) in _voids(labels, language_ids, config.languages).items():
        names = list(compress(config.labels, few))
        if earlier is not None and code in (earlier.languages or [NO_LANGUAGE]):
            supported = set(earlier.labels).difference(earlier.unsupported.get(code, []))
            names = [name for name in names if name not in supported]
        if names:
            pairs[code] = names
    return pairs


def warn_of_voids(rows: TrainingSet) -> None:
    training = rows.folds >= 0
    found = _voids(rows.labels[training], rows.language_ids[training], rows.languages)
    voids = [
        (name, code)
        for code, (few, annotated) in found.items()
        for name in compress(rows.label_names, few & annotated)
    ]
    if not voids:
        return
    named = [name if code == NO_LANGUAGE else f"{name} in {code}" for name, code in voids]
    message = f"Almost no training row is positive for: {listed(named)}."
    if len(rows.languages) > 1:
        name, code = voids[0]
        setting = f"not_annotated={{{code}: [{name}]}}"
        message += (
            "\nIf such zeros mean that nobody annotated the label, it can be learned from other "
            f"languages: --set {quoted(setting)}"
        )
    logger.warning(message)


def scarce(labels: np.ndarray) -> np.ndarray:
    """[rows, labels] → which [labels] have only one or two positives in all."""
    positives = (labels == 1).sum(axis=0)
    return (positives > 0) & (positives < LEAST_EXAMPLES)


def warn_of_scarce(labels: np.ndarray, names: Sequence[str]) -> None:
    counts = (labels == 1).sum(axis=0)
    named = (f"{name} ({count})" for name, count in zip(names, counts, strict=True))
    if found := list(compress(named, scarce(labels))):
        logger.warning(
            f"Too few examples to learn from: {listed(found)}.\n"
            "Check for a mistyped name, add rows, or name the other labels with --labels."
        )


def few_positives(labels: np.ndarray) -> np.ndarray:
    """[rows, labels] → which [labels] have almost no positives."""
    positives, known = (labels == 1).sum(axis=0), (labels != UNKNOWN).sum(axis=0)
    return positives < np.clip(LEAST_SHARE * known, 1, LEAST_POSITIVES)


def _voids(
    labels: np.ndarray, language_ids: np.ndarray, languages: list[str]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each language, which [labels] have almost no positives, and which are annotated."""
    voids = {}
    for language, code in list(enumerate(languages)) or [(POOLED, NO_LANGUAGE)]:
        in_language = labels[language_ids == language]
        voids[code] = few_positives(in_language), (in_language != UNKNOWN).any(axis=0)
    return voids


def class_weights(labels: np.ndarray) -> np.ndarray:
    """[rows, labels] → the weights [2, labels] of 0 and of 1, by the emotion paper's equation 1.

    That is N / (k × the class's rows), where k = 2 and N counts the rows with a known label.
    """
    counts = np.array([(labels == value).sum(axis=0) for value in (0, 1)])
    return counts.sum(axis=0) / (2 * counts.clip(1))
