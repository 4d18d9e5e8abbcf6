"""What a model takes from a trainer's datasets without gradients: graphs and thresholds."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from modeling_polar import PolarConfig
from modeling_polar.conventions import POOLED, UNKNOWN
from modeling_polar.inference import decide

from ..data.cooccurrence import language_adjacencies
from ..decision.member_scores import MemberScores
from ..decision.rule import RuleSettings, cross_fitted, fit_rule
from ..decision.thresholds import fit_thresholds
from ..evaluation.f1 import label_f1
from ..evaluation.outcomes import Outcomes

# An `eval_dataset` is often small, and a threshold fitted to a few positives is mostly luck.
MIN_POSITIVES = 10


class LabelledRows(NamedTuple):
    """`labels` [rows, labels] of 1, 0 and -1, and `language_ids` [rows]."""

    labels: np.ndarray
    language_ids: np.ndarray


class ScoredRows(NamedTuple):
    """Probabilities [rows, labels], with each row's language and with the pooled settings."""

    with_language: np.ndarray
    pooled: np.ndarray
    labels: np.ndarray
    language_ids: np.ndarray


def hard_labels(labels: np.ndarray) -> np.ndarray:
    return np.where(labels >= 0, labels >= 0.5, UNKNOWN).astype(np.int8)


def graph_tables(model: nn.Module) -> list[torch.Tensor]:
    """Each label network's adjacency. peft keeps a second copy of a head that it trains."""
    return [table for name, table in model.named_buffers() if name.endswith(".adjacency")]


def count_graphs(model: Any, rows: LabelledRows, smoothing: float, edge_threshold: float) -> None:
    """A language with no rows keeps a graph that was counted before, or gets the pooled one."""
    for table in graph_tables(model):
        language_ids = rows.language_ids if len(table) > 1 else np.full(len(rows.labels), POOLED)
        graphs = language_adjacencies(
            rows.labels, language_ids, len(table) - 1, smoothing, edge_threshold
        )
        replaced = (table.cpu() == torch.eye(table.shape[-1])).flatten(1).all(1).numpy()
        replaced[[*np.unique(language_ids), POOLED]] = True
        table[replaced.nonzero()[0].tolist()] = table.new_tensor(graphs[replaced])


def set_thresholds(config: PolarConfig, rows: ScoredRows, both_classes: list[str]) -> Outcomes:
    """Set the config's thresholds and error counts, and return the rows as cross-validated."""
    count, labels = len(rows.labels), hard_labels(rows.labels)
    tables = rows.with_language[None], rows.pooled[None]
    folds = np.zeros(count, int)
    scores = MemberScores(*tables, np.ones(count, bool), labels, rows.language_ids, folds)
    # The scores are the model's final ones, so to the rule it is one member with nothing to weigh.
    one_member = PolarConfig(
        labels=config.labels,
        languages=config.languages,
        heads=[{"member": "main"}],
        single_label=config.single_label,
    )
    settings = RuleSettings(both_classes=tuple(both_classes), min_positives=MIN_POSITIVES)
    config.thresholds = fit_rule(one_member, scores, settings).thresholds
    languages = np.array(config.language_rows)[rows.language_ids]
    validated = cross_fitted(one_member, scores, settings)
    outcomes = Outcomes(config.labels, languages, np.arange(count), folds, labels, *validated)
    config.confusion = outcomes.confusion()
    return outcomes


def validated_f1(scores: np.ndarray, labels: np.ndarray, single_label: bool) -> float:
    """The mean of the labels' F1, with each fifth of the rows decided by the others' thresholds.

    F1 at 0.5 would mostly show how far the loss shifts the scores, which thresholds undo.
    """
    thresholds, parts = np.full(scores.shape, 0.5), np.arange(len(scores)) % 5
    for part in () if single_label else range(5):
        fitted = fit_thresholds(scores[parts != part], labels[parts != part])
        thresholds[parts == part] = np.nan_to_num(fitted, nan=0.5)
    return float(np.nanmean(label_f1(decide(scores, thresholds, single_label), labels)))
