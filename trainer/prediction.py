"""Labelling a file: every row and column comes out as it went in, with the predictions added."""

import os
from collections.abc import Iterator, Mapping
from itertools import tee
from pathlib import Path
from typing import Any

import pyarrow as pa

from modeling_polar import PolarError
from modeling_polar.scoring import predictions

from .data.columns import Reading, column_named, language_column, text_column
from .data.languages import standard_code
from .data.sources import file_table
from .data.tables import cell_text
from .progress import progress_bar
from .student import Classifier


class Posts:
    """A file to label. Opening it reads it through, so that a fault shows before any long work.

    `language` stands in wherever the file gives none.
    """

    def __init__(self, file: str | os.PathLike, reading: Reading, language: str | None) -> None:
        self.table = file_table(Path(file), reading)
        self.text = text_column(self.table, reading)
        self.language = language_column(self.table, reading)
        self.default_language = language or self.table.language
        self.count = sum(1 for _ in self.table.rows())

    def schema(self, model: Classifier) -> pa.Schema:
        """The columns of `labelled_rows`."""
        added = [("pred_language", pa.string())]
        for label in model.config.labels:
            added += [(f"score_{label}", pa.float64()), (f"pred_{label}", pa.int8())]
        names = [name for name, _ in added]
        for name in names:
            if column_named(self.table, name) is not None or names.count(name) > 1:
                raise PolarError(
                    f"{self.table.name} already has a column {name}, where a prediction would go.\n"
                    "Rename or remove that column."
                )
        own = self.table.schema or [(name, pa.string()) for name in self.table.columns]
        return pa.schema([*own, *added])

    def labelled_rows(
        self, model: Classifier, thresholds: Mapping[str, float]
    ) -> Iterator[list[Any]]:
        rows, for_texts, for_languages = tee((cells for _, cells in self.table.rows()), 3)
        texts = (cell_text(cells[self.text]) for cells in for_texts)
        results = predictions(model, texts, map(self._language, for_languages), thresholds)
        with progress_bar("Labelling", self.count, "rows") as bar:
            for cells, result in zip(rows, results, strict=True):
                added: list[Any] = [result["language"]]
                for label, score in result["scores"].items():
                    added += [round(score, 6), int(label in result["labels"])]
                bar.update()
                yield cells + added

    def _language(self, cells: list[Any]) -> str:
        typed = "" if self.language is None else cell_text(cells[self.language]).strip()
        return standard_code(typed or self.default_language)
