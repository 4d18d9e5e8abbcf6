"""Train a ready model on POLAR, put its weights in the package, and write its card.

Run `blend_teachers.py` first, for the soft labels, and build the model `ready` before `small`. Stop
it at any time. The same command resumes from there, and `accelerate launch` can share its training
among several processes.
"""

import logging
import os
import sys
from argparse import ArgumentParser
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from bias_check import false_alarms
from contrast_rows import HATE_SETS, contrast_rows, romanised_rows
from experiments import split_frame
from mentions_check import hate_scores, mention_scores
from packing import pack

from modeling_polar import PolarConfig, PolarModel
from polar_trainer import evaluate, train
from polar_trainer.data.benchmarks import SUBTASKS
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.score_tables import Grid, markdown
from polar_trainer.metrics.significance import bootstrap, interval
from polar_trainer.ready import FOLDER, SMALL, SMALL_GRAPH, card_file
from polar_trainer.recipes.parser import load_recipe
from polar_trainer.saving.card import model_card
from polar_trainer.saving.folder import save_linked
from polar_trainer.scoring.evaluate import decisions_at_thresholds
from polar_trainer.scoring.loader import load_model

ENCODER, REVISION = "sentence-transformers/LaBSE", "836121a0533e5664b21c7aacc5d22951f2b8b25b"
RECIPE = Path(__file__).with_name("ready.yaml")
# With these the same, both models get the same n-grams, which are then stored once.
SHARED = {"seed", "normalize", "not_annotated", "folds", "soft_weight"}
# How often an epoch shows each contrasting row, but for those of the large English and German sets.
REPEATS = 2
MAX_BYTES = 45_000_000
OWN = {
    "ready": """\
`polar predict posts.csv` runs it, and `polar_trainer.load_ready_model().save_pretrained(folder)`
writes the folder that is used below. It has ten layers of LaBSE, and training it took 2.9 hours of
one processor core. Its three teachers took 5.3 more.""",
    "small": """\
`polar predict posts.csv --model small` runs it with no download, and
`polar_trainer.load_ready_model("small").save_pretrained(folder)` writes the folder that is used
below. It has four layers of multilingual MiniLM, and training it took 1.3 hours of one processor
core. It shares its teachers and its n-grams with [the ready model](ready.md).""",
}
ABOUT = """\
Whether a post is polarized, over what, and in what manner: the 12 labels of the POLAR benchmark, in
22 languages. **For non-commercial use only.** It comes with polar-lda, where
{own}

Italian's `political` and `other` were not annotated in its training rows, and neither were the last
six labels in Italian, Burmese, Polish and Russian. It learned those from the other languages.

A post gets a type or a manner only if it gets `polarization`. The model was also taught, with
contrasting posts, that naming a group or objecting to hate is not polarization.
[It still errs on those](#mentions-and-objections)."""
MORE = """\
## The three subtasks

The official macro-F1 on POLAR's test set, with a 95% bootstrap interval over rows.

{}
## Mentions and objections

How often `polarization` is given to 1,116 model-written posts, most of which name a group, with the
language identified. No contrasting row in training has their groups. The same kind of writer made
both, and some forms are in both, so the figures flatter the model. One language has too few posts
for a rate of its own.

{}
The next table has the AUC of `polarization` on test rows that people wrote and labelled as hate.

{}
## False alarms on neutral mentions

The share of harmless sentences, such as "Several teachers came to the meeting", that get any label
when they name a group. Each cell has eight model-written sentences, from `scripts/bias_check.yaml`.

{}"""


def extra_rows(data: str, sources: Path | None) -> pd.DataFrame:
    """The contrasting rows, and romanised copies. A copy is held out with the row of its `id`."""
    contrasting = contrast_rows(sources)
    contrasting = pd.concat([contrasting, romanised_rows(contrasting)])
    repeats = np.where(contrasting["id"].str.startswith(tuple(HATE_SETS)), 1, REPEATS)
    repeated = contrasting.iloc[np.arange(len(contrasting)).repeat(repeats)]
    return pd.concat([repeated, romanised_rows(split_frame(data, "train"))])


def train_model(name: str, data: str, sources: Path | None, soft_labels: Path, out: Path) -> None:
    settings = {"soft_labels_file": str(soft_labels)}
    if name == "small":
        settings |= load_recipe(RECIPE, {}).model_dump(include=SHARED)
    recipe, extra = RECIPE.with_stem(name), extra_rows(data, sources)
    train(data, recipe, out=out, extra=extra, group_column="id", settings=settings)


def decided_alone(test: Outcomes, config: PolarConfig) -> Outcomes:
    """As `evaluate --subtask` decides, with no rule between the labels."""
    (unruled := copy(config)).drop_rules()
    return replace(test, decisions=decisions_at_thresholds(unruled, test.scores, test.languages))


def subtask_scores(test: Outcomes) -> Grid:
    cells: dict[str, list[str]] = {}
    for subtask, labels in SUBTASKS.items():
        outcomes = test.of_labels(list(labels))
        outcomes = outcomes.with_both_classes() if subtask == 1 else outcomes
        [draws], report = bootstrap([outcomes]), outcomes.report()
        rows = [
            *zip(report["languages"].items(), draws, strict=True),
            (("mean", report), draws.mean(0)),
        ]
        for (name, scores), drawn in rows:
            low, high = interval(drawn)
            cell = f"{scores['macro_f1']:.3f} [{low:.3f}, {high:.3f}]"
            cells.setdefault(name, [""] * len(SUBTASKS))[subtask - 1] = cell
    return [
        ["", *(f"subtask {n}" for n in SUBTASKS)],
        *([name, *row] for name, row in cells.items()),
    ]


def package(model: PolarModel, folder: Path) -> None:
    if folder == SMALL:
        pack(model, SMALL, SMALL_GRAPH)
    else:
        save_linked(model, FOLDER, ENCODER, REVISION)
    if (size := sum(file.stat().st_size for file in folder.glob("*.safetensors"))) > MAX_BYTES:
        sys.exit(f"{size:,} bytes of weights are too many to commit: the limit is {MAX_BYTES:,}.")


def write_card(name: str, folder: Path, test: Outcomes, sources: Path | None) -> None:
    """The checks run in the precision that `polar predict` chooses."""
    card_file(folder).touch()
    model, quick = load_model(folder), load_model(folder, "auto")
    checks = mention_scores(quick), hate_scores(quick, sources), false_alarms(quick)
    more = MORE.format(*map(markdown, (subtask_scores(decided_alone(test, model.config)), *checks)))
    about = ABOUT.format(own=OWN[name])
    card = model_card(model, test.report(), "test", f"polar-lda's {name} model", about, more)
    card_file(folder).write_text(card, "utf-8")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("name", choices=("ready", "small"))
    add("--data", default="polar", help="a folder, in place of downloading POLAR")
    add("--out", type=Path, help="for the whole model (default: runs/NAME)")
    add("--sources", type=Path, help="a folder with a clone of each source, by its name")
    add("--soft-labels", type=Path, default=Path("runs/teachers/soft-labels.parquet"))
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("polar_trainer").setLevel(logging.INFO)

    out, folder = args.out or Path("runs", args.name), SMALL if args.name == "small" else FOLDER
    scores = out / "test.safetensors"
    if not (out / "config.json").exists():
        scores.unlink(missing_ok=True)
        train_model(args.name, args.data, args.sources, args.soft_labels, out)
    if os.environ.get("RANK", "0") != "0":
        sys.exit()
    if not scores.exists():
        package(load_model(out), folder)
        evaluate(args.data, folder, precision="auto", save=scores)
    write_card(args.name, folder, Outcomes.load(scores), args.sources)
