"""The two results that every estimator is made of: an estimate and a test."""

from dataclasses import dataclass
from typing import Self

from scipy import special

from evidence.stats import p_values


@dataclass(frozen=True)
class Estimate:
    """An effect and its standard error. Tests and 95% intervals use t if `df` is given, else the normal."""

    beta: float
    se: float
    df: int | None = None

    @property
    def z(self) -> float:
        return self.beta / self.se

    @property
    def p(self) -> float:
        return float(
            p_values.compute_normal_p(self.z) if self.df is None else p_values.compute_t_p(self.z, self.df)
        )

    @property
    def neg_log10_p(self) -> float:
        if self.df is None:
            return float(p_values.compute_normal_neg_log10_p(self.z))
        return float(p_values.compute_t_neg_log10_p(self.z, self.df))

    @property
    def ci_low(self) -> float:
        return self.beta - self._margin

    @property
    def ci_high(self) -> float:
        return self.beta + self._margin

    @property
    def _margin(self) -> float:
        return self.se * float(special.ndtri(0.975) if self.df is None else special.stdtrit(self.df, 0.975))


@dataclass(frozen=True)
class Statistic:
    """A chi-squared or F statistic, its (numerator) degrees of freedom and its upper-tail p-value."""

    value: float
    df: int
    p: float

    @classmethod
    def from_chi_squared(cls, value: float, df: int) -> Self:
        return cls(float(value), df, float(special.chdtrc(df, value)))

    @classmethod
    def from_f(cls, value: float, df: int, df_residual: int) -> Self:
        return cls(float(value), df, float(special.fdtrc(df, df_residual, value)))
