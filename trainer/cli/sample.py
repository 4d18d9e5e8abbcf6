"""Draw posts for a person to check, to estimate true rates or to teach a new label."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from modeling_polar.conventions import PolarError

from ..runtime.terminal import quoted, say
from . import options

if TYPE_CHECKING:
    import numpy as np

    from ..data.checked_file import CheckedFile
    from ..labelling.coders import Coders
    from ..labelling.draw import Pool
    from ..labelling.new_sample import NewSample
    from ..labelling.posts import Posts

    Arrays = dict[str, np.ndarray]

GROUPS_SHOWN = 12


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    options.add_files(parser, "posts, or what predict wrote for them")
    add("--out", type=Path, required=True, metavar="FILE", help="such as checked.xlsx")
    add("--size", type=int, default=300, metavar="N", help="how many to draw (default: 300)")
    add(
        "--for",
        dest="purpose",
        choices=["estimate", "training"],
        default="estimate",
        help="estimate draws at random, with known chances; training picks what teaches most",
    )
    options.add_list(parser, "--labels", "NAME[=DESCRIPTION]", "to check (default: the model's)")
    add_example(parser)
    add_checked(parser, "earlier samples, which this one adds to or learns from")
    options.add_list(parser, "--by", "COLUMN", "draw enough posts for each value of this column")
    add_subset_and_weight(parser)
    options.add_list(parser, "--coders", "NAME", "share the posts out, with a file for each coder")
    add("--overlap", type=int, metavar="N", help="how many go to every coder (default: a third)")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    options.add_model(parser)
    options.add_language(parser)
    options.add_cut(parser)
    options.add_read_options(parser)


def add_example(parser: ArgumentParser) -> None:
    options.add_list(parser, "--example", "NAME=TEXT", "a text that has this label, to start from")


def add_checked(parser: ArgumentParser, help: str) -> None:
    add = parser.add_argument
    add("--checked", type=Path, nargs="+", action="extend", default=[], metavar="FILE", help=help)
    help = "the rows that have labels in the posts' own file were drawn from it at random"
    add("--random-sample", action="store_true", help=help)


def add_subset_and_weight(parser: ArgumentParser) -> None:
    options.add_list(parser, "--where", "COLUMN=VALUE", "keep only the posts with these values")
    help = "count each post by this number, such as its views"
    parser.add_argument("--weight", metavar="COLUMN", help=help)


def next_command(command: str, args: Namespace, checked: list[Path]) -> str:
    """For the same posts, read in the same way."""
    words = ["polar", command, *map(str, options.files(args))]
    for name in "model", "language", "text_column", "language_column", "cut", "label_separator":
        if (value := getattr(args, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    words += [word for sheet in args.sheet or () for word in ("--sheet", sheet)]
    words += ["--encoding", args.encoding] * (args.encoding != "utf-8")
    words += ["--by", *args.by] * bool(args.by) + ["--random-sample"] * args.random_sample
    words += ["--where", *args.where] * bool(args.where)
    words += ["--weight", args.weight] * bool(args.weight)
    words += ["--checked", *map(str, checked)] * bool(checked)
    return " ".join(map(quoted, words))


def run(args: Namespace) -> None:
    from ..data.destination import CHECKED, check_answers_kept, check_not_input
    from ..data.tables.formats import checked_format
    from ..labelling.checked_rows import open_checked
    from ..labelling.coders import Coders

    checked_format(args.out, to_write=True)
    coders, posts = Coders(args.coders, args.overlap, args.seed), options.open_posts(args)
    checked = [open_checked(file, posts) for file in args.checked]
    for out in coders.files(args.out):
        check_not_input(out, [*options.files(args), *args.checked])
        check_answers_kept(out, posts.table, posts.read_options, own_columns=[CHECKED])
    if args.purpose == "training":
        _choose_for_training(args, posts, checked, coders)
    else:
        _draw_for_estimate(args, posts, checked, coders)


def _draw_for_estimate(
    args: Namespace, posts: "Posts", checked: "list[CheckedFile]", coders: "Coders"
) -> None:
    from ..data.glossary import glossary_entry
    from ..labelling.checked_rows import read_checked
    from ..labelling.draw import Pool
    from ..labelling.new_sample import labels_to_check
    from ..labelling.post_scores import LANGUAGE, named_groups, score_posts
    from ..scoring.loader import LazyModel

    if args.example:
        raise PolarError(
            "Example texts guide no random draw.\nAdd --for training, or leave them out."
        )
    groups, by_language = named_groups(posts, args.by)
    model = LazyModel(args.model, args.precision, args.device)
    earlier = read_checked(checked, posts, model.config.labels, args.random_sample)
    labels = labels_to_check(args.labels, model.config.labels, earlier, posts)
    pool = Pool(posts, earlier, args.where, args.weight)
    pool.check(args.size, args.seed)

    scores = {}
    if by_language or labels.keys() & {*model.config.labels}:
        scored = score_posts(posts, model)
        scores = scored.scores
        groups |= {LANGUAGE: scored.language_names()} if by_language else {}
    picks = pool.draw(map(scores.get, labels), args.size, args.seed, groups.values())
    (sample := pool.sample(picks, labels)).write(args.out, coders, model.config.labels)

    say(f"{_written(sample, args.out, coders)}.\n")
    _print_margins(sample, pool, scores, groups)
    say("\nWrite 1 or 0 under each label, from the top row down. An empty cell is not checked.")
    for label, given in labels.items():
        if definition := given or glossary_entry(model.config, label)["definition"]:
            say(f"  {label}: {definition}")
    files = [*args.checked, *coders.files(args.out)]
    say(f"\nThen run: {next_command('report', args, files)}")


def _choose_for_training(
    args: Namespace, posts: "Posts", checked: "list[CheckedFile]", coders: "Coders"
) -> None:
    from ..data.glossary import glossary_entry
    from ..labelling.learner import Learner, post_vectors
    from ..labelling.quality import quality
    from ..labelling.taught_rows import read_taught
    from ..scoring.loader import LazyModel
    from ..training.members.post_vectors import MOST_POSTS, TextEncoder

    if args.by or args.where or args.weight or args.random_sample:
        raise PolarError(
            "--by, --where, --weight and --random-sample are for rates.\n"
            "Leave them out for training."
        )
    if args.size < 1:
        raise PolarError("A sample's size is 1 or more.")
    config = (model := LazyModel(args.model, args.precision, args.device)).config
    is_unnamed = not (model.packaged or args.labels or args.example or checked)
    taught = read_taught(checked, posts, config.labels if is_unnamed else args.labels, args.example)
    taught.labels = [
        label._replace(
            description=label.description or glossary_entry(config, label.name)["definition"]
        )
        for label in taught.labels
    ]
    taught.warn_of_answers()
    vectors = post_vectors(posts, TextEncoder.of_model(model))
    if vectors.total == MOST_POSTS:
        say(f"Rows are chosen among {MOST_POSTS:,} of the posts, taken at random.", sys.stderr)
    vectors.encode_with_bar()
    learner = Learner(vectors, taught.labels)
    (sample := taught.next_sample(posts, learner, args.size)).write(args.out, coders)

    say(f"{_written(sample, args.out, coders)}, those that teach most first.")
    say("They are not a fair sample, and enter no rate.\n")
    say("Write 1 or 0 under each label. An empty cell is not checked.")
    is_random = any(chance for _, chance in taught.picks)
    judged = quality(learner, taught.answers, taught.picks) if is_random else {}
    for name, description, _ in taught.labels:
        given = taught.given(name)
        lines = [f"  {name}: {description}".removesuffix(": ")]
        lines += [f"So far {sum(given):g} of {len(given)} answers are 1."] * bool(given)
        say("\n    ".join(lines + (judged[name].sentences if judged else [])))
    files = [*args.checked, *coders.files(args.out)]
    more = f"{next_command('sample', args, files)} --for training --size {args.size}"
    more += "".join(f" {quoted(word)}" for word in ["--coders", *coders.names] if coders.names)
    say(f"\nThen choose more: {more} --out {quoted(str(_next_name(args.out)))}")
    say(f"Or train: polar train {' '.join(quoted(str(file)) for file in files)} --out model")


def _written(sample: "NewSample", out: Path, coders: "Coders") -> str:
    count, files = len(sample.picks), " and ".join(map(str, coders.files(out)))
    shared = f", with {coders.shared(count):,} of them in every file" * bool(coders.names)
    return f"{count:,} of the {len(sample.posts):,} posts are in {files}{shared}"


def _next_name(out: Path) -> Path:
    stem, dot, suffixes = out.name.partition(".")
    start = stem.rstrip("0123456789")
    return out.with_name(f"{start}{int(stem.removeprefix(start) or 1) + 1}{dot}{suffixes}")


def _print_margins(sample: "NewSample", pool: "Pool", scores: "Arrays", groups: "Arrays") -> None:
    from ..labelling.posts import group_rows
    from .display import print_grid

    everyone, first = pool.within, next(iter(sample.labels))
    lines = [(label, label, everyone) for label in sample.labels]
    for values in groups.values():
        largest = list(group_rows(values[everyone]))[:GROUPS_SHOWN]
        lines += [(f"{first} in {value}", first, everyone & (values == value)) for value in largest]
    grid = [["", "drawn", "if the rate is", "if the scores hold", "if they are useless"]]
    for name, label, within in lines:
        emphasis = within * (1.0 if pool.weights is None else pool.weights)
        if emphasis[sample.rows].any():
            drawn = within[sample.rows].sum()
            chances = pool.likely_chances(label, scores.get(label))
            rate, *margins = pool.expected_margins(sample.picks, chances, emphasis)
            grid.append([name, str(drawn), f"{rate:.0%}", *(f"±{100 * m:.1f}" for m in margins)])
    say("Once all are checked, expect 95% intervals of about this many percentage points:\n")
    print_grid(grid)
