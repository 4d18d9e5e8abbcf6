"""Files of POLAR's rows, drawn at random from all languages, and the score of their labels."""

from pathlib import Path

import pandas as pd

from polar_trainer.data.benchmarks import SUBTASKS
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.corpus import label_matrix, read_corpus
from polar_trainer.data.sources import required_split
from polar_trainer.metrics.f1 import score_report

# Those that every language has.
LABELS = [*SUBTASKS[1], *SUBTASKS[2]]


def shuffled_rows(data: str, split: str) -> pd.DataFrame:
    """`text`, `language` and the labels, in the same order every time."""
    corpus = read_corpus(required_split(data, split, ReadOptions(), ()), ReadOptions()).shuffle(
        seed=0
    )
    rows = pd.DataFrame({"text": corpus["text"][:], "language": corpus["language"][:]})
    rows[LABELS] = label_matrix(corpus, LABELS)
    return rows


def macro_f1(labelled: Path, truth: pd.DataFrame) -> float:
    called = pd.read_csv(labelled)[[f"pred_{label}" for label in LABELS]]
    scored = called, truth[LABELS], truth["language"]
    return score_report(*(table.to_numpy() for table in scored), LABELS)["macro_f1"]
