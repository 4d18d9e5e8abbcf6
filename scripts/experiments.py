"""What the experiments share: a list of runs that can be stopped and resumed, and a page."""

import os
import shutil
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from modeling_polar.conventions import UNKNOWN
from polar_trainer import PolarError, train
from polar_trainer.data.columns import ReadOptions
from polar_trainer.data.corpus import label_matrix, label_names, read_corpus
from polar_trainer.data.sources import required_split
from polar_trainer.metrics.outcomes import HELD_OUT, Outcomes
from polar_trainer.metrics.score_tables import Grid, markdown
from polar_trainer.recipes.parser import load_recipe, parse_changes
from polar_trainer.runtime.files import atomic_write
from polar_trainer.runtime.fingerprint import fingerprint


@dataclass(frozen=True)
class Experiment:
    recipe: str
    settings: Mapping[str, Any]
    languages: Sequence[str] = ()


Part = Callable[[Namespace], dict[str, Grid]]


def main(parser: ArgumentParser, benchmark: str, parts: Mapping[str, Part]) -> int:
    """Run the parts, and write each one's tables to a Markdown file of its own."""
    add = parser.add_argument
    add("--data", default=benchmark, help=f"a folder, in place of downloading {benchmark}")
    add("--out", type=Path, default=Path("runs", benchmark), help="for the scores and the tables")
    add("--parts", nargs="+", choices=parts, default=list(parts), help="default: all")
    add("--jobs", type=int, default=1, help="how many runs share the cores at a time")
    add("--set", nargs="+", default=[], metavar="KEY=VALUE", help="change every run's recipe")
    args = parser.parse_args()
    try:
        for name in args.parts:
            tables = parts[name](args)
            page = "\n".join(f"## {title}\n\n{markdown(grid)}" for title, grid in tables.items())
            args.out.mkdir(parents=True, exist_ok=True)
            (args.out / f"{name}.md").write_text(page, encoding="utf-8")
            print(page)
    except (PolarError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    return 0


def run_all(experiments: Iterable[Experiment], args: Namespace) -> list[Outcomes]:
    """Each experiment's held-out scores, which are kept in place of its model."""
    changes = parse_changes(args.set)
    runs = [Experiment(e.recipe, {**e.settings, **changes}, e.languages) for e in experiments]
    files = [args.out / "scores" / f"{run_name(run, args)}.safetensors" for run in runs]
    waiting = {file: run for file, run in zip(files, runs, strict=True) if not file.exists()}
    arguments = [args.data] * len(waiting), waiting.values(), waiting.keys()
    if args.jobs == 1:
        list(map(_run, *arguments))
    else:
        threads = max(1, torch.get_num_threads() // args.jobs)
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
        with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
            list(pool.map(_run, *arguments))
    return [Outcomes.load(file) for file in files]


def split_frame(data: str, split: str) -> pd.DataFrame:
    """The rows' `id`, `text` and `language`, and each label, which is NaN if unknown."""
    corpus = read_corpus(required_split(data, split, ReadOptions()), ReadOptions())
    rows = pd.DataFrame({name: corpus[name][:] for name in ("id", "text", "language")})
    labels = label_matrix(corpus, names := label_names(corpus))
    rows[names] = np.where(labels == UNKNOWN, np.nan, labels)
    return rows


def on_sample(args: Namespace) -> Namespace:
    """With `data` cut to `rows` training rows of each language."""
    if not (file := args.out / f"sample-{args.rows}.parquet").exists():
        rows = split_frame(args.data, "train").sample(frac=1, random_state=0)
        with atomic_write(file) as temporary:
            rows.groupby("language").head(args.rows).to_parquet(temporary)
    return Namespace(**vars(args) | {"data": str(file)})


def run_name(run: Experiment, args: Namespace) -> str:
    """A name for all that the scores depend on, so that no other run is taken for this one."""
    inputs = args.data, load_recipe(run.recipe, run.settings), sorted(run.languages)
    return f"{run.recipe}-{fingerprint(*inputs)}"


def _run(data: str, run: Experiment, file: Path) -> None:
    print(f"{file}: {dict(run.settings)}", file=sys.stderr)
    folder = file.with_suffix("")
    train(data, run.recipe, out=folder, languages=run.languages, settings=run.settings)
    (folder / HELD_OUT).replace(file)
    shutil.rmtree(folder, ignore_errors=True)
