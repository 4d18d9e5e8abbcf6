"""JSON as a table: each field is a column with a dotted name. A record is written back whole.

The records stand at the top of the file, in an array, or in an array under a key.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any, NamedTuple, TextIO

from modeling_polar.conventions import PolarError
from modeling_polar.inputs import SAMPLE_ROWS

from .file_format import Cells, Format
from .json_values import Objects, Record, is_named_lines, json_objects
from .platforms import META_KEYS, PLATFORMS, Export, export_with
from .source_file import SourceFile
from .table import NoTextsError, Row, SourceRow, Style, Table, cell_text, listed, record_keys
from .text_choice import Candidate, Standing

MAX_DEPTH = 12
# An object with more keys than this, over all records, is keyed by ids and stays one cell.
MAX_KEYS = 500
MAX_FIELDS = 10_000
PAGE_KEYS = {key for platform in PLATFORMS for key in platform.pages}
LIFTED = sorted({root + name for one in PLATFORMS for name in one.lifted for root in ("", "data.")})

Keys = tuple[str, ...]
Samples = dict[str, list[str]]


class Layout(NamedTuple):
    """The records stand in the lists under `pages`, or with none at the top."""

    pages: tuple[Keys, ...] = ()
    export: Export | None = None
    escapes_bytes: bool = False

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(".".join, self.pages))

    @property
    def replies(self) -> Keys:
        key = self.export.platform.replies if self.export else ""
        return tuple(key.split(".")) if key else ()

    def records(self, file: SourceFile, objects: Objects) -> Iterator[tuple[int, Record]]:
        """Each with the line on which its outermost value starts."""
        platform, root = self.export[:2] if self.export else (None, "")
        fields = [root + name for name in platform.lifted] if platform else []
        for line, outer in objects():
            outer = decoded(outer) if self.escapes_bytes else outer
            others = _under(outer, (*platform.included.split("."),)) if platform else ()
            included = {one.get("id"): one for one in others if isinstance(one, dict)}
            inner = [item for keys in self.pages for item in _under(outer, keys)]
            for record in inner if self.pages else [outer]:
                if not isinstance(record, dict):
                    raise PolarError(f"{file} has {record!r:.40} among its records, not an object.")
                for one in filter(None, self._with_replies(record)):
                    yield line, _lifted(one, fields, included)

    def _with_replies(self, record: Record) -> Iterator[Record]:
        yield record
        # In what predict or sample wrote, the replies have their rows already.
        if self.replies and not any(key.startswith(("pred_", "sample_")) for key in record):
            for reply in _under(record, self.replies):
                yield from self._with_replies(reply) if isinstance(reply, dict) else ()


@dataclass
class Field:
    """All that stands under one key in any record."""

    inner: dict[str, "Field"] = field(default_factory=dict)
    has_values: bool = False
    is_whole: bool = False

    def add(self, record: Record, depth: int = 0) -> None:
        for key, value in record.items():
            known = self.inner.get(key) or self.inner.setdefault(key, Field())
            if type(value) is not dict:
                known.has_values = known.has_values or value is not None
            elif not known.is_whole:
                known.add(value if depth < MAX_DEPTH else {}, depth + 1)
                if len(known.inner) > MAX_KEYS or depth == MAX_DEPTH:
                    known.inner, known.is_whole = {}, True

    def columns(self, keys: Keys = ()) -> Iterator[Keys]:
        for key, known in self.inner.items():
            if known.has_values or not known.inner:
                yield (*keys, key)
            yield from known.columns((*keys, key))


def read_json(file: SourceFile) -> list[Candidate]:
    """It offers the outermost objects, and each list of objects inside them."""
    objects = json_objects(file)
    outer = [record for _, record in islice(objects(), SAMPLE_ROWS)]
    lists: dict[Keys, list[Record]] = defaultdict(list)
    for record in outer:
        _collect_lists(record, (), lists)
    samples = {keys: _samples(items) for keys, items in {(): outer, **lists}.items()}
    exports = {keys: export_with(list(fields)) for keys, fields in samples.items()}
    is_meta = any(map(META_KEYS.fullmatch, chain(*samples.values())))

    def offer(standing: Standing, *pages: Keys) -> Candidate:
        first = pages[0] if pages else ()
        export = exports[first]
        layout = Layout(pages, export, is_meta or bool(export and export.platform.escapes_bytes))
        opened = partial(_table, file, objects, layout)
        return Candidate(samples[first], opened, ".".join(first), standing)

    pages = [keys for keys in lists if ".".join(keys) in PAGE_KEYS]
    is_wrapper = pages or (len(outer) == 1 and not is_named_lines(file))
    # A platform's posts may stand in several lists, which are then one table.
    of_platform = [
        keys
        for keys in lists
        if (export := exports[keys])
        and (keys in pages or ("*" in export.platform.pages and not keys[1:]))
    ]
    return [
        offer(Standing.WRAPPER if is_wrapper else Standing.OUTER),
        *([offer(Standing.KNOWN, *of_platform)] if of_platform else []),
        *(offer(Standing.USUAL if keys in pages else Standing.OTHER, keys) for keys in lists),
    ]


def _table(file: SourceFile, objects: Objects, layout: Layout) -> Table:
    fields, last_line, has_lines = Field(), 0, not layout.pages
    for line, record in layout.records(file, objects):
        fields.add(record)
        has_lines, last_line = has_lines and line > last_line, line
        if len(fields.inner) > MAX_FIELDS:
            break
    paths = list(fields.columns())
    if not paths:
        raise NoTextsError(f"{file} is empty.\nIt needs a JSON object for each text.")
    if len(paths) > MAX_FIELDS:
        raise PolarError(
            f"{file} has more than {MAX_FIELDS:,} different fields, which is the limit.\n"
            "Write its records one a line, or in an array, with the same keys in each."
        )
    notes = (f"The records are those under {listed(layout.keys)}.",) * bool(layout.pages)
    if layout.replies in paths:
        paths.remove(layout.replies)
        notes += ("Each reply is a row of its own, after the post that it answers.",)

    def rows() -> Iterator[Row]:
        for number, (line, record) in enumerate(layout.records(file, objects), 1):
            cells = [_cell(record, keys) for keys in paths]
            yield line if has_lines else number, SourceRow(cells, record, len(cells))

    columns = [cell_text(".".join(keys)) for keys in paths]
    return Table(
        file.name,
        columns,
        rows,
        unit="line" if has_lines else "record",
        notes=notes,
        nested=frozenset(name for name, keys in zip(columns, paths, strict=True) if keys[1:]),
        records_keys=layout.keys,
    )


def decoded(value: Any) -> Any:
    """Meta's strings. One that is not made of bytes has been put right already."""
    if isinstance(value, dict):
        return {decoded(key): decoded(inner) for key, inner in value.items()}
    if isinstance(value, str):
        with suppress(UnicodeError):
            return value.encode("latin-1").decode()
    return [*map(decoded, value)] if isinstance(value, list) else value


def _lifted(record: Record, fields: Sequence[str], included: Mapping[Any, Record]) -> Record:
    """With a key of its own for each of these dotted fields that it has inside a list."""

    def found(value: Any, keys: list[str], is_listed: bool) -> Iterator[Any]:
        if not keys:
            yield from [value] * is_listed
        elif isinstance(value, list):
            yield from (inner for item in value for inner in found(item, keys, True))
        elif isinstance(value, dict) and keys[0] in value:
            yield from found(value[keys[0]], keys[1:], is_listed)
        elif isinstance(value, dict) and value.get("type") == keys[0]:
            yield from found(included.get(value.get("id"), value), keys[1:], is_listed)

    added = {
        name: cell for name in fields for cell in islice(found(record, name.split("."), False), 1)
    }
    return record | added if added else record


def _under(value: Any, keys: Keys) -> Iterator[Any]:
    """The items of the list under these keys, through any lists on the way."""
    inner = value.get(keys[0]) if isinstance(value, dict) else None
    items = inner if isinstance(inner, list) else [inner] if isinstance(inner, dict) else []
    for item in items:
        yield from _under(item, keys[1:]) if keys[1:] else [item]


def _collect_lists(record: Record, keys: Keys, lists: dict[Keys, list[Record]]) -> None:
    """The first objects of each list of objects."""
    for key, value in record.items() if len(keys) < MAX_DEPTH else ():
        if isinstance(value, dict):
            _collect_lists(value, (*keys, key), lists)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for item in value[:SAMPLE_ROWS]:
                if isinstance(item, dict):
                    if len(found := lists[(*keys, key)]) < SAMPLE_ROWS:
                        found.append(item)
                    _collect_lists(item, (*keys, key), lists)


def _samples(records: Iterable[Record]) -> Samples:
    """Each dotted field's strings."""
    samples: Samples = {}
    pending = [("", _lifted(record, LIFTED, {})) for record in records]
    for prefix, record in pending:
        for key, value in record.items():
            if isinstance(value, dict) and prefix.count(".") < MAX_DEPTH:
                pending.append((f"{prefix}{key}.", value))
            else:
                strings = samples.setdefault(prefix + key, [])
                strings += [value] if isinstance(value, str) else []
    return samples


def _cell(value: Any, keys: Keys) -> Any:
    for key in keys:
        if type(value) is not dict:
            return None
        value = value.get(key)
    return value


def write_jsonl(file: TextIO, columns: list[str], rows: Cells, style: Style) -> None:
    file.writelines(f"{record}\n" for record in _dumped(columns, rows))


def write_json(file: TextIO, columns: list[str], rows: Cells, style: Style) -> None:
    file.write("[")
    for number, record in enumerate(_dumped(columns, rows)):
        file.write(f"{',' if number else ''}\n{record}")
    file.write("\n]\n")


def _dumped(columns: list[str], rows: Cells) -> Iterator[str]:
    keys = record_keys(columns)
    for row in rows:
        whole, width = (row.record, row.width) if isinstance(row, SourceRow) else (None, 0)
        record = (whole or {}) | dict(zip(keys[width:], row[width:], strict=True))
        try:
            yield json.dumps(record, ensure_ascii=False, default=str, allow_nan=False)
        except ValueError:
            yield json.dumps(_finite(record), ensure_ascii=False, default=str)


def _finite(value: Any) -> Any:
    """JSON has no NaN and no infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_finite, value)]
    return None if isinstance(value, float) and not math.isfinite(value) else value


FORMATS = {
    **dict.fromkeys([".jsonl", ".ndjson"], Format(read_json, True, write_jsonl)),
    ".json": Format(read_json, True, write_json, is_held=True),
    ".js": Format(read_json, True, written_as=".jsonl", is_held=True),
}
