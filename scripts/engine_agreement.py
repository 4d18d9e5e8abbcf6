"""How far int8 moves a model's results from those in fp32, on POLAR's dev rows.

Stop it at any time. The same command resumes from there.
"""

import sys
from argparse import ArgumentParser, Namespace

import numpy as np
from experiments import main
from packing import WEIGHT_LEVELS

from polar_trainer import evaluate
from polar_trainer.metrics.outcomes import Outcomes
from polar_trainer.metrics.score_tables import Grid
from polar_trainer.scoring.converted_models import weight_levels


def on_dev(args: Namespace) -> dict[str, Grid]:
    levels = WEIGHT_LEVELS if args.model == "small" else weight_levels()
    int8 = f"int8, weights of {levels.bit_length() + 1} bits"
    grid = [["", "macro-F1", "score moves: mean", "most", "decisions changed", "posts changed"]]
    runs = []
    for name, precision in {"fp32": "fp32", int8: "int8"}.items():
        if not (file := args.out / f"{name}.safetensors").exists():
            evaluate(args.data, args.model, split="dev", precision=precision, save=file)
        runs.append(run := Outcomes.load(file))
        moves, changed = np.abs(run.scores - runs[0].scores), run.decisions != runs[0].decisions
        figures = f"{run.report()['macro_f1']:.4f}", f"{moves.mean():.4f}", f"{moves.max():.3f}"
        grid.append([name, *figures, f"{changed.mean():.2%}", f"{changed.any(1).mean():.1%}"])
    return {"On dev": grid}


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: the ready model")
    sys.exit(main(parser, "polar", {"dev": on_dev}))
