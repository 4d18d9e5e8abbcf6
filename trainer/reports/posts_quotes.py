"""The posts that a report quotes: examples of each label, and the model's worst errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import SOURCE_FILE, source_column
from ..data.languages import language_name
from ..labelling.label_rates import Figures
from ..labelling.post_scores import PostScores
from ..labelling.posts import Posts
from ..labelling.rate_estimator import Answers
from ..runtime.progress import progress_bar
from ..scoring.explain import marked, reasons
from ..scoring.loader import LazyModel
from .text_direction import text_direction

ERRORS = 10
SHOWN_CHARACTERS = 600


@dataclass(frozen=True)
class Quotes:
    """`count` is that of each label's examples. With 0, no post is quoted, even as an error."""

    posts: Posts
    model: LazyModel
    scored: PostScores
    margins: np.ndarray
    count: int

    def examples(self, labels: Sequence[str]) -> dict[str, list[Figures]]:
        """For each label, flagged posts from the surest to the least sure. No text comes twice."""
        columns, flags = [*map(self.model.config.labels.index, labels)], self.scored.flags
        chosen: list[tuple[int, int]] = []
        # A rare label has the fewest posts to choose from, so it chooses first.
        for column in sorted(columns, key=lambda column: flags[:, column].sum()):
            is_taken = np.isin(self.posts.keys, self.posts.keys[[row for row, _ in chosen]])
            rows = np.flatnonzero(flags[:, column] & ~is_taken)
            ranked = self._distinct(rows[np.argsort(-self.margins[rows, column], kind="stable")])
            # Few flagged posts are shared out among the labels.
            most = min(self.count, len(ranked), max(1, flags.any(axis=1).sum() // len(columns)))
            places = np.linspace(0, len(ranked) - 1, most).astype(int)
            chosen += [(row, column) for row in ranked[places].tolist()]
        quoted = self._quoted(chosen)
        return {label: [post for post in quoted if post["label"] == label] for label in labels}

    def worst_errors(self, answers: Mapping[str, Answers]) -> dict[str, list[Figures]]:
        """The posts that lie furthest on the wrong side of a threshold, each once."""
        found = {}
        for kind, truth in {"flagged_wrongly": 0, "missed": 1}.items():
            wrong = []
            for label, (rows, values, _) in answers.items():
                column = self.model.config.labels.index(label)
                rows = rows[(values == truth) & (self.scored.flags[rows, column] != truth)]
                wrong += [(-abs(self.margins[row, column]), row, column) for row in rows.tolist()]
            cells: dict[int, tuple[int, int]] = {}
            for _, row, column in sorted(wrong):
                cells.setdefault(int(self.posts.keys[row]), (row, column))
            found[kind] = self._quoted([*cells.values()][:ERRORS])
        return found

    def _place(self, number: int, cells: list[Any]) -> str:
        table = self.posts.table
        source = source_column(table, SOURCE_FILE) if table.locate else None
        among = "" if source is None else f" of all the files, from {Path(cells[source]).name}"
        return f"{table.unit} {number}{among}"

    def _distinct(self, rows: np.ndarray) -> np.ndarray:
        return rows[np.sort(np.unique(self.posts.keys[rows], return_index=True)[1])]

    def _quoted(self, cells: list[tuple[int, int]]) -> list[Figures]:
        """For each post and label, the text in pieces, cut to the part around its first reason."""
        if not (cells and self.count):
            return []
        scored, labels = self.scored, self.model.config.labels
        rows = self.posts.rows_at([row for row, _ in cells])
        texts = {row: self.posts.file.text(found[1]) for row, found in rows.items()}
        explained, why = [cell for cell in cells if scored.flags[cell]], {}
        if explained:
            with progress_bar("Explaining", len(explained), "posts") as bar:
                for row, column in explained:
                    found = reasons(
                        self.model.loaded, texts[row], scored.languages[row], [labels[column]]
                    )
                    why[row] = found[labels[column]]
                    bar.update()
        return [
            {
                "place": self._place(*rows[row]),
                "label": labels[column],
                "score": float(scored.scores[row, column]),
                "language": language_name(scored.text_languages[row]),
                "direction": text_direction(texts[row], scored.text_languages[row]),
                "pieces": marked(texts[row], why.get(row, []), SHOWN_CHARACTERS),
            }
            for row, column in cells
        ]
