"""POLAR-LDA's experiments: the system on test with its analyses, and the ablation with controls.

Stop it at any time. The same command resumes from there.
"""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from experiments import Experiment, main, on_sample, run_all, run_name, split_frame
from sklearn.metrics import average_precision_score
from transformers.models.deberta_v2.modeling_deberta_v2 import DisentangledSelfAttention

from polar_trainer import PolarError, evaluate, train
from polar_trainer.data.benchmarks import SUBTASKS
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.score_tables import Grid, with_interval
from polar_trainer.metrics.significance import DRAWS, bootstrap, interval, paired_rows
from polar_trainer.metrics.thresholds import fit_thresholds
from polar_trainer.recipes.parser import parse_changes
from polar_trainer.reports.run_analysis import analyse
from polar_trainer.reports.run_markdown import sections, write_page

TEST_SCORES = "test.safetensors"
TRAIN_ROWS_PER_DEV_ROW = 5
# Every row of the ablation sees each text equally often, so that only what it names differs.
SCHEDULE = {"folds": 2, "epochs": 3, "batch_size": 64, "patience": None}
ONE_MODEL: dict[str, Any] = {"members": {"all": {}}}
# Each row's changes to the recipe, and the row that it is compared with.
ABLATION: dict[str, tuple[dict[str, Any], str | None]] = {
    "BCE, linear head": (ONE_MODEL | {"head": "linear", "loss": "bce"}, None),
    "+ asymmetric loss": (ONE_MODEL | {"head": "linear"}, "BCE, linear head"),
    "+ network": (ONE_MODEL, "+ asymmetric loss"),
    "+ groups": ({}, "+ network"),
    "no graph": (ONE_MODEL | {"graph": "none"}, "+ network"),
    "one global graph": (ONE_MODEL | {"graph_languages": "pooled"}, "+ network"),
    "shuffled graphs": (ONE_MODEL | {"graph_languages": "shuffled"}, "+ network"),
    "all rows": (ONE_MODEL | {"only_rows_with": None}, "+ network"),
}
# The tuned member of `best`, alone and cut short. It trains on half the rows, and scores the rest.
TUNED = {"members": {"main": {}}, "combine": "mean", "folds": 2, "layers": 10, "min_steps": 0}
TUNED_ABLATION = {
    "BCE, no graph": {"loss": "bce", "graph": "none"},
    "+ asymmetric loss": {"loss": "asymmetric", "graph": "none"},
    "+ graph": {"loss": "asymmetric", "graph": "weighted"},
}


def system(args: Namespace) -> dict[str, Grid]:
    """Tables 1, 3 and 5, and Figure 2."""
    model = _tested(Experiment(args.recipe, parse_changes(args.set)), args, args.data)
    findings = analyse(Outcomes.load(model / TEST_SCORES), Outcomes.load(model).training())
    write_page(findings, args.out / f"{args.recipe}-analysis")
    return sections(findings)


def sampled_system(args: Namespace) -> dict[str, Grid]:
    """The system beside `fast`, both trained on a sample and scored on all of test."""
    runs = Experiment(args.recipe, parse_changes(args.set)), Experiment("fast", {})
    dev = split_frame(args.data, "dev").sample(frac=1, random_state=0)
    dev = dev.groupby("language").head(max(args.rows // TRAIN_ROWS_PER_DEV_ROW, 1))
    with only_reached_positions():
        models = [_tested(run, on_sample(args), args.data, dev) for run in runs]
    tested = paired_rows({model.name: Outcomes.load(model / TEST_SCORES) for model in models})
    with_type = (tested[0].references == 1).any(axis=1)
    tables = {}
    for title, rows in {"All rows": np.ones_like(with_type), "Rows with a type": with_type}.items():
        narrowed = [outcomes.rows(rows) for outcomes in tested]
        grid = [["", "macro-F1 [95%]", "average precision"]]
        for run, outcomes, draws in zip(runs, narrowed, bootstrap(narrowed), strict=True):
            low, high = interval(draws.mean(axis=0))
            score = f"{outcomes.report()['macro_f1']:.3f} [{low:.3f}, {high:.3f}]"
            grid.append([run.recipe, score, f"{_average_precision(outcomes):.3f}"])
        tables[title] = grid
    return tables


def _tested(run: Experiment, args: Namespace, test: str, dev: pd.DataFrame | None = None) -> Path:
    """The folder of the trained model, which holds its scores on the test split of `test`."""
    model = args.out / run_name(run, args)
    if not (model / "config.json").exists():
        train(args.data, run.recipe, out=model, dev=dev, settings=run.settings)
    if not (model / TEST_SCORES).exists():
        evaluate(test, model, precision="auto", save=model / TEST_SCORES)
    return model


def only_reached_positions() -> AbstractContextManager[object]:
    """DeBERTa projects all 512 relative positions in each layer, and copies them for each text.

    A batch of posts reaches few of them, so leaving out the rest changes only the time.
    """
    whole = DisentangledSelfAttention.disentangled_attention_bias

    def reached(self: Any, query: Any, key: Any, distances: Any, table: Any, scale: int) -> Any:
        middle = self.pos_ebd_size
        self.pos_ebd_size = span = min(middle, query.size(-2))
        try:
            return whole(self, query, key, distances, table[middle - span : middle + span], scale)
        finally:
            self.pos_ebd_size = middle

    return patch.object(DisentangledSelfAttention, "disentangled_attention_bias", reached)


def ablation(args: Namespace) -> dict[str, Grid]:
    """Table 4, out of fold."""
    if parse_changes(args.set).get("folds") == 1:
        raise PolarError("The ablation fits thresholds on other folds, so it needs at least two.")
    experiments = [
        Experiment(args.recipe, SCHEDULE | changes | {"seed": seed})
        for seed, (changes, _) in product(range(args.seeds), ABLATION.values())
    ]
    runs = [outcomes.out_of_fold() for outcomes in run_all(experiments, args)]
    polarized = [run.rows((run.references == 1).any(axis=1)) for run in runs]
    return {
        "At threshold 0.5": _table(runs, args.seeds),
        "At thresholds fitted out of fold": _table(list(map(refitted, runs)), args.seeds),
        "At threshold 0.5, scored only on rows that have a type": _table(polarized, args.seeds),
    }


def tuned_ablation(args: Namespace) -> dict[str, Grid]:
    """Table 4's loss and graph with tuned upper layers, on a sample of each language's rows."""
    experiments = [
        Experiment("best", TUNED | changes | {"seed": seed})
        for seed, changes in product(range(args.seeds), TUNED_ABLATION.values())
    ]
    runs = [outcomes.out_of_fold() for outcomes in run_all(experiments, on_sample(args))]
    grid = [["", "macro-F1", "range of seeds", "average precision", "range of seeds"]]
    tables = {}
    for title, labels in {"All labels": runs[0].labels, "Subtask 2": SUBTASKS[2]}.items():
        narrowed = [run.of_labels([name for name in run.labels if name in labels]) for run in runs]
        measures = [[run.report()["macro_f1"], _average_precision(run)] for run in narrowed]
        by_row = np.reshape(measures, (args.seeds, -1, 2)).transpose(1, 2, 0)
        tables[title] = grid + [
            [name, *(cell for seeds in row for cell in (f"{seeds.mean():.3f}", _range(seeds)))]
            for name, row in zip(TUNED_ABLATION, by_row, strict=True)
        ]
    return tables


def _average_precision(run: Outcomes) -> float:
    """The mean over each language's labels that have a positive row."""
    areas = []
    for rows in (run.languages == language for language in np.unique(run.languages)):
        pairs = zip(run.references[rows].T, run.scores[rows].T, strict=True)
        areas += [average_precision_score(t[t >= 0], s[t >= 0]) for t, s in pairs if 1 in t]
    return float(np.mean(areas))


def _range(scores: np.ndarray) -> str:
    return f"{scores.min():.3f}–{scores.max():.3f}"


def refitted(run: Outcomes) -> Outcomes:
    """Each fold decided by thresholds that were fitted on the other folds of its language."""
    decisions = np.zeros_like(run.decisions)
    for language, fold in product(np.unique(run.languages), np.unique(run.folds)):
        in_language = run.languages == language
        fitting, decided = in_language & (run.folds != fold), in_language & (run.folds == fold)
        thresholds = fit_thresholds(run.scores[fitting], run.references[fitting])
        decisions[decided] = run.scores[decided] >= np.nan_to_num(thresholds, nan=0.5)
    return replace(run, decisions=decisions)


def _table(runs: list[Outcomes], seeds: int) -> Grid:
    """A draw of an interval resamples the rows of each language, and the seeds."""
    shape = seeds, len(ABLATION)
    scores = np.reshape([run.report()["macro_f1"] for run in runs], shape)
    by_seed = bootstrap(runs).mean(axis=1).reshape(*shape, DRAWS)
    chosen = np.random.default_rng(0).integers(seeds, size=(seeds, 1, DRAWS))
    draws = np.take_along_axis(by_seed, chosen, axis=0).mean(axis=0)

    grid = [["", "macro-F1", "range of seeds", "against", "difference [95%]"]]
    for row, (name, (_, against)) in enumerate(ABLATION.items()):
        row_scores, difference = scores[:, row], ""
        if against:
            other = list(ABLATION).index(against)
            gain = row_scores.mean() - scores[:, other].mean()
            difference = with_interval(gain, interval(draws[row] - draws[other]))
        spread = _range(row_scores)
        grid.append([name, f"{row_scores.mean():.3f}", spread, against or "", difference])
    return grid


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument(
        "--recipe",
        choices=("polar-lda-frozen", "polar-lda"),
        default="polar-lda-frozen",
        help="polar-lda is the paper's own scale, and needs a GPU",
    )
    parser.add_argument("--seeds", type=int, default=3, help="of the ablations")
    parser.add_argument("--rows", type=int, default=500, help="of each language, in a sample")
    parts = {"system": system, "ablation": ablation, "tuned": tuned_ablation}
    parts |= {"sampled": sampled_system}
    sys.exit(main(parser, "polar", parts))
