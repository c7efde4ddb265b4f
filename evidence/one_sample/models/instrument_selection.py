"""Allows for choosing an instrument among many variants, in the sample that also tests it."""

import numpy as np
from scipy import special

from evidence.index.model import Loci
from evidence.typing import Floats

FAMILY_WISE_ERROR = 0.05


def compute_min_lead_z(loci: Loci, variant_count: int) -> Floats:
    """(molecules,): the |z| that chance reaches for any molecule with probability FAMILY_WISE_ERROR.

    A molecule with a gene position was searched in its window, and any other in all `variant_count` variants.
    """
    molecule_count = len(loci.lead.variant)
    window_sizes = np.maximum(np.bincount(loci.regional.molecule, minlength=molecule_count), 1)
    searched = np.where(loci.lead.from_positions, window_sizes, variant_count)
    return -special.ndtri(FAMILY_WISE_ERROR / 2 / searched / molecule_count)


def estimate_noise_fraction(z: Floats, min_z: Floats | float) -> Floats:
    """The fraction of an instrument's fit that is noise, given that its |z| had to exceed `min_z`.

    MR is biased towards the observational estimate by this fraction. It is 1 / F far above the threshold,
    and grows near it by the mean of a truncated normal.
    """
    abs_z = np.maximum(np.abs(z), min_z)
    margin = abs_z - min_z
    inverse_mills = np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi) / special.ndtr(margin)
    return (1 + inverse_mills * abs_z) / abs_z**2
