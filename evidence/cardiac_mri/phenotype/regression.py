"""Least-squares, ridge and Poisson regression for the feature weights."""

import numpy as np

from evidence.typing import Floats

POISSON_ITERATIONS = 8
MAX_LOG_RATE = 4.0


def standardise_columns(values: Floats) -> Floats:
    """Mean 0 and SD 1 along the first axis; a constant column becomes zeros."""
    sd = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(sd > 1e-9, sd, np.inf)


def fit_least_squares(design: Floats, values: Floats) -> Floats:
    """Least squares, allowing redundant columns in `design`."""
    return np.linalg.pinv(design.T @ design, rcond=1e-10, hermitian=True) @ (design.T @ values)


def compute_residuals(design: Floats, values: Floats) -> Floats:
    return values - design @ fit_least_squares(design, values)


def compute_correlation(first: Floats, second: Floats) -> float:
    """Zero if either is constant."""
    return float(standardise_columns(first) @ standardise_columns(second)) / len(first)


def fit_ridge(features: Floats, target: Floats, penalty: float | Floats) -> Floats:
    """Weights for centred `features` (samples, features). `penalty` is per sample: a scalar or a vector."""
    sample_count, feature_count = features.shape
    return np.linalg.solve(
        features.T @ features / sample_count + penalty * np.eye(feature_count),
        features.T @ target / sample_count,
    )


def fit_poisson(design: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """Log-linear coefficients and fitted means, for `counts` of mean 1 that need not be integers."""
    means = np.ones(len(counts))
    for _ in range(POISSON_ITERATIONS):
        root = np.sqrt(means)
        slopes = fit_least_squares(design * root[:, None], (np.log(means) + counts / means - 1) * root)
        means = np.exp(np.clip(design @ slopes, -MAX_LOG_RATE, MAX_LOG_RATE))
    return slopes, means
