"""Differences and trends among posts that come in clusters, and rates for weights and subsets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import t

from polar_trainer import PolarError, draw_sample, estimate_rates
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.in_memory import memory_tables
from polar_trainer.labelling.breakdowns import rate_figures
from polar_trainer.labelling.clusters import Clusters
from polar_trainer.labelling.contrasts import Traits
from polar_trainer.labelling.jackknife import Jackknife, Side
from polar_trainer.labelling.label_rates import Count, LabelRates
from polar_trainer.labelling.posts import Posts

START = np.datetime64("2026-01-01")


def made_up(authors, count=3000, seed=0):
    """Authors differ widely, and each has a party. Those of party 1 post more and more."""
    random = np.random.default_rng(seed)
    days = random.integers(120, size=count)
    party = 1 * (random.random(count) < 0.1 + 0.8 * days / 120)
    author = 2 * random.integers(authors // 2, size=count) + party
    rates = random.beta(1, 3, authors)[author] * 0.6 + 0.35 * party
    texts = [random.bytes(12).hex(" ", 3) for _ in range(count)]
    frame = pd.DataFrame({"text": texts, "author": author, "party": party, "date": START + days})
    return frame.assign(
        time=days / days.max(), copy=range(count), y=1 * (random.random(count) < rates)
    )


def figures_of(frame, **traits):
    clusters = Clusters(frame["copy"].to_numpy(), frame.author.to_numpy(), np.full(len(frame), -1))
    days, groups = frame.date.to_numpy("datetime64[D]"), {"party": frame.party.to_numpy()}
    labels = {"y": LabelRates(Count(frame.y.to_numpy(), np.ones(len(frame), bool)), None)}
    return rate_figures(labels, Traits(clusters, groups, days, **traits))


def posts_of(frame, **options):
    return Posts(memory_tables(frame, ())[0], ReadOptions(**options))


def assert_agrees(figure, key, formula, frame, groups):
    """The jackknife is a little wider than the sandwich of statsmodels, and never narrower."""
    fit = smf.wls(formula, frame, weights=frame.get("views", 1.0))
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": frame[groups].to_numpy()}, use_t=True)
    low, high = fit.conf_int().iloc[1]
    assert figure[key] == pytest.approx(fit.params.iloc[1])
    assert 0.99 < (figure["high"] - figure["low"]) / (high - low) < 1.06


def test_with_many_authors_the_intervals_are_those_of_statsmodels():
    frame = made_up(200, 6000).assign(after=lambda rows: 1 * (rows.date >= "2026-03-01"))
    found = figures_of(frame, event=np.datetime64("2026-03-01"))
    [pair] = found["groups"]["party"]["flagged_differences"]
    [event] = found["event"]["flagged_differences"]
    assert_agrees(pair, "difference", "y ~ party", frame, "author")
    assert_agrees(event, "difference", "y ~ after", frame, "author")
    [trend] = found["time"]["flagged_trends"]
    assert_agrees(trend, "change", "y ~ time", frame, "author")


def test_authors_copies_and_weights_together_are_the_two_ways_of_statsmodels():
    frame = made_up(200, 6000)
    frame["copy"] = frame.groupby(["party", frame.index // 40]).ngroup()
    frame["y"] = frame.y.where(frame.index % 2 == 0, frame["copy"] % 3 == 0).astype(int)
    frame["views"] = np.random.default_rng(0).integers(1, 9, len(frame))
    found = figures_of(frame, weights=frame.views.to_numpy(float))
    [pair] = found["groups"]["party"]["flagged_differences"]
    assert_agrees(pair, "difference", "y ~ party", frame, ["author", "copy"])


def test_with_few_authors_the_variance_is_that_of_leaving_each_out():
    frame = made_up(6, 600)
    sides = [Side(rows, np.ones(len(rows))) for rows in frame.groupby("party").indices.values()]
    jackknife = Jackknife(sides, [frame.author.to_numpy()])
    whole, *others = (
        smf.ols("y ~ party", frame[frame.author != n]).fit().params.party for n in range(-1, 6)
    )
    variances = jackknife.variances(Count(frame.y.to_numpy(), np.ones(600, bool)))
    assert variances[0, 1] == pytest.approx(np.sum((np.array(others) - whole) ** 2))
    assert 4 < jackknife.freedom[0, 1] <= 5
    [pair] = figures_of(frame)["groups"]["party"]["flagged_differences"]
    margin = t.ppf(0.975, jackknife.freedom[0, 1]) * variances[0, 1] ** 0.5
    assert pair["low"] == pytest.approx(whole - margin)


def test_the_adjusted_trend_is_that_with_fixed_effects_and_misses_a_changing_mix():
    frame = made_up(40)
    [trend] = figures_of(frame)["time"]["flagged_trends"]
    within = smf.ols("y ~ time + C(author)", frame).fit().params.time
    assert trend["adjusted"]["change"] == pytest.approx(within)
    assert (trend["flags_differ"], trend["adjusted"]["flags_differ"]) == (True, False)


def test_a_trend_stays_within_its_periods_when_nearly_all_posts_come_in_one_burst():
    frame = made_up(3000).assign(y=lambda rows: 1 * (rows.index % 10 < 1 + 4 * (rows.time > 0.5)))
    frame["date"] = START + 60 + (28 * frame.time).astype(int).to_numpy()
    frame.loc[:7, ["date", "y"]] = [[START + 150 * (n % 2), n // 2 % 2] for n in range(8)]
    time = figures_of(frame)["time"]
    rates = [p["labels"]["y"]["flagged"]["rate"] for p in time["periods"] if p["posts"]]
    [trend], days = time["flagged_trends"], (frame.date - START).dt.days
    assert np.polyfit(days / 150, frame.y, 1)[0] > 1
    assert 0 < trend["low"] < trend["change"] <= np.ptp(rates) < 0.6


def test_one_much_copied_post_makes_no_difference_and_leaves_the_rate_alone():
    frame = made_up(2, 1500).assign(y=lambda rows: 1 * (rows.index % 5 == 0))
    is_copy = (frame.party == 1) & (frame.index % 3 == 0)
    frame.loc[is_copy, "y"] = 1
    pasted = frame.text.mask(is_copy, "RT @user" + frame.index.astype(str) + ": Sign this now!")

    def found(texts):
        posts = frame[["party", "y"]].assign(text=texts)
        return estimate_rates(posts, {"y": frame.y * 0 + 0.5}, random_sample=True, by="party")

    apart, copied = found(frame.text), found(pasted)
    assert [one["groups"]["party"]["differences"][0]["clear"] for one in (apart, copied)] == [
        True,
        False,
    ]
    assert apart["labels"] == copied["labels"]
    assert (copied["clusters"]["copied_texts"], copied["clusters"]["copies"]) == (1, is_copy.sum())


def test_passages_count_as_their_documents_and_authors_can_be_compared():
    frame, scores = made_up(8, 1000), {"y": np.full(1000, 0.5)}

    def width(posts, by="party", **options):
        found = estimate_rates(posts, scores, random_sample=True, by=by, **options)
        return [pair["high"] - pair["low"] for pair in found["groups"][by]["differences"]]

    passages = frame.rename(columns={"author": "document"})
    assert width(frame) == width(passages.assign(passage=1)) > [3 * width(passages)[0]]
    assert width(frame, author="none") == width(passages)
    assert width(frame, "author") == width(frame, "author", author="none") != []
    assert width(frame.assign(author=frame.author * frame.party)) == []


@pytest.mark.parametrize(
    ("name", "cells", "is_found"),
    [
        ("screenName", ["a1", "b2"], True),
        ("Posted by", ["desk one", "desk two"], True),
        ("Author ID", [17, 18], True),
        ("user_followers", [17, 18], False),
        ("in_reply_to_user_id", [17, 18], False),
        ("user", [True, False], False),
        ("From", ["2026-01-05", "2026-02-05"], False),
        (
            "account",
            ["it was a long and a very cold night", "we all went home a bit too soon"],
            False,
        ),
    ],
)
def test_the_author_is_found_by_name_and_contents(name, cells, is_found):
    posts = posts_of(pd.DataFrame({"text": ["one post", "another"], name: cells}))
    assert Clusters.of(posts).author_column == (name if is_found else None)


def test_a_form_that_every_post_shares_makes_no_copies():
    footer = "Sent from the residents' association of the northern district, to all its members."
    assert not Clusters.of(
        posts_of(pd.DataFrame({"text": [f"{n}. {footer}" for n in range(50)]}))
    ).is_copied.any()


def test_concentration_is_the_share_of_the_busiest_and_the_most_copied():
    authors, copies = np.arange(1000) % 200, np.arange(1000).clip(max=950)
    clusters = replace(Clusters.apart(1000), authors=authors, copies=copies)
    flags = (authors < 2) | (copies == 950)
    assert clusters.concentration(flags, None) == {
        "authors": {"count": 2, "share": 10 / 60, "of_all": 0.01},
        "copies": {"count": 1, "share": 50 / 60, "of_all": 0.05},
    }


@pytest.fixture(scope="module")
def viewed():
    frame, random = made_up(200), np.random.default_rng(1)
    frame["views"] = (10 * random.pareto(0.9, len(frame))).round()
    frame["score_y"] = 0.3 * frame.y + 0.7 * random.random(len(frame))
    return frame.drop(columns="y"), frame.y


def checked(viewed, **options):
    sample = draw_sample(viewed[0], **options)
    return sample.assign(y=viewed[1][sample.index])


def test_a_weighted_sample_has_the_heaviest_posts_and_a_tighter_rate(viewed):
    posts, truth = viewed
    suited, even = checked(viewed, weight="views"), checked(viewed)
    assert {*posts.views.nlargest(10).index} <= {*suited.index}
    tight, loose = (
        estimate_rates(posts, checked=one, weight="views")["labels"]["y"] for one in (suited, even)
    )
    for found in tight["estimate"], loose["estimate"]:
        assert found["low"] < np.average(truth, weights=posts.views) < found["high"]
    assert np.ptp([tight["estimate"][end] for end in ("low", "high")]) < 0.1
    assert np.ptp([loose["estimate"][end] for end in ("low", "high")]) > 0.2
    plain = estimate_rates(posts, checked=suited)["labels"]["y"]["estimate"]
    assert tight["unweighted"]["estimate"] == plain
    assert plain["low"] < truth.mean() < plain["high"]


def test_weights_are_read_as_platforms_show_them():
    cells = ["1,200", "1.5K", "2 000 000", "1.234.567", "0,5", "", "3M"]
    frame = pd.DataFrame({"text": "a post", "views": cells})
    assert posts_of(frame).weights("Views").tolist() == [1200, 1500, 2e6, 1234567, 0.5, 0, 3e6]
    for wrong, cause in ("-1", "cannot weigh"), ("many", "cannot weigh"), ("0", "more than 0"):
        with pytest.raises(PolarError, match=cause):
            posts_of(frame.assign(views=wrong)).weights("views")


def test_a_sample_of_all_posts_serves_a_subset_and_one_of_a_subset_serves_no_others(viewed):
    posts, truth = viewed
    whole, rate = checked(viewed), truth[posts.party == 1].mean()
    found = estimate_rates(posts, checked=whole, where={"party": 1})
    estimate = found["labels"]["y"]["estimate"]
    assert estimate["low"] < rate < estimate["high"]
    assert (estimate["checked"], found["notes"]) == ((whole.party == 1).sum(), [])
    both = estimate_rates(posts, checked=whole, where=["party=0", "Party=1"])
    assert both["labels"] == estimate_rates(posts, checked=whole)["labels"]

    part = checked(viewed, where="party=1")
    found = estimate_rates(posts, checked=part)
    assert ({*part.party}, found["where"]) == ({1}, ["party=1"])
    assert found["labels"]["y"]["estimate"]["low"] < rate < found["labels"]["y"]["estimate"]["high"]
    assert estimate_rates(posts, checked=part, where={"party": [0, 1]})["where"] == ["party=1"]
    assert {*draw_sample(posts, checked=part).party} == {1}
    for where, cause in (
        ("party=0", "every condition"),
        ("party=2", "its values: ., .$"),
        ("party", "not a column and"),
    ):
        with pytest.raises(PolarError, match=cause):
            estimate_rates(posts, checked=part, where=where)


@pytest.mark.parametrize(
    ("event", "cause"),
    [("1/3/2026", "not a year"), ("2026-01-01", "no posts before"), ("2027-01-01", "on or after")],
)
def test_an_event_needs_posts_on_both_sides(event, cause, viewed):
    with pytest.raises(PolarError, match=cause):
        estimate_rates(viewed[0][:100].assign(y=viewed[1]), random_sample=True, event=event)
