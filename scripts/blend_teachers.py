"""Blend the teachers' held-out scores with character n-grams, into soft labels for POLAR's rows.

It prints the out-of-fold macro-F1 of each teacher that has all its folds, and of the blend. The
file that it writes is for a recipe's `soft_labels_file`.
"""

from argparse import ArgumentParser
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from experiments import split_frame

from modeling_polar import PolarConfig
from polar_trainer import train
from polar_trainer.data.benchmarks import POLARIZATION, SUBTASKS
from polar_trainer.metrics.member_scores import MemberScores
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.rule import RuleSettings, cross_fitted
from polar_trainer.metrics.score_tables import markdown
from polar_trainer.recipes.parser import load_recipe

TEACHERS = Path(__file__).with_name("teachers")


def ngram_outcomes(rows: pd.DataFrame, folder: Path) -> Outcomes:
    if not (folder / "config.json").exists():
        shared = load_recipe(TEACHERS / "common.yaml", {})
        settings = shared.model_dump(include={"normalize", "not_annotated"})
        train(rows, out=folder, settings=settings | {"members": {"characters": {"lexical": True}}})
    return Outcomes.load(folder)


def teacher_scores(ids: pd.Series, labels: list[str]) -> dict[str, np.ndarray]:
    scores = {}
    for name in sorted({file.stem.rpartition("-")[0] for file in TEACHERS.glob("*.parquet")}):
        table = pd.concat(map(pd.read_parquet, TEACHERS.glob(f"{name}-*.parquet")))
        if ids.isin(table["id"]).all():
            table = table.drop_duplicates("id").set_index("id")
            scores[name] = table.loc[ids, labels].to_numpy(float)
    return scores


def blended(members: dict[str, np.ndarray], rows: Outcomes) -> Outcomes:
    """The rows with the scores and decisions of a blend that was fitted without their fold."""
    codes, ids = np.unique(rows.languages, return_inverse=True)
    heads = [{"member": name} for name in members]
    config = PolarConfig(labels=rows.labels, languages=[*codes], heads=heads, combine="blend")
    # In 16 bits, a score may have been rounded to 0 or 1.
    tables = np.stack([*members.values()]).clip(1e-6, 1 - 2e-4)
    given = MemberScores(tables, tables, np.ones(len(ids), bool), rows.references, ids, rows.folds)
    scores, decisions = cross_fitted(config, given, RuleSettings(both_classes=(POLARIZATION,)))
    return replace(rows, scores=scores, decisions=decisions)


def subtask_cells(rows: Outcomes) -> list[str]:
    first, *others = (rows.of_labels([*labels]) for labels in SUBTASKS.values())
    return [f"{part.report()['macro_f1']:.3f}" for part in (first.with_both_classes(), *others)]


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--out", type=Path, default=Path("runs/teachers"))
    args = parser.parse_args()

    frame = split_frame(args.data, "train")
    held_out = ngram_outcomes(frame, args.out / "ngrams")
    every = {"n-grams": held_out.scores, **teacher_scores(frame["id"], held_out.labels)}
    results = {name: blended({name: scores}, held_out) for name, scores in every.items()}
    results["blend"] = blended(every, held_out)
    soft = pd.DataFrame(results["blend"].scores, columns=held_out.labels).add_prefix("score_")
    frame[["text"]].join(soft).to_parquet(args.out / "soft-labels.parquet")
    grid = [[name, *subtask_cells(rows)] for name, rows in results.items()]
    print(markdown([["Out of fold", *(f"subtask {n}" for n in SUBTASKS)], *grid]))
