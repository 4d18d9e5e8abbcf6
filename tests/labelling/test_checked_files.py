"""`polar sample`, and what the other commands make of the file once it is filled in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from scipy.special import expit, logit
from sklearn.metrics import f1_score, precision_score
from synthetic import MARKERS, posts

from modeling_polar import PolarConfig, PolarModel
from polar_trainer import draw_sample, evaluate
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.recalibrate import Goal


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def truth(model_dir, monkeypatch):
    """Writes scored.csv, with the scores of a fair model. The real one may not be loaded."""
    random, config = np.random.default_rng(0), PolarConfig.from_pretrained(model_dir)
    truth = pd.DataFrame(posts(1500, seed=5, rate=0.1)).set_index("id")
    scored = truth[["text"]].assign(text=truth.text + " comet", score=7, pred_language="eng")
    scored.iloc[::50, 0] = "=the same text again"
    truth.iloc[::50, 1:] = 0
    for label in MARKERS:
        scores = expit(3 * truth[label] + 1.5 * random.normal(size=len(truth)) - 2).round(6)
        scored[f"score_{label}"] = scores
        scored[f"pred_{label}"] = (scores >= config.thresholds["eng"][label]).astype(int)
    scored.assign(why_other="feud", pred_text_language="eng").to_csv("scored.csv")
    monkeypatch.setattr(PolarModel, "from_pretrained", None)
    return truth


@pytest.fixture
def run(polar, model_dir):
    return lambda *arguments: polar(*arguments, "--model", model_dir)


@pytest.fixture
def figures(polar, model_dir, monkeypatch):
    monkeypatch.setattr("polar_trainer.reports.posts_files.write_report", lambda *_: None)

    def figures(file, *flags, model=model_dir):
        flags = *flags, "--examples", 0, "--json", "figures.json", "--model", model
        code, _, said = polar("report", file, *flags)
        assert code == 0, said
        return json.loads(Path("figures.json").read_bytes())

    return figures


def fill(file, truth, labels=MARKERS):
    sample = pd.read_csv(file)
    sample = sample.assign(**{label: truth[label][sample.id].to_numpy() for label in labels})
    sample.to_csv(file, index=False)
    return sample


def test_the_file_has_the_posts_columns_and_empty_labels_and_no_guess(run, truth):
    code, printed, _ = run(
        "sample", "scored.csv", "--out", "a.xlsx", "--labels", "Other", "press=Of it"
    )
    header, *rows = CalamineWorkbook.from_path("a.xlsx").get_sheet_by_index(0).to_python()
    assert (code, header[:5], len(rows)) == (0, ["id", "text", "score", "other", "press"], 300)
    assert all(name.startswith("sample_") for name in header[5:])
    assert {cell for row in rows for cell in row[3:5]} == {""}
    assert [truth.index[int(row[5]) - 2] for row in rows] == [row[0] for row in rows]
    scores = pd.read_csv("scored.csv", index_col="id").score_other[[row[0] for row in rows]]
    assert np.corrcoef(scores, [row[6] for row in rows])[0, 1] > 0.5
    assert all(part in printed for part in ("±", "press: Of it", "--checked a.xlsx"))


def test_the_estimate_is_right_where_the_flags_are_not(run, figures, truth):
    plain = figures("scored.csv")
    assert plain["labels"]["other"]["estimate"] is None
    assert "not the true rate" in plain["summary"][0]
    assert plain["next_command"].startswith("polar sample scored.csv --model")
    _, printed, _ = run(
        "sample", "scored.csv", "--out", "a.csv", "--labels", "other", "press=Of it"
    )
    truth["press"] = truth.political
    fill("a.csv", truth, ["other", "press"]).assign(remarks="hard to say").to_csv(
        "a.csv", index=False
    )
    found = figures("scored.csv", "--checked", "a.csv")
    assert (next(iter(found)), list(found["labels"])) == ("labels", [*MARKERS, "press"])
    for label in "other", "press":
        estimate = found["labels"][label]["estimate"]
        assert estimate["low"] < truth[label].mean() < estimate["high"]
        assert estimate["checked"] == 300
    assert found["labels"]["other"]["flagged"]["low"] > found["labels"]["other"]["estimate"]["high"]
    assert (found["labels"]["press"]["definition"], found["notes"]) == ("Of it", [])
    margin = float(printed.split("±")[3].split()[0]) / 100
    assert (estimate["high"] - estimate["low"]) / 2 < margin < 0.07


def test_a_file_that_a_spreadsheet_sorted_and_saved_gives_the_same(run, figures, truth):
    run("sample", "scored.csv", "--out", "a.csv")
    sample = fill("a.csv", truth)
    expected = figures("scored.csv", "--checked", "a.csv")["labels"]
    saved = sample.sort_values("text").replace({"text": {"'?=.*": "#NAME?"}}, regex=True)
    saved["other"] = saved.other.map({1: "Yes", 0: "no"})
    saved.rename(columns=str.upper).to_csv("b.csv", index=False, sep=";", decimal=",")
    assert figures("scored.csv", "--checked", "b.csv")["labels"] == expected
    # Two people each fill in half of a copy.
    for name, part in {"c.csv": sample[:100], "d.csv": sample[100:]}.items():
        sample.assign(**part[[*MARKERS]]).to_csv(name, index=False)
    assert figures("scored.csv", "--checked", "c.csv", "d.csv")["labels"] == expected
    half = figures("scored.csv", "--checked", "c.csv")
    assert (half["checked"], half["notes"]) == (100, [])
    pd.read_csv("scored.csv").sort_values("score_other").to_csv("sorted.csv", index=False)
    again = figures("sorted.csv", "--checked", "a.csv")["labels"]
    assert again["other"]["estimate"] == pytest.approx(expected["other"]["estimate"], abs=0.005)


def test_files_that_would_give_a_wrong_rate_are_refused(run, truth):
    def refusal(posts, *checked):
        for number, frame in enumerate([posts, *checked]):
            frame.to_csv(f"{number}.csv", index=False)
        names = (f"{number + 1}.csv" for number in range(len(checked)))
        code, _, said = run("report", "0.csv", "--examples", 0, "--checked", *names)
        assert code == 2
        return said

    run("sample", "scored.csv", "--out", "a.csv")
    sample, scored = fill("a.csv", truth), pd.read_csv("scored.csv")
    assert "other posts" in refusal(scored[1:], sample)
    assert "other posts" in refusal(scored.assign(text=scored.text + " too"), sample)
    assert "sorted without" in refusal(scored, sample.assign(text=sorted(sample.text)))
    assert "both 1 and 0 for other" in refusal(scored, sample, sample.assign(other=1))
    assert "cannot have written" in refusal(scored, sample.assign(sample_chance=15234))
    assert "--random-sample" in refusal(scored, sample[["text", "other"]])
    assert "maybe" in refusal(scored, sample.assign(other=["maybe", *sample.other[1:]]))
    assert "has words" in refusal(
        scored, sample.assign(other="ja")[sample.columns.drop([*MARKERS][:2])]
    )


def test_a_second_sample_adds_to_the_first_and_no_answer_is_overwritten(run, figures, truth):
    command = "sample", "scored.csv", "--size", 100
    assert run(*command, "--out", "a.csv", "--seed", 1)[0] == 0
    assert run(*command, "--out", "a.csv", "--labels", "other")[0] == 0
    first = fill("a.csv", truth, ["other"])
    assert "would be lost" in run(*command, "--out", "a.csv")[2]
    assert run(*command, "--out", "scored.csv")[0] == 2
    assert "--checked a.csv b.csv" in run(*command, "--out", "b.csv", "--checked", "a.csv")[1]
    assert (
        "b.csv has no answers" in figures("scored.csv", "--checked", "a.csv", "b.csv")["notes"][0]
    )
    second = fill("b.csv", truth, ["other"])
    assert ({*first.id} & {*second.id}, [*second.columns]) == (set(), [*first.columns])
    second.loc[:9, "sample_chance"] = None
    second.to_csv("b.csv", index=False)
    found = figures("scored.csv", "--checked", "a.csv", "b.csv")
    assert (found["checked"], "10 rows of b.csv were not drawn" in found["notes"][0]) == (190, True)


def test_labels_in_the_file_itself_count_only_when_the_user_says_so(run, figures, truth):
    own = pd.read_csv("scored.csv").assign(other=truth.other.to_numpy())
    own.assign(other=own.other[:400]).to_csv("own.csv", index=False)
    found = figures("own.csv")["labels"]["other"]
    assert (found["estimate"], found["accuracy"]["rows"]) == (None, 400)
    expected = precision_score(own.other[:400], own.pred_other[:400])
    assert found["accuracy"]["precision"]["rate"] == pytest.approx(expected)
    run("sample", "own.csv", "--random-sample", "--out", "a.csv", "--size", 50)
    assert fill("a.csv", truth, ["other"]).sample_row.min() > 401
    estimate = figures("own.csv", "--random-sample", "--checked", "a.csv")["labels"]["other"][
        "estimate"
    ]
    assert (estimate["checked"], estimate["low"] < truth.other.mean() < estimate["high"]) == (
        450,
        True,
    )


def test_a_column_of_names_gives_no_rate_for_a_label_that_it_never_names(figures, truth):
    names = np.where(truth.other, "other", "none")
    pd.read_csv("scored.csv").assign(labels=names).to_csv("own.csv", index=False)
    found = figures("own.csv", "--random-sample")["labels"]
    assert found["other"]["estimate"]["rate"] == pytest.approx(truth.other.mean())
    assert found["political"]["estimate"] is None


def test_evaluate_and_the_report_weigh_rows_by_their_chances(figures, model_dir):
    rows = pd.DataFrame(posts(120, seed=8)).assign(lang="eng", sample_size=120, sample_draw="d1")
    flags, wrong = rows.other.copy(), np.arange(120) < 20
    rows["other"], rows["sample_chance"] = flags ^ wrong, np.where(wrong, 0.01, 0.1)
    rows["text"] += " comet"
    rows.to_csv("a.csv", index=False)
    expected = f1_score(rows.other, flags, sample_weight=1 / rows.sample_chance)
    found = evaluate("a.csv", model_dir)["languages"]["eng"]["labels"]["other"]
    assert (found["f1"], found["support"]) == (pytest.approx(expected), rows.other.sum())
    assert figures("a.csv")["labels"]["other"]["accuracy"]["f1"] == pytest.approx(expected)
    assert expected < f1_score(rows.other, flags) - 0.2


@pytest.mark.parametrize("goal", [Goal(), Goal(precision=0.3), Goal(recall=0.7)])
def test_thresholds_from_a_guided_sample_suit_the_whole_file(goal):
    random = np.random.default_rng(0)
    truth = (random.random(60_000) < 0.1).astype(int)
    margins = random.normal(size=len(truth)) + 1.5 * truth
    chances = 0.002 + 0.1 * expit(2 * margins - 3)
    drawn = random.random(len(truth)) < chances
    whole, sample = goal.cut(margins, truth), (margins[drawn], truth[drawn])
    weighted = goal.cut(*sample, 1 / chances[drawn])
    assert abs(weighted - whole) < min(0.25, abs(goal.cut(*sample) - whole))


def test_calibrate_reads_the_chances(polar, model_dir):
    """Every hit is cheap, and the flagged rows that lack the label stand for many posts."""
    rows = pd.DataFrame(posts(120, seed=8))[["text", "other"]].assign(lang="eng")
    wrong = (rows.other == 1) & (np.arange(120) % 3 == 0)
    rows = rows.assign(text=rows.text + " comet", other=rows.other & ~wrong, sample_size=120)
    rows.assign(sample_draw="d1", sample_chance=np.where(wrong, 0.01, 0.09)).to_csv(
        "a.csv", index=False
    )
    _, printed, _ = polar("calibrate", "a.csv", "--model", model_dir, "--out", "new")
    hits = rows.other.sum()
    assert printed.splitlines()[2].split()[2] == f"{hits / (hits + 9 * wrong.sum()):.2f}"


@pytest.mark.parametrize("folds", [2, 1])
def test_rows_that_the_model_was_trained_on_do_not_flatter_it(folds, fit, polar, figures, tmp_path):
    random = np.random.default_rng(0)
    texts = [
        " ".join("".join(random.choice([*"abcdefgh"], 6)) for _ in range(6)) for _ in range(300)
    ]
    rows = pd.DataFrame({"text": texts, "coin": random.integers(2, size=300)})
    rows[:200].to_csv("train.csv", index=False)
    fit("train.csv", "model", members={"characters": {"lexical": True}}, folds=folds)
    rows.assign(text=rows.text.str.upper(), coin=rows.coin[:200])[::-1].to_csv(
        "posts.csv", index=False
    )
    evaluate("train.csv", PolarModel.from_pretrained("model"), save="seen.safetensors")
    held_out = Outcomes.load(tmp_path / "model").out_of_fold()
    ranked = np.corrcoef(
        logit(Outcomes.load(tmp_path / "seen.safetensors").scores.T), rows.coin[:200]
    )
    assert ranked[0, 1] > 0.4
    assert "trained on 200 of these" in polar("evaluate", "train.csv", "--model", "model")[2]

    assert "out of fold" in polar("calibrate", "train.csv", "--model", "model", "--out", "copy")[2]
    for model in "model", "copy":
        found = figures("posts.csv", "--random-sample", model=model)
        coin = found["labels"]["coin"]
        assert "trained on 200 of these posts" in found["notes"][0]
        assert (coin["accuracy"]["rows"], coin["estimate"]["checked"]) == (len(held_out.keys), 200)
        assert coin["estimate"]["high"] - coin["estimate"]["low"] > 0.135
        total = sum(cell["score"] * cell["rows"] for cell in coin["accuracy"]["bins"])
        assert total == pytest.approx(held_out.scores.sum())


def test_a_sample_in_csv_opens_right_in_excel(truth, run, figures):
    assert (
        run("sample", "scored.csv", "--size", 1500, "--labels", "other", "--out", "a.csv")[0] == 0
    )
    written = Path("a.csv").read_bytes()
    assert written.startswith(b"\xef\xbb\xbf")
    assert (written.count(b",'=the same"), written.count(b",=the same")) == (30, 0)
    fill("a.csv", truth, ["other"]).to_csv("a.csv", index=False)
    estimate = figures("scored.csv", "--checked", "a.csv")["labels"]["other"]["estimate"]
    assert (estimate["checked"], estimate["rate"]) == (1500, pytest.approx(truth.other.mean()))


def test_a_sample_keeps_the_separator_of_its_posts(truth, run):
    pd.read_csv("scored.csv").to_csv("posts.csv", sep=";", index=False)
    assert run("sample", "posts.csv", "--labels", "other", "--out", "a.csv")[0] == 0
    assert [*pd.read_csv("a.csv", sep=";")][:4] == ["id", "text", "score", "other"]


def test_a_column_of_the_posts_never_comes_back_as_answers(truth, run, figures):
    scored = pd.read_csv("scored.csv")
    scored = scored.assign(political=scored.index % 2, religious="Catholic", sample_size="large")
    scored.to_csv("posts.csv", index=False)
    run("sample", "posts.csv", "--labels", "other", "--out", "a.csv")
    fill("a.csv", truth, ["other"])
    labels = figures("posts.csv", "--checked", "a.csv")["labels"]
    assert [label for label, found in labels.items() if found["estimate"]] == ["other"]
    assert {"political", "religious"}.isdisjoint(draw_sample(scored, labels="other"))


@pytest.mark.parametrize(
    ("column", "flags", "refusal"),
    [
        ("text", ["--size", 0], "size is 1 or more"),
        ("text", ["--seed", -1], "seed 0 or more"),
        ("text", ["--random-sample"], "in a sample already"),
        ("religious", ["--text-column", "religious"], "named like the label religious"),
    ],
)
def test_a_sample_is_refused_before_any_post_is_scored(column, flags, refusal, run):
    rows = pd.DataFrame(posts(20))[["text", "other"]].rename(columns={"text": column})
    rows.to_csv("posts.csv", index=False)
    code, _, said = run("sample", "posts.csv", "--out", "a.csv", *flags)
    assert (code, refusal in said, "Labelling" in said) == (2, True, False)
