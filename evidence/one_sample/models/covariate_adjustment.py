"""Regresses several outcomes, each with its own missing samples, on many exposures at once.

The outcomes are adjusted once, each in its observed samples. A slope then needs one dot product, which
makes it a score test: exact in its numerator, and with the null model's variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evidence.index.storage import concatenate_records
from evidence.parallel import map_in_threads
from evidence.typing import Bools, Floats, Ints

BLOCK_VALUES = 3_000_000
"""Values per block of rows, chosen to fit in the CPU cache."""
MIN_INFORMATION = 1e-9
"""Gives a constant exposure a very large but finite standard error."""

ExposureReader = Callable[[Ints], Floats]
"""Returns float32 (rows, samples) exposures, each with mean 0."""


@dataclass(frozen=True)
class RegressionEstimates:
    """Both are (exposures, outcomes)."""

    beta: Floats
    se: Floats

    @property
    def z(self) -> Floats:
        return self.beta / self.se

    def set_rows(self, rows: Ints | list[int], other: RegressionEstimates) -> None:
        self.beta[rows], self.se[rows] = other.beta, other.se


def pool_estimates(*parts: RegressionEstimates) -> RegressionEstimates:
    """The inverse-variance weighted mean of independent estimates of one effect."""
    precision = np.sum([part.se**-2 for part in parts], axis=0)
    return RegressionEstimates(
        np.sum([part.beta / part.se**2 for part in parts], axis=0) / precision, precision**-0.5
    )


def split_rows(rows: Ints, sample_count: int) -> list[Ints]:
    """Returns at least one block, which may be empty."""
    return np.array_split(rows, max(1, min(len(rows), -(-len(rows) * sample_count // BLOCK_VALUES))))


def orthonormalise_columns(columns: Floats) -> Floats:
    """An orthonormal basis for the span of `columns` (samples, columns)."""
    return columns @ _compute_whitener(columns.T @ columns)


def _compute_whitener(gram: Floats) -> Floats:
    scale = np.sqrt(np.maximum(np.diag(gram), MIN_INFORMATION))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    has_rank = values > 1e-6
    return vectors[:, has_rank] / np.sqrt(values[has_rank]) / scale[:, None]


class CovariateModel:
    """`outcomes` is (outcomes, samples) with NaN for missing; `columns` is (samples, covariates)."""

    def __init__(self, outcomes: Floats, columns: Floats) -> None:
        self.is_observed: Bools = np.isfinite(outcomes)
        self.outcomes = np.nan_to_num(outcomes).astype(np.float32)
        self.columns = np.ascontiguousarray(columns, np.float32)
        self.moments = self.outcomes @ columns
        self.gram = columns.T @ columns
        grams_by_mask = {np.ones(len(columns), bool).tobytes(): self.gram}
        for mask in self.is_observed:
            if mask.tobytes() not in grams_by_mask:
                grams_by_mask[mask.tobytes()] = (part := columns[mask]).T @ part
        self.grams = [grams_by_mask[mask.tobytes()] for mask in self.is_observed]

    def adjust_outcomes(self, excluded: Ints | None = None) -> AdjustedOutcomes:
        """Regresses out every column except those at the indices `excluded`."""
        is_used = np.ones(len(self.gram))
        is_used[[] if excluded is None else excluded] = 0
        pair_mask = np.outer(is_used, is_used)
        whiteners = [_compute_whitener(gram * pair_mask) for gram in self.grams]
        weights = np.array(
            [
                whitener @ (whitener.T @ moments)
                for whitener, moments in zip(whiteners, self.moments, strict=True)
            ]
        )
        residuals = (
            self.outcomes - (weights * is_used).astype(np.float32) @ self.columns.T
        ) * self.is_observed
        return AdjustedOutcomes(
            residuals,
            self.is_observed,
            self.columns,
            _compute_whitener(self.gram * pair_mask) * is_used[:, None],
        )


class AdjustedOutcomes:
    """`residuals` is (outcomes, samples), and 0 where missing. `columns @ whitener` is orthonormal."""

    def __init__(self, residuals: Floats, is_observed: Bools, columns: Floats, whitener: Floats) -> None:
        self.residuals, self.is_observed = residuals, is_observed
        self._columns, self._whitener = columns, whitener
        self._weights = is_observed.astype(np.float32)
        self.n = is_observed.sum(axis=1)
        products = (residuals @ residuals.T).astype(float)
        squares = np.maximum(np.diag(products), MIN_INFORMATION)
        self.variance = squares / np.maximum(self.n - whitener.shape[1], 1)
        self.correlation = products / np.sqrt(np.outer(squares, squares))
        """The correlation between the outcomes' slopes, which arises from sample overlap."""

    def compute_covariance(self, first: int, second: int) -> float:
        """Uses the samples that have both outcomes."""
        shared_count = max(int((self.is_observed[first] & self.is_observed[second]).sum()), 1)
        return float(self.residuals[first] @ self.residuals[second]) / shared_count

    def regress_block(self, exposures: Floats) -> RegressionEstimates:
        squares = np.square(exposures)
        total = np.maximum(squares.sum(axis=1), MIN_INFORMATION)
        explained = np.square((exposures @ self._columns) @ self._whitener).sum(axis=1)
        unexplained = np.maximum(1 - explained / total, 1e-4)
        information = np.maximum((squares @ self._weights.T) * unexplained[:, None], MIN_INFORMATION)
        return RegressionEstimates(
            (exposures @ self.residuals.T) / information, np.sqrt(self.variance / information)
        )

    def regress_rows(self, read_rows: ExposureReader, rows: Ints) -> RegressionEstimates:
        """Reads and regresses `rows` in parallel blocks."""
        parts = map_in_threads(
            lambda block: self.regress_block(read_rows(block)), split_rows(rows, len(self._columns))
        )
        return concatenate_records(list(parts))
