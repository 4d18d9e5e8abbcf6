"""The two models that come with the package. `scripts/build_ready_model.py` makes their weights."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..runtime.files import cache_root, cards_folder

logger = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
SMALL = FOLDER / "small"
# It reads tensors from both models' files, and ONNX Runtime looks only below a graph's folder.
SMALL_GRAPH = FOLDER / "small.onnx"
# It rises whenever the weights change, since scores of two versions cannot be compared. The small
# model has the other's n-grams, so they change together.
VERSION = 3
NOTICE = (
    "The ready models are for non-commercial use only (CC BY-NC-SA 4.0), as the POLAR data that "
    "they learned from is. Their scores suit counting and sorting posts, not judging a person."
)


def folder_of(source: Any) -> Path | None:
    """Of the ready model that `source` names, if any. A user's own folder `small` comes first."""
    if source is None or source == FOLDER:
        return FOLDER
    is_small = source == SMALL or (source == SMALL.name and not Path(source).is_dir())
    return SMALL if is_small else None


def announce() -> None:
    """The first use says what the licence is. So does each later one, if the cache is read-only."""
    marker = cache_root() / "ready-model-licence-shown"
    if not marker.exists():
        logger.warning(NOTICE)
        with suppress(OSError):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()


def announce_download(base: Mapping[str, str]) -> None:
    from huggingface_hub import try_to_load_from_cache

    if not try_to_load_from_cache(base["id"], "model.safetensors", revision=base["revision"]):
        logger.warning(
            "The ready model's encoder, 1.9 GB, is downloaded from the Hub once. "
            "The faster model of --model small needs no download."
        )


def card_file(folder: Path) -> Path:
    return cards_folder() / ("small.md" if folder == SMALL else "ready.md")
