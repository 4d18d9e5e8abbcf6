"""The cache of converted models. One that was killed or damaged is converted again."""

import os
import platform
import shutil
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from pathlib import Path

import numpy as np

from modeling_polar.conventions import PolarError

from ..runtime.cache import CONVERSIONS, Lease, make_room
from ..runtime.files import cache_root, writing
from ..runtime.fingerprint import fingerprint
from ..runtime.locks import locked
from ..runtime.seals import is_sealed, seal

# It rises whenever a conversion's result changes.
CONVERSION_VERSION = 2
# In place of a graph: why the model could not be converted.
REFUSAL = "refusal.txt"


class NotConvertibleError(PolarError):
    """The model itself is the cause, so trying again would not help."""


def cached_conversion(identity: object, write: Callable[[Path], None]) -> Path:
    versions = CONVERSION_VERSION, version("polar-lda"), version("onnxruntime")
    folder = cache_root() / CONVERSIONS / fingerprint(identity, versions, processor_features())
    if not is_sealed(folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with locked(folder.with_name(".converting.lock")), ExitStack() as held:
            held.callback((lease := Lease()).release)
            lease.hold([folder])
            if not is_sealed(folder):
                shutil.rmtree(folder, ignore_errors=True)
                _write_sealed(folder, write)
                make_room(0)
    with suppress(OSError):
        os.utime(folder)
    if (folder / REFUSAL).exists():
        raise NotConvertibleError((folder / REFUSAL).read_text("utf-8"))
    return folder


def processor_features() -> list[str]:
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return [platform.machine().lower(), *found]


def weight_levels() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which weights of 8 would overflow."""
    machine, *features = processor_features()
    has_vnni = {"AVX512_CLX", "AVX512_ICL", "AVX512_SPR"} & {*features}
    return 127 if has_vnni or machine in ("arm64", "aarch64") else 63


def _write_sealed(folder: Path, write: Callable[[Path], None]) -> None:
    try:
        with writing(folder):
            folder.mkdir()
            try:
                write(folder)
            except NotConvertibleError as error:
                for file in folder.iterdir():
                    file.unlink()
                (folder / REFUSAL).write_text(str(error), "utf-8")
            seal(folder)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
