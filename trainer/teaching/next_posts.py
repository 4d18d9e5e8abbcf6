"""Choosing the posts to ask about: the least sure, unlike each other, and in every language."""

from dataclasses import dataclass

import numpy as np

# Posts are compared by a random projection of their features onto this many dimensions.
SKETCH_WIDTH = 256
# A post whose cosine with an earlier one is above this is asked only when no other is left.
NEAR_DUPLICATE, LAST_RESORT = 0.9, 1000
# A language gets at least this much of its share of the posts.
LEAST_SHARE = 0.5
BLOCK_ROWS = 256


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
