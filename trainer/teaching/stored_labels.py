"""Labels as a user types them, and as a checked file keeps them."""

import json
from collections.abc import Collection, Sequence

from modeling_polar.conventions import name_key
from modeling_polar.errors import PolarError

from ..data.columns import column_named
from ..sampling.checked_rows import DEFINITION
from ..tables.table import Table, cell_text
from .label_prior import Label

EXAMPLES = "sample_examples_"
# A spreadsheet's cell holds 32,767 characters, of which an emoji takes two.
LONGEST_CELL = 16_000


def typed_labels(typed: Sequence[str]) -> list[Label]:
    """From `NAME` or `NAME=DESCRIPTION`."""
    pairs = (item.partition("=") for item in typed)
    labels = (Label(name.strip(), description.strip()) for name, _, description in pairs)
    return [*{name_key(label.name): label for label in labels}.values()]


def with_examples(labels: Sequence[Label], typed: Sequence[str]) -> list[Label]:
    """Each of `typed` is `NAME=TEXT`. If there are no `labels`, these name them."""
    found = {name_key(label.name): label for label in labels}
    for item in typed:
        name, _, text = map(str.strip, item.partition("="))
        if not text or (labels and name_key(name) not in found):
            raise PolarError(
                f"The example {item[:60]!r} is not a label's name, = and a text.\nFor example: "
                f'--example "{labels[0].name if labels else "press"}=A text that has the label."'
            )
        label = found.get(name_key(name), Label(name))
        found[name_key(name)] = label._replace(examples=(*dict.fromkeys([*label.examples, text]),))
    return [*found.values()]


def label_cells(labels: Collection[Label]) -> dict[str, str | None]:
    """Every label has a definition's column, by which `train` tells it from the posts' columns."""
    cells = {DEFINITION + label.name: label.description or None for label in labels}
    for name, _, examples in labels:
        cells |= {EXAMPLES + name: json.dumps(examples, ensure_ascii=False)} if examples else {}
    for column, cell in cells.items():
        if len(cell or "") > LONGEST_CELL:
            raise PolarError(
                f"The cell {column} would have more than {LONGEST_CELL:,} characters, which is "
                "the limit.\nGive a shorter description, or fewer example texts."
            )
    return cells


def stored_names(table: Table) -> list[str]:
    """The labels that have a column, and one for their definition."""
    keys = {*map(name_key, table.columns)}
    return [name.strip() for name in table.columns if name_key(DEFINITION + name.strip()) in keys]


def with_stored(label: Label, tables: Sequence[Table]) -> Label:
    """With the tables' example texts and, unless it has its own, the last one's description."""
    description, examples = "", []
    for table in tables:
        description = _longest_cell(table, DEFINITION + label.name) or description
        try:
            texts = json.loads(_longest_cell(table, EXAMPLES + label.name) or "[]")
        except ValueError:
            texts = None
        if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
            raise PolarError(
                f"The column {EXAMPLES}{label.name} of {table.name} is not a list of texts.\n"
                'Restore it, as in ["one", "two"], or delete it.'
            )
        examples += texts
    distinct = dict.fromkeys([*examples, *label.examples])
    return Label(label.name, label.description or description, (*distinct,))


def _longest_cell(table: Table, name: str) -> str:
    column = column_named(table, name)
    cells = () if column is None else (cell_text(row[column]) for _, row in table.rows())
    return max(cells, default="", key=len).strip()
