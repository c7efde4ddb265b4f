"""Estimation of the weights that combine scan features into a severity score.

Shape, tissue and records are taken as three noisy views of one severity. Shape and tissue are each fitted to
the other two views, which is precise even in a small cohort. The records, which share no artefact with a
scan, then correct their blend.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evidence.cardiac_mri.phenotype.regression import (
    compute_correlation,
    compute_residuals,
    fit_least_squares,
    fit_poisson,
    fit_ridge,
    standardise_columns,
)
from evidence.typing import Bools, Floats

Orientation = Literal["diagnoses", "t1", "ejection_fraction"]

FIBROSIS_PRIOR = {
    "t1_level": 1,
    "t1_over_blood": 1,
    "t1_spread": 1,
    "t1_worst_sector": 0.5,
    "t1_percentile_90": 0.5,
}
"""Prior feature weights: scar lengthens T1 and makes it heterogeneous."""
FIBROSIS_PRIOR_WEIGHT = 0.4
"""The weight of the prior score, against 1 for the fitted tissue score."""
SYSTOLIC_DYSFUNCTION_PRIOR = {"ejection_fraction": -1.0, "stroke_area": -1.0}
PENALTY, SMALL_SAMPLE_PENALTY = 0.25, 30
"""Ridge penalty per sample, and a term that is divided by the sample count. It stays high in a large
cohort, because the low-variance directions that shape and tissue share are artefacts of blur."""
FEATURE_SD, BALANCE_SD = 0.035, 0.2
"""Prior SDs, in log rate of diagnosis, of a correction to one feature and to shape against tissue."""
MIN_Z = 3.0
"""The cross-validated z of diagnoses on scan features above which diagnoses orient the score."""
FOLD_COUNT = 5


@dataclass(frozen=True)
class FeatureWeights:
    """For each feature, giving a score of unit variance. `shape` and `tissue` use only their own."""

    overall: Floats
    shape: Floats
    tissue: Floats
    oriented_by: Orientation


def can_predict_records(features: Floats, records: Floats) -> bool:
    """Whether `features` predict `records` in cross-validation. Both are adjusted for the covariates."""
    fold = np.arange(len(records)) % FOLD_COUNT
    predicted = np.empty(len(records))
    for is_held_out in (fold == number for number in range(FOLD_COUNT)):
        predicted[is_held_out] = features[is_held_out] @ fit_ridge(
            features[~is_held_out], records[~is_held_out], 1 + 1000 / len(records)
        )
    return compute_correlation(predicted, records) * len(records) ** 0.5 > MIN_Z


def fit_weights(features: Floats, names: list[str], design: Floats, burden: Floats | None) -> FeatureWeights:
    """`features` (samples, features) are adjusted for `design`. `burden` is a weighted count of records."""
    prior = _make_prior_weights(features, names, FIBROSIS_PRIOR)
    if burden is None and not prior.any():
        shape = _make_prior_weights(features, names, SYSTOLIC_DYSFUNCTION_PRIOR)
        return FeatureWeights(shape, shape, prior, "ejection_fraction")
    records = np.zeros(len(features)) if burden is None else compute_record_score(burden, design)
    if records @ features @ prior < 0:
        prior = -prior  # As after contrast, when scar shortens T1.
    is_tissue, is_geometry = (
        np.char.startswith(names, "t1_"),
        np.isin(names, ("cavity_radius", "wall_thickness")),
    )
    # Thin walls blur into blood and fat. With geometry held fixed, no T1 feature gains by showing that.
    geometry_adjusted = compute_residuals(features[:, is_geometry], features)
    tissue = prior
    shape = _fit_view_weights(features, features, ~is_tissue, records + features @ tissue)
    for _ in range(2):
        fitted = _fit_view_weights(features, geometry_adjusted, is_tissue, records + features @ shape)
        tissue = _scale_to_unit_variance(features, fitted + FIBROSIS_PRIOR_WEIGHT * prior)
        shape = _fit_view_weights(features, features, ~is_tissue, records + features @ tissue)
    overall = _scale_to_unit_variance(features, shape + tissue)
    if burden is None:
        return FeatureWeights(overall, shape, tissue, "t1")
    return FeatureWeights(
        _correct_weights(features, design, burden, overall, shape - tissue), shape, tissue, "diagnoses"
    )


def compute_record_score(burden: Floats, design: Floats) -> Floats:
    """The records as a score of unit variance. The square root limits the leverage of high counts."""
    return standardise_columns(compute_residuals(design, np.sqrt(burden)))


def _scale_to_unit_variance(features: Floats, weights: Floats) -> Floats:
    sd = (features @ weights).std()
    return weights / sd if sd > 1e-9 else np.zeros_like(weights)


def _make_prior_weights(features: Floats, names: list[str], weights: dict[str, float]) -> Floats:
    return _scale_to_unit_variance(features, np.array([weights.get(name, 0.0) for name in names]))


def _fit_view_weights(features: Floats, predictors: Floats, columns: Bools, target: Floats) -> Floats:
    weights = np.zeros(features.shape[1])
    weights[columns] = fit_ridge(predictors[:, columns], target, PENALTY + SMALL_SAMPLE_PENALTY / len(target))
    return _scale_to_unit_variance(features, weights)


def _correct_weights(
    features: Floats, design: Floats, burden: Floats, start: Floats, balance: Floats
) -> Floats:
    """One penalised Newton step from `start` in a log-linear model of the burden.

    The diagnosis rate is convex in severity. Ordinary least squares would favour features that are also
    convex over those that are linear in it.
    """
    counts = burden / burden.mean()
    predictors = np.column_stack([design, features @ start])
    slopes, means = fit_poisson(predictors, counts)
    if slopes[-1] <= 0:
        return start
    root = np.sqrt(means)[:, None]
    directions = np.column_stack([np.eye(features.shape[1]), balance])
    prior_sd = np.append(np.full(features.shape[1], FEATURE_SD), BALANCE_SD)
    pearson_residuals = (counts - means) / root[:, 0]
    candidates = compute_residuals(predictors * root, features @ directions * root)
    step = directions @ fit_ridge(
        candidates, pearson_residuals, pearson_residuals.var() / len(counts) / prior_sd**2
    )
    overlap = fit_least_squares(predictors * root, features @ step * root[:, 0])[-1]
    return _scale_to_unit_variance(features, (slopes[-1] - overlap) * start + step)
