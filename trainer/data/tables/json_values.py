"""The objects of a JSON file: one a line, which are streamed, or a document, which is held."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

from modeling_polar.conventions import PolarError

from .source_file import SourceFile

# Of a document or of one line. Parsed, it takes several times as much.
MAX_CHARACTERS = 250_000_000
# X's archive assigns its array to a variable.
ASSIGNMENT = re.compile(r"\s*window\.YTD\.[\w.]+\s*=")
BETWEEN_VALUES = re.compile(r"[\s;]*")
DECODER = json.JSONDecoder()

Record = dict[str, Any]
# Each outermost object, with the line on which it, or its array, starts.
Objects = Callable[[], Iterator[tuple[int, Record]]]


def json_objects(file: SourceFile) -> Objects:
    """A file whose first line is a whole value has one on each line, whatever its suffix."""
    document = list(_document(file)) if _is_document(file) else None

    def values() -> Iterator[tuple[int, Any]]:
        return _line_values(file) if document is None else iter(document)

    def objects() -> Iterator[tuple[int, Record]]:
        for index, (line, value) in enumerate(values()):
            if not index and (rows := _frame_rows(value)) and not any(islice(values(), 1, 2)):
                value = rows
            for item in value if isinstance(value, list) else [value]:
                if not isinstance(item, dict):
                    raise PolarError(
                        f"{file}, line {line}, is not a JSON object, or an array of them.\n"
                        'Give each text an object, for example: {"text": "…"}'
                    )
                yield line, item

    return objects


def is_named_lines(file: SourceFile) -> bool:
    return not {".jsonl", ".ndjson"}.isdisjoint(map(str.lower, file.path.suffixes))


def _is_document(file: SourceFile) -> bool:
    first = [line for _, line in islice(_lines(file), 2)]
    if is_named_lines(file):
        return bool(first) and first[0].strip() in ("[", "{", "[{")
    if len(first) < 2:
        return True
    try:
        json.loads(first[0])
    except (ValueError, RecursionError):
        return True
    return False


def _line_values(file: SourceFile) -> Iterator[tuple[int, Any]]:
    for number, line in _lines(file):
        try:
            yield number, json.loads(line.rstrip())
        except (ValueError, RecursionError) as error:
            raise _fault(file, number, error) from None


def _lines(file: SourceFile) -> Iterator[tuple[int, str]]:
    with file.open() as stream:
        for number in count(1):
            if not (line := _within_limit(file, stream.readline(MAX_CHARACTERS + 1))):
                return
            if not line.isspace():
                yield number, line


def _document(file: SourceFile) -> Iterator[tuple[int, Any]]:
    """Several values may follow one another, as jq prints them."""
    with file.open() as stream:
        text = _within_limit(file, stream.read(MAX_CHARACTERS + 1))
    end = assignment.end() if (assignment := ASSIGNMENT.match(text)) else 0
    line, counted = 1, 0
    while (gap := BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, counted = line + text.count("\n", counted, gap.end()), gap.end()
        try:
            value, end = DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            raise _fault(file, 1, error) from None
        yield line, value


def _within_limit(file: SourceFile, text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise PolarError(
            f"{file} is past the limit for one JSON value: {MAX_CHARACTERS:,} characters.\n"
            "JSON Lines may have any size. For an array: jq -c .[] FILE > posts.jsonl"
        )
    return text


def _fault(file: SourceFile, first_line: int, error: Exception) -> PolarError:
    if isinstance(error, json.JSONDecodeError):
        return PolarError(
            f"{file}, line {first_line + error.lineno - 1}, is not a JSON object: {error.msg}, "
            f"at character {error.colno}.\nWrite one whole object on each line, or one array of "
            'them. For example: {"text": "…"}'
        )
    if isinstance(error, RecursionError):
        return PolarError(f"{file} is nested too deeply, from line {first_line} on.")
    return PolarError(
        f"{file} has a number of thousands of digits, from line {first_line} on.\nPut it in quotes."
    )


def _frame_rows(value: Any) -> list[Record] | None:
    """Those of a list of texts, or of a table by column or by index, as pandas can store it."""
    if isinstance(value, list) and all(isinstance(text, str) for text in value):
        return [{"text": text} for text in value]
    if not isinstance(value, dict) or not value:
        return None
    parts = list(value.values())
    if all(isinstance(part, list) for part in parts):
        names, rows = value.get("columns"), value.get("data")
        if names and rows and all(isinstance(r, list) and len(r) == len(names) for r in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        has_texts = any(part and all(isinstance(c, str | None) for c in part) for part in parts)
        has_objects = any(isinstance(cell, dict) for part in parts for cell in part)
        if has_texts and not has_objects and len({*map(len, parts)}) == 1:
            return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
    elif all(isinstance(part, dict) and part and part.keys() == parts[0].keys() for part in parts):
        if all(map(_is_id, parts[0])) or (len(parts) > 1 and "text" in value):
            return [{"index": n} | {name: value[name][n] for name in value} for n in parts[0]]
        if all(map(_is_id, value)):
            return [{"index": key} | part for key, part in value.items()]
    return None


def _is_id(key: str) -> bool:
    return any(map(str.isdigit, key))
