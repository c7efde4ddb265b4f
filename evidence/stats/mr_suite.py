"""Every univariable MR estimator that a set of instruments allows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.stats import mr
from evidence.stats.estimate import Estimate
from evidence.typing import Bools, Floats


@dataclass(frozen=True)
class MrSuite:
    """An estimator that the instruments do not allow is None, and `not_testable` gives the reason by name.

    `is_outlier` (variants,) flags departures from the weighted median, and `outlier_corrected` is IVW
    without those variants.
    """

    ivw: mr.WeightedFit
    egger: mr.WeightedFit | None
    weighted_median: Estimate | None
    weighted_mode: Estimate | None
    leave_one_out: tuple[Estimate, ...] | None
    is_outlier: Bools
    outlier_corrected: Estimate | None
    not_testable: dict[str, str]


def run_mr_suite(
    *,
    bx: Floats,
    se_x: Floats,
    by: Floats,
    se_y: Floats,
    ld: Floats | None = None,
    model: mr.Model = "random",
) -> MrSuite:
    """Run the estimators on effects (variants,) that share effect alleles.

    `ld` (variants, variants) holds signed correlations, or is None for independent variants.
    """
    not_testable: dict[str, str] = {}

    def run_estimator[T](name: str, estimator: Callable[..., T], **arguments: Floats | None) -> T | None:
        try:
            return estimator(bx=bx, by=by, se_y=se_y, **arguments)
        except InputError as reason:
            not_testable[name] = str(reason)
            return None

    ivw = mr.estimate_ivw(bx=bx, by=by, se_y=se_y, ld=ld, model=model)
    egger = run_estimator("egger", mr.estimate_egger, ld=ld)
    median = mode = outlier_corrected = None
    if ld is None:
        median = run_estimator("weighted_median", mr.estimate_weighted_median, se_x=se_x)
        mode = run_estimator("weighted_mode", mr.estimate_weighted_mode, se_x=se_x)
    else:
        not_testable["weighted_median"] = "The weighted median needs independent instruments."
        not_testable["weighted_mode"] = "The weighted mode needs independent instruments."
    is_outlier = np.zeros(len(bx), dtype=bool)
    if median:
        is_outlier = mr.find_outliers(bx=bx, by=by, se_x=se_x, se_y=se_y, effect=median.beta)
    if is_outlier.any() and np.count_nonzero(bx[~is_outlier]) >= mr.MIN_ROBUST_INSTRUMENTS:
        outlier_corrected = mr.estimate_ivw(
            bx=bx[~is_outlier], by=by[~is_outlier], se_y=se_y[~is_outlier]
        ).effect
    leave_one_out = run_estimator("leave_one_out", mr.estimate_leave_one_out, ld=ld)
    return MrSuite(ivw, egger, median, mode, leave_one_out, is_outlier, outlier_corrected, not_testable)
