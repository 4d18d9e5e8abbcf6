"""A report claims no more than it knows, and quotes no more than it was asked to."""

import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from synthetic import MARKERS

from modeling_polar import PolarConfig
from polar_trainer import draw_sample, estimate_rates

# Words that speak of the posts themselves. "The true rate" is named only to be disclaimed.
CLAIM = re.compile(r"\b(clear\w*|rose|fell|rise|fall|common\w*|(?<!true )rates?)\b", re.IGNORECASE)
CODES, SPELLED = "\x1b[2J\u202e", r"\x1b[2J\u202e"


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def scored(model_dir):
    """No post has a label. The model's false alarms are commoner on the forum, and later."""
    random, count = np.random.default_rng(0), 1500
    thresholds = PolarConfig.from_pretrained(model_dir).thresholds["eng"]
    days, is_forum = random.integers(60, size=count), random.random(count) < 0.5
    frame = pd.DataFrame({"text": [f"zebra{n} okapi" for n in range(count)], "lang": "eng"})
    frame["source"] = np.where(is_forum, "forum", "app")
    frame["date"], frame["pred_language"] = np.datetime64("2026-01-05") + days, "eng"
    for label, drift in zip(MARKERS, [days, days, 60 - days], strict=True):
        flags = random.random(count) < 0.3 * is_forum + drift / 150
        frame[f"score_{label}"] = (thresholds[label] + flags) / 2
        frame[f"pred_{label}"] = flags.astype(int)
    return frame


@pytest.fixture
def report(polar, model_dir):
    """The page, the JSON and stdout."""

    def report(frame, *flags, name="posts.csv", examples=0):
        frame.to_csv(name, index=False)
        flags = *flags, "--model", model_dir, "--examples", examples, "--json", "figures.json"
        code, printed, said = polar("report", name, *flags)
        assert code == 0, said
        figures = json.loads(Path("figures.json").read_bytes())
        return Path("report.html").read_text(encoding="utf-8"), figures, printed

    return report


def checked_flags(scored, **answers):
    draw_sample(scored, labels=[*answers]).assign(**answers).to_csv("checked.csv", index=False)
    return "--checked", "checked.csv"


def words(html):
    """What is read on the page, or read out for its charts."""
    html = re.sub(r"(?s)<(style|code)\b.*?</\1>", "", html)
    spoken = re.findall(r'aria-label="(.*?)"', html)
    return unescape(" ".join(" ".join([re.sub(r"<[^>]*>", " ", html), *spoken]).split()))


@pytest.mark.parametrize("is_checked", [False, True])
def test_no_examples_means_no_word_of_any_post(is_checked, scored, report):
    flags = checked_flags(scored, other=np.arange(300) % 2) if is_checked else ()
    html, figures, printed = report(scored.assign(political=scored.index % 2), *flags)
    assert figures["labels"]["political"]["accuracy"]["f1"] < 0.6
    assert re.findall("zebra|okapi", html + json.dumps(figures) + printed) == []
    assert "<blockquote" not in html


def test_posts_are_not_quoted_as_the_names_of_groups(scored, polar, model_dir):
    scored.to_csv("posts.csv", index=False)
    code, _, said = polar("report", "posts.csv", "--model", model_dir, "--by", "text")
    assert (code, "holds the posts themselves" in said) == (2, True)


def test_with_nothing_checked_it_speaks_of_flags_alone(scored, report):
    html, figures, printed = report(scored, "--by", "source")
    assert CLAIM.findall(words(html) + printed.replace(figures["next_command"], "")) == []
    *_, where, trend = figures["summary"]
    assert re.match(r"By source, the model flagged “\w+” most often in forum", where)
    assert "flag “other” less often" in trend
    assert "flagged “political” and “religious” more often" in trend
    assert words(html).count("Share flagged") == html.count('role="img"') == 3

    by_source, time = figures["groups"]["source"], figures["time"]
    assert (by_source["differences"], time["trends"]) == ([], [])
    assert '"clear"' not in json.dumps(figures)
    shares = scored.groupby("source").pred_political.mean()
    first = by_source["flagged_differences"][0]
    assert first["difference"] == pytest.approx(shares.forum - shares.app)
    assert [trend["flags_differ"] for trend in time["flagged_trends"]] == [True] * 3


def test_flags_that_do_not_differ_are_no_finding_either(scored, report):
    unrelated = scored[["source", "date"]].sample(frac=1, random_state=0, ignore_index=True)
    html, figures, _ = report(scored.assign(**unrelated), "--by", "source")
    assert CLAIM.findall(words(html)) == []
    assert all("could be chance." in sentence for sentence in figures["summary"][-2:])


@pytest.mark.parametrize("by", [["--by", "language"], ["--by", "lang"]])
def test_flags_are_never_compared_across_languages(by, scored, report):
    codes = np.where(scored.source == "forum", "hin", "eng")
    html, figures, _ = report(scored.assign(lang=codes, pred_text_language=codes), *by)
    [by_language] = figures["groups"].values()
    assert (by_language["differences"], by_language["flagged_differences"]) == ([], [])
    assert "cannot compare them" in figures["summary"][2]
    assert "English against" not in words(html)


def test_a_checked_label_lends_no_ground_to_the_others(scored, report):
    html, figures, _ = report(scored, "--by", "source", *checked_flags(scored, other=0))
    assert figures["summary"][1:] == [
        "There is no clear difference by source for any checked label.",
        "There is no clear rise or fall from 5 Jan 2026 to 5 Mar 2026 for any checked label.",
    ]
    assert "How common each label is" not in html
    in_python = estimate_rates(scored, checked=pd.read_csv("checked.csv"), by="source")
    for found in figures, in_python:
        by_source, time = found["groups"]["source"], found["time"]
        assert [one["label"] for one in by_source["differences"] + time["trends"]] == ["other"] * 2
        assert by_source["flagged_differences"] + time["flagged_trends"] == []


@pytest.mark.parametrize(
    "columns",
    [
        {"political": ["left", "right", "other"]},
        {"political": ["left", "right", "none"], "religious": ["a", "b", "c"]},
        {"political": [0.2, 0.7, 0.9]},
        {"political": [3, 40, 500]},
        {"political": [1, 0, "ask Ana"]},
        {"sample_chance": ["high", "low", "low"]},
    ],
)
def test_a_column_that_only_has_a_known_name_is_no_answers(columns, scored, report):
    repeated = {name: cells * 500 for name, cells in columns.items()}
    _, figures, _ = report(scored.assign(**repeated))
    assert [found["accuracy"] for found in figures["labels"].values()] == [None] * 3


def test_answers_beside_such_a_column_are_still_read(scored, report):
    frame = scored.assign(political=scored.pred_political, religious="Catholic")
    html, figures, _ = report(frame, "--by", "religious")
    assert figures["labels"]["political"]["accuracy"]["f1"] == 1
    assert "not known to be a random sample" in html


def test_control_codes_in_names_are_shown_as_text(scored, report):
    frame = scored.assign(source=scored.source + CODES + "\nx").rename(columns={"source": CODES})
    flags = checked_flags(frame, **{f"new{CODES}": lambda rows: rows[CODES] > "b"})
    html, figures, printed = report(frame, "--by", CODES, *flags, name=f"posts{CODES}.csv")
    assert re.findall("[\x1b\u202e]", html + printed + "".join(figures["summary"])) == []
    assert f"<title>posts{SPELLED}.csv</title>" in html
    assert f"By {SPELLED}, “new{SPELLED}” is highest in forum{SPELLED} x (" in printed
