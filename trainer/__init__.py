"""Training and evaluating multi-label text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modeling_polar.errors import PolarError

if TYPE_CHECKING:
    from .evaluation.scoring import evaluate
    from .loading import load_ready_model
    from .training import train

__all__ = ["PolarError", "evaluate", "load_ready_model", "train"]

_MODULES = {"evaluate": ".evaluation.scoring", "load_ready_model": ".loading", "train": ".training"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without torch.
    if name in _MODULES:
        return getattr(import_module(_MODULES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
