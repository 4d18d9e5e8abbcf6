"""A model from checked files whose rows were chosen for training."""

from collections.abc import Sequence
from pathlib import Path

from modeling_polar import PolarModel

from ..teaching.post_vectors import PostVectors
from .train_recipe import train


def train_taught(
    checked: Sequence[Path], out: Path, vectors: PostVectors | None = None
) -> PolarModel:
    """`vectors` are those of the posts that the rows came from."""
    return train(checked[0], out=out, backbone=vectors and vectors.encoder.source)
