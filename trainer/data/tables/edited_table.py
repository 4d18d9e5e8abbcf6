"""A small table that is changed in memory, and is whole on the disk after each change."""

import logging
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pyarrow as pa

from modeling_polar.conventions import PolarError, name_key

from ...runtime.files import flush
from .formats import format_of, write_table
from .sheets import MAX_CHARACTERS, cell_length
from .table import SourceRow, Table, record_keys

logger = logging.getLogger(__name__)


class EditedTable:
    """`read` opens the file, which need not exist yet. Only one process may edit it.

    `source` is the file as it was last read. Another program's file may hold more than its cells,
    such as colours or sheets. A copy of it is kept before the first change, and `notes` say so.
    """

    def __init__(self, path: Path, read: Callable[[Path], Table]) -> None:
        self.path, self.notes, self._read = path, list[str](), read
        self.columns, self.rows = list[str](), list[SourceRow]()
        self.source = Table(str(path), [], lambda: iter(()))
        self._version: tuple[int, ...] | None = None
        self._needs_copy = False
        self._file = path.resolve()
        self._draft = self._file.with_name(f".saving.{self._file.name}")

    def refresh(self, always: bool = False) -> bool:
        """Reads the file if another program has changed it, and returns whether it did."""
        if not (version := _version(self._file)) or (version == self._version and not always):
            return False
        table = self._read(self.path)
        read = list(table.rows())
        if _version(self._file) != version:  # it is still being written
            return self.refresh()
        self.source, self.columns = replace(table, rows=lambda: iter(read)), [*table.columns]
        self.rows = [SourceRow(cells, looks=getattr(cells, "looks", dict)) for _, cells in read]
        try:
            self._write_draft()
            self._needs_copy = _content(self._draft) != _content(self._file)
        finally:
            self._draft.unlink(missing_ok=True)
        self._version = version
        return True

    def set(self, row: int, cells: Mapping[str, Any]) -> None:
        """`row` may be one past the last. A column that the table lacks is added."""
        if row == len(self.rows):
            self.rows.append(SourceRow([None] * len(self.columns)))
        for column, cell in zip(self._columns(cells), cells.values(), strict=True):
            self.rows[row][column] = self._fitting(cell)

    def fill(self, cells: Mapping[str, Any]) -> None:
        """Gives every row these cells."""
        for column, cell in zip(self._columns(cells), cells.values(), strict=True):
            for row in self.rows:
                row[column] = self._fitting(cell)

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        before = self.columns, [row + [] for row in self.rows]  # noqa: RUF005
        try:
            yield
        except BaseException:
            self.columns, self.rows = before
            raise

    def _columns(self, names: Collection[str]) -> list[int]:
        keys = column_keys(self.columns)
        for name in names:
            if name_key(name) not in keys:
                keys.append(name_key(name))
                self.columns, self.rows = [*self.columns, name], [r + [None] for r in self.rows]  # noqa: RUF005
        return [keys.index(name_key(name)) for name in names]

    def _fitting(self, cell: Any) -> Any:
        is_long = isinstance(cell, str) and cell_length(cell) > MAX_CHARACTERS
        return cell[: MAX_CHARACTERS // 2] if is_long and format_of(self.path) == ".xlsx" else cell

    def save(self) -> None:
        """Refused if another program has saved the file since it was read."""
        try:
            self._write_draft()
            if self._file.exists():
                shutil.copymode(self._file, self._draft)
                if self._needs_copy:
                    self._keep_copy()
            if _version(self._file) not in (None, self._version):
                raise PolarError(f"Another program has just saved {self.path}. Try again.")
            version = _version(self._draft)
            self._draft.replace(self._file)
        finally:
            self._draft.unlink(missing_ok=True)
        self._version = version
        flush(self._file.parent)

    def _write_draft(self) -> None:
        types = [_type([row[n] for row in self.rows]) for n in range(len(self.columns))]
        schema = pa.schema(zip(self.columns, types, strict=True))
        write_table(self._draft, schema, self.rows, self.source.style)

    def _keep_copy(self) -> None:
        names = (f"original{f'-{n}' * (n > 1)}-{self._file.name}" for n in count(1))
        copy = next(file for file in map(self._file.with_name, names) if not file.exists())
        flush(shutil.copyfile(self._file, copy))
        shutil.copymode(self._file, copy)
        self._needs_copy = False
        self.notes.append(
            f"{self.path.name} was saved by another program. Its table is kept, but not its "
            f"formatting or other sheets, so the file as it was is in {copy.name}."
        )
        logger.warning(self.notes[-1])


def column_keys(columns: list[str]) -> list[str]:
    """They tell apart even columns with no name, or with one name."""
    return [*map(name_key, record_keys(columns))]


def _version(file: Path) -> tuple[int, ...] | None:
    with suppress(FileNotFoundError):
        return (status := file.stat()).st_mtime_ns, status.st_size
    return None


def _content(file: Path) -> object:
    """A workbook also records when it was written."""
    if not is_zipfile(file):
        return file.read_bytes()
    with ZipFile(file) as book:
        return {one.filename: one.CRC for one in book.infolist() if "docProps" not in one.filename}


def _type(cells: list[Any]) -> pa.DataType:
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        return pa.array(cells).type
    return pa.string()
