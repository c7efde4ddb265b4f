"""Estimate status and classification: pure functions of recorded results."""

from cards.classifiers.experiment import apply_experiments
from cards.classifiers.metabolite import classify_metabolite
from cards.classifiers.one_sample import classify_protein
from cards.classifiers.predicates import CHECKS, ClassifierInputs, get_missing_checks, is_usable_instrument
from cards.formatting import format_list
from cards.model import Classification, EstimateStatus
from cards.run_results import RunResults


def get_estimate_status(results: RunResults) -> EstimateStatus:
    """Return whether an MR estimate exists. This ignores colocalisation and does not imply causality."""
    if results.instrument is None or not is_usable_instrument(results.instrument):
        return EstimateStatus(state="C", rule="no_usable_instrument", read=("instrument",))
    if results.effect is None or results.effect.mr is None:
        return EstimateStatus(state="B", rule="no_estimate", read=("instrument", "effect"))
    return EstimateStatus(state="A", rule="estimate_exists", read=("instrument", "effect"))


def classify_before_experiments(results: RunResults) -> Classification:
    """Classify the exposure from cohort data alone."""
    if results.question.kind == "metabolite":
        return classify_metabolite(results)
    if inputs := ClassifierInputs.from_results(results):
        return classify_protein(inputs)
    reason = f"No verdict is possible after a failed check: {format_list(get_missing_checks(results))}."
    return Classification(verdict="insufficient", rule="failed_check", reason=reason, read=CHECKS)


def classify_target(results: RunResults) -> Classification:
    """Classify the exposure from cohort data and the account's completed experiments."""
    return apply_experiments(results, classify_before_experiments(results))
