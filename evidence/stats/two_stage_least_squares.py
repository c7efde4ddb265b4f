"""Two-stage least squares for one exposure, with the usual diagnostics."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.stats.estimate import Estimate, Statistic
from evidence.stats.regression import COLLINEARITY_TOLERANCE, select_complete_rows, standardise_design
from evidence.typing import Floats


@dataclass(frozen=True)
class TwoStageFit:
    """`effect` is in outcome units per exposure unit, and is tested against t."""

    effect: Estimate
    n: int
    residual_sd: float
    first_stage_f: Statistic  # the partial F of the instruments
    wu_hausman: Statistic  # does ordinary least squares give another answer?
    sargan: Statistic | None  # do the instruments disagree? Needs two


def fit_two_stage(
    *,
    outcome: Floats,
    exposure: Floats,
    instruments: Floats,
    covariates: Floats | None = None,
    robust: bool = False,
    covariate_names: Sequence[str] | None = None,
) -> TwoStageFit:
    """Estimate the effect of `exposure` on `outcome` (samples,) with `instruments` (samples, variants).

    An intercept and `covariates` (samples, columns) enter both stages. Rows with a missing value are dropped
    from both. `robust` uses HC0 standard errors, in the first-stage F and Wu-Hausman too.
    """
    covariates = np.empty((len(outcome), 0)) if covariates is None else covariates
    y, x, z, df = _remove_covariates(outcome, exposure, instruments, covariates, covariate_names)
    count = z.shape[1]

    first, first_covariance = _fit_least_squares(z, x, df - count, robust)
    predicted = z @ first
    if predicted @ predicted < COLLINEARITY_TOLERANCE**2 * (x @ x):
        raise InputError("The instruments do not predict the exposure at all. Choose other instruments.")
    beta = (predicted @ y) / (predicted @ predicted)
    residual = y - beta * x
    variance = _estimate_covariance(predicted[:, None], residual, df - 1, robust).item()

    control, control_covariance = _fit_least_squares(np.column_stack([x, predicted]), y, df - 2, robust)
    return TwoStageFit(
        effect=Estimate(float(beta), float(np.sqrt(variance)), df - 1),
        n=len(y),
        residual_sd=float(np.sqrt(residual @ residual / (df - 1))),
        first_stage_f=Statistic.from_f(
            first @ np.linalg.solve(first_covariance, first) / count, count, df - count
        ),
        wu_hausman=Statistic.from_f(control[1] ** 2 / control_covariance[1, 1], 1, df - 2),
        sargan=_run_sargan_test(z, residual) if count > 1 else None,
    )


def _remove_covariates(
    outcome: Floats, exposure: Floats, instruments: Floats, covariates: Floats, names: Sequence[str] | None
) -> tuple[Floats, Floats, Floats, int]:
    """The outcome, exposure and instruments as residuals, and the degrees of freedom that are left.

    By the Frisch-Waugh-Lovell theorem, fits on these have the coefficients and residuals of the full ones.
    """
    table = select_complete_rows(covariates, instruments, exposure, outcome)
    width = 1 if covariates.ndim == 1 else covariates.shape[1]
    labels = [
        *(names or (f"Covariate {number + 1}" for number in range(width))),
        *(f"Instrument {number + 1}" for number in range(table.shape[1] - width - 2)),
        "The exposure",
        "The outcome",
    ]
    design = standardise_design(table, labels)
    adjusters, rest = design.x[:, :width], design.x[:, width:]
    residuals = (rest - adjusters @ np.linalg.solve(adjusters.T @ adjusters, adjusters.T @ rest)) * design.sd[
        width:
    ]
    return residuals[:, -1], residuals[:, -2], residuals[:, :-2], len(table) - width - 1


def _fit_least_squares(x: Floats, y: Floats, df: int, robust: bool) -> tuple[Floats, Floats]:
    beta = np.linalg.solve(x.T @ x, x.T @ y)
    return beta, _estimate_covariance(x, y - x @ beta, df, robust)


def _estimate_covariance(x: Floats, residual: Floats, df: int, robust: bool) -> Floats:
    bread = np.linalg.inv(x.T @ x)
    if not robust:
        return bread * (residual @ residual / df)
    scores = x * residual[:, None]
    return bread @ (scores.T @ scores) @ bread


def _run_sargan_test(z: Floats, residual: Floats) -> Statistic:
    moments = z.T @ residual
    explained = moments @ np.linalg.solve(z.T @ z, moments) / (residual @ residual)
    return Statistic.from_chi_squared(len(residual) * float(explained), z.shape[1] - 1)
