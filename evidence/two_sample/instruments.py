"""Chooses instruments among the variants that an exposure and an outcome share."""

from bisect import bisect, insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.liftover import Chain
from evidence.genomics.regions import POSITION_BITS
from evidence.io.ld_reference import LdReference
from evidence.stats.ld import clump_variants, prune_collinear_variants, validate_signed_ld
from evidence.stats.p_values import compute_normal_z
from evidence.typing import Floats, Ints

CIS_R2 = 0.1
"""Correlated IVW is stable at this r² even with a small reference panel (Burgess et al. 2017)."""
INDEPENDENT_R2 = 0.001
CLUMP_DISTANCE = 10_000_000
"""With `INDEPENDENT_R2`, TwoSampleMR's defaults for genome-wide instruments."""
MAX_UNCORRECTED_R2 = 0.01
"""The robust estimators take genome-wide instruments as independent, which holds well enough up to here."""
LOCUS_GAP = 1_000_000
MAX_LOCUS_CANDIDATES = 1500
MIN_COVERED_Z_RATIO = 0.8
"""An LD reference is used only if it has a variant with this fraction of the lead variant's |z|."""
MIN_SUPPLIED_SPACING = 50_000
MAX_INSTRUMENTS = 5000
MIN_PRESELECTED_FRACTION = 0.9
WEAK_INSTRUMENT_P = 1.6e-3
"""The p-value of an F of 10."""


@dataclass(frozen=True)
class Selection:
    """`indices` are rows of the candidates, strongest first. `ld` is None if they count as independent."""

    indices: Ints
    ld: Floats | None = None


def is_instrument_list(variants: Associations) -> bool:
    """Whether most variants are too far from their neighbours for the file to be a GWAS's own output."""
    if not 1 < len(variants) <= MAX_INSTRUMENTS or not variants.position.all():
        return False
    order = np.lexsort((variants.position, variants.chromosome))
    chromosome, position = variants.chromosome[order], variants.position[order]
    gaps = np.where(chromosome[1:] == chromosome[:-1], np.diff(position), np.inf)
    return bool(np.mean(gaps >= MIN_SUPPLIED_SPACING) > 0.5)


def choose_list_threshold(variants: Associations, p: float) -> float:
    """Return the p threshold for a supplied list of instruments.

    If nearly all pass `p`, the list was chosen for this trait and the rest miss it by rounding, so only weak
    instruments are excluded.
    """
    is_significant = np.abs(variants.z) >= compute_normal_z(p)
    return (
        max(p, WEAK_INSTRUMENT_P)
        if is_significant.sum() >= MIN_PRESELECTED_FRACTION * len(variants) > 0
        else p
    )


def sort_by_strength(candidates: Associations) -> Ints:
    return np.argsort(-np.abs(candidates.z), kind="stable")


def clump_by_distance(loci: Ints, order: Ints, distance: int) -> Ints:
    """Return the rows of `order` that lie over `distance` bases from every earlier one kept.

    `loci` (variants,) are packed. Rows with locus 0, which means unknown, are all kept.
    """
    leads_by_chromosome: dict[int, list[int]] = defaultdict(list)
    kept = []
    for row, locus in zip(order.tolist(), loci[order].tolist(), strict=True):
        if locus:
            leads = leads_by_chromosome[locus >> POSITION_BITS]
            index = bisect(leads, locus)
            if any(abs(lead - locus) <= distance for lead in leads[max(index - 1, 0) : index + 1]):
                continue
            insort(leads, locus)
        kept.append(row)
    return np.array(kept, dtype=int)


def clump_locus(
    candidates: Associations, reference: LdReference, max_r2: float, chain: Chain | None
) -> Selection | None:
    """Clump one locus by r². Returns None if `reference` lacks the strongest variants.

    A reference without signs cannot correct for correlation, so its variants are clumped to independence.
    """
    order = sort_by_strength(candidates)[:MAX_LOCUS_CANDIDATES]
    strongest = candidates.select(order)
    ld = reference.get_ld(strongest, ExclusionLog(), chain)
    z = strongest.z[ld.indices]
    if np.abs(z).max(initial=0) < MIN_COVERED_Z_RATIO * abs(strongest.z[0]):
        return None
    if not ld.is_signed:
        return Selection(order[ld.indices[clump_variants(ld.r, np.abs(z), min(max_r2, INDEPENDENT_R2))]])
    validate_signed_ld(ld.r, z)
    kept = clump_variants(ld.r, np.abs(z), max_r2)
    kept = kept[prune_collinear_variants(ld.r[np.ix_(kept, kept)], np.abs(z[kept]))]
    is_correlated = len(kept) > 1 and max_r2 > INDEPENDENT_R2
    return Selection(order[ld.indices[kept]], ld.r[np.ix_(kept, kept)] if is_correlated else None)


def clump_genome(
    candidates: Associations, reference: LdReference, max_r2: float, chain: Chain | None
) -> Selection:
    """Clump each locus by r², and keep only the lead variant of a locus that `reference` does not cover."""
    is_kept = np.zeros(len(candidates), dtype=bool)
    for rows in _split_loci(candidates):
        locus = candidates.select(rows)
        selection = clump_locus(locus, reference, max_r2, chain)
        is_kept[rows[selection.indices if selection else sort_by_strength(locus)[:1]]] = True
    order = sort_by_strength(candidates)
    return Selection(order[is_kept[order]])


def _split_loci(candidates: Associations) -> Iterator[Ints]:
    order = np.lexsort((candidates.position, candidates.chromosome))
    chromosome, position = candidates.chromosome[order], candidates.position[order]
    is_boundary = (chromosome[1:] != chromosome[:-1]) | (np.diff(position) > LOCUS_GAP)
    yield from np.split(order, np.flatnonzero(is_boundary) + 1)
