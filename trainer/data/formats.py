"""What a file's name says of its format."""

import gzip
from collections.abc import Sequence
from pathlib import Path
from typing import TextIO

from modeling_polar.errors import PolarError

TEXT_FORMATS = (".csv", ".tsv", ".jsonl", ".txt")
SHEET_FORMATS = (".xlsx", ".xlsm", ".xls", ".ods")
READ = (*TEXT_FORMATS, *SHEET_FORMATS, ".parquet")
WRITTEN = (".csv", ".tsv", ".jsonl", ".xlsx", ".parquet")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def plain_name(path: Path) -> Path:
    """`posts.csv` for `posts.csv.gz`. Only a text format may be gzipped."""
    inner = path.with_suffix("") if is_gzipped(path) else path
    return inner if inner.suffix.lower() in TEXT_FORMATS else path


def format_of(path: Path) -> str:
    return plain_name(path).suffix.lower()


def checked_format(path: Path, known: Sequence[str] = READ) -> str:
    if format_of(path) not in known:
        raise PolarError(
            f"The format of {path} is not known from its name.\nUse one of: {', '.join(known)}"
        )
    return format_of(path)


def labelled_format(source: Path) -> str:
    """The format that is nearest to the source's, and can take more columns."""
    own = format_of(source)
    return ".xlsx" if own in SHEET_FORMATS else own if own in WRITTEN else ".csv"


def open_text(path: Path, encoding: str, newline: str | None = None) -> TextIO:
    if is_gzipped(path):
        return gzip.open(path, "rt", encoding=encoding, newline=newline)
    return path.open(encoding=encoding, newline=newline)
