"""Checks that report each protein's effect and the posterior probability of each explanation."""

import math

import numpy as np

from evidence.index.model import NO_LEAD
from evidence.one_sample.models import mixture_priors
from evidence.one_sample.models.covariate_adjustment import RegressionEstimates
from evidence.one_sample.models.pipeline import FittedModels
from evidence.results import (
    MIN_CELL_COUNT,
    Z_95,
    Confounding,
    Estimate,
    FittedPriors,
    ModelComparison,
    Outcomes,
    Survival,
)


def list_estimates(
    fitted: FittedModels, estimates: RegressionEstimates, key: str, genetic: bool = False
) -> list[Estimate]:
    """Every protein's estimate on outcome `key`. A `genetic` one includes samples with no assay."""
    column = fitted.outcome_test.keys.index(key)
    trait = fitted.traits[column]
    n = np.full(len(fitted.names), trait.info.n) if genetic else fitted.assays.n[:, column]
    n = np.where(n < MIN_CELL_COUNT, 0, n)
    return list(
        map(
            trait.make_estimate,
            estimates.beta[:, column].tolist(),
            estimates.se[:, column].tolist(),
            n.tolist(),
        )
    )


def check_confounding(fitted: FittedModels) -> list[Confounding]:
    steps = (
        fitted.assays.crude,
        fitted.assays.adjusted,
        fitted.marginal.total,
        fitted.joint.components.total,
        fitted.given_causes,
    )
    return [
        Confounding(crude=crude, covariates=covariates, factors=factors, joint=joint, causes=causes)
        for crude, covariates, factors, joint, causes in zip(
            *(list_estimates(fitted, step, fitted.outcome_test.keys[0]) for step in steps), strict=True
        )
    ]


def check_outcomes(fitted: FittedModels) -> list[Outcomes]:
    keys, components = [key for key in fitted.outcome_test.keys if key != "measured"], fitted.joint.components
    genetic = {key: list_estimates(fitted, components.genetic, key, genetic=True) for key in keys}
    residual = {key: list_estimates(fitted, components.residual, key) for key in keys}
    return [
        Outcomes(
            genetic={} if lead == NO_LEAD else {key: genetic[key][row] for key in keys},
            within_genotype={key: residual[key][row] for key in keys},
        )
        for row, lead in enumerate(fitted.exposures.lead_variant)
    ]


def compare_models(fitted: FittedModels) -> list[ModelComparison]:
    posteriors = fitted.posteriors
    genetic, association_z = posteriors.components.genetic, posteriors.association_z
    genetic_z, expected_z = genetic.z[:, 0], (posteriors.components.residual.beta / genetic.se)[:, 0]
    non_causal = posteriors.probabilities[:, 0].copy()
    linked = posteriors.probabilities[:, :, mixture_priors.LINKED].sum(axis=(1, 2))
    # An outcome variant counts as pleiotropy, even with confounding, only where it makes MR significant.
    is_biased = np.abs(genetic_z) >= Z_95
    pleiotropic = non_causal[:, 1:].sum(axis=(1, 2)) * is_biased
    non_causal[is_biased, 1:] = 0
    by_confounding = non_causal.sum(axis=1)
    probabilities = np.column_stack(
        [posteriors.causal_probability, by_confounding[:, 1:].sum(axis=1), pleiotropic, by_confounding[:, 0]]
    ).tolist()
    has_instrument = fitted.exposures.has_significant_lead
    return [
        ModelComparison(
            axis=fitted.outcome_test.group_names[posteriors.outcome_group[row]],
            association_z=association_z[row],
            genetic_z=genetic_z[row] if has_instrument[row] else None,
            expected_genetic_z=expected_z[row] if has_instrument[row] else None,
            **dict(zip(("causal", "confounded", "pleiotropic", "none"), probabilities[row], strict=True)),
            log10_bayes_factor=posteriors.log_bayes_factor[row] / math.log(10),
            prior_causal=posteriors.priors.effect[0, 1:].sum(),
            linked=linked[row],
        )
        for row in fitted.exposures.rows
    ]


def describe_priors(fitted: FittedModels) -> FittedPriors:
    priors = fitted.posteriors.priors
    background, causal, pleiotropic = priors.confounding[0].tolist()
    return FittedPriors(
        effect_sds=mixture_priors.EFFECT_SDS.tolist(),
        effect_weights=priors.effect[0, 1:].tolist(),
        direct_sds=mixture_priors.DIRECT_SDS.tolist(),
        direct_weights=priors.locus[0, mixture_priors.DIRECT].tolist(),
        linked_weight=priors.locus[0, mixture_priors.LINKED],
        confounding_sds=mixture_priors.CONFOUNDING_SDS.tolist(),
        confounding_weights={"background": background, "causal": causal, "pleiotropic": pleiotropic},
    )


def check_survival(fitted: FittedModels) -> list[Survival]:
    if "death" not in fitted.outcome_test.keys:
        return [Survival(adjusted=None, genetic=None, deaths=None)] * len(fitted.names)
    deaths = fitted.traits[fitted.outcome_test.keys.index("death")].info.events
    adjusted = list_estimates(fitted, fitted.joint.components.total, "death")
    genetic = list_estimates(fitted, fitted.joint.components.genetic, "death", genetic=True)
    return [
        Survival(adjusted=adjusted[row], genetic=None if lead == NO_LEAD else genetic[row], deaths=deaths)
        for row, lead in enumerate(fitted.exposures.lead_variant)
    ]
