"""Combines correlated outcomes into single tests by generalised least squares (GLS)."""

from collections.abc import Sequence

import numpy as np

from evidence.cardiac_mri import outcomes as cardiac_mri
from evidence.one_sample.models.covariate_adjustment import AdjustedOutcomes, RegressionEstimates
from evidence.results import OutcomeGroup
from evidence.typing import Floats


class MultiOutcomeTest:
    """One test per outcome group. Combined effects are in units of the primary outcome, `keys[0]`.

    `response` is each outcome's change per unit of causal effect on the primary outcome, and
    `error_variance` the primary outcome's measurement error. Only imaging defines several groups.
    """

    def __init__(self, keys: Sequence[str], adjusted: AdjustedOutcomes) -> None:
        self.keys, self._correlation = list(keys), adjusted.correlation
        self._se = np.sqrt(adjusted.variance / adjusted.n)
        self.response: Floats = np.eye(len(keys))[0]
        self.error_variance = 0.0
        genetic: dict[OutcomeGroup, tuple[Sequence[str], Sequence[str]]] = {"overall": (keys[:1], keys[:1])}
        residual = genetic
        if keys[0] == cardiac_mri.PRIMARY_KEY:
            self.response, self.error_variance = cardiac_mri.estimate_responses(keys, adjusted)
            genetic = cardiac_mri.define_outcome_groups(cardiac_mri.GENETIC_TEST_KEYS)
            residual = cardiac_mri.define_outcome_groups(cardiac_mri.RESIDUAL_TEST_KEYS)
        self.group_names = [name for name in residual if self.compute_weights(*residual[name]) is not None]
        self._genetic_weights, self._residual_weights = (
            np.array([self.compute_weights(*groups[name]) for name in self.group_names])
            for groups in (genetic, residual)
        )

    def compute_weights(self, keys: Sequence[str], responding: Sequence[str] | None = None) -> Floats | None:
        """GLS weights (outcomes,) on `keys`, of which `responding` (default: all) respond to a cause.

        None if no outcome responds.
        """
        rows = [row for row, key in enumerate(self.keys) if key in keys]
        response = np.array([self.response[row] * (self.keys[row] in (responding or keys)) for row in rows])
        if not response.any():
            return None
        covariance = (self._correlation * np.outer(self._se, self._se))[np.ix_(rows, rows)]
        solution = np.linalg.pinv(covariance, hermitian=True) @ response
        weights = np.zeros(len(self.keys))
        weights[rows] = solution / (solution @ response)
        return weights

    def combine_genetic(self, estimates: RegressionEstimates) -> RegressionEstimates:
        """Combines effects of genotypes into (exposures, outcome groups)."""
        return self.apply_weights(estimates, self._genetic_weights)

    def combine_residual(self, estimates: RegressionEstimates) -> RegressionEstimates:
        """Combines effects of assay residuals into (exposures, outcome groups)."""
        return self.apply_weights(estimates, self._residual_weights)

    def apply_weights(self, estimates: RegressionEstimates, weights: Floats) -> RegressionEstimates:
        """Returns a column for each row of `weights` (tests, outcomes)."""
        scaled = estimates.se[:, None, :] * weights
        variance = np.sum((scaled @ self._correlation) * scaled, axis=-1)
        return RegressionEstimates(estimates.beta @ weights.T, np.sqrt(variance))
