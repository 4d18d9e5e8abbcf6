"""Texts' vectors and languages, kept on disk for each encoder.

A shard is one file that appears whole, so runs may be killed or may share the cache. Shards count
towards the cache's cap, and a run that has read one no longer needs it.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from ..members.cache_room import cache_lock, make_room
from ..runtime.files import atomic_write, cache_root


class Encoded(NamedTuple):
    vector: np.ndarray
    language: str


def vector_key(text: str) -> int:
    return xxh3_64_intdigest(text.strip().encode(errors="replace")) >> 1


def read_vectors(encoder_name: str, keys: Collection[int]) -> dict[int, Encoded]:
    """Those of the keys that the cache has. A damaged shard counts as missing."""
    found, wanted = {}, {*keys}
    for shard in sorted((cache_root() / encoder_name).glob("*.states")):
        with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(shard) as arrays:
            stored = arrays["keys"].tolist()
            if rows := [row for row, key in enumerate(stored) if key in wanted]:
                entries = map(Encoded, arrays["vectors"][rows], arrays["languages"][rows].tolist())
                found.update(zip((stored[row] for row in rows), entries, strict=True))
                shard.touch()
    return found


def write_vectors(encoder_name: str, entries: Mapping[int, Encoded]) -> None:
    keys = np.array([*entries], np.int64)
    vectors, languages = map(np.array, zip(*entries.values(), strict=True))
    with cache_lock():
        make_room(vectors.nbytes, set[Path]())
    shard = cache_root() / encoder_name / f"{xxh3_128_hexdigest(keys.tobytes())}.states"
    with atomic_write(shard) as temporary, temporary.open("wb") as file:
        np.savez(file, keys=keys, vectors=vectors, languages=languages)
