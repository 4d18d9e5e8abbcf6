"""The posts that a report quotes: examples of each label, and the model's worst errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import SOURCE_FILE, source_column
from ..data.languages import language_name
from ..labelling.label_rates import Answers, Figures
from ..labelling.post_scores import PostScores
from ..labelling.posts import Posts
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
    count: int

    def examples(self, labels: Sequence[str]) -> dict[str, list[Figures]]:
        """For each label, flagged posts from the surest to the least sure. No text comes twice."""
        flags, keys, chosen = self.scored.flags, self.posts.keys, list[tuple[int, str]]()
        flagged = np.any([*flags.values()], axis=0).sum()
        # A rare label has the fewest posts to choose from, so it chooses first.
        for label in sorted(labels, key=lambda label: flags[label].sum()):
            rows = np.flatnonzero(flags[label] & ~np.isin(keys, keys[[row for row, _ in chosen]]))
            rows = rows[np.argsort(-self.scored.margins[label][rows], kind="stable")]
            distinct = rows[np.sort(np.unique(keys[rows], return_index=True)[1])]
            # Few flagged posts are shared out among the labels.
            most = min(self.count, len(distinct), max(1, flagged // len(labels)))
            places = np.linspace(0, len(distinct) - 1, most).astype(int)
            chosen += [(row, label) for row in distinct[places].tolist()]
        quoted = self._quoted(chosen)
        return {label: [post for post in quoted if post["label"] == label] for label in labels}

    def worst_errors(self, answers: Mapping[str, Answers]) -> dict[str, list[Figures]]:
        """The posts that lie furthest on the wrong side of a threshold, each once."""
        flags, margins, found = self.scored.flags, self.scored.margins, {}
        for kind, truth in {"flagged_wrongly": 0, "missed": 1}.items():
            wrong = [
                (-abs(margins[label][row]), row, label)
                for label, (rows, values, _) in answers.items()
                for row in rows[(values == truth) & (flags[label][rows] != truth)].tolist()
            ]
            cells: dict[int, tuple[int, str]] = {}
            for _, row, label in sorted(wrong, key=itemgetter(0, 1)):
                cells.setdefault(int(self.posts.keys[row]), (row, label))
            found[kind] = self._quoted([*cells.values()][:ERRORS])
        return found

    def _place(self, number: int, cells: list[Any]) -> str:
        table = self.posts.table
        source = source_column(table, SOURCE_FILE) if table.locate else None
        among = "" if source is None else f" of all the files, from {Path(cells[source]).name}"
        return f"{table.unit} {number}{among}"

    def _quoted(self, cells: list[tuple[int, str]]) -> list[Figures]:
        """For each post and label, the text in pieces, cut to the part around its first reason."""
        if not (cells and self.count):
            return []
        scored, rows = self.scored, self.posts.rows_at([row for row, _ in cells])
        texts = {row: self.posts.file.text(found[1]) for row, found in rows.items()}
        why = {}
        if explained := [(row, label) for row, label in cells if scored.flags[label][row]]:
            with progress_bar("Explaining", len(explained), "posts") as bar:
                for row, label in explained:
                    found = reasons(self.model.loaded, texts[row], scored.languages[row], [label])
                    why[row] = found[label]
                    bar.update()
        return [
            {
                "place": self._place(*rows[row]),
                "label": label,
                "score": float(scored.scores[label][row]),
                "language": language_name(scored.text_languages[row]),
                "direction": text_direction(texts[row], scored.text_languages[row]),
                "pieces": marked(texts[row], why.get(row, []), SHOWN_CHARACTERS),
            }
            for row, label in cells
        ]
