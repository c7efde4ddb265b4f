"""Turn a file's columns into record batches with integer search keys.

Every row of a file passes through here, so only the keys are derived. `conversion` interprets the few
rows that a query selects.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidence.errors import InputError
from evidence.genomics.regions import MAX_POSITION, POSITION_BITS, get_chromosome_code
from evidence.io.summary_statistics.arrow_arrays import encode_text, from_numpy, take_list_elements, to_numpy
from evidence.io.summary_statistics.columns import TEXT_ROLES
from evidence.io.summary_statistics.layout import MARKER_PATTERN, FileLayout, get_z_threshold
from evidence.io.summary_statistics.table_source import MISSING_VALUES, Columns
from evidence.io.summary_statistics.trait_columns import VCF_FIELDS
from evidence.typing import Floats, Ints

NUMBER_PATTERN = r"(?i)^[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf)$"
EFFECT_ROLES = ("beta", "ratio", "se", "ci_low", "ci_high", "z", "p")
KEY_ROLES = ("chromosome", "position", "marker", "test")


class RowParser:
    """Batches have `locus`, `rsid`, `beta` and `se` (or `z`), and a column for each other role."""

    def __init__(self, layout: FileLayout) -> None:
        self._layout = layout
        self._source = layout.source
        self._vcf_sample = layout.trait_columns.vcf_sample
        self.roles = _select_needed_roles(layout)
        self._types = {name: pa.float64() for role, name in self.roles.items() if role not in TEXT_ROLES}
        self._types |= {name: pa.string() for role, name in self.roles.items() if role in TEXT_ROLES}
        if self._vcf_sample:
            self._types = {name: kind for name, kind in self._types.items() if name not in VCF_FIELDS}
            self._types |= dict.fromkeys(("FORMAT", self._vcf_sample), pa.string())

    def read_batches(self) -> Iterator[pa.RecordBatch]:
        """Yield the file's rows in order, numbered from 0 in the column `row`."""
        row_count = 0
        for batch in self._source.map_batches(self._types, self._convert_columns):
            yield _number_rows(batch, row_count)
            row_count += len(batch)

    def parse_lines(self, lines: list[str]) -> pa.RecordBatch:
        columns = self._source.parse_chunk("\n".join([*lines, "", ""]).encode(), self._types)
        return _number_rows(self._convert_columns(columns), 0)

    def _convert_columns(self, columns: Columns) -> pa.RecordBatch:
        if self._vcf_sample:
            columns |= self._split_vcf_fields(columns["FORMAT"], columns[self._vcf_sample])
        row_count = len(next(iter(columns.values())))
        text = {
            role: columns[name].cast(pa.string()) for role, name in self.roles.items() if role in TEXT_ROLES
        }
        numbers = {
            role: self._parse_numbers(columns[name], role)
            for role, name in self.roles.items()
            if role not in TEXT_ROLES
        }
        keys: dict[str, Ints] = dict.fromkeys(("locus", "rsid"), np.zeros(row_count, np.int64))
        if "variant" in text:
            keys["rsid"] = parse_rsids(text["variant"])
        if "position" in numbers and "chromosome" in text:
            keys["locus"] = pack_text_loci(text["chromosome"], numbers["position"])
            if self._layout.format_name == "UKB-PPP":
                position = take_list_elements(pc.split_pattern(text["variant"], ":", max_splits=2), 1)
                keys["grch37_locus"] = pack_text_loci(
                    text["chromosome"], self._parse_numbers(position, "position")
                )
        elif "marker" in text:
            keys["locus"] = parse_marker_loci(text["marker"])
        if self._layout.format_name == "GTEx" and "effect_allele" not in text and "marker" in text:
            parts = pc.split_pattern(text["marker"], "_")
            text |= {"ref": take_list_elements(parts, 2), "effect_allele": take_list_elements(parts, 3)}
        with np.errstate(all="ignore"):
            arrays = keys | _derive_effects(numbers, row_count)
        arrays |= {role: values for role, values in numbers.items() if role not in EFFECT_ROLES + KEY_ROLES}
        output = {name: from_numpy(values) for name, values in arrays.items()}
        output |= {role: values for role, values in text.items() if role not in KEY_ROLES}
        batch = pa.RecordBatch.from_arrays(list(output.values()), names=list(output))
        if "test" in text:  # PLINK and REGENIE add rows for covariates and interactions
            tests, test_indices = encode_text(text["test"])
            is_additive = np.array([_is_additive_test(test.upper()) for test in tests])[test_indices]
            return batch if is_additive.all() else batch.filter(from_numpy(is_additive))
        return batch

    def _split_vcf_fields(self, formats: pa.Array, values: pa.Array) -> Columns:
        format_names, format_indices = encode_text(formats)
        lists = pc.split_pattern(values, ":")
        fields = {}
        for name in set(self.roles.values()) & set(VCF_FIELDS):
            indices = [
                keys.index(name) if name in keys else -1 for keys in (f.split(":") for f in format_names)
            ]
            fields[name] = take_list_elements(lists, np.array(indices, np.int32)[format_indices])
        return fields

    def _parse_numbers(self, column: pa.Array, role: str) -> Floats:
        """Text that is not a number is an error in an effect column, and a missing value elsewhere."""
        if self._source.has_decimal_comma:
            column = pc.replace_substring(column.cast(pa.string()), ",", ".")
        try:
            return to_numpy(column, np.float64, np.nan)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            column = pc.utf8_trim_whitespace(column.cast(pa.string()))
        is_number = to_numpy(pc.match_substring_regex(column, NUMBER_PATTERN), bool)
        if role in EFFECT_ROLES and set(encode_text(column.filter(from_numpy(~is_number)))[0]) - set(
            MISSING_VALUES
        ):
            raise InputError(
                f"The column {self.roles[role]} of {self._source.path.name} holds text. "
                "Empty the cells that are not numbers."
            )
        values = np.full(len(column), np.nan)
        values[is_number] = to_numpy(column.filter(from_numpy(is_number)), np.float64)
        return values


def get_keys(batch: pa.RecordBatch, name: str) -> Ints:
    return to_numpy(batch[name], np.int64) if name in batch.schema.names else np.zeros(len(batch), np.int64)


def get_numbers(batch: pa.RecordBatch, name: str) -> Floats:
    return to_numpy(batch[name], np.float64) if name in batch.schema.names else np.full(len(batch), np.nan)


def get_absolute_z(batch: pa.RecordBatch) -> Floats:
    if "z" in batch.schema.names:
        return np.abs(get_numbers(batch, "z"))
    with np.errstate(all="ignore"):
        return np.abs(get_numbers(batch, "beta")) / get_numbers(batch, "se")


def parse_rsids(ids: pa.Array) -> Ints:
    """Return the number of the rsID that each id starts with, as in rs12, rs12,rs34 or rs12:A:G; or 0."""
    rsids = np.zeros(len(ids), np.int64)
    has_prefix = to_numpy(pc.or_(pc.starts_with(ids, "rs"), pc.starts_with(ids, "RS")), bool)
    if not has_prefix.any():
        return rsids
    digits = pc.binary_replace_slice(ids, 0, 2, "")
    is_plain = has_prefix & to_numpy(pc.ascii_is_decimal(digits), bool)
    is_plain &= to_numpy(pc.binary_length(digits), np.int32) <= 11
    rsids[is_plain] = to_numpy(digits if is_plain.all() else digits.filter(from_numpy(is_plain)), np.int64)
    if (has_suffix := has_prefix & ~is_plain).any():
        parts = pc.extract_regex(digits.filter(from_numpy(has_suffix)), r"^(?P<number>\d{1,11})(?:$|[,;:_ ])")
        rsids[has_suffix] = to_numpy(pc.struct_field(parts, "number"), np.int64)
    return rsids


def parse_marker_loci(markers: pa.Array) -> Ints:
    """Return the packed locus in each id such as 1:1000:A:G or chr1_1000; or 0."""
    parts = pc.extract_regex(markers, MARKER_PATTERN)
    position = to_numpy(pc.struct_field(parts, "position"), np.float64)
    return pack_text_loci(pc.struct_field(parts, "chromosome"), position)


def _select_needed_roles(layout: FileLayout) -> dict[str, str]:
    """Leave out the columns that others make redundant, since parsing is the main cost."""
    roles = dict(layout.columns)
    redundant = {"log_p"}
    has_interval = {"ci_low", "ci_high"} <= roles.keys()
    if "se" in roles or has_interval:
        redundant |= {"p", "z"} if roles.keys() & {"beta", "ratio"} else {"p"}
    elif "z" in roles:
        redundant.add("p")
    if "frequency" in roles:
        redundant |= {"alt_count", "alt_frequency", "other_frequency"}
    if "other_allele" in roles and roles.get("alt") == roles.get("effect_allele"):
        redundant.add("alt")
    return {role: name for role, name in roles.items() if role not in redundant}


def _number_rows(batch: pa.RecordBatch, first_row: int) -> pa.RecordBatch:
    rows = from_numpy(np.arange(first_row, first_row + len(batch), dtype=np.uint32))
    return pa.RecordBatch.from_arrays([*batch.columns, rows], names=[*batch.schema.names, "row"])


def _is_additive_test(test: str) -> bool:
    return test in ("", "ADD", "ADD-CONDTL") or test.startswith("ADD-WGR")


def pack_text_loci(chromosomes: pa.Array, positions: Floats) -> Ints:
    names, name_indices = encode_text(chromosomes)
    offsets = np.array([get_chromosome_code(name) << POSITION_BITS for name in names], np.int64)[name_indices]
    is_known = (offsets > 0) & (positions >= 1) & (positions <= MAX_POSITION)
    known_positions = np.where(is_known, positions, 0).astype(np.int64)
    return offsets * is_known + known_positions


def _derive_effects(numbers: dict[str, Floats], row_count: int) -> dict[str, Floats]:
    """Beside an odds ratio the standard error is on the log scale, as PLINK and the GWAS Catalog write it."""
    if not numbers.keys() & {"beta", "ratio"}:
        return {"z": numbers["z"]}
    missing = np.full(row_count, np.nan)
    beta, se = numbers.get("beta", missing), numbers.get("se", missing)
    if "ratio" in numbers:
        beta = _fill_missing(beta, lambda: np.log(numbers["ratio"]))
    if {"ci_low", "ci_high"} <= numbers.keys():
        low, high = numbers["ci_low"], numbers["ci_high"]
        width = np.where(np.isnan(numbers.get("ratio", missing)), high - low, np.log(high / low))
        se = _fill_missing(se, lambda: width / (2 * get_z_threshold(0.05)))
    if "z" in numbers:
        se = np.abs(beta / numbers["z"])
    elif "p" in numbers:
        from evidence.stats.p_values import compute_normal_z

        se = np.abs(beta) / compute_normal_z(numbers["p"])
    return {"beta": beta, "se": se}


def _fill_missing(values: Floats, compute_fallback: Callable[[], Floats]) -> Floats:
    is_missing = np.isnan(values)
    return np.where(is_missing, compute_fallback(), values) if is_missing.any() else values
