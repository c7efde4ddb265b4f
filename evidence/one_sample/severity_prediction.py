"""Predicts every participant's severity. It uses proteins, so it must never be an outcome in MR."""

from collections.abc import Sequence

import numpy as np

from evidence.cardiac_mri import outcomes as cardiac_mri
from evidence.one_sample.store import Analysis
from evidence.typing import Floats

FOLD_COUNT = 5
RIDGE_PENALTY = 10.0
"""In samples: stabilises a small cohort, and is negligible in a large one."""
EXCLUDED_KEYS = (*cardiac_mri.IMAGE_KEYS, "measured")
"""These share the primary outcome's errors, or indicate who was measured, so they cannot correct it."""


def predict_severity(analysis: Analysis, markers: Sequence[str], artefacts: Sequence[str]) -> Floats:
    """Returns (samples,), in SD of the primary outcome.

    Cross-validated ridge regression on covariates, latent factors, health records and the `markers` proteins.
    Measured samples also get their residual, shrunk by its reliability. The contribution of the `artefacts`
    proteins, which affect the outcome but not the disease, is removed.
    """
    arrays, proteins = analysis.arrays, analysis.index.proteins
    trait_rows = [row for row, key in enumerate(arrays.keys) if row and key not in EXCLUDED_KEYS]
    assays = proteins.values[[proteins.names.index(name) for name in (*markers, *artefacts)]]
    measures = np.nan_to_num(np.vstack([arrays.traits[trait_rows], assays]))
    x = np.hstack([analysis.index.design.matrix[:, 1:], arrays.factors, measures.T])
    x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9)
    x = np.column_stack([np.ones(len(x)), x])
    is_predictor = np.arange(x.shape[1]) < x.shape[1] - len(artefacts)

    y = arrays.traits[0].astype(float)
    is_measured, fold = np.isfinite(y), np.arange(len(y)) % FOLD_COUNT
    fold_sums = [
        (x[rows].T @ x[rows], y[rows] @ x[rows])
        for rows in is_measured & (fold == np.arange(FOLD_COUNT)[:, None])
    ]
    gram, moments = sum(part[0] for part in fold_sums), sum(part[1] for part in fold_sums)
    predicted, residual = np.empty((2, len(y)))
    for k, (fold_gram, fold_moments) in enumerate(fold_sums):
        weights = np.linalg.solve(
            gram - fold_gram + RIDGE_PENALTY * np.eye(len(is_predictor)), moments - fold_moments
        )
        rows = fold == k
        predicted[rows], residual[rows] = x[rows] @ (weights * is_predictor), y[rows] - x[rows] @ weights
    reliability = np.clip(1 - arrays.error_variance[0] / np.nanvar(residual), 0.1, 1)
    estimate, basis = predicted + reliability * np.nan_to_num(residual), analysis.index.design.basis
    return (
        estimate - (1 - cardiac_mri.COVARIATE_DISEASE_FRACTION) * basis @ (estimate @ basis)
        if arrays.error_variance[0]
        else estimate
    )
