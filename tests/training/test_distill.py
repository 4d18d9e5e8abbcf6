"""A student, from its teacher's scores alone."""

from functools import partial

import numpy as np
import pytest
from huggingface_hub import ModelCard
from synthetic import TEXTS, posts, scores, write_csv

from modeling_polar.inference import predictions
from polar_trainer import PolarTrainer, evaluate
from polar_trainer.scoring.loader import load_model
from polar_trainer.training.distill import teacher_answers
from polar_trainer.training.stock_student import targets


def test_a_student_keeps_its_teachers_score_with_a_stock_architecture(student_dir, model_dir, data):
    assert evaluate(data, student_dir)["macro_f1"] > 0.9 * evaluate(data, model_dir)["macro_f1"]
    assert not list(student_dir.glob("*.py"))
    assert type(load_model(student_dir).network).__name__ == "BertForSequenceClassification"


def test_a_stock_target_is_above_a_half_where_the_teacher_gives_the_label(model_dir, tmp_path):
    teacher, codes = load_model(model_dir), ["eng", "hin", "amh"] * 4
    teacher.config.thresholds["hin"] = {"political": 0.0, "religious": 1.0}
    given = [
        [n in result["labels"] for n in teacher.config.labels]
        for result in teacher.predict(TEXTS, codes)
    ]
    answers = teacher_answers(teacher, dict(zip(TEXTS, codes, strict=True)), tmp_path)
    assert (targets(answers, teacher.config) >= 0.5).tolist() == given


def test_by_default_it_is_a_model_with_its_teachers_languages_and_rules(
    polar, model_dir, backbone, data, tmp_path
):
    teacher, out = load_model(model_dir), tmp_path / "student"
    teacher.config.implies = {"religious": ["political"]}
    teacher.config.glossary = {"other": {"definition": "A feud."}}
    teacher.save_pretrained(tmp_path / "teacher")
    options = "--backbone", backbone, "--set", "layers=1", "learning_rate=0.003", "min_steps=60"
    assert polar("distill", data, "--model", tmp_path / "teacher", "--out", out, *options)[0] == 0
    student, texts = load_model(out), [row["text"] for row in posts(100, seed=7)]
    for name in "labels", "languages", "implies", "glossary", "normalize":
        assert getattr(student.config, name) == getattr(teacher.config, name)
    ours, theirs = ([r["labels"] for r in m.predict(texts, "eng")] for m in (student, teacher))
    assert np.mean([a == b for a, b in zip(ours, theirs, strict=True)]) >= 0.95

    # Agreement with the teacher is nowhere passed off as accuracy.
    card = ModelCard.load(out / "README.md")
    assert (card.data.eval_results, student.config.confusion) == (None, {})
    assert "against the teacher's decisions" in card.text
    assert not (out / "held-out.safetensors").exists()
    assert "is not a polar-lda model" in polar("train", data, "--out", out)[2]


def test_a_language_with_few_texts_gets_no_settings(polar, model_dir, backbone, tmp_path):
    rows = [{"text": row["text"], "language": "eng"} for row in posts(120)]
    file = write_csv(tmp_path / "texts.csv", [*rows, {"text": "pray tea", "language": "hin"}])
    options = "--out", tmp_path / "out", "--backbone", backbone, "--set", "min_steps=0", "epochs=1"
    assert polar("distill", file, "--model", model_dir, *options)[0] == 0
    assert load_model(tmp_path / "out").config.languages == ["eng"]


@pytest.fixture
def distill(polar, model_dir, backbone, tmp_path):
    def distill(out, *settings, count=120, stock=False):
        file = write_csv(tmp_path / "texts.csv", [{"text": row["text"]} for row in posts(count)])
        options = (
            "--backbone",
            backbone,
            "--set",
            "epochs=1",
            "min_steps=12",
            "checkpoint_steps=5",
            *settings,
        )
        options = *["--stock"] * stock, *options
        return polar("distill", file, "--model", model_dir, "--out", tmp_path / out, *options)

    return distill


@pytest.mark.parametrize("stock", [False, True])
def test_a_stopped_run_goes_on_to_the_same_student(stock, distill, tmp_path, monkeypatch):
    distill = partial(distill, stock=stock)
    steps, training_step = [], PolarTrainer.training_step

    def counted(*arguments):
        steps.append(1)
        if len(steps) == 8:
            raise KeyboardInterrupt
        return training_step(*arguments)

    monkeypatch.setattr(PolarTrainer, "training_step", counted)
    assert distill("stopped")[0] == 130
    monkeypatch.setattr("polar_trainer.training.distill.predictions", None)
    assert distill("stopped")[0] == 0
    with_stop = len(steps)
    monkeypatch.setattr("polar_trainer.training.distill.predictions", predictions)
    assert distill("unbroken")[0] == 0
    assert with_stop == 8 + (len(steps) - with_stop) - 5
    first, second = (scores(load_model(tmp_path / name)) for name in ("unbroken", "stopped"))
    assert first.tolist() == second.tolist()


def test_a_mistake_is_named_and_no_model_is_replaced(distill, model_dir, best_dir):
    for (code, _, said), message in [
        (distill(model_dir), "is an input"),
        (distill(best_dir), "is not a polar-lda student"),
        (distill("a", count=20), "needs at least 100"),
        (distill("a", "layer=2"), "Did you mean layers?"),
        (distill("a", "layer=2", stock=True), "settings are: backbone, layers"),
    ]:
        assert code == 2
        assert message in said
