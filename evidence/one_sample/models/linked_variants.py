"""Each locus's outcome associations given the protein's cis signals, for multi-signal colocalisation."""

from dataclasses import dataclass

import numpy as np

from evidence.one_sample.models.dosages import normalise_rows, read_normalised_dosages
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.typing import Floats, Ints

MIN_CANDIDATE_Z = 3.0
MAX_CANDIDATES = 32
MIN_UNEXPLAINED_VARIANCE = 0.02
"""A variant with less, given the cis signals, has no independent z-score."""


@dataclass(frozen=True)
class LinkedCandidates:
    """Variants that may be the outcome's causal one.

    `r` (candidates, 3) is the correlation with the lead component, the secondary component, and the rest of
    the variant, whose z-score is `conditional_z`. `other_z` holds the z-scores of the locus's other
    variants, which are treated as unlinked.
    """

    r: Floats
    conditional_z: Floats
    other_z: Floats


def find_linked_candidates(
    exposures: ExposureComponents, variant_z: Floats, component_z: Floats, outcome_group: Ints
) -> list[LinkedCandidates]:
    """`variant_z` (variants, groups) and `component_z` (proteins, groups, 2) come from one model."""
    loci = []
    for row, group in enumerate(outcome_group):
        variants = exposures.loci.regional.select_molecule(int(exposures.instrument_source[row])).variant
        variants = variants[np.argsort(-np.abs(variant_z[variants, group]), kind="stable")]
        z = variant_z[variants, group]
        count = min(int(np.sum(np.abs(z) >= MIN_CANDIDATE_Z)), MAX_CANDIDATES)
        r = np.empty((0, 2))
        if count:
            rows = np.array([row])
            parts = np.vstack([exposures.compute_lead(rows), exposures.compute_secondary(rows)])
            dosages = read_normalised_dosages(exposures.index, variants[:count])
            r = dosages @ normalise_rows(exposures.index, parts).T
        unexplained = 1 - np.sum(r**2, axis=1)
        is_distinct = unexplained >= MIN_UNEXPLAINED_VARIANCE
        remainder = np.sqrt(np.maximum(unexplained, MIN_UNEXPLAINED_VARIANCE))
        conditional_z = (z[:count] - r @ component_z[row, group]) / remainder * is_distinct
        loci.append(LinkedCandidates(np.column_stack([r, remainder * is_distinct]), conditional_z, z[count:]))
    return loci
