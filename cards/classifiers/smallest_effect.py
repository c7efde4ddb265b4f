"""The smallest effect of interest on a cohort's primary outcome."""

import math

from cards.model import Verdict
from evidence.results import Z_95, Cohort, Estimate
from evidence.results.common import SMALLEST_EFFECT_SD, SMALLEST_ODDS_RATIO

LIABILITY_SD = math.pi / math.sqrt(3)
"""The SD of the standard logistic distribution, in log odds."""
MAX_NULL_MARGIN_RATIO = 4
"""A null result is uninformative if its 95% CI half-width is this many smallest effects of interest."""


def get_smallest_effect_sd(cohort: Cohort) -> float:
    """Return it in SD of the outcome or, for an event, of its liability."""
    if cohort.outcomes[cohort.primary].events:
        return math.log(cohort.smallest_effect or SMALLEST_ODDS_RATIO) / LIABILITY_SD
    return cohort.smallest_effect or SMALLEST_EFFECT_SD


def get_largest_effect(estimate: Estimate) -> float:
    """Return the largest magnitude within the 95% CI."""
    return max(-estimate.ci_low, estimate.ci_high)


def standardise_estimate(estimate: Estimate, cohort: Cohort) -> Estimate:
    """Convert `estimate` to SD. Without `cohort.outcome_sd`, natural units are left as they are."""
    outcome_sd = cohort.outcome_sd or (LIABILITY_SD if cohort.outcomes[cohort.primary].events else 1)
    return estimate.model_copy(
        update={"beta": estimate.beta / outcome_sd, "se": estimate.se / outcome_sd, "scale": "sd"}
    )


def classify_null_estimate(estimate_sd: Estimate, cohort: Cohort) -> tuple[Verdict, str, str]:
    """Return the verdict, rule and reason for an MR estimate, in SD, that is not significant."""
    smallest = get_smallest_effect_sd(cohort)
    if get_largest_effect(estimate_sd) < smallest:
        reason = "MR shows no effect, and its interval excludes the smallest effect of interest."
        return "no_support", "smallest_effect_excluded", reason
    if Z_95 * estimate_sd.se > MAX_NULL_MARGIN_RATIO * smallest:
        return "insufficient", "too_little_power", "MR is underpowered to exclude an effect."
    reason = "MR does not establish an effect, but its interval allows the smallest effect of interest."
    return "no_support", "no_signal", reason
