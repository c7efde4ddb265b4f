"""Molecules residualised on the design matrix."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evidence.index.pqtl.complete_case import Basis, CompleteCases
from evidence.index.storage import DiskMatrix
from evidence.parallel import map_in_threads, split_ranges, split_rows
from evidence.progress import Progress
from evidence.typing import Floats, Ints

ROUNDING_VARIANCE = 1e-8
"""A standardised molecule with less variance than this left is a function of the covariates."""

GRAM_TILE_SAMPLES = 4096


@dataclass(frozen=True)
class Residuals:
    """`matrix` is (molecules, samples): each molecule's complete-case residual, and 0 where it is missing.

    So a variant's product with a row is already the numerator of its complete-case effect. The other arrays
    have a row for each molecule: the residual sum of squares, its degrees of freedom, the number of cases,
    and `presence`, the 0/1 indicator of the cases projected on the basis.
    """

    basis: Basis
    values: DiskMatrix
    matrix: DiskMatrix
    whiteners: DiskMatrix
    squares: Floats
    df: Ints
    n: Ints
    presence: Floats

    def __len__(self) -> int:
        return len(self.n)

    def load_cases(self, molecule: int) -> CompleteCases:
        whitener = self.whiteners.read_row(molecule).reshape(self.basis.column_count, -1)
        return CompleteCases(self.basis, np.isnan(self.values.read_row(molecule)), whitener)

    def compute_gram(self, progress: Progress) -> Floats:
        """`matrix @ matrix.T`."""

        def compute_tile(samples: slice) -> Floats:
            tile = np.empty((len(self), samples.stop - samples.start), np.float32)
            for block in split_rows(len(self), self.matrix.width):
                tile[block] = self.matrix[block, samples]
            return tile @ tile.T

        total = np.zeros((len(self), len(self)), np.float32)
        for part in map_in_threads(
            compute_tile, split_ranges(self.matrix.width, GRAM_TILE_SAMPLES), progress, "Correlating proteins"
        ):
            total += part
        return total


def residualise_rows(values: Floats, basis: Basis) -> tuple[Floats, list[CompleteCases]]:
    """Residuals of standardised (molecules, samples) values, 0 where they are NaN, and each row's cases."""
    missing = np.isnan(values)
    cases = [CompleteCases(basis, row) for row in missing]
    residuals = values.copy()
    np.copyto(residuals, 0, where=missing)
    moments = residuals @ basis.single
    fits = [case.whitener @ (moment @ case.whitener) for case, moment in zip(cases, moments, strict=True)]
    residuals -= np.array(fits, np.float32) @ basis.single.T
    np.copyto(residuals, 0, where=missing)
    residuals[np.vecdot(residuals, residuals) < ROUNDING_VARIANCE * np.array([case.n for case in cases])] = 0
    return residuals, cases


def store_residuals(
    values: DiskMatrix, basis: Basis, directory: Path, progress: Progress, stage: str
) -> Residuals:
    matrix = DiskMatrix(directory / "residuals.bin", np.float32, values.width).create_file()
    whiteners = DiskMatrix(directory / "whiteners.bin", np.float64, basis.column_count**2).create_file()
    full_sum = basis.double.sum(axis=0)

    def store_block(block: slice) -> tuple[Floats, list[int], list[int], list[Floats]]:
        residuals, cases = residualise_rows(values[block], basis)
        matrix.write_rows(block.start, residuals)
        whiteners.write_rows(block.start, np.array([case.whitener for case in cases]))
        presence = [case.sum_over_cases(full_sum, basis.sum_rows(case.subset)) for case in cases]
        squares = np.vecdot(residuals, residuals).astype(np.float64)
        return squares, [case.df for case in cases], [case.n for case in cases], presence

    parts = map_in_threads(store_block, split_rows(len(values), values.width), progress, stage)
    return Residuals(basis, values, matrix, whiteners, *map(np.concatenate, zip(*parts, strict=True)))
