"""Selects the outcome's risk variants, and conditions a protein's genetic effects on them."""

import numpy as np
from scipy import special

from evidence.index.store import CohortIndex
from evidence.one_sample.models.covariate_adjustment import RegressionEstimates
from evidence.one_sample.models.dosages import read_normalised_dosages
from evidence.one_sample.models.multi_outcome_gls import MultiOutcomeTest
from evidence.stats.ld import clump_variants
from evidence.typing import Bools, Floats, Ints

EXPECTED_FALSE_POSITIVES = 0.1
"""Sets the significance threshold for risk variants."""
MAX_RISK_VARIANTS = 50
MAX_CANDIDATES = 2000
INDEPENDENT_R2 = 0.1
MIN_CONDITIONAL_Z = 3.5
"""A neighbour is a distinct signal if it reaches this |z| given the protein's signals."""
MAX_DISTINCT_R2 = 0.98


def select_risk_variants(index: CohortIndex, z: Floats, additional: Ints) -> Ints:
    """Independent variants with a significant `z`, strongest first, followed by `additional`."""
    order = np.argsort(-np.abs(z), kind="stable")[:MAX_CANDIDATES]
    significant = order[np.abs(z[order]) >= -special.ndtri(EXPECTED_FALSE_POSITIVES / 2 / len(z))]
    return prune_variants(index, np.concatenate([significant, additional]), INDEPENDENT_R2)[
        :MAX_RISK_VARIANTS
    ]


def prune_variants(index: CohortIndex, variants: Ints, max_r2: float) -> Ints:
    """Prunes `variants` within each LD block, in the given order."""
    is_kept = np.zeros(len(variants), bool)
    region = index.ld_block[variants]
    for code in np.unique(region):
        positions = np.flatnonzero(region == code)
        dosages = read_normalised_dosages(index, variants[positions])
        priority = -positions.astype(float)
        is_kept[positions[clump_variants(ld=dosages @ dosages.T, strength=priority, max_r2=max_r2)]] = True
    return variants[is_kept]


def fit_conditional_model(
    components: list[RegressionEstimates],
    r: Floats,
    neighbour: RegressionEstimates,
    outcome_test: MultiOutcomeTest,
) -> tuple[list[RegressionEstimates], Bools]:
    """Conditions uncorrelated `components` on `neighbour`, and flags rows where it is a distinct signal.

    `r` (components, rows, 1) is each component's correlation with the neighbour.
    """
    unexplained = np.maximum(1 - np.sum(r**2, axis=0), 1e-6)
    neighbour_z = (
        neighbour.z
        - sum(component_r * component.z for component_r, component in zip(r, components, strict=True))
    ) / unexplained
    overall_z = outcome_test.combine_genetic(
        RegressionEstimates(neighbour_z * neighbour.se, neighbour.se / np.sqrt(unexplained))
    ).z[:, 0]
    conditional = [
        RegressionEstimates(
            (component.z - component_r * neighbour_z) * component.se,
            component.se * np.sqrt(1 + component_r**2 / unexplained),
        )
        for component_r, component in zip(r, components, strict=True)
    ]
    return conditional, (np.abs(overall_z) >= MIN_CONDITIONAL_Z) & (unexplained[:, 0] > 1 - MAX_DISTINCT_R2)
