"""Learning labels from the answers so far, and choosing the posts to ask about next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..data.checked_file import Label
from ..training.members.label_prior import FeatureSpace, LabelPrior
from ..training.members.post_vectors import TYPICAL_POSTS, PostVectors, TextEncoder
from .posts import Posts

# Posts are compared by a random projection of their features onto this many dimensions.
SKETCH_WIDTH = 256
# A post whose cosine with an earlier one is above this is asked only when no other is left.
NEAR_DUPLICATE, LAST_RESORT = 0.9, 1000
# A language gets at least this much of its share of the posts.
LEAST_SHARE = 0.5
BLOCK_ROWS = 256
# One post in this many is drawn at random, once the learner has had a few to guide the draw.
RANDOM_EVERY, FIRST_CHOSEN = 5, 20

# By post, and then by label: 1 or 0, or a share if coders disagree. It may lack a label.
Answers = Mapping[int, Mapping[str, float]]
# Newly encoded posts are taken in once they make this many times as many.
GROWTH = 1.25


def is_random_turn(answered: int) -> bool:
    """Whether the next post is a random one, after this many were answered or skipped."""
    return answered >= FIRST_CHOSEN and answered % RANDOM_EVERY == 0


def post_vectors(posts: Posts, encoder: TextEncoder) -> PostVectors:
    return PostVectors([*posts.texts()], posts.languages(), encoder)


def sketches(features: np.ndarray) -> np.ndarray:
    """Unit vectors [posts, SKETCH_WIDTH], whose products are near the features' cosines."""
    shape = features.shape[1], SKETCH_WIDTH
    projected = features @ np.random.default_rng(0).standard_normal(shape, np.float32)
    return projected / (np.linalg.norm(projected, axis=1, keepdims=True) + 1e-9)


@dataclass(frozen=True)
class Candidates:
    """`logits` are [posts, labels], `sketches` [posts, width] and `language_ids` [posts]."""

    logits: np.ndarray
    sketches: np.ndarray
    language_ids: np.ndarray

    def choose(self, count: int, seen: np.ndarray) -> list[int]:
        """Up to `count` indices that are not among those `seen`. The labels take turns."""
        barred = np.zeros(len(self.logits))
        for start in range(0, len(seen), BLOCK_ROWS):
            cosines = self.sketches @ self.sketches[seen[start : start + BLOCK_ROWS]].T
            barred[cosines.max(axis=1) > NEAR_DUPLICATE] = LAST_RESORT
        barred[seen] = np.inf
        shares = np.bincount(self.language_ids) / len(barred)
        asked = np.bincount(self.language_ids[seen], minlength=len(shares))
        sureness, nearest, chosen = abs(self.logits), np.zeros(len(barred)), []
        for turn in range(len(seen), min(len(seen) + count, len(barred))):
            cost = sureness[:, turn % sureness.shape[1]] + nearest + barred
            owed = LEAST_SHARE * shares * (turn + 1) - asked
            owed *= np.bincount(self.language_ids, barred == 0) > 0
            if owed.max() >= 1:
                cost[self.language_ids != owed.argmax()] = np.inf
            chosen.append(post := int(cost.argmin()))
            nearest = np.maximum(nearest, cosines := self.sketches @ self.sketches[post])
            barred[(cosines > NEAR_DUPLICATE) & (barred == 0)] = LAST_RESORT
            barred[post] = np.inf
            asked[self.language_ids[post]] += 1
        return chosen


@dataclass(frozen=True)
class Fit:
    """`scores` [posts, labels] are NaN for a post that is not encoded. `thresholds` are [labels].

    `posts` are the numbers of the `candidates`, and `places` each post's index among those, or -1.
    """

    scores: np.ndarray
    thresholds: np.ndarray
    candidates: Candidates
    posts: np.ndarray
    places: np.ndarray
    answered: tuple[int, ...]

    def queue(self, count: int, exclude: Collection[int] = ()) -> list[int]:
        """The posts that would teach most, the best first. None is answered or in `exclude`."""
        seen = np.unique(self.places[np.array([*self.answered, *exclude], int)])
        return self.posts[self.candidates.choose(count, seen[seen >= 0])].tolist()


class Learner:
    """It is for one thread at a time. A `Fit` never changes, so any thread may read one."""

    def __init__(self, vectors: PostVectors, labels: Collection[Label]) -> None:
        self.vectors, self.labels = vectors, [*labels]
        self._posts = np.zeros(0, int)

    def fit(self, answers: Answers) -> Fit:
        features, truth = self.rows(answers)
        classifiers = [
            prior.fit(features, column) for prior, column in zip(self.priors, truth.T, strict=True)
        ]
        weights, biases, thresholds = map(np.array, zip(*classifiers, strict=True))
        logits = self._features @ weights.T + biases
        scores = np.where(self._places[:, None] >= 0, expit(logits)[self._places], np.nan)
        candidates = Candidates(logits, self._sketches, self._language_ids)
        return Fit(scores, thresholds, candidates, self._posts, self._places, (*answers,))

    def rows(self, answers: Answers) -> tuple[np.ndarray, np.ndarray]:
        """Their features [rows, width] for the `priors`, and [rows, labels] of 1, 0 and -1."""
        done, taken = max(self.vectors.done, 1), len(self._posts)
        if done > GROWTH * taken or taken < done == self.vectors.total:
            self._take_in(self.vectors.order[:done])
        truth = [[given.get(label.name, -1) for label in self.labels] for given in answers.values()]
        features = self._space.features(self.vectors.of_numbers([*answers]).values)
        return features, np.reshape(truth, (len(answers), len(self.labels)))

    def _take_in(self, posts: np.ndarray) -> None:
        vectors = self.vectors
        values, languages = vectors.of_numbers(posts)
        self._space = FeatureSpace.of(values[:TYPICAL_POSTS])
        self.priors = [LabelPrior.of(label, self._space, vectors.of_texts) for label in self.labels]
        self._features = self._space.features(values)
        self._sketches = sketches(self._features)
        self._language_ids = np.unique(languages, return_inverse=True)[1]
        keys = vectors.keys[posts]
        places = np.searchsorted(keys, vectors.keys).clip(max=len(keys) - 1)
        self._places = np.where(keys[places] == vectors.keys, places, -1)
        self._posts = posts
