"""Learning from a teacher's scores, and from all rows."""

import numpy as np
import pandas as pd
import pytest
from synthetic import MARKERS, TEXTS, posts, scores, write_csv

from modeling_polar import PolarError
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.training.members import neural
from polar_trainer.training.members.encoder_fit import EncoderFit

ROWS = pd.DataFrame(posts(200))
RAW = {"positive_weight": 1, "thresholds": 0.5}


def teacher_file(folder, rows, score):
    columns = {f"score_{label}": score for label in MARKERS}
    return str(
        write_csv(
            folder / "teacher.csv", [{"text": text.upper(), **columns} for text in rows["text"]]
        )
    )


def test_the_target_is_the_label_mixed_with_the_teachers_score(fit, tmp_path):
    file = teacher_file(tmp_path, ROWS, 0.8)
    model = fit(ROWS, tmp_path / "model", soft_labels_file=file, soft_weight=0.5, **RAW)
    has = np.array([[word in text.split() for word in MARKERS.values()] for text in TEXTS])
    learned = scores(model)
    assert [learned[has].mean(), learned[~has].mean()] == pytest.approx([0.9, 0.4], abs=0.05)
    assert np.array_equal(Outcomes.load(tmp_path / "model").references, ROWS[[*MARKERS]])
    assert "teacher.csv" not in (tmp_path / "model/config.json").read_text()


@pytest.mark.parametrize(
    ("rows", "score", "message"),
    [
        (ROWS, 7, "line 2, has the score '7'"),
        (pd.DataFrame(posts(5, seed=8)), 0.5, "none of the training texts"),
    ],
)
def test_a_wrong_file_of_scores_is_refused(fit, tmp_path, rows, score, message):
    with pytest.raises(PolarError, match=message):
        fit(ROWS, None, soft_labels_file=teacher_file(tmp_path, rows, score))


def test_a_refit_learns_every_row_and_keeps_the_folds_thresholds(fit, tmp_path, monkeypatch):
    by_folds, counts, rows_of = fit(ROWS, None), set(), EncoderFit.training_rows

    def counted(self, rows):
        counts.add(len(chosen := rows_of(self, rows)))
        return chosen

    monkeypatch.setattr(EncoderFit, "training_rows", counted)
    refitted = fit(ROWS, out := tmp_path / "model", refit=True)
    assert max(counts) == len(ROWS)
    assert (len(by_folds.heads), len(refitted.heads)) == (2, 1)
    assert refitted.config.thresholds == by_folds.config.thresholds
    assert refitted.predict("the vote day", "und")[0]["labels"] == ["political"]

    again = {"from_model": out, "backbone": None}
    with pytest.raises(PolarError, match="Give them as --extra"):
        fit(ROWS, None, options=again)
    further = fit(pd.DataFrame(posts(100, seed=3)), None, options=again | {"extra": ROWS})
    assert further.predict("the pray day", "und")[0]["labels"] == ["religious"]


@pytest.mark.parametrize("tuning", [{}, {"tuning": "lora", "frozen_layers": 1}, {"tuning": "full"}])
def test_a_refit_goes_on_from_the_first_fold(fit, monkeypatch, tuning):
    settings = {"trained_folds": 1, "learning_rate": 4e-4, "epochs": 2, "min_steps": 0, **tuning}
    first_fold, train = fit(ROWS, None, **settings), neural.train_to_end
    epochs = []

    def train_folds_alone(model, args, *others, **named):
        epochs.append(args.num_train_epochs)
        if len(named["train_dataset"]) == len(ROWS):
            args.learning_rate = args.head_learning_rate = 0
        return train(model, args, *others, **named)

    monkeypatch.setattr(neural, "train_to_end", train_folds_alone)
    refitted = fit(ROWS, None, refit=True, **settings)
    assert scores(refitted) == pytest.approx(scores(first_fold), abs=1e-5)
    assert epochs == [2, 1]
