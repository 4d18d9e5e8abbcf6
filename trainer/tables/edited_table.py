"""A small table that is changed in memory, and is whole on the disk after each change."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from glob import escape
from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import pyarrow as pa

from modeling_polar.conventions import name_key
from modeling_polar.errors import PolarError

from .excel import MAX_CHARACTERS, cell_length
from .formats import format_of, write_table
from .table import SourceRow, Style, Table, record_keys

logger = logging.getLogger(__name__)

# A person may open it in Excel.
STYLE = Style(byte_order_mark=True, formulas_as_text=True)


class EditedTable:
    """`read` opens the file, which need not exist yet. Only one process may edit it.

    Another program's file may hold more than its cells, such as colours or other sheets. A copy
    of it is kept before the first change, and `notes` say so.
    """

    def __init__(self, path: Path, read: Callable[[Path], Table]) -> None:
        self.path, self.notes, self._read = path, list[str](), read
        self.columns, self.rows, self._style = list[str](), list[SourceRow](), STYLE
        self._version: tuple[int, ...] | None = None
        self._needs_copy = False
        self._file = path.resolve()
        self._draft = self._file.with_name(f".saving.{self._file.name}")
        for killed in self._file.parent.glob(f".{escape(self._draft.name)}.*.partial"):
            killed.unlink()

    def refresh(self) -> bool:
        """Reads the file if another program has changed it, and returns whether it did."""
        if (version := _version(self._file)) in (None, self._version):
            return False
        table = self._read(self.path)
        rows = [SourceRow(cells, looks=getattr(cells, "looks", dict)) for _, cells in table.rows()]
        self.columns, self.rows = [*table.columns], rows
        self._style = STYLE._replace(sheet=table.style.sheet)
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
        keys = column_keys(self.columns)
        for name, cell in cells.items():
            if name_key(name) not in keys:
                keys.append(name_key(name))
                self.columns, self.rows = [*self.columns, name], [r + [None] for r in self.rows]  # noqa: RUF005
            self.rows[row][keys.index(name_key(name))] = self._fitting(cell)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """After the block, its changes are on the disk. After an error, they are all undone."""
        before = self.columns, [row + [] for row in self.rows]  # noqa: RUF005
        try:
            yield
            self._save()
        except BaseException:
            self.columns, self.rows = before
            raise

    def _fitting(self, cell: Any) -> Any:
        is_long = isinstance(cell, str) and cell_length(cell) > MAX_CHARACTERS
        return cell[: MAX_CHARACTERS // 2] if is_long and format_of(self.path) == ".xlsx" else cell

    def _save(self) -> None:
        try:
            self._write_draft()
            _sync(self._draft)
            if self._file.exists():
                shutil.copymode(self._file, self._draft)
                if self._needs_copy:
                    self._keep_copy()
            version = _version(self._draft)
            self._draft.replace(self._file)
        except OSError as error:
            self._draft.unlink(missing_ok=True)
            raise PolarError(
                f"{self.path} could not be saved: {error.strerror or error}.\n"
                "If it is open in Excel, close it there, and try again."
            ) from None
        self._version = version
        with suppress(OSError):  # Windows opens no folder
            _sync(self._file.parent)

    def _write_draft(self) -> None:
        types = [_type([row[n] for row in self.rows]) for n in range(len(self.columns))]
        schema = pa.schema(zip(self.columns, types, strict=True))
        write_table(self._draft, schema, self.rows, self._style)

    def _keep_copy(self) -> None:
        names = (f"original{f'-{n}' * (n > 1)}-{self._file.name}" for n in count(1))
        copy = next(file for file in map(self._file.with_name, names) if not file.exists())
        _sync(shutil.copyfile(self._file, copy))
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


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
