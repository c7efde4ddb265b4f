"""Ingests a dataset in one pass, ready for association testing."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np

from evidence.cohort.protocols import Assays, CohortDataset, Covariates
from evidence.errors import InputError
from evidence.index.assay_matrices import AssayMatrix, store_assays
from evidence.index.design_matrix import make_design
from evidence.index.genotypes import GenotypeMatrix, compute_alt_frequency
from evidence.index.ingest.variant_filter import VariantFilter
from evidence.index.model import DesignMatrix
from evidence.index.pca import MAX_COMPONENTS, MIN_REGIONS, compute_ancestry_pcs, count_regions
from evidence.index.pqtl.complete_case import Basis
from evidence.index.pqtl.moments import MIN_SUM_SQUARES, Moments, compute_moments
from evidence.index.pqtl.ols import AssociationTester
from evidence.index.pqtl.residuals import store_residuals
from evidence.index.storage import DiskMatrix, concatenate_records, index_record
from evidence.index.store import ScannedKind
from evidence.progress import Progress
from evidence.typing import Bools

MIN_RESIDUAL_DF = 10
"""A molecule needs this many more samples than the design could have columns."""

MAX_NAMES_PER_NOTE = 20


@dataclass(frozen=True)
class IngestedCohort:
    """`genome_wide` marks the variants that were not kept merely for lying in a cis window."""

    genotypes: GenotypeMatrix
    genome_wide: Bools
    tables: dict[ScannedKind, AssayMatrix]
    min_samples: int
    design: DesignMatrix
    basis: Basis
    moments: Moments
    has_estimated_ancestry: bool

    def make_tester(self, kind: ScannedKind, scratch: Path, progress: Progress) -> AssociationTester:
        values = self.tables[kind].values
        residuals = store_residuals(values, self.basis, scratch / kind, progress, f"Adjusting {kind}s")
        return AssociationTester(self.genotypes, self.moments, residuals)

    def format_notes(self) -> list[str]:
        notes = [
            format_name_list(
                f"Skipped {kind}s ({reason})",
                [name for name, skip_reason in table.skipped.items() if skip_reason == reason],
            )
            for kind, table in self.tables.items()
            for reason in sorted(set(table.skipped.values()))
        ]
        if len(self.design.dropped):
            notes.append(
                format_name_list("Dropped covariates that the others determine", self.design.dropped.tolist())
            )
        if self.has_estimated_ancestry and count_regions(self.genotypes) < MIN_REGIONS:
            notes.append(
                "The genotypes cover too few regions to estimate ancestry, which may confound the results. "
                "Give genome-wide principal components under `[ancestry]`."
            )
        return notes

    def list_untestable_variants(self) -> list[str]:
        return self.genotypes.variants.label[~self.moments.testable].tolist()


def format_name_list(heading: str, names: list[str]) -> str:
    omitted_count = len(names) - MAX_NAMES_PER_NOTE
    suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
    return f"{heading}: {', '.join(names[:MAX_NAMES_PER_NOTE])}{suffix}."


def require_proteins(dataset: CohortDataset) -> Assays:
    assays = dataset.open_assays("protein")
    if assays is None:
        raise InputError("The dataset has no table of proteins. Add one.")
    return assays


def ingest_cohort(
    dataset: CohortDataset,
    assays: Mapping[ScannedKind, Assays],
    directory: Path,
    progress: Progress,
    variant_filter: VariantFilter | None = None,
    min_sum_squares: float = MIN_SUM_SQUARES,
) -> IngestedCohort:
    """Write `genotypes.bin` and each kind's `values.bin` to `directory`, concurrently."""
    covariates, sample_count = dataset.read_covariates(), len(dataset.sample_ids)
    min_samples = _compute_min_samples(covariates)
    stop = Event()
    with ThreadPoolExecutor(1) as executor:
        try:
            futures = {
                kind: executor.submit(
                    store_assays, table, kind, directory, sample_count, min_samples, stop, progress
                )
                for kind, table in assays.items()
            }
            genotypes, associated = _store_genotypes(
                dataset, directory / "genotypes.bin", variant_filter, progress
            )
            thinned = (
                variant_filter.is_in_thinned_set(genotypes.variants)
                if variant_filter
                else np.ones(len(genotypes), bool)
            )
            ancestry = covariates.ancestry
            design = make_design(
                covariates, compute_ancestry_pcs(genotypes, thinned) if ancestry is None else ancestry
            )
            basis = Basis(design.basis)
            moments = compute_moments(genotypes, basis, min_sum_squares, progress)
            tables = {kind: future.result() for kind, future in futures.items()}
        finally:
            stop.set()
    if not tables["protein"].names:
        raise InputError(
            f"No protein can be used: each is constant or has values for fewer than {min_samples} samples. "
            "Check the protein table and its missing-value codes."
        )
    return IngestedCohort(
        genotypes, thinned | associated, tables, min_samples, design, basis, moments, ancestry is None
    )


def _compute_min_samples(covariates: Covariates) -> int:
    component_count = MAX_COMPONENTS if covariates.ancestry is None else covariates.ancestry.shape[1]
    min_samples = (
        len(covariates.names) + len(np.unique(covariates.centre)) + component_count + MIN_RESIDUAL_DF
    )
    if len(covariates.centre) < min_samples:
        raise InputError(
            f"Fewer than {min_samples} samples have genotypes, proteins and covariates: too few to adjust "
            "for these covariates and centres. Check that the ids match, or use fewer covariates."
        )
    return min_samples


def _store_genotypes(
    dataset: CohortDataset, path: Path, variant_filter: VariantFilter | None, progress: Progress
) -> tuple[GenotypeMatrix, Bools]:
    """The kept variants, and which of them are associated with an outcome."""
    codes = DiskMatrix(path, np.uint8, len(dataset.sample_ids)).create_file()
    variants, frequencies, tester = [], [], []
    for block in dataset.iter_genotypes(variant_filter.needs_decoding if variant_filter else None):
        if not len(block.codes):
            continue
        frequency = compute_alt_frequency(block.codes)
        associated = (
            variant_filter.is_associated(block, frequency)
            if variant_filter
            else np.zeros(len(frequency), bool)
        )
        kept = (
            associated | variant_filter.is_kept_by_position(block.variants) if variant_filter else slice(None)
        )
        codes.write_rows(len(codes), block.codes[kept])
        variants.append(index_record(block.variants, kept))
        frequencies.append(frequency[kept])
        tester.append(associated[kept])
        progress("Reading genotypes", dataset.get_genotype_progress())
    if len(codes) == 0:
        raise InputError("The genotype file holds no usable variant. Check that it is the right file.")
    progress("Reading genotypes", 1)
    return GenotypeMatrix(concatenate_records(variants), np.concatenate(frequencies), codes), np.concatenate(
        tester
    )
