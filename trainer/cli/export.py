"""Export a model to ONNX, and compare the export with it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..runtime.terminal import say
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--onnx", action="store_true", required=True, help="export to ONNX, the only format")
    add("--model", metavar="DIR|HUB_ID", help="or small (default: the ready model)")
    add("--out", type=Path, default=Path("onnx"), metavar="DIR", help="default: onnx")
    add("--data", metavar="DATA", help="compare on this file or test split, not on a few examples")
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..data.corpus import read_corpus
    from ..data.sources import required_split
    from ..scoring.loader import load_model
    from ..scoring.onnx_export import check_folder, export_onnx

    check_folder(args.out)
    model, rows = load_model(args.model), []
    if args.data:
        read_options = options.read_options(args)
        tables = required_split(args.data, "test", read_options)
        corpus = read_corpus(tables, read_options, expected=model.config.labels)
        rows = list(zip(corpus["text"][:], corpus["language"][:], strict=True))
    found = export_onnx(model, args.out, rows)
    say(
        f"{args.out} gives the model's decisions on {found.same_decisions} of {found.texts} texts "
        f"({found.same_decisions / found.texts:.2%}).\n"
        f"The largest difference in a score is {found.largest_difference:.1e}."
    )
