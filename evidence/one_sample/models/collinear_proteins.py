"""Finds sets of proteins that are too collinear for any observational analysis to separate."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from evidence.one_sample.models.dosages import read_centred_dosages
from evidence.one_sample.models.exposure_decomposition import ExposureComponents
from evidence.parallel import map_in_threads
from evidence.typing import Bools, Floats, Ints

SAME_INSTRUMENT_R2 = 0.5
MIN_ADJUSTED_R = 0.3
"""Given genotype and latent factors, proteins that only share a variant are nearly uncorrelated."""
MIN_UNADJUSTED_R = 0.5


@dataclass(frozen=True)
class CollinearSet:
    """`signs` orient each member to the first. `correlation` is the smallest |r| with the first."""

    members: Ints
    signs: Floats
    correlation: float


@dataclass(frozen=True)
class CandidateGroup:
    """Proteins of one LD block. `same_instrument` is (rows, rows)."""

    rows: Ints
    same_instrument: Bools


def find_candidate_groups(exposures: ExposureComponents) -> list[CandidateGroup]:
    """Proteins that share an instrument and are correlated before adjustment for latent factors."""
    rows = exposures.instrumented_rows
    region = exposures.index.ld_block[exposures.lead_variant[rows]]
    groups = [group for code in np.unique(region) if len(group := rows[region == code]) > 1]

    def process_region(group: Ints) -> CandidateGroup:
        same_instrument = (
            _correlate_rows(read_centred_dosages(exposures.index, exposures.lead_variant[group])) ** 2
            >= SAME_INSTRUMENT_R2
        )
        np.fill_diagonal(same_instrument, False)
        group, same_instrument = (
            group[is_shared := same_instrument.any(axis=1)],
            same_instrument[np.ix_(is_shared, is_shared)],
        )
        is_correlated = (
            same_instrument & (np.abs(_correlate_rows(exposures.read_residuals(group))) >= MIN_ADJUSTED_R / 2)
        ).any(axis=1)
        return CandidateGroup(group[is_correlated], same_instrument[np.ix_(is_correlated, is_correlated)])

    return [candidates for candidates in map_in_threads(process_region, groups) if len(candidates.rows)]


def find_collinear_sets(
    exposures: ExposureComponents, groups: list[CandidateGroup], factors: Floats | None
) -> list[CollinearSet]:
    """Without `factors`, returns only sets whose correlation is too high for a factor to explain."""
    sets, min_r = [], MIN_UNADJUSTED_R if factors is None else MIN_ADJUSTED_R
    basis = (np.empty((exposures.sample_count, 0)) if factors is None else factors).astype(np.float32)
    for group in groups:
        residuals = exposures.read_residuals(group.rows)
        r = _correlate_rows(residuals - (residuals @ basis) @ basis.T)
        count, label = connected_components(group.same_instrument & (np.abs(r) >= min_r), directed=False)
        for members in (np.flatnonzero(label == component) for component in range(count)):
            if len(members) > 1:
                first_r = r[members[0], members]
                sets.append(CollinearSet(group.rows[members], np.sign(first_r), float(np.abs(first_r).min())))
    return sets


def _correlate_rows(centred: Floats) -> Floats:
    products = centred @ centred.T
    length = np.sqrt(np.maximum(np.diag(products), 1e-9))
    return products / np.outer(length, length)
