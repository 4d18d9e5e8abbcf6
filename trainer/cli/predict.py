"""Label the texts in a file."""

import io
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from modeling_polar.errors import PolarError

from ..data.formats import TEXT_FORMATS, WRITTEN, checked_format, labelled_format
from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE", help=f"{options.FILE_HELP}, or - for stdin")
    options.add_model(parser)
    options.add_cascade(parser)
    add("--out", type=Path, metavar="FILE", help="its extension sets the format (default: stdout)")
    options.add_language(parser)
    add(
        "--threshold",
        type=_threshold,
        nargs="+",
        action="extend",
        default=[],
        metavar="[LABEL=]P",
        help="override the model's thresholds, for all labels or for one",
    )
    add("--explain", action="store_true", help="add the words behind each label; much slower")
    options.add_reading(parser)


def run(args: Namespace) -> None:
    if args.cascade and args.explain:
        raise PolarError("Explanations need the whole model.\nGive --cascade or --explain.")
    if args.out:
        checked_format(args.out, WRITTEN)
    with TemporaryDirectory() as scratch:
        _label(args, Path(scratch))


def _label(args: Namespace, scratch: Path) -> None:
    from ..cascade import Cascade
    from ..data.columns import Reading
    from ..data.piped import piped_table
    from ..data.sources import file_table
    from ..data.writers import check_destination, write_text
    from ..loading import load_for_scoring
    from ..prediction import Labelling, Posts

    reading = Reading(**options.reading(args))
    if args.file == Path("-"):
        table, file = piped_table(sys.stdin.buffer, scratch, reading)
    else:
        table, file = file_table(args.file, reading), args.file
    if args.out:
        check_destination(args.out, file)
    posts = Posts(table, reading, args.language)
    model = load_for_scoring(args.model, args.precision)

    thresholds = {}
    for name, value in sorted(args.threshold, key=lambda pair: bool(pair[0])):
        labels = [model.config.label_named(name)] if name else model.config.labels
        thresholds.update(dict.fromkeys(labels, value))

    scorer = Cascade(model, thresholds) if args.cascade else model
    labelling = Labelling(posts, scorer, thresholds, args.explain)
    if args.out:
        labelling.write(args.out)
        return
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    suffix = labelled_format(file) if labelled_format(file) in TEXT_FORMATS else ".csv"
    rows = (cells + added for cells, added in labelling.rows())
    write_text(sys.stdout, suffix, labelling.schema().names, rows)


def _threshold(typed: str) -> tuple[str, float]:
    label, _, number = typed.rpartition("=")
    try:
        return label, options.probability(number)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error} or political=0.7") from None
