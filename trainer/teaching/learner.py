"""A linear classifier for each label, from its description, example texts and answers."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from .feature_space import FeatureSpace
from .post_vectors import PostVectors

# By post, and then by label: 1 or 0. A label that was not answered is absent.
Answers = Mapping[int, Mapping[str, int]]


class Label(NamedTuple):
    """With neither a description nor example texts, the name describes it."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fit:
    """`scores` [posts, labels] are NaN for a post that is not encoded. `thresholds` are [labels]."""

    scores: np.ndarray
    thresholds: np.ndarray
    candidates: np.ndarray

    def queue(self, count: int, exclude: Collection[int] = ()) -> list[int]:
        """The posts that would teach most, the best first. None is answered or in `exclude`."""
        posts = np.setdiff1d(self.candidates, [*exclude])
        order = np.argsort(abs(self.scores[posts] - 0.5), axis=0)
        return list(dict.fromkeys(posts[order[:count].ravel()].tolist()))[:count]


class Learner:
    def __init__(self, vectors: PostVectors, labels: Collection[Label]) -> None:
        self.vectors, self.labels, self._done = vectors, [*labels], 0

    def fit(self, answers: Answers) -> Fit:
        vectors = self.vectors
        if (done := vectors.done) > 1.5 * self._done or self._done < done == vectors.total:
            self._done, encoded = done, vectors.of_numbers(vectors.order[:done])
            self.space = FeatureSpace.of(encoded)
            self.pool = self.space.features(encoded)
        posts = vectors.order[: self._done]
        scores = np.full((len(vectors.texts), len(self.labels)), np.nan)
        for column, label in enumerate(self.labels):
            texts = [label.description or label.name, *label.examples]
            seeds = self.space.features(vectors.of_texts(texts))
            rows = [post for post, given in answers.items() if label.name in given]
            inputs = np.vstack(
                [seeds, *[self.space.features(vectors.of_numbers(r)) for r in [rows] if r]]
                + [self.pool[:200]]
            )
            truth = np.zeros(len(inputs))
            truth[: len(seeds) + len(rows)] = [1] * len(seeds) + [answers[n][label.name] for n in rows]
            weights = np.where(np.arange(len(inputs)) < len(seeds) + len(rows), 1, 0.1)

            def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
                logits = inputs @ w[1:] + w[0]
                errors = weights * (expit(logits) - truth)
                value = weights @ (np.logaddexp(0, logits) - truth * logits) + w @ w / 20
                return value, np.append(errors.sum(), errors @ inputs) + w / 10

            w = minimize(loss, np.zeros(inputs.shape[1] + 1), jac=True, method="L-BFGS-B").x
            scores[posts, column] = expit(self.pool @ w[1:] + w[0])
        return Fit(scores, np.full(len(self.labels), 0.3), np.setdiff1d(posts, [*answers]))
