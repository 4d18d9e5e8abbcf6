"""Label the texts in a file."""

import io
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from modeling_polar.conventions import PolarError

from . import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_files(parser, f"{options.FILE_HELP}, or - for stdin")
    options.add_model(parser)
    options.add_single_label(parser, "adds pred_label (default: as the model was trained)")
    add("--out", type=Path, metavar="FILE", help="its extension sets the format (default: stdout)")
    add(
        "--for-excel",
        action=BooleanOptionalAction,
        help="give a CSV or TSV a byte order mark, and ' before each text that a spreadsheet "
        "would run as a formula (default: in a file, and not on stdout)",
    )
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
    add("--passages", action="store_true", help="give a row for each passage of a long text")
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    from ..data.tables.formats import checked_format, format_of

    if args.out:
        checked_format(args.out, to_write=True)
    if args.for_excel and args.out and format_of(args.out) not in (".csv", ".tsv", ".xlsx"):
        raise PolarError(f"Excel does not open {args.out}.\nWith --for-excel, write .csv or .xlsx.")
    with TemporaryDirectory() as scratch:
        _label(args, Path(scratch))


def _label(args: Namespace, scratch: Path) -> None:
    from ..data.destination import check_answers_kept
    from ..data.several_files import files_table
    from ..data.sources import file_table, stdin_table
    from ..data.tables.formats import write_text
    from ..runtime.terminal import Shown
    from ..scoring.label_file import FileLabeller, InputFile
    from ..scoring.loader import load_model

    read_options = options.read_options(args)
    files = options.files(args)
    if files == [Path("-")]:
        table = stdin_table(sys.stdin.buffer, scratch, read_options)
    elif len(files) == 1 and args.file.is_file():
        table = file_table(args.file, read_options)
    else:
        table = files_table(files, read_options, args.out)
    posts = InputFile(table, read_options, args.language)
    if args.out:
        check_answers_kept(args.out, table, read_options)
    model = load_model(args.model, args.precision, args.device, args.single_label)
    if args.passages:
        posts.cut_into_passages(model)

    thresholds = {}
    for name, value in sorted(args.threshold, key=lambda pair: bool(pair[0])):
        labels = [model.config.label_named(name)] if name else model.config.labels
        thresholds.update(dict.fromkeys(labels, value))

    labeller = FileLabeller(posts, model, thresholds, args.explain, args.precision)
    if args.out:
        labeller.write(args.out, for_excel=args.for_excel is not False)
        return
    style, suffix = table.style, table.suffix
    if args.for_excel:
        style, suffix = style.for_excel(), suffix if suffix == ".tsv" else ".csv"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")
    # A pipe or a file gets the texts as they are.
    stream: Any = Shown(sys.stdout) if sys.stdout.isatty() else sys.stdout
    rows = (cells + added for cells, added in labeller.rows())
    write_text(stream, suffix, labeller.schema().names, rows, style)


def _threshold(typed: str) -> tuple[str, float]:
    label, _, number = typed.rpartition("=")
    try:
        return label, options.probability(number)
    except ArgumentTypeError as error:
        raise ArgumentTypeError(f"{error} or political=0.7") from None
