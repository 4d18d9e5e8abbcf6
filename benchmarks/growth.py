"""How time and peak memory grow with a file's rows, in labelling and in training."""

from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import POLAR, machine, measured
from samples import shuffled_rows

SIZES = {"predict": (5000, 50_000), "train": (3000, 30_000)}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="polar", help="a folder, in place of downloading POLAR")
    parser.add_argument("--model", help="that labels the rows (default: the ready model)")
    parser.add_argument("--parts", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--log", type=Path, default=Path("growth.log"), help="of the last command")
    args = parser.parse_args()
    print(machine())
    rows = shuffled_rows(args.data, "train")
    for part in args.parts:
        for size in SIZES[part]:
            with TemporaryDirectory() as scratch:
                file, out = Path(scratch, "rows.csv"), Path(scratch, "out.csv")
                if part == "predict":
                    rows[["text"]][:size].to_csv(file, index=False)
                    flags = ["--out", out, *(["--model", args.model] if args.model else [])]
                else:
                    rows[:size].to_csv(file, index=False)
                    flags = ["--out", out.with_name("model")]
                run = measured([POLAR, part, file, *flags], args.log, {"POLAR_CACHE": scratch})
            print(f"{part}, {size:,} rows: {run['seconds']:.0f} s, {run['peak_gb']:.2f} GB")
