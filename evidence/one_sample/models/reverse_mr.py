"""Reverse MR: tests whether disease risk from other sources affects each protein."""

from dataclasses import dataclass

import numpy as np

from evidence.one_sample.models.covariate_adjustment import CovariateModel
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.typing import Bools, Floats, Ints

STEIGER_MARGIN = 1.5
"""An instrument whose effect on a protein is this multiple of that on the disease acts directly."""
MIN_REVERSE_Z = 3.0


@dataclass(frozen=True)
class ReverseEstimates:
    """A row per protein. `expected_z` assumes that the disease explains the entire association."""

    z: Floats
    expected_z: Floats
    instrument_count: Ints

    @property
    def is_downstream(self) -> Bools:
        """Whether to exclude a protein from the joint model. The classifier applies its own rule."""
        aligned_z, expected = self.z * np.sign(self.expected_z), np.abs(self.expected_z)
        return (aligned_z >= np.maximum(MIN_REVERSE_Z, expected / 2)) & (expected >= MIN_REVERSE_Z / 2)


def run_reverse_mr(
    exposures: ExposureComponents,
    covariates: Floats,
    instruments: Floats,
    outcome_r: Floats,
    is_excluded: Bools,
    protein_r: Floats,
    liability_slope: float,
) -> ReverseEstimates:
    """`instruments` (instruments, samples) are uncorrelated; `outcome_r` is their outcome correlation.

    `is_excluded` (proteins, instruments) masks invalid pairs, and `protein_r` is each protein's outcome
    correlation. `liability_slope` is the outcome's correlation with its liability. A protein may respond to
    either, or a mixture, so the expected z is the point in that range nearest the observed z.
    """
    if not len(instruments):
        return ReverseEstimates(*np.zeros((3, len(exposures.rows))))
    z = (
        CovariateModel(instruments, covariates)
        .adjust_outcomes()
        .regress_rows(exposures.read_residuals, exposures.rows)
        .z
    )
    root_n = np.sqrt(exposures.sample_count)
    is_direct = np.abs(z) > STEIGER_MARGIN * np.abs(outcome_r) / liability_slope * root_n + MIN_REVERSE_Z
    weights = np.where(is_excluded | is_direct, 0, outcome_r)
    strength = np.linalg.norm(weights, axis=1)
    combined = np.sum(weights * z, axis=1) / np.where(strength > 0, strength, 1)
    min_expected, sign = np.abs(protein_r) * strength * root_n, np.sign(protein_r)
    expected = sign * np.clip(sign * combined, min_expected, min_expected / liability_slope**2)
    return ReverseEstimates(combined, expected, np.count_nonzero(weights, axis=1))
