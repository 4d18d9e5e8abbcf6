"""Label each file of a folder on a running Ray cluster. Run it again to do those that are missing.

Every machine must see both folders, and the model's, at the same paths. Any other flag goes to
polar predict, as in: --text-column body
"""

import io
import json
import sys
from argparse import ArgumentParser, Namespace
from collections import defaultdict
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any
from unittest.mock import patch

from polar_trainer import PolarError
from polar_trainer.cli import main as polar
from polar_trainer.data.tables.archives import folder_files
from polar_trainer.data.tables.formats import format_of, labelled_format
from polar_trainer.data.tables.table import listed
from polar_trainer.runtime.files import atomic_write
from polar_trainer.runtime.progress import progress_bar
from polar_trainer.scoring import loader
from polar_trainer.scoring.batch_labeller import kept_model

FLAGS = ".predict-flags"


def label(shard: Path, out: Path, flags: list[str]) -> str | None:
    """On a worker. It returns why it failed. `out` appears only whole, and a retry resumes it."""
    keeping = patch.object(loader, "load_model", kept_model)
    with keeping, redirect_stderr(messages := io.StringIO()):
        try:
            code: Any = polar(["predict", str(shard), "--out", str(out), *flags])
        except SystemExit as stop:
            code = stop.code
    return "\n".join(messages.getvalue().splitlines()[-2:]) if code else None


def outputs(shards: Path, out: Path) -> dict[Path, Path]:
    """Each shard's has the same name, and one more suffix if its format cannot be written."""
    if not shards.is_dir():
        raise PolarError(f"There is no folder {shards}.")
    if out.is_relative_to(shards):
        raise PolarError(f"{out} lies within the shards' folder.\nGive an --out beside it.")
    files, others = folder_files(shards)
    if others:
        print(f"These are no tables, and are left out: {listed(others)}", file=sys.stderr)
    named = {}
    for name, file in files.items():
        suffix = labelled_format(file)
        named[file] = out / (name if suffix == format_of(file) else name + suffix)
    return named


def missing_outputs(shards: Path, out: Path, flags: list[str]) -> dict[Path, Path]:
    """Finished shards are kept, so the rest must be labelled with the same flags."""
    every, file = outputs(shards, out), out / FLAGS
    missing = {shard: output for shard, output in every.items() if not output.exists()}
    is_begun = len(missing) < len(every) and file.exists()
    if is_begun and (earlier := json.loads(file.read_bytes())) != flags:
        raise PolarError(
            f"The shards in {out} were labelled with: {' '.join(earlier) or 'no flags'}\n"
            "Give the same again, or another --out."
        )
    with atomic_write(file) as temporary:
        temporary.write_text(json.dumps(flags))
    print(f"{len(missing)} of {len(every)} shards are still to label.", file=sys.stderr)
    return missing


def label_on_cluster(waiting: dict[Path, Path], flags: list[str], args: Namespace) -> None:
    import ray

    try:
        ray.init(args.address, log_to_driver=False)
    except ConnectionError:
        raise PolarError("No Ray cluster answered.\nStart one: ray start --head") from None
    # Ray sends the task of a worker that died to another. It would end a GPU's worker after
    # each task, and so drop the model that the worker keeps.
    task = ray.remote(num_cpus=args.cpus, num_gpus=args.gpus, max_calls=0)(label)
    shard_of = {task.remote(shard, out, flags): shard for shard, out in waiting.items()}
    running, failed = list(shard_of), defaultdict[str, list[str]](list)
    with progress_bar("Labelling", len(running), "shards") as bar:
        while running:
            [ended], running = ray.wait(running)
            try:
                cause = ray.get(ended)
            except ray.exceptions.RayError as error:
                cause = str(error)
            if cause is not None:
                failed[cause].append(shard_of[ended].name)
            bar.update()
    if failed:
        causes = (f"{listed(sorted(names))} failed:\n{cause}" for cause, names in failed.items())
        raise PolarError("\n\n".join([*causes, "The same command does only the missing shards."]))


def main(args: Namespace, flags: list[str]) -> None:
    if args.model:
        model = Path(args.model)
        flags = ["--model", str(model.resolve()) if model.is_dir() else args.model, *flags]
    if waiting := missing_outputs(args.shards.resolve(), args.out.resolve(), flags):
        label_on_cluster(waiting, flags, args)
    print(f"The labelled shards are in {args.out}")


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("shards", type=Path, help="a folder of files that polar predict reads")
    add("--out", type=Path, required=True, help="a folder for the labelled files")
    add("--model", metavar="DIR|HUB_ID", help="default: the ready model")
    add("--address", default="auto", help="the cluster's (default: the one that runs here)")
    add("--cpus", type=int, default=1, help="for each shard (default: 1)")
    add("--gpus", type=float, default=0, help="for each shard (default: 0)")
    try:
        main(*parser.parse_known_args())
    except (PolarError, OSError) as error:
        print(error, file=sys.stderr)
        sys.exit(2)
