"""Identifies the protein that mediates a metabolite's signal. It must share a colocalising variant."""

import numpy as np

from evidence import results
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.stats.coloc import compute_log_bayes_factors, compute_posteriors
from evidence.typing import Floats, Ints

PRIOR_SD = 0.15
MIN_H4 = 0.8
MIN_MEDIATED_FRACTION = 0.3
"""A protein that only shares the variant mediates 0; the true one mediates 1, attenuated by noise."""
MAX_LOCI = 5
MIN_PQTL_Z = 3.0
"""A locus with this |z| on a protein may affect the metabolite through that protein."""


def prioritise_proteins(exposure: ExposureData) -> results.Nomination:
    index, proteins = exposure.index, exposure.index.proteins
    leads, signals = proteins.loci.lead.variant, exposure.signals
    regions = list(dict.fromkeys(index.ld_block[signals.variant[np.argsort(-np.abs(signals.z))]].tolist()))
    nearby = np.flatnonzero((leads >= 0) & np.isin(index.ld_block[leads], regions[:MAX_LOCI]))
    covariates = np.hstack([index.design.basis, exposure.arrays.factors]).astype(np.float32)
    metabolite = _residualise_rows(exposure.values[None], covariates)[0]
    scored = {}
    for row in nearby.tolist():
        variants = proteins.loci.regional.select_molecule(row).variant
        if (h4 := _compute_h4(exposure, row, variants, metabolite, covariates)) >= MIN_H4:
            mediated, strength = _estimate_mediation(exposure, row, metabolite, covariates)
            label = index.variants.label[leads[row]]
            scored[results.Nominee(protein=proteins.names[row], variant=label, h4=h4, mediated=mediated)] = (
                strength
            )
    qualified = [nominee for nominee in scored if nominee.mediated >= MIN_MEDIATED_FRACTION]
    nominees = []
    if best := max(qualified, key=lambda nominee: scored[nominee], default=None):
        sharing = exposure.analysis.checks.read_result("sharing", best.protein).result
        collinear = results.SharedInstrument.model_validate_json(sharing).inseparable if sharing else []
        nominees = [nominee for nominee in scored if nominee.protein in (best.protein, *collinear)]
    selected = {nominee.protein for nominee in nominees}
    passed_over = [proteins.names[row] for row in nearby if proteins.names[row] not in selected]
    loci = min(
        (_count_independent_loci(exposure, row, covariates) for row in nearby.tolist()), default=len(regions)
    )
    return results.Nomination(nominees=nominees, passed_over=passed_over, loci=loci)


def _count_independent_loci(exposure: ExposureData, row: int, covariates: Floats) -> int:
    """All loci that affect protein `row` count as one, since they agree even for a non-causal metabolite."""
    protein = _residualise_rows(exposure.index.proteins.values[row][None], covariates)[0]
    dosages = _residualise_rows(exposure.dosages.T, covariates) * (protein != 0)
    z = dosages @ protein / np.maximum(np.linalg.norm(dosages, axis=1) * protein[protein != 0].std(), 1e-9)
    blocks = exposure.index.ld_block[exposure.signals.variant]
    shared = blocks[np.abs(z) >= MIN_PQTL_Z]
    return len(np.setdiff1d(blocks, shared)) + bool(len(shared))


def _residualise_rows(values: Floats, covariates: Floats) -> Floats:
    """Returns (rows, samples) residuals, with 0 for missing."""
    filled = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True)).astype(np.float32)
    return (filled - (filled @ covariates) @ covariates.T) * np.isfinite(values)


def _compute_h4(
    exposure: ExposureData, row: int, variants: Ints, metabolite: Floats, covariates: Floats
) -> float:
    """Both traits use the same samples, so that a shared variant gives them the same profile."""
    protein = _residualise_rows(exposure.index.proteins.values[row][None], covariates)[0]
    is_complete = (protein != 0) & (metabolite != 0)
    traits = np.array([protein, metabolite]) * is_complete
    dosages = _residualise_rows(exposure.index.read_dosages(variants), covariates)
    squares = np.maximum(np.square(dosages) @ is_complete.astype(np.float32), 1e-6).astype(float)
    beta = traits @ dosages.T / squares
    se = np.sqrt(
        np.maximum(np.sum(traits**2, axis=1, keepdims=True) / squares - beta**2, 1e-12)
        / max(is_complete.sum(), 1)
    )
    return float(compute_posteriors(*compute_log_bayes_factors(beta=beta, se=se, prior_sd=PRIOR_SD))[4])


def _estimate_mediation(
    exposure: ExposureData, row: int, metabolite: Floats, covariates: Floats
) -> tuple[float, float]:
    """The fraction of the lead variant's effect that the protein mediates, and the protein's |slope|."""
    proteins = exposure.index.proteins
    columns = _residualise_rows(
        np.array([exposure.index.read_calls(proteins.loci.lead.variant[row]), proteins.values[row]]),
        covariates,
    )
    is_observed = (columns != 0).all(axis=0) & (metabolite != 0)
    x, y = columns[:, is_observed].astype(float), metabolite[is_observed]
    total = x[0] @ y / (x[0] @ x[0])
    direct, protein_slope = np.linalg.solve(x @ x.T, x @ y)
    return float(1 - direct / total), float(abs(protein_slope))
