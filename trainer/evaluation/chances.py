"""A checked file's record of how each row was drawn, and the weights that follow from it."""

import logging
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from modeling_polar.errors import PolarError

from ..data.columns import ReadOptions, column_named, required_column
from ..data.texts import TextReader
from ..tables.table import Table, cell_text

logger = logging.getLogger(__name__)

CHANCE, SIZE, DRAW = "sample_chance", "sample_size", "sample_draw"
AFTER = " after "
# The draw of a row that was chosen for training, and has no chance.
CHOSEN = "chosen"


class Draw(NamedTuple):
    """One sample. The posts of the samples that it came `after` had no chance in it."""

    name: str
    size: int
    after: tuple[str, ...] = ()

    def cell(self) -> str:
        return AFTER.join([self.name, *self.after])


class Chance(NamedTuple):
    draw: Draw
    value: float


def read_chances(table: Table, rows: Sequence[tuple[int, list[Any]]]) -> list[Chance | None]:
    """None for a row that was not drawn at random, which has an empty `sample_chance`."""
    if (column := column_named(table, CHANCE)) is None:
        return [None] * len(rows)
    draw_column, chances = required_column(table, DRAW), list[Chance | None]()
    for place, cells in rows:
        if not cell_text(cells[column]).strip():
            chances.append(None)
            continue
        name, *after = cell_text(cells[draw_column]).strip().lower().split(AFTER)
        size = int(bookkeeping_number(table, place, cells, SIZE, most=np.inf))
        value = bookkeeping_number(table, place, cells, CHANCE, most=1)
        chances.append(Chance(Draw(name, max(size, 1), tuple(after)), value))
    return chances


def bookkeeping_number(table: Table, place: int, cells: list[Any], name: str, most: float) -> float:
    """A spreadsheet may have saved it with a decimal comma, or as a percentage."""
    typed = cell_text(cells[required_column(table, name)]).strip()
    try:
        value = float(typed.removesuffix("%").replace(",", ".")) / (100 if "%" in typed else 1)
    except ValueError:
        value = 0
    if not 0 < value <= most or value == np.inf:
        raise PolarError(
            f"{table.place(place)} has {typed[:40]!r} in the column {name}, which polar sample "
            "cannot have written.\nRestore the columns that start with sample_. A spreadsheet "
            "keeps them best in an .xlsx file."
        )
    return value


def design_weights(chances: Sequence[Chance]) -> np.ndarray:
    """How many posts each of these answered rows stands for.

    Each sample gives an unbiased total of its own, in which the posts of the samples before it
    count once each (Des Raj, 1956). The totals are averaged by their numbers of answers.
    """
    answered = Counter(chance.draw for chance in chances)
    parts = {draw: count / len(chances) for draw, count in answered.items()}
    later = {draw: sum(p for d, p in parts.items() if draw.name in d.after) for draw in parts}
    return np.array(
        [
            (parts[draw] / value + later[draw]) * max(1, draw.size / answered[draw])
            for draw, value in chances
        ]
    )


def label_weights(chances: Sequence[Chance | None], known: np.ndarray) -> np.ndarray | None:
    """[rows, labels], with a mean of 1 where a label is `known`. None if no row has a chance.

    Beside rows that were drawn at random, a row that was not has the weight 0.
    """
    is_drawn = np.array([chance is not None for chance in chances])
    if not is_drawn.any():
        if chances:
            logger.warning(
                "These rows were not drawn at random, so figures and thresholds from them do not "
                "hold for their file.\nFor those, check a random sample from polar sample."
            )
        return None
    if chosen := np.sum(~is_drawn & known.any(axis=1)):
        logger.warning(
            f"{chosen} rows were not drawn at random as the others were, and are left out."
        )
    weights = np.zeros(known.shape)
    for label, column in enumerate(known.T):
        if rows := np.flatnonzero(column & is_drawn).tolist():
            found = design_weights([chance for row in rows if (chance := chances[row])])
            weights[rows, label] = found / found.mean()
    return weights


def corpus_chances(tables: Sequence[Table], read_options: ReadOptions) -> list[Chance | None]:
    """For each row with a text, as in the tables' corpus. Empty if no table is a sample."""
    if all(column_named(table, CHANCE) is None for table in tables):
        return []
    chances = []
    for table in tables:
        text = TextReader(table, read_options)
        chances += read_chances(table, [r for r in table.rows() if text(r[1]).strip()])
    return chances
