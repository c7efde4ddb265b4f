"""Variant filtering for files above the variant limit."""

import numpy as np

from evidence.index.assay_matrices import standardise_rows
from evidence.index.genotypes import centre_dosages
from evidence.index.ingest.cis_windows import WindowCoverage
from evidence.index.pqtl.complete_case import Basis
from evidence.index.pqtl.residuals import residualise_rows
from evidence.io.genotypes.variants import GenotypeBlock, Variants
from evidence.parallel import split_ranges
from evidence.typing import Bools, Floats

THINNED_VARIANTS = 32_000
GENOME_BASES = 3e9

OUTCOME_Z = 4.0
"""Looser than p = 1e-5, since ancestry cannot be adjusted for during ingestion."""

MAX_OUTCOME_FRACTION, MIN_OUTCOME_QUOTA = 0.05, 8
"""The quota per outcome and block is the larger of these, so stratification cannot keep everything."""

TILE_VALUES = 1 << 18


class VariantFilter:
    """Keeps cis windows, a thinned genome-wide set, and variants associated with an outcome."""

    def __init__(
        self, coverage: WindowCoverage, variant_count: int, outcomes: Floats | None, basis: Basis
    ) -> None:
        """`variant_count` is an estimate. `outcomes` is (outcomes, samples), NaN where missing."""
        self._coverage = coverage
        self._thinned_fraction = min(1.0, THINNED_VARIANTS / variant_count)
        self._outcomes = None if outcomes is None or not len(outcomes) else _scale_residuals(outcomes, basis)
        self.expected_variants = int(
            variant_count * min(1, coverage.count_bases() / GENOME_BASES + self._thinned_fraction)
        )

    def needs_decoding(self, variants: Variants) -> Bools:
        if self._outcomes is None:
            return self.is_kept_by_position(variants)
        return np.ones(len(variants.pos), bool)

    def is_kept_by_position(self, variants: Variants) -> Bools:
        return self._coverage.contains_variants(variants) | self.is_in_thinned_set(variants)

    def is_in_thinned_set(self, variants: Variants) -> Bools:
        """By Knuth's multiplicative hash of the position, so that file order does not matter."""
        return variants.pos.astype(np.uint32) * np.uint32(2654435761) < self._thinned_fraction * 2**32

    def is_associated(self, block: GenotypeBlock, frequency: Floats) -> Bools:
        if self._outcomes is None:
            return np.zeros(len(frequency), bool)
        z = np.empty((len(frequency), len(self._outcomes)))
        for rows in split_ranges(len(frequency), max(1, TILE_VALUES // block.codes.shape[1])):
            dosage = centre_dosages(block.codes[rows], frequency[rows])
            z[rows] = np.abs(dosage @ self._outcomes.T) / np.sqrt(np.vecdot(dosage, dosage) + 1e-9)[:, None]
        quota = min(len(z), max(MIN_OUTCOME_QUOTA, int(MAX_OUTCOME_FRACTION * len(z))))
        return (z >= np.maximum(OUTCOME_Z, np.sort(z, axis=0)[-quota])).any(axis=1)


def _scale_residuals(outcomes: Floats, basis: Basis) -> Floats:
    """Scaled so that the product with a variant of unit length is a score test's z."""
    residuals, _ = residualise_rows(standardise_rows(outcomes)[0], basis)
    sd = np.sqrt(np.mean(residuals**2, axis=1, keepdims=True))
    return residuals / np.where(sd > 0, sd, 1)
