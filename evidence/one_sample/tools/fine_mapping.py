"""Fine-maps a protein and the primary outcome, and colocalises their signals."""

import numpy as np

from evidence import results
from evidence.errors import InputError
from evidence.one_sample.models.covariate_adjustment import orthonormalise_columns
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.stats.susie import FineMap, colocalise_signals, fit_susie_rss
from evidence.typing import Floats


def run_fine_mapping(exposure: ExposureData) -> results.FineMapping | None:
    """Runs only for several signals, which violate the single-variant assumption of coloc."""
    if len(exposure.signals) < 2:
        return None
    labels = exposure.index.variants.label[exposure.region.variant].tolist()
    protein, outcome = (
        _fine_map_trait(exposure, values) for values in (exposure.values, exposure.arrays.traits[0])
    )
    pairs = [
        results.SignalPair(
            protein_variant=labels[pair.first.lead],
            outcome_variant=labels[pair.second.lead],
            h3=pair.colocalisation.h3,
            h4=pair.colocalisation.h4,
        )
        for pair in colocalise_signals(protein, outcome)
    ]
    return results.FineMapping(
        protein_signals=len(protein.credible_sets), outcome_signals=len(outcome.credible_sets), pairs=pairs
    )


def _fine_map_trait(exposure: ExposureData, values: Floats) -> FineMap:
    """The z-scores and LD come from the same samples and covariates, so they are exactly consistent."""
    is_observed = np.isfinite(values)
    basis = orthonormalise_columns(exposure.index.design.basis[is_observed]).astype(np.float32)
    rows = np.vstack([exposure.region_dosages[:, is_observed], values[is_observed]], dtype=np.float32)
    rows -= (rows @ basis) @ basis.T
    rows /= np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    correlations = np.clip(rows @ rows.T, -1, 1).astype(float)
    np.fill_diagonal(correlations, 1)
    r, sample_count = correlations[-1, :-1], len(basis) - basis.shape[1] + 1
    z = r * np.sqrt((sample_count - 2) / np.maximum(1 - r**2, 1e-9))
    try:
        return fit_susie_rss(z=z, ld=correlations[:-1, :-1], n=sample_count)
    except InputError as error:
        raise InputError("The signals at this locus are too many or too correlated to separate.") from error
