"""Match the variants of an LD source to a study, and orient them to its effect alleles."""

from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations
from evidence.genomics.liftover import Chain
from evidence.genomics.variant_matching import match_variants
from evidence.typing import Floats, Ints

MAX_LD_VARIANTS = 5_000
# With more matches than this on the other strand, a palindromic variant's alleles do not show its sign.
MAX_FLIPPED_FRACTION = 0.05


@dataclass(frozen=True)
class LdMatrix:
    """`r` (variants, variants) holds correlations between the rows `indices` of a study, in ascending order.

    If `is_signed`, they are for its effect alleles. Otherwise they are as the source wrote them, and only
    r² has a meaning.
    """

    indices: Ints
    r: Floats
    is_signed: bool


def align_ld_variants(
    associations: Associations, ld_variants: Associations, chain: Chain | None
) -> tuple[Ints, Ints, Floats]:
    """Return matching rows of each table, and -1 where `ld_variants` counts the other allele, else 1."""
    matches = match_variants(associations, ld_variants, chain=chain)
    has_strand_flips = matches.is_strand_flipped.sum() > MAX_FLIPPED_FRACTION * len(matches.is_swapped)
    is_kept = ~(matches.is_palindromic & has_strand_flips)
    signs = np.where(matches.is_swapped, -1.0, 1.0)
    return matches.reference_indices[is_kept], matches.other_indices[is_kept], signs[is_kept]


def check_ld_size(variant_count: int, file_name: str) -> None:
    if variant_count > MAX_LD_VARIANTS:
        raise InputError(
            f"LD from {file_name} is past the limit of {MAX_LD_VARIANTS:,} variants. Narrow the region."
        )
