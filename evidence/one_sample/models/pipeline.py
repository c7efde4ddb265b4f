"""Fits the shared models in dependency order."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import special

from evidence.cardiac_mri import outcomes as cardiac_mri
from evidence.cohort.protocols import Medications
from evidence.index.model import HIT_P
from evidence.one_sample.models.assay_normalisation import AssaySummary, normalise_assays
from evidence.one_sample.models.bayesian_model_comparison import (
    ComponentEstimates,
    InstrumentStrength,
    ModelPosteriors,
    combine_components,
    compute_model_posteriors,
)
from evidence.one_sample.models.collinear_proteins import (
    CollinearSet,
    find_candidate_groups,
    find_collinear_sets,
)
from evidence.one_sample.models.conditional_analysis import (
    INDEPENDENT_R2,
    prune_variants,
    select_risk_variants,
)
from evidence.one_sample.models.covariate_adjustment import (
    AdjustedOutcomes,
    CovariateModel,
    RegressionEstimates,
)
from evidence.one_sample.models.dosages import read_centred_dosages
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.one_sample.models.instrument_selection import estimate_noise_fraction
from evidence.one_sample.models.latent_factors import FactorAnalysis
from evidence.one_sample.models.linked_variants import find_linked_candidates
from evidence.one_sample.models.medication_effects import MedicationEffects, remove_medication_effects
from evidence.one_sample.models.multi_outcome_gls import MultiOutcomeTest
from evidence.one_sample.models.multivariable import NO_MATCH, JointModel, fit_joint_model, regress_components
from evidence.one_sample.models.reverse_mr import ReverseEstimates, run_reverse_mr
from evidence.one_sample.models.traits import Trait
from evidence.progress import Progress
from evidence.typing import Bools, Floats, Ints

PROGRESS_STAGE = "Running the checks"
MIN_ASSOCIATION_Z = 5.0
MAX_JOINT_PROTEINS = 30
"""The strongest associations are retained."""
MIN_CAUSAL_POSTERIOR = 0.5


@dataclass(frozen=True)
class FittedModels:
    """`marginal` is adjusted for latent factors, and `joint` for other proteins too.

    `variants` is (variants, outcome groups).
    """

    exposures: ExposureComponents
    traits: list[Trait]
    medication_effects: MedicationEffects
    assays: AssaySummary
    factors: Floats
    collinear_sets: list[CollinearSet]
    outcome_test: MultiOutcomeTest
    variants: RegressionEstimates
    marginal: ComponentEstimates
    joint: JointModel
    given_causes: RegressionEstimates
    reverse_genetic_risk: ReverseEstimates
    reverse_other_causes: ReverseEstimates
    posteriors: ModelPosteriors

    @property
    def names(self) -> list[str]:
        return self.exposures.index.proteins.names


def fit_models(
    exposures: ExposureComponents, traits: list[Trait], medications: Medications | None, progress: Progress
) -> FittedModels:
    index, keys = exposures.index, [trait.key for trait in traits]
    outcomes = np.array([trait.values for trait in traits])
    progress(PROGRESS_STAGE, 0)
    assays = normalise_assays(exposures, outcomes)
    progress(PROGRESS_STAGE, 0.25)
    disease_measures = outcomes[[key in (keys[0], *cardiac_mri.DIAGNOSIS_KEYS) for key in keys]]
    factors, medication_effects, collinear_sets = _fit_shared_structure(
        exposures, medications, disease_measures
    )
    progress(PROGRESS_STAGE, 0.5)

    covariates = np.hstack([index.design.basis, factors])
    adjusted = CovariateModel(outcomes, covariates).adjust_outcomes()
    outcome_test = MultiOutcomeTest(keys, adjusted)
    variants = outcome_test.combine_genetic(
        adjusted.regress_rows(partial(read_centred_dosages, index), np.arange(len(index.frequency)))
    )
    marginal = regress_components(exposures, adjusted)
    progress(PROGRESS_STAGE, 0.75)

    source = exposures.instrument_source
    prior_weights = 1 / np.bincount(source)[source]
    strength, liability_slope = _measure_instruments(exposures), traits[0].liability_slope
    component_z = np.stack(
        [outcome_test.combine_genetic(part).z for part in (marginal.lead, marginal.secondary)], axis=-1
    )

    def compare_models(components: ComponentEstimates, is_conditional: Bools) -> ModelPosteriors:
        group, combined = combine_components(components, outcome_test, strength)
        candidates = find_linked_candidates(exposures, variants.z, component_z, group)
        loci = [None if is_conditional[row] else locus for row, locus in enumerate(candidates)]
        return compute_model_posteriors(
            group, combined, strength.lead_r2, loci, prior_weights, liability_slope
        )

    initial = compare_models(marginal, np.zeros(len(source), bool))
    selector = _CovariateSelector(exposures, covariates, adjusted, marginal, initial, liability_slope)
    risk_variants = select_risk_variants(
        index, variants.z[:, 0], additional=exposures.lead_variant[selector.select_causes()]
    )
    reverse_genetic_risk = selector.test_genetic_risk(risk_variants, variants)
    causes = selector.select_causes(excluded=np.flatnonzero(reverse_genetic_risk.is_downstream))
    reverse_other_causes = selector.test_other_causes(causes, outcome_test)
    is_downstream = reverse_genetic_risk.is_downstream | reverse_other_causes.is_downstream
    others = selector.select_associated(excluded=np.append(np.flatnonzero(is_downstream), causes))
    joint = fit_joint_model(
        exposures, outcomes, covariates, outcome_test, causes=causes, others=others, neighbours=risk_variants
    )
    prior_weights[is_downstream & ~np.isin(source, causes)] = 0
    posteriors = compare_models(
        joint.components, (joint.neighbour != NO_MATCH) | (joint.linked_cause != NO_MATCH)
    )
    return FittedModels(
        exposures, traits, medication_effects, assays, factors, collinear_sets, outcome_test, variants,
        marginal, joint, _regress_given_causes(exposures, causes, outcomes[:1]),
        reverse_genetic_risk, reverse_other_causes, posteriors,
    )  # fmt: skip


def _fit_shared_structure(
    exposures: ExposureComponents, medications: Medications | None, disease_measures: Floats
) -> tuple[Floats, MedicationEffects, list[CollinearSet]]:
    """Finds latent factors, medication effects and collinear sets.

    Collinear proteins would form their own factor, as would the disease's causes and consequences together.
    Adjusting for either would mask a causal protein, so both are excluded from the factor analysis.
    """
    groups, analysis = find_candidate_groups(exposures), FactorAnalysis(exposures)
    collinear_rows = [row for group in find_collinear_sets(exposures, groups, None) for row in group.members]
    covariates = np.hstack(
        [exposures.index.design.basis, analysis.fit_factors(np.array(collinear_rows, dtype=int))]
    )
    medication_effects, z = remove_medication_effects(exposures, medications, disease_measures, covariates)
    strongest = np.argsort(-np.abs(z), kind="stable")[: len(z) // 4]
    factors = analysis.fit_factors(strongest[np.abs(z[strongest]) >= MIN_ASSOCIATION_Z])
    collinear_sets = find_collinear_sets(exposures, groups, factors)
    for group in collinear_sets:
        exposures.merge_collinear(group.members, group.signs)
    return factors, medication_effects, collinear_sets


def _regress_given_causes(
    exposures: ExposureComponents, causes: Ints, outcome: Floats
) -> RegressionEstimates:
    """Each protein's association adjusted for the covariates and `causes`, but not for latent factors."""
    levels = exposures.read_residuals(causes) + exposures.compute_genetic(causes)
    covariates = np.hstack([exposures.index.design.basis, levels.T])
    adjusted = CovariateModel(outcome, covariates).adjust_outcomes()
    return adjusted.regress_rows(exposures.read_residuals, exposures.rows)


def _measure_instruments(exposures: ExposureComponents) -> InstrumentStrength:
    frequency = exposures.index.frequency[exposures.lead_variant]
    effect = np.nan_to_num(exposures.loci.lead.beta[exposures.instrument_source]) * exposures.scale
    cis, source = exposures.loci.cis, exposures.instrument_source
    is_secondary = cis.variant != exposures.loci.lead.variant[cis.molecule]
    chi2 = cis.z**2 * is_secondary
    noise = chi2 * estimate_noise_fraction(cis.z, -special.ndtri(HIT_P / 2))
    noise_sum, chi2_sum = (np.bincount(cis.molecule, part, len(source))[source] for part in (noise, chi2))
    lead_noise = estimate_noise_fraction(exposures.lead_z, exposures.min_lead_z[source])
    return InstrumentStrength(
        2 * frequency * (1 - frequency) * effect**2,
        np.where(exposures.has_significant_lead, lead_noise, 1),
        np.where(exposures.has_significant_lead & (chi2_sum > 0), noise_sum / np.maximum(chi2_sum, 1), 1),
    )


@dataclass(frozen=True)
class _CovariateSelector:
    """Selects proteins for the joint model from the `initial` posteriors. A collinear set counts once."""

    exposures: ExposureComponents
    covariates: Floats
    adjusted: AdjustedOutcomes
    marginal: ComponentEstimates
    initial: ModelPosteriors
    liability_slope: float

    def select_associated(self, excluded: Ints | None = None) -> Ints:
        abs_z = np.abs(self.initial.association_z) * (self.exposures.instrument_source == self.exposures.rows)
        abs_z[[] if excluded is None else excluded] = 0
        order = np.argsort(-abs_z, kind="stable")[:MAX_JOINT_PROTEINS]
        return order[abs_z[order] >= MIN_ASSOCIATION_Z]

    def select_causes(self, excluded: Ints | None = None) -> Ints:
        """Likely causal proteins. Of several in LD, only the one with the largest Bayes factor is kept."""
        leads = self.exposures.lead_variant
        rows = self.select_associated(excluded)
        rows = rows[(self.initial.causal_probability[rows] >= MIN_CAUSAL_POSTERIOR) & (leads[rows] >= 0)]
        rows = rows[np.argsort(-self.initial.log_bayes_factor[rows], kind="stable")]
        pruned = prune_variants(self.exposures.index, leads[rows], INDEPENDENT_R2)
        return np.array([rows[leads[rows] == variant][0] for variant in pruned], dtype=int)

    def test_genetic_risk(self, risk_variants: Ints, variants: RegressionEstimates) -> ReverseEstimates:
        index, leads = self.exposures.index, self.exposures.lead_variant
        is_excluded = (index.ld_block[leads, None] == index.ld_block[risk_variants]) & (leads[:, None] >= 0)
        return self._test_reverse_causation(
            read_centred_dosages(index, risk_variants), variants.beta[risk_variants, 0], is_excluded
        )

    def test_other_causes(self, causes: Ints, outcome_test: MultiOutcomeTest) -> ReverseEstimates:
        causes = causes[self.initial.outcome_group[causes] == 0]
        instruments, basis = self.exposures.read_residuals(causes), self.covariates.astype(np.float32)
        slopes = outcome_test.combine_residual(self.marginal.residual).beta[causes, 0]
        return self._test_reverse_causation(
            instruments - (instruments @ basis) @ basis.T,
            slopes,
            self.exposures.instrument_source[:, None] == causes,
        )

    def _test_reverse_causation(
        self, instruments: Floats, slopes: Floats, is_excluded: np.ndarray
    ) -> ReverseEstimates:
        outcome_r = slopes * instruments.std(axis=1) / np.sqrt(self.adjusted.variance[0])
        protein_r = self.marginal.residual.z[:, 0] / np.sqrt(self.adjusted.n[0])
        return run_reverse_mr(
            self.exposures,
            self.covariates,
            instruments,
            outcome_r,
            is_excluded,
            protein_r,
            self.liability_slope,
        )
