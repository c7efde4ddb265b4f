"""Encoding of VCF and BCF calls as one-byte dosage codes."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from evidence.io.tables.type_conversion import to_floats, to_integers
from evidence.typing import Bools, Floats, Ints

MISSING_ALLELE, ABSENT_ALLELE = -1, -2
"""An allele written as `.`, and the second allele of a haploid call. These are htslib's codes too."""
DOSAGE_TOLERANCE = 0.01
"""Imputation programs round, so a dosage may be a little outside 0 to 2."""
MAX_LIST_LENGTH = 255
"""A longer DS or GP list is read as missing, which bounds the memory of one record."""

TAB, COLON = ord("\t"), ord(":")
UNPHASED, PHASED = (np.frombuffer(marks, "<u2")[0] for marks in (b"\t/", b"\t|"))
DOT = (ord(".") - ord("0")) % 256


class MalformedCallError(ValueError):
    """The message quotes nothing from the file."""


def encode_fixed_width(lines: Sequence[memoryview]) -> tuple[Ints, Bools]:
    """Return codes (lines, samples) for calls like `<tab>0/1`, and which lines held only such calls.

    Each byte pair is a separator and an allele. Narrowing casts and arithmetic keep every step in NumPy's
    vector loops: a lookup table is several times slower.
    """
    pairs = np.frombuffer(b"".join(lines), "<u2").reshape(len(lines), -1)
    separators = pairs.astype(np.uint8).view("<u2")
    alleles = (pairs >> 8).astype(np.uint8)
    alleles -= ord("0")
    valid = ((separators == UNPHASED) | (separators == PHASED)).all(axis=1)
    valid &= ((alleles <= 1) | (alleles == DOT)).all(axis=1)
    allele_pairs = alleles.view("<u2")
    counts = (allele_pairs + (allele_pairs >> 8)).astype(np.uint8)  # 0, 1 or 2; 252 or more with a dot
    missing = (counts > 2).view(np.uint8)
    counts *= DOSAGE_SCALE
    counts |= missing * np.uint8(MISSING_CALL)
    return counts, valid


def encode_text_calls(line: memoryview, keys: list[bytes], sample_count: int, alt_count: int) -> Ints:
    """Return codes (alts, samples) for tab-prefixed calls. `keys` is the FORMAT column."""
    raw = np.frombuffer(line, np.uint8)
    starts = np.flatnonzero((raw == TAB) | (raw == COLON))
    first = np.flatnonzero(raw[starts] == TAB)
    if len(first) != sample_count:
        raise MalformedCallError(f"it has {len(first):,} calls where the header has {sample_count:,}")
    offsets = pa.py_buffer(np.append(starts, len(raw)).astype(np.int32))
    fields = pa.Array.from_buffers(pa.binary(), len(starts), [None, offsets, pa.py_buffer(line)])
    lengths = np.diff(first, append=len(starts))

    def extract_field(key: bytes) -> tuple[pa.Array, Bools]:
        """Return the values, with their separators, and a presence mask: trailing fields are optional."""
        present = keys.index(key) < lengths
        indices = pa.py_buffer(first[present].astype(np.int64) + keys.index(key))
        return fields.take(pa.Array.from_buffers(pa.int64(), int(present.sum()), [None, indices])), present

    alleles = dosages = None
    if b"GT" in keys:
        values, present = extract_field(b"GT")
        distinct = values.dictionary_encode()
        table = np.array([_parse_alleles(call[1:]) for call in distinct.dictionary.to_pylist()], np.int16)
        alleles = np.full((sample_count, 2), MISSING_ALLELE, np.int16)
        alleles[present] = table.reshape(-1, 2).take(to_integers(distinct.indices), axis=0)

    def read_floats(key: bytes) -> Floats:
        values, present = extract_field(key)
        parsed = _parse_float_lists(values)
        floats = np.full((sample_count, parsed.shape[1]), np.nan, np.float32)
        floats[present] = parsed
        return floats

    if b"DS" in keys and (floats := read_floats(b"DS")).shape[1] == alt_count:
        dosages = floats
    elif b"GP" in keys:
        dosages = convert_probabilities(read_floats(b"GP"), alt_count)
        return encode_record(alleles, dosages, sample_count, alt_count, is_diploid_scale=True)
    return encode_record(alleles, dosages, sample_count, alt_count)


def convert_probabilities(probabilities: Floats, alt_count: int) -> Floats:
    """Return (samples, alts) diploid dosages from NaN-padded genotype probabilities, in VCF order.

    Each row's length gives its ploidy. A row that is all 0, or neither haploid nor diploid, gives NaN.
    """
    if np.any(probabilities > 1 + DOSAGE_TOLERANCE):  # GP is Phred-scaled before VCF 4.3
        probabilities = 10 ** (-probabilities / 10)
    identity = np.eye(alt_count + 1)[:, 1:]
    second, first = np.tril_indices(alt_count + 1)
    lengths = np.isfinite(probabilities).sum(axis=1)
    totals = np.nansum(probabilities, axis=1)
    dosages = np.full((len(probabilities), alt_count), np.nan)
    for allele_counts in (2 * identity, identity[first] + identity[second]):
        rows = (lengths == len(allele_counts)) & (totals > 0)
        if rows.any():
            dosages[rows] = probabilities[rows, : len(allele_counts)] @ allele_counts / totals[rows, None]
    return dosages


def encode_record(
    alleles: Ints | None,
    dosages: Floats | None,
    sample_count: int,
    alt_count: int,
    *,
    is_diploid_scale: bool = False,
) -> Ints:
    """Return codes (alts, samples) from `alleles` (samples, 2) and `dosages` (samples, alts).

    `dosages` take precedence. A haploid call counts twice, as in PLINK, and so does its dosage unless
    `is_diploid_scale`. A call with one missing allele is missing, as is one with neither input.
    """
    if alleles is None:
        alleles = np.full((sample_count, 2), MISSING_ALLELE, np.int16)
    first, second = alleles.T
    haploid = second == ABSENT_ALLELE
    second = np.where(haploid, first, second)
    if alleles.max() > alt_count:
        raise MalformedCallError("a call names an allele that ALT does not list")
    alt_alleles = np.arange(1, alt_count + 1)[:, None]
    codes = ((first == alt_alleles).astype(np.uint8) + (second == alt_alleles)) * np.uint8(DOSAGE_SCALE)
    codes[:, (first < 0) | (second < 0)] = MISSING_CALL
    if dosages is None:
        return codes
    # A lone `.` is an uncertain haploid call beside called haploid ones, and otherwise has no ploidy.
    has_haploid_calls = not is_diploid_scale and np.any(haploid & (first >= 0))
    if has_haploid_calls:
        exceeds_one = np.any(dosages > 1 + DOSAGE_TOLERANCE, axis=1)
        if not np.any(exceeds_one & haploid & (first >= 0)):  # otherwise the file has doubled them
            dosages = np.where((haploid & ~exceeds_one)[:, None], 2 * dosages, dosages)
    return np.where(np.isnan(dosages.T), codes, encode_dosages(dosages.T))


def encode_dosages(dosages: Floats) -> Ints:
    """From dosages of 0 to 2, NaN where missing."""
    if np.any(np.abs(dosages - 1) > 1 + 2 * DOSAGE_TOLERANCE):
        raise MalformedCallError("a dosage is outside 0 to 2")
    scaled = np.rint(np.clip(dosages, 0, 2) * DOSAGE_SCALE)
    return np.fmin(scaled, MISSING_CALL).astype(np.uint8)


@lru_cache(maxsize=1024)
def _parse_alleles(call: bytes) -> tuple[int, int]:
    match = re.fullmatch(rb"[/|]?(\d{1,4}|\.)(?:[/|](\d{1,4}|\.))?((?:[/|](?:\d{1,4}|\.))*)", call)
    if match is None:
        raise MalformedCallError("a GT value is not a list of alleles")
    if match[3]:  # polyploid
        return MISSING_ALLELE, MISSING_ALLELE
    first, second = (
        ABSENT_ALLELE if part is None else MISSING_ALLELE if part == b"." else int(part)
        for part in match.group(1, 2)
    )
    return first, second


def _parse_float_lists(values: pa.Array) -> Floats:
    """Return a NaN-padded row for each comma-separated list, parsing each distinct string once."""
    distinct = values.dictionary_encode()
    try:
        parts = pc.split_pattern(pc.utf8_slice_codeunits(distinct.dictionary.cast(pa.string()), 1), ",")
        numbers = to_floats(pc.replace_substring_regex(parts.flatten(), r"^\.?$", "nan"))
    except pa.ArrowInvalid:
        raise MalformedCallError("a dosage is not a number") from None
    lengths = to_integers(pc.list_value_length(parts))
    width = lengths.max(initial=1)
    if width > MAX_LIST_LENGTH:
        return np.full((len(values), 1), np.nan)
    table = np.full((len(lengths), width), np.nan)
    table[np.arange(width) < lengths[:, None]] = numbers.clip(-9, 999)
    return table.take(to_integers(distinct.indices), axis=0)
