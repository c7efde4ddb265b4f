"""The marginal likelihood of one protein's estimates under each combination of mechanisms.

Given the causal effect, the residual and genetic estimates are independent and normal. The effect is
integrated on a grid.
"""

import numpy as np

from evidence.one_sample.models.linked_variants import LinkedCandidates
from evidence.one_sample.models.mixture_priors import CONFOUNDING_SDS, DIRECT_SDS, EFFECT_SDS
from evidence.typing import Floats

PLEIOTROPY_SOURCES = np.array([[1, 0], [0, 1], [1, 1]])
PLEIOTROPY_SOURCE_PRIORS = np.array([0.6, 0.3, 0.1])
"""The probability that the lead, the secondary signals, or both are pleiotropic."""
ATTENUATION, ATTENUATION_SD = 0.85, 0.2
"""Assay noise attenuates the residual association, but not the genetic estimate."""
UNINFORMATIVE_SE = 10.0
GRID_STEP = 0.08
"""Relative to the effect. Half a step is added to each genetic standard error, so no peak is missed."""

_MAGNITUDES = np.exp(np.arange(np.log(0.002), np.log(2), GRID_STEP))
EFFECT_GRID = np.concatenate([[0], _MAGNITUDES, -_MAGNITUDES])
_DENSITY = np.abs(EFFECT_GRID) * np.exp(-((EFFECT_GRID / EFFECT_SDS[:, None]) ** 2) / 2)
EFFECT_PRIORS = np.vstack([EFFECT_GRID == 0, _DENSITY / _DENSITY.sum(axis=1, keepdims=True)])
"""(effect scales, grid). The first scale is no effect."""
MIN_EVIDENCE = 1e-300


def compute_log_evidence(beta: Floats, se: Floats, lead_r2: float, locus: LinkedCandidates | None) -> Floats:
    """Return (effect, locus, confounding), up to a constant.

    `beta` and `se` hold the residual, lead and secondary estimates, in SD. `locus` is None if the genetic
    estimates are already conditional on the locus's outcome variant.
    """
    variance = se[0] ** 2 + CONFOUNDING_SDS**2 + (ATTENUATION_SD * EFFECT_GRID[:, None]) ** 2
    residual = _compute_log_density(beta[0] - ATTENUATION * EFFECT_GRID[:, None], variance)
    genetic = _compute_genetic_log_density(beta[1:], se[1:], max(lead_r2, 1e-6), locus)
    log_density = genetic[:, :, None] + residual[:, None, :]
    evidence = np.tensordot(EFFECT_PRIORS, np.exp(log_density - log_density.max()), axes=1)
    return np.log(evidence + MIN_EVIDENCE)


def _compute_genetic_log_density(
    beta: Floats, se: Floats, lead_r2: float, locus: LinkedCandidates | None
) -> Floats:
    """(grid, locus models)."""
    error, variance = beta - EFFECT_GRID[:, None], se**2 + (GRID_STEP / 2 * EFFECT_GRID[:, None]) ** 2
    valid = _compute_log_density(error, variance).sum(axis=1)
    if se[0] >= UNINFORMATIVE_SE:
        return np.repeat(valid[:, None], len(DIRECT_SDS) + 2, axis=1)
    # A direct effect's variance in units of z is the same for every variant at the locus.
    z_variance = DIRECT_SDS**2 / (lead_r2 * se[0] ** 2)
    sources = PLEIOTROPY_SOURCES if se[1] < UNINFORMATIVE_SE else np.tile([1, 0], (3, 1))
    extra = z_variance[:, None, None] * sources * se**2
    by_source = _compute_log_density(error[:, None, None], variance[:, None, None] + extra).sum(axis=-1)
    direct = np.logaddexp.reduce(by_source + np.log(PLEIOTROPY_SOURCE_PRIORS), axis=-1)
    linked = valid + (_compute_linked_log_ratio(error / np.sqrt(variance), z_variance, locus) if locus else 0)
    return np.column_stack([valid, direct, linked])


def _compute_linked_log_ratio(error_z: Floats, z_variance: Floats, locus: LinkedCandidates) -> Floats:
    """(grid,): Wakefield's Bayes factor for what the effect leaves, averaged over variants and scales."""

    def compute_log_factors(z: Floats) -> Floats:
        log_factors = (z[..., None] ** 2 * z_variance / (1 + z_variance) - np.log1p(z_variance)) / 2
        return np.logaddexp.reduce(log_factors.reshape(len(z), -1), axis=1, initial=-np.inf)

    candidate_z = error_z @ locus.r[:, :2].T + locus.r[:, 2] * locus.conditional_z
    total = np.logaddexp(compute_log_factors(candidate_z), compute_log_factors(locus.other_z[None]))
    return total - np.log(len(z_variance) * (len(locus.r) + len(locus.other_z)))


def _compute_log_density(error: Floats, variance: Floats) -> Floats:
    return -(error**2 / variance + np.log(variance)) / 2
