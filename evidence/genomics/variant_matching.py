"""Find the rows of two tables that describe the same variant, without comparing positions across builds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import Associations
from evidence.genomics.liftover import Chain, complement_alleles, project_positions
from evidence.typing import Bools, Ints, Strings

# More rows than this under one id show a placeholder id, not a site with many alleles.
MAX_ROWS_PER_SITE = 100
# Within a build, variants at one position nearly always share alleles; across builds, under half do.
MIN_SHARED_POSITION_COUNT, MIN_ALLELE_AGREEMENT = 8, 0.65
# Files may anchor one indel a few bases apart.
MAX_POSITION_SHIFT = 50
# An insertion and the mirrored deletion give the longer allele frequencies on opposite sides of one half.
# A shared id is evidence of its own, so it tolerates more.
MAX_INDEL_DIFFERENCE_BY_POSITION, MAX_INDEL_DIFFERENCE_BY_ID = 0.2, 0.4
MATCH_METHODS = np.array(["rsid", "name", "position"])
BY_RSID, BY_NAME, BY_POSITION = range(3)


class BuildMismatchError(InputError):
    """Two files can be matched only by position, and their positions are in different builds."""


@dataclass(frozen=True)
class VariantMatches:
    """One-to-one matches in the order of the reference. Arrays have shape (matches,)."""

    reference_indices: Ints
    other_indices: Ints
    is_swapped: Bools
    """Whether the other table's effect allele, on the matched strand, is the reference's other allele."""
    is_strand_flipped: Bools
    is_palindromic: Bools
    method: Strings
    """`rsid`, `name` or `position`."""
    unmatched_reasons: Strings
    """For each reference row, "" or a reason that the other file's name completes."""


def match_variants(
    reference: Associations, other: Associations, *, same_strand: bool = False, chain: Chain | None = None
) -> VariantMatches:
    """Match by rsID, then by the files' own ids, then by position. Alleles must agree if both have them."""
    compares_alleles = reference.has_alleles and other.has_alleles
    rsid_pairs = _join_keys(reference.rsid, other.rsid)
    name_pairs = _join_names(reference, other, rsid_pairs)
    position_pairs: Ints = np.zeros((2, 0), np.intp)
    if compares_alleles and reference.locus.any() and (other.locus.any() or not len(other)):
        has_id_matches = bool(rsid_pairs.size or name_pairs.size)
        if aligned := _choose_coordinates(reference, other, rsid_pairs, chain):
            reference, other = aligned
            position_pairs = _join_positions(reference, other, rsid_pairs)
        elif not has_id_matches and not (reference.rsid.any() and other.rsid.any()):
            raise make_build_error(reference, other.source, other.build)
    groups = [rsid_pairs, name_pairs, position_pairs]
    method = np.repeat([BY_RSID, BY_NAME, BY_POSITION], [pairs.shape[1] for pairs in groups])
    left, right = np.concatenate(groups, axis=1)

    is_same, is_swapped, is_flipped, is_palindromic = _compare_alleles(reference, other, left, right)
    if compares_alleles:
        is_valid = (is_same | is_swapped) & ~(is_flipped & same_strand)
        is_valid &= ~_is_different_indel(reference, other, left, right, is_swapped, method)
    else:
        is_valid = np.ones(len(left), bool)
    # At a multi-allelic site, alleles as written come before the other strand, and an unswapped indel first.
    is_indel = _is_indel(reference)[left]
    rank = 4 * is_flipped + 8 * method + (is_swapped & is_indel)
    best_rank = np.full(len(reference), np.iinfo(np.int64).max)
    np.minimum.at(best_rank, left[is_valid], rank[is_valid])
    is_best = is_valid & (rank == best_rank[left])
    best_count = np.bincount(left[is_best], minlength=len(reference))
    selected = np.flatnonzero(is_best & (best_count[left] == 1))
    selected = selected[np.lexsort((left[selected], rank[selected]))]
    selected = selected[np.unique(right[selected], return_index=True)[1]]
    selected = selected[np.argsort(left[selected])]

    is_matched = np.bincount(left[selected], minlength=len(reference)) > 0
    has_candidate = np.bincount(left, minlength=len(reference)) > 0
    reasons = np.select(
        [is_matched, best_count == 1, best_count > 1, has_candidate],
        [
            "",
            "matches the same row as an earlier variant in",
            "several rows match in",
            "alleles missing or different in",
        ],
        "not in",
    )
    return VariantMatches(
        left[selected],
        right[selected],
        is_swapped[selected],
        is_flipped[selected],
        is_palindromic[selected],
        MATCH_METHODS[method[selected]],
        reasons,
    )


def make_build_error(reference: Associations, other_source: str, other_build: str | None) -> InputError:
    return BuildMismatchError(
        f"{reference.source} ({reference.build or 'build not stated'}) and {other_source} "
        f"({other_build or 'build not stated'}) have positions in different genome builds and no rsIDs in "
        "common. Give a chain file between the two builds."
    )


def _join_keys(left_keys: Ints, right_keys: Ints) -> Ints:
    """Return the index pairs, shaped (2, pairs), whose keys are equal and not 0."""
    order = np.argsort(right_keys, kind="stable")
    sorted_keys = right_keys[order]
    starts = np.searchsorted(sorted_keys, left_keys)
    counts = np.searchsorted(sorted_keys, left_keys, side="right") - starts
    counts[(left_keys == 0) | (counts > MAX_ROWS_PER_SITE)] = 0
    left = np.repeat(np.arange(len(left_keys)), counts)
    offsets = np.arange(len(left)) - (np.cumsum(counts) - counts)[left]
    return np.stack([left, order[starts[left] + offsets]])


def _join_names(reference: Associations, other: Associations, rsid_pairs: Ints) -> Ints:
    """Join on ids other than rsIDs. An id that spells a position means nothing in another build."""
    if reference.rsid.all() or other.rsid.all():
        return rsid_pairs[:, :0]
    codes = {"": 0}
    keys: list[Any] = [
        np.array([codes.setdefault(name.lower(), len(codes)) for name in table.name.tolist()], np.int64)
        * (table.rsid == 0)
        for table in (reference, other)
    ]
    pairs = _join_keys(*keys)
    if reference.build and other.build and reference.build != other.build:
        spells_position = np.strings.find(reference.name, reference.position.astype(str)) >= 0
        pairs = pairs[:, ~spells_position[pairs[0]]]
    return pairs


def _choose_coordinates(
    reference: Associations, other: Associations, rsid_pairs: Ints, chain: Chain | None
) -> tuple[Associations, Associations] | None:
    """Return both tables in one build, or None if their positions cannot be compared."""
    candidates = [(projection, other) for projection in project_positions(reference, other.build, chain)]
    if reference.build in (None, "GRCh37") and other.build != "GRCh37" and other.grch37_position.any():
        candidates.append((reference, replace(other, position=other.grch37_position, build="GRCh37")))
    best, best_count = None, -1
    for first, second in candidates:
        if _compare_rsid_positions(first, second, rsid_pairs) is False:
            continue
        left, right = _join_keys(first.locus, second.locus)
        is_same, is_swapped, _, _ = _compare_alleles(first, second, left, right)
        shared_count = len(np.unique(first.locus[left]))
        agreeing_count = len(np.unique(first.locus[left[is_same | is_swapped]]))
        if shared_count >= MIN_SHARED_POSITION_COUNT and agreeing_count < MIN_ALLELE_AGREEMENT * shared_count:
            continue
        if agreeing_count > best_count:
            best, best_count = (first, second), agreeing_count
    return best


def _compare_rsid_positions(reference: Associations, other: Associations, rsid_pairs: Ints) -> bool | None:
    """Return whether most shared rsIDs have one position, or None if none has a position in both."""
    first, second = reference.locus[rsid_pairs[0]], other.locus[rsid_pairs[1]]
    shifts = np.abs(first - second)[(first > 0) & (second > 0)]
    return bool(np.mean(shifts <= MAX_POSITION_SHIFT) > 0.5) if len(shifts) else None


def _join_positions(reference: Associations, other: Associations, rsid_pairs: Ints) -> Ints:
    """Different rsIDs at one position are synonyms only if shared rsIDs confirm that the build is one."""
    pairs = _join_keys(reference.locus, other.locus)
    first, second = reference.rsid[pairs[0]], other.rsid[pairs[1]]
    is_confirmed = bool(_compare_rsid_positions(reference, other, rsid_pairs))
    return pairs[:, (first == 0) | (second == 0) | ((first != second) & is_confirmed)]


def _compare_alleles(
    reference: Associations, other: Associations, left: Ints, right: Ints
) -> tuple[Bools, Bools, Bools, Bools]:
    """Return, for each pair: same orientation, swapped, matched only on the other strand, palindromic."""
    effect, non_effect = reference.effect_allele[left], reference.other_allele[left]
    first, second = other.effect_allele[right], other.other_allele[right]
    is_known = (effect != "") & (non_effect != "") & (effect != non_effect)
    is_same = is_known & (effect == first) & (non_effect == second)
    is_swapped = is_known & (effect == second) & (non_effect == first)
    first_complement, second_complement = complement_alleles(first), complement_alleles(second)
    may_flip = is_known & ~is_same & ~is_swapped
    is_flipped_same = may_flip & (effect == first_complement) & (non_effect == second_complement)
    is_flipped_swapped = may_flip & (effect == second_complement) & (non_effect == first_complement)
    return (
        is_same | is_flipped_same,
        is_swapped | is_flipped_swapped,
        is_flipped_same | is_flipped_swapped,
        is_known & (first_complement == second) & (second != ""),
    )


def _is_indel(table: Associations) -> Bools:
    return np.strings.str_len(table.effect_allele) != np.strings.str_len(table.other_allele)


def _is_different_indel(
    reference: Associations, other: Associations, left: Ints, right: Ints, is_swapped: Bools, method: Ints
) -> Bools:
    """A>AT and AT>A list the same two alleles. REF tells them apart, and failing that, frequencies."""
    first, second = reference.reference_allele[left], other.reference_allele[right]
    has_references = (first != "") & (second != "")
    other_frequency = np.where(is_swapped, 1 - other.frequency[right], other.frequency[right])
    difference = np.abs(reference.frequency[left] - other_frequency)
    tolerance = np.where(method == BY_POSITION, MAX_INDEL_DIFFERENCE_BY_POSITION, MAX_INDEL_DIFFERENCE_BY_ID)
    is_unsupported = np.isnan(difference) & is_swapped & (method == BY_POSITION)
    is_different = np.where(has_references, first != second, (difference > tolerance) | is_unsupported)
    return _is_indel(reference)[left] & is_different
