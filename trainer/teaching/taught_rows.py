"""What checked files have to teach: their labels, and the answers of chosen and random rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from modeling_polar.conventions import UNKNOWN, name_key
from modeling_polar.errors import PolarError

from ..data.columns import column_named
from ..evaluation.chances import read_chances
from ..sampling.checked_rows import KEY, answer_columns, disagreement, post_numbers
from ..sampling.new_sample import check_not_a_sample
from ..sampling.posts import Posts
from ..tables.table import Table
from .label_prior import Label
from .picks import Pick
from .stored_labels import label_cells, stored_names, typed_labels, with_examples, with_stored

logger = logging.getLogger(__name__)

HOW_TO_NAME = 'for example: --labels "press=Attacks on journalists or the news media."'


@dataclass
class TaughtRows:
    """`picks` are the files' rows in order, answered or not."""

    labels: list[Label]
    picks: list[Pick] = field(default_factory=list)
    answers: dict[int, dict[str, int]] = field(default_factory=dict)


def read_taught(
    tables: Sequence[Table], posts: Posts, typed: Sequence[str] = (), examples: Sequence[str] = ()
) -> TaughtRows:
    """For the labels that are `typed` as `NAME[=DESCRIPTION]`, or else for those of the tables.

    `examples` are `NAME=TEXT`. A label keeps the description and example texts that a table has.
    """
    check_not_a_sample(posts)
    for table in tables:
        if column_named(table, KEY) is None:
            raise PolarError(
                f"{table.name} has no column {KEY}, so its rows cannot be found among the posts.\n"
                "Give a file from polar sample or polar label. For texts of your own that have a "
                'label, use --example "NAME=TEXT".'
            )
    named = typed or [name for table in tables for name in _label_names(table, posts)]
    labels = with_examples(typed_labels(named), examples)
    found = TaughtRows([with_stored(label, tables) for label in labels])
    _check_labels(found.labels, posts)
    names = {name_key(label.name): label.name for label in labels}
    sources: dict[tuple[int, str], str] = {}
    for table in tables:
        rows = list(table.rows())
        numbers, chances = post_numbers(table, rows, posts), read_chances(table, rows)
        if lost := numbers.count(None):
            logger.warning(
                f"{lost} rows of {table.name} are not among the posts, and are left out."
            )
        found.picks += [Pick(n, c) for n, c in zip(numbers, chances, strict=True) if n is not None]
        for column, values in answer_columns(table, rows, posts, [*names.values()]).items():
            for post, value in zip(numbers, values.tolist(), strict=True):
                if post is None or value == UNKNOWN or not (name := names.get(name_key(column))):
                    continue
                earlier = sources.setdefault((post, name), table.name)
                if found.answers.setdefault(post, {}).setdefault(name, value) != value:
                    raise disagreement(posts, post, name, earlier, table.name)
    # In the order of the rows, whichever label each was answered for.
    found.answers = {n: found.answers[n] for n, _ in found.picks if n in found.answers}
    return found


def _label_names(table: Table, posts: Posts) -> list[str]:
    return [*stored_names(table), *answer_columns(table, list(table.rows()), posts, [])]


def _check_labels(labels: Sequence[Label], posts: Posts) -> None:
    if not labels:
        raise PolarError(f"There is no label to teach.\nName one, {HOW_TO_NAME}")
    text = name_key(posts.table.columns[posts.file.text_column])
    for label in labels:
        if (key := name_key(label.name)) in ("", text) or key.startswith("sample_"):
            raise PolarError(
                f"A label cannot be called {label.name!r}.\nChoose another name, {HOW_TO_NAME}"
            )
    label_cells(labels)
