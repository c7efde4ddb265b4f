"""Classifies a metabolite. One variant cannot separate a causal metabolite from a marker of a protein."""

from typing import Any

from cards.classifiers.predicates import is_usable_instrument
from cards.classifiers.robust_mr import assess_sensitivity
from cards.classifiers.smallest_effect import classify_null_estimate, standardise_estimate
from cards.classifiers.thresholds import FOLLOW_UP_Z_THRESHOLD, HETEROGENEITY_P
from cards.formatting import format_list
from cards.model import Classification, Verdict
from cards.run_results import RunResults

REQUIRED_TOOLS = ("instrument", "effect", "sensitivity", "nomination")
MIN_LOCUS_COUNT = 3
"""Fewer independent loci cannot exclude that one protein explains the association."""


def classify_metabolite(results: RunResults) -> Classification:
    if any(tool in results.failures for tool in REQUIRED_TOOLS) or not (
        results.instrument and results.effect and results.nomination
    ):
        return _make_classification("insufficient", "failed_check", "A check that the verdict needs failed.")
    mr = results.effect.mr
    if mr is None or not is_usable_instrument(results.instrument):
        reason = "It has no usable instrument, so MR cannot test it."
        return _make_classification("insufficient", "weak_instrument", reason)
    if effect := _find_robust_effect(results):
        direction = "inhibit" if effect > 0 else "activate"
        reason = "Several independent loci agree that it affects the disease, in sensitivity analyses too."
        return _make_classification(
            "driver", "many_loci_agree", reason, direction=direction, alignment="unknown"
        )
    if abs(mr.z) < FOLLOW_UP_Z_THRESHOLD:
        estimate = standardise_estimate(mr, results.cohort)
        return _make_classification(*classify_null_estimate(estimate, results.cohort))
    candidates = (
        format_list([nominee.protein for nominee in results.nomination.nominees], "or")
        or "whatever its variant acts on"
    )
    reason = f"Its variant is associated with the disease, but it may only be a marker of {candidates}."
    return _make_classification(
        "insufficient", "possible_bystander", reason, leading_alternative="pleiotropy"
    )


def _find_robust_effect(results: RunResults) -> float | None:
    """Return the effect on which the loci agree. Cochran's Q counts only without robust estimators."""
    check, nomination = results.sensitivity, results.nomination
    if not (
        check and check.ivw and check.steiger_correct and nomination and nomination.loci >= MIN_LOCUS_COUNT
    ):
        return None
    if (agreement := assess_sensitivity(check)) and check.weighted_median:
        is_robust = agreement == "agree" and abs(check.weighted_median.z) >= FOLLOW_UP_Z_THRESHOLD
        return check.weighted_median.beta if is_robust else None
    is_robust = (check.q_p or 0) >= HETEROGENEITY_P and all(
        abs(estimate.z) >= FOLLOW_UP_Z_THRESHOLD for estimate in (check.ivw, *check.leave_one_out.values())
    )
    return check.ivw.beta if is_robust else None


def _make_classification(verdict: Verdict, rule: str, reason: str, **fields: Any) -> Classification:
    return Classification(verdict=verdict, rule=rule, reason=reason, read=REQUIRED_TOOLS, **fields)
