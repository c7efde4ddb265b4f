"""The log transform of assays on a raw scale, where a few large values would dominate a linear model."""

import numpy as np

from evidence.typing import Floats

MIN_POSITIVE_FRACTION = 0.7
MAX_NEGATIVE_FRACTION = 0.02
MIN_SKEWNESS, MIN_SKEWNESS_Z = 0.75, 4
MAX_SKEWNESS_RATIO = 0.6
"""The logarithm's absolute skewness, over that of the values."""


def is_raw_scale(values: Floats) -> bool:
    """Whether `values` are positive and right-skewed, with a logarithm that is much more symmetric."""
    positive_count, negative_count = np.count_nonzero(values > 0), np.count_nonzero(values < 0)
    if negative_count >= MAX_NEGATIVE_FRACTION * positive_count:
        return False
    if positive_count < MIN_POSITIVE_FRACTION * np.count_nonzero(values >= 0):
        return False
    positive = values[values > 0].astype(np.float64)
    skewness = _compute_skewness(positive)
    if skewness < max(MIN_SKEWNESS, MIN_SKEWNESS_Z * np.sqrt(6 / positive_count)):
        return False
    return abs(_compute_skewness(np.log(positive))) < MAX_SKEWNESS_RATIO * skewness


def transform_log2(values: Floats) -> Floats:
    """A value of 0 or less is under the limit of detection, and becomes half the smallest positive one."""
    floor = np.min(values, where=values > 0, initial=np.finfo(np.float32).max) / 2
    return np.log2(np.maximum(values, floor))


def _compute_skewness(values: Floats) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float(squares @ centred / len(values) / max(squares.mean() ** 1.5, 1e-300))
