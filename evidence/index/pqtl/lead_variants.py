"""Groups hits into peaks, and infers a protein's cis peak when its gene position is unknown.

The strongest peak is nearly always cis. The exceptions are trans hotspots and peaks mediated by another
protein.
"""

from dataclasses import dataclass

import numpy as np

from evidence.index.ld_blocks import LdBlocks
from evidence.index.model import NO_LEAD, PairEffects
from evidence.index.storage import index_record
from evidence.typing import Bools, Floats, Ints

SUMMIT_Z_RATIO = 0.9
"""A hit with this fraction of its peak's |z| may be the causal variant."""

HOTSPOT_PROTEINS, HOTSPOT_SECOND_PEAK_FRACTION, SECOND_PEAK_Z_RATIO = 10, 1 / 3, 0.5
"""A hotspot is a summit of at least this many proteins, of which this fraction have a second peak with at
least this |z| ratio. Without second peaks, the proteins are taken for a gene cluster regulated in cis."""

HOTSPOT_CIS_Z_RATIO = 3
"""At a hotspot, a protein with this many times the median |z| is taken to be regulated in cis."""

UPSTREAM_RATIO, MEDIATION_TOLERANCE = 2, 1 / 3
"""A peak is mediated if a protein with this many times its |z| predicts it within this relative error, which
is about the most that noise in that protein's assay would leave."""


@dataclass(frozen=True)
class Peaks:
    """`best` is each molecule's top hit per LD neighbourhood, strongest first.

    `summits` holds the hits within SUMMIT_Z_RATIO of those.
    """

    best: PairEffects
    summits: PairEffects


def find_peaks(hits: PairEffects, ld_blocks: LdBlocks) -> Peaks:
    abs_z, rank = np.abs(hits.z), ld_blocks.rank[hits.variant]
    best, is_summit = [], np.zeros(len(hits), bool)
    for remaining in np.split(np.arange(len(hits)), np.flatnonzero(np.diff(hits.molecule)) + 1):
        while len(remaining):
            peak = remaining[abs_z[remaining].argmax()]
            near = ld_blocks.get_neighbourhood(hits.variant[peak])
            inside = (near.start <= rank[remaining]) & (rank[remaining] < near.stop)
            is_summit[remaining] = inside & (abs_z[remaining] >= SUMMIT_Z_RATIO * abs_z[peak])
            best.append(peak)
            remaining = remaining[~inside]
    return Peaks(index_record(hits, np.array(best, np.int64)), index_record(hits, is_summit))


def select_top_leads(peaks: PairEffects, molecule_count: int) -> Ints:
    """Each molecule's first variant among `peaks`, or NO_LEAD."""
    leads = np.full(molecule_count, NO_LEAD)
    present, first = np.unique(peaks.molecule, return_index=True)
    leads[present] = peaks.variant[first]
    return leads


def infer_cis_leads(peaks: Peaks, gram: Floats, genome_wide_t: Floats) -> Ints:
    """Return each protein's strongest non-trans peak, or NO_LEAD.

    A peak other than the strongest must be genome-wide significant, since weak peaks arise by chance.
    """
    best = peaks.best
    strongest = np.diff(best.molecule, prepend=-1) > 0
    credible = strongest | (np.abs(best.z) >= genome_wide_t[best.molecule])
    return select_top_leads(index_record(best, credible & ~_is_trans_peak(peaks, gram, strongest)), len(gram))


def _is_trans_peak(peaks: Peaks, gram: Floats, strongest: Bools) -> Bools:
    best, is_trans = peaks.best, np.zeros(len(peaks.best), bool)
    # A protein's second-strongest peak, as |z|, or 0 if it has only one.
    second_z = np.zeros(len(gram))
    np.maximum.at(second_z, best.molecule[~strongest], np.abs(best.z[~strongest]))
    norm = np.sqrt(gram.diagonal())
    for variant in np.unique(best.variant).tolist():
        is_at_variant, associated = best.variant == variant, peaks.summits.select_variant(variant)
        variant_peaks, associated_z = index_record(best, is_at_variant), np.abs(associated.z)
        top = associated_z.argmax()
        upstream = associated.molecule[top]
        # Were the variant to act only through the strongest protein, the correlation would give the rest.
        predicted = (
            associated.z[top]
            * gram[upstream, variant_peaks.molecule]
            / (norm[upstream] * norm[variant_peaks.molecule])
        )
        is_mediated = np.abs(variant_peaks.z - predicted) <= MEDIATION_TOLERANCE * np.abs(variant_peaks.z)
        is_mediated &= associated_z[top] >= UPSTREAM_RATIO * np.abs(variant_peaks.z)
        has_second_peak = second_z[associated.molecule] >= SECOND_PEAK_Z_RATIO * associated_z
        hotspot = (
            len(associated) >= HOTSPOT_PROTEINS and has_second_peak.mean() >= HOTSPOT_SECOND_PEAK_FRACTION
        )
        is_trans[is_at_variant] = is_mediated | (
            hotspot & (np.abs(variant_peaks.z) < HOTSPOT_CIS_Z_RATIO * np.median(associated_z))
        )
    return is_trans
