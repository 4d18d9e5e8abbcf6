"""A model's decision rule: its members' weights and its thresholds, for each language."""

from copy import copy
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from modeling_polar import PolarConfig
from modeling_polar.conventions import POOLED, UNKNOWN, name_key
from modeling_polar.inference import allowed, config_decisions

from ..data.folds import DEV
from ..data.label_rules import rule_matrix
from .combiners import Evidence, fit_combiner
from .member_scores import MemberScores, combined_scores
from .thresholds import cross_validated, expected_thresholds, fit_thresholds

# On fewer rows, a language's best F1 often comes from calling every row, by chance.
MIN_THRESHOLD_ROWS = 50
# Fewer languages than this do not tell what a typical one needs.
MIN_TYPICAL_LANGUAGES = 3
# In logits, how far the threshold of a label that others imply may fall for their sake.
FALLS = np.linspace(0, 1.5, 11)


class RuleSettings(NamedTuple):
    """The first three are a recipe's keys. `Evidence` describes the next two.

    A language with fewer than `min_positives` rows of a label takes the label's pooled threshold.
    """

    weights: str = "out_of_fold"
    thresholds: str | float = "out_of_fold"
    both_classes: tuple[str, ...] = ()
    trained: np.ndarray | None = None
    earlier: PolarConfig | None = None
    min_positives: int = 0


def fit_rule(
    config: PolarConfig,
    scores: MemberScores,
    settings: RuleSettings,
    usable: np.ndarray | bool = True,
) -> PolarConfig:
    """A copy of the config, with weights and thresholds that are fitted on the `usable` rows.

    The pooled settings are fitted on all rows, scored as if their language were not known, but
    a blend's pooled thresholds are those of a typical language. A single-label model takes the
    highest score, so its thresholds are all the same.
    """
    usable = usable & scores.scored
    candidates = [usable & (scores.language_ids == i) for i in range(len(config.languages))]
    candidates.append(usable)
    source = 0.5 if config.single_label else settings.thresholds
    trained = settings.trained
    evidence = Evidence(
        scores,
        [_fitting_rows(settings.weights, rows, scores) for rows in candidates],
        np.ones((len(candidates), len(config.members)), bool) if trained is None else trained,
        0.5 if isinstance(source, str) else source or 0.5,
        settings.earlier,
    )
    fitted = copy(config)
    fitted.update(fit_combiner(config, evidence))
    if isinstance(source, str):
        chosen = [_fitting_rows(source, rows, scores) for rows in candidates]
        alone, table = _thresholds(fitted, scores, chosen, settings)
    else:
        alone = table = np.full((len(candidates), len(config.labels)), source)
    fitted.thresholds = threshold_fields(config, table)
    fitted.thresholds_alone = threshold_fields(config, alone) if config.implies else {}
    return fitted


def apply_rule(config: PolarConfig, scores: MemberScores) -> tuple[np.ndarray, np.ndarray]:
    """The model's scores and decisions, both [rows, labels]."""
    combined = combined_scores(config, scores.with_language, scores.language_ids)
    thresholds = np.array(config.threshold_table(None))[scores.language_ids]
    return combined, config_decisions(config, combined, thresholds)


def cross_fitted(
    config: PolarConfig, scores: MemberScores, settings: RuleSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and decisions [rows, labels] of held-out rows, from rules fitted without them."""
    held_out = scores.scored & (scores.folds != DEV)
    # If only one fold was held out by every member, that is split again.
    several = len(np.unique(scores.folds[held_out])) > 1
    parts = scores.folds if several else np.arange(len(scores.folds)) % 5

    def results(rows: np.ndarray) -> np.ndarray:
        return np.dstack(apply_rule(fit_rule(config, scores, settings, ~rows), scores))[rows]

    both = cross_validated(
        np.where(held_out, parts, -1), results, np.zeros((*scores.labels.shape, 2))
    )
    return both[..., 0], both[..., 1] == 1


def threshold_fields(config: PolarConfig, table: np.ndarray) -> dict[str, dict[str, float]]:
    """[languages + 1, labels] → the config's `thresholds`."""
    rows = zip(config.language_rows, table.tolist(), strict=True)
    return {code: dict(zip(config.labels, row, strict=True)) for code, row in rows}


def _thresholds(
    config: PolarConfig, scores: MemberScores, chosen: list[np.ndarray], settings: RuleSettings
) -> np.ndarray:
    """[2, languages + 1, labels]: for deciding each label alone, and for deciding by the rules.

    A pair with too little to fit on keeps its earlier threshold, or takes the pooled one.
    """
    named = set(map(name_key, settings.both_classes))
    both_classes = np.array([name_key(label) in named for label in config.labels])
    is_calibrated = config.combine == "blend"  # only its scores are true probabilities
    tables = np.empty((2, len(chosen), len(config.labels)))
    for language in [*range(len(config.languages)), POOLED]:
        rows = chosen[language]
        members, labels = scores.of_language(language)[:, rows], scores.labels[rows]
        combined = combined_scores(config, members, np.full(len(labels), language))
        counted = len(labels) if is_calibrated else (labels != UNKNOWN).sum(0)
        enough = (counted >= MIN_THRESHOLD_ROWS) & ((labels == 1).sum(0) >= settings.min_positives)
        fitted = _alone_and_ruled(config, combined, labels, both_classes, is_calibrated)
        tables[:, language] = np.where(enough | (language == POOLED), fitted, np.nan)
    if (earlier := settings.earlier) is not None:
        ids = [earlier.language_id(code) for code in config.language_rows]
        (unruled := copy(earlier)).drop_rules()
        old = np.array([unruled.threshold_table(None), earlier.threshold_table(None)])[:, ids]
        tables = np.where(np.isnan(tables), old, tables)
    filled = np.where(np.isnan(tables), np.nan_to_num(tables[:, POOLED:], nan=0.5), tables)
    if is_calibrated:
        filled[:, POOLED] = _typical(tables[:, :POOLED], filled[:, POOLED])
    return filled


def _typical(own: np.ndarray, of_all_rows: np.ndarray) -> np.ndarray:
    """The median of the languages' `own` thresholds [2, languages, labels], some of them NaN.

    On all rows together, the languages where a label is common and easy set its threshold, which is
    then too high for a new language.
    """
    found = np.ma.masked_invalid(own)
    is_enough = found.count(axis=1) >= MIN_TYPICAL_LANGUAGES
    return (
        np.where(is_enough, np.ma.median(found, axis=1), of_all_rows) if own.size else of_all_rows
    )


def _alone_and_ruled(
    config: PolarConfig,
    scores: np.ndarray,
    labels: np.ndarray,
    both_classes: np.ndarray,
    is_calibrated: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Two sets of thresholds [labels] from one language's `scores` and `labels` [rows, labels].

    An implied label's threshold falls for as long as it loses less F1 than the labels that imply it
    gain on average. Theirs are then fitted on the rows that it lets through.
    """

    def fitted(is_allowed: np.ndarray | bool) -> np.ndarray:
        if is_calibrated:
            return expected_thresholds(scores, labels, both_classes, is_allowed)
        return fit_thresholds(np.where(is_allowed, scores, np.nan), labels, both_classes)

    def f1(thresholds: np.ndarray) -> np.ndarray:
        called = config_decisions(config, scores, np.nan_to_num(thresholds, nan=0.5))
        yes, no = (
            2 * (known * a * b).sum(0) / (known * (a + b)).sum(0).clip(1)
            for a, b in ((called * 1.0, truth), (1.0 - called, 1 - truth))
        )
        return np.where(both_classes, (yes + no) / 2, yes)

    alone = fitted(True)
    if not config.implies:
        return alone, alone
    known, truth, ruled = labels != UNKNOWN, scores if is_calibrated else labels, alone.copy()
    rules = rule_matrix(config.implies, config.labels)
    for implied in np.flatnonzero(rules.any(axis=0)):
        is_it = np.arange(len(ruled)) == implied
        weights = is_it + rules[:, implied] / rules[:, implied].sum()
        tried = [np.where(is_it, expit(logit(ruled) - fall), ruled) for fall in FALLS]
        ruled = max(tried, key=lambda thresholds: f1(thresholds) @ weights)
    within = fitted(allowed(config, scores >= np.nan_to_num(ruled, nan=0.5)))
    return alone, np.where(rules.any(axis=0) | np.isnan(within), ruled, within)


def _fitting_rows(source: str, candidates: np.ndarray, scores: MemberScores) -> np.ndarray:
    """The dev rows if the recipe asks for them and there are some, or else the out-of-fold rows."""
    dev = candidates & (scores.folds == DEV)
    return dev if source == "dev" and dev.any() else candidates & (scores.folds != DEV)
