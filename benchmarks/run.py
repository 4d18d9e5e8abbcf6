"""polar-lda beside its peers: the same rows, whole processes, taken in turn for several rounds.

Stop it at any time. On the same machine, the same command goes on from there.
"""

import json
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from charts import plot, tables
from measuring import POLAR, machine, measured
from samples import LABELS, shuffled_rows

from polar_trainer.evaluation.f1 import score_report

HERE = Path(__file__).parent
PEERS = ("trainer", "setfit", "model2vec", "tf-idf")
PIPELINES = ("pipeline", "sorted-pipeline")
RECIPES = {"fast": "fast", "tuned": HERE / "tuned.yaml"}
CONTESTANTS = ("ready", "ready-fp32", "student", *PIPELINES, *RECIPES, *PEERS)


class Step(NamedTuple):
    work: str
    command: list[object]


def steps(name: str, args: Namespace) -> Iterator[Step]:
    """What a contestant does in one round. The last step writes `labelled.csv`."""
    rows, posts, out = (args.out / f"{own}.csv" for own in ("rows", "posts", "labelled"))
    model, peer = args.out / "model", [args.out / "peers/bin/python", HERE / "peers.py"]
    if name in PEERS:
        yield Step("train", [*peer, "train", name, rows, model])
        yield Step("label", [*peer, "label", name, posts, model, out])
    elif name in PIPELINES:
        yield Step("label", [*peer, "label", name, posts, args.out / "xlm-r", out])
    else:
        if name in RECIPES:
            yield Step("train", [POLAR, "train", rows, "--out", model, "--recipe", RECIPES[name]])
        flags: dict[str, list[object]] = {
            "ready": [],
            "ready-fp32": ["--precision", "fp32"],
            "student": ["--model", args.student or args.out / "student"],
        }
        own = flags.get(name, ["--model", model])
        yield Step("label", [POLAR, "predict", posts, "--out", out, *own])


def prepare(args: Namespace) -> None:
    """What is not timed: the peers' environment, and the models that are only started from."""
    python, names = args.out / "peers/bin/python", set(args.only)

    def once(name: str, *commands: list[object]) -> None:
        if not (done := args.out / f"{name}.done").exists():
            for command in commands:
                subprocess.run([*map(str, command)], check=True)
            done.touch()

    if names & {*PEERS, *PIPELINES}:
        torch = f"torch=={version('torch').partition('+')[0]}"
        once(
            "peers",
            [sys.executable, "-m", "venv", python.parents[1]],
            [python, "-m", "pip", "install", "--quiet", torch, "-r", HERE / "requirements.txt"],
        )
    if names & set(PIPELINES):
        once("xlm-r", [python, HERE / "peers.py", "xlm-r", args.out / "xlm-r", *LABELS])
    if "model2vec" in names:
        once("static", [python, HERE / "peers.py", "static", args.out / "static"])
    if "student" in names and not args.student:
        once("student", [POLAR, "distill", args.data, "--out", args.out / "student"])


def one_round(name: str, truth: pd.DataFrame, args: Namespace) -> dict[str, float]:
    for scratch in "model", "cache":
        shutil.rmtree(args.out / scratch, ignore_errors=True)
    figures, cache = dict[str, float](), {"POLAR_CACHE": str(args.out / "cache")}
    for work, command in steps(name, args):
        run = measured(command, args.out / f"{name}-{work}.log", cache)
        figures |= {f"{work}_{key}": value for key, value in run.items()}
    figures["posts_per_second"] = len(truth) / figures["label_seconds"]
    if name not in PIPELINES:
        called = pd.read_csv(args.out / "labelled.csv")[[f"pred_{label}" for label in LABELS]]
        scored = called, truth[LABELS], truth["language"]
        figures["macro_f1"] = score_report(*(own.to_numpy() for own in scored), LABELS)["macro_f1"]
    return figures


def main(args: Namespace) -> None:
    args.out.mkdir(parents=True, exist_ok=True)
    prepare(args)
    truth = shuffled_rows(args.data, args.split)[: args.posts]
    truth[["text", "language"]].to_csv(args.out / "posts.csv", index=False)
    shuffled_rows(args.data, "train")[: args.rows].to_csv(args.out / "rows.csv", index=False)

    setting = machine() | {"split": args.split, "posts": len(truth), "rows": args.rows}
    file = args.out / "runs.jsonl"
    runs = list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
    runs = [run for run in runs if run["setting"] == setting]
    for number in range(args.rounds):
        for name in args.only:
            if sum(run["name"] == name for run in runs) <= number:
                print(f"Round {number + 1}: {name}", file=sys.stderr)
                runs.append({"name": name, "setting": setting, **one_round(name, truth, args)})
                with file.open("a") as lines:
                    print(json.dumps(runs[-1]), file=lines)

    print(setting, tables(pd.DataFrame(runs)), sep="\n\n", flush=True)
    plot(pd.DataFrame(runs), args.out / "speed.png")
    subprocess.run([sys.executable, HERE / "limit.py", args.out / "posts.csv"], check=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", default="polar", help="a folder, in place of downloading POLAR")
    add("--out", type=Path, default=Path("runs/benchmarks"), help="for the peers, logs and results")
    add("--split", choices=("dev", "test"), default="dev", help="of the posts; tune on dev only")
    add("--posts", type=int, default=4000, help="how many are labelled")
    add("--rows", type=int, default=3000, help="how many are trained on")
    add("--rounds", type=int, default=3)
    add("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    add("--student", type=Path, help="of the ready model (default: one is distilled first)")
    main(parser.parse_args())
