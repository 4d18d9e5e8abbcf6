"""Train `fast` and label dev posts with it, in turn with this code and an earlier commit's."""

import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from shutil import rmtree
from tempfile import TemporaryDirectory

from measuring import machine, measured
from samples import macro_f1, shuffled_rows

ROOT = Path(__file__).parents[1]
POLAR = [sys.executable, "-P", "-c", "import sys, polar_trainer.cli as c; sys.exit(c.main())"]


def installed(commit: str, scratch: Path) -> Path:
    source, site = scratch / f"source-{commit}", scratch / f"site-{commit}"
    subprocess.run(["git", "clone", "--quiet", ROOT, source], check=True)
    subprocess.run(["git", "-C", source, "checkout", "--quiet", commit], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
    subprocess.run([*pip, str(site), str(source)], check=True)
    return site


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("commit", help="it is compared with HEAD")
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--posts", type=int, default=2000, help="how many are labelled")
    parser.add_argument("--log", type=Path, default=Path("against.log"), help="of the last command")
    args = parser.parse_args()
    print(machine())
    with TemporaryDirectory() as folder:
        scratch, rows = Path(folder), shuffled_rows(args.data, "train")
        rows[:3000].to_csv(labelled := scratch / "rows.csv", index=False)
        truth = shuffled_rows(args.data, "dev")[: args.posts]
        truth[["text", "language"]].to_csv(posts := scratch / "posts.csv", index=False)
        truth[["text"]][:1].to_csv(one := scratch / "one.csv", index=False)
        sites = {commit: installed(commit, scratch) for commit in (args.commit, "HEAD")}
        for turn in range(args.rounds):
            for commit in list(sites)[:: -1 if turn % 2 else 1]:
                out, cache = scratch / "model", scratch / "cache"
                for earlier in out, cache:
                    rmtree(earlier, ignore_errors=True)
                variables = {"PYTHONPATH": str(sites[commit]), "POLAR_CACHE": str(cache)}
                predict = ["predict", "--model", out, "--out", found := scratch / "found.csv"]
                # The first use converts the model.
                commands = ["train", labelled, "--out", out], [*predict, one], [*predict, posts]
                runs = [measured([*POLAR, *command], args.log, variables) for command in commands]
                costs = (f"{run['seconds']:.1f} s, {run['peak_gb']:.1f} GB" for run in runs)
                print(
                    "{}: training {}; conversion {}; labelling {}".format(commit, *costs),
                    f"macro-F1 {macro_f1(found, truth):.3f}",
                    sep="; ",
                    flush=True,
                )
