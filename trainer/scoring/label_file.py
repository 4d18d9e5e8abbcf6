"""Labelling a file: every row and column comes out as it went in, with the predictions added."""

import json
import logging
import shutil
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from itertools import compress
from operator import itemgetter
from pathlib import Path
from typing import Any

import pyarrow as pa

from modeling_polar.conventions import CHUNK_TEXTS, IDENTIFY, NO_LANGUAGE, chunked
from modeling_polar.inference import Scorer, ScoringBar
from modeling_polar.inputs import MAX_TEXT_CHARACTERS, check_length

from ..data.columns import ReadOptions
from ..data.languages import standard_code
from ..data.tables.formats import format_of, write_table
from ..data.tables.sheets import cell_length, check_fits
from ..data.tables.table import Table, cell_text
from ..data.texts import TextReader
from ..data.what_was_read import describe_tables
from ..runtime.files import atomic_write
from ..runtime.fingerprint import fingerprint
from ..runtime.locks import only_run
from ..runtime.progress import progress_bar
from .added_columns import TEXT_LANGUAGE, ReadTexts, added_cells, added_columns
from .passage_rows import passage_table

logger = logging.getLogger(__name__)

# Explaining a text takes a pass for each of its words.
CHUNK_EXPLAINED = 64


class InputFile:
    """A table to label. Opening it reads it through, so that a fault shows before any long work.

    `language` stands in wherever the table gives none. Without it, the language is identified.
    `date_column` is only for the `description` of what was read, which is logged.
    """

    def __init__(
        self,
        table: Table,
        read_options: ReadOptions,
        language: str | None = None,
        date_column: str | None = None,
    ) -> None:
        self.table, self.text = table, TextReader(table, read_options)
        self.text_column = self.text.column
        self.language_column = next(iter(self.text.language_columns), None)
        self.author_column = next(iter(self.text.author_columns), None)
        self.post_of: Callable[[list[Any]], str] = self.text
        self.default_language = language or table.language or IDENTIFY
        self.count = self.longest_cell = 0
        example = ""
        for place, cells in table.rows():
            self.count += 1
            self.longest_cell = max(self.longest_cell, *map(cell_length, map(cell_text, cells)))
            if len(text := self.text.counted(cells)) > MAX_TEXT_CHARACTERS:
                check_length(text, table.place(place))
            example = example or text.strip()
        self.description = describe_tables([self.text], self.count, example, date_column)
        logger.info(self.description)

    def cut_into_passages(self, model: Scorer) -> None:
        """From now on it has a row for each passage that this model reads."""
        self.table = passage_table(self.table, self.text, model)
        self.post_of, self.count = itemgetter(self.text_column), sum(1 for _ in self.table.rows())

    def language(self, cells: list[Any]) -> str:
        return standard_code(self.text.language(cells) or self.default_language)


class FileLabeller:
    """What one model adds to each row of some posts."""

    def __init__(
        self,
        posts: InputFile,
        model: Scorer,
        thresholds: Mapping[str, float],
        explain: bool,
        engine: str = "",
        chunk: int | None = None,
    ) -> None:
        """`engine` names what runs the model, so that a killed run resumes only with the same.

        Rows come `chunk` at a time.
        """
        self.chunk = CHUNK_EXPLAINED if explain else chunk or CHUNK_TEXTS
        self.posts, self.model, self.thresholds, self.explain = posts, model, thresholds, explain
        self.engine = engine

    def schema(self) -> pa.Schema:
        table = self.posts.table
        added = added_columns(self.model, table, self.explain)
        own = table.schema or [(name, pa.string()) for name in table.columns]
        return pa.schema([*own, *added], table.schema.metadata if table.schema else None)

    def write(self, out: Path, for_excel: bool = True) -> None:
        """Until `out` is whole, a hidden folder beside it keeps the work for a run that follows."""
        schema, progress = self.schema(), out.with_name(f".{out.name}.progress")
        if format_of(out) == ".xlsx":
            check_fits(self.posts.count + 1, len(schema), self.posts.longest_cell)
        with only_run(out):
            rows = (cells + added for cells, added in self.rows(progress))
            write_table(out, schema, rows, self.posts.table.style, for_excel)
            shutil.rmtree(progress, ignore_errors=True)

    def rows(self, progress: Path | None = None) -> Iterator[tuple[list[Any], list[Any]]]:
        """Each row's cells, and those that are added."""
        posts, pooled, size = self.posts, 0, self.chunk
        with ScoringBar(self.model, progress_bar("Labelling", posts.count, "rows"), size) as bar:
            for chunk, read in self._chunks():
                is_all = len(chunk) == posts.count
                added = self._added(None if is_all else progress, read)
                of_posts = compress(added, map(str.strip, read.texts))
                pooled += sum(cells[0] == NO_LANGUAGE for cells in of_posts)
                bar.update(len(chunk))
                yield from zip(chunk, added, strict=True)
        if pooled and self.model.config.languages:
            logger.warning(
                f"In {pooled} of {posts.count} rows the language was uncertain, or is new to "
                "the model. They got its pooled settings, and their pred_language is "
                f"{NO_LANGUAGE}. {TEXT_LANGUAGE} names the language where it is known."
            )

    def _chunks(self) -> Iterator[tuple[list[list[Any]], ReadTexts]]:
        """The next chunk's languages are identified while the encoder is busy with this one."""
        posts, waiting = self.posts, deque[tuple[list[list[Any]], Future[ReadTexts]]]()
        rows = ((posts.post_of(cells), cells) for _, cells in posts.table.rows())
        with ThreadPoolExecutor(1) as thread:
            for pairs in chunked(rows, itemgetter(0), self.chunk):
                texts, chunk = [text for text, _ in pairs], [cells for _, cells in pairs]
                given = [*map(posts.language, chunk)]
                waiting.append(
                    (chunk, thread.submit(ReadTexts.of, self.model.config, texts, given))
                )
                if len(waiting) > 1:
                    chunk, read = waiting.popleft()
                    yield chunk, read.result()
            yield from ((chunk, read.result()) for chunk, read in waiting)

    def _added(self, progress: Path | None, read: ReadTexts) -> list[list[Any]]:
        """Kept under the model and every argument, so that the key can miss no setting."""
        arguments = read, self.thresholds, self.explain
        file = progress and progress / f"{fingerprint(self._model_key, *arguments)}.json"
        if file:
            with suppress(FileNotFoundError, ValueError):
                return json.loads(file.read_bytes())
        added = added_cells(self.model, *arguments)
        if file:
            with atomic_write(file) as temporary:
                temporary.write_text(json.dumps(added))
        return added

    @cached_property
    def _model_key(self) -> str:
        model, kind = self.model, (version("polar-lda"), type(self.model).__name__, self.engine)
        return fingerprint(kind, vars(model.config), getattr(model, "scorer", model))
