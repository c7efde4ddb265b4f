"""Detects assays whose scale or level differs between centres."""

from dataclasses import dataclass

import numpy as np

from evidence.typing import Bools, Floats, Ints

MIN_CENTRE_SAMPLES = 30
MIN_SCALE_RATIO = 1.4
MIN_LEVEL_GAP = 1.0
"""In SD. Batch effects are smaller than this, and a change of units is larger."""
MIN_OUTLIER_Z = 8.0
"""In robust SDs across assays, so that a cohort with large batch effects is not flagged throughout."""


@dataclass(frozen=True)
class CentreDifferences:
    """Per molecule: the largest centre SD over the smallest, and the range of means in within-centre SD.

    NaN with fewer than two centres.
    """

    scale_ratio: Floats
    level_gap: Floats


def compare_centres(values: Floats, centre: Ints) -> CentreDifferences:
    """`values` is (molecules, samples), approximately centred, with NaN for missing."""
    membership = (centre[:, None] == np.arange(centre.max() + 1)).astype(np.float32)
    is_present = ~np.isnan(values)
    filled = np.where(is_present, values, np.float32(0))
    n = (is_present.astype(np.float32) @ membership).astype(float)
    mean = filled @ membership / np.maximum(n, 1)
    variance = np.maximum(np.square(filled) @ membership / np.maximum(n, 1) - mean**2, 1e-12)
    is_included = n >= MIN_CENTRE_SAMPLES

    def compute_range(by_centre: Floats) -> Floats:
        value_range = by_centre.max(axis=1, where=is_included, initial=-np.inf) - by_centre.min(
            axis=1, where=is_included, initial=np.inf
        )
        return np.where(is_included.sum(axis=1) > 1, value_range, np.nan)

    within_sd = np.sqrt((variance * n).sum(axis=1) / np.maximum(n.sum(axis=1), 1))
    return CentreDifferences(
        np.exp(compute_range(np.log(variance) / 2)), compute_range(mean) / np.maximum(within_sd, 1e-6)
    )


def flag_mixed_units(centres: CentreDifferences) -> Bools:
    return _flag_outliers(np.log(centres.scale_ratio), np.log(MIN_SCALE_RATIO)) | _flag_outliers(
        centres.level_gap, MIN_LEVEL_GAP
    )


def _flag_outliers(values: Floats, min_threshold: float) -> Bools:
    if not (finite := values[np.isfinite(values)]).size:
        return np.zeros(len(values), bool)
    median = np.median(finite)
    threshold = float(median + MIN_OUTLIER_Z * 1.4826 * np.median(np.abs(finite - median)))
    return values > max(min_threshold, threshold)
