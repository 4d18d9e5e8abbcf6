"""polar-lda beside its peers: the same rows, whole processes, taken in turn for several rounds.

Stop it at any time. On the same machine, the same command resumes from there.
"""

import json
import os
import shutil
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from charts import plot, tables
from measuring import POLAR, machine, measured
from samples import LABELS, macro_f1, shuffled_rows

HERE = Path(__file__).parent
PEERS = ("trainer", "setfit", "model2vec", "tf-idf")
PIPELINES = ("int8-peer", "pipeline", "sorted-pipeline", "onnx-runtime")
RECIPES = {"fast": "fast", "tuned": HERE / "tuned.yaml"}
READY = {"ready": [], "small": ["--model", "small"]}
READY |= {f"ready-{precision}": ["--precision", precision] for precision in ("bf16", "fp32")}
CONTESTANTS = (*READY, "ready-in-python", *PIPELINES, *RECIPES, *PEERS)
IN_PYTHON = """import sys, pandas, polar_trainer
posts = pandas.read_csv(sys.argv[1])
answers = polar_trainer.load_ready_model(precision="auto").predict(posts)
for label in answers[0]["scores"]:
    posts[f"pred_{label}"] = [int(label in answer["labels"]) for answer in answers]
posts.to_csv(sys.argv[2], index=False)"""
# The int8 peer's batch size is chosen on this many dev posts.
BATCH_POSTS = 1000
# Their times are comparable only if ours scores as well on dev.
SCORED_ON_DEV = ("tuned", "trainer")


def training(name: str, args: Namespace) -> list[object]:
    rows, model = args.out / "rows.csv", args.out / "model"
    if name in PEERS:
        return [args.out / "peers/bin/python", HERE / "peers.py", "train", name, rows, model]
    return [POLAR, "train", rows, "--out", model, "--recipe", RECIPES[name]]


def labeller(name: str, posts: Path, args: Namespace) -> list[object]:
    model, out = args.out / ("xlm-r" if name in PIPELINES else "model"), args.out / "labelled.csv"
    if name == "ready-in-python":
        return [sys.executable, "-c", IN_PYTHON, posts, out]
    if name in (*PEERS, *PIPELINES):
        python = args.out / "peers/bin/python" if name in PEERS else sys.executable
        return [python, HERE / "peers.py", "label", name, posts, model, out]
    return [POLAR, "predict", posts, "--out", out, *READY.get(name, ["--model", model])]


def prepare(args: Namespace) -> None:
    """What is not timed: the peers' environment, and the models that are only started from."""
    python, names = args.out / "peers/bin/python", set(args.only)

    def once(name: str, *commands: list[object]) -> None:
        if not (done := args.out / f"{name}.done").exists():
            for command in commands:
                subprocess.run([*map(str, command)], check=True)
            done.touch()

    if names & set(PEERS):
        torch = f"torch=={version('torch').partition('+')[0]}"
        once(
            "peers",
            [sys.executable, "-m", "venv", python.parents[1]],
            [python, "-m", "pip", "install", "--quiet", torch, "-r", HERE / "requirements.txt"],
        )
    if names & set(PIPELINES):
        once("xlm-r", [sys.executable, HERE / "peers.py", "xlm-r", args.out / "xlm-r", *LABELS])
    if args.avx2:
        once("avx2", ["cc", "-shared", "-fPIC", HERE / "avx2_only.c", "-o", args.out / "avx2.so"])
    if "model2vec" in names:
        once("static", [python, HERE / "peers.py", "static", args.out / "static"])


def variables(args: Namespace, cache: str = "converted") -> dict[str, str]:
    preloaded = {"LD_PRELOAD": str((args.out / "avx2.so").resolve())} if args.avx2 else {}
    return {"POLAR_CACHE": str(args.out / cache)} | preloaded


def untimed(args: Namespace, script: str, *arguments: object) -> None:
    command = [sys.executable, HERE / script, *arguments, args.out / "xlm-r"]
    subprocess.run([*map(str, command)], check=True, env=os.environ | variables(args))


def one_round(name: str, truths: dict[str, pd.DataFrame], args: Namespace) -> dict[str, float]:
    for scratch in "model", "cache":
        shutil.rmtree(args.out / scratch, ignore_errors=True)
    # The ready model stays converted from round to round, and no encoder state is kept.
    environment = variables(args, "converted" if "ready" in name or name in READY else "cache")

    def timed(work: str, command: list[object]) -> dict[str, float]:
        run = measured(command, args.out / f"{name}-{work}.log", environment)
        return {f"{work}_{key}": value for key, value in run.items()}

    figures = timed("train", training(name, args)) if name in (*RECIPES, *PEERS) else {}
    # The first use converts a model, and brings its files into memory.
    timed("first", labeller(name, args.out / "one.csv", args))
    figures |= timed("one", labeller(name, args.out / "one.csv", args))
    if name == "ready":
        figures |= timed("import", [sys.executable, "-c", "from transformers import BertModel"])
    figures |= timed("label", labeller(name, args.out / f"{args.split}.csv", args))
    figures["posts_per_second"] = len(truths[args.split]) / figures["label_seconds"]
    if name not in PIPELINES:
        figures["macro_f1"] = macro_f1(args.out / "labelled.csv", truths[args.split])
    if name in SCORED_ON_DEV and args.split != "dev":
        timed("dev", labeller(name, args.out / "dev.csv", args))
        figures["dev_macro_f1"] = macro_f1(args.out / "labelled.csv", truths["dev"])
    return figures


def main(args: Namespace) -> None:
    args.out.mkdir(parents=True, exist_ok=True)
    prepare(args)
    truths = {split: shuffled_rows(args.data, split)[: args.posts] for split in ("dev", args.split)}
    for split, truth in truths.items():
        truth[["text", "language"]].to_csv(args.out / f"{split}.csv", index=False)
    truths["dev"][["text"]][:1].to_csv(args.out / "one.csv", index=False)
    shuffled_rows(args.data, "train")[: args.rows].to_csv(args.out / "rows.csv", index=False)

    posts = len(truths[args.split])
    setting = machine() | {"split": args.split, "posts": posts, "rows": args.rows}
    setting |= {"features": ["avx2"]} if args.avx2 else {}
    file = args.out / "runs.jsonl"
    runs = list(map(json.loads, file.read_text().splitlines())) if file.exists() else []
    runs = [run for run in runs if run["setting"] == setting]
    if "int8-peer" in args.only:
        truths["dev"][["text"]][:BATCH_POSTS].to_csv(args.out / "some.csv", index=False)
        untimed(args, "peers.py", "batch", args.out / "some.csv")
    for number in range(args.rounds):
        for name in args.only:
            if sum(run["name"] == name for run in runs) <= number:
                print(f"Round {number + 1}: {name}", file=sys.stderr)
                runs.append({"name": name, "setting": setting, **one_round(name, truths, args)})
                with file.open("a") as lines:
                    print(json.dumps(runs[-1]), file=lines)

    print(setting, tables(pd.DataFrame(runs)), sep="\n\n", flush=True)
    if {"ready", "int8-peer"} <= set(args.only):
        untimed(args, "engine_limits.py", args.out / f"{args.split}.csv")
    plot(pd.DataFrame(runs), args.out / "speed.png")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", default="polar", help="a folder, in place of downloading POLAR")
    add("--out", type=Path, default=Path("runs/benchmarks"), help="for the peers, logs and results")
    add("--split", choices=("dev", "test"), default="dev", help="of the posts; tune on dev only")
    add("--posts", type=int, default=4000, help="how many are labelled")
    add("--rows", type=int, default=3000, help="how many are trained on")
    add("--avx2", action="store_true", help="hide the processor's later features; needs Linux")
    add("--rounds", type=int, default=3)
    add("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    main(parser.parse_args())
