"""From an encoder's vectors to features in which a few examples go far."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .post_vectors import Vectors

# A language's mean is drawn towards that of all posts, as if it had this many of them more.
PRIOR_POSTS = 20


@dataclass(frozen=True)
class FeatureSpace:
    """A feature is `(vector - means[language]) @ projection`. The last mean is for any other."""

    languages: list[str]
    means: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, posts: Vectors) -> Self:
        values = posts.values.astype(np.float32)
        languages, ids = np.unique(posts.languages, return_inverse=True)
        mean = values.mean(axis=0)
        sums = [(values[ids == id_] - mean).sum(axis=0) for id_ in range(len(languages))]
        shifts = sums / (np.bincount(ids)[:, None] + PRIOR_POSTS)
        means = np.vstack([mean + shifts, mean]).astype(np.float32)
        centred = values - means[ids]
        centred *= (scale := 1 / (centred.std(axis=0) + 1e-6))
        variances, axes = np.linalg.eigh(centred[:5000].T @ centred[:5000] / len(centred[:5000]))
        variances, axes = variances[-384:].clip(0) + 1, axes[:, -384:]
        projection = scale[:, None] * axes / variances**0.25 / np.sqrt(np.sqrt(variances).sum())
        return cls(languages.tolist(), means, projection)

    def features(self, vectors: Vectors) -> np.ndarray:
        ids = {code: id_ for id_, code in enumerate(self.languages)}
        means = self.means[[ids.get(code, -1) for code in vectors.languages.tolist()]]
        return (vectors.values - means) @ self.projection
