"""The columns that every association is adjusted for."""

import numpy as np

from evidence.cohort.protocols import Covariates
from evidence.index.model import DesignMatrix
from evidence.typing import Bools, Floats

RANK_TOLERANCE = 1e-10
"""A column is dropped if its residual variance fraction, given earlier columns, is below this."""


def make_design(covariates: Covariates, ancestry: Floats) -> DesignMatrix:
    """In order: an intercept, the covariates, an indicator for each centre but the first, and ancestry."""
    centres = np.unique(covariates.centre)[1:]
    groups = {
        "covariate": ["intercept", *covariates.names],
        "centre": [f"centre_{code}" for code in centres],
        "ancestry": [f"ancestry_{number + 1}" for number in range(ancestry.shape[1])],
    }
    names = np.array([name for group_names in groups.values() for name in group_names])
    group = np.repeat(list(groups), [len(group_names) for group_names in groups.values()])
    indicators = covariates.centre[:, None] == centres
    matrix = np.column_stack([np.ones(len(ancestry)), covariates.matrix, indicators, ancestry])

    scaled = _normalise_columns(matrix)
    kept = _find_independent_columns(scaled.T @ scaled)
    return DesignMatrix(
        names=names[kept],
        matrix=matrix.compress(kept, axis=1),
        basis=_orthonormalise_columns(
            _orthonormalise_columns(scaled.compress(kept, axis=1))
        ),  # again, to remove rounding error
        is_ancestry=group[kept] == "ancestry",
        is_centre=group[kept] == "centre",
        centre=covariates.centre,
        dropped=names[~kept],
    )


def _normalise_columns(matrix: Floats) -> Floats:
    """Centred, apart from the intercept, and of length 1; a constant column becomes 0."""
    scaled = matrix - matrix[0]
    scaled -= scaled.mean(axis=0)
    scaled[:, 0] = 1
    length = np.linalg.norm(scaled, axis=0)
    return scaled / np.where(length > 0, length, 1)


def _find_independent_columns(gram: Floats) -> Bools:
    kept = np.zeros(len(gram), bool)
    for column in range(len(gram)):
        if gram[column, column] > RANK_TOLERANCE:
            kept[column] = True
            gram = gram - np.outer(gram[column], gram[column]) / gram[column, column]
    return kept


def _orthonormalise_columns(columns: Floats) -> Floats:
    return columns @ np.linalg.inv(np.linalg.cholesky(columns.T @ columns)).T
