"""Two-sided tail probabilities, elementwise, that stay accurate where a p-value underflows to 0."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from evidence.typing import Floats

# Below this, a double is about to lose digits and the tail is taken from a series instead.
MIN_DIRECT_P = 1e-280
# The series is used only for |t| > 35, where each term is under a fiftieth of the one before.
SERIES_TERMS = 10


def compute_normal_p(z: ArrayLike) -> Floats:
    """Is 0 past |z| of about 38; `compute_normal_neg_log10_p` holds there."""
    return 2 * special.ndtr(-np.abs(np.asarray(z)))


def compute_normal_neg_log10_p(z: ArrayLike) -> Floats:
    return np.abs(np.log(2) + special.log_ndtr(-np.abs(np.asarray(z)))) / np.log(10)


def compute_normal_z(p: ArrayLike) -> Floats:
    """The |z| whose two-sided p-value is `p`."""
    return -special.ndtri(np.divide(p, 2))


def compute_t_p(t: ArrayLike, df: ArrayLike) -> Floats:
    return 2 * special.stdtr(df, -np.abs(np.asarray(t)))


def compute_t_neg_log10_p(t: ArrayLike, df: ArrayLike) -> Floats:
    size, freedom = np.broadcast_arrays(np.abs(np.asarray(t, float)), np.asarray(df, float))
    p = compute_t_p(size, freedom)
    log_p = np.asarray(np.log(np.maximum(p, MIN_DIRECT_P)))
    far = p < MIN_DIRECT_P
    log_p[far] = _compute_log_far_t_tail(size[far], freedom[far])
    return np.abs(log_p) / np.log(10)


def _compute_log_far_t_tail(t: Floats, df: Floats) -> Floats:
    """The log of the incomplete beta function I(df / (df + t²); df / 2, 1 / 2), by its series in df / t²."""
    half, ratio = df / 2, df / t**2
    term, series = np.ones_like(t), np.ones_like(t)
    for k in range(SERIES_TERMS):
        term = -term * ratio * (k + 0.5) / (half + 1 + k)
        series = series + term
    powers = np.log1p(ratio) / 2 - half * np.log1p(t**2 / df)
    return powers - np.log(half) - special.betaln(half, 0.5) + np.log(series)
