"""Several files, folders, zips or sheets as one table, with a column that names each row's own."""

import shutil
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NamedTuple

import pyarrow as pa

from modeling_polar.conventions import PolarError, name_key

from .columns import (
    SOURCE_AUTHOR,
    SOURCE_DATE,
    SOURCE_FILE,
    SOURCE_LANGUAGE,
    SOURCE_SHEET,
    SOURCE_TEXT,
    ReadOptions,
)
from .date_columns import date_candidates, date_cell
from .tables.archives import folder_files, is_zip, zip_files
from .tables.formats import checked_format, open_table
from .tables.source_file import SourceFile
from .tables.table import Look, NoTextsError, Row, SourceRow, Style, Table, listed, record_keys
from .texts import QUOTING, TextReader


class Source(NamedTuple):
    file: SourceFile
    # What its rows' column says.
    short_name: str
    # Whether the user named only the folder or zip that it lies in.
    is_found: bool = False


class Way(NamedTuple):
    """How a file keeps its texts, languages, dates or authors. Equal `columns` mean the same."""

    columns: tuple[object, ...]
    read: Callable[[list[Any]], Any]


class Part(NamedTuple):
    """One file or sheet. `places` and `ways` give its cells in each column that may be added."""

    text: TextReader
    places: dict[str, str]
    ways: dict[str, Way]


def files_table(
    paths: Sequence[Path], read_options: ReadOptions, out: Path | None = None, name: str = ""
) -> Table:
    """One file's own table, or else the rows of all. An earlier result in `out` is left out.

    `name` is what messages call a single file or zip, in place of its path.
    """
    [first, *others], sheets = paths, read_options.sheets
    is_one_file = not others and not first.is_dir() and not is_zip(first)
    if is_one_file and len(sheets) < 2:
        return open_table(read_options.file(first, name, *sheets))
    scratch, called = Path(mkdtemp()), name or str(first)
    try:
        sources, skipped = _sources(paths, name, read_options, scratch)
        sources = [one for one in sources if not out or one.file.path.resolve() != out.resolve()]
        parts = _parts(sources, read_options, skipped, name_files=not is_one_file)
        if not parts:
            raise PolarError(
                f"No file in {called} has a column of texts: {listed(skipped)}\n"
                "Give one file to see why, or name the column with --text-column.",
                option="text_column",
            )
        table = _joined(parts, called + f" and {len(others)} more" * bool(others), skipped)
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    weakref.finalize(table.rows, shutil.rmtree, scratch, ignore_errors=True)
    return table


def _sources(
    paths: Sequence[Path], called: str, read_options: ReadOptions, scratch: Path
) -> tuple[list[Source], list[str]]:
    """Each file once, and the names of those that are no tables."""
    sources: dict[Path, Source] = {}
    skipped: list[str] = []
    for number, path in enumerate({path.resolve(): path for path in paths}.values()):
        outer = called or path.as_posix()
        if not path.is_dir() and not is_zip(path):
            sources[path.resolve()] = Source(read_options.file(path, called), outer)
            continue
        files, others = (
            folder_files(path) if path.is_dir() else zip_files(path, outer, scratch / str(number))
        )
        skipped += others
        for name, file in files.items():
            whole = f"{outer}/{name}"
            source = Source(read_options.file(file, whole), whole if paths[1:] else name, True)
            sources.setdefault(file.resolve(), source)
    return list(sources.values()), skipped


def _parts(
    sources: list[Source], read_options: ReadOptions, skipped: list[str], name_files: bool
) -> list[Part]:
    parts = []
    for source in sources:
        format_ = checked_format(source.file.path, name=source.file.name)
        sheets = read_options.sheets if format_.has_sheets else []
        for file in [replace(source.file, sheet=sheet) for sheet in sheets] or [source.file]:
            try:
                ways = _ways(text := TextReader(open_table(file), read_options))
            except NoTextsError:
                if not source.is_found:
                    raise
                skipped.append(source.short_name)
                continue
            if format_.is_held:  # so that one workbook or JSON document at a time is in memory
                text.table = replace(text.table, rows=partial(_reopened, file))
            places = {SOURCE_FILE: source.short_name} if name_files else {}
            places |= {SOURCE_SHEET: text.table.style.sheet or ""} if len(sheets) > 1 else {}
            parts.append(Part(text, places, ways))
    return parts


def _reopened(file: SourceFile) -> Iterator[Row]:
    return open_table(file).rows()


def _ways(text: TextReader) -> dict[str, Way]:
    table, keys = text.table, [*map(name_key, text.table.columns)]
    platform = table.export and (table.export.platform, table.export.root)
    ways = {
        SOURCE_TEXT: Way((platform, not text.markup and keys[text.column]), text),
        SOURCE_LANGUAGE: Way(tuple(keys[n] for n in text.language_columns), text.language),
        SOURCE_DATE: Way((), lambda cells: ""),
        SOURCE_AUTHOR: Way(tuple(keys[n] for n in text.author_columns), text.author),
    }
    if len(dates := date_candidates(table, text.column)) == 1:
        ways[SOURCE_DATE] = Way((keys[dates[0]],), date_cell(table, dates[0]))
    return ways


def _joined(parts: list[Part], name: str, skipped: list[str]) -> Table:
    """Columns match by name. What the files keep in different columns gets a new one."""
    tables = [part.text.table for part in parts]
    keys = [[*map(name_key, record_keys([*map(name_key, table.columns)]))] for table in tables]
    names: dict[str, str] = {}
    for table, own_keys in zip(tables, keys, strict=True):
        names |= {k: c for k, c in zip(own_keys, table.columns, strict=True) if k not in names}
    ways = {c: {part.ways[c].columns for part in parts} - {()} for c in parts[0].ways}
    # Among several platforms' columns, those of one platform's language and date are not found.
    differing = [c for c, found in ways.items() if len(found) > (len(ways[SOURCE_TEXT]) == 1)]
    names = {key: column for key, column in names.items() if key not in differing}
    places = [c for c in (SOURCE_FILE, SOURCE_SHEET) if any(c in part.places for part in parts)]
    added = [*places, *differing]

    def rows() -> Iterator[Row]:
        number = 0
        for part, own_keys in zip(parts, keys, strict=True):
            indices = [own_keys.index(key) if key in own_keys else None for key in names]
            for _, cells in part.text.table.rows():
                number += 1
                more = [part.places.get(column) for column in places]
                more += [part.ways[column].read(cells) for column in differing]
                yield number, _rearranged(cells, indices) + more

    def locate(number: int) -> str:
        for table in tables:
            for place, _ in table.rows():
                if not (number := number - 1):
                    return table.place(place)
        return f"{name},"

    notes = [f"Files: {listed(dict.fromkeys(table.name for table in tables), 5)}"]
    notes += [f"Passed over, with no texts or no table: {listed(skipped, 5)}"] * bool(skipped)
    if SOURCE_TEXT in differing:
        notes += _text_notes([part.text for part in parts])
    columns = record_keys([*names.values(), *added])[len(names) :]
    first, is_alike = tables[0], all(table.schema == tables[0].schema for table in tables)
    schema = None
    if is_alike and first.schema and len(first.schema) == len(names):
        fields = [*first.schema, *((column, pa.string()) for column in columns)]
        schema = pa.schema(fields, first.schema.metadata)
    return Table(
        name,
        [*names.values(), *columns],
        rows,
        schema,
        notes=(*notes, *dict.fromkeys(note for table in tables for note in table.notes)),
        suffix=first.suffix if len({table.suffix for table in tables}) == 1 else ".csv",
        style=Style(
            separator=first.style.separator,
            byte_order_mark=any(table.style.byte_order_mark for table in tables),
            formulas_as_text=any(table.style.formulas_as_text for table in tables),
            sheet=first.style.sheet if len({table.style.sheet for table in tables}) == 1 else None,
        ),
        nested=frozenset(column for table in tables for column in table.nested),
        records_keys=first.records_keys,
        class_names=_class_names(tables),
        made_by=", ".join(sorted({table.made_by for table in tables} - {""})),
        locate=locate,
        parts=tuple(tables),
    )


def _text_notes(readers: list[TextReader]) -> list[str]:
    """Each file's text, and what is taken out of it, which the joint column no longer shows."""
    for text in readers:
        for _, cells in text.table.rows() if text.platform else ():
            text.counted(cells)
    own = listed((f"{text.table.columns[text.column]} in {text.table.name}" for text in readers), 5)
    notes = [f"{SOURCE_TEXT} has each file's own: {own}"]
    quoting = sum(text.remarks[QUOTING] for text in readers)
    return notes + [f"{QUOTING}: {quoting:,}."] * bool(quoting)


def _class_names(tables: list[Table]) -> dict[str, list[str]]:
    """Ids that mean other classes in another file have no names."""
    return {
        column: names
        for column, names in tables[0].class_names.items()
        if all(table.class_names.get(column) == names for table in tables)
    }


def _rearranged(cells: list[Any], indices: list[int | None]) -> SourceRow:
    moved = [None if index is None else cells[index] for index in indices]
    if not isinstance(cells, SourceRow):
        return SourceRow(moved)

    def looks() -> dict[int, Look]:
        own: Mapping[Any, Look] = cells.looks()
        return {to: own[index] for to, index in enumerate(indices) if index in own} if own else {}

    return SourceRow(moved, cells.record, 0 if cells.record is None else len(moved), looks)
