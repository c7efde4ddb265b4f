"""Detection of missing-value codes among numbers."""

from collections.abc import Sequence

import numpy as np

from evidence.cohort.biobank_fields import parse_field
from evidence.errors import InputError
from evidence.typing import Floats

NEGATIVE_CODES = (-1, -3, -7, -8, -9, -10, -11, -13, -17, -21, -27, -88, -99, -121, -818, -888, -999, -9999)
"""UK Biobank's and PLINK's codes for "do not know", "prefer not to answer" and the like."""
SENTINEL_CODES = (-999, -9999)
"""Missing on any scale, whereas -1 and -9 are plausible values of a logarithm or a score."""
MAX_FIELD_CODES = 4
"""A UK Biobank field with more distinct negative values is on a signed scale."""
CONVENTIONAL_CODES = np.outer(
    [-1, 1], [9, 77, 88, 97, 98, 99, 777, 888, 997, 998, 999, 7777, 8888, 9998, 9999, 99999, 999999]
).ravel()
MIN_REPEATS = 3
MIN_GAP_FRACTION = 0.05
"""A repeated code is isolated if its gap exceeds this fraction of the other values' range."""


def find_negative_codes(values: Floats, column: str) -> list[int]:
    """Return the negative missing-value codes in `values`. A signed scale has only SENTINEL_CODES.

    A scale is signed if it has other negative values or, outside a UK Biobank field, is symmetric.
    """
    negative, non_negative = np.unique(values[values < 0])[::-1], values[values >= 0]
    if not len(negative) or not len(non_negative):
        return []
    is_known = np.isin(negative, NEGATIVE_CODES).all()
    if parse_field(column):
        are_codes = is_known or (len(negative) <= MAX_FIELD_CODES and np.all(negative == np.rint(negative)))
    else:
        are_codes = is_known and negative[-1] != -non_negative.max()
    return [int(code) for code in (negative if are_codes else negative[np.isin(negative, SENTINEL_CODES)])]


def reject_suspected_codes(values: Floats, valid: Sequence[float], context: str) -> None:
    """Raise if an extreme of `values` is a conventional code, isolated from the rest, and not in `valid`."""
    extremes = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    if not np.isin(extremes, [*CONVENTIONAL_CODES, *NEGATIVE_CODES]).any():
        return
    levels, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    is_code = np.isin(levels, CONVENTIONAL_CODES)
    if np.isin(levels[levels < 0], NEGATIVE_CODES).all() and np.any(levels != np.rint(levels)):
        is_code |= levels < 0
    others = np.flatnonzero(~is_code)
    if len(others) < 2:
        return
    span, spacing = np.ptp(levels[others]), np.median(np.diff(levels[others]))
    outward_steps = [(index, index + 1) for index in range(others[0])]
    outward_steps += [(index, index - 1) for index in range(others[-1] + 1, len(levels))]
    for index, neighbour in outward_steps:
        gap = abs(levels[index] - levels[neighbour])
        is_isolated = levels[index] < 0 <= levels[others[0]] or gap > MIN_GAP_FRACTION * span
        is_spike = counts[index] >= MIN_REPEATS and gap > 2 * spacing and is_isolated
        if (is_spike or gap > 2 * span) and levels[index] not in valid:
            raise InputError(
                f"{context} holds {levels[index]:g}, apart from its other values, which may be a "
                "missing-value code. In this table's section of the cohort's TOML, list it under `missing` "
                "or, if it is a measurement, under `valid`."
            )
