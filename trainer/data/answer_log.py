"""Every version of a checked file that `polar label` has seen, by which an older copy is merged.

The page writes a new name into the column `sample_version` each time that it saves. A copy that
was open in a spreadsheet therefore says which version it began as, and the log has that version:
the common base of a three-way merge. The log has no column of the posts, and so no text.
"""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from modeling_polar.conventions import name_key

from ..runtime.files import flush, writing
from .tables.edited_table import column_keys
from .tables.table import cell_text, record_keys

KEY, DRAW, VERSION = "sample_key", "sample_draw", "sample_version"
CODER = "sample_coder"
# It is added to the id of a row that repeats an earlier one's post, draw and coder.
REPEATED = "+"
# In an id, it parts the post and the draw from the coder.
BY = " by "

# A row's cells that are not empty, by their columns.
Cells = dict[str, str]
Rows = dict[str, Cells]


class Version(NamedTuple):
    """`rows` are by their ids. A file that the page has never saved has an empty `name`."""

    name: str
    rows: Rows


class AnswerLog:
    """A hidden file beside the checked one, with a line of JSON for each change.

    `labels` are all that the page has asked about, and `purpose` what it last asked for.
    """

    def __init__(self, checked: Path) -> None:
        self.path = (file := checked.resolve()).with_name(f".{file.name}.log")
        self.labels, self.purpose = list[str](), ""
        self.latest, self._spellings = Version("", {}), dict[str, str]()
        self._steps = list[tuple[str, dict[str, Cells | None]]]()
        for line in self.path.read_bytes().splitlines() if self.path.is_file() else ():
            with suppress(ValueError):  # a kill cut it short, so it was never confirmed
                self._take_in(json.loads(line))

    def version_of(
        self, columns: list[str], rows: Sequence[list[Any]], left_out: Collection[str]
    ) -> Version:
        """Of a table's cells. The columns `left_out` count only if they were ever a label."""
        keys, names = column_keys(columns), record_keys(columns)
        ignored = {*map(name_key, [*left_out, VERSION])} - {*map(name_key, self.labels)}
        kept = {n: self._spellings.get(k, names[n]) for n, k in enumerate(keys) if k not in ignored}
        found = {
            id_: {name: text for n, name in kept.items() if (text := cell_text(cells[n]))}
            for id_, cells in zip(row_ids(columns, rows), rows, strict=True)
            if id_
        }
        counts = Counter(filter(None, _column(keys, rows, VERSION)))
        return Version(max(counts, key=counts.__getitem__, default=""), found)

    def is_of(self, theirs: Version) -> bool:
        """Whether that is a copy of the logged file, and not another one that took its name."""
        ours = {id_.partition(BY)[0] for id_ in self.latest.rows}
        return any(id_.partition(BY)[0] in ours for id_ in theirs.rows)

    def merged(self, theirs: Version) -> Rows:
        """What either side has changed since the version that `theirs` began as.

        Where one side says 1 and the other 0, the row is repeated with the other's answer. That
        makes it a conflict like any other: the page asks about it, and no command passes over it.
        """
        base, ours = self._base(theirs.name) if self.is_of(theirs) else {}, self.latest.rows
        ids, rows = theirs.rows | ours, dict[str, Cells]()
        for id_ in ids:
            was, our, their = base.get(id_), ours.get(id_), theirs.rows.get(id_)
            if our is None or their is None:
                if (kept := our or their) and kept != was:
                    rows[id_] = kept
                continue
            rows[id_], disputed = _merged_cells(was or {}, our, their)
            if disputed:
                rows[_unused(id_, ids.keys() | rows.keys())] = rows[id_] | disputed
        return rows

    def changed_posts(self, before: Rows, after: Rows) -> set[str]:
        """The keys of the posts that have another answer `after`."""
        return {
            id_.split()[0]
            for id_ in before | after
            for label in (self._spellings.get(name_key(label), label) for label in self.labels)
            if before.get(id_, {}).get(label) != after.get(id_, {}).get(label)
        }

    @contextmanager
    def recording(self, *versions: Version) -> Iterator[None]:
        """They are on the disk before the block, and are struck out if it fails."""
        steps, last = [], self.latest.rows
        for name, rows in versions:
            changed = (id_ for id_ in last | rows if last.get(id_) != rows.get(id_))
            steps.append((name, {id_: rows.get(id_) for id_ in changed}))
            last = rows
        line = {"labels": self.labels, "purpose": self.purpose, "steps": steps}
        size = self.path.stat().st_size if self.path.exists() else 0
        try:
            with writing(self.path), self.path.open("a") as file:
                file.write(f"\n{json.dumps(line)}")
            flush(self.path)
            yield
        except BaseException:
            with suppress(FileNotFoundError):
                os.truncate(self.path, size)
            raise
        self._take_in(line)

    def _base(self, name: str) -> Rows:
        """The rows of the last file that bore this name, which a spreadsheet may save twice."""
        last = max((n for n, step in enumerate(self._steps, 1) if step[0] == name), default=0)
        rows: Rows = {}
        for _, changes in self._steps[:last]:
            _apply(changes, rows)
        return rows

    def _take_in(self, line: dict[str, Any]) -> None:
        self.labels, self.purpose = line["labels"], line["purpose"]
        for name, changes in line["steps"]:
            self._steps.append((name, changes))
            _apply(changes, self.latest.rows)
            self.latest = self.latest._replace(name=name)
            for cells in changes.values():
                self._spellings |= {name_key(column): column for column in cells or ()}


def row_ids(columns: list[str], rows: Sequence[list[Any]]) -> list[str]:
    """A row's post, draw and coder, which stay if the file is sorted. Empty if it has no post."""
    keys, taken, ids = column_keys(columns), set[str](), []
    for key, draw, coder in zip(*(_column(keys, rows, n) for n in (KEY, DRAW, CODER)), strict=True):
        by = coder and f"{BY}{coder_key(coder)!r}"
        ids.append(key and _unused(f"{key} {draw}{by}", taken))
        taken.add(ids[-1])
    return ids


def coder_key(name: str) -> str:
    """The same for a name in any letter case, and after a spreadsheet's apostrophe."""
    return name_key(name).lstrip("' ")


def _merged_cells(base: Cells, ours: Cells, theirs: Cells) -> tuple[Cells, Cells]:
    """The row, and those answers of `theirs` that contradict it. If both sides changed a cell,
    an empty one gives way."""
    cells, disputed = {}, {}
    for column in theirs | ours:
        was, our, their = (row.get(column, "") for row in (base, ours, theirs))
        cells[column] = their if our == was else our if their == was else our or their
        if was not in (our, their) and {our, their} == {"0", "1"}:
            disputed[column] = their
    return {column: text for column, text in cells.items() if text}, disputed


def _apply(changes: dict[str, Cells | None], rows: Rows) -> None:
    for id_, cells in changes.items():
        if cells is None:
            rows.pop(id_, None)
        else:
            rows[id_] = cells


def _column(keys: list[str], rows: Sequence[list[Any]], name: str) -> list[str]:
    if name not in keys:
        return [""] * len(rows)
    column = keys.index(name)
    return [cell_text(cells[column]).strip().lower() for cells in rows]


def _unused(id_: str, taken: Collection[str]) -> str:
    while id_ in taken:
        id_ += REPEATED
    return id_
