"""How time and peak memory grow with a file's rows, in labelling and in training."""

import json
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from measuring import POLAR, machine, measured
from samples import shuffled_rows

SIZES = {"predict": (5000, 50_000), "train": (3000, 30_000), "jsonl": (50_000, 500_000)}


def write_records(file: Path, count: int) -> None:
    """Short made-up posts, nested as in a Bluesky feed. No two have the same text."""
    with file.open("w") as lines:
        for n in range(count):
            record = {"text": f"post {n} on the town", "langs": ["en"], "createdAt": "2026-02-03"}
            post = {"uri": f"at://a/{n}", "author": {"handle": f"a{n}.example"}, "record": record}
            print(json.dumps({"post": post}), file=lines)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--model", help="that labels the rows (default: the ready model)")
    parser.add_argument("--parts", nargs="+", choices=SIZES, default=["predict", "train"])
    parser.add_argument("--sizes", nargs="+", type=int, help="in place of each part's own")
    parser.add_argument("--log", type=Path, default=Path("growth.log"), help="of the last command")
    args = parser.parse_args()
    print(machine())
    rows: Any = None if args.parts == ["jsonl"] else shuffled_rows(args.data, "train")
    model = ["--model", args.model] if args.model else []
    if args.parts != ["train"]:
        measured([POLAR, "explain", "The first use converts the model.", *model], args.log)
    for part in args.parts:
        for size in args.sizes or SIZES[part]:
            with TemporaryDirectory() as scratch:
                file, out = Path(scratch, "rows.csv"), Path(scratch, "out.csv")
                if part == "predict":
                    rows[["text"]].sample(size, replace=size > len(rows), random_state=0).to_csv(
                        file, index=False
                    )
                    command = [part, file, "--out", out, *model]
                elif part == "jsonl":
                    write_records(file := file.with_suffix(".jsonl"), size)
                    command = ["predict", file, "--out", out.with_suffix(".jsonl"), *model]
                else:
                    rows[:size].to_csv(file, index=False)
                    command = [part, file, "--out", out.with_name("model")]
                cache = {"POLAR_CACHE": scratch} if part == "train" else {}
                run = measured([POLAR, *command], args.log, cache)
            print(f"{part}, {size:,} rows: {run['seconds']:.0f} s, {run['peak_gb']:.2f} GB")
