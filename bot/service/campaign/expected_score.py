"""Chooses how many ranked candidates to submit, by the rubric's expected score."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from evidence.typing import Floats

MAX_CANDIDATES = 60
"""Later candidates are never submitted."""


def choose_submission_size(
    probabilities: Sequence[float],
    *,
    product_points: float,
    recall_points: float = 0,
    empty_points: float = 0,
) -> int:
    """Return the length of the best prefix of `probabilities`, which are independent and descending.

    The score is `product_points` x recall x precision + `recall_points` x recall, or `empty_points` for an
    empty submission when no candidate is true.
    """
    probabilities = probabilities[:MAX_CANDIDATES]
    scores = [empty_points * _compute_count_distribution(probabilities)[0]]
    for size in range(1, len(probabilities) + 1):
        joint = np.outer(
            _compute_count_distribution(probabilities[:size]),
            _compute_count_distribution(probabilities[size:]),
        )
        hit_count, miss_count = np.indices(joint.shape)
        recall = hit_count / np.maximum(hit_count + miss_count, 1)
        scores.append(np.sum(joint * recall * (product_points * hit_count / size + recall_points)))
    return int(np.argmax(scores))


def _compute_count_distribution(probabilities: Sequence[float]) -> Floats:
    """The Poisson binomial distribution of the number of true candidates."""
    return reduce(lambda counts, p: np.convolve(counts, [1 - p, p]), probabilities, np.ones(1))
