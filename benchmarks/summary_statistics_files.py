"""Writes simulated GWAS files of any size, in producers' formats."""

from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip
from pyarrow import csv as arrow_csv
from scipy import special

from evidence.genomics.regions import Region

type FileFormat = Literal["gwas_ssf", "regenie"]

CHROMOSOME_COUNT = 22
VARIANT_SPACING = 350
CAUSAL_CHROMOSOME = 1
# Correlation with the causal variant falls by this factor with each variant in between.
LD_DECAY = 0.97
ALLELE_PAIRS = np.array([list(pair) for pair in ("AG", "GA", "CT", "TC", "AC", "GT", "AT", "CG")])


def get_causal_region(row_count: int, flank_bases: int = 500_000) -> Region:
    """Return the window around the causal variant of a file with `row_count` rows."""
    position = (row_count // CHROMOSOME_COUNT // 2 + 1) * VARIANT_SPACING
    return Region(str(CAUSAL_CHROMOSOME), position, position).expand(flank_bases)


def write_gwas_file(
    path: Path,
    row_count: int,
    seed: int,
    *,
    file_format: FileFormat = "gwas_ssf",
    causal_beta: float = 0.5,
    n: int = 50_000,
    case_fraction: float | None = None,
    variant_seed: int = 0,
) -> Path:
    """Write a GWAS with a causal variant amid `get_causal_region`, gzipped if `path` ends in .gz.

    Files with equal `row_count` and `variant_seed` have the same variants, and `seed` draws the errors, which
    are independent between variants. With `case_fraction`, effects are log odds ratios.
    """
    error_rng, variant_rng = np.random.default_rng([1, seed]), np.random.default_rng([0, variant_seed])
    rsids = variant_rng.permutation(row_count) * 97 + 1
    counts = np.full(CHROMOSOME_COUNT, row_count // CHROMOSOME_COUNT)
    counts[-1] += row_count % CHROMOSOME_COUNT
    trait_variance = 1 / (case_fraction * (1 - case_fraction)) if case_fraction else 1
    delimiter = " " if file_format == "regenie" else "\t"
    with igzip.open(path, "wb", compresslevel=2) if path.suffix == ".gz" else path.open("wb") as file:
        for chromosome, chromosome_rsids in enumerate(np.split(rsids, np.cumsum(counts)[:-1]), start=1):
            count = len(chromosome_rsids)
            frequency = variant_rng.uniform(0.02, 0.98, count).round(5)
            frequency[count // 2] = 0.3
            se = np.sqrt(trait_variance / (2 * n * frequency * (1 - frequency)))
            z = error_rng.normal(size=count)
            if chromosome == CAUSAL_CHROMOSOME:
                z += causal_beta / se[count // 2] * LD_DECAY ** np.abs(np.arange(count) - count // 2)
            effect_allele, other_allele = ALLELE_PAIRS[variant_rng.integers(len(ALLELE_PAIRS), size=count)].T
            values = {
                "chromosome": np.full(count, chromosome),
                "position": np.arange(1, count + 1) * VARIANT_SPACING,
                "rsid": pc.binary_join_element_wise("rs", pa.array(chromosome_rsids).cast(pa.string()), ""),
                "effect_allele": effect_allele,
                "other_allele": other_allele,
                "frequency": frequency,
                "beta": (z * se).round(7),
                "se": se.round(7),
                "z": z,
                "n": np.full(count, n),
            }
            table = pa.table(_format_columns(values, file_format))
            if chromosome == 1:
                file.write((delimiter.join(table.column_names) + "\n").encode())
            options = arrow_csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
            sink = pa.BufferOutputStream()
            arrow_csv.write_csv(table, sink, options)
            file.write(sink.getvalue().to_pybytes())
    return path


def _format_columns(values: dict[str, Any], file_format: FileFormat) -> dict[str, Any]:
    z, count = values["z"], len(values["z"])
    log_p = -(np.log(2) + special.log_ndtr(-np.abs(z))) / np.log(10)
    if file_format == "regenie":
        roles = ("chromosome", "position", "rsid", "other_allele", "effect_allele", "frequency")
        headers = ("CHROM", "GENPOS", "ID", "ALLELE0", "ALLELE1", "A1FREQ")
        return {header: values[role] for header, role in zip(headers, roles, strict=True)} | {
            "INFO": np.ones(count),
            "N": values["n"],
            "TEST": np.full(count, "ADD"),
            "BETA": values["beta"],
            "SE": values["se"],
            "CHISQ": (z**2).round(5),
            "LOG10P": log_p.round(6),
            "EXTRA": np.full(count, "NA"),
        }
    return {
        "chromosome": values["chromosome"],
        "base_pair_location": values["position"],
        "effect_allele": values["effect_allele"],
        "other_allele": values["other_allele"],
        "beta": values["beta"],
        "standard_error": values["se"],
        "effect_allele_frequency": values["frequency"],
        "p_value": (10**-log_p).astype(np.float32),
        "rsid": values["rsid"],
        "n": values["n"],
    }
