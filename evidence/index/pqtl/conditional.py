"""Conditionally independent signals, by forward selection on individual data."""

from collections.abc import Callable

import numpy as np

from evidence.index.model import PairEffects
from evidence.index.pqtl.moments import AdjustedVariants
from evidence.index.pqtl.ols import MIN_RSS_FRACTION, AssociationTester, estimate_slope
from evidence.typing import Floats, Ints

MIN_RESIDUAL_VARIANCE = 0.1
"""A variant is not added if its residual variance fraction, given those selected, is below this."""


class VariantSet:
    """Variants held in memory, to be fitted against each of a few molecules."""

    def __init__(self, tester: AssociationTester, rows: Ints, molecules: Ints) -> None:
        self.associations, self.rows = tester, rows
        self.centred = tester.genotypes.read_centred(rows)
        self.cross = dict(zip(molecules, tester.compute_products(molecules, self.centred), strict=True))
        self._products: dict[int, Floats] = {}

    def cache_products(self, indices: Ints) -> None:
        """Compute `get_products` for several variants in one pass."""
        self._products.update(zip(indices.tolist(), self.centred[indices] @ self.centred.T, strict=True))

    def get_products(self, index: int) -> Floats:
        """Return every variant's cross-product with variant `index`, over all samples."""
        if index not in self._products:
            self._products[index] = self.centred @ self.centred[index]
        return self._products[index]


class RegionFit:
    """One molecule against a slice of a `VariantSet`, among its complete cases."""

    def __init__(self, variant_set: VariantSet, molecule: int, region: slice) -> None:
        self._variant_set, self._molecule, self._region = variant_set, molecule, region
        self._associations, self._rows = variant_set.associations, variant_set.rows[region]
        cases = self._associations.residuals.load_cases(molecule)
        subset = variant_set.centred[region].take(cases.subset, axis=1)
        self._adjusted = AdjustedVariants(self._associations.moments, self._rows, subset, cases)
        self._cross = variant_set.cross[molecule][region].astype(np.float64)

    def fit_marginal(self) -> PairEffects:
        molecule = np.full(len(self._rows), self._molecule)
        return self._associations.make_effects(molecule, self._rows, self._cross, self._adjusted.squares)

    def select_signals(self, forced: list[int], critical_t: float, max_signals: int) -> PairEffects:
        """Return joint effects of the `forced` variants and others, up to `max_signals` in all."""
        table = self._associations.residuals
        rss, df = table.squares[self._molecule], table.df[self._molecule]
        selected, beta, se = select_forward(
            self._cross,
            self._adjusted.squares,
            self._get_gram_column,
            rss,
            df,
            forced,
            critical_t,
            max_signals,
        )
        molecule = np.full(len(selected), self._molecule)
        return PairEffects(molecule, self._rows[selected], beta, se, table.n[molecule])

    def _get_gram_column(self, index: int) -> Floats:
        return self._adjusted.adjust_products(
            index, self._variant_set.get_products(self._region.start + index)[self._region]
        )


def select_forward(
    cross: Floats,
    squares: Floats,
    get_column: Callable[[int], Floats],
    rss: float,
    df: int,
    forced: list[int],
    critical_t: float,
    max_signals: int,
) -> tuple[list[int], Floats, Floats]:
    """Return the selected variants with their joint effects and SEs.

    `cross` is X'y, `squares` the diagonal of X'X (NaN if untestable), `get_column(j)` its column j, and `rss`
    y'y on `df` degrees of freedom. Each step adds a row to the Cholesky factor of the selected variants.
    """
    selected: list[int] = []
    factor, rotated, residual_squares = np.empty((0, len(cross))), [], squares
    while len(selected) < max_signals and df > 1:
        if len(selected) < len(forced):
            best = forced[len(selected)]
        else:
            beta, se = estimate_slope(
                cross,
                np.where(residual_squares > MIN_RESIDUAL_VARIANCE * squares, residual_squares, np.nan),
                rss,
                df,
            )
            t = np.nan_to_num(np.abs(beta / se))
            best = int(t.argmax())
            if t[best] < critical_t:
                break
        length = np.sqrt(residual_squares[best])
        row = (get_column(best) - factor[:, best] @ factor) / length
        selected.append(best)
        rotated.append(cross[best] / length)
        factor, cross, residual_squares = (
            np.vstack([factor, row]),
            cross - row * rotated[-1],
            residual_squares - row**2,
        )
        rss, df = max(rss - rotated[-1] ** 2, MIN_RSS_FRACTION * rss), df - 1
    inverse = np.linalg.inv(np.triu(factor[:, selected]))
    return selected, inverse @ np.array(rotated), np.sqrt(np.sum(inverse**2, axis=1) * rss / df)
