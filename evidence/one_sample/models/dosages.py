"""Reads genotypes as float32 (variants, samples) for dot products."""

import numpy as np

from evidence.index.store import CohortIndex
from evidence.typing import Floats, Ints


def read_centred_dosages(index: CohortIndex, rows: Ints) -> Floats:
    dosages = index.read_dosages(rows)
    dosages -= (2 * index.frequency[rows, None]).astype(np.float32)
    return dosages


def normalise_rows(index: CohortIndex, rows: Floats) -> Floats:
    """Regresses out covariates and ancestry, and scales `rows` so that dot products are correlations."""
    basis = index.design.basis.astype(np.float32)
    rows = rows - (rows @ basis) @ basis.T
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def read_normalised_dosages(index: CohortIndex, rows: Ints) -> Floats:
    return normalise_rows(index, read_centred_dosages(index, rows))
