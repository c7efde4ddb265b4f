"""Interpret selected rows as `Associations`, and exclude those that are unusable or repeated."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog, create_associations, normalise_allele
from evidence.genomics.regions import unpack_loci
from evidence.io.summary_statistics.arrow_arrays import encode_text
from evidence.io.summary_statistics.layout import FileLayout, ReadOptions
from evidence.io.summary_statistics.rows import get_keys, get_numbers
from evidence.typing import Bools, Floats, Strings

# No unit gives numbers outside 1e-30 to 1e30, and no study a larger |z|. Within these nothing overflows.
MAX_MAGNITUDE, MAX_Z = 1e30, 1e5
MAX_NAME_LENGTH = 80
SUMMARY_ROW_NAMES = frozenset(("total", "totals", "grand total", "sum", "mean", "average"))
# This many variants repeated with different values show several traits, not a few faulty rows.
MIN_POOLED_COUNT, MIN_POOLED_FRACTION = 20, 0.25


def convert_rows(batch: pa.RecordBatch, layout: FileLayout, options: ReadOptions) -> Associations:
    """Return every row of `batch`, usable or not."""
    columns = batch.schema.names
    effect, other, ref, alt = (
        _get_alleles(batch, role) for role in ("effect_allele", "other_allele", "ref", "alt")
    )
    if "other_allele" not in columns:  # PLINK 2 tests whichever of REF and ALT is rarer
        other = np.where(effect == ref, alt, ref)
    chromosome, position = unpack_loci(get_keys(batch, "locus"))
    if "variant" in columns or position.any():
        names = _get_names(batch)
    else:
        names = np.array([f"row {row + 1}" for row in get_keys(batch, "row").tolist()], str)
    with np.errstate(all="ignore"):
        frequency = _get_frequency(batch, is_alt=effect != ref)
        minor_frequency = _keep_proportions(get_numbers(batch, "minor_frequency"))
        minor_frequency = np.minimum(minor_frequency, 1 - minor_frequency)
        n, case_count = _get_sample_sizes(
            batch, layout, options, np.fmin(minor_frequency, np.minimum(frequency, 1 - frequency))
        )
        beta, se = get_numbers(batch, "beta"), get_numbers(batch, "se")
        if "z" in columns:
            beta, se = _convert_z_scores(
                get_numbers(batch, "z"), _coalesce(frequency, minor_frequency), n, case_count
            )
    return create_associations(
        len(batch),
        name=names,
        rsid=get_keys(batch, "rsid"),
        chromosome=chromosome,
        position=position,
        grch37_position=unpack_loci(get_keys(batch, "grch37_locus"))[1],
        effect_allele=effect,
        other_allele=other,
        reference_allele=other if layout.format_name == "UKB-PPP" else ref,
        beta=np.where(np.abs(beta) < 1 / MAX_MAGNITUDE, 0, beta),
        se=se,
        frequency=frequency,
        minor_frequency=minor_frequency,
        n=n,
        case_count=case_count,
        build=layout.build,
        source=layout.source.path.name,
        table_id=str(layout.source.path.absolute()),
        is_effect_allele_uncertain=layout.is_effect_allele_uncertain,
    )


def select_usable_rows(batch: pa.RecordBatch, associations: Associations, log: ExclusionLog) -> Associations:
    """Return the usable rows of `associations`, which `convert_rows` made from `batch`, each variant once."""
    beta, se = associations.beta, associations.se
    is_in_range = (se > 1 / MAX_MAGNITUDE) & (se < MAX_MAGNITUDE) & (np.abs(beta) / MAX_Z < se)
    is_summary_row = np.zeros(len(associations), bool)
    is_unplaced = (associations.rsid == 0) & (associations.position == 0)
    is_summary_row[is_unplaced] = [
        name.lower() in SUMMARY_ROW_NAMES for name in associations.name[is_unplaced].tolist()
    ]
    faults = {
        "mr_keep is false": _is_rejected(batch),
        "no variant name": associations.variant == "",
        "a spreadsheet's summary row": is_summary_row,
        "missing effect": ~np.isfinite(beta),
        "missing standard error": np.isnan(se),
        "standard error not positive": se <= 0,
        "effect or standard error impossibly large or small": ~is_in_range,
    }
    is_usable = np.ones(len(associations), bool)
    for fault, has_fault in faults.items():
        log.exclude(associations.variant[is_usable & has_fault], f"{fault} in {associations.source}")
        is_usable &= ~has_fault
    return _remove_repeats(associations.select(is_usable), log)


def _get_names(batch: pa.RecordBatch) -> Strings:
    if "variant" not in batch.schema.names:
        return np.full(len(batch), "")
    return np.array([(name or "").strip()[:MAX_NAME_LENGTH] for name in batch["variant"].to_pylist()], str)


def _get_alleles(batch: pa.RecordBatch, role: str) -> Strings:
    if role not in batch.schema.names:
        return np.full(len(batch), "")
    alleles, indices = encode_text(batch[role])
    return np.array(list(map(normalise_allele, alleles)), str)[indices]


def _is_rejected(batch: pa.RecordBatch) -> Bools:
    if "keep" not in batch.schema.names:
        return np.zeros(len(batch), bool)
    values, indices = encode_text(batch["keep"])
    return np.array([value.upper() not in ("TRUE", "T", "1", "1.0") for value in values])[indices]


def _get_frequency(batch: pa.RecordBatch, is_alt: Bools) -> Floats:
    counted_frequency = get_numbers(batch, "alt_count") / get_numbers(batch, "allele_number")
    alt_frequency = _coalesce(get_numbers(batch, "alt_frequency"), counted_frequency)
    frequency = _coalesce(get_numbers(batch, "frequency"), 1 - get_numbers(batch, "other_frequency"))
    return _keep_proportions(_coalesce(frequency, np.where(is_alt, alt_frequency, 1 - alt_frequency)))


def _get_sample_sizes(
    batch: pa.RecordBatch, layout: FileLayout, options: ReadOptions, minor_frequency: Floats
) -> tuple[Floats, Floats]:
    case_count = get_numbers(batch, "case_count")
    n = _coalesce(get_numbers(batch, "n"), case_count + get_numbers(batch, "control_count"))
    n = _coalesce(n, get_numbers(batch, "allele_number") / 2)
    n = _coalesce(n, np.round(get_numbers(batch, "minor_count") / (2 * minor_frequency)))
    sizes = []
    for values, stated, default in (
        (n, options.n, layout.n),
        (case_count, options.case_count, layout.case_count),
    ):
        is_valid = (values > 3) & (values < MAX_MAGNITUDE) & (stated is None)
        is_default_shared = stated is not None or layout.trait_column is None
        sizes.append(
            np.where(is_valid, values, default if default and default > 3 and is_default_shared else np.nan)
        )
    return sizes[0], sizes[1]


def _convert_z_scores(z: Floats, frequency: Floats, n: Floats, case_count: Floats) -> tuple[Floats, Floats]:
    """Return effects in SD of the trait (Zhu et al. 2016), or in log odds where cases are counted."""
    se = 1 / np.sqrt(2 * frequency * (1 - frequency) * (n + z**2))
    case_fraction = case_count / n
    se = np.where(np.isnan(case_fraction), se, se / np.sqrt(case_fraction * (1 - case_fraction)))
    return z * se, se


def _coalesce(values: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(values), fallback, values)


def _keep_proportions(values: Floats) -> Floats:
    return np.where((values > 0) & (values < 1), values, np.nan)


def _remove_repeats(associations: Associations, log: ExclusionLog) -> Associations:
    """A variant repeated with different values is excluded altogether, since either copy may be wrong."""
    site_ids = np.where(associations.locus > 0, associations.locus, -associations.rsid)
    _, site_indices, site_counts = np.unique(site_ids, return_inverse=True, return_counts=True)
    candidate_rows = np.flatnonzero(site_counts[site_indices] > 1)
    if not len(candidate_rows):
        return associations
    candidates = associations.select(candidate_rows)
    names = candidates.variant.tolist()
    alleles = list(zip(candidates.effect_allele.tolist(), candidates.other_allele.tolist(), strict=True))
    values = list(zip(alleles, candidates.beta.tolist(), candidates.se.tolist(), strict=True))
    groups: dict[object, list[int]] = defaultdict(list)
    for index, (site_id, (effect, other)) in enumerate(
        zip(site_ids[candidate_rows].tolist(), alleles, strict=True)
    ):
        # The order of an indel's alleles may be all that separates an insertion from a deletion.
        allele_key = frozenset((effect, other)) if len(effect) == len(other) else (effect, other)
        groups[site_id, "" if site_id and effect else names[index].lower(), allele_key].append(index)
    is_kept = np.ones(len(associations), bool)
    conflicting_names, copied_names = [], []
    for first, *copies in groups.values():
        is_kept[candidate_rows[copies]] = False
        if any(values[copy] != values[first] for copy in copies):
            is_kept[candidate_rows[first]] = False
            conflicting_names.append(names[first])
        else:
            copied_names += [names[copy] for copy in copies]
    variant_count = len(conflicting_names) + int(is_kept.sum())
    if len(conflicting_names) >= max(MIN_POOLED_COUNT, MIN_POOLED_FRACTION * variant_count):
        raise InputError(
            f"{associations.source} repeats {len(conflicting_names):,} variants with different effects, so "
            "it seems to hold several traits. Map their column to the role trait, and choose one."
        )
    log.exclude(conflicting_names, f"repeated with different values in {associations.source}")
    log.exclude(copied_names, f"copy of an earlier row of {associations.source}")
    return associations.select(is_kept)
