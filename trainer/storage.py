"""Where downloads and encoder states are kept, and how a file is written so that it is whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path

from huggingface_hub.constants import HF_ASSETS_CACHE


def cache_root() -> Path:
    return Path(os.environ.get("POLAR_CACHE") or Path(HF_ASSETS_CACHE) / "polar-lda")


def cards_folder() -> Path:
    return Path(str(files("polar_trainer.model_cards")))


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` if the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
