"""Logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from evidence.errors import InputError
from evidence.stats.estimate import Estimate
from evidence.stats.regression import (
    Likelihood,
    maximise_likelihood,
    select_complete_rows,
    standardise_design,
)
from evidence.typing import Floats


@dataclass(frozen=True)
class LogisticFit:
    """`coefficients` are log odds ratios per unit of each column, with Wald tests."""

    coefficients: tuple[Estimate, ...]
    intercept: Estimate
    n: int
    cases: int
    deviance: float
    null_deviance: float


def fit_logistic(*, y: Floats, x: Floats, names: Sequence[str] | None = None) -> LogisticFit:
    """Fit `y` (samples,), coded 0 or 1, on an intercept and `x` (samples, columns).

    Rows with a missing value are dropped. `names` label the columns in an error message.
    """
    table = select_complete_rows(y, x)
    outcome = table[:, 0].copy()
    design = standardise_design(table[:, 1:], names)
    if not np.array_equal(np.unique(outcome), [0, 1]):
        raise InputError("A yes/no outcome must be coded 0 and 1, and both must occur among those analysed.")
    terms = np.vstack([np.ones(len(outcome)), design.x.T])

    def evaluate_likelihood(beta: Floats) -> Likelihood:
        log_odds = beta @ terms
        risk = special.expit(log_odds)
        weighted = terms * np.sqrt(risk * (1 - risk))
        value = outcome @ log_odds - np.logaddexp(0, log_odds).sum()
        return Likelihood(float(value), terms @ (outcome - risk), weighted @ weighted.T)

    start = np.zeros(len(terms))
    start[0] = special.logit(outcome.mean())
    beta, fitted, null = maximise_likelihood(evaluate_likelihood, start, ["the intercept", *design.names])
    covariance = np.linalg.inv(fitted.information)
    origin = np.r_[1, -design.mean / design.sd]
    return LogisticFit(
        coefficients=design.unscale_estimates(beta[1:], covariance[1:, 1:]),
        intercept=Estimate(float(origin @ beta), float(np.sqrt(origin @ covariance @ origin))),
        n=len(outcome),
        cases=int(outcome.sum()),
        deviance=-2 * fitted.value,
        null_deviance=-2 * null.value,
    )
