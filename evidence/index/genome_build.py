"""Checks gene positions against the pQTLs, to detect an annotation on another genome build."""

import numpy as np

from evidence.errors import InputError
from evidence.index.ingest.cis_windows import CisWindow
from evidence.index.model import NO_LEAD, LeadVariants, PairEffects
from evidence.io.genotypes.variants import Variants

MAX_BUILD_SHIFT = 10_000_000
"""In bases. Nearly every gene moves less than this between GRCh37 and GRCh38."""
MIN_PQTL_Z = 5.45
"""p = 5e-8."""
MIN_DISPLACED_COUNT, MIN_DISPLACED_FRACTION = 3, 0.1
"""An annotation is rejected if its displaced proteins reach both, among those with a pQTL near the gene."""


def find_displaced_proteins(
    windows: dict[int, CisWindow], lead: LeadVariants, hits: PairEffects, variants: Variants
) -> list[int]:
    """Return the rows of proteins with no signal in their window, and a pQTL within MAX_BUILD_SHIFT of it.

    Raises InputError if there are so many that the other positions cannot be trusted.
    """
    displaced, confirmed_count = [], 0
    for row, window in windows.items():
        if lead.variant[row] != NO_LEAD:
            confirmed_count += abs(lead.beta[row] / lead.se[row]) >= MIN_PQTL_Z
            continue
        effects = hits.select_molecule(row)
        pqtls = effects.variant[np.abs(effects.z) >= MIN_PQTL_Z]
        positions = variants.pos[pqtls[variants.chrom[pqtls] == window.chrom]]
        if np.any(np.maximum(window.start - positions, positions - window.end) <= MAX_BUILD_SHIFT):
            displaced.append(row)
    located_count = len(displaced) + confirmed_count
    if len(displaced) >= max(MIN_DISPLACED_COUNT, MIN_DISPLACED_FRACTION * located_count):
        raise InputError(
            f"Of {located_count:,} proteins with a pQTL near their gene, {len(displaced):,} have it outside "
            "their cis window, so the annotation and the genotypes seem to use different genome builds. "
            "Give gene positions on the build of the genotypes."
        )
    return displaced
