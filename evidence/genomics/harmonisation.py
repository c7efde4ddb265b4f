"""Express one study's effects for the effect alleles of another."""

from dataclasses import dataclass, replace

import numpy as np

from evidence.genomics.allele_frequencies import (
    AlleleMismatchError,
    FrequencyConcordance,
    compare_frequencies,
)
from evidence.genomics.associations import Associations, ExclusionLog
from evidence.genomics.liftover import Chain
from evidence.genomics.variant_matching import BuildMismatchError, VariantMatches, match_variants
from evidence.typing import Bools, Ints, Strings

__all__ = [
    "AlleleMismatchError",
    "BuildMismatchError",
    "FrequencyConcordance",
    "Harmonised",
    "harmonise_associations",
]

# Nearer to one half than this, as in TwoSampleMR, a frequency cannot tell an allele from its complement.
MAX_PALINDROME_FREQUENCY = 0.42
# Two files are on one strand if this many non-palindromic SNVs match and almost none needs its complement.
MIN_STRAND_EVIDENCE_COUNT, MAX_FLIPPED_FRACTION = 20, 0.005


@dataclass(frozen=True)
class Harmonised:
    """The matched variants, in the order of the reference. Arrays have shape (variants,)."""

    reference_indices: Ints
    other_indices: Ints
    other: Associations
    """With `beta` and `frequency` for the reference's effect allele. Ids and positions are its own."""
    is_sign_known: Bools
    matched_by: Strings
    """`rsid`, `name` or `position`."""
    frequency_concordance: FrequencyConcordance | None
    is_same_strand: bool
    """Whether palindromic variants were taken as written."""


def harmonise_associations(
    reference: Associations,
    other: Associations,
    log: ExclusionLog,
    *,
    same_strand: bool = False,
    keep_ambiguous: bool = False,
    chain: Chain | None = None,
) -> Harmonised:
    """Match `other` to `reference` and align its alleles. Log each reference variant that is left out.

    A palindromic variant is taken as written if the files are on one strand, and is otherwise oriented by
    frequency. If that fails, or a file has no alleles, the variant is kept only with `keep_ambiguous`.

    Raises `AlleleMismatchError` if frequencies contradict the allele labels, and `BuildMismatchError` if
    only positions could match the files and their builds differ.
    """
    is_one_table = bool(reference.table_id) and reference.table_id == other.table_id
    same_strand = same_strand or is_one_table
    matches = match_variants(reference, other, same_strand=same_strand, chain=chain)
    _log_unmatched(reference, other, matches, log)
    first, second = reference.select(matches.reference_indices), other.select(matches.other_indices)
    is_swapped, is_palindromic = matches.is_swapped, matches.is_palindromic
    frequency = np.where(is_swapped, 1 - second.frequency, second.frequency)
    has_alleles = first.has_alleles and second.has_alleles

    concordance = None
    if has_alleles:
        concordance = compare_frequencies(first.frequency[~is_palindromic], frequency[~is_palindromic])
        if not is_one_table:
            _check_concordance(reference, other, concordance)
    is_sign_known = np.full(len(first), has_alleles or is_one_table)
    is_strand_inferred = not same_strand and _is_on_one_strand(first, matches)
    if not same_strand:
        distance_from_half = np.minimum(np.abs(first.frequency - 0.5), np.abs(frequency - 0.5))
        is_informative = distance_from_half >= 0.5 - MAX_PALINDROME_FREQUENCY - 1e-12
        is_reversed = is_palindromic & is_informative & ((first.frequency < 0.5) != (frequency < 0.5))
        if is_strand_inferred:
            is_sign_known &= ~is_reversed
        else:
            is_swapped = is_swapped ^ is_reversed
            is_sign_known &= ~is_palindromic | is_informative

    aligned = replace(
        second,
        beta=np.where(is_swapped, -second.beta, second.beta),
        frequency=np.where(is_swapped, 1 - second.frequency, second.frequency),
        effect_allele=first.effect_allele if has_alleles else second.effect_allele,
        other_allele=first.other_allele if has_alleles else second.other_allele,
    )
    is_kept = is_sign_known | keep_ambiguous
    reason = (
        "palindromic, and frequencies do not show the strand of"
        if has_alleles
        else "no alleles to align with"
    )
    log.exclude(first.variant[~is_kept], f"{reason} {other.source}")
    return Harmonised(
        matches.reference_indices[is_kept],
        matches.other_indices[is_kept],
        aligned.select(is_kept),
        is_sign_known[is_kept],
        matches.method[is_kept],
        concordance,
        same_strand or is_strand_inferred,
    )


def _log_unmatched(
    reference: Associations, other: Associations, matches: VariantMatches, log: ExclusionLog
) -> None:
    """A variant whose row in `other` was unusable is already in `log`, with a more exact reason."""
    logged_names = {
        name
        for reason, names in log.names.items()
        if reason.endswith(f" in {other.source}")
        for name in names
    }
    for reason in sorted(set(matches.unmatched_reasons.tolist()) - {""}):
        names = reference.variant[matches.unmatched_reasons == reason].tolist()
        if reason == "not in":
            names = [name for name in names if name not in logged_names]
        log.exclude(names, f"{reason} {other.source}")


def _is_on_one_strand(matched: Associations, matches: VariantMatches) -> bool:
    is_snv = (np.strings.str_len(matched.effect_allele) == 1) & (
        np.strings.str_len(matched.other_allele) == 1
    )
    count = int(np.sum(is_snv & ~matches.is_palindromic))
    return (
        count >= MIN_STRAND_EVIDENCE_COUNT
        and int(matches.is_strand_flipped.sum()) <= MAX_FLIPPED_FRACTION * count
    )


def _check_concordance(
    reference: Associations, other: Associations, concordance: FrequencyConcordance | None
) -> None:
    if concordance and concordance.is_mismatched:
        raise AlleleMismatchError(
            f"Allele frequencies in {reference.source} and {other.source} disagree: at "
            f"{concordance.reversed_count:,} of {concordance.informative_count:,} informative variants, the "
            "minor allele of one file is the major allele of the other. One file has the wrong effect-allele "
            "column, mislabelled rows, or frequencies of the other allele, so its signs cannot be trusted. "
            "Check the producer's documentation, then correct the file, or map effect_allele to the right "
            "column. If only the frequencies are wrong, map them to other_frequency or minor_frequency."
        )
    is_confirmed = concordance and concordance.informative_count > 2 * concordance.reversed_count
    for table in (reference, other):
        if table.is_effect_allele_uncertain and not is_confirmed:
            raise AlleleMismatchError(
                f"{table.source} has the header of MungeSumstats, where A2 is the effect allele, but other "
                "programs use the same header for A1, and allele frequencies do not confirm A2. "
                "Map the column effect_allele to A1 or A2."
            )
