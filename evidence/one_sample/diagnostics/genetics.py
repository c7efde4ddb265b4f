"""The checks on each protein's instrument and locus."""

import numpy as np

from evidence.index.model import NO_LEAD
from evidence.one_sample.diagnostics.instrument_strength import describe_instrument
from evidence.one_sample.models.bayesian_model_comparison import select_outcome_group
from evidence.one_sample.models.multivariable import NO_MATCH
from evidence.one_sample.models.pipeline import FittedModels
from evidence.results import Colocalisation, Estimate, Instrument, Pleiotropy, SharedInstrument
from evidence.stats.coloc import DEFAULT_PRIORS, compute_log_bayes_factors, compute_posteriors

COLOC_PRIOR_SD = 0.15
"""The coloc default for a quantitative trait, in SD per allele."""


def check_instruments(fitted: FittedModels) -> list[Instrument]:
    index = fitted.exposures.index
    proteins = index.proteins
    return [
        describe_instrument(index, proteins, row, proteins.loci.cis.select_molecule(row), min_lead_z)
        for row, min_lead_z in enumerate(fitted.exposures.min_lead_z)
    ]


def check_colocalisation(fitted: FittedModels) -> list[Colocalisation | None]:
    regional, priors = fitted.exposures.loci.regional, DEFAULT_PRIORS
    sizes = np.bincount(regional.molecule, minlength=len(fitted.names))
    protein_cells = (
        regional.molecule,
        np.arange(len(regional)) - (sizes.cumsum() - sizes)[regional.molecule],
    )
    outcome_cells = (regional.variant, fitted.posteriors.outcome_group[regional.molecule])
    protein, outcome = np.full((2, len(sizes), int(sizes.max(initial=1))), -np.inf)
    protein[protein_cells] = compute_log_bayes_factors(
        beta=regional.beta, se=regional.se, prior_sd=COLOC_PRIOR_SD
    )
    outcome[protein_cells] = compute_log_bayes_factors(
        beta=fitted.variants.beta[outcome_cells],
        se=fitted.variants.se[outcome_cells],
        prior_sd=COLOC_PRIOR_SD,
    )
    rows = np.flatnonzero(sizes)
    results: list[Colocalisation | None] = [None] * len(sizes)
    for row, (h0, h1, h2, h3, h4) in zip(
        rows, compute_posteriors(protein[rows], outcome[rows]).tolist(), strict=True
    ):
        other_hypotheses = h0 + h1 + h2 + h3
        # The odds of H4 are proportional to p12, which lies between p1 x p2 and min(p1, p2).
        min_p12 = max(priors.p12 * other_hypotheses / max(h4, 1e-300), priors.p1 * priors.p2)
        results[row] = Colocalisation(
            h0=h0, h1=h1, h2=h2, h3=h3, h4=h4, variants=sizes[row],
            axis=fitted.outcome_test.group_names[fitted.posteriors.outcome_group[row]],
            p1=priors.p1, p2=priors.p2, p12=priors.p12, h4_sceptical=h4 / (h4 + 10 * other_hypotheses),
            p12_needed=min_p12 if min_p12 <= min(priors.p1, priors.p2) else None,
        )  # fmt: skip
    return results


def check_shared_instruments(fitted: FittedModels) -> list[SharedInstrument]:
    hits, names = fitted.exposures.index.proteins.hits, fitted.names
    proteins_by_variant: dict[int, list[int]] = {}
    for variant, protein in zip(hits.variant.tolist(), hits.molecule.tolist(), strict=True):
        proteins_by_variant.setdefault(variant, []).append(protein)
    results = [
        SharedInstrument(
            moved=[names[other] for other in proteins_by_variant.get(lead, ()) if other != row],
            inseparable=[],
        )
        for row, lead in enumerate(fitted.exposures.loci.lead.variant.tolist())
    ]
    for group in fitted.collinear_sets:
        for row, sign in zip(group.members, group.signs, strict=True):
            opposed = group.members[group.signs != sign]
            results[row] = SharedInstrument(
                moved=results[row].moved,
                inseparable=[names[other] for other in group.members if other != row],
                correlation=-group.correlation if len(opposed) else group.correlation,
                opposed=[names[other] for other in opposed],
            )
    return results


def check_pleiotropy(fitted: FittedModels) -> list[Pleiotropy | None]:
    components, joint, primary = fitted.posteriors.components, fitted.joint, fitted.traits[0]
    alone_z = select_outcome_group(
        fitted.outcome_test.combine_genetic(fitted.marginal.genetic), fitted.posteriors.outcome_group
    ).z[:, 0]
    residual, lead, secondary = components.residual, components.lead, components.secondary
    direct_z = ((lead.beta - residual.beta) / np.hypot(lead.se, residual.se))[:, 0]
    difference_z = ((secondary.beta - lead.beta) / np.hypot(lead.se, secondary.se))[:, 0]
    secondary_z, genetic = secondary.z[:, 0], joint.components.genetic
    implied, implied_se = np.array([genetic.beta[:, 0], genetic.se[:, 0]]) / primary.liability_slope
    has_secondary = np.isin(fitted.exposures.rows, fitted.exposures.multi_signal_rows)
    labels = fitted.exposures.index.variants.label
    return [
        None
        if variant == NO_LEAD
        else Pleiotropy(
            alone_z=alone_z[row],
            direct_z=direct_z[row],
            implied=Estimate(beta=implied[row], se=implied_se[row], n=primary.info.n, outcome=primary.key),
            through=None if joint.linked_cause[row] == NO_MATCH else fitted.names[joint.linked_cause[row]],
            neighbour=None if joint.neighbour[row] == NO_MATCH else labels[joint.neighbour[row]],
            second_instrument_z=secondary_z[row] if has_secondary[row] else None,
            instruments_differ_z=difference_z[row] if has_secondary[row] else None,
        )
        for row, variant in enumerate(fitted.exposures.lead_variant)
    ]
