"""Complete-case least squares, at a cost proportional to the number of missing samples.

A complete-case sum is the full sum, common to all molecules, minus the sum over missing samples. If most
samples are missing, it is computed directly.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evidence.typing import Bools, Floats, Ints

MIN_EIGENVALUE = 1e-7
"""A design direction with less weight among the complete cases, such as a centre that never measured the
molecule, is not fitted. One sample in a million still counts."""


@dataclass(frozen=True)
class Basis:
    """Orthonormal columns that span the design, (samples, columns), in both precisions."""

    double: Floats

    @cached_property
    def single(self) -> Floats:
        return np.ascontiguousarray(self.double, np.float32)

    @property
    def column_count(self) -> int:
        return self.double.shape[1]

    def sum_rows(self, rows: Ints) -> Floats:
        return np.ones(len(rows), np.float32) @ self.single.take(rows, axis=0)


class CompleteCases:
    """The samples in which one molecule is observed.

    `subset` is the smaller of that set and its complement. `basis @ whitener` has orthonormal or zero
    columns among the complete cases. `whitener` is expensive to compute, so a stored one may be passed.
    """

    def __init__(self, basis: Basis, missing: Bools, whitener: Floats | None = None) -> None:
        self.n = len(missing) - int(np.count_nonzero(missing))
        self.by_subtraction = 2 * self.n >= len(missing)
        self.subset: Ints = np.flatnonzero(missing if self.by_subtraction else ~missing)
        self._basis = basis
        self.whitener = self._compute_whitener() if whitener is None else whitener

    @property
    def df(self) -> int:
        """Residual degrees of freedom, once the design is fitted."""
        return self.n - int(np.count_nonzero(self.whitener.any(axis=0)))

    @cached_property
    def subset_basis(self) -> Floats:
        return self._basis.single.take(self.subset, axis=0)

    def sum_over_cases(self, full_sum: Floats, subset_sum: Floats) -> Floats:
        """Derive a complete-case sum from the sums over all samples and over `subset`."""
        return full_sum - subset_sum if self.by_subtraction else subset_sum

    def _compute_whitener(self) -> Floats:
        rows = self._basis.double.take(self.subset, axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(
            self.sum_over_cases(np.eye(self._basis.column_count), rows.T @ rows)
        )
        present = eigenvalues > MIN_EIGENVALUE
        return eigenvectors * (present / np.sqrt(np.maximum(eigenvalues, MIN_EIGENVALUE)))
