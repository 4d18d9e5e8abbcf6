"""Where downloads and encoder states are kept, and how a file is written so that it is whole."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import escape
from importlib.resources import files
from pathlib import Path
from threading import get_native_id

import psutil

# How Python, Rust (safetensors and tokenizers) and torch say that a disk or a quota is full.
NO_ROOM = re.compile(r"(Errno|os error) (27|28|112|122)\b|enforce fail at inline_container")


def cache_root() -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(os.environ.get("POLAR_CACHE") or Path(HF_ASSETS_CACHE) / "polar-lda")


def cards_folder() -> Path:
    return Path(str(files("polar_trainer.model_cards")))


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error.

    The new file is on the disk before the older one goes, and takes over its permissions.
    """
    temporary = path.with_name(f".{path.name}.{get_native_id()}.{os.getpid()}.partial")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for other in path.parent.glob(f".{escape(path.name)}.*.partial"):
            writer = other.suffixes[-2][1:]
            if writer.isdecimal() and not psutil.pid_exists(int(writer)):
                other.unlink(missing_ok=True)
        try:
            yield temporary
            flush(temporary)
            with suppress(OSError):  # there is no older file, or the disk has no permissions
                shutil.copymode(path, temporary)
            temporary.replace(path)
            flush(path.parent)
        finally:
            temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file's bytes, or the names in a folder, would survive a power cut."""
    if not path.is_dir():
        with path.open("rb+") as file:
            os.fsync(file.fileno())
        return
    with suppress(OSError):  # Windows and some network disks flush no folder
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """A full disk's error names no file, so name `path`, unless an inner block has named one."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ValueError) or not NO_ROOM.search(str(error)):
            raise
        raise OSError(
            f"{path} could not be written, because its disk is full.\n"
            "Make room there, and try again."
        ) from error
