"""Matrices of signed correlations (r) between variants, shaped (variants, variants)."""

import numpy as np

from evidence.errors import InputError
from evidence.typing import Floats, Ints

# Matrices are often printed to three decimals.
ROUNDING = 2e-3
# A variant of which the others leave less variance than this adds nothing but the errors of the matrix.
MIN_UNEXPLAINED = 0.05
# Two variants this correlated cannot plausibly both have |z| this large with opposite signs.
TIGHT_R, SIGNAL_Z = 0.5, 4.0
# A second signal can mimic r² at a few variants, but seldom this well at this many.
MIN_NEIGHBOURS, MISFIT_RATIO = 5, 8
# Fewer variants than this may well be all positively correlated, and may leave out the causal one.
MIN_REGION = 20


class LdMismatchError(InputError):
    """An LD matrix that cannot belong to the effects that it came with.

    `index` is that of the variant at fault, if there is one.
    """

    def __init__(self, message: str, index: int | None = None) -> None:
        super().__init__(message)
        self.index = index


def check_correlations(ld: Floats, variants: int) -> None:
    if ld.shape != (variants, variants):
        raise InputError(f"The LD matrix has shape {ld.shape}; it needs a row and column for each variant.")
    if not np.isfinite(ld).all():
        raise InputError("The LD matrix has missing values. Leave out the variants that do not vary.")
    departure = max(np.abs(ld - ld.T).max(), np.abs(np.diag(ld) - 1).max(), np.abs(ld).max() - 1)
    if departure > ROUNDING:
        raise InputError(
            "The LD matrix must hold correlations: symmetric, between -1 and 1, with 1 on the diagonal."
        )


def validate_signed_ld(ld: Floats, z: Floats) -> None:
    """Raise LdMismatch for a matrix with no negative entry if the z-scores show that it holds r²."""
    if (ld < 0).any():
        return
    opposed = (ld[np.ix_(z > SIGNAL_Z, z < -SIGNAL_Z)] > TIGHT_R).any()
    if opposed or _decays_as_square_root(ld, z):
        raise LdMismatchError(
            "The LD matrix seems to hold r², not r: it has no negative entry, and the effects of linked "
            "variants do not follow it. Give signed correlations."
        )


def _decays_as_square_root(ld: Floats, z: Floats) -> bool:
    """Around a lead variant, z falls in proportion to r. Does the matrix's root predict it far better?"""
    lead = np.abs(z).argmax()
    as_squared = np.sqrt(ld[lead]) * abs(z[lead])
    near = as_squared > SIGNAL_Z
    if len(z) < MIN_REGION or near.sum() < MIN_NEIGHBOURS:
        return False
    misfit_as_r = np.sum((z - ld[lead] * z[lead])[near] ** 2)
    misfit_as_squared = np.sum((np.abs(z) - as_squared)[near] ** 2)
    return bool(misfit_as_r > MISFIT_RATIO * max(misfit_as_squared, near.sum()))


def clump_variants(ld: Floats, strength: Floats, max_r2: float) -> Ints:
    """Return the indices, strongest first, of variants with r² at most `max_r2` with every stronger one kept.

    `strength` has shape (variants,).
    """
    is_available = np.ones(len(ld), dtype=bool)
    kept = []
    for index in np.argsort(-strength, kind="stable"):
        if is_available[index]:
            kept.append(index)
            is_available &= ld[index] ** 2 <= max_r2
    return np.array(kept, dtype=int)


def prune_collinear_variants(ld: Floats, strength: Floats) -> Ints:
    """Positions, in order, of the variants that add something to the stronger ones already kept.

    This is a Cholesky factorisation that skips small pivots, so the matrix of those kept can be inverted.
    """
    factor = np.zeros(ld.shape)
    unexplained = np.ones(len(ld))
    kept: list[int] = []
    for variant in np.argsort(-strength, kind="stable"):
        if unexplained[variant] >= MIN_UNEXPLAINED:
            earlier = factor[: len(kept)]
            row = (ld[variant] - earlier[:, variant] @ earlier) / np.sqrt(unexplained[variant])
            factor[len(kept)] = row
            unexplained -= row**2
            kept.append(variant)
    return np.sort(kept)
