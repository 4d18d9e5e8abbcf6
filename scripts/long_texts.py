"""Whether a model finds one hostile post in a long text, and leaves a calm long text alone.

Each text joins dev posts of one language that are labelled as not polarized. Its twin has a
polarized post in place of one of them. The model identifies the language.
"""

from argparse import ArgumentParser
from typing import Any

import numpy as np
import pandas as pd
from experiments import split_frame

from polar_trainer.data.benchmarks import POLARIZATION
from polar_trainer.metrics.score_tables import Grid, markdown
from polar_trainer.scoring.loader import load_model

POSTS_IN_A_TEXT = 20


def twins(posts: pd.DataFrame, count: int, joint: str) -> tuple[list[str], list[str]]:
    """`count` calm texts in each language, and the same with one hostile post."""
    random, calm, hostile = np.random.default_rng(0), [], []
    for _, rows in posts.groupby("language"):
        no, yes = (rows["text"][rows[POLARIZATION] == value].to_numpy() for value in (0, 1))
        for _ in range(count):
            joined = np.resize(random.permutation(no), POSTS_IN_A_TEXT)
            calm.append(joint.join(joined))
            joined[random.integers(POSTS_IN_A_TEXT)] = random.choice(yes)
            hostile.append(joint.join(joined))
    return calm, hostile


def flagged(model: Any, texts: Any) -> np.ndarray:
    return np.array([POLARIZATION in result["labels"] for result in model.predict(texts)])


def long_text_scores(model: Any, posts: pd.DataFrame, count: int) -> Grid:
    """The last rows leave out the model's errors on single posts, to show what length does."""
    is_right = flagged(model, posts["text"]) == posts[POLARIZATION]
    grid = [["Made of", "joined by", "calm texts flagged", "their twins flagged"]]
    for name, rows in {"any posts": posts, "posts that it gets right": posts[is_right]}.items():
        for joints, joint in {"line breaks": "\n", "spaces": " "}.items():
            shares = (flagged(model, texts).mean() for texts in twins(rows, count, joint))
            grid.append([name, joints, *(f"{share:.0%}" for share in shares)])
    return grid


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--model", help="default: the ready model")
    parser.add_argument("--texts", type=int, default=5, help="of each kind, in each language")
    args = parser.parse_args()
    loaded = load_model(args.model, "auto", "auto")
    print(markdown(long_text_scores(loaded, split_frame(args.data, "dev"), args.texts)))
