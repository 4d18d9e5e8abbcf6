"""The cache of arrays and of converted models, under one cap.

Arrays are kept in shards. A shard is a file of raw numbers and a JSON index. Each appears whole,
the index last, so runs may be killed or may share the cache. A run leases what it reads, so that no
other drops it.
"""

import json
import os
import shutil
import uuid
import weakref
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from filelock import FileLock, Timeout

from modeling_polar.conventions import PolarError

from .files import atomic_write, cache_root
from .fingerprint import fingerprint
from .locks import locked

DEFAULT_CAP_GB = 20
CONVERSIONS = "int8"


class Location(NamedTuple):
    """In bytes."""

    shard: Path
    start: int
    size: int


class Lease:
    """No run drops the shards or folders that it holds, until its release or its process's end."""

    def __init__(self) -> None:
        self._file, self._held = cache_root() / f"{uuid.uuid4().hex}.lease", set[str]()
        self._lock, self._owner = FileLock(_lock_of(self._file), thread_local=False), os.getpid()

    def hold(self, entries: Iterable[Path]) -> None:
        with _cache_lock():
            if not self._lock.is_locked:
                self._lock.acquire()
            self._held.update(entry.relative_to(self._file.parent).as_posix() for entry in entries)
            self._file.write_text(json.dumps([*self._held]))

    def release(self) -> None:
        if os.getpid() == self._owner:  # and not a worker that was forked from it
            self._lock.release()
            _remove(self._file)


class ArrayCache:
    """The arrays of one folder, by key. Those that it has found or added stay while it lives."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.places, self.lease = folder, dict[str, Location](), Lease()
        weakref.finalize(self, self.lease.release)

    def __contains__(self, key: str) -> bool:
        return key in self.places

    def find(self, keys: Iterable[str]) -> None:
        """Look for these keys among all that any run has stored."""
        if wanted := {key for key in keys if key not in self}:
            with _cache_lock():
                self._take(self.folder.glob("*.states"), wanted)

    def add(self, keys: list[str], arrays: Iterable[tuple[str, np.ndarray]]) -> None:
        """As one shard. The `arrays` come with their keys, in any order."""
        shard = self.folder / f"{fingerprint(keys)}.states"
        self.lease.hold([shard])
        with atomic_write(shard) as temporary, temporary.open("wb") as file:
            sizes = {key: file.write(np.ascontiguousarray(array).data) for key, array in arrays}
        with atomic_write(shard.with_suffix(".json")) as temporary:
            temporary.write_text(json.dumps(sizes))
        self._take([shard], {*keys})

    def read(self, key: str) -> bytes:
        shard, start, size = self.places[key]
        with shard.open("rb", buffering=0) as file:
            file.seek(start)
            return file.read(size)

    def shard_bytes(self) -> int:
        return sum(shard.stat().st_size for shard in {one.shard for one in self.places.values()})

    def _take(self, shards: Iterable[Path], keys: set[str]) -> None:
        found = {
            key: place for shard in sorted(shards) for key, place in _index(shard) if key in keys
        }
        self.lease.hold(used := {place.shard for place in found.values()})
        for shard in used:
            shard.touch()
        self.places |= found


def _index(shard: Path) -> Iterator[tuple[str, Location]]:
    """A damaged shard has no arrays."""
    with suppress(FileNotFoundError, ValueError):
        sizes, start = json.loads(shard.with_suffix(".json").read_bytes()), 0
        for key, size in sizes.items() if shard.stat().st_size == sum(sizes.values()) else ():
            yield key, Location(shard, start, size)
            start += size


def cache_cap_gb() -> float:
    typed = os.environ.get("POLAR_CACHE_GB", "").strip() or str(DEFAULT_CAP_GB)
    with suppress(ValueError):
        if (cap := float(typed)) >= 0:
            return cap
    raise PolarError(
        f"POLAR_CACHE_GB is {typed}, which is not a number of gigabytes.\n"
        f"Give the number alone, for example: POLAR_CACHE_GB={DEFAULT_CAP_GB}"
    )


def _cache_lock() -> AbstractContextManager[None]:
    """Held while a run finds its shards and leases them, and while one drops any."""
    return locked(cache_root() / "states.lock")


def check_fits(size: int) -> None:
    if size > cache_cap_gb() * 1e9:
        raise PolarError(
            f"The encoder states of these texts take {size / 1e9:.1f} GB, and the cache in "
            f"{cache_root()} is capped at {cache_cap_gb():g} GB.\n"
            f"Raise the cap, for example: POLAR_CACHE_GB={size // 10**9 + 1}"
        )


def make_room(new_bytes: int) -> None:
    """Drop the shards and converted models that were used longest ago, until these bytes fit.

    Those that any run has leased stay, even if the cache is then over its cap for a while.
    """
    with _cache_lock():
        for partial in cache_root().glob("*/.*.[0-9]*.partial"):
            if not psutil.pid_exists(int(partial.suffixes[-2][1:])):  # a killed run's
                partial.unlink(missing_ok=True)
        entries = [*cache_root().glob("*/*.states"), *cache_root().glob(f"{CONVERSIONS}/*/")]
        room, leased = cache_cap_gb() * 1e9 - new_bytes, _leased()
        for entry in sorted(entries, key=lambda path: (path not in leased, -path.stat().st_mtime)):
            with suppress(FileNotFoundError):  # another run is writing there
                room -= sum(file.stat().st_size for file in [entry, *entry.glob("*")])
            if room < 0 and entry not in leased:
                shutil.rmtree(entry, ignore_errors=True)
                for file in filter(Path.is_file, [entry.with_suffix(".json"), entry]):
                    file.unlink()


def _leased() -> set[Path]:
    """A lease whose lock is free is that of a killed run, and is cleared away."""
    shards: set[Path] = set()
    for file in list(cache_root().glob("*.lease")):
        try:
            with FileLock(_lock_of(file), blocking=False):
                pass
        except Timeout:
            with suppress(FileNotFoundError, ValueError):
                shards.update(cache_root() / name for name in json.loads(file.read_bytes()))
        else:
            _remove(file)
    return shards


def _lock_of(file: Path) -> Path:
    return file.with_suffix(".lease-lock")


def _remove(file: Path) -> None:
    with suppress(OSError):
        file.unlink(missing_ok=True)
        _lock_of(file).unlink()
