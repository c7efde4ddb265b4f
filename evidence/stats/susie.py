"""Fine-mapping by the sum of single effects (Wang et al. 2020; Zou et al. 2022), and colocalisation of the
signals that it finds (Wallace 2021).

Effects are held in units of z throughout, where the model is z ~ N(ld @ effects, ld).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.stats.coloc import Colocalisation, Priors, colocalise_traits
from evidence.stats.ld import LdMismatchError, check_correlations, validate_signed_ld
from evidence.typing import Floats

# The defaults of susieR and of coloc.susie.
MAX_EFFECTS = 10
COVERAGE = 0.95
MIN_PURITY = 0.5
SIGNAL_PRIORS = Priors(p12=5e-6)

MAX_SWEEPS = 200
# Gains in the lower bound of the log evidence: when to stop, and what susieR accepts if sweeps run out.
STOPPING_GAIN, CONVERGED_GAIN = 1e-6, 1e-3
DIVERGENCE_RATIO = (
    10  # effects this many times the largest z are cancelling each other to fit an impossible pattern
)
VARIANCE_GRID = np.geomspace(1e-3, 1, 16)  # as fractions of the largest prior variance that could be best
VARIANCE_STEPS = 20

# Noise allowed in each z beyond the model's, as a variance, so that a rounded or singular matrix passes.
RIDGE = 0.01
# No variant of a valid fit is this many SD from what its neighbours predict (p = 2e-9).
MAX_RESIDUAL_Z = 6.0
# A swapped allele must explain the data better than one more real signal does, by this much log evidence.
FLIP_MARGIN = 3.0


@dataclass(frozen=True)
class CredibleSet:
    """One signal. `variants` are positions, likeliest first; `log_bayes_factors` covers the whole region."""

    variants: tuple[int, ...]
    coverage: float
    purity: float  # the smallest |r| within the set
    log_bayes_factors: Floats

    @property
    def lead(self) -> int:
        return self.variants[0]


@dataclass(frozen=True)
class FineMap:
    """`pip` (variants,) is each variant's posterior probability of being causal."""

    pip: Floats
    credible_sets: tuple[CredibleSet, ...]


@dataclass(frozen=True)
class SignalPair:
    first: CredibleSet
    second: CredibleSet
    colocalisation: Colocalisation


@dataclass(frozen=True)
class _Effect:
    """The posterior of one single effect. Arrays are (variants,)."""

    log_bayes_factors: Floats
    inclusion: Floats
    mean: Floats
    log_evidence: float
    second_moment: float


@dataclass(frozen=True)
class _Fit:
    effects: list[_Effect]
    residual: Floats
    divergence: float  # of the posterior from the prior: what the effects cost in log evidence
    converged: bool


def fit_susie_rss(
    *, z: Floats, ld: Floats, n: float, names: Sequence[str] | None = None, panel_size: int | None = None
) -> FineMap:
    """Fine-map one trait from z-scores (variants,), their signed correlations and the sample size.

    Raises `LdMismatch` if `z` and `ld` disagree, because the fit would explain the disagreement with
    confident, false signals. `names` label the variants in that message. If `ld` is from a reference
    panel of `panel_size` samples, its sampling error is allowed for.
    """
    check_correlations(ld, len(z))
    if not (np.isfinite(z).all() and n > 2):
        raise InputError("Fine-mapping needs a finite z-score for every variant, and the sample size.")
    validate_signed_ld(ld, z)
    z = z * np.sqrt((n - 1) / (z**2 + n - 2))  # a strong variant's own effect shrinks its standard error
    fit = _fit_effects(z, ld)
    ridge = RIDGE + (float(np.abs(z).max()) ** 2 / panel_size if panel_size else 0)
    _validate_ld_consistency(
        z, ld, fit, ridge, names or [f"variant {number + 1}" for number in range(len(z))]
    )
    if not fit.converged:
        raise InputError(
            "Fine-mapping did not converge. Check that the LD matrix is from the same participants."
        )
    sets: dict[frozenset[int], CredibleSet] = {}
    excluded = np.ones(len(z))
    for effect in fit.effects:
        excluded *= 1 - effect.inclusion
        credible_set = _build_credible_set(effect, ld)
        if credible_set.purity >= MIN_PURITY:
            sets.setdefault(frozenset(credible_set.variants), credible_set)
    return FineMap(1 - excluded, tuple(sets.values()))


def colocalise_signals(first: FineMap, second: FineMap, priors: Priors = SIGNAL_PRIORS) -> list[SignalPair]:
    """Every pair of the two traits' signals, over the same variants.

    With no credible set for a trait there are no pairs, which is not evidence against colocalisation.
    """
    return [
        SignalPair(one, two, colocalise_traits(one.log_bayes_factors, two.log_bayes_factors, priors))
        for one in first.credible_sets
        for two in second.credible_sets
    ]


def _fit_effects(z: Floats, ld: Floats) -> _Fit:
    """Refit each effect to what the others leave, until the variational lower bound stops rising."""
    means, fitted = np.zeros((2, MAX_EFFECTS, len(z)))
    bound = -np.inf
    for _ in range(MAX_SWEEPS):
        effects, divergence, spread = [], 0.0, 0.0
        for slot in range(MAX_EFFECTS):
            residual = z - fitted.sum(axis=0) + fitted[slot]
            if (effect := _fit_single_effect(residual)) is None:
                means[slot] = fitted[slot] = 0
                if not means[slot:].any():
                    break  # the remaining slots would see the same residual
                continue
            means[slot], fitted[slot] = effect.mean, ld @ effect.mean
            effects.append(effect)
            divergence += residual @ effect.mean - effect.second_moment / 2 - effect.log_evidence
            spread += effect.second_moment - effect.mean @ fitted[slot]
        total, explained = means.sum(axis=0), fitted.sum(axis=0)
        previous, bound = bound, total @ (z - explained / 2) - spread / 2 - divergence
        gain = abs(bound - previous)
        if gain < STOPPING_GAIN or np.abs(total).max() > DIVERGENCE_RATIO * np.abs(z).max():
            break
    return _Fit(effects, z - explained, divergence, converged=gain < CONVERGED_GAIN)


def _fit_single_effect(z: Floats) -> _Effect | None:
    """The posterior under the prior variance that fits `z` best, or None if that variance is 0."""
    squares = z**2
    if squares.max() <= 1:
        return None
    grid = VARIANCE_GRID * (squares.max() - 1)
    variance = grid[_compute_inclusion(squares, grid[:, None])[2].argmax()]
    for _ in range(VARIANCE_STEPS):
        # At the maximum, 1 + variance is the posterior mean of z²; Newton's method finds that point.
        log_factors, inclusion, log_evidence = _compute_inclusion(squares, variance)
        expected = inclusion @ squares
        slope = inclusion @ (squares - expected) ** 2 / (2 * (1 + variance) ** 2)
        step = (expected - 1 - variance) / max(1 - slope, 0.1)
        if abs(step) < 1e-7 * variance or variance + step <= 0:
            break
        variance += step
    if log_evidence <= 0:
        return None
    shrinkage = variance / (1 + variance)
    second_moment = float(shrinkage + shrinkage**2 * expected)
    return _Effect(log_factors, inclusion, inclusion * z * shrinkage, float(log_evidence), second_moment)


def _compute_inclusion(squares: Floats, variance: Floats | float) -> tuple[Floats, Floats, Floats]:
    """Each variant's log Bayes factor and posterior probability, and the log of the mean Bayes factor."""
    log_factors = (squares * (variance / (1 + variance)) - np.log1p(variance)) / 2
    peak = log_factors.max(axis=-1, keepdims=True)
    factors = np.exp(log_factors - peak)
    total = factors.sum(axis=-1, keepdims=True)
    return log_factors, factors / total, (peak + np.log(total / len(squares)))[..., 0]


def _build_credible_set(effect: _Effect, ld: Floats) -> CredibleSet:
    order = np.argsort(-effect.inclusion, kind="stable")
    covered = effect.inclusion[order].cumsum()
    members = order[: np.searchsorted(covered, COVERAGE) + 1]
    purity = float(np.abs(ld[np.ix_(members, members)]).min())
    coverage = float(covered[len(members) - 1])
    return CredibleSet(tuple(members.tolist()), coverage, purity, effect.log_bayes_factors)


def _validate_ld_consistency(z: Floats, ld: Floats, fit: _Fit, ridge: float, names: Sequence[str]) -> None:
    """Look for a variant that fits far better with its sign reversed, then for any that does not fit."""
    precision = np.linalg.inv(ld + ridge * np.eye(len(z)))
    if (np.diag(precision) <= 0).any():
        raise LdMismatchError(
            "The LD matrix cannot come from one sample. Compute it again on complete genotypes."
        )

    def log_evidence(candidate: _Fit) -> float:
        return float(-candidate.residual @ precision @ candidate.residual / 2 - candidate.divergence)

    remedy = "Give signed LD from the same participants, for the same effect alleles."
    if (ld >= 0).all():
        remedy = "It has no negative entry, so it may hold r² in place of r. " + remedy
    gains = 2 * z * (precision @ z - z * np.diag(precision))
    suspect = int(gains.argmax())
    needed = np.log(len(z) * (1 + 2 * abs(z[suspect]))) + FLIP_MARGIN  # what such a signal costs, and more
    if gains[suspect] > needed:
        flipped = _fit_effects(np.where(np.arange(len(z)) == suspect, -z, z), ld)
        if log_evidence(flipped) > log_evidence(fit) + needed:
            raise LdMismatchError(
                f"The sign of {names[suspect]} disagrees with the LD matrix. {remedy}", suspect
            )
    residual_z = np.abs(precision @ fit.residual) / np.sqrt(np.diag(precision))
    if residual_z.max() > MAX_RESIDUAL_Z:
        raise LdMismatchError(
            f"The effects near {names[residual_z.argmax()]} disagree with the LD matrix. {remedy}",
            int(residual_z.argmax()),
        )
