"""The model that a command labels with: converted to int8 where that pays, or else in torch."""

import os
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from modeling_polar.errors import PolarError

from .. import ready
from .converted_models import ModelFiles, converted
from .graph_scorer import GraphScorer

INT8 = "int8"
# A narrower encoder is quick anyway, and its sums are too short to even out the rounding.
LEAST_WIDTH = 256
GPU_DRIVERS = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg"


def load_scorer(
    model: Any, precision: str = "auto", device: str = "auto", single_label: bool = False
) -> Any:
    """A `Scorer` with `predict`. `model` is whatever `load_model` takes."""
    if scorer := int8_scorer(model, precision, device):
        scorer.config.single_label |= single_label
        return scorer
    from ..models.loading import load_model

    return load_model(model, precision, device, single_label)


def int8_scorer(model: Any, precision: str, device: str) -> GraphScorer | None:
    """None if the precision is another, or is `auto` and int8 would not pay."""
    is_saved, required = model is None or isinstance(model, str | os.PathLike), precision == INT8
    if required and not (is_saved and (device == "auto" or is_cpu(device))):
        raise PolarError(
            "int8 runs a saved model on the CPU.\n"
            "Give the model's folder and the device cpu, or choose the precision auto."
        )
    if not (required or (precision == "auto" and is_saved and is_cpu(device))):
        return None
    files = ModelFiles.of(ready.FOLDER if model is None else model, required)
    if files is None or not (required or _int8_pays(files.config)):
        return None
    if model is None:
        ready.announced_folder()
    folder = converted(files, required)
    return GraphScorer(folder) if folder else None


def is_cpu(device: str) -> bool:
    """torch is imported only if a GPU may be there."""
    if device == "cpu" or (device == "auto" and not _may_have_gpu()):
        return True
    from ..runtime.device import chosen_device

    return chosen_device(device).type == "cpu"


def _may_have_gpu() -> bool:
    has_driver = shutil.which("nvidia-smi") or any(Path(file).exists() for file in GPU_DRIVERS)
    return bool(has_driver) or "xpu" in version("torch")


def _int8_pays(config: dict[str, Any]) -> bool:
    """A graph runs every head, so it would not pay where languages have encoders of their own."""
    encoders = [encoder["config"] for encoder in config.get("encoders", [{"config": config}])]
    widths = [encoder.get("hidden_size") or encoder.get("dim", 0) for encoder in encoders]
    has_own_layers = any(
        "languages" in head and (len(encoders) > 1 or head["settings"].get("upper"))
        for head in config.get("heads", ())
    )
    return min(widths, default=0) >= LEAST_WIDTH and not has_own_layers
