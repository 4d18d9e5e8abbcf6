"""Features in which a typical post lies at the origin, and a post has a length of about 1."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True)
class FeatureSpace:
    """`mean` and `scale` are [width], and `posts` the features [posts, width] that they came from.

    A language's own mean stays in, since a label's rate often differs by language.
    """

    mean: np.ndarray
    scale: np.ndarray
    posts: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray) -> Self:
        features = vectors.astype(np.float32)
        mean, spread = features.mean(axis=0), features.std(axis=0)
        # A few posts may agree in a dimension by chance, and one post does in all.
        scale = 1 / ((spread + (spread.mean() / 100 or 1)) * np.float32(len(mean) ** 0.5))
        features -= mean
        features *= scale
        return cls(mean, scale, features)

    def features(self, vectors: np.ndarray) -> np.ndarray:
        features = vectors.reshape(-1, len(self.mean)) - self.mean
        features *= self.scale
        return features
