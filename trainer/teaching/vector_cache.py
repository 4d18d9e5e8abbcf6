"""Texts' vectors and languages, kept on disk for each encoder.

A shard is one file that appears whole, so runs may be killed or may share the cache. Shards count
towards the cache's cap, and a run that has read one no longer needs it.
"""

import json
import re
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


class Listing(NamedTuple):
    """Which vectors stand for a file of posts. `train` finds it by the name in a checked file."""

    source: str
    encoder_name: str
    keys: list[int]


def vector_key(text: str) -> int:
    return xxh3_64_intdigest(text.strip().encode(errors="replace")) >> 1


def read_vectors(encoder_name: str, keys: Collection[int]) -> dict[int, Encoded]:
    """Those of the keys that the cache has. A damaged shard counts as missing."""
    found, wanted = dict[int, Encoded](), {*keys}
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


def write_listing(name: str, listing: Listing) -> None:
    with atomic_write(cache_root() / "posts" / f"{name}.json") as temporary:
        temporary.write_text(json.dumps(listing._asdict()))


def read_listing(name: str) -> Listing | None:
    if not re.fullmatch("v[0-9a-f]{16}", name):
        return None
    try:
        return Listing(**json.loads((cache_root() / "posts" / f"{name}.json").read_bytes()))
    except (OSError, ValueError):
        return None
