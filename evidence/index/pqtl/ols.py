"""Complete-case estimates for a list of pairs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from evidence.index.genotypes import GenotypeMatrix, centre_dosages
from evidence.index.model import PairEffects
from evidence.index.pqtl.moments import AdjustedVariants, Moments
from evidence.index.pqtl.residuals import Residuals
from evidence.index.storage import index_record
from evidence.parallel import map_in_threads, split_rows
from evidence.typing import Floats, Ints

MIN_RSS_FRACTION = 1e-7
"""A smaller residual fraction is rounding error, and may be negative."""

VARIANTS_PER_PRODUCT = 64
"""Candidate pairs cluster by LD, so consecutive variants use one matrix product."""


@dataclass(frozen=True)
class AssociationTester:
    """Fits any variant against any molecule of one table."""

    genotypes: GenotypeMatrix
    moments: Moments
    residuals: Residuals

    def estimate_pairs(self, molecule: Ints, variant: Ints) -> PairEffects:
        """The testable ones among these pairs, by molecule and then by variant."""
        order = np.lexsort((variant, molecule))
        molecule, variant = molecule[order], variant[order]
        cross = _apply_by_group(
            variant // VARIANTS_PER_PRODUCT,
            lambda pairs: self._compute_pair_products(molecule[pairs], variant[pairs]),
        )
        squares = _apply_by_group(
            molecule, lambda pairs: self._compute_sum_squares(molecule[pairs[0]], variant[pairs])
        )
        return self.make_effects(molecule, variant, cross, squares)

    def make_effects(self, molecule: Ints, variant: Ints, cross: Floats, squares: Floats) -> PairEffects:
        """The testable pairs, from each variant's residual cross-product and sum of squares."""
        table = self.residuals
        beta, se = estimate_slope(cross, squares, table.squares[molecule], table.df[molecule])
        return index_record(PairEffects(molecule, variant, beta, se, table.n[molecule]), se > 0)

    def compute_p_values(self, pairs: PairEffects) -> Floats:
        """Two-sided, from Student's t."""
        return 2 * stdtr(self.residuals.df[pairs.molecule] - 1, -np.abs(pairs.z))

    def compute_critical_t(self, p_threshold: float) -> Floats:
        """For each molecule, the |t| at which a pair has this p-value."""
        return -stdtrit(self.residuals.df - 1, p_threshold / 2)

    def _compute_pair_products(self, molecule: Ints, variant: Ints) -> Floats:
        rows, row_of_pair = np.unique(variant, return_inverse=True)
        molecules, molecule_of_pair = np.unique(molecule, return_inverse=True)
        return self.compute_products(molecules, self.genotypes.read_centred(rows))[
            molecule_of_pair, row_of_pair
        ]

    def compute_products(self, molecules: Ints, centred: Floats) -> Floats:
        """(molecules, variants) products of residuals and centred dosages."""
        blocks = split_rows(len(molecules), self.genotypes.sample_count)
        return np.concatenate([self.residuals.matrix[molecules[block]] @ centred.T for block in blocks])

    def _compute_sum_squares(self, molecule: int, variant: Ints) -> Floats:
        cases = self.residuals.load_cases(molecule)
        squares = []
        for block in split_rows(len(variant), self.genotypes.sample_count):
            rows = variant[block]
            subset_dosages = centre_dosages(
                self.genotypes.codes.read_submatrix(rows, cases.subset), self.genotypes.frequency[rows]
            )
            squares.append(AdjustedVariants(self.moments, rows, subset_dosages, cases).squares)
        return np.concatenate(squares)


def estimate_slope(
    cross: Floats, squares: Floats, rss: Floats | float, df: Ints | int
) -> tuple[Floats, Floats]:
    """Return beta and SE. `rss` and `df` are the molecule's, before the variant is fitted."""
    beta = cross / squares
    unexplained = np.maximum(rss - beta * cross, MIN_RSS_FRACTION * rss)
    return beta, np.sqrt(unexplained / ((df - 1) * squares))


def _apply_by_group(keys: Ints, compute: Callable[[Ints], Floats]) -> Floats:
    """Call `compute` on the indices of each distinct key, and return one value per element."""
    order = np.argsort(keys, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else []
    values = np.empty(len(keys))
    for group, result in zip(groups, map_in_threads(compute, groups), strict=True):
        values[group] = result
    return values
