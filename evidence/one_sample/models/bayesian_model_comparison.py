"""Bayesian comparison of causality, confounding and pleiotropy, with empirical priors from the proteome.

The data are three independent estimates of one protein's effect: from its non-genetic residual, its lead
variant and its secondary signals. The locus's other variants test for linkage.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evidence.one_sample.models.covariate_adjustment import RegressionEstimates, pool_estimates
from evidence.one_sample.models.linked_variants import LinkedCandidates
from evidence.one_sample.models.mixture_priors import MixtureWeights, fit_mixture
from evidence.one_sample.models.model_evidence import UNINFORMATIVE_SE, compute_log_evidence
from evidence.one_sample.models.multi_outcome_gls import MultiOutcomeTest
from evidence.typing import Floats, Ints

MIN_SUBGROUP_Z, MIN_SUBGROUP_Z_RATIO = 4.0, 1.15
"""An outcome group other than `overall` needs this |z|, and this ratio to the overall |z|."""
MIN_INFLATION_PROTEINS = 50


@dataclass(frozen=True)
class ComponentEstimates:
    """Each is (proteins, outcomes). An absent component has a very large standard error."""

    residual: RegressionEstimates
    lead: RegressionEstimates
    secondary: RegressionEstimates

    @property
    def genetic(self) -> RegressionEstimates:
        return pool_estimates(self.lead, self.secondary)

    @property
    def total(self) -> RegressionEstimates:
        return pool_estimates(self.residual, self.lead, self.secondary)


@dataclass(frozen=True)
class ModelPosteriors:
    """`components` has one column, the protein's `outcome_group`.

    `probabilities` is (proteins, effect, locus, confounding), on the axes of `priors`. `log_bayes_factor`
    compares an unconfounded cause with confounding alone.
    """

    outcome_group: Ints
    components: ComponentEstimates
    probabilities: Floats
    log_bayes_factor: Floats
    priors: MixtureWeights

    @property
    def association_z(self) -> Floats:
        return self.components.residual.z[:, 0]

    @property
    def causal_probability(self) -> Floats:
        return self.probabilities[:, 1:].sum(axis=(1, 2, 3))


@dataclass(frozen=True)
class InstrumentStrength:
    """(proteins,) arrays. A noise fraction is the bias of MR towards the association; 1 if unusable."""

    lead_r2: Floats
    lead_noise_fraction: Floats
    secondary_noise_fraction: Floats


def combine_components(
    components: ComponentEstimates, outcome_test: MultiOutcomeTest, strength: InstrumentStrength
) -> tuple[Ints, ComponentEstimates]:
    """Return each protein's outcome group, and its estimates on it, corrected for inflation and selection."""
    combined, lead = (
        outcome_test.combine_residual(components.residual),
        outcome_test.combine_genetic(components.lead),
    )
    genetic_inflation = _estimate_inflation(lead)
    secondary = outcome_test.combine_genetic(components.secondary)
    parts = [
        _inflate_se(combined, _estimate_inflation(combined)),
        _inflate_se(_remove_selection_bias(lead, combined, strength.lead_noise_fraction), genetic_inflation),
        _inflate_se(
            _remove_selection_bias(secondary, combined, strength.secondary_noise_fraction), genetic_inflation
        ),
    ]
    # Selecting the group on the association alone avoids multiple testing of the genetic estimate.
    abs_z = np.abs(combined.z)
    abs_z[:, 1:] = np.where(abs_z[:, 1:] >= MIN_SUBGROUP_Z, abs_z[:, 1:] / MIN_SUBGROUP_Z_RATIO, 0)
    outcome_group = abs_z.argmax(axis=1)
    return outcome_group, ComponentEstimates(*(select_outcome_group(part, outcome_group) for part in parts))


def compute_model_posteriors(
    outcome_group: Ints,
    components: ComponentEstimates,
    lead_r2: Floats,
    loci: list[LinkedCandidates | None],
    protein_weights: Floats,
    liability_slope: float,
) -> ModelPosteriors:
    """Fit the priors to the output of `combine_components`, and return the posteriors.

    `protein_weights` (proteins,) weights that fit: a collinear set shares 1, and consequences of the
    disease get 0. `liability_slope` is the slope that equals one SD of disease.
    """
    parts = (components.residual, components.lead, components.secondary)
    beta = np.hstack([part.beta for part in parts]) / liability_slope
    se = np.hstack([part.se for part in parts]) / liability_slope
    log_evidence = np.array(list(map(compute_log_evidence, beta, se, lead_r2, loci)))
    probabilities, priors = fit_mixture(log_evidence, protein_weights)
    causal_only, confounded_only = (
        special.logsumexp(scales, axis=1) for scales in (log_evidence[:, 1:, 0, 0], log_evidence[:, 0, 0, 1:])
    )
    return ModelPosteriors(outcome_group, components, probabilities, causal_only - confounded_only, priors)


def select_outcome_group(combined: RegressionEstimates, outcome_group: Ints) -> RegressionEstimates:
    return RegressionEstimates(
        *(np.take_along_axis(part, outcome_group[:, None], axis=1) for part in (combined.beta, combined.se))
    )


def _estimate_inflation(estimates: RegressionEstimates) -> Floats:
    """The genomic-control factor for each outcome group.

    Most proteins are null, so overdispersion measures residual confounding or the polygenic background.
    """
    z = estimates.z[estimates.se[:, 0] < UNINFORMATIVE_SE]
    if len(z) < MIN_INFLATION_PROTEINS:
        return np.ones(z.shape[1])
    return np.maximum(np.median(np.abs(z), axis=0) / special.ndtri(0.75), 1)


def _inflate_se(estimates: RegressionEstimates, factor: Floats) -> RegressionEstimates:
    return RegressionEstimates(estimates.beta, estimates.se * factor)


def _remove_selection_bias(
    genetic: RegressionEstimates, residual: RegressionEstimates, noise_fraction: Floats
) -> RegressionEstimates:
    noise = noise_fraction[:, None]
    signal = np.where(noise < 1, 1 - noise, 1)
    return RegressionEstimates(
        np.where(noise < 1, (genetic.beta - noise * residual.beta) / signal, 0),
        np.where(noise < 1, genetic.se / signal, UNINFORMATIVE_SE**2),
    )
