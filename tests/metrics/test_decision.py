"""Ensemble weights and thresholds."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import f1_score, precision_recall_curve

from modeling_polar import PolarConfig
from polar_trainer.data.folds import DEV
from polar_trainer.metrics.combiners import mean_weights
from polar_trainer.metrics.member_scores import MemberScores
from polar_trainer.metrics.rule import RuleSettings, cross_fitted, fit_rule
from polar_trainer.metrics.thresholds import fit_threshold

OWN = np.array([False, True, False])


def test_weights_find_the_mix_that_is_right_on_every_row():
    # Only a mix with at least 0.4 of both the first and the last member calls both positives.
    scores = np.array([[0.95, 0.2, 0.1], [0.1, 0.1, 0.9], [0.2, 0.95, 0.1]])[..., None]
    weights = mean_weights(scores, np.array([[1], [1], [0]]), OWN, 0.5)
    assert weights.sum() == pytest.approx(1)
    assert (weights >= 0).all()
    assert (weights @ scores[..., 0] >= 0.5).tolist() == [True, True, False]


def test_ties_and_languages_with_no_rows_go_to_the_own_group():
    scores, labels = np.tile([[0.9], [0.1]], (3, 1, 1)), np.array([[1], [0]])
    assert mean_weights(scores, labels, OWN, 0.5).tolist() == [0, 1, 0]
    assert mean_weights(scores[:, :0], labels[:0], OWN, 0.5).tolist() == [0, 1, 0]


def test_a_threshold_comes_close_to_the_best_f1_that_any_could_reach():
    random = np.random.default_rng(0)
    labels = (random.random(5000) < 0.05).astype(int)
    scores = expit(random.normal(2.5 * labels - 4, 1))
    precision, recall, _ = precision_recall_curve(labels, scores)
    best = np.max(2 * precision * recall / (precision + recall).clip(1e-9))
    assert f1_score(labels, scores >= fit_threshold(scores, labels)) > best - 0.015


def test_classes_that_lie_apart_are_cut_between_them_whatever_unknown_rows_score():
    scores, labels = np.array([0.01, 0.02, 0.2, 0.3]), np.array([0, 0, 1, 1])
    threshold = fit_threshold(scores, labels)
    assert 0.02 < threshold < 0.2
    assert fit_threshold(np.append(scores, [0.25] * 9), np.append(labels, [-1] * 9)) == threshold


def test_a_label_that_most_rows_have_is_not_always_called_if_both_classes_count():
    random = np.random.default_rng(0)
    labels = (random.random(5000) < 0.9).astype(int)
    scores = expit(random.normal(labels, 1))

    def mean_f1(threshold):
        return f1_score(labels, scores >= threshold, average="macro")

    best = max(map(mean_f1, np.linspace(0.1, 0.9, 33)))
    assert mean_f1(fit_threshold(scores, labels, both_classes=True)) > best - 0.01
    assert mean_f1(fit_threshold(scores, labels)) < best - 0.05


def table(labels, language_ids, folds, members):
    labels, members = np.array(labels)[:, None], np.array(members, float)[..., None]
    heads = [{"member": f"m{number}"} for number in range(len(members))]
    rows = np.ones(len(labels), bool), labels, np.array(language_ids), np.array(folds)
    config = PolarConfig(labels=["a"], languages=["x", "y"], heads=heads)
    return config, MemberScores(members, members, *rows)


@pytest.mark.parametrize(("source", "winner"), [("dev", 0), ("out_of_fold", 1)])
def test_the_recipe_says_which_rows_fit_the_weights(source, winner):
    members = [[0.55, 0.45, 0, 1], [0, 1, 0.55, 0.45]]
    config, scores = table([1, 0, 1, 0], [0] * 4, [DEV, DEV, 0, 1], members)
    fitted = fit_rule(config, scores, RuleSettings(weights=source, thresholds=0.5))
    assert fitted.weight_table()[0][winner] > 0.9
    assert fitted.threshold_table(None) == [[0.5]] * 3


@pytest.mark.parametrize("labels", [[0, 0] * 30, [1, 0]], ids=["no positives", "few rows"])
def test_a_language_with_too_little_to_fit_on_takes_the_pooled_threshold(labels):
    pairs = len(labels) // 2
    members = [[0.3, 0.01] * 30 + [0.02, 0.1] * pairs]
    ids, folds = [0] * 60 + [1] * len(labels), [0, 1] * (30 + pairs)
    config, scores = table([1, 0] * 30 + labels, ids, folds, members)
    [x], [y], [pooled] = fit_rule(config, scores, RuleSettings()).threshold_table(None)
    assert x != y == pooled < 0.3


def test_a_blend_gives_a_new_language_the_threshold_of_a_typical_one():
    """The label is common and easy in the one large language, and rare in the others."""
    random, ids = np.random.default_rng(0), np.repeat([0, 1, 2], [4000, 500, 500])
    chances = expit(random.normal(np.array([1, -2, -3])[ids], 1))
    _, scores = table((random.random(len(ids)) < chances) * 1, ids, ids * 0, [chances])
    config = PolarConfig(labels=["a"], languages=["x", "y", "z"], heads=[{"member": "m0"}])
    config.combine = "blend"
    [x], [y], [z], [pooled] = fit_rule(config, scores, RuleSettings()).threshold_table(None)
    assert z < pooled == y < x - 0.1


def test_cross_fitted_decisions_do_not_see_their_own_labels():
    members = [[0.9, 0.6, 0.3, 0.05]]
    config, scores = table([1, 0, 1, 0], [0] * 4, [0, 0, 1, 1], members)
    _, decisions = cross_fitted(config, scores, RuleSettings())
    assert decisions[:, 0].tolist() == [True, True, False, False]
