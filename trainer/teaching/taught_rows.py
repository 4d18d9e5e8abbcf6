"""What checked files have to teach: their labels, and the answers of chosen and random rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from modeling_polar.conventions import UNKNOWN, name_key
from modeling_polar.errors import PolarError

from ..data.columns import column_named
from ..evaluation.chances import CHANCE, read_chances
from ..sampling.checked_rows import DEFINITION, answer_columns, post_numbers
from ..sampling.posts import Posts
from ..tables.table import Table, cell_text
from .learner import Label
from .schedule import EXAMPLES, Pick


@dataclass
class TaughtRows:
    """`picks` are the files' rows in order, answered or not."""

    labels: list[Label] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)
    answers: dict[int, dict[str, int]] = field(default_factory=dict)


def read_taught(
    tables: Sequence[Table], posts: Posts, typed: Sequence[str] = (), examples: Sequence[str] = ()
) -> TaughtRows:
    """For the labels that are `typed` as `NAME[=DESCRIPTION]`, or else for those of the tables.

    `examples` are `NAME=TEXT`. A label keeps the description and example texts that a table has.
    """
    found, labels = TaughtRows(), dict[str, Label]()
    for item in typed:
        name, _, description = map(str.strip, item.partition("="))
        labels[name_key(name)] = Label(name, description)
    for table in tables:
        rows = list(table.rows())
        numbers = post_numbers(table, rows, posts)
        named = answer_columns(table, rows, posts, [label.name for label in labels.values()])
        for name in () if typed else named:
            labels.setdefault(name_key(name), Label(name))
        for key, label in labels.items():
            labels[key] = _with_stored(label, table)
        for row, (post, chance) in enumerate(zip(numbers, read_chances(table, rows), strict=True)):
            if post is not None:
                found.picks.append(Pick(post, chance))
                for name, values in named.items():
                    if values[row] != UNKNOWN and (label := labels.get(name_key(name))):
                        found.answers.setdefault(post, {})[label.name] = int(values[row])
    for item in examples:
        name, _, text = map(str.strip, item.partition("="))
        label = labels.setdefault(name_key(name), Label(name))
        labels[name_key(name)] = label._replace(examples=(*dict.fromkeys([*label.examples, text]),))
    if not labels or column_named(posts.table, CHANCE) is not None:
        raise PolarError(
            'There is no label to teach.\nName one, for example: --labels "press=attacks on the press"'
        )
    found.labels = [*labels.values()]
    return found


def _with_stored(label: Label, table: Table) -> Label:
    def stored(prefix: str) -> str:
        column = column_named(table, prefix + label.name)
        cells = [] if column is None else [cell_text(row[column]) for _, row in table.rows()]
        return max(cells, default="", key=len).strip()

    examples = (*label.examples, *json.loads(stored(EXAMPLES) or "[]"))
    return Label(label.name, label.description or stored(DEFINITION), (*dict.fromkeys(examples),))
