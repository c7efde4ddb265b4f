"""Names studies, units and effects the same way in every section and figure."""

from statistics import NormalDist

from cards.formatting import RATIO_NAMES, capitalise_first, format_interval, format_value
from evidence.results.common import Z_95, Estimate
from evidence.results.two_sample import ExposureStudy, OutcomeStudy, Study, StudyPair

METHOD_LABELS = {"wald_ratio": "Wald ratio", "ivw": "IVW", "correlated_ivw": "Correlated IVW"}
ESTIMATOR_LABELS = {
    "weighted_median": "Weighted median",
    "weighted_mode": "Weighted mode",
    "egger": "MR-Egger",
    "outlier_corrected": "IVW without outliers",
}


def is_biomarker_weighted(exposure: ExposureStudy) -> bool:
    return exposure.gene is not None and exposure.kind in ("biomarker", "metabolite")


def format_exposure_unit(exposure: ExposureStudy) -> str:
    """Return what an effect is per, such as `SD of PCSK9 protein`."""
    suffix = f" {exposure.kind}" if exposure.kind in ("protein", "expression") else ""
    has_suffix = exposure.kind in exposure.label.lower()
    return f"{exposure.unit or 'unit'} of {exposure.label}{'' if has_suffix else suffix}"


def format_outcome_unit(outcome: OutcomeStudy) -> str:
    return RATIO_NAMES.get(outcome.scale) or outcome.unit or "units"


def format_axis_label(studies: StudyPair) -> str:
    return (
        f"{capitalise_first(format_outcome_unit(studies.outcome))} per "
        f"{format_exposure_unit(studies.exposure)}"
    )


def format_effect(estimate: Estimate, outcome: OutcomeStudy, value: float | None = None) -> str:
    """Format `value`, by default the point estimate, such as `odds ratio 1.23` or `+0.31 SD`."""
    number = format_value(estimate, estimate.beta if value is None else value, signed=value is None)
    unit = format_outcome_unit(outcome)
    return f"{unit} {number}" if estimate.scale in RATIO_NAMES else f"{number} {unit}"


def format_estimate(estimate: Estimate, outcome: OutcomeStudy) -> str:
    return f"{format_effect(estimate, outcome)} (95% CI {format_interval(estimate)})"


def format_sample(study: Study) -> str:
    if isinstance(study, OutcomeStudy) and study.scale == "log_odds":
        cases = f"{study.case_count:,} cases" if study.case_count else "case count not given"
        return f"{cases}, n {study.n:,}" if study.n else cases
    return f"n {study.n:,}" if study.n else "n not given"


def format_study(study: Study) -> str:
    return f"{study.citation or study.file} ({format_sample(study)})"


def format_small_p(p: float) -> str:
    return "under 1e-300" if p < 1e-300 else f"{p:.2g}"


def compute_power(estimate: Estimate, effect: float) -> float:
    """Return the power of a two-sided 5% test with the standard error of `estimate` to detect `effect`."""
    shift, normal = effect / estimate.se, NormalDist()
    return normal.cdf(shift - Z_95) + normal.cdf(-shift - Z_95)
