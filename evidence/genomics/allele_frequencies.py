"""Compare two studies' allele frequencies, to detect effects attributed to the wrong allele."""

from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.typing import Floats

# Nearer to one half than this, a frequency does not distinguish the two alleles.
MAX_INFORMATIVE_MINOR_FREQUENCY = 0.4
# Studies of one ancestry give minor allele frequencies within this of each other at nearly every variant.
SAME_ANCESTRY_TOLERANCE = 0.08
MIN_SAME_ANCESTRY_FRACTION = 0.85
MIN_MIRRORED_COUNT, MIN_MIRRORED_FRACTION = 3, 0.1
# Between ancestries a minority of variants change their minor allele, never nearly all of many.
MIN_REVERSED_COUNT, MIN_REVERSED_FRACTION = 10, 0.8


class AlleleMismatchError(InputError):
    """Frequencies show that a file attributes its effects or its frequencies to the wrong allele."""


@dataclass(frozen=True)
class FrequencyConcordance:
    """Agreement of two studies on the frequency of the same allele, at non-palindromic variants."""

    variant_count: int
    correlation: float | None
    median_difference: float
    similar_fraction: float
    """The fraction whose minor allele frequencies are within SAME_ANCESTRY_TOLERANCE."""
    informative_count: int
    reversed_count: int
    """Informative variants whose minor allele differs between the studies."""
    mirrored_count: int
    """Reversed variants where one frequency is close to 1 minus the other."""

    @property
    def is_mismatched(self) -> bool:
        has_mislabelled_rows = (
            self.similar_fraction >= MIN_SAME_ANCESTRY_FRACTION
            and self.mirrored_count >= max(MIN_MIRRORED_COUNT, MIN_MIRRORED_FRACTION * self.informative_count)
        )
        min_reversed_count = max(MIN_REVERSED_COUNT, MIN_REVERSED_FRACTION * self.informative_count)
        return has_mislabelled_rows or self.reversed_count >= min_reversed_count


def compare_frequencies(first: Floats, second: Floats) -> FrequencyConcordance | None:
    """Compare frequencies of the same alleles. Return None if no variant has both."""
    is_known = np.isfinite(first) & np.isfinite(second)
    if not is_known.any():
        return None
    first, second = first[is_known], second[is_known]
    first_minor, second_minor = np.minimum(first, 1 - first), np.minimum(second, 1 - second)
    is_similar = np.abs(first_minor - second_minor) <= SAME_ANCESTRY_TOLERANCE
    is_informative = np.maximum(first_minor, second_minor) < MAX_INFORMATIVE_MINOR_FREQUENCY
    is_reversed = is_informative & ((first < 0.5) != (second < 0.5))
    has_variance = len(first) > 2 and min(float(np.ptp(first)), float(np.ptp(second))) > 1e-9
    differences = np.abs(first - second)
    return FrequencyConcordance(
        variant_count=len(first),
        correlation=float(np.corrcoef(first, second)[0, 1]) if has_variance else None,
        median_difference=float(np.median(differences)),
        similar_fraction=float(is_similar.mean()),
        informative_count=int(is_informative.sum()),
        reversed_count=int(is_reversed.sum()),
        mirrored_count=int((is_reversed & is_similar).sum()),
    )
