"""Per-variant sums over all samples, and their complete-case adjustment."""

from dataclasses import dataclass

import numpy as np

from evidence.index.genotypes import GenotypeMatrix, centre_dosages
from evidence.index.pqtl.complete_case import Basis, CompleteCases
from evidence.index.storage import concatenate_records
from evidence.parallel import map_in_threads, split_ranges
from evidence.progress import Progress
from evidence.typing import Bools, Floats, Ints

TILE_VARIANTS, TILE_SAMPLES = 64, 4096
"""A tile stays in the processor's cache, and its float32 sums are short enough to keep six digits."""

MIN_RESIDUAL_FRACTION = 1e-4
"""A variant is untestable if the design leaves less than this fraction of its sum of squares."""

MIN_SUM_SQUARES = 0.1
"""One carrier contributes about 1. Below this, only imputed values vary."""


@dataclass(frozen=True)
class Moments:
    """For each centred variant g: the sums of g^2 and g^4, and g and g^2 projected on the basis.

    In any subset of samples, g is testable only if its residual sum of squares exceeds `floor`.
    """

    squares: Floats
    fourths: Floats
    projection: Floats
    squares_projection: Floats
    floor: Floats

    @property
    def residual_fraction(self) -> Floats:
        """The fraction of each variant's variance unexplained by the design; 0 if constant."""
        left = self.squares - np.vecdot(self.projection, self.projection)
        return left / np.where(self.squares > 0, self.squares, 1)

    @property
    def testable(self) -> Bools:
        return (self.residual_fraction > MIN_RESIDUAL_FRACTION) & (
            self.residual_fraction * self.squares > self.floor
        )


def compute_moments(genotypes: GenotypeMatrix, basis: Basis, floor: float, progress: Progress) -> Moments:
    def compute_block(rows: slice) -> Moments:
        codes, frequency = genotypes.codes[rows], genotypes.frequency[rows]
        squares, fourths = np.zeros((2, len(codes)))
        projection, squares_projection = np.zeros((2, len(codes), basis.column_count))
        for samples in split_ranges(genotypes.sample_count, TILE_SAMPLES):
            tile = centre_dosages(codes[:, samples], frequency)
            squares += np.vecdot(tile, tile)
            projection += tile @ basis.single[samples]
            tile *= tile
            fourths += np.vecdot(tile, tile)
            squares_projection += tile @ basis.single[samples]
        projections = projection.astype(np.float32), squares_projection.astype(np.float32)
        return Moments(squares, fourths, *projections, np.full(len(codes), floor))

    blocks = split_ranges(len(genotypes), TILE_VARIANTS)
    return concatenate_records(list(map_in_threads(compute_block, blocks, progress, "Adjusting variants")))


class AdjustedVariants:
    """Variants adjusted for the design among one molecule's complete cases.

    `subset_dosages` are centred, for `cases.subset`. `squares` is the residual sum of squares, or NaN if
    untestable.
    """

    def __init__(self, moments: Moments, rows: Ints, subset_dosages: Floats, cases: CompleteCases) -> None:
        self._subset_dosages, self._cases = subset_dosages, cases
        self._fitted = (
            cases.sum_over_cases(moments.projection[rows], subset_dosages @ cases.subset_basis)
            @ cases.whitener
        )
        raw = cases.sum_over_cases(moments.squares[rows], np.vecdot(subset_dosages, subset_dosages))
        squares = raw - np.vecdot(self._fitted, self._fitted)
        largest_term = moments.squares[rows] if cases.by_subtraction else raw
        self.squares: Floats = np.where(
            squares > np.maximum(MIN_RESIDUAL_FRACTION * largest_term, moments.floor[rows]), squares, np.nan
        )

    def adjust_products(self, index: int, full_sum: Floats) -> Floats:
        """Return residual cross-products with variant `index`, given the unadjusted `full_sum`."""
        raw = self._cases.sum_over_cases(full_sum, self._subset_dosages @ self._subset_dosages[index])
        return raw - self._fitted @ self._fitted[index]
