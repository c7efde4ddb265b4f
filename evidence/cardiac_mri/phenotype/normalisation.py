"""Rank normalisation of scan features, and the nuisance covariates that are regressed out of them."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from evidence.cardiac_mri.phenotype.regression import compute_residuals, standardise_columns
from evidence.typing import Floats, Ints

MIN_CENTRE_SCANS = 20
"""Centres with fewer scans are pooled for ranking."""
ATHLETIC_QUANTILES = (0.8, 0.9, 0.96)
"""Only intense exercise remodels a heart, so exercise also enters as indicators above these quantiles."""


def compute_normal_scores(values: Floats, centre: Ints) -> Floats:
    """Each column of (scans, features) as the normal quantile of its rank within the centre; 0 where missing.

    That removes each scanner's zoom, units and offset, and bounds the leverage of a bad contour. It also
    linearises a feature, such as scar, that is convex in severity.
    """
    group = np.where(np.bincount(centre)[centre] >= MIN_CENTRE_SCANS, centre, -1)
    grouped = pd.DataFrame(values.round(9)).groupby(group)
    return np.nan_to_num(ndtri((grouped.rank() / (grouped.transform("count") + 1)).to_numpy()))


def encode_centres(centre: Ints) -> Floats:
    return np.eye(centre.max() + 1)[centre]


def encode_exercise_levels(exercise: Floats | None, sample_count: int) -> Floats:
    """Indicators (samples, quantiles) of `exercise` above `ATHLETIC_QUANTILES`."""
    if exercise is None or not np.isfinite(exercise).any():
        return np.empty((sample_count, 0))
    return (exercise[:, None] > np.nanquantile(exercise, ATHLETIC_QUANTILES)).astype(float)


def demean_within_centre(design: Floats, centre: Ints) -> Floats:
    """The columns of `design` minus their centre's mean, scaled. The intercept and the centres drop out."""
    columns = compute_residuals(encode_centres(centre), standardise_columns(design.astype(float)))
    return standardise_columns(columns[:, columns.std(axis=0) > 1e-6])
