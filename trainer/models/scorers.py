"""The model that a command labels with."""

from typing import Any


def load_scorer(
    model: Any, precision: str = "auto", device: str = "auto", single_label: bool = False
) -> Any:
    """A `Scorer` with `predict`. `model` is a folder, a Hub id, or None for the ready model."""
    from .loading import load_model

    return load_model(model, precision, device, single_label)
