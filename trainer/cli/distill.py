"""Train a small, fast student on a model's scores."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..runtime.terminal import say
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=f"texts, with or without labels: {options.DATA_HELP}")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the student's folder; a killed run resumes in it",
    )
    options.add_model(parser)
    add("--backbone", metavar="ID", help="the student's encoder (default: multilingual MiniLM)")
    options.add_list(parser, "--set", "KEY=VALUE", "change the student, for example: layers=2")
    add("--stock", action="store_true", help="a stock architecture, which needs no custom code")
    options.add_languages(parser)
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..recipes.parser import parse_changes
    from ..training.distill import distill

    settings = parse_changes(args.set) | ({"backbone": args.backbone} if args.backbone else {})
    summary = distill(
        args.data,
        args.model,
        args.out,
        settings,
        options.read_options(args),
        args.languages,
        args.precision,
        args.device,
        args.stock,
    )
    say(
        f"Macro-F1 against the teacher's decisions, on {summary['rows']['held_out']} held-out "
        f"texts: {summary['agreement']['macro_f1']:.3f}\nThe student is in {args.out}"
    )
