"""The checked file on the disk, which a spreadsheet may save over at any time."""

import logging
import re
import secrets
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modeling_polar.conventions import UNKNOWN, PolarError, name_key

from ..data.answer_log import REPEATED, VERSION, AnswerLog, Rows, Version, row_ids
from ..data.checked_file import CheckedFile
from ..data.tables.edited_table import EditedTable, column_keys
from ..data.tables.table import Table, listed, record_keys
from ..labelling.checked_rows import open_checked, post_numbers
from ..labelling.new_sample import kept_columns
from ..labelling.posts import Posts

logger = logging.getLogger(__name__)

# Those that are written back as the same text.
NUMBER = re.compile(r"0|[1-9]\d{0,14}|0\.\d{0,14}[1-9]")


class LoggedFile:
    """Each version of the `table` goes into the `log` first, so that no later save loses it."""

    def __init__(self, path: Path, posts: Posts) -> None:
        self.posts, self.post_rows = posts, list(posts.rows())
        self.table, self.log = EditedTable(path, self._open), AnswerLog(path)
        self._is_unmerged = self.table.refresh()
        if self.log.latest.rows and not self.log.is_of(found := self._version()):
            # The logged file was deleted or moved, and this one starts afresh.
            self.log.labels, self.log.purpose = [], ""
            with self.log.recording(found):
                pass
        self.refresh()

    def ask_about(self, labels: Sequence[str]) -> None:
        spellings = {name_key(label): label for label in [*self.log.labels, *labels]}
        self.log.labels, self._is_unmerged = [*spellings.values()], bool(self.table.rows)

    def refresh(self, always: bool = False) -> bool:
        """Merges what another program has saved. Until that can be done, it raises each time."""
        self._is_unmerged |= self.table.refresh(always)
        if not self._is_unmerged or not self.log.labels:
            return False
        with self._saving():
            self._write_numbers_for_words()
            ours, theirs = {**self.log.latest.rows}, self._version()
            if (merged := self.log.merged(theirs)) != theirs.rows:
                self._become(merged, theirs.rows)
                self._save(theirs)
            elif theirs != self.log.latest:
                with self.log.recording(theirs):
                    pass
        self._is_unmerged = False
        if ours:
            self._tell(ours, theirs.rows, merged)
        return merged == theirs.rows or self.refresh(always=True)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """After the block, its changes are on the disk. After an error, they are all undone."""
        with self._saving():
            yield
            self._save()

    def drop_repeated_rows(self) -> None:
        """Those that say no more than an earlier row of their post and draw."""
        rows = self._version().rows
        repeated = {id_ for id_ in rows if id_.endswith(REPEATED)}
        self._keep(
            rows.keys() - {id_ for id_ in repeated if rows[id_] == rows[id_.rstrip(REPEATED)]}
        )

    def own_cells(self, post: int) -> dict[str, Any]:
        """Those of the post's cells that a new row takes over."""
        names, cells = record_keys(self.posts.table.columns), self.post_rows[post][1]
        own = {names[column]: cells[column] for column in kept_columns(self.posts, self.log.labels)}
        present = column_keys(self.table.columns)
        return {
            name: cell for name, cell in own.items() if not present or name_key(name) in present
        }

    def place(self, post: int) -> str:
        return f"{self.posts.table.unit} {self.post_rows[post][0]:,}"

    def _open(self, path: Path) -> Table:
        """Nothing is merged into a file that is not a checked file of these posts."""
        post_numbers(file := open_checked(path, self.posts), self.posts)
        return file.table

    def _version(self) -> Version:
        return self.log.version_of(
            self.table.columns, self.table.rows, record_keys(self.posts.table.columns)
        )

    def _write_numbers_for_words(self) -> None:
        """Words such as ja and nein could not be read beside a new 1 or 0."""
        file, options = CheckedFile(self.table.source), self.posts.read_options
        for name, values in file.answers(self.log.labels, options=options).items():
            for row, value in enumerate(values.tolist()):
                self.table.set(row, {} if value == UNKNOWN else {name: value})

    def _become(self, merged: Rows, theirs: Rows) -> None:
        self._keep(merged)
        rows = {id_: row for row, id_ in enumerate(row_ids(self.table.columns, self.table.rows))}
        for id_, cells in merged.items():
            row, was = rows.get(id_, len(self.table.rows)), theirs.get(id_, {})
            if id_ not in rows and (post := self.posts.with_key(id_.split()[0])) is not None:
                self.table.set(row, self.own_cells(post))
            changed = (name for name in was | cells if was.get(name) != cells.get(name))
            self.table.set(row, {name: _typed(cells.get(name)) for name in changed})

    def _keep(self, ids: Collection[str]) -> None:
        """And any row that a person has added, which has no id."""
        rows = zip(row_ids(self.table.columns, self.table.rows), self.table.rows, strict=True)
        self.table.rows = [row for id_, row in rows if not id_ or id_ in ids]

    def _save(self, *earlier: Version) -> None:
        self.table.fill({VERSION: f"v{secrets.token_hex(4)}"})
        with self.log.recording(*earlier, self._version()):
            self.table.save()

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            with self.table.undone_on_error():
                yield
        except OSError as error:
            advice = "\nIf it is open in Excel, close it there, and try again."
            cause = f"{self.table.path} could not be saved: {error.strerror}.{advice}"
            raise PolarError(cause if error.strerror else str(error)) from None

    def _tell(self, ours: Rows, theirs: Rows, merged: Rows) -> None:
        name, parts = self.table.path.name, []
        if put_back := self._places(self.log.changed_posts(theirs, merged)):
            parts.append(
                f"{name} was an older copy, so the newer answers are back in it: {put_back}."
            )
        if taken := self._places(self.log.changed_posts(ours, merged)):
            parts.append(
                f"Another program saved {name}. The answers changed there are kept: {taken}."
            )
        if parts:
            self.table.notes.append(" ".join(parts))
            logger.warning(self.table.notes[-1])

    def _places(self, keys: Collection[str]) -> str:
        posts = sorted(n for key in keys if (n := self.posts.with_key(key)) is not None)
        places = listed(map(self.place, posts), 5)
        return places and f"{len(posts):,} post{'s' * (len(posts) > 1)} ({places})"


def _typed(text: str | None) -> str | float | None:
    """The log has only texts, and a workbook tells them from numbers."""
    if text is None or not NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)
