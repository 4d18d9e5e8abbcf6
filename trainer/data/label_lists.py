"""Each row's labels from one column: names, class ids, lists of ids, or a 0 or 1 for each label."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from modeling_polar.conventions import UNKNOWN, PolarError, name_key

from ..runtime.terminal import quoted
from .columns import ReadOptions
from .label_cells import is_list, number, split_names
from .label_columns import Column
from .tables.table import cell_text

logger = logging.getLogger(__name__)

# A row's names, or None if its labels are unknown.
Lists = list[list[str] | None]

# doccano joins a row's labels so. `C#` and `#vote` are one name each.
HASH = re.compile(r"(?<=[^\s#])#(?=\w)")
NESTED = re.compile(r"""\[\s*[\[{]|\{\s*["'][^"']*["']\s*:""")
JOINER = re.compile(r" (?:and|und|et|y) |[^\w#]+|_+|#+")
ALWAYS_TOGETHER = 3


def one_hot(column: Column, wanted: Sequence[str]) -> dict[str, np.ndarray] | None:
    """If each cell lists a 1, 0 or -1 for every label: the values of each, named in that order."""
    vectors = [_values(cell) for cell in column.cells]
    known = [vector for vector in vectors if vector is not None]
    flat = {value for vector in known for value in vector}
    lengths, names = {*map(len, known)}, list({name_key(name): name for name in wanted}.values())
    if column.class_names or not flat or not flat <= {0, 1, UNKNOWN}:
        return None
    # Lists of ids differ in length, and have no id twice.
    is_ids = len(lengths) > 1 and UNKNOWN not in flat and all(len({*v}) == len(v) for v in known)
    if is_ids or (lengths == {1} and not any(map(is_list, column.cells))):
        return None
    where = f"{column.table.name} has lists of 0 and 1 in the column {column.name}"
    if len(lengths) > 1:
        odd = next(n for n, v in enumerate(vectors) if v is not None and len(v) != len(known[0]))
        raise PolarError(
            f"{where}. {column.place(odd)} has another number of them than "
            f"the {len(known[0])} of the first row."
        )
    if lengths != {len(names)} or name_key(column.name) in map(name_key, names):
        raise PolarError(
            f"{where}, which do not say what each label is called.\n"
            "List the labels' names there, give each label a 0/1 column, or name all "
            f"{len(known[0])} of them in the lists' order with --labels.",
            option="labels",
        )
    values = np.array([vector or [UNKNOWN] * len(names) for vector in vectors], np.int8)
    return dict(zip(names, values.T, strict=True))


def is_classes(column: Column) -> bool:
    """Whether each row has one class id, which makes the task single-label."""
    stored = (cells[column.index] for _, cells in column.rows)
    if any(map(is_list, stored)):
        return False
    return bool(column.class_names) or all(re.fullmatch(r"\d+(\.0+)?", c) for c in column.counts)


def row_names(column: Column, wanted: Sequence[str], options: ReadOptions, single: bool) -> Lists:
    cells = [int(c) if isinstance(c, float) and c.is_integer() else c for c in column.cells]
    separator = options.label_separator
    for text in column.counts if not wanted or options.labels else ():
        if NESTED.match(text) and not text.startswith(('{"choices"', "{'choices'")):
            raise PolarError(
                f"{column.table.name} has a structure in the column {column.name}, not names: "
                f"{text[:80]}\nList the labels' names there, or name another with --labels.",
                option="labels",
            )
    lists = _classes(cells, separator) if single else [split_names(c, separator) for c in cells]
    empty = [row for row, cell in enumerate(cells) if isinstance(cell, str) and not cell.strip()]
    if empty and [] not in lists and not single:
        # With no other way in use to say "no label", that is what an empty string says.
        logger.warning(
            f"{column.table.name} lists no names in {len(empty)} rows, which count as having no "
            "label. To leave such rows out as unknown, write none in the rows that have no label."
        )
        for row in empty:
            lists[row] = []
    if column.class_names:
        return lists
    if not separator and not single:
        lists = _split_at_hashes(_with_commas_kept(column, lists, wanted), wanted)
    return _named_ids(column, lists, wanted, options.given_labels)


def check_joined(names: Collection[str], source: str, wanted: Collection[str], ask: bool) -> None:
    """A name made of other labels' names is more likely to be several labels than one.

    With `ask` that is an error. A name of which only one part is a label gets a warning.
    """
    keys = {*map(name_key, names), *map(name_key, wanted)}
    joined = [
        (all(part in keys for part in parts), name, joiner)
        for name in names
        if name_key(name) not in map(name_key, wanted)
        for joiner, parts in _cuts(name_key(name))
        if all(part in keys for part in parts)
        or (joiner.strip() in ("#", "+") and all(map(len, parts)))
        or (joiner.strip() in ("/", "&") and not keys.isdisjoint(parts))
    ]
    if not joined:
        return
    is_sure, name, joiner = max(joined, key=lambda found: found[0])
    message = (
        f"{source} has the label {name!r}, which looks like several joined by {joiner!r}.\n"
        f"To split such names, give --label-separator {quoted(joiner.strip() or joiner)}. "
        'To keep them whole, give --label-separator ","'
    )
    if ask and is_sure:
        raise PolarError(message, option="label_separator")
    logger.warning(message)


def _cuts(key: str) -> Iterator[tuple[str, list[str]]]:
    """Each way to cut a name at a joiner: at all places where that stands, or at one."""
    for found in JOINER.finditer(key[:200]):
        yield found[0], [part.strip() for part in key.split(found[0])]
        yield found[0], [key[: found.start()].strip(), key[found.end() :].strip()]


def _values(cell: Any) -> list[float | None] | None:
    """A list's items as numbers, with UNKNOWN for a blank one. None for a blank cell."""
    items = [*map(cell_text, cell)] if isinstance(cell, list) else split_names(cell, None, ("",))
    if items is None:
        return None
    values = (float("nan") if item == "None" else number(item) for item in items)
    return [value if value == value else UNKNOWN for value in values]


def _classes(cells: list[Any], separator: str | None) -> Lists:
    """A cell is one class, even `none`, `3` or `a, b`, unless its parts are other rows' classes."""
    parts = [split_names(cell, separator, no_label=("",)) for cell in cells]
    alone = {name_key(names[0]) for names in parts if names and len(names) == 1}
    return [
        [cell.strip()]
        if isinstance(cell, str)
        and len(names or ()) > 1
        and not is_list(cell)
        and not alone >= {*map(name_key, names or ())}
        else names
        for cell, names in zip(cells, parts, strict=True)
    ]


def _with_commas_kept(column: Column, lists: Lists, wanted: Sequence[str]) -> Lists:
    """Two pieces that never stand apart, and have a comma between them, are of one name."""
    counts = Counter(name for names in lists for name in names or ())
    pairs = Counter(
        (first, second)
        for cell, names in zip(column.cells, lists, strict=True)
        if isinstance(cell, str) and "," in cell and not is_list(cell)
        for first, second in pairwise(names or ())
        if f"{first}, {second}" in cell and not first.isdigit()
    )
    keys = [*map(name_key, wanted)]
    whole = {pair for pair, n in pairs.items() if n == counts[pair[0]] == counts[pair[1]]}
    if whole != {*pairs}:
        # Other commas do separate labels, so a pair or two may be together by chance.
        whole = {pair for pair in whole if pairs[pair] >= ALWAYS_TOGETHER}
    whole = {pair for pair in whole if {*keys}.isdisjoint(map(name_key, pair))}
    if guessed := min(whole, default=None):
        logger.warning(
            f"{column.table.name} has names with a comma, as in {', '.join(guessed)!r}, whose "
            'pieces never stand apart. They are kept whole.\nTo split them: --label-separator ","'
        )
    whole |= {pair for pair in pairs if any(name_key(", ".join(pair)) in key for key in keys)}

    def joined(names: list[str]) -> list[str]:
        found = names[:1]
        for pair in pairwise(names):
            found += [f"{found.pop()}, {pair[1]}" if pair in whole else pair[1]]
        return found

    return [names and joined(names) for names in lists] if whole else lists


def _split_at_hashes(lists: Lists, wanted: Sequence[str]) -> Lists:
    """If a part of any name with a # is a label by itself."""
    keys = {*map(name_key, {name for names in lists for name in names or ()})}
    parts = {part for key in keys if HASH.search(key) for part in HASH.split(key)}
    if parts.isdisjoint({*keys, *map(name_key, wanted)}):
        return lists
    return [names and [part for name in names for part in HASH.split(name)] for names in lists]


def _named_ids(column: Column, lists: Lists, wanted: Sequence[str], given: Sequence[str]) -> Lists:
    """Ids take the names that the user gave, counted from 0. With none, they are the names."""
    found = {name for names in lists for name in names or ()}
    if not found or not all(re.fullmatch(r"\d{1,18}(\.0+)?", name) for name in found):
        return lists
    ids = {name: int(name.partition(".")[0]) for name in found}
    names = {name: name.partition(".")[0] for name in found}
    labels = [name for name in wanted if name_key(name) != column.key]
    if len(given) > 1 and not any(map(str.isdigit, given)):
        if max(ids.values()) >= len(given):
            raise PolarError(
                f"{column.table.name} has the id {max(ids.values())} in the column {column.name}, "
                f"and --labels names {len(given)}.\nName each id's label in order, from 0."
            )
        names = {name: given[id_] for name, id_ in ids.items()}
    elif labels and not any(map(str.isdigit, labels)):
        logger.warning(
            f"{column.table.name} has ids in the column {column.name}, which are not read. "
            "Name each id's label with --labels, in order from 0."
        )
        return [None] * len(lists)
    return [row and [names[name] for name in row] for row in lists]
