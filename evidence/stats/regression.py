"""What the models of individual-level data share: complete rows, a full-rank design, and Newton's method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.stats.estimate import Estimate
from evidence.typing import Floats

# A column is redundant when the ones before it leave less than this fraction of its variance.
COLLINEARITY_TOLERANCE = 1e-10
# Newton's method takes under ten steps to a finite maximum. Towards an infinite one it moves about one
# log-odds a step, and must be stopped before rounding flattens the likelihood at about 36.
MAX_STEPS = 25
MAX_HALVINGS = 30
# In SD of a column. Convergence is quadratic, so this last step leaves an error near its square.
CONVERGED_STEP = 1e-7


@dataclass(frozen=True)
class Likelihood:
    """A log-likelihood with its gradient and its information (the negative Hessian) at one point."""

    value: float
    score: Floats
    information: Floats


@dataclass(frozen=True)
class Design:
    """Columns with mean 0 and SD 1, of full rank, with what is needed to undo the scaling."""

    x: Floats
    mean: Floats
    sd: Floats
    names: Sequence[str]

    def unscale_estimates(self, beta: Floats, covariance: Floats) -> tuple[Estimate, ...]:
        """Coefficients of the scaled columns, per unit of the original ones."""
        se = np.sqrt(np.diag(covariance))
        return tuple(Estimate(float(b), float(s)) for b, s in zip(beta / self.sd, se / self.sd, strict=True))


def select_complete_rows(*arrays: Floats) -> Floats:
    """The arrays side by side as float64, without the rows that hold a missing or infinite value."""
    table = np.column_stack(arrays).astype(float, copy=False)
    complete = np.isfinite(table).all(axis=1)
    return table if complete.all() else table[complete]


def standardise_design(x: Floats, names: Sequence[str] | None = None) -> Design:
    """Scale `x` (samples, columns). A constant or collinear column raises InputError."""
    sample_count, width = x.shape
    names = names or [f"column {number + 1}" for number in range(width)]
    if sample_count <= width + 1:
        raise InputError(
            f"Too few participants have complete data to fit {width} terms. Use fewer covariates."
        )
    scaled = np.array(x, order="F")
    if (constant := np.ptp(scaled, axis=0) == 0).any():
        raise InputError(f"{names[int(constant.argmax())]} is the same for everyone analysed. Leave it out.")
    mean = scaled.mean(axis=0)
    scaled -= mean
    gram = scaled.T @ scaled / sample_count
    sd = np.sqrt(np.diag(gram))
    if (column := find_redundant_column(gram)) is not None:
        raise InputError(f"{names[column]} is collinear with the terms before it. Leave it out.")
    scaled /= sd
    return Design(scaled, mean, sd, names)


def find_redundant_column(gram: Floats) -> int | None:
    """The first column of X that the earlier ones determine, given X'X."""
    remaining = gram.copy()
    for column in range(len(gram)):
        pivot = remaining[column, column]
        if pivot <= COLLINEARITY_TOLERANCE * gram[column, column]:
            return column
        remaining -= np.outer(remaining[column], remaining[column] / pivot)
    return None


def maximise_likelihood(
    likelihood: Callable[[Floats], Likelihood], start: Floats, names: Sequence[str]
) -> tuple[Floats, Likelihood, Likelihood]:
    """Newton's method with step halving. Returns the maximum, and the likelihood there and at `start`."""
    beta, step = start, np.zeros_like(start)
    current = initial = likelihood(start)
    for _ in range(MAX_STEPS):
        if find_redundant_column(current.information) is not None:
            break
        step = np.linalg.solve(current.information, current.score)
        if np.abs(step).max() < CONVERGED_STEP:
            return beta + step, current, initial
        if (ascent := _search_line(likelihood, beta, step, current.value)) is None:
            break
        beta, current = ascent
    # The last term among equals, so that a column is reported before the intercept.
    diverging_term = names[len(step) - 1 - int(np.abs(step[::-1]).round(3).argmax())]
    raise InputError(
        f"The model has no finite estimate: {diverging_term} separates cases from controls, "
        "or too few have the outcome. Leave that term out, or merge its rare levels."
    )


def _search_line(
    likelihood: Callable[[Floats], Likelihood], beta: Floats, step: Floats, value: float
) -> tuple[Floats, Likelihood] | None:
    rounding = 1e-11 * (1 + abs(value))
    for halvings in range(MAX_HALVINGS):
        proposal = beta + step / 2**halvings
        with np.errstate(all="ignore"):  # an overshoot may overflow, and is then halved
            reached = likelihood(proposal)
        if np.isfinite(reached.information).all() and value - rounding <= reached.value < np.inf:
            return proposal, reached
    return None
