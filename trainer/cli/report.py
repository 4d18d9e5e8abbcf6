"""Write one HTML file that says what a file of posts holds."""

import json
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from modeling_polar.conventions import PolarError

from ..runtime.terminal import say
from . import options
from .sample import add_checked, add_subset_and_weight, next_command


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_files(parser, "posts, or what predict wrote for them")
    add_checked(parser, "what polar sample wrote, filled in; it gives the true rates")
    options.add_model(parser)
    add(
        "--out", type=Path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    add("--json", type=Path, metavar="FILE", help="also write every figure to this file")
    add(
        "--tables",
        type=Path,
        metavar="DIR",
        help="also write each table as CSV, and each chart as SVG",
    )
    add(
        "--examples",
        type=int,
        default=3,
        metavar="N",
        help="posts to show and explain for each label; 0 is much quicker (default: 3)",
    )
    options.add_list(parser, "--by", "COLUMN", "also give the rates for each value of this column")
    add_subset_and_weight(parser)
    add(
        "--author",
        dest="author_column",
        metavar="COLUMN|none",
        help="default: found by name and content",
    )
    add(
        "--event",
        metavar="DATE",
        help="compare the posts before a day, such as 2026-03-01, with the rest",
    )
    add("--date-column", metavar="NAME", help="default: found by name")
    add("--date-format", metavar="FORM", help="such as %%d/%%m/%%Y; default: found from the dates")
    add("--title", metavar="TEXT", help="default: the file's name")
    options.add_language(parser)
    options.add_cut(parser)
    options.add_read_options(parser)


def run(args: Namespace) -> None:
    if args.out.suffix.lower() not in (".html", ".htm") or args.out.is_dir():
        raise PolarError(f"{args.out} is not a name for a report.\nFor example: --out report.html")
    if args.json and (args.json.suffix.lower() != ".json" or args.json.is_dir()):
        raise PolarError(f"{args.json} is not a name for figures.\nFor example: --json rates.json")
    if args.examples < 0:
        raise PolarError("The number of examples is 0 or more.")

    from ..data.destination import check_answers_kept
    from ..labelling.breakdowns import Question
    from ..labelling.checked_rows import open_checked, read_checked
    from ..reports.posts_files import check_folder, write_json, write_report, write_tables
    from ..reports.posts_report import report_figures
    from ..scoring.loader import LazyModel

    if args.tables:
        check_folder(args.tables)
    posts = options.open_posts(args, args.date_column)
    files = [open_checked(file, posts) for file in args.checked]
    if args.json and not _holds_figures(args.json):
        check_answers_kept(args.json, None, posts.read_options)
    model = LazyModel(args.model, args.precision, args.device)
    checked = read_checked(files, posts, model.config.labels, args.random_sample)
    asked = Question(
        args.by, args.where, args.weight, args.event, args.date_column, args.date_format
    )
    figures = report_figures(posts, model, checked, asked, args.examples)
    to_sample = f"{next_command('sample', args, [])} --out checked.xlsx"
    figures["next_command"] = None if checked.posts else to_sample
    write_report(figures, args.title or args.file.name, args.out)
    if args.json:
        write_json(figures, args.json)
    if args.tables:
        write_tables(figures, args.tables)

    say("\n".join([*figures["summary"], figures["scope"]]))
    if figures["next_command"]:
        say(f"\nFor the true rates, draw posts to check: {figures['next_command']}")
    say(
        f"\nThe report is in {args.out}"
        + f", and its tables are in {args.tables}" * bool(args.tables)
    )


def _holds_figures(file: Path) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return {"summary", "next_command"} <= {*json.loads(file.read_bytes())}
    return False
