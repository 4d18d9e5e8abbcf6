"""Train the ready model on POLAR, put its own weights in the package, and write its card.

Run `blend_teachers.py` first, for the soft labels. Stop it at any time. The same command resumes
from there, and `accelerate launch` can share its training among several processes.
"""

import logging
import os
import sys
from argparse import ArgumentParser
from pathlib import Path

import numpy as np
import pandas as pd
from bias_check import false_alarms
from contrast_rows import HATE_SETS, contrast_rows, romanised_rows
from experiments import training_frame
from mentions_check import hate_scores, mention_scores
from transformers.utils import SAFE_WEIGHTS_NAME

from polar_trainer import evaluate, train
from polar_trainer.data.benchmarks import SUBTASKS
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.score_tables import Grid, markdown
from polar_trainer.metrics.significance import bootstrap, interval
from polar_trainer.ready import FOLDER, card_file
from polar_trainer.saving.card import model_card
from polar_trainer.saving.folder import save_linked
from polar_trainer.scoring.loader import load_model

ENCODER, REVISION = "sentence-transformers/LaBSE", "836121a0533e5664b21c7aacc5d22951f2b8b25b"
RECIPE = Path(__file__).with_name("ready.yaml")
# How often an epoch shows each contrasting row, but for those of the large English and German sets.
REPEATS = 2
MAX_BYTES = 45_000_000
TITLE = "polar-lda's ready model"
ABOUT = """\
Whether a post is polarized, over what, and in what manner: the 12 labels of the POLAR benchmark, in
22 languages. **For non-commercial use only.** It comes with polar-lda, where
`polar predict posts.csv` runs it, and `polar_trainer.load_ready_model().save_pretrained(folder)`
writes the folder that is used below.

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
language identified. No contrasting row in training has their groups or forms. One language has too
few posts for a rate of its own.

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
    return pd.concat([repeated, romanised_rows(training_frame(data))])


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


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--out", type=Path, default=Path("runs/ready"), help="for the whole model")
    parser.add_argument(
        "--sources", type=Path, help="a folder with a clone of each source, by its name"
    )
    parser.add_argument(
        "--soft-labels", type=Path, default=Path("runs/teachers/soft-labels.parquet")
    )
    args = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("polar_trainer").setLevel(logging.INFO)

    scores = args.out / "test.safetensors"
    if not (args.out / "config.json").exists():
        scores.unlink(missing_ok=True)
        train(
            args.data,
            RECIPE,
            out=args.out,
            extra=extra_rows(args.data, args.sources),
            group_column="id",
            settings={"soft_labels_file": str(args.soft_labels)},
        )
    if os.environ.get("RANK", "0") != "0":
        sys.exit()
    save_linked(load_model(args.out), FOLDER, ENCODER, REVISION)
    if (size := (FOLDER / SAFE_WEIGHTS_NAME).stat().st_size) > MAX_BYTES:
        sys.exit(f"{size:,} bytes of weights are too many to commit: the limit is {MAX_BYTES:,}.")

    if not scores.exists():
        evaluate(args.data, FOLDER, precision="auto", save=scores)
    model, test = load_model(FOLDER), Outcomes.load(scores)
    checks = mention_scores(model), hate_scores(model, args.sources), false_alarms(model)
    tables = subtask_scores(test), *checks
    more = MORE.format(*map(markdown, tables))
    card_file().write_text(model_card(model, test.report(), "test", TITLE, ABOUT, more), "utf-8")
