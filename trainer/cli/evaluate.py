"""Score a model on labelled texts."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..runtime.terminal import say
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", help=options.DATA_HELP)
    help = "more files of rows, such as each coder's"
    add("more_files", type=Path, nargs="*", default=[], metavar="FILE", help=help)
    options.add_model(parser, precision="fp32")
    options.add_single_label(parser, "adds accuracy and a confusion matrix")
    add("--split", default="test", help="the split of a folder or dataset (default: test)")
    add("--json", action="store_true", help="print every score as JSON")
    add("--save", metavar="FILE", help="keep each row's scores, for compare and analyse")
    add("--identify", action="store_true", help="detect each row's language, ignoring any given")
    options.add_selection(parser)
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..scoring.evaluate import evaluate
    from .display import print_scores

    report = evaluate(
        [Path(args.data), *args.more_files] if args.more_files else args.data,
        args.model,
        split=args.split,
        labels=args.labels,
        subtask=args.subtask,
        languages=args.languages,
        precision=args.precision,
        single_label=args.single_label,
        device=args.device,
        save=args.save,
        identify=args.identify,
        **options.read_keywords(args),
    )
    if args.json:
        say(json.dumps(report, indent=2))
    else:
        print_scores(report, "Macro-F1")
