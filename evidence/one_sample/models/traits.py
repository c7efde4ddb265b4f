"""Converts each outcome to one standardised value per sample, for linear score tests."""

from dataclasses import dataclass

import numpy as np

from evidence.cohort.protocols import Events
from evidence.errors import InputError
from evidence.results import Estimate, OutcomeInfo, Scale
from evidence.typing import Floats

MIN_SAMPLE_COUNT = 50
MIN_EVENT_COUNT = 20
"""Fewer events support no estimate, and risk identifying participants."""
LIABILITY_SD = np.pi / np.sqrt(3)
"""The SD of the logistic distribution, in log odds."""


@dataclass(frozen=True)
class Trait:
    """`values` (samples,) has mean 0 and SD 1. Higher is worse, and NaN is missing.

    A slope on `values`, times `scale_factor`, is on the scale of `info`. For a binary or time-to-event
    outcome it is the first Newton step towards the log odds or hazard ratio.
    """

    key: str
    info: OutcomeInfo
    values: Floats
    scale_factor: float

    @property
    def liability_slope(self) -> float:
        """The slope on `values` that equals one SD of disease; for an event, one SD of its liability."""
        return LIABILITY_SD / self.scale_factor if self.info.events else 1.0

    def make_estimate(self, beta: float, se: float, n: float) -> Estimate:
        beta, se = beta * self.scale_factor, se * self.scale_factor
        return Estimate(beta=beta, se=se, n=int(n), outcome=self.key, scale=self.info.scale)


def make_continuous_trait(key: str, label: str, values: Floats, unit: str | None = None) -> Trait:
    """In SD, unless the outcome has a unit."""
    return _standardise_trait(key, label, values, "unit" if unit else "sd", unit=unit)


def make_binary_trait(key: str, label: str, values: Floats) -> Trait:
    case_count, n = int(np.nansum(values)), int(np.isfinite(values).sum())
    _require_events(label, min(case_count, n - case_count))
    prevalence = case_count / n
    return _standardise_trait(
        key, label, values / (prevalence * (1 - prevalence)), "log_odds", events=case_count
    )


def make_survival_trait(key: str, label: str, events: Events) -> Trait:
    """Uses martingale residuals: the event indicator minus the Nelson-Aalen cumulative hazard."""
    is_observed = np.isfinite(events.years) & np.isfinite(events.event)
    happened = events.event[is_observed]
    _require_events(label, int(happened.sum()))
    _, time_index, exit_counts = np.unique(events.years[is_observed], return_inverse=True, return_counts=True)
    at_risk = exit_counts[::-1].cumsum()[::-1]
    hazard = (np.bincount(time_index, happened) / at_risk).cumsum()
    values = np.full(len(is_observed), np.nan)
    values[is_observed] = (happened - hazard[time_index]) / happened.mean()
    return _standardise_trait(key, label, values, "log_hazard", events=int(happened.sum()))


def _require_events(label: str, count: int) -> None:
    if count < MIN_EVENT_COUNT:
        raise InputError(
            f"The outcome '{label}' needs at least {MIN_EVENT_COUNT} people with it and without it. "
            "Check its column or codes, or choose another outcome."
        )


def _standardise_trait(
    key: str, label: str, values: Floats, scale: Scale, unit: str | None = None, events: int | None = None
) -> Trait:
    n = int(np.isfinite(values).sum())
    if n < MIN_SAMPLE_COUNT or not (sd := float(np.nanstd(values))):
        raise InputError(
            f"The outcome '{label}' needs values that vary, in at least {MIN_SAMPLE_COUNT} people. "
            "Check its column, or choose another outcome."
        )
    info = OutcomeInfo(label=label, scale=scale, unit=unit, n=n, events=events)
    return Trait(key, info, (values - np.nanmean(values)) / sd, 1.0 if scale == "sd" else sd)
