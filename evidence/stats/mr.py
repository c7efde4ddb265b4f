"""Mendelian randomisation from summary statistics.

`bx` and `by` are the variants' effects on the exposure and the outcome, for the same alleles, with standard
errors `se_x` and `se_y`. All have shape (variants,). Estimates are in outcome units per exposure unit.
Variants are taken to be independent unless `ld`, their signed correlations, is given.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from evidence.errors import InputError
from evidence.stats import p_values
from evidence.stats.estimate import Estimate, Statistic
from evidence.stats.ld import check_correlations, prune_collinear_variants
from evidence.stats.regression import COLLINEARITY_TOLERANCE, find_redundant_column
from evidence.typing import Bools, Floats

Model = Literal["random", "fixed"]

MIN_ROBUST_INSTRUMENTS = 3  # for Egger and the weighted median
SINGULAR_PIVOT = 0.01  # the others explain 99.99% of a variant, so rounding in `ld` would decide the estimate
BOOTSTRAP_DRAWS = 2000  # leaves about 2% of noise in a standard error
MODE_BOOTSTRAP_DRAWS = 500
MODE_GRID_SIZE = 512  # as in R's `density`
MODE_GRID_STEP = 0.125  # in bandwidths


@dataclass(frozen=True)
class WeightedFit:
    """A regression of outcome effects on exposure effects. `effects` has one entry for each exposure.

    `heterogeneity` is Cochran's Q (Rücker's under Egger), or None with no degree of freedom to spare.
    """

    effects: tuple[Estimate, ...]
    heterogeneity: Statistic | None
    intercept: Estimate | None = None

    @property
    def effect(self) -> Estimate:
        return self.effects[0]


@dataclass(frozen=True)
class Steiger:
    """The variance that the variants explain in each trait, and the test of the difference."""

    r2_exposure: float
    r2_outcome: float
    p: float

    @property
    def exposure_causes_outcome(self) -> bool:
        return self.r2_exposure > self.r2_outcome


def estimate_wald_ratio(*, bx: float, by: float, se_y: float, se_x: float = 0.0) -> Estimate:
    """One variant's estimate. The standard error is first order unless `se_x` is given."""
    _validate_effects(np.array([bx]), np.array([by]), np.array([se_y]))
    ratio = by / bx
    return Estimate(float(ratio), float(np.hypot(se_y, ratio * se_x) / abs(bx)))


def estimate_ivw(
    *, bx: Floats, by: Floats, se_y: Floats, ld: Floats | None = None, model: Model = "random"
) -> WeightedFit:
    """The inverse-variance weighted estimate, which for one variant is the Wald ratio.

    Random effects widen the standard error by the residual standard error, and never narrow it.
    """
    return estimate_multivariable(bx=bx[:, None], by=by, se_y=se_y, ld=ld, model=model)


def estimate_multivariable(
    *, bx: Floats, by: Floats, se_y: Floats, ld: Floats | None = None, model: Model = "random"
) -> WeightedFit:
    """IVW for `bx` (variants, exposures): each exposure's effect with the others held fixed."""
    _validate_effects(bx, by, se_y)
    weighted = _decorrelate_rows(np.column_stack([bx, by]) / se_y[:, None], ld)
    x, y = weighted[:, :-1], weighted[:, -1]
    if find_redundant_column(x.T @ x) is not None:
        raise InputError(
            "These variants cannot tell the terms apart: they are too few, or their effects are "
            "proportional. Add variants or leave out an exposure."
        )
    inverse = np.linalg.inv(np.linalg.qr(x, mode="r"))
    beta = inverse @ ((x @ inverse).T @ y)
    se = np.linalg.norm(inverse, axis=1)
    df = len(y) - len(beta)
    q = Statistic.from_chi_squared(np.sum((y - x @ beta) ** 2), df) if df else None
    if q and model == "random":
        se *= max(1.0, np.sqrt(q.value / df))
    return WeightedFit(tuple(Estimate(float(b), float(s)) for b, s in zip(beta, se, strict=True)), q)


def compute_conditional_f(*, bx: Floats, se_x: Floats, ld: Floats | None = None) -> tuple[float, ...]:
    """How strongly each exposure is instrumented given the others (Sanderson et al. 2021).

    `bx` and `se_x` are (variants, exposures). Takes the exposures' sampling errors to be uncorrelated.
    """
    strengths = []
    for exposure in range(bx.shape[1]):
        others = estimate_multivariable(
            bx=np.delete(bx, exposure, 1), by=bx[:, exposure], se_y=se_x[:, exposure], ld=ld
        )
        contrast = np.insert([-effect.beta for effect in others.effects], exposure, 1)
        unexplained = _decorrelate_rows(bx @ contrast / np.sqrt(se_x**2 @ contrast**2), ld)
        strengths.append(float(unexplained @ unexplained / (len(bx) - len(others.effects))))
    return tuple(strengths)


def estimate_egger(*, bx: Floats, by: Floats, se_y: Floats, ld: Floats | None = None) -> WeightedFit:
    """MR-Egger, with random effects. The intercept is the mean direct effect of exposure-raising alleles.

    Tests use the normal distribution. Assumes that direct effects are unrelated to instrument strength.
    """
    _require_three_instruments(bx, "MR-Egger")
    # An intercept of ±1 is the same as turning every variant, and its correlations, to make bx positive.
    fit = estimate_multivariable(bx=np.column_stack([bx, np.where(bx < 0, -1, 1)]), by=by, se_y=se_y, ld=ld)
    return WeightedFit(fit.effects[:1], fit.heterogeneity, intercept=fit.effects[1])


def estimate_weighted_median(
    *, bx: Floats, by: Floats, se_x: Floats, se_y: Floats, seed: int = 0
) -> Estimate:
    """The median Wald ratio under weights (bx / se_y)², with a parametric bootstrap standard error.

    Holds if valid instruments carry half of the weight. Needs independent variants.
    """
    _validate_effects(bx, by, se_y)
    bx, by, se_x, se_y = (values[bx != 0] for values in (bx, by, se_x, se_y))
    _require_three_instruments(bx, "The weighted median")
    weights = (bx / se_y) ** 2
    draws = _bootstrap_ratios(bx, by, se_x, se_y, BOOTSTRAP_DRAWS, seed)
    median = _compute_weighted_medians((by / bx)[None], weights)
    return Estimate(median.item(), float(_compute_weighted_medians(draws, weights).std(ddof=1)))


def estimate_weighted_mode(*, bx: Floats, by: Floats, se_x: Floats, se_y: Floats, seed: int = 0) -> Estimate:
    """The mode of the weighted kernel density of the Wald ratios (Hartwig et al. 2017), with phi = 1.

    Holds if the largest weight of variants with one ratio is valid. Needs independent variants. The standard
    error is the scaled median absolute deviation of a parametric bootstrap.
    """
    _validate_effects(bx, by, se_y)
    bx, by, se_x, se_y = (values[bx != 0] for values in (bx, by, se_x, se_y))
    _require_three_instruments(bx, "The weighted mode")
    weights = 1 / ((se_y / bx) ** 2 + (by * se_x / bx**2) ** 2)
    draws = _bootstrap_ratios(bx, by, se_x, se_y, MODE_BOOTSTRAP_DRAWS, seed)
    modes = _find_weighted_modes(np.vstack([by / bx, draws]), weights)
    return Estimate(float(modes[0]), float(_compute_scaled_mad(modes[None, 1:])[0]))


def find_outliers(*, bx: Floats, by: Floats, se_x: Floats, se_y: Floats, effect: float) -> Bools:
    """Flag the variants whose outcome effect departs from `effect` x `bx`, at a Bonferroni-corrected 5%."""
    residual_z = (by - effect * bx) / np.hypot(se_y, effect * se_x)
    return p_values.compute_normal_p(residual_z) < 0.05 / len(bx)


def estimate_leave_one_out(
    *, bx: Floats, by: Floats, se_y: Floats, ld: Floats | None = None
) -> tuple[Estimate, ...]:
    """The random-effects IVW estimate without each variant in turn."""
    _validate_effects(bx, by, se_y)
    if np.count_nonzero(bx) < 2:
        raise InputError("Leaving one variant out needs at least two that move the exposure.")
    overall = estimate_ivw(bx=bx, by=by, se_y=se_y, ld=ld).effect.beta
    scaled = np.column_stack([bx, by - overall * bx]) / se_y[:, None]
    # Deleting a variant takes one outer product from the weighted sums of squares, so nothing is refitted.
    own = solved = scaled
    if ld is not None:
        precision = np.linalg.inv(ld)
        solved = precision @ scaled
        own = solved / np.sqrt(np.diag(precision))[:, None]
    (xx, xy), (_, yy) = (scaled.T @ solved)[..., None] - own.T[:, None] * own.T
    if xx.min() <= COLLINEARITY_TOLERANCE * xx.max():
        raise InputError("One variant carries all of the weight, so it cannot be left out.")
    dispersion = (yy - xy**2 / xx) / (len(bx) - 2) if len(bx) > 2 else 1
    se = np.sqrt(np.maximum(1, dispersion) / xx)
    return tuple(Estimate(float(b), float(s)) for b, s in zip(overall + xy / xx, se, strict=True))


def run_steiger_test(
    *,
    bx: Floats,
    se_x: Floats,
    n_x: Floats | float,
    by: Floats,
    se_y: Floats,
    n_y: Floats | float,
    ld: Floats | None = None,
) -> Steiger:
    """Do the variants explain more of the exposure than of the outcome? For two separate samples.

    Works from beta and SE, never from a p-value, which may have underflowed.
    """
    _validate_effects(bx, by, se_y)
    if min(np.min(n_x), np.min(n_y)) <= 3:
        raise InputError("Steiger's test needs sample sizes above 3.")
    z_x, z_y = bx / se_x, by / se_y
    r: Floats = np.column_stack([z_x / np.sqrt(z_x**2 + n_x - 2), z_y / np.sqrt(z_y**2 + n_y - 2)])
    if ld is not None:
        check_correlations(ld, len(bx))
        kept = prune_collinear_variants(ld, np.abs(z_x))
        r = _decorrelate_rows(r[kept], ld[np.ix_(kept, kept)])
    r2 = np.sum(r**2, axis=0)
    if r2.max() >= 1:
        raise InputError(
            f"Together the variants would explain {r2.max():.0%} of a trait, so they are not independent or "
            "a sample size is wrong. Give their LD matrix, or keep one variant for each signal."
        )
    fisher = np.arctanh(np.sqrt(r2))
    z = (fisher[0] - fisher[1]) / np.sqrt(1 / (np.mean(n_x) - 3) + 1 / (np.mean(n_y) - 3))
    return Steiger(float(r2[0]), float(r2[1]), float(p_values.compute_normal_p(z)))


def _validate_effects(bx: Floats, by: Floats, se_y: Floats) -> None:
    if not len(bx) == len(by) == len(se_y):
        raise ValueError(f"Shapes differ: {bx.shape}, {by.shape}, {se_y.shape}")
    if not (np.isfinite(np.column_stack([bx, by, se_y])).all() and (se_y > 0).all()):
        raise InputError(
            "MR needs finite effects and positive standard errors. Leave out the other variants."
        )
    if not bx.any():
        raise InputError("No variant has an effect on the exposure, so there is no instrument.")


def _require_three_instruments(bx: Floats, method: str) -> None:
    if len(bx) < MIN_ROBUST_INSTRUMENTS:
        raise InputError(f"{method} needs at least {MIN_ROBUST_INSTRUMENTS} instruments.")


def _decorrelate_rows(columns: Floats, ld: Floats | None) -> Floats:
    """Rows with correlation `ld` made independent, which turns least squares into its generalised form."""
    if ld is None:
        return columns
    check_correlations(ld, len(columns))
    try:
        factor = np.linalg.cholesky(ld)
    except np.linalg.LinAlgError:
        factor = np.zeros_like(ld)
    if np.diag(factor).min() < SINGULAR_PIVOT:
        raise InputError("Some variants are in (almost) perfect LD with the others. Prune them first.")
    return np.linalg.solve(factor, columns)


def _bootstrap_ratios(
    bx: Floats, by: Floats, se_x: Floats, se_y: Floats, draw_count: int, seed: int
) -> Floats:
    """Wald ratios (draws, variants) of effects resampled from their sampling distributions."""
    # Noise is assigned by rank and scaled by the sign of bx, so row order and allele coding change nothing.
    ranks = np.lexsort((by / bx, (bx / se_y) ** 2)).argsort()
    noise = np.random.default_rng(seed).standard_normal((2, draw_count, len(bx)))[..., ranks]
    return (by * np.sign(bx) + noise[0] * se_y) / (np.abs(bx) + noise[1] * se_x)


def _compute_scaled_mad(values: Floats) -> Floats:
    """The median absolute deviation of each row, scaled to estimate a normal distribution's SD."""
    deviations = np.abs(values - np.median(values, axis=1, keepdims=True))
    return 1.4826 * np.median(deviations, axis=1)


def _find_weighted_modes(ratios: Floats, weights: Floats) -> Floats:
    """The mode of each row of `ratios` (draws, variants), on a grid of bandwidths around the row's median."""
    spread = np.minimum(ratios.std(axis=1, ddof=1), _compute_scaled_mad(ratios))
    bandwidth = np.maximum(0.9 * spread * len(weights) ** -0.2, 1e-8)
    centre = _compute_weighted_medians(ratios, weights)
    grid = (np.arange(MODE_GRID_SIZE) - MODE_GRID_SIZE // 2) * MODE_GRID_STEP
    bins = np.rint(((ratios - centre[:, None]) / bandwidth[:, None] - grid[0]) / MODE_GRID_STEP)
    rows, columns = np.nonzero((bins >= 0) & (bins < MODE_GRID_SIZE))
    histogram = np.zeros((len(ratios), MODE_GRID_SIZE))
    np.add.at(histogram, (rows, bins[rows, columns].astype(int)), weights[columns])
    kernel = np.exp(-0.5 * np.subtract.outer(grid, grid) ** 2)
    return centre + bandwidth * grid[(histogram @ kernel).argmax(axis=1)]


def _compute_weighted_medians(ratios: Floats, weights: Floats) -> Floats:
    """The interpolated weighted median of each row of `ratios` (draws, variants)."""
    order = ratios.argsort(axis=1)
    ratios, fractions = np.take_along_axis(ratios, order, axis=1), (weights / weights.sum())[order]
    midpoints = fractions.cumsum(axis=1) - fractions / 2
    rows = np.arange(len(ratios))
    above = np.clip((midpoints < 0.5).sum(axis=1), 1, len(weights) - 1)
    low, high = midpoints[rows, above - 1], midpoints[rows, above]
    start, end = ratios[rows, above - 1], ratios[rows, above]
    return start + (end - start) * (0.5 - low) / (high - low)
