"""Formats numbers, estimates and lists for a card."""

import math
from collections.abc import Sequence

from evidence.results import Cohort, Estimate, compute_neg_log10_p

RATIO_NAMES = {"log_odds": "odds ratio", "log_hazard": "hazard ratio"}
NEGATED_PREFIX = "fall in "
"""Starts the recorded label of a continuous outcome that was negated so that higher is worse."""


def format_list(names: Sequence[str], conjunction: str = "and", max_items: int = 12) -> str:
    if len(names) > max_items:
        return f"{', '.join(names[:max_items])} {conjunction} {len(names) - max_items} more"
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_dollars(amount: int) -> str:
    return f"${amount:,}"


def format_probability(value: float) -> str:
    """Format `value` to two decimals, never rounding to 0 or 1."""
    return "over 0.99" if value > 0.99 else "under 0.01" if value < 0.01 else f"{value:.2f}"


def format_p_value(z: float) -> str:
    """Format the two-sided p-value of `z`, in log space so that it cannot underflow."""
    exponent = compute_neg_log10_p(z)
    if exponent < 3:
        return f"{10**-exponent:.2g}"
    power = math.ceil(exponent)
    mantissa = round(10 ** (power - exponent), 1)
    return f"1.0e-{power - 1}" if mantissa == 10 else f"{mantissa}e-{power}"


def format_value(estimate: Estimate, value: float, signed: bool = False) -> str:
    """Format `value` with enough decimals to show `estimate.se`. Log ratios are exponentiated."""
    decimals = max(2, min(6, -math.floor(math.log10(2 * estimate.se))))
    if estimate.scale in RATIO_NAMES:
        return f"{math.exp(min(value, 50)):.{decimals}f}"
    return f"{value:{'+' if signed else ''}z.{decimals}f}"


def format_interval(estimate: Estimate) -> str:
    return f"{format_value(estimate, estimate.ci_low)} to {format_value(estimate, estimate.ci_high)}"


def format_effect(estimate: Estimate, cohort: Cohort) -> str:
    """Format the point estimate, such as `+0.31 SD` or `odds ratio 1.35`."""
    value = format_value(estimate, estimate.beta, signed=True)
    if estimate.scale in RATIO_NAMES:
        return f"{RATIO_NAMES[estimate.scale]} {value}"
    return f"{value} {get_unit(estimate, cohort)}"


def get_unit(estimate: Estimate, cohort: Cohort) -> str:
    return "SD" if estimate.scale == "sd" else cohort.outcomes[estimate.outcome].unit or "units"


def format_estimate(estimate: Estimate, cohort: Cohort) -> str:
    return f"{format_effect(estimate, cohort)} ({format_interval(estimate)})"


def to_natural_direction(estimate: Estimate, cohort: Cohort) -> tuple[str, Estimate]:
    """Return the outcome's label and `estimate`, turning "fall in eGFR +0.10" into "eGFR -0.10"."""
    outcome = cohort.outcomes.get(estimate.outcome)
    label = outcome.label if outcome else estimate.outcome
    if estimate.scale in RATIO_NAMES or not label.startswith(NEGATED_PREFIX):
        return label, estimate
    return label.removeprefix(NEGATED_PREFIX), estimate.model_copy(update={"beta": -estimate.beta})


def capitalise_first(text: str) -> str:
    """Unlike `str.capitalize`, preserves acronyms such as "MRI", and names such as "eGFR"."""
    if text[1:2].isupper():
        return text
    return text[:1].upper() + text[1:]
