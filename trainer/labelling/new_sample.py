"""A new sample, as the table that a person fills in."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa

from modeling_polar.conventions import PolarError, name_key

from ..data.checked_file import CHANCE, CHOSEN, CODER, CODERS, DRAW, KEY, POSTS, ROW, SIZE, WHERE
from ..data.columns import column_named
from ..data.tables.formats import write_table
from .checked_rows import CheckedRows, Pick
from .coders import Coders
from .post_scores import prediction_columns
from .posts import Posts

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class NewSample:
    """Its `picks` were drawn or chosen. The `common` cells are the same in every row."""

    posts: Posts
    picks: list[Pick]
    labels: Collection[str]
    common: Mapping[str, Any]

    @property
    def rows(self) -> list[int]:
        return [pick.post for pick in self.picks]

    def added_columns(self) -> dict[str, list[Any]]:
        """An empty one for each label, and then the bookkeeping."""
        found, empty = self.posts.rows_at(self.rows), dict.fromkeys(self.labels)
        added = [
            {**empty, **sample_cells(self.posts, pick, found[pick.post][0]), **self.common}
            for pick in self.picks
        ]
        return {name: [cells[name] for cells in added] for name in added[0]}

    def write(self, out: Path, coders: Coders, model_labels: Sequence[str] = ()) -> None:
        """A column of the posts under any of the `model_labels` would be read back as answers."""
        table, kept = self.posts.table, kept_columns(self.posts, [*self.labels, *model_labels])
        schema = table.schema or pa.schema([(name, pa.string()) for name in table.columns])
        found, parts = self.posts.rows_at(self.rows), coders.parts(self.rows, self.added_columns())
        for file, (rows, added) in zip(coders.files(out), parts, strict=True):
            fields = [schema.field(index) for index in kept]
            for name, cells in added.items():
                fields.append((name, pa.int8() if name in self.labels else pa.array(cells).type))
            written = (
                [*(found[row][1][index] for index in kept), *cells]
                for row, *cells in zip(rows, *added.values(), strict=True)
            )
            write_table(file, pa.schema(fields), written, table.style)


def sample_cells(posts: Posts, pick: Pick, place: int) -> dict[str, Any]:
    """A row's bookkeeping, with None for an empty cell. `place` is the post's row in its file."""
    chance = pick.chance
    return {
        ROW: place,
        CHANCE: chance and chance.value,
        SIZE: chance and chance.draw.size,
        POSTS: len(posts),
        DRAW: chance.draw.cell() if chance else CHOSEN,
        KEY: posts.key(pick.post),
    }


def kept_columns(posts: Posts, labels: Sequence[str]) -> list[int]:
    """Those of the posts, less the model's guesses and any named like labels or bookkeeping."""
    table = posts.table
    names = *labels, ROW, SIZE, POSTS, DRAW, KEY, CODER, CODERS, WHERE
    hidden = prediction_columns(table, labels) | {column_named(table, name) for name in names}
    return [index for index in range(len(table.columns)) if index not in hidden]


def check_not_a_sample(posts: Posts) -> None:
    if column_named(posts.table, CHANCE) is not None:
        raise PolarError(
            f"{posts.table.name} is itself a sample.\n"
            f"Give the file that it was drawn from, and add: --checked {posts.table.name}"
        )


def labels_to_check(
    typed: Sequence[str], scored: Sequence[str], earlier: CheckedRows, posts: Posts
) -> dict[str, str]:
    """From `NAME` or `NAME=DEFINITION`. By default those answered so far, or else all `scored`."""
    check_not_a_sample(posts)
    if named := [n for n in scored if column_named(posts.table, n) == posts.file.text_column]:
        raise PolarError(
            f"The texts of {posts.table.name} are in a column named like the label {named[0]}.\n"
            "Rename that column, so that the answers can have their own."
        )
    spellings, labels = {name_key(name): name for name in [*earlier.values, *scored]}, {}
    for item in typed or earlier.values or scored:
        name, _, definition = map(str.strip, item.partition("=") if typed else (item, "", ""))
        if name_key(name) not in spellings:
            is_taken = column_named(posts.table, name) is not None
            if not name or is_taken or name_key(name).startswith("sample_"):
                raise PolarError(
                    f"A new label cannot be called {name!r}.\nChoose a name that no column has, "
                    'for example: --labels "press=attacks on the press"'
                )
            near = get_close_matches(name, scored, n=1, cutoff=0.8)
            logger.warning(
                f"There are no scores for {name}, so its rate will be a plain count."
                + "".join(f" Did you mean {other}?" for other in near)
            )
        key = name_key(name)
        labels[spellings.setdefault(key, name)] = definition or earlier.definitions.get(key, "")
    return labels
