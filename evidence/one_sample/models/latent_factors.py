"""Estimates latent factors: variation that many proteins share beyond covariates and cis signals."""

import numpy as np

from evidence.one_sample.models.covariate_adjustment import orthonormalise_columns, split_rows
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.parallel import map_in_threads
from evidence.typing import Floats, Ints

MAX_FACTORS = 40
OVERSAMPLING = 8
ITERATION_COUNT = 4
MIN_EIGENVALUE_RATIO = 1.1
"""Relative to the Marchenko-Pastur upper bound for independent proteins."""
MIN_PARTICIPATION_RATIO = 6.0
"""The effective number of proteins that a factor must load on. A narrower factor may be the disease itself,
through its causes and consequences, and adjusting for it would mask a causal protein.
"""
MIN_UNIQUENESS = 0.15
"""Prevents one protein's noise from forming a factor."""


class FactorAnalysis:
    """Subspace iteration, which can resume from its current state with fewer proteins.

    Each iteration weights proteins by inverse uniqueness. The scores are then sufficient statistics for the
    factors, so no protein retains residual confounding.
    """

    def __init__(self, exposures: ExposureComponents) -> None:
        self._exposures = exposures
        self._weights = np.ones(len(exposures.rows))
        width = min(MAX_FACTORS + OVERSAMPLING, len(exposures.rows))
        self._scores: Floats = np.random.default_rng(0).standard_normal((exposures.sample_count, width))

    def fit_factors(self, excluded: Ints) -> Floats:
        """Returns orthonormal (samples, factors). Exclusions accumulate across calls."""
        self._weights[excluded] = 0
        is_used = self._weights > 0
        if is_used.sum() < 2 * MIN_PARTICIPATION_RATIO:
            return np.empty((self._exposures.sample_count, 0))
        noise_eigenvalue = (1 + np.sqrt(is_used.sum() / self._exposures.sample_count)) ** 2
        for _ in range(ITERATION_COUNT):
            loadings, self._scores = _multiply_scores(
                self._exposures, self._weights, orthonormalise_columns(self._scores)
            )
            directions, singular, rotation = np.linalg.svd(loadings, full_matrices=False)
            is_broad = 1 / np.sum(directions**4, axis=0) >= MIN_PARTICIPATION_RATIO
            kept = np.flatnonzero((singular**2 > MIN_EIGENVALUE_RATIO * noise_eigenvalue) & is_broad)[
                :MAX_FACTORS
            ]
            communality = (
                directions[:, kept] ** 2
                @ (singular[kept] ** 2 - 1)
                / np.where(is_used, self._weights, 1) ** 2
            )
            self._weights = is_used / np.sqrt(np.maximum(1 - communality, MIN_UNIQUENESS))
        return orthonormalise_columns(self._scores @ rotation[kept].T)


def _multiply_scores(exposures: ExposureComponents, weights: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Returns `X @ scores` and `X.T @ X @ scores`, where X is the residuals with row norms `weights`."""
    scores_float32 = scores.astype(np.float32)

    def process_block(rows: Ints) -> tuple[Floats, Floats]:
        residuals = exposures.read_residuals(rows)
        length = np.sqrt(np.maximum(np.einsum("ij,ij->i", residuals, residuals), 1e-9))
        scale = (weights[rows] / length).astype(np.float32)[:, None]
        loadings = residuals @ scores_float32 * scale
        return loadings, (loadings * scale).T @ residuals

    parts, total = [], np.zeros(scores_float32.T.shape, np.float32)
    for loadings, product in map_in_threads(
        process_block, split_rows(exposures.rows, exposures.sample_count // 4)
    ):
        parts.append(loadings)
        total += product
    return np.concatenate(parts).astype(float), total.T.astype(float)
