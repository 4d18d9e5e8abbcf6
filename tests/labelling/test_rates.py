"""The draw, the estimate and its interval, on scores that no model made."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import beta, norm

from polar_trainer import PolarError, draw_sample, estimate_rates
from polar_trainer.data.checked_file import Chance, Draw, design_weights
from polar_trainer.labelling.breakdowns import rate_figures
from polar_trainer.labelling.clusters import Clusters
from polar_trainer.labelling.contrasts import Traits
from polar_trainer.labelling.draw import drawn_rows, sampling_chances
from polar_trainer.labelling.label_rates import Answers, Count, LabelRates, RateEstimator
from polar_trainer.labelling.periods import periods, stray_dates
from polar_trainer.metrics.intervals import Interval, difference, weighted_share

START = np.datetime64("2026-01-01")


def population(count, rate, strength=2, seed=0):
    """Scores that are far too high on average, and true labels."""
    random = np.random.default_rng(seed)
    truth = (random.random(count) < rate).astype(float)
    return expit(1.5 * (random.normal(size=count) + strength * truth) - 2), truth


def estimators(scores, truth, size, draws):
    random, groups = np.random.default_rng(1), np.zeros(len(truth), np.int8)
    chances = sampling_chances(scores[:, None], groups, size)
    for rows in (drawn_rows(chances, groups, random) for _ in range(draws)):
        yield RateEstimator(scores, Answers(rows, truth[rows], 1 / chances[rows]))


def frame(count=2000, rate=0.2):
    scores, truth = population(count, rate)
    posts = {"text": [f"post number {n} here" for n in range(count)], "score_spam": scores}
    return pd.DataFrame(posts, index=np.arange(count)[::-1] + 7), truth


def filled(sample, posts, truth):
    return sample.assign(spam=pd.Series(truth, posts.index)[sample.index])


def test_each_post_is_drawn_as_often_as_its_chance_says():
    scores, groups = np.linspace(0, 1, 24)[:, None] ** 4, np.arange(24) // 22
    chances, random = sampling_chances(scores, groups, 8), np.random.default_rng(0)
    draws = np.array([drawn_rows(chances, groups, random) for _ in range(3000)])
    assert {len({*rows}) for rows in draws} == {8}
    assert np.bincount(draws.ravel()) / 3000 == pytest.approx(chances, abs=0.03)
    assert (chances[22:].tolist(), chances[21] > 2 * chances[0]) == ([1, 1], True)
    assert draws[:, :2].mean() == pytest.approx(draws[:, -2:].mean(), abs=0.4)


def test_a_long_tail_of_groups_does_not_take_the_sample():
    groups = np.concatenate([np.zeros(8000), np.ones(200), 2 + np.arange(1800)])
    chances = sampling_chances(np.ones((len(groups), 1)), groups, 300)
    assert chances[groups == 1].sum() > 3 * 300 * 0.02
    assert chances[groups > 1].sum() < 1.25 * 300 * 0.18


def test_a_rare_label_gets_several_times_its_share_of_positives():
    truth = np.random.default_rng(0).random(20_000) < 0.01
    evidence = np.random.default_rng(1).normal(size=len(truth)) + 2.5 * truth
    chances = sampling_chances(expit(2.5 * evidence - 7.7)[:, None], 0 * truth, 300)
    assert chances[truth].sum() > 3 * 300 * truth.mean()


@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3)), min_size=1), st.integers(1, 30))
def test_any_scores_give_every_post_a_chance_and_every_rate_a_width(posts, size):
    scores, groups = map(np.array, zip(*posts, strict=True))
    chances = sampling_chances(scores[:, None], groups, size)
    rows = drawn_rows(chances, groups, np.random.default_rng(0))
    assert 0 < chances.min() <= chances.max() <= 1
    assert len({*rows}) == len(rows) == min(size, len(posts))
    for truth in np.zeros(len(rows)), np.ones(len(rows)), scores[rows].round():
        found = RateEstimator(scores, Answers(rows, truth, 1 / chances[rows]))
        for within in slice(None), rows[:1]:
            value, low, high = found.rate(within).interval()
            assert 0 <= low <= value <= high <= 1
            assert high - low > 0.001


@pytest.mark.parametrize(("yes", "count"), [(0, 100), (1, 100), (3, 300), (60, 300), (499, 500)])
def test_a_plain_count_lies_between_jeffreys_and_clopper_pearson(yes, count):
    value, low, high = weighted_share(np.arange(count) < yes, np.ones(count)).interval()
    no = count - yes
    assert value == pytest.approx(yes / count)
    assert (
        (beta.ppf(0.025, yes, no + 1) if yes else 0) <= low <= beta.ppf(0.025, yes + 0.5, no + 0.5)
    )
    assert beta.ppf(0.975, yes + 0.5, no + 0.5) <= high <= beta.ppf(0.975, yes + 1, no)


def test_a_difference_is_newcombes():
    # His example (a): 56 of 70 against 48 of 80, from Wilson's intervals.
    found = difference(Interval(0.8, 0.6918, 0.8770), Interval(0.6, 0.4905, 0.7004))
    assert found == pytest.approx((0.2, 0.0524, 0.3339), abs=1e-4)


def test_on_an_even_sample_it_agrees_with_power_tuned_prediction_powered_inference():
    scores, truth = population(20_000, 0.3)
    (y, f), rest = (truth[:1000], scores[:1000]), scores[1000:]
    tuning = np.cov(y, f)[0, 1] / (scores.var() * (1 + len(y) / len(rest)))
    expected = tuning * rest.mean() + np.mean(y - tuning * f)
    spread = np.sqrt(np.var(tuning * rest) / len(rest) + np.var(y - tuning * f) / len(y))
    answers = Answers(np.arange(1000), y, np.full(1000, 20.0))
    found = RateEstimator(scores, answers).rate().interval()
    assert found == pytest.approx(expected + spread * norm.ppf([0.5, 0.025, 0.975]), abs=0.003)


@pytest.mark.parametrize(
    ("rate", "strength", "widest"),
    [(0.01, 0, 0.035), (0.2, 0, 0.104), (0.2, -2, 0.1), (0.2, 2, 0.072)],
)
def test_the_interval_holds_however_bad_the_model_is(rate, strength, widest):
    """A plain count of 300 is .091 wide at a rate of .2."""
    scores, truth = population(5000, rate, strength)
    found = np.array([e.rate().interval() for e in estimators(scores, truth, 300, 300)])
    assert np.mean((found[:, 1] <= truth.mean()) & (truth.mean() <= found[:, 2])) >= 0.93
    assert found[:, 0].mean() == pytest.approx(truth.mean(), abs=0.004)
    assert np.mean(found[:, 2] - found[:, 1]) < widest


def test_positives_that_the_model_is_sure_to_miss_are_still_found():
    scores, _ = population(4000, 0.2)
    scores[:400], truth = 0, 1.0 * (np.arange(4000) < 80)
    found = np.array([e.rate().interval() for e in estimators(scores, truth, 300, 300)])
    assert np.mean((found[:, 1] <= 0.02) & (found[:, 2] >= 0.02)) >= 0.93


def test_a_later_sample_counts_the_earlier_ones_posts_once():
    first, second = Draw("a", 2), Draw("b", 4, ("a",))
    weights = design_weights([Chance(first, 0.02)] * 2 + [Chance(second, 4 / 98)] * 4)
    assert weights == pytest.approx([50 / 3 + 2 / 3] * 2 + [24.5 * 2 / 3] * 4)
    assert weights.sum() == pytest.approx(100)
    half_filled = design_weights([Chance(first, 0.02), *[Chance(second, 4 / 98)] * 2])
    assert half_filled.sum() == pytest.approx(100)


def test_a_models_bias_in_one_group_or_period_is_not_a_finding_and_a_true_change_is():
    random, days = np.random.default_rng(0), np.arange(20_000) % 181
    groups = np.array(["a", "b"], object)[random.integers(2, size=len(days))]

    def findings(scores, truth):
        [found] = estimators(scores, truth, 1500, 1)
        figures = rate_figures(
            {"x": LabelRates(None, found)},
            Traits(Clusters.apart(len(days)), {"g": groups}, START + days),
        )
        return *figures["groups"]["g"]["differences"], *figures["time"]["trends"]

    scores, truth = population(len(days), 0.2)
    pair, trend = findings(scores ** (1 / (1 + (groups == "a") + days / 90)), truth)
    assert (pair["clear"], trend["clear"]) == (False, False)
    pair, trend = findings(*population(len(days), 0.1 + 0.1 * (groups == "b") + 0.2 * days / 180))
    assert (pair["clear"], pair["higher"], trend["clear"]) == (True, "b", True)
    assert pair["low"] < 0.1 < pair["high"]
    assert trend["low"] < 0.2 < trend["high"]


def test_the_trend_is_the_least_squares_line():
    random = np.random.default_rng(0)
    days = random.integers(100, size=3000) ** 2 // 50
    flags = random.random(3000) < 0.5 - days / 1000
    labels = {"x": LabelRates(Count(flags, np.ones(3000, bool)), None)}
    [trend] = rate_figures(labels, Traits(Clusters.apart(3000), {}, START + days))["time"][
        "flagged_trends"
    ]
    (slope, _), covariance = np.polyfit(days / days.max(), flags, 1, cov=True)
    assert trend["change"] == pytest.approx(slope)
    assert trend["high"] - trend["low"] == pytest.approx(3.92 * covariance[0, 0] ** 0.5, rel=0.1)


def test_many_labels_and_groups_with_no_difference_seldom_give_a_finding():
    random, everyone, claims = np.random.default_rng(0), np.ones(1200, bool), []
    groups, days = np.arange(1200) % 4, START + np.arange(1200) // 200
    for flags in random.random((60, 4, 1200)) < 0.2:
        labels = {str(n): LabelRates(Count(f, everyone), None, n == 0) for n, f in enumerate(flags)}
        figures = rate_figures(labels, Traits(Clusters.apart(1200), {"g": groups}, days))
        found = figures["groups"]["g"]["flagged_differences"] + figures["time"]["flagged_trends"]
        claims.append([any(c["flags_differ"] for c in found), any(c["low"] > 0 for c in found)])
    assert np.mean(claims, axis=0)[0] <= 0.06 < 0.3 < np.mean(claims, axis=0)[1]


@pytest.mark.parametrize(
    ("span", "posts", "checked", "unit", "first"),
    [
        (20, 2000, 0, "day", "1 Jan 2026"),
        (20, 2000, 200, "week", "29 Dec 2025"),
        (180, 2000, 0, "week", "29 Dec 2025"),
        (180, 300, 0, "month", "Jan 2026"),
        (700, 9000, 300, "quarter", "Q1 2026"),
        (2, 10, 0, "day", "1 Jan 2026"),
    ],
)
def test_periods_are_long_enough_to_mean_something(span, posts, checked, unit, first):
    rows = np.arange(posts)
    found, cut = periods(
        START + rows % span, rows, np.random.default_rng(0).permutation(rows < checked)
    )
    assert (found, cut[0].name, sum(len(period.rows) for period in cut)) == (unit, first, posts)


def test_a_date_far_from_the_rest_is_stray_and_a_quiet_month_is_not():
    days = ["1970-01-01", "2026-01-05", *["2026-03-02"] * 30, "NaT", "9999-12-31"]
    assert np.flatnonzero(stray_dates(np.array(days, "datetime64[D]"))).tolist() == [0, 33]


def test_dataframes_from_sample_to_estimate_with_a_second_sample():
    posts, truth = frame()
    posts["site"] = np.where(np.arange(len(posts)) < 100, "small", "large")
    first = draw_sample(posts, size=200, by="site")
    assert list(first.columns[:3]) == ["text", "site", "spam"]
    assert first.text.equals(posts.text[first.index])
    assert (first.spam.isna().all(), (first.site == "small").sum() >= 60) == (True, True)
    first = filled(first, posts, truth)
    second = filled(draw_sample(posts, size=400, checked=first), posts, truth)
    assert not {*first.index} & {*second.index}
    one = estimate_rates(posts, checked=first)["labels"]["spam"]["estimate"]
    both = estimate_rates(posts, checked=[second, first], by="site")
    two = both["labels"]["spam"]["estimate"]
    assert (one["checked"], two["checked"], both["notes"]) == (200, 600, [])
    assert two["low"] < truth.mean() < two["high"] < two["low"] + 0.7 * (one["high"] - one["low"])
    assert [part["posts"] for part in both["groups"]["site"]["values"]] == [1900, 100]
    apart = {"spam": posts.score_spam.sort_values()}
    joined = estimate_rates(posts[["text"]], apart, checked=pd.concat([first, second]))
    assert joined["labels"] == both["labels"]
    with pytest.raises(PolarError, match="earlier sample, which is not given"):
        estimate_rates(posts, checked=second)
    with pytest.raises(PolarError, match="from 0 to 1"):
        draw_sample(posts, {"spam": posts.score_spam * 3})


def test_skipped_rows_are_warned_of_only_if_they_are_unlike_the_rest():
    posts, truth = frame()
    sample = filled(draw_sample(posts), posts, truth)

    def notes(answered, scores=None, sample=sample):
        checked = sample.assign(spam=sample.spam.where(answered))
        return " ".join(estimate_rates(posts, scores, checked=checked)["notes"])

    assert notes(np.arange(300) < 150) == ""
    assert "differ from the answered ones in their scores" in notes(
        posts.score_spam[sample.index] > 0.1
    )
    gate = np.arange(300) % 2
    assert "in their answer for rude" in notes(gate == 1, sample=sample.assign(rude=gate))
    assert "100 rows of the sample are missing" in notes(np.ones(200, bool), sample=sample[:200])
    memorised = posts.score_spam.copy()
    memorised[sample.index] = sample.spam.clip(0.001, 0.999)
    assert "If it was trained on them" in notes(np.ones(300, bool), {"spam": memorised})
    with pytest.raises(PolarError, match="Write 0 where"):
        notes(sample.spam == 1)
