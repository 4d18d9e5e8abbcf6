"""Which posts are no independent evidence: an author's, a document's, and a text's copies."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from modeling_polar.conventions import name_key

from ..data.columns import SOURCE_FILE, column_named
from ..data.near_copies import near_copy_clusters
from ..data.tables.table import cell_text
from ..scoring.passage_rows import NUMBERS
from .posts import Posts

# Near copies that take in this share of the different texts only have a form or a footer in common.
TEMPLATE = 0.9
BUSIEST, MOST_COPIED = 0.01, 10


@dataclass(frozen=True)
class Clusters:
    """Each array has a number from 0 up for each post, or -1 where it is not known."""

    copies: np.ndarray
    authors: np.ndarray
    documents: np.ndarray
    author_column: str | None = None

    @classmethod
    def apart(cls, count: int) -> Self:
        return cls(np.arange(count), np.full(count, -1), np.full(count, -1))

    @classmethod
    def of(cls, posts: Posts) -> Self:
        table, author = posts.table, posts.file.author_column
        copies = near_copy_clusters(posts.texts())
        _, firsts, exact = np.unique(posts.keys, return_index=True, return_inverse=True)
        if np.bincount(copies[firsts]).max() >= TEMPLATE * len(firsts):
            copies = exact
        authors, documents, name = np.full(len(posts), -1), np.full(len(posts), -1), None
        if author is not None:
            authors = numbered(name_key(posts.file.text.author(cells)) for _, cells in posts.rows())
            name = table.columns[author].strip()
        document, passage, file = (column_named(table, one) for one in (*NUMBERS, SOURCE_FILE))
        if document is not None and passage is not None:
            # `predict` numbers the documents of each file from 1.
            named = [document] if file is None else [document, file]
            ids = (repr([cell_text(cells[n]) for n in named]) for _, cells in posts.rows())
            documents = numbered(map(name_key, ids))
        return cls(copies, authors, documents, name)

    @property
    def has_authors(self) -> bool:
        return bool(self.authors.max() > 0)

    def ways(self, groups: Sequence[np.ndarray] = ()) -> list[np.ndarray]:
        """The posts by who wrote them, by what they say, and by both, as far as those differ.

        An author's posts and a text's copies are not joined into one cluster, since a few reposts
        would join nearly everyone. Where each of the `groups` of posts has one author or document,
        the question is about those very ones, which are then no clusters.
        """
        alone = writers = np.arange(len(self.copies))
        for ids in self.documents, self.authors:
            if any(np.ptp(ids[rows]) for rows in groups or [alone]):
                writers = np.where(ids < 0, writers, writers.max() + 1 + ids)
        if writers is alone or not self.is_copied.any():
            return [self.copies if writers is alone else writers]
        return [writers, self.copies, writers * len(writers) + self.copies]

    def voices(self) -> np.ndarray:
        """One cluster for each post: that of its text if it is copied, and else of its writer."""
        writers = self.ways()[0]
        return np.where(self.is_copied, writers.max() + 1 + self.copies, writers)

    @cached_property
    def is_copied(self) -> np.ndarray:
        return np.bincount(self.copies)[self.copies] > 1

    def figures(self) -> dict[str, Any]:
        return {
            "author_column": self.author_column,
            "authors": int(self.authors.max()) + 1,
            "documents": int(self.documents.max()) + 1,
            "copied_texts": len(np.unique(self.copies[self.is_copied])),
            "copies": int(self.is_copied.sum()),
        }

    def concentration(self, flags: np.ndarray, weights: np.ndarray | None) -> dict[str, Any]:
        """The `share` of the flagged posts that the `count` authors or copied texts have that have
        the most of them. Their share of all posts is `of_all`.
        """
        weights = np.ones(len(flags)) if weights is None else weights

        def top(ids: np.ndarray, most: int) -> dict[str, Any] | None:
            flagged, every = (np.bincount(ids + 1, w)[1:] for w in (flags * weights, weights))
            chosen = np.argsort(-flagged, kind="stable")[: min(most, np.count_nonzero(flagged))]
            if not len(chosen):
                return None
            return {
                "count": len(chosen),
                "share": float(flagged[chosen].sum() / (flags @ weights)),
                "of_all": float(every[chosen].sum() / weights.sum()),
            }

        busiest = int(np.ceil(BUSIEST * (self.authors.max() + 1)))
        return {
            "authors": top(self.authors, busiest * self.has_authors),
            "copies": top(np.where(self.is_copied, self.copies, -1), MOST_COPIED),
        }


def numbered(names: Iterable[str]) -> np.ndarray:
    """From 0, in the order of their first mention. An empty name has -1."""
    known = {"": -1}
    return np.fromiter((known.setdefault(name, len(known) - 1) for name in names), np.int64)
