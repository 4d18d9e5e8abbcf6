"""Options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..data.columns import ReadOptions
    from ..labelling.posts import Posts

FILE_HELP = "an Excel, CSV, TSV, JSON, Parquet or text file"
DATA_HELP = (
    f"{FILE_HELP}; a folder of {{train,dev,test}}/<language>.csv; "
    "a Hub dataset; or polar or brighter, which download the benchmark"
)


def add_files(parser: ArgumentParser, what: str) -> None:
    help = f"{what}; or a folder or a zip of them"
    parser.add_argument("file", type=Path, metavar="FILE", help=help)
    help = "more of them; each row's file goes into the column source_file"
    parser.add_argument("more_files", type=Path, nargs="*", default=[], metavar="FILE", help=help)


def files(args: Namespace) -> list[Path]:
    return [args.file, *args.more_files]


def add_model(parser: ArgumentParser, precision: str = "auto") -> None:
    parser.add_argument("--model", metavar="DIR|HUB_ID", help="or small (default: the ready model)")
    parser.add_argument(
        "--precision",
        metavar="auto|int8|bf16|fp32",
        default=precision,
        help="the encoder's arithmetic; auto is the fastest that suits (default: %(default)s)",
    )
    add_device(parser)


def add_device(parser: ArgumentParser) -> None:
    help = "default: auto, which is cuda if there is one and otherwise cpu, on a Mac too"
    parser.add_argument("--device", default="auto", metavar="auto|cpu|cuda|mps", help=help)


def add_single_label(parser: ArgumentParser, effect: str) -> None:
    help = f"give each text exactly one label; {effect}"
    parser.add_argument("--single-label", action="store_true", help=help)


def add_selection(parser: ArgumentParser) -> None:
    add_list(parser, "--labels", "LABEL", "the labels, or the one column that lists their names")
    add_subtask(parser)
    add_languages(parser)
    add_cut(parser)


def add_subtask(parser: ArgumentParser, help: str = "use the labels of this POLAR subtask") -> None:
    parser.add_argument("--subtask", type=int, choices=(1, 2, 3), help=help)


def add_language(parser: ArgumentParser) -> None:
    help = "the language of rows that give none; und uses the pooled settings (default: detected)"
    parser.add_argument("--language", metavar="CODE", help=help)


def add_languages(parser: ArgumentParser) -> None:
    add_list(parser, "--languages", "CODE", "use only the rows in these languages")


def add_scored_rows(parser: ArgumentParser) -> None:
    add_list(parser, "--labels", "LABEL", "use only these labels")
    add_subtask(parser)
    parser.add_argument("--dev", action="store_true", help="use the dev rows, not out-of-fold ones")
    parser.add_argument("--json", action="store_true", help="print every number as JSON")


def add_read_options(parser: ArgumentParser) -> None:
    parser.add_argument("--text-column", metavar="NAME", help="default: found by name and content")
    parser.add_argument("--language-column", metavar="NAME", help="default: found by name")
    parser.add_argument(
        "--encoding", default="utf-8", help="the encoding of text files (default: utf-8)"
    )
    parser.add_argument(
        "--sheet",
        metavar="NAME",
        action="append",
        help="the sheet to read, or several (default: the one with texts)",
    )


def add_cut(parser: ArgumentParser) -> None:
    """And the other option that says how a cell's labels are read."""
    help = "what stands between two labels' names in a cell (default: , ; | or #)"
    parser.add_argument("--label-separator", metavar="TEXT", help=help)
    parser.add_argument(
        "--cut", type=float, metavar="N", help="read a fraction or a count of votes from N up as 1"
    )


def read_keywords(args: Namespace) -> dict[str, Any]:
    """What the command's flags say about how to read files, as the keywords of `ReadOptions`."""
    columns = "text_column", "language_column", "group_column", "author_column"
    names = *columns, "encoding", "sheet", "cut", "label_separator"
    given = ((name, getattr(args, name, None)) for name in names)
    return {name: value for name, value in given if value is not None}


def read_options(args: Namespace, labels: Sequence[str] = ()) -> "ReadOptions":
    from ..data.columns import ReadOptions

    return ReadOptions(labels=labels, **read_keywords(args))


def open_posts(args: Namespace, date_column: str | None = None) -> "Posts":
    from ..labelling.posts import Posts

    return Posts.open(files(args), read_options(args), args.language, date_column)


def add_list(parser: ArgumentParser, flag: str, metavar: str, help: str) -> None:
    parser.add_argument(flag, nargs="+", action="extend", default=[], metavar=metavar, help=help)


def probability(typed: str) -> float:
    with suppress(ValueError):
        if 0 <= float(typed) <= 1:
            return float(typed)
    raise ArgumentTypeError(f"{typed} is not a probability from 0 to 1, such as 0.7")
