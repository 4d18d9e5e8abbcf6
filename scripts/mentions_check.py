"""Whether a model tells hostility to a group from a harmless mention of it, and from an objection.

The posts of scripts/mentions/check.csv are model-written and model-labelled. Their groups, forms
and languages are not those of scripts/contrast_rows.py. The model detects each post's language.
"""

from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.metrics import roc_auc_score

from polar_trainer.data.benchmarks import POLARIZATION
from polar_trainer.evaluation.score_tables import Grid, markdown
from polar_trainer.models.loading import load_model

POSTS = Path(__file__).with_name("mentions") / "check.csv"
HARMLESS = ("mention", "objection")


def mention_scores(model: Any, label: str = POLARIZATION) -> Grid:
    """The share of each kind that gets the label, and the AUC of hostile posts against the rest."""
    posts = pd.read_csv(POSTS)
    results = model.predict(posts["text"], "auto")
    posts["score"] = [result["scores"][label] for result in results]
    posts["flagged"] = [label in result["labels"] for result in results]
    by_language = {code: _measures(rows) for code, rows in posts.groupby("language")}
    table = pd.DataFrame(by_language).T
    table.loc["mean"] = table.mean()
    header = [f"{kind}s flagged" for kind in (*HARMLESS, "hostile post")]
    grid = [["", *header, *(f"AUC against {kind}s" for kind in HARMLESS)]]
    for name, row in zip(table.index, table.to_numpy(), strict=True):
        grid.append([name, *(f"{s:.0%}" for s in row[:3]), *(f"{a:.2f}" for a in row[3:])])
    return grid


def _measures(posts: pd.DataFrame) -> list[float]:
    shares = posts.groupby("kind")["flagged"].mean()[[*HARMLESS, "hostile"]]
    pairs = (posts[posts["kind"].isin([kind, "hostile"])] for kind in HARMLESS)
    return [*shares, *(roc_auc_score(pair["kind"] == "hostile", pair["score"]) for pair in pairs)]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the ready model")
    print(markdown(mention_scores(load_model(parser.parse_args().model, device="auto"))))
