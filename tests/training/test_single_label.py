"""Exactly one label for each text."""

import csv
import io
import json
import logging
import random

import numpy as np
import pandas as pd
import pytest
from datasets import ClassLabel, Dataset
from sklearn.metrics import accuracy_score, confusion_matrix
from synthetic import FILLERS, MARKERS, sentence, write_csv
from transformers import pipeline

from modeling_polar import PolarError
from modeling_polar.inference import decide
from polar_trainer import evaluate, train
from polar_trainer.cli import main
from polar_trainer.scoring.loader import load_model

CLASSES = {**MARKERS, "None": "comet"}
SMALL = ["folds=2", "head_width=8", "epochs=1", "ngrams=500"]


def tickets(count, seed=0):
    """A third of them give no clue to their class, or also one to another."""
    generator, rows = random.Random(seed), []
    for name in generator.choices(list(CLASSES), k=count):
        clues = [[], [CLASSES[name], generator.choice([*CLASSES.values()])], *[[CLASSES[name]]] * 4]
        rows.append({"text": sentence(generator, generator.choice(clues)), "category": name})
    return rows


@pytest.fixture(scope="module")
def single_dir(backbone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("single")
    file = write_csv(folder / "tickets.csv", tickets(200))
    flags = "--out", folder / "model", "--backbone", backbone, "--single-label", "--set", *SMALL
    assert main(["train", *map(str, (file, *flags))]) == 0
    return folder / "model"


@pytest.fixture
def test_file(tmp_path):
    return write_csv(tmp_path / "test.csv", tickets(80, seed=1))


def labelled(polar, *arguments):
    return list(csv.DictReader(io.StringIO(polar("predict", *arguments)[1])))


def test_every_text_gets_its_highest_label_and_a_blank_one_none(single_dir, polar, tmp_path):
    file = write_csv(tmp_path / "new.csv", [*tickets(80, seed=1), {"text": "", "category": "x"}])
    *rows, blank = labelled(polar, file, "--model", single_dir)
    assert blank["pred_label"] == ""
    for row in rows:
        assert [name for name in CLASSES if row[f"pred_{name}"] == "1"] == [row["pred_label"]]
        assert row["pred_label"] == max(CLASSES, key=lambda name: float(row[f"score_{name}"]))
    assert min(float(row[f"score_{row['pred_label']}"]) for row in rows) < 0.5


def test_evaluate_agrees_with_scikit_learn(single_dir, polar, test_file):
    rows = labelled(polar, test_file, "--model", single_dir)
    truth, chosen = ([row[name] for row in rows] for name in ("category", "pred_label"))
    report = evaluate(test_file, single_dir)
    assert 1 > report["accuracy"] == accuracy_score(truth, chosen) > 0.7
    matrix = [list(counts.values()) for counts in report["confusion"].values()]
    assert matrix == confusion_matrix(truth, chosen, labels=list(report["confusion"])).tolist()
    printed = polar("evaluate", test_file, "--model", single_dir)[1]
    assert f"Accuracy: {report['accuracy']:.3f}" in printed
    assert printed.splitlines()[-1].split() == ["religious", *map(str, matrix[-1])]


def test_its_card_gives_the_accuracy(single_dir):
    assert "The accuracy is" in (single_dir / "README.md").read_text()


def test_a_multi_label_model_can_be_asked_for_one(model_dir, polar, tmp_path):
    file = write_csv(tmp_path / "posts.csv", [{"text": "the day"}, {"text": "vote pray"}])
    for row in labelled(polar, file, "--model", model_dir, "--single-label"):
        assert [name for name in MARKERS if row[f"pred_{name}"] == "1"] == [row["pred_label"]]
    assert "pred_label" not in labelled(polar, file, "--model", model_dir)[0]


def test_the_label_furthest_above_its_threshold_is_chosen():
    assert decide([[0.6, 0.3]], [0.5, 0.1], single_label=True).tolist() == [[False, True]]
    assert decide([[0.6, 0.3]], [0.5, 0.5], single_label=True).tolist() == [[True, False]]


def test_train_suggests_the_flag_only_if_every_row_has_one_label(fit, data, tmp_path, caplog):
    rows = [row for row in tickets(60) if row["category"] != "None"]
    with caplog.at_level(logging.WARNING):
        fit(data, None, epochs=1, min_steps=0)
        assert "--single-label" not in caplog.text
        fit(write_csv(tmp_path / "tickets.csv", rows), None, epochs=1, min_steps=0)
    assert "add --single-label" in caplog.text


def test_a_row_with_two_labels_is_named_and_one_with_none_is_left_out(fit, tmp_path, caplog):
    rows, options = tickets(40), {"single_label": True}
    rows[3]["category"] = ""
    model = fit(write_csv(tmp_path / "a.csv", rows), None, options=options, epochs=1, min_steps=0)
    assert "line 5, has none of the labels" in caplog.text
    assert json.loads(model.documents["training.json"])["rows"]["train"] == 39
    rows[7]["category"] = "political; other"
    with pytest.raises(PolarError, match="line 9, has several labels: other, political"):
        fit(write_csv(tmp_path / "b.csv", rows), None, options=options)


def test_ticked_columns_and_a_class_label_of_two_are_read_as_classes(fit):
    texts = [f"{word} {filler}" for filler in FILLERS for word in ("vote", "pray")]
    indices = Dataset.from_dict({"text": texts, "label": [0, 1] * 12})
    indices = indices.cast_column("label", ClassLabel(names=["a", "b"]))
    ticks = Dataset.from_dict({"text": texts, "a": [1, None] * 12, "b": [None, 1] * 12})
    for data in indices, ticks:
        model = fit(data, None, "fast", {"single_label": True}, min_steps=20)
        assert evaluate(data, model)["confusion"] == {
            "a": {"a": 12, "b": 0},
            "b": {"a": 0, "b": 12},
        }


def test_the_rule_follows_the_model_into_a_student_a_report_and_more_training(
    single_dir, polar, backbone, test_file, tmp_path
):
    texts = write_csv(tmp_path / "texts.csv", tickets(150, seed=2))
    flags = "--out", tmp_path / "student", "--backbone", backbone, "--set", "min_steps=20"
    assert polar("distill", "--stock", texts, "--model", single_dir, *flags)[0] == 0
    some = [row["text"] for row in tickets(20, seed=3)]
    stock = pipeline("text-classification", str(tmp_path / "student"))(some)
    assert [[r["label"]] for r in stock] == [
        r["labels"] for r in load_model(tmp_path / "student").predict(some)
    ]

    assert polar("report", test_file, "--model", single_dir, "--out", tmp_path / "r.html")[0] == 0
    assert "not decided at the model" not in (tmp_path / "r.html").read_text()
    further = train(test_file, from_model=single_dir)
    assert np.all([len(result["labels"]) == 1 for result in further.predict(some)])
    assert (
        "highest score"
        in polar("calibrate", test_file, "--model", single_dir, "--out", tmp_path / "c")[2]
    )


@pytest.mark.parametrize("column", ["label", "queue"])
@pytest.mark.parametrize(
    ("classes", "names"),
    [
        ([0, 1, 2], "0 1 2"),
        ([1.0, 3.0], "1 3"),
        (["a, b", "c"], "a, b c"),
        (["no", "yes"], "no yes"),
    ],
    ids=str,
)
def test_numbers_and_names_with_a_comma_are_classes(fit, column, classes, names):
    rows = pd.DataFrame({"text": [f"day {n}" for n in range(12)], column: (classes * 6)[:12]})
    if column == "queue" and classes[0] == "no":
        rows = rows.rename(columns={"queue": (column := "category")})
    options = {"single_label": True, "labels": column if column == "queue" else ()}
    model = fit(rows, None, options=options, epochs=1, min_steps=0)
    assert " ".join(model.config.labels) == names
    assert evaluate(rows, model, labels=options["labels"])["rows"] == 12


def test_a_class_that_the_model_lacks_is_named_and_not_counted(single_dir, polar, tmp_path):
    rows = [*tickets(20), {"text": "send it back", "category": "returns"}]
    _, printed, said = polar("evaluate", write_csv(tmp_path / "t.csv", rows), "--model", single_dir)
    assert "that the model lacks, which are ignored: returns" in said
    assert "on 20 rows" in printed
