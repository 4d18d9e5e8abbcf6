"""Scoring a saved model on labelled data."""

import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from modeling_polar import PolarConfig
from modeling_polar.conventions import IDENTIFY, NO_LANGUAGE, UNKNOWN, PolarError
from modeling_polar.inference import Scorer, ScoringBar, config_decisions, predictions

from ..data.benchmarks import chosen_labels
from ..data.checked_file import corpus_chances, label_weights, text_keys
from ..data.columns import ReadOptions
from ..data.corpus import in_languages, label_matrix, label_names, read_corpus
from ..data.folds import DEV
from ..data.languages import standard_code
from ..data.sources import DataSource, required_split
from ..data.tables.table import Table
from ..metrics.f1 import accuracy_report
from ..metrics.outcomes import Outcomes, row_keys
from ..metrics.polar_f1 import PolarF1
from ..metrics.trained_rows import trained_rows, training_record
from ..runtime.progress import progress_bar
from .loader import load_model

logger = logging.getLogger(__name__)


def evaluate(
    data: DataSource,
    model: str | os.PathLike | Scorer | None = None,
    *,
    split: str = "test",
    labels: Sequence[str] = (),
    subtask: int | None = None,
    languages: Sequence[str] = (),
    identify: bool = False,
    precision: str = "fp32",
    single_label: bool = False,
    device: str = "auto",
    save: str | os.PathLike | None = None,
    text_column: str | None = None,
    language_column: str | None = None,
    encoding: str = "utf-8",
    sheet: str | Sequence[str] | None = None,
    cut: float | None = None,
    label_separator: str | None = None,
) -> dict[str, Any]:
    """The model's macro-F1 on `data`, and its scores for each language and label.

    `data` is what `polar evaluate` takes, or a DataFrame, a `Dataset` or a `DatasetDict`. `model`
    is a folder, a Hub id or a model in memory. A single-label model, or any with `single_label`,
    also gets its `accuracy` and its `confusion` matrix.

    It is scored on `labels`, on those of a POLAR `subtask`, or else on all that the data has too.
    A subtask's labels are decided alone, without the model's rules, as in the competition.
    `save` names a file for each row's scores. With no `model`, it scores the ready one. With
    `identify`, the model is not told the rows' languages, and identifies them.

    The rows of a file from `polar sample` are weighted by their chances of being drawn. Rows that
    a saved model was trained on are scored out of fold.
    """
    if save is not None and Path(save).suffix != ".safetensors":
        raise PolarError(
            f"{save} is not a name for scores.\nFor example: --save scores.safetensors"
        )
    if save is not None and Path(save).exists():
        _check_replaceable(Path(save))
    labels = chosen_labels(labels, subtask)
    languages = [languages] if isinstance(languages, str) else languages
    read_options = ReadOptions(text_column, language_column, None, labels, encoding, sheet, cut)
    read_options = replace(read_options, label_separator=label_separator)
    tables = required_split(data, split, read_options, languages)
    loaded = load_model(model, precision, device, single_label)
    if subtask:
        loaded.config.drop_rules()
    if loaded.config.single_label:
        # Only now is it known that a column of two classes means two labels.
        read_options = replace(read_options, single_label=True)
    whole, names, _ = scored_rows(
        loaded, tables, read_options, training_record(model), languages, IDENTIFY, not identify
    )
    outcomes = whole.of_labels(names)
    if not labels and not loaded.config.single_label:
        outcomes = of_labels_in_use(outcomes)
    if save is not None:
        outcomes.save(Path(save))
        if outcomes.weights is not None:
            logger.warning(f"{save} has no chances, so compare and analyse count each row once.")
    if silent := list(compress(outcomes.labels, outcomes.decisions.sum(axis=0) == 0)):
        logger.warning(f"The model never predicted: {', '.join(silent)}")
    report = PolarF1(keep_in_memory=True).compute(
        predictions=outcomes.decisions.astype(int),
        references=outcomes.references,
        languages=outcomes.languages,
        labels=outcomes.labels,
        both_classes=subtask == 1,
        weights=outcomes.weights,
    )
    if loaded.config.single_label:
        report |= accuracy_report(
            outcomes.decisions, outcomes.references, outcomes.labels, outcomes.weights
        )
    return report


def scored_rows(
    model: Scorer,
    tables: Sequence[Table],
    read_options: ReadOptions,
    record: Outcomes | None,
    languages: Sequence[str] = (),
    default_language: str = IDENTIFY,
    use_given: bool = True,
) -> tuple[Outcomes, list[str], np.ndarray]:
    """The rows that have a label, the labels asked for, and the language that each was taken as.

    The rows have the scores of all the model's labels, since its rules may need them.

    A row with no language gets `default_language`, and so does every row unless `use_given`. A row
    in the `record` of the model's training gets its out-of-fold scores, or else is left out.
    """
    names = every = model.config.labels
    corpus = read_corpus(tables, read_options, expected=() if read_options.labels else names)
    if read_options.labels:
        names = [model.config.label_named(name) for name in label_names(corpus)]
    if chances := corpus_chances(tables, read_options):
        weights = label_weights(chances, label_matrix(corpus, every) != UNKNOWN)
        corpus = corpus if weights is None else corpus.add_column("weights", weights.tolist())
    corpus = in_languages(corpus, languages)

    references = label_matrix(corpus, every)
    weights = np.array(corpus["weights"][:]) if "weights" in corpus.column_names else None
    if weights is not None:
        logger.info("The rows are weighted by their chances of being drawn.")
        references[weights == 0] = UNKNOWN
    known = references != UNKNOWN
    if not known.any():
        raise PolarError(f"The data has no values for any of these labels: {', '.join(names)}")
    if absent := [name for name in names if not known[:, every.index(name)].any()]:
        logger.warning(f"Not scored, since the data has no values for them: {', '.join(absent)}")
    rows = np.flatnonzero(known.any(axis=1))
    corpus, references = corpus.select(rows), references[rows]

    texts, codes, used = corpus["text"][:], np.array(corpus["language"][:]), []
    told = np.where(
        use_given & (codes != NO_LANGUAGE), codes, standard_code(default_language)
    ).tolist()
    scores, predicted = np.zeros(references.shape, "float32"), np.zeros(references.shape, bool)
    with ScoringBar(model, progress_bar("Scoring", len(corpus), "texts")) as bar:
        for row, result in enumerate(predictions(model, texts, told, None)):
            scores[row] = [result["scores"][name] for name in every]
            predicted[row] = [name in result["labels"] for name in every]
            used.append(result["language"])
            bar.update()
    keys, folds = row_keys(texts, codes), np.full(len(texts), DEV)
    weights = None if weights is None else weights[rows]
    taken_as, trained = np.array(used), trained_rows(record, every, text_keys(texts), lambda: keys)
    if len(trained.rows):
        logger.info(
            f"The model was trained on {len(trained.rows)} of these texts. They are scored out of "
            "fold, or left out where no fold held them out."
        )
        scores[trained.rows] = trained.scores
        predicted[trained.rows] = decisions_at_thresholds(
            model.config, trained.scores, taken_as[trained.rows]
        )
    if not (is_scored := ~np.isnan(scores[:, 0])).any():
        raise PolarError("The model was trained on all of these texts.\nGive rows that are new.")
    outcomes = Outcomes(every, codes, keys, folds, references, scores, predicted, weights=weights)
    return outcomes.rows(is_scored), names, taken_as[is_scored]


def of_labels_in_use(rows: Outcomes) -> Outcomes:
    """A column of names says no to every label that it never names, though nobody looked for it.

    A column of ticks and empty cells never says no, so it would count no false alarm.
    """
    is_known = rows.references != UNKNOWN
    in_use = (rows.references == 1).any(axis=0)
    in_use &= (rows.references == 0).any(axis=0) | is_known.all(axis=0)
    if not in_use.any():
        raise PolarError(
            f"No row has any of the model's labels.\nThey are: {', '.join(rows.labels)}"
        )
    if idle := list(compress(rows.labels, ~in_use & is_known.any(axis=0))):
        logger.info(f"Left out, since the rows lack a 1 or a 0 for them: {', '.join(idle)}")
    return rows.of_labels(list(compress(rows.labels, in_use)))


def decisions_at_thresholds(
    config: PolarConfig, scores: np.ndarray, languages: np.ndarray
) -> np.ndarray:
    """What the model decides for `scores` [rows, labels], in rows of these languages."""
    return config_decisions(config, np.nan_to_num(scores), row_thresholds(config, languages))


def row_thresholds(config: PolarConfig, languages: np.ndarray) -> np.ndarray:
    """[rows, labels]"""
    codes, ids = np.unique(languages, return_inverse=True)
    return np.array(config.threshold_table(None))[[*map(config.language_id, codes.tolist())]][ids]


def _check_replaceable(file: Path) -> None:
    """Earlier scores may be replaced. A model's weights and its run's own record may not."""
    with suppress(PolarError):
        if (Outcomes.load(file).folds == DEV).all():
            return
    raise PolarError(f"{file} exists, and holds something other than scores.\nName a new file.")
