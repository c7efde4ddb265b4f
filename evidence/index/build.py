"""Build the index of a dataset."""

import json
import shutil
from dataclasses import astuple, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from evidence.cohort.protocols import Assays, CohortDataset
from evidence.errors import InputError
from evidence.index.assay_matrices import AssayMatrix
from evidence.index.design_matrix import make_design
from evidence.index.genome_build import find_displaced_proteins
from evidence.index.ingest.cis_windows import CisWindow, WindowCoverage, locate_windows, make_cis_windows
from evidence.index.ingest.cohort import IngestedCohort, format_name_list, ingest_cohort, require_proteins
from evidence.index.ingest.disk_space import check_disk_space
from evidence.index.ingest.variant_filter import VariantFilter
from evidence.index.kinship import estimate_relatives
from evidence.index.ld_blocks import LdBlocks, find_ld_blocks
from evidence.index.pqtl.complete_case import Basis
from evidence.index.pqtl.locus_discovery import ScanResults, scan_metabolites, scan_proteins
from evidence.index.pqtl.ols import AssociationTester
from evidence.index.pqtl.transcripts import summarise_transcripts
from evidence.index.storage import save_record
from evidence.index.store import METHOD_VERSION, ScannedKind
from evidence.progress import Progress, ignore_progress
from evidence.results import MIN_CELL_COUNT
from evidence.typing import Bools, Floats

MAX_VARIANTS = 200_000
"""Up to this many, all are kept and scanned. A larger file needs gene positions."""

MIN_REPORTABLE_SUM_SQUARES = 4 * (MIN_CELL_COUNT - 1)
"""A carrier adds at most 4 to a variant's sum of squares, so a variant above this is not a small cell. A
rarer variant's effect would describe a few participants, and is too imprecise for an instrument."""


def build_index(
    dataset: CohortDataset,
    directory: Path,
    progress: Progress = ignore_progress,
    outcomes: Floats | None = None,
    min_kinship: float | None = None,
) -> None:
    """Write the index to the empty `directory`. Call it through `build_directory_once`.

    `outcomes` is (outcomes, samples), NaN where missing. Above MAX_VARIANTS, variants associated with an
    outcome are kept too. `progress` is called from several threads. Given `min_kinship`, relatives are
    estimated and the index holds a maximal unrelated subset of the samples.
    """
    assays = _open_scanned_assays(dataset)
    windows = make_cis_windows(dataset.read_genes(), assays["protein"].names)
    variant_filter = _make_variant_filter(dataset, windows, outcomes)
    variant_count = variant_filter.expected_variants if variant_filter else dataset.estimate_variant_count()
    molecule_count = sum(len(table.names) for table in assays.values())
    directory.mkdir(parents=True, exist_ok=True)
    with (
        check_disk_space(directory, len(dataset.sample_ids), variant_count, molecule_count),
        TemporaryDirectory(dir=directory) as scratch,
        threadpool_limits(1, "blas"),
    ):
        cohort = ingest_cohort(
            dataset, assays, directory, progress, variant_filter, MIN_REPORTABLE_SUM_SQUARES
        )
        notes = []
        if min_kinship is not None:
            is_kept, note = estimate_relatives(cohort.genotypes, cohort.genome_wide, min_kinship, progress)
            notes.append(note)
            if not is_kept.all():
                dataset = dataset.select_samples(dataset.sample_ids[is_kept])
                cohort.genotypes.codes.path.unlink()
                for table in cohort.tables.values():
                    shutil.rmtree(table.values.path.parent)
                variant_filter = _make_variant_filter(
                    dataset, windows, None if outcomes is None else outcomes[:, is_kept]
                )
                cohort = ingest_cohort(
                    dataset,
                    _open_scanned_assays(dataset),
                    directory,
                    progress,
                    variant_filter,
                    MIN_REPORTABLE_SUM_SQUARES,
                )
        builder = _IndexBuilder(dataset, cohort, directory, Path(scratch), progress)
        scanned = builder.index_proteins(windows, thinned=variant_filter is not None)
        builder.index_metabolites(scanned)
        builder.write_metadata(scanned, notes)


def _open_scanned_assays(dataset: CohortDataset) -> dict[ScannedKind, Assays]:
    assays: dict[ScannedKind, Assays] = {"protein": require_proteins(dataset)}
    if (metabolites := dataset.open_assays("metabolite")) is not None:
        assays["metabolite"] = metabolites
    return assays


def _make_variant_filter(
    dataset: CohortDataset, windows: dict[str, CisWindow], outcomes: Floats | None
) -> VariantFilter | None:
    variant_count = dataset.estimate_variant_count()
    if variant_count <= MAX_VARIANTS:
        return None
    if not windows:
        raise InputError(
            f"The genotype file has about {variant_count:,} variants. Without gene positions the limit is "
            f"{MAX_VARIANTS:,}. Add an annotation with each protein's chromosome, start and end to the "
            "cohort's TOML, so that only cis windows need be kept, or filter the file."
        )
    design = make_design(dataset.read_covariates(), ancestry=np.empty((len(dataset.sample_ids), 0)))
    return VariantFilter(WindowCoverage(list(windows.values())), variant_count, outcomes, Basis(design.basis))


class _IndexBuilder:
    """The steps after ingestion. Each writes its part of the index."""

    def __init__(
        self,
        dataset: CohortDataset,
        cohort: IngestedCohort,
        directory: Path,
        scratch: Path,
        progress: Progress,
    ) -> None:
        self._dataset, self._cohort = dataset, cohort
        self._directory, self._scratch, self._progress = directory, scratch, progress
        self._ld_blocks: LdBlocks = find_ld_blocks(cohort.genotypes, cohort.design.basis, progress)
        self._tables: dict[ScannedKind, AssayMatrix] = {}
        self._notes = cohort.format_notes()
        if untestable := len(cohort.list_untestable_variants()):
            self._notes.append(
                f"Variants left out, as too rare or determined by the covariates: {untestable:,}."
            )

    def index_proteins(self, windows: dict[str, CisWindow], *, thinned: bool) -> Bools:
        """Returns which variants were scanned against every protein."""
        cohort, progress = self._cohort, self._progress
        window_ranks = self._locate_windows(windows)
        tester = cohort.make_tester("protein", self._scratch, progress)
        gram = tester.residuals.compute_gram(progress)
        scanned = cohort.genome_wide | (len(cohort.genotypes) <= MAX_VARIANTS)
        results = scan_proteins(
            tester, self._ld_blocks, scanned, window_ranks, gram, infer=not thinned, progress=progress
        )
        results = self._flag_invalid_windows(results, windows, window_ranks)
        self._save_results("protein", tester, results)
        if thinned:
            self._notes.append(
                f"Kept {len(cohort.genotypes):,} variants: cis windows, a thinned genome-wide set and the "
                "outcomes' own."
                + " A protein with no gene position has no instrument."
                * (len(window_ranks) < len(gram))
            )
        if (transcripts := self._dataset.open_assays("transcript")) is not None:
            names, leads = cohort.tables["protein"].names, results.loci.lead.variant
            summary = summarise_transcripts(transcripts, names, tester, leads, cohort.min_samples, progress)
            save_record(self._directory / "transcript", summary)
        return results.scanned

    def index_metabolites(self, scanned: Bools) -> None:
        table = self._cohort.tables.get("metabolite")
        if table is not None and table.names:
            tester = self._cohort.make_tester("metabolite", self._scratch, self._progress)
            results = scan_metabolites(tester, self._ld_blocks, scanned, self._progress)
            self._save_results("metabolite", tester, results)

    def write_metadata(self, scanned: Bools, sample_notes: list[str]) -> None:
        dataset, genotypes, directory = self._dataset, self._cohort.genotypes, self._directory
        np.save(directory / "sample_ids.npy", np.asarray(dataset.sample_ids, str))
        np.save(directory / "frequency.npy", genotypes.frequency)
        np.save(directory / "ld_block.npy", self._ld_blocks.block[self._ld_blocks.rank])
        np.save(directory / "scanned.npy", scanned)
        save_record(directory / "variants", genotypes.variants)
        save_record(directory / "design", self._cohort.design)
        _write_json(
            directory / "genes.json", {name: astuple(gene) for name, gene in dataset.read_genes().items()}
        )
        _write_json(directory / "targetability.json", dataset.read_targetability())
        tables = {
            kind: {"names": table.names, "skipped": table.skipped} for kind, table in self._tables.items()
        }
        manifest = {
            "method_version": METHOD_VERSION,
            "tables": tables,
            "notes": [*dataset.notes, *sample_notes, *self._notes],
        }
        _write_json(directory / "manifest.json", manifest)

    def _locate_windows(self, windows: dict[str, CisWindow]) -> dict[int, range]:
        names = self._cohort.tables["protein"].names
        by_row = {row: windows[name] for row, name in enumerate(names) if name in windows}
        window_ranks = locate_windows(by_row, self._cohort.genotypes.variants, self._ld_blocks.order)
        if window_ranks and not any(window_ranks.values()):
            raise InputError(
                "No variant lies in any protein's cis window. Check that the annotation and the genotypes "
                "name chromosomes alike and use the same genome build."
            )
        if empty := [names[row] for row, window in window_ranks.items() if not window]:
            self._notes.append(format_name_list("Proteins with no variant in their cis window", empty))
        return window_ranks

    def _flag_invalid_windows(
        self, results: ScanResults, windows: dict[str, CisWindow], window_ranks: dict[int, range]
    ) -> ScanResults:
        names, lead = self._cohort.tables["protein"].names, results.loci.lead
        by_row = {row: windows[names[row]] for row in window_ranks}
        displaced = find_displaced_proteins(by_row, lead, results.hits, self._cohort.genotypes.variants)
        if displaced:
            heading = "Proteins whose pQTL lies outside their cis window, as if on another genome build"
            self._notes.append(format_name_list(heading, [names[row] for row in displaced]))
        empty = [row for row, ranks in window_ranks.items() if not ranks]
        lead = replace(lead, is_window_invalid=np.isin(np.arange(len(names)), [*empty, *displaced]))
        return replace(results, loci=replace(results.loci, lead=lead))

    def _save_results(self, kind: ScannedKind, tester: AssociationTester, results: ScanResults) -> None:
        table, directory = self._cohort.tables[kind], self._directory / kind
        residuals = tester.residuals
        np.save(directory / "residual_sd.npy", np.sqrt(residuals.squares / residuals.df))
        for name, record in {"scales": table.scales, "hits": results.hits, **vars(results.loci)}.items():
            save_record(directory / name, record)
        self._tables[kind] = table


def _write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value), encoding="utf-8")
