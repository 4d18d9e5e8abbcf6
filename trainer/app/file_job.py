"""One reading of an uploaded file, by the page's menus, and then its labelling and its report."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from modeling_polar.conventions import IDENTIFY, PolarError

from ..data.columns import ReadOptions, column_named
from ..data.several_files import files_table
from ..data.tables.archives import is_zip
from ..data.tables.formats import FORMATS, format_of, plain_name, write_table
from ..data.tables.sheets import sheet_titles
from ..data.tables.source_file import SourceFile
from ..data.tables.table import Row, Table
from ..runtime.terminal import one_line, quoted
from ..scoring.label_file import FileLabeller, InputFile
from .served_model import ServedModel
from .tasks import Task, check_stopped, page_message

logger = logging.getLogger(__name__)

# Progress is told after this many rows.
CHUNK = 32
PREVIEW_POSTS, PREVIEW_CHARACTERS = 5, 240
REPORT = "the report"
TITLES = {".xlsx": "Excel", ".parquet": "Parquet"}
ENCODINGS = {
    "utf-8": "UTF-8",
    "utf-16": "UTF-16 (Excel's Unicode text)",
    "cp1252": "Western European (Windows-1252)",
    "mac_roman": "Western European (Mac)",
    "cp1250": "Central European (Windows-1250)",
    "cp1251": "Cyrillic (Windows-1251)",
    "cp1253": "Greek (Windows-1253)",
    "cp1254": "Turkish (Windows-1254)",
    "cp1255": "Hebrew (Windows-1255)",
    "cp1256": "Arabic, Persian and Urdu (Windows-1256)",
    "cp1257": "Baltic (Windows-1257)",
    "cp1258": "Vietnamese (Windows-1258)",
    "cp874": "Thai (Windows-874)",
    "gb18030": "Simplified Chinese (GB 18030)",
    "cp950": "Traditional Chinese (Big5)",
    "cp932": "Japanese (Shift JIS)",
    "cp949": "Korean (Windows-949)",
}
# No sheet's title may hold an asterisk.
ALL_SHEETS = "*"
FOUND = ("", "Find it")
MOST_COLUMNS = 500
# The menu that stands in for each option, and the advice that names it.
MENU_ADVICE = {
    "encoding": ("encoding", "Choose its encoding below, and see that the posts read right."),
    "sheet": ("sheet", "Choose a sheet below."),
    "text_column": ("column", "Choose the text column below."),
}

# Each option's value and name.
Menu = list[tuple[str, str]]


class Choices(BaseModel):
    """What the menus say, which stand in for the command's flags."""

    encoding: str = "utf-8"
    sheet: str = ""
    column: str = ""
    group: str = ""
    language: str = IDENTIFY

    def read_options(self, file: Path) -> ReadOptions:
        sheets = _sheets(file) if self.sheet == ALL_SHEETS else self.sheet or None
        encoding = self.encoding if self.encoding in ENCODINGS else "utf-8"
        return ReadOptions(self.column or None, encoding=encoding, sheet=sheets)


class FileJob:
    """It starts to read at once. Other choices make another job, so no result outlives its own."""

    def __init__(
        self, file: Path, choices: Choices, model: ServedModel, menus: dict[str, Menu] | None = None
    ) -> None:
        """An earlier job's `menus` stay in sight until this one has its own."""
        self.file, self.choices, self.model = file, choices, model
        self.menus, self.preview = {**(menus or {})}, list[str]()
        self.posts: InputFile | None = None
        self._labelled: Table | None = None
        # The titles of the files that are ready, which go when the job does.
        self.downloads = dict[Path, str]()
        self._folder = TemporaryDirectory(dir=file.parent, ignore_cleanup_errors=True)
        # Those of the tasks before this one.
        self._warnings = list[str]()
        self.task = self._reading = Task(self._read, f"Reading {file.name}…")

    @property
    def can_start(self) -> bool:
        is_fresh = self.task is self._reading or self.task.stopping.is_set() or self.task.error
        is_whole = REPORT in self.downloads.values()
        return bool(self.posts and is_fresh and not self.task.is_running and not is_whole)

    def start(self) -> None:
        """A second call does nothing. After a stop, it keeps the finished labels and files."""
        if self.can_start:
            self._warnings += self.task.warnings
            self.task = Task(self._finish, "Labelling…")

    def state(self) -> dict[str, Any]:
        task, is_busy = self.task, self.task.is_running
        is_stopped = task.stopping.is_set()
        error, needs = self._refusal(task.error)
        status = ("Stopping…" if is_busy else "Stopped.") if is_stopped else task.status
        # Once the rows are labelled, the model is asked only for the report's marked words.
        is_explaining = bool(self._labelled and task.scored and is_busy and not is_stopped)
        if is_explaining:
            status = f"Writing the report: marking its examples' words, try {task.scored:,}."
        return {
            "status": "" if task.error else status,
            "error": error,
            "needs": needs,
            "is_busy": is_busy,
            "can_start": not is_busy and self.can_start,
            "is_labelled": self._labelled is not None,
            "can_stop": is_busy and not is_stopped,
            "done": task.done,
            "total": 0 if is_explaining else task.total,
            "choices": self.choices.model_dump(),
            "menus": {**self.menus},
            "description": self.posts and self.posts.description,
            "preview": self.preview,
            "warnings": [*dict.fromkeys([*self._warnings, *task.warnings])],
            "downloads": [{"name": f.name, "title": t} for f, t in {**self.downloads}.items()],
        }

    def _refusal(self, error: Exception | None) -> tuple[str, str | None]:
        """The page's words for an error, and the menu that cures it."""
        menu, advice = MENU_ADVICE.get(getattr(error, "option", ""), (None, ""))
        cause = page_message(error)
        if menu not in self.menus:
            return cause, None
        if menu == "encoding":
            encoding = ENCODINGS.get(self.choices.encoding)
            cause = f"{self.file.name} is not in the encoding {encoding}."
        return f"{cause}\n{advice}", menu

    def _read(self, task: Task) -> None:
        self.menus |= _format_menus(self.file)
        self.read_options = self.choices.read_options(self.file)
        table = files_table([self.file], self.read_options, name=self.file.name)
        self.menus["column"] = _column_menu(table.columns)
        posts = InputFile(
            _watched(table, lambda _: check_stopped()), self.read_options, self.choices.language
        )
        self.menus["group"] = _group_menu(posts)
        if self.choices.group not in dict(self.menus["group"]):
            self.choices.group = ""
        texts = [*filter(str.strip, map(posts.text, table.sample))]
        if self.choices.encoding != "utf-8":
            texts.sort(key=str.isascii)  # only the others show whether the encoding is right
        self.preview = [one_line(text, PREVIEW_CHARACTERS) for text in texts[:PREVIEW_POSTS]]
        self.posts = posts
        task.advance(f"{self.file.name} is ready to be labelled.")

    def _finish(self, task: Task) -> None:
        assert self.posts
        labelled, count = self._labelled or self._label(task, self.posts), self.posts.count

        def told(step: str) -> Table:
            task.advance(f"{step}…")
            return _watched(
                labelled, lambda row: task.advance(f"{step}: row {row:,} of {count:,}.", row, count)
            )

        self._write_table(told("Writing the labelled file"), labelled.suffix)
        try:
            self._write_table(told("Writing the Excel file"), ".xlsx")
        except PolarError as error:
            logger.warning(f"There is no Excel file. {error.cause}")
        self._write_report(told("Writing the report"))
        task.stopping.clear()  # a stop that came this late has nothing left to stop
        task.advance(f"Labelled {count:,} rows of {self.file.name}.")

    def _label(self, task: Task, posts: InputFile) -> Table:
        labeller = FileLabeller(posts, self.model.loaded, {}, False, chunk=CHUNK)
        schema, count = labeller.schema(), posts.count
        spool, began = Path(self._folder.name, "added"), time.monotonic()
        task.advance(f"Labelled 0 of {count:,} rows.", 0, count)
        with spool.open("w") as file:
            for done, (_, added) in enumerate(labeller.rows(), 1):
                file.write(f"{json.dumps(added)}\n")
                if done % CHUNK == 0:
                    left = _duration((time.monotonic() - began) * (count / done - 1))
                    task.advance(f"Labelled {done:,} of {count:,} rows; {left} left.", done, count)
        task.advance(f"Labelled {count:,} rows.", count, count)
        self._labelled = _with_added(posts.table, schema, spool)
        return self._labelled

    def _out(self, ending: str) -> Path:
        return Path(self._folder.name, plain_name(self.file).stem + ending)

    def _write_table(self, labelled: Table, suffix: str) -> None:
        out, rows = self._out(f"-labelled{suffix}"), (cells for _, cells in labelled.rows())
        if out in self.downloads:
            return
        write_table(out, labelled.schema, rows, labelled.style)
        self.downloads[out] = TITLES.get(suffix, suffix[1:].upper())

    def _write_report(self, labelled: Table) -> None:
        from ..labelling.breakdowns import Question
        from ..labelling.checked_rows import CheckedRows
        from ..labelling.posts import Posts
        from ..reports.posts_files import write_report
        from ..reports.posts_report import report_figures

        posts = Posts(labelled, self.read_options, self.choices.language)
        by = [self.choices.group] * bool(self.choices.group)
        figures = report_figures(posts, self.model, CheckedRows(), Question(by))
        words = [next(iter(self.downloads)).name, *["--by"] * len(by), *by]
        figures["next_command"] = f"polar sample {' '.join(map(quoted, words))} --out checked.xlsx"
        write_report(figures, self.file.name, out := self._out("-report.html"))
        self.downloads[out] = REPORT


def _format_menus(file: Path) -> dict[str, Menu]:
    """Those that can be filled before the file is read as a table."""
    format_ = FORMATS.get(format_of(file))
    if is_zip(file) or (format_ and format_.is_text):
        return {"encoding": [*ENCODINGS.items()]}
    if format_ and format_.has_sheets and len(titles := _sheets(file)) > 1:
        return {"sheet": [FOUND, *zip(titles, titles, strict=True), (ALL_SHEETS, "All sheets")]}
    return {}


def _column_menu(columns: list[str]) -> Menu:
    names = [*dict.fromkeys(filter(None, map(str.strip, columns)))][:MOST_COLUMNS]
    return [FOUND, *((name, name[:80]) for name in names)]


def _group_menu(posts: InputFile) -> Menu:
    """The columns that hold neither the posts nor their authors, and the posts' languages."""
    taken = {*posts.text.columns, *posts.text.author_columns}
    names = [name for index, name in enumerate(posts.table.columns) if index not in taken]
    names += ["language"] * (column_named(posts.table, "language") is None)
    return [("", "Nothing"), *_column_menu(names)[1:]]


def _sheets(file: Path) -> list[str]:
    return sheet_titles(SourceFile(file, file.name))


def _watched(table: Table, on_row: Callable[[int], None]) -> Table:
    """`on_row` is given the number of each row that is read, in every pass."""

    def rows() -> Iterator[Row]:
        for number, row in enumerate(table.rows(), 1):
            on_row(number)
            yield row

    return replace(table, rows=rows)


def _with_added(table: Table, schema: pa.Schema, spool: Path) -> Table:
    def rows() -> Iterator[Row]:
        with spool.open() as lines:
            for (place, cells), line in zip(table.rows(), lines, strict=True):
                yield place, cells + json.loads(line)

    return replace(table, columns=schema.names, schema=schema, rows=rows)


def _duration(seconds: float) -> str:
    if seconds < 90:
        return "about a minute" if seconds > 45 else "under a minute"
    return (
        f"about {seconds / 60:.0f} minutes"
        if seconds < 5400
        else f"about {seconds / 3600:.0f} hours"
    )
