"""The standalone pQTL scan: all variants against all proteins, written to Parquet."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from threadpoolctl import threadpool_limits

from evidence.cohort.protocols import CohortDataset
from evidence.index.ingest.cohort import IngestedCohort, format_name_list, ingest_cohort, require_proteins
from evidence.index.ingest.disk_space import check_disk_space, make_scratch_directory
from evidence.index.model import HIT_P, DesignMatrix
from evidence.index.pqtl.prefilter import iter_significant_pairs
from evidence.io.atomic_write import replace_atomically
from evidence.progress import Progress, ignore_progress
from evidence.typing import Strings

SCHEMA = pa.schema(
    {
        "protein": pa.string(),
        "variant": pa.string(),
        "beta": pa.float64(),
        "se": pa.float64(),
        "p": pa.float64(),
        "n": pa.int64(),
    }
)


@dataclass(frozen=True)
class ScanSummary:
    protein_count: int
    variant_count: int
    pair_count: int
    design: DesignMatrix
    notes: list[str]


def run_pqtl_scan(
    dataset: CohortDataset,
    output_path: Path,
    scratch: Path,
    p_threshold: float = HIT_P,
    progress: Progress = ignore_progress,
) -> ScanSummary:
    """Write pairs with p <= `p_threshold` to `output_path`, atomically, in protein units per ALT allele.

    `scratch` is the parent directory for temporary files.
    """
    proteins = require_proteins(dataset)
    with (
        make_scratch_directory(scratch) as directory,
        check_disk_space(
            directory, len(dataset.sample_ids), dataset.estimate_variant_count(), len(proteins.names)
        ),
        replace_atomically(output_path) as temporary_path,
        threadpool_limits(1, "blas"),
    ):
        cohort = ingest_cohort(dataset, {"protein": proteins}, directory, progress)
        pairs = _write_pairs(cohort, p_threshold, temporary_path, directory, progress)
    notes = [*dataset.notes, *cohort.format_notes()]
    if untestable := cohort.list_untestable_variants():
        notes.append(
            format_name_list("Untestable variants (constant, or determined by the covariates)", untestable)
        )
    return ScanSummary(
        len(cohort.tables["protein"].names), len(cohort.genotypes), pairs, cohort.design, notes
    )


def write_covariates(design: DesignMatrix, sample_ids: Strings, path: Path) -> None:
    """The design without its intercept, as plink2's `--covar` reads it. This is participant-level data."""
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow(["#IID", *("_".join(name.split()) for name in design.names[1:])])
        writer.writerows(
            [sample_id, *row.tolist()]
            for sample_id, row in zip(sample_ids, design.matrix[:, 1:], strict=True)
        )


def _write_pairs(
    cohort: IngestedCohort, p_threshold: float, path: Path, scratch: Path, progress: Progress
) -> int:
    table, tester = cohort.tables["protein"], cohort.make_tester("protein", scratch, progress)
    names, labels = pa.array(table.names), pa.array(cohort.genotypes.variants.label.tolist())
    rows, count = np.arange(len(cohort.genotypes)), 0
    with pq.ParquetWriter(path, SCHEMA, use_dictionary=["protein", "variant", "n"]) as writer:
        for pairs in iter_significant_pairs(tester, rows, p_threshold, progress, "Scanning proteins"):
            sd = table.scales.sd[pairs.molecule]
            columns = [names.take(pairs.molecule), labels.take(pairs.variant), pairs.beta * sd, pairs.se * sd]
            writer.write_table(pa.table([*columns, tester.compute_p_values(pairs), pairs.n], schema=SCHEMA))
            count += len(pairs)
    return count
