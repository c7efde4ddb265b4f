"""Cox's proportional-hazards model for right-censored times."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evidence.errors import InputError
from evidence.stats.estimate import Estimate, Statistic
from evidence.stats.regression import (
    Likelihood,
    maximise_likelihood,
    select_complete_rows,
    standardise_design,
)
from evidence.typing import Bools, Floats

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class CoxFit:
    """`coefficients` are log hazard ratios per unit of each column, with Wald tests."""

    coefficients: tuple[Estimate, ...]
    n: int
    events: int
    log_likelihood: float
    null_log_likelihood: float
    score_test: Statistic


def fit_cox(
    *, time: Floats, event: Floats, x: Floats, ties: Ties = "efron", names: Sequence[str] | None = None
) -> CoxFit:
    """Fit `time` and `event` (samples,), 1 for an event and 0 if censored, on `x` (samples, columns).

    Rows with a missing value are dropped. `names` label the columns in an error message.
    """
    table = select_complete_rows(time, event, x)
    table = table[np.argsort(-table[:, 0])]
    design = standardise_design(table[:, 2:], names)
    had_event = table[:, 1] == 1
    if not had_event.any() or table[~had_event, 1].any():
        raise InputError("Events must be coded 1 and censoring 0, with some event among those analysed.")
    likelihood = _PartialLikelihood(table[:, 0], had_event, design.x.T, ties)
    beta, fitted, null = maximise_likelihood(likelihood, np.zeros(len(design.sd)), design.names)
    score = float(null.score @ np.linalg.solve(null.information, null.score))
    return CoxFit(
        coefficients=design.unscale_estimates(beta, np.linalg.inv(fitted.information)),
        n=len(table),
        events=int(had_event.sum()),
        log_likelihood=fitted.value,
        null_log_likelihood=null.value,
        score_test=Statistic.from_chi_squared(score, len(beta)),
    )


class _PartialLikelihood:
    """For participants sorted latest first, so that every risk set is a prefix. `x` is (columns, samples)."""

    def __init__(self, time: Floats, had_event: Bools, x: Floats, ties: Ties) -> None:
        self.x = x
        self.events = np.flatnonzero(had_event)
        event_times, self.first_tied, self.tie, tied = np.unique(
            -time[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        self.last_at_risk = (np.searchsorted(-time, event_times, side="right") - 1)[self.tie]
        # Efron lets the k-th of d tied events see only 1 - k / d of the participants who are tied with it.
        rank = np.arange(len(self.events)) - self.first_tied[self.tie]
        self.tied_fraction = rank / tied[self.tie] if ties == "efron" else np.zeros(len(rank))

    def __call__(self, beta: Floats) -> Likelihood:
        log_hazard = beta @ self.x
        log_hazard -= log_hazard.max()
        hazard = np.exp(log_hazard)
        total = self._sum_at_risk(hazard)
        mean = self._sum_at_risk(self.x * hazard) / total
        # Summing each sample's expected events avoids a matrix of second moments for every event.
        jumps = np.bincount(self.last_at_risk, 1 / total, minlength=len(hazard))
        cumulative: Floats = np.cumsum(jumps[::-1], dtype=float)[::-1]
        cumulative[self.events] -= self._sum_tied(self.tied_fraction / total)
        return Likelihood(
            value=float(log_hazard[self.events].sum() - np.log(total).sum()),
            score=(self.x[:, self.events] - mean).sum(axis=1),
            information=(self.x * (hazard * cumulative)) @ self.x.T - mean @ mean.T,
        )

    def _sum_at_risk(self, values: Floats) -> Floats:
        """(..., samples) to (..., events)."""
        at_risk = np.cumsum(values, axis=-1)[..., self.last_at_risk]
        return at_risk - self.tied_fraction * self._sum_tied(values[..., self.events])

    def _sum_tied(self, values: Floats) -> Floats:
        """For each event, the sum over the events at the same time."""
        return np.add.reduceat(values, self.first_tied, axis=-1)[..., self.tie]
