"""Refit a model's thresholds on your own labelled rows, with no training."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..runtime.terminal import say
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help="a few hundred labelled rows: a file, or a folder's dev split")
    add("more_files", type=Path, nargs="*", default=[], metavar="FILE", help="such as each coder's")
    add("--model", metavar="DIR|HUB_ID", help="or small (default: the ready model)")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for the calibrated copy")
    goal = parser.add_mutually_exclusive_group().add_argument
    goal(
        "--min-precision",
        type=options.probability,
        metavar="P",
        help="the most recall at this precision",
    )
    goal(
        "--min-recall",
        type=options.probability,
        metavar="R",
        help="the most precision at this recall",
    )
    options.add_language(parser)
    options.add_device(parser)
    options.add_list(parser, "--labels", "LABEL", "the labels, or the one column that lists them")
    options.add_cut(parser)
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from dataclasses import replace

    import numpy as np

    from ..metrics.recalibrate import Goal
    from ..training.calibrate import calibrate
    from .display import print_grid

    goal = Goal(args.min_precision, args.min_recall)
    read_options = options.read_options(args, args.labels)
    data = [Path(args.data), *args.more_files] if args.more_files else args.data
    runs = calibrate(data, args.model, args.out, goal, read_options, args.language, args.device)
    together = (replace(run, languages=np.full(len(run.keys), "all")) for run in runs)
    before, after = (run.report()["languages"]["all"]["labels"] for run in together)
    grid = [["", "positives", "precision", "recall", "F1"]]
    for label, old in before.items():
        changes = [
            f"{old[key]:.2f} → {after[label][key]:.2f}" for key in ("precision", "recall", "f1")
        ]
        grid.append([label, str(old["support"]), *changes])
    print_grid(grid)
    say(f"\nThe new figures are cross-validated. The model is in {args.out}")
