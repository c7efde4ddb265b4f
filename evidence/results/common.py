"""The types that every study design shares."""

import math
from typing import Literal

from pydantic import BaseModel

FORMAT_VERSION = 1
MIN_CELL_COUNT = 10
"""No tool returns a count or a plotted group of fewer participants."""

SMALLEST_ODDS_RATIO, SMALLEST_EFFECT_SD = 1.10, 0.05
"""The default smallest effects of interest, per SD of the exposure."""

Z_95 = 1.959963984540054

Scale = Literal["sd", "unit", "log_odds", "log_hazard"]
ExposureKind = Literal["protein", "expression", "biomarker", "metabolite"]
DesignName = Literal["one_sample", "two_sample", "outcome_scan", "public"]


class Result(BaseModel, frozen=True, allow_inf_nan=False, defer_build=True):
    """The base of every stored type."""


def compute_two_sided_p(z: float) -> float:
    """Underflows to 0 above |z| of about 38, where the log p-value must be used."""
    return math.erfc(abs(z) / math.sqrt(2))


def compute_neg_log10_p(z: float) -> float:
    if abs(z) < 30:
        return -math.log10(compute_two_sided_p(z))
    mills = math.sqrt(2 / math.pi) / abs(z) * (1 - z**-2 + 3 * z**-4)
    return z * z / 2 / math.log(10) - math.log10(mills)


class Estimate(Result, frozen=True):
    """An effect on `outcome`, a key of `Cohort.outcomes` or the name of a molecule."""

    beta: float
    se: float
    n: int
    outcome: str
    scale: Scale = "sd"

    @property
    def z(self) -> float:
        return self.beta / self.se

    @property
    def p(self) -> float:
        return compute_two_sided_p(self.z)

    @property
    def ci_low(self) -> float:
        return self.beta - Z_95 * self.se

    @property
    def ci_high(self) -> float:
        return self.beta + Z_95 * self.se


class Question(Result, frozen=True):
    """`substitution` describes how a typed name was resolved. It never contains user text."""

    format_version: int = FORMAT_VERSION
    world: str
    synthetic: bool
    molecule: str
    kind: ExposureKind
    outcome: str
    substitution: str | None = None
    design: DesignName = "one_sample"


class OutcomeInfo(Result, frozen=True):
    label: str
    scale: Scale
    unit: str | None = None
    n: int
    events: int | None = None
