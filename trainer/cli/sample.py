"""Draw posts for a person to check, so that a report can estimate the true rates."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.shell import quoted
from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..sampling.checked_rows import CheckedRows
    from ..sampling.new_sample import NewSample

GROUPS_SHOWN = 12


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_files(parser, "posts, or what predict wrote for them")
    add("--out", type=Path, required=True, metavar="FILE", help="such as checked.xlsx")
    add("--size", type=int, default=300, metavar="N", help="how many to draw (default: 300)")
    add(
        "--for",
        dest="purpose",
        choices=["estimate"],
        default="estimate",
        help="estimate draws at random, with known chances",
    )
    options.add_list(parser, "--labels", "NAME[=DESCRIPTION]", "to check (default: the model's)")
    add_checked(parser, "earlier samples, which this one adds to")
    options.add_list(parser, "--by", "COLUMN", "draw enough posts for each value of this column")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    options.add_model(parser)
    options.add_language(parser)
    options.add_cut(parser)
    options.add_read_options(parser)


def add_checked(parser: ArgumentParser, help: str) -> None:
    add = parser.add_argument
    add("--checked", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help=help)
    help = "the rows that have labels in the posts' own file were drawn from it at random"
    add("--random-sample", action="store_true", help=help)


def next_command(command: str, args: Namespace, checked: list[Path]) -> str:
    """For the same posts, read in the same way."""
    words = ["polar", command, *map(str, options.files(args))]
    for name in "model", "language", "text_column", "language_column", "cut", "label_separator":
        if (value := getattr(args, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    words += [word for sheet in args.sheet or () for word in ("--sheet", sheet)]
    words += ["--encoding", args.encoding] * (args.encoding != "utf-8")
    words += ["--by", *args.by] * bool(args.by) + ["--random-sample"] * args.random_sample
    words += ["--checked", *map(str, checked)] * bool(checked)
    return " ".join(map(quoted, words))


def run(args: Namespace) -> None:
    from ..data.columns import ReadOptions
    from ..data.glossary import glossary_entry
    from ..engine.lazy_model import LazyModel
    from ..sampling.checked_rows import open_checked, read_checked
    from ..sampling.new_sample import check_replaceable, labels_to_check, new_sample
    from ..sampling.post_scores import LANGUAGE, named_groups, score_posts
    from ..sampling.posts import Posts
    from ..tables.formats import check_destination, checked_format

    checked_format(args.out, to_write=True)
    posts = Posts.open(
        options.files(args), ReadOptions(**options.read_options(args)), args.language
    )
    tables = [open_checked(file, posts) for file in args.checked]
    for source in *options.files(args), *args.checked:
        check_destination(args.out, source)
    groups, by_language = named_groups(posts, args.by)
    model = LazyModel(args.model, args.precision, args.device)
    earlier = read_checked(tables, posts, model.config.labels, args.random_sample)
    labels = labels_to_check(args.labels, model.config.labels, earlier, posts)
    check_replaceable(args.out, posts, model.config.labels)

    scores = {}
    if by_language or labels.keys() & {*model.config.labels}:
        scored = score_posts(posts, model)
        scores = dict(zip(model.config.labels, scored.scores.T, strict=True))
        groups |= {LANGUAGE: scored.language_names()} if by_language else {}
    sample = new_sample(posts, labels, scores, groups, earlier, args.size, args.seed)
    sample.write(args.out)

    print(f"{len(sample.rows):,} of the {len(posts):,} posts are in {args.out}.\n")
    _print_margins(sample, earlier, scores, groups)
    print("\nWrite 1 or 0 under each label, from the top row down. An empty cell is not checked.")
    for label, given in labels.items():
        if definition := given or glossary_entry(model.config, label)["definition"]:
            print(f"  {label}: {definition}")
    print(f"\nThen run: {next_command('report', args, [*args.checked, args.out])}")


def _print_margins(
    sample: "NewSample",
    earlier: "CheckedRows",
    scores: "dict[str, np.ndarray]",
    groups: "dict[str, np.ndarray]",
) -> None:
    import numpy as np

    from ..sampling.new_sample import expected_margins, likely_chances
    from ..sampling.posts import group_rows
    from .display import print_grid

    everyone, first = np.ones(len(sample.posts), bool), next(iter(sample.labels))
    lines = [(label, label, everyone) for label in sample.labels]
    for values in groups.values():
        largest = list(group_rows(values))[:GROUPS_SHOWN]
        lines += [(f"{first} in {value}", first, values == value) for value in largest]
    grid = [["", "drawn", "at a rate of", "if the scores hold", "if they are useless"]]
    for name, label, within in lines:
        if drawn := int(within[sample.rows].sum()):
            chances = likely_chances(earlier, label, scores.get(label), len(within))
            rate, *margins = expected_margins(sample, earlier, chances, within)
            grid.append([name, str(drawn), f"{rate:.0%}", *(f"±{100 * m:.1f}" for m in margins)])
    print("Once all are checked, expect 95% intervals of about this many percentage points:\n")
    print_grid(grid)
