"""Colocalisation by approximate Bayes factors (Giambartolomei et al. 2014).

The hypotheses are H0: neither trait has a causal variant in the region; H1, H2: only the first, or only the
second has; H3: each has its own; H4: they share one. Assumes at most one causal variant for each trait, and
that it is among those given. `evidence.stats.susie` lifts the first assumption.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evidence.errors import InputError
from evidence.typing import Floats

# The prior SD of a true effect: in SD of a quantitative trait, and in log odds.
QUANTITATIVE_PRIOR_SD = 0.15
CASE_CONTROL_PRIOR_SD = 0.2
SENSITIVITY_POINTS = 41


@dataclass(frozen=True)
class Priors:
    """The probability that a variant is causal for the first trait only, the second only, and both."""

    p1: float = 1e-4
    p2: float = 1e-4
    p12: float = 1e-5

    def __post_init__(self) -> None:
        if not (min(self.p1, self.p2, self.p12) > 0 and self.p1 + self.p2 + self.p12 < 1):
            raise InputError("The priors p1, p2 and p12 must be positive and sum to less than 1.")

    def adjust_for_variant_count(self, variant_count: int) -> Priors:
        """Lower each prior that would expect a causal variant or more in the region, as R's coloc does."""
        return Priors(
            *(1 / (variant_count + 1) if p * variant_count >= 1 else p for p in (self.p1, self.p2, self.p12))
        )

    @property
    def log_weights(self) -> Floats:
        """Of one configuration of causal variants under each of H0 to H4."""
        p1, p2, p12 = np.log([self.p1, self.p2, self.p12])
        return np.array([0, p1, p2, p1 + p2, p12])


DEFAULT_PRIORS = Priors()


@dataclass(frozen=True)
class Colocalisation:
    """Posterior probabilities. `shared` (variants,) is the posterior over the shared variant, given H4."""

    h0: float
    h1: float
    h2: float
    h3: float
    h4: float
    shared: Floats


@dataclass(frozen=True)
class Sensitivity:
    """H4 over a grid of p12, and the range of p12 in which it stays on the same side of `threshold`."""

    p12: tuple[float, ...]
    h4: tuple[float, ...]
    threshold: float
    colocalised: bool
    holds_from: float
    holds_to: float


def compute_log_bayes_factors(*, beta: Floats, se: Floats, prior_sd: Floats | float) -> Floats:
    """Wakefield's log Bayes factor for each effect, elementwise. `prior_sd` is in the units of `beta`."""
    if not (np.isfinite(beta).all() and np.isfinite(se).all() and (se > 0).all()):
        raise InputError(
            "Colocalisation needs finite effects and positive standard errors for every variant."
        )
    ratio = (prior_sd / se) ** 2
    return ((beta / se) ** 2 * ratio / (1 + ratio) - np.log1p(ratio)) / 2


def compute_posteriors(first: Floats, second: Floats, priors: Priors = DEFAULT_PRIORS) -> Floats:
    """H0 to H4, shaped (..., 5), from log Bayes factors (..., variants) whose leading axes broadcast.

    Pad regions of unequal length with -inf in both traits.
    """
    return special.softmax(_compute_log_evidence(first, second) + priors.log_weights, axis=-1)


def colocalise_traits(first: Floats, second: Floats, priors: Priors = DEFAULT_PRIORS) -> Colocalisation:
    """One region, from the two traits' log Bayes factors (variants,)."""
    h0, h1, h2, h3, h4 = compute_posteriors(first, second, priors).tolist()
    return Colocalisation(h0, h1, h2, h3, h4, shared=special.softmax(first + second))


def compute_prior_sensitivity(
    first: Floats, second: Floats, priors: Priors = DEFAULT_PRIORS, threshold: float = 0.8
) -> Sensitivity:
    """Vary p12 from p1 x p2 (unrelated traits) to the lesser of p1 and p2, or to p12 if that is outside."""
    low = min(priors.p1 * priors.p2, priors.p12)
    high = max(min(priors.p1, priors.p2), priors.p12)
    grid = np.geomspace(low, high, SENSITIVITY_POINTS)
    # The odds of H4 are proportional to p12, so they cross the threshold once, at a point known exactly.
    weighted = _compute_log_evidence(first, second) + priors.log_weights
    log_odds = weighted[4] - _sum_logs(weighted[:4])
    log_crossing = np.log(priors.p12) + special.logit(threshold) - log_odds
    crossing = float(np.exp(np.clip(log_crossing, np.log(low), np.log(high))))
    colocalised = bool(log_odds >= special.logit(threshold))
    return Sensitivity(
        p12=tuple(grid.tolist()),
        h4=tuple(special.expit(log_odds + np.log(grid / priors.p12)).tolist()),
        threshold=threshold,
        colocalised=colocalised,
        holds_from=crossing if colocalised else low,
        holds_to=high if colocalised else crossing,
    )


def estimate_trait_sd(*, se: Floats, frequency: Floats, n: Floats | float) -> float:
    """A quantitative trait's SD, from the relation se² = SD² / (2 n f (1 - f))."""
    precision = se**-2.0
    return float(np.sqrt(precision @ (2 * n * frequency * (1 - frequency)) / (precision @ precision)))


def _compute_log_evidence(first: Floats, second: Floats) -> Floats:
    """The log of the Bayes factors summed over each hypothesis's configurations, shaped (..., 5)."""
    one, two = _sum_logs(first), _sum_logs(second)
    same = _sum_logs(first + second)
    with np.errstate(divide="ignore"):  # H3 is impossible with one variant
        different = one + two + np.log(-np.expm1(np.minimum(same - one - two, 0)))
    return np.stack(np.broadcast_arrays(0.0, one, two, different, same), axis=-1)


def _sum_logs(values: Floats) -> Floats:
    """Log-sum-exp over the last axis. SciPy's takes ten times as long at the size of one locus."""
    peak = values.max(axis=-1, keepdims=True)
    scaled = np.exp(values - peak)
    return peak[..., 0] + np.log(scaled.sum(axis=-1))
