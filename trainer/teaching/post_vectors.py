"""The vectors of a file's posts, encoded once and in random order, so any first part is fair."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from xxhash import xxh3_64_hexdigest

from modeling_polar.conventions import IDENTIFY

from ..data.languages import standard_code
from ..engine.lazy_model import LazyModel
from ..sampling.posts import Posts
from .text_encoder import TextEncoder
from .vector_cache import Encoded, Listing, read_vectors, vector_key, write_listing, write_vectors

# A larger file is taught from this many of its texts, which bounds the time and the memory.
MOST_POSTS = 50_000
# The first this many stand for the whole file in its mean, its spread and the thresholds.
TYPICAL_POSTS = 10_000
# The first chunk is small so that labelling can begin, and the others so that nobody waits long.
FIRST_CHUNK, CHUNK = 128, 256


class Vectors(NamedTuple):
    """`values` are [texts, width], and `languages` [texts]."""

    values: np.ndarray
    languages: np.ndarray


class PostVectors:
    """`languages` are the posts' own, or `IDENTIFY`. Any thread may call any method."""

    def __init__(self, texts: Sequence[str], languages: Sequence[str], encoder: TextEncoder):
        self.texts, self.languages, self.encoder = texts, languages, encoder
        self.keys = np.fromiter(map(vector_key, texts), np.int64)
        # The first copy of each text, in the order of their hashes, which no sorting changes.
        self.order = np.unique(self.keys, return_index=True)[1][:MOST_POSTS]
        identity = encoder.name.encode() + self.keys[self.order].tobytes()
        self.name = f"v{xxh3_64_hexdigest(identity)}"
        self._known = read_vectors(encoder.name, self.keys[self.order].tolist())
        self._lock, self._stopping = threading.Lock(), threading.Event()
        self._begun = threading.Event()
        self._thread: threading.Thread | None = None
        self.total, self.done = len(self.order), 0
        # What ended the background thread, if anything did.
        self.error: Exception | None = None
        self._advance()

    def remember(self) -> None:
        """Let `train` find these vectors by their `name`."""
        keys = self.keys[self.order[:TYPICAL_POSTS]].tolist()
        write_listing(self.name, Listing(self.encoder.source, self.encoder.name, keys))

    @classmethod
    def of_posts(cls, posts: Posts, encoder: TextEncoder) -> Self:
        rows = [(posts.file.text(cells), posts.file.language(cells)) for _, cells in posts.rows()]
        vectors = cls([text for text, _ in rows], [language for _, language in rows], encoder)
        vectors.remember()
        return vectors

    def encode(self, advance: Callable[[int], object] = int, count: int = MOST_POSTS) -> None:
        """Until `count` or all are `done`. `advance` is told how many more are."""
        while (start := self.done) < min(count, self.total) and not self._stopping.is_set():
            chunk = self.order[start : start + (CHUNK if start else FIRST_CHUNK)]
            self._add({int(self.keys[post]): self.texts[post] for post in chunk})
            self._advance()
            advance(self.done - start)

    def start(self) -> None:
        """Encode in a background thread."""

        def work() -> None:
            try:
                self.encode()
            except Exception as error:
                self.error = error
            self._begun.set()

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def wait_for_first(self) -> None:
        """Until the background thread has encoded enough to begin with, or has failed."""
        self._begun.wait()
        if self.error and not self.done:
            raise self.error

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()

    def of_numbers(self, posts: Sequence[int] | np.ndarray) -> Vectors:
        """Any that are missing are encoded now."""
        return self.of_texts([self.texts[n] for n in posts], [self.languages[n] for n in posts])

    def of_texts(self, texts: Sequence[str], languages: Sequence[str] | None = None) -> Vectors:
        """Of any texts, which are kept in the cache too."""
        keys = [*map(vector_key, texts)]
        if missing := {k: t for k, t in zip(keys, texts, strict=True) if k not in self._known}:
            self._known |= read_vectors(self.encoder.name, missing)
            self._add(missing)
        entries = [self._known[key] for key in keys]
        given = zip(languages or [IDENTIFY] * len(keys), entries, strict=True)
        return Vectors(
            np.array([entry.vector for entry in entries]),
            np.array([entry.language if code == IDENTIFY else code for code, entry in given]),
        )

    def _add(self, texts: dict[int, str]) -> None:
        if texts.keys() <= self._known.keys():
            return
        with self._lock:
            if missing := {key: text for key, text in texts.items() if key not in self._known}:
                vectors = self.encoder.encode([*missing.values()]).astype(np.float16)
                found = map(Encoded, vectors, map(_language, missing.values()))
                entries = dict(zip(missing, found, strict=True))
                write_vectors(self.encoder.name, entries)
                self._known |= entries

    def _advance(self) -> None:
        done = self.done
        while done < self.total and self.keys[self.order[done]] in self._known:
            done += 1
        self.done = done
        if done >= min(FIRST_CHUNK, self.total):
            self._begun.set()


def _language(text: str) -> str:
    from modeling_polar.language_detection import detect_language

    return standard_code(detect_language(_ready_config(), text))


@cache
def _ready_config() -> Any:
    """Its languages are the likeliest ones when a text's language is identified."""
    return LazyModel(None).config
