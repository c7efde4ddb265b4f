"""Whether estimators that make different assumptions about pleiotropy agree. Heterogeneity is not read."""

from typing import Literal

from evidence.results import Estimate, Sensitivity

NOMINAL_P = 0.05
SIGNIFICANT_P = 0.01
"""A causal verdict needs more than nominal significance, since people ask about many pairs."""
ROBUST_ONLY_P = 0.001
"""For the weighted median, where an outlier has widened the random-effects IVW interval."""
MIN_EFFECT_RATIO = 0.4
"""A robust estimate under this fraction of the IVW one suggests that pleiotropy makes most of the latter."""

type Agreement = Literal["agree", "disagree", "suggestive", "null"]


def assess_agreement(
    *,
    ivw: Estimate,
    weighted_median: Estimate,
    weighted_mode: Estimate,
    egger: Estimate | None,
    egger_intercept: Estimate | None,
) -> Agreement:
    """Compare estimates of one effect from at least three independent instruments."""
    if min(ivw.p, weighted_median.p) >= NOMINAL_P:
        return "null"

    def is_concordant(estimate: Estimate, reference: Estimate) -> bool:
        return reference.beta != 0 and estimate.beta / reference.beta >= MIN_EFFECT_RATIO

    is_robustly_significant = weighted_median.p < ROBUST_ONLY_P and weighted_mode.p < SIGNIFICANT_P
    if is_robustly_significant and is_concordant(weighted_mode, weighted_median):
        reference = weighted_median
        is_supported = ivw.beta * weighted_median.beta > 0
    elif ivw.p < SIGNIFICANT_P:
        reference = ivw
        # The mode and MR-Egger are both imprecise, so one of the two is enough.
        is_supported = (
            weighted_median.p < NOMINAL_P
            and is_concordant(weighted_median, ivw)
            and any(estimate and is_concordant(estimate, ivw) for estimate in (weighted_mode, egger))
        )
    else:
        return "suggestive"
    if egger and egger_intercept and egger_intercept.p < NOMINAL_P and not is_concordant(egger, reference):
        return "disagree"
    return "agree" if is_supported else "disagree"


def assess_sensitivity(check: Sensitivity) -> Agreement | None:
    """Compare a cohort's estimators. Return None if too few variants were independent."""
    if not (check.ivw and check.weighted_median and check.weighted_mode):
        return None
    return assess_agreement(
        ivw=check.ivw,
        weighted_median=check.weighted_median,
        weighted_mode=check.weighted_mode,
        egger=check.egger,
        egger_intercept=check.egger_intercept,
    )
