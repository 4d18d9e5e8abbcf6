"""Standard input, which has no name to tell its format by."""

import logging
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from modeling_polar.errors import PolarError

from .columns import Reading
from .header import names_text
from .sources import file_table
from .tables import Table

logger = logging.getLogger(__name__)

NAME = "The input"


def piped_table(stream: BinaryIO, scratch: Path, reading: Reading) -> tuple[Table, Path]:
    """JSON Lines, a table with a text column, or else one text a line. The path is its copy."""
    with (file := scratch / "input.txt").open("wb") as copy:
        shutil.copyfileobj(stream, copy)
    _, [first] = next(file_table(file, reading).rows(), (0, [""]))
    table_file = file.rename(file.with_suffix(".jsonl" if first.startswith('{"') else ".csv"))
    if table_file.suffix == ".jsonl" or reading.text_column:
        return replace(file_table(table_file, reading), name=NAME), table_file
    with suppress(PolarError):
        if names_text((table := file_table(table_file, reading)).columns, reading.text_names):
            return replace(table, name=NAME), table_file
    logger.info("The input is read as one text a line. For a table, give --text-column.")
    return replace(file_table(table_file.rename(file), reading), name=NAME), file
