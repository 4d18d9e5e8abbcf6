"""Writing rows in the format that a file's name asks for, a chunk at a time."""

import csv
import gzip
import json
import logging
import re
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.parquet as pq

from modeling_polar.errors import PolarError

from ..storage import whole_file
from .formats import WRITTEN, checked_format, is_gzipped
from .sheets import write_sheet
from .tables import cell_text

logger = logging.getLogger(__name__)

FORMULA = re.compile(r"\s*[=+@-](?![\d.,]*(e[+-]?\d+)?\s*$)")


def check_destination(path: Path, source: Path) -> None:
    """Refuse, before any long work, a path that is a folder or the `source` under any name."""
    if path.is_dir():
        raise PolarError(f"{path} is a folder.\nName a file, for example: --out labelled.csv")
    if path.exists() and path.samefile(source):
        raise PolarError(
            f"{path} is the input file, which is never replaced.\n"
            f"Name another, for example: --out {source.with_stem(source.stem + '-labelled')}"
        )


def write_table(path: Path, schema: pa.Schema, rows: Iterable[list[Any]]) -> None:
    """The file appears, or replaces an older one, only once it is whole."""
    suffix = checked_format(path, WRITTEN)
    with whole_file(path) as partial:
        if suffix == ".parquet":
            _write_parquet(partial, schema, rows)
        elif suffix == ".xlsx":
            write_sheet(partial, schema.names, rows)
        else:
            opened: Any = gzip.open if is_gzipped(path) else open
            # In JSON, backslashreplace writes half of an emoji as the escape that it came as.
            with opened(
                partial, "wt", encoding="utf-8", errors="backslashreplace", newline=""
            ) as file:
                write_text(file, suffix, schema.names, rows)


def write_text(file: TextIO, suffix: str, columns: list[str], rows: Iterable[list[Any]]) -> None:
    """JSON Lines or TSV for those suffixes, and CSV for any other."""
    if suffix == ".jsonl":
        keys = _keys(columns)
        for row in rows:
            record = dict(zip(keys, row, strict=True))
            file.write(json.dumps(record, ensure_ascii=False, default=str) + "\n")
    else:
        writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
        formulas = 0
        for row in chain([columns], rows):
            writer.writerow(cells := [cell_text(cell) for cell in row])
            formulas += any(map(FORMULA.match, cells))
        if formulas:
            logger.warning(
                f"In {formulas} rows a cell starts with =, +, - or @. It is kept as typed, and a "
                "spreadsheet would run it as a formula.\nTo open the result in one, write .xlsx."
            )


def _write_parquet(path: Path, schema: pa.Schema, rows: Iterable[list[Any]]) -> None:
    schema = pa.schema(zip(_keys(schema.names), schema.types, strict=True))
    remaining = iter(rows)
    with pq.ParquetWriter(path, schema) as writer:
        while chunk := list(islice(remaining, 8192)):
            arrays = [
                [
                    cell if cell is None or type_ != pa.string() else cell_text(cell)
                    for cell in cells
                ]
                for cells, type_ in zip(zip(*chunk, strict=True), schema.types, strict=True)
            ]
            writer.write_table(pa.table(arrays, schema=schema))


def _keys(columns: list[str]) -> list[str]:
    """A CSV column may have no name, and a key must."""
    return [name if name.strip() else f"column_{number}" for number, name in enumerate(columns, 1)]
