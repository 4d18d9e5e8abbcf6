"""From `polar sample --for training` to a model and a report, on the tiny encoder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score
from synthetic import posts, write_csv

from polar_trainer import train
from polar_trainer.data.checked_file import text_keys
from polar_trainer.data.columns import ReadOptions
from polar_trainer.labelling.checked_rows import open_checked
from polar_trainer.labelling.learner import Learner, post_vectors
from polar_trainer.labelling.posts import Posts
from polar_trainer.labelling.taught_rows import read_taught
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.scoring.loader import LazyModel
from polar_trainer.training.members.post_vectors import TextEncoder

ROWS = pd.DataFrame(posts(500, seed=5, rate=0.1)).drop_duplicates("text")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("POLAR_CACHE", str(tmp_path / "cache"))
    ROWS[["id", "text"]].assign(language="eng", verified=ROWS["other"]).to_csv(
        "posts.csv", index=False
    )


@pytest.fixture
def choose(polar, model_dir):
    def choose(out, *options, size=30, posts="posts.csv"):
        arguments = "--for", "training", "--model", model_dir, "--size", size, "--out", out
        return polar("sample", posts, *arguments, *options)

    return choose


def fill(file, label="ballots", column="text", **saving):
    rows = pd.read_csv(file, dtype=str)
    rows[label] = rows[column].str.contains("vote").astype(int)
    rows.to_csv(file, index=False, **saving)
    return rows


@pytest.fixture
def rounds(choose):
    assert choose("one.csv", "--labels", "ballots=vote", "--example", "ballots=a vote")[0] == 0
    first = fill("one.csv")
    code, out, _ = choose("two.csv", "--checked", "one.csv")
    assert code == 0 and f"So far {first['ballots'].sum()} of 30" in out
    return pd.concat([first, fill("two.csv")])


def test_rounds_find_the_label_and_keep_its_description(rounds):
    assert rounds["id"].is_unique and rounds["ballots"].mean() > 3 * ROWS["political"].mean()
    assert rounds["sample_chance"].isna().all()
    assert {*rounds["sample_definition_ballots"]} == {"vote"}
    assert {*rounds["sample_examples_ballots"]} == {'["a vote"]'}


def test_a_later_round_loads_no_encoder_and_reads_a_file_as_excel_saves_it(
    rounds, choose, monkeypatch
):
    monkeypatch.delattr(TextEncoder, "load")
    saved = pd.read_csv("one.csv", dtype=str).iloc[::-1].rename(columns=str.upper)
    saved.to_csv("saved.csv", index=False, sep=";")
    assert choose("again.csv", "--checked", "saved.csv")[0] == 0
    assert [*pd.read_csv("again.csv")["id"]] == [*pd.read_csv("two.csv")["id"]]


def test_the_model_is_the_learner(rounds, polar, model_dir):
    code, out, _ = polar("train", "one.csv", "two.csv", "--out", "model")
    assert code == 0 and "not the F1 on the file" in out
    opened = Posts.open([Path("posts.csv")], ReadOptions(), None)
    files = [Path("one.csv"), Path("two.csv")]
    taught = read_taught([open_checked(file, opened) for file in files], opened)
    vectors = post_vectors(opened, TextEncoder.of_model(LazyModel(model_dir)))
    fit = Learner(vectors, taught.labels).fit(taught.answers)

    model = train(files, out="again")
    assert json.loads(Path("model/config.json").read_text())["labels"] == ["ballots"]
    assert (
        Path("model/model.safetensors").read_bytes() == Path("again/model.safetensors").read_bytes()
    )
    predictions = model.predict(ROWS["text"])
    assert [p["scores"]["ballots"] for p in predictions] == pytest.approx(
        fit.scores[:, 0], abs=0.02
    )
    assert f1_score(ROWS["political"], [bool(p["labels"]) for p in predictions]) > 0.8
    assert model.config.glossary == {"ballots": {"definition": "vote"}}
    assert "a vote" not in Path("model/config.json").read_text()


def test_without_the_cache_train_says_so_and_takes_the_posts(rounds, polar):
    """The files name their encoder, so the default one is not taken in its place."""
    command = "train", "one.csv", "two.csv", "--out"
    assert polar(*command, "cached")[0] == 0
    shutil.rmtree("cache")
    code, _, messages = polar(*command, "rough")
    assert code == 0 and "--posts" in messages
    code, _, messages = polar(*command, "whole", "--posts", "posts.csv")
    assert code == 0 and "--posts" not in messages
    cached, whole = (json.loads(Path(n, "config.json").read_text()) for n in ("cached", "whole"))
    assert whole["thresholds"]["und"] == pytest.approx(cached["thresholds"]["und"], abs=0.01)


def test_chosen_rows_enter_no_rate_and_trained_rows_are_scored_out_of_fold(rounds, polar):
    assert polar("train", "one.csv", "two.csv", "--out", "model")[0] == 0
    record = Outcomes.load(Path("model"))
    assert {*record.text_keys} == {*text_keys(rounds["text"])}
    assert [*record.extra_text_keys] == [*text_keys(["a vote"])]

    def estimate(*checked):
        options = "--model", "model", "--examples", 0, "--json", "rates.json"
        code, _, messages = polar("report", "posts.csv", *options, "--checked", *checked)
        assert code == 0 and "trained on 60 of these posts" in messages
        return json.loads(Path("rates.json").read_text())["labels"]["ballots"]["estimate"]

    assert estimate("one.csv", "two.csv") is None
    options = "--model", "model", "--checked", "one.csv", "two.csv", "--size", 200
    assert polar("sample", "posts.csv", *options, "--out", "random.csv")[0] == 0
    assert {*fill("random.csv")["id"]} & {*rounds["id"]}
    found = estimate("random.csv")
    assert found == estimate("one.csv", "random.csv", "two.csv") and found["checked"] == 200
    assert found["low"] < ROWS["political"].mean() < found["high"]

    code, out, _ = polar("train", "one.csv", "two.csv", "random.csv", "--out", "model")
    assert code == 0 and "by the 200 random rows, the F1 of ballots" in out


def test_train_finds_the_text_column_that_was_sampled(choose):
    ROWS.assign(text="x", Reply=ROWS["text"])[["text", "Reply"]].to_csv("two.csv", index=False)
    options = "--labels", "ballots=vote", "--text-column", "Reply"
    assert choose("one.csv", *options, posts="two.csv")[0] == 0
    rows = fill("one.csv", column="Reply")
    train("one.csv", out="model")
    assert {*Outcomes.load(Path("model")).text_keys} == {*text_keys(rows["Reply"])}


def test_a_recipe_on_chosen_rows_warns(rounds, fit, caplog):
    assert fit("one.csv", "model", "probe", {"labels": ["ballots"]}).config.recipe
    assert "thresholds may not suit" in caplog.text


def test_evaluate_says_that_chosen_rows_are_not_the_file(choose, polar, model_dir):
    assert choose("one.csv", "--labels", "political")[0] == 0
    fill("one.csv", "political")
    options = "--model", model_dir, "--labels", "political", "--precision", "fp32"
    code, _, messages = polar("evaluate", "one.csv", *options)
    assert code == 0 and "not drawn at random" in messages


def test_the_labels_default_to_the_models_and_any_format_is_written(choose, polar):
    for out in "one.xlsx", "one.parquet", "one.jsonl":
        assert choose(out)[0] == 0
        code, printed, messages = choose("two.csv", "--checked", out)
        assert code == 0 and "no answers for religious" in messages
        assert "--checked " + out + " two.csv --for training" in printed
    assert {"political", "religious", "other"} <= {*pd.read_csv("two.csv").columns}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--labels", "text=vote"], "cannot be called 'text'"),
        (["--labels", "=vote"], "cannot be called ''"),
        (["--labels", "a=vote", "--example", "b=a vote"], "is not a label's name"),
        (["--example", "a vote"], "is not a label's name"),
        (["--example", "a=" + "vote " * 4000], "which is the limit"),
        (["--labels", "a", "--by", "language"], "are for rates"),
        (["--labels", "a", "--size", "0"], "1 or more"),
        (["--labels", "a", "--checked", "posts.csv"], "no column sample_key"),
        (["--labels", "a", "--example", "a=vote", "--for", "estimate"], "--for training"),
    ],
)
def test_mistakes_are_refused(choose, options, message):
    code, _, messages = choose("one.csv", *options)
    assert code == 2 and message in messages and not Path("one.csv").exists()


def test_answers_are_never_replaced_or_contradicted(rounds, choose, polar):
    code, _, messages = choose("one.csv", "--labels", "ballots")
    assert code == 2 and "would be lost" in messages
    pd.read_csv("one.csv").assign(ballots=0).to_csv("zeros.csv", index=False)
    code, _, messages = choose("three.csv", "--checked", "one.csv", "zeros.csv")
    assert code == 2 and "both 1 and 0" in messages
    code, _, messages = polar("train", "zeros.csv", "--out", "model")
    assert code == 2 and "No row has the answer 1 for ballots" in messages


def test_train_refuses_two_answers_for_a_post_but_not_for_two_copies_of_a_text(rounds, polar):
    first = pd.read_csv("one.csv").head(1)
    first["ballots"] = 1 - first["ballots"]
    first.to_csv("other.csv", index=False)
    code, _, messages = polar("train", "one.csv", "other.csv", "--out", "model")
    assert code == 2 and not Path("model/config.json").exists()
    conflict = (
        "one.csv, line 2, is answered with both 1 and 0 for ballots, in one.csv and other.csv"
    )
    assert conflict in messages

    first["sample_key"] = first["sample_key"].str.replace("-1", "-2")
    first.to_csv("other.csv", index=False)
    code, _, messages = polar("train", "one.csv", "other.csv", "--out", "model")
    assert code == 0 and "31 training rows" in messages


def test_a_small_file_gets_intervals_and_a_word_on_few_positives(polar, backbone):
    rows = [row | {"other": int(number < 7)} for number, row in enumerate(posts(120))]
    options = "--recipe", "probe", "--backbone", backbone, "--set", "folds=2", "--out", "model"
    code, out, _ = polar("train", write_csv(Path("small.csv"), rows), *options)
    summary = json.loads(Path("model/training.json").read_text())
    scores = summary["out_of_fold"]["languages"]["und"]["labels"]
    for label, (low, high) in summary["intervals"]["languages"]["und"]["labels"].items():
        assert low <= scores[label]["f1"] <= high
        cell = f"{scores[label]['f1']:.3f} [{low:.2f}, {high:.2f}]"
        assert (f"{cell}*" in out) == (label == "other") and cell in out
    assert code == 0 and "Too few positives in the whole file: other (7)." in out
    assert np.diff(summary["intervals"]["macro_f1"]) > 0.05


def test_the_recipe_taught_also_learns_from_ordinary_rows_with_a_dev_split(
    data, backbone, tmp_path
):
    model = train(data, "taught", backbone=backbone, out="model")
    assert model.config.languages == ["amh", "eng", "hin"]
    assert json.loads(Path("model/training.json").read_text())["dev"]["macro_f1"] > 0.7
    further = train(
        write_csv(tmp_path / "more.csv", posts(60, seed=8)),
        from_model="model",
        settings={"folds": 2},
    )
    assert further.config.members == ["main", "characters"]


def test_a_checked_file_in_another_encoding_is_refused_with_the_way_out(rounds, choose):
    pd.read_csv("one.csv").assign(remark="déjà vu").to_csv(
        "one.csv", index=False, encoding="cp1252"
    )
    code, _, messages = choose("three.csv", "--checked", "one.csv", "--encoding", "cp1252")
    assert code == 2 and "Save it again as CSV UTF-8" in messages
