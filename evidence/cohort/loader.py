"""Opens a dataset in the benchmark layout, or one configured by a TOML file."""

import copy
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from evidence.cohort import annotation, file_discovery, health_records, outcomes, relatives
from evidence.cohort.assays import AssayTable, open_assays
from evidence.cohort.config import OutcomeSection, load_config
from evidence.cohort.covariates import CovariateTable
from evidence.cohort.protocols import (
    Covariates,
    Diagnoses,
    Events,
    Gene,
    Medications,
    MoleculeKind,
    OutcomeSpec,
)
from evidence.cohort.samples import MIN_CELL_COUNT, UNMATCHED, format_sample_count, map_samples_to_rows
from evidence.cohort.table_join import CohortFiles
from evidence.errors import InputError
from evidence.io.genotypes.variants import GenotypeBlock, Variants
from evidence.io.scan_files import get_scan_id, list_scan_files
from evidence.typing import Bools, Floats, Ints, Strings

SCAN_PREFIX = re.compile(r"^\D+(?=\d+$)")


def open_dataset(directory: Path, config: Path | None = None) -> FileDataset:
    """Read headers and join ids. `config_path` defaults to the directory's cohort.toml, if any."""
    return FileDataset(CohortFiles(directory, load_config(file_discovery.find_config(directory, config))))


class FileDataset:
    """A `CohortDataset` on disk. Optional files are opened lazily."""

    def __init__(self, files: CohortFiles) -> None:
        self.files = files
        self.covariate_table = CovariateTable(files)
        self._assays: dict[MoleculeKind, AssayTable | None] = {}
        proteins = self._get_genotyped_assays("protein")
        if proteins is None:
            raise files.make_missing_file_error("proteins")
        is_complete = (proteins.row != UNMATCHED) & (self.covariate_table.joined.row != UNMATCHED)
        if is_complete.sum() < MIN_CELL_COUNT:
            raise InputError(
                f"The genotypes, proteins and covariates have fewer than {MIN_CELL_COUNT} ids in common. "
                "Give them the same ids, or set `id` in the cohort's TOML."
            )
        if excluded_count := int(np.sum(~is_complete)):
            count = format_sample_count(excluded_count)
            files.add_note(f"Genotyped people left out for want of proteins or covariates: {count}.")
        self._genotyped_proteins = proteins
        self._set_samples(relatives.exclude_listed_relatives(files, np.flatnonzero(is_complete)))

    @property
    def outcomes(self) -> list[OutcomeSpec]:
        return [outcome.to_spec() for outcome in self._outcomes.values()]

    @property
    def notes(self) -> list[str]:
        return list(self.files.notes)

    @property
    def min_estimated_kinship(self) -> float | None:
        section = self.files.config.relatives
        return section.min_kinship if section.exclude and section.file is None else None

    def select_samples(self, sample_ids: Strings) -> FileDataset:
        if np.array_equal(sample_ids, self.sample_ids):
            return self
        subset = copy.copy(self)
        vars(subset).pop("_diagnoses", None)
        subset._set_samples(self.genotype_rows[np.isin(self.sample_ids, sample_ids)])
        return subset

    def iter_genotypes(self, keep: Callable[[Variants], Bools] | None = None) -> Iterator[GenotypeBlock]:
        return self.files.genotypes.iter_blocks(self.sample_ids, keep)

    def get_genotype_progress(self) -> float:
        return self.files.genotypes.get_progress()

    def estimate_variant_count(self) -> int:
        return self._estimated_variant_count

    def read_covariates(self) -> Covariates:
        return self.covariate_table.build_covariates(self.genotype_rows)

    def open_assays(self, kind: MoleculeKind) -> AssayTable | None:
        table = self._get_genotyped_assays(kind)
        return table and replace(table, row=table.row[self.genotype_rows])

    def read_genes(self) -> dict[str, Gene]:
        return self._genes

    def read_targetability(self) -> dict[str, dict[str, float | str]]:
        return annotation.read_targetability(self.files)

    def read_diagnoses(self) -> Diagnoses | None:
        return self._diagnoses

    def read_medications(self) -> Medications | None:
        return health_records.read_medications(self.files, self._sample_index)

    def read_events(self, name: Literal["death", "mace"]) -> Events | None:
        return outcomes.read_events(self.files, name, self.genotype_rows)

    def read_outcome(self, spec: OutcomeSpec) -> Floats | Events:
        return outcomes.read_outcome(
            self.files, self._outcomes[spec.name], self.covariate_table.file, self.genotype_rows
        )

    def find_mri_images(self, visit: Literal[1, 2]) -> dict[int, Path]:
        setting = "folder" if visit == 1 else "second_visit"
        configured = getattr(self.files.config.scans, setting)
        directory = file_discovery.resolve_paths(
            self.files.directory, configured or file_discovery.BENCHMARK_SCANS[setting]
        )[0]
        if configured and not directory.is_dir():
            raise InputError(
                f"The directory {directory} does not exist. Correct `scans.{setting}` in the cohort's TOML."
            )
        paths = list_scan_files(directory)
        if not paths:
            return {}
        sample_index = self.files.samples.locate_ids(np.array([get_scan_id(path) for path in paths]))
        if (sample_index == UNMATCHED).all():  # SUBJ_00012.npz, where the tables say 12
            sample_index = self.files.samples.locate_ids(
                np.array([SCAN_PREFIX.sub("", get_scan_id(path)) for path in paths])
            )
        self.files.record_match(sample_index, f"{directory.name}/", f"scans.{setting}")
        row = map_samples_to_rows(sample_index, len(self._sample_index), f"{directory.name}/")[
            self.genotype_rows
        ]
        return {index: paths[row[index]] for index in np.flatnonzero(row != UNMATCHED).tolist()}

    def read_exercise(self) -> Floats | None:
        return self.covariate_table.read_exercise(self.genotype_rows)

    def read_other_measures(self) -> dict[str, Floats]:
        measures: dict[str, Floats] = {}
        for name in ("ecg", "coronary"):
            section = getattr(self.files.config, name)
            if table := self.files.open_table(name, section):
                labels = (self.files.find_id_column(table, name, section), table.find_index_column())
                columns = [column for column in table.names if column not in labels]
                joined = self.files.join_table(table, name, section, columns).select_samples(
                    self.genotype_rows
                )
                for column in columns:
                    if joined.rows.try_read_numbers(column) is not None:
                        key = f"{name}_{column}" if column in measures else column
                        measures[key] = joined.read_numbers(column)
        return measures

    @cached_property
    def _outcomes(self) -> dict[str, OutcomeSection]:
        return {
            outcome.name: outcome
            for outcome in outcomes.list_outcomes(self.files, bool(self.find_mri_images(1)))
        }

    @cached_property
    def _genes(self) -> dict[str, Gene]:
        return annotation.read_genes(self.files, self.proteins)

    @cached_property
    def _diagnoses(self) -> Diagnoses | None:
        return health_records.read_diagnoses(self.files, self._sample_index)

    @cached_property
    def _estimated_variant_count(self) -> int:
        return self.files.genotypes.estimate_variant_count()

    def _set_samples(self, genotype_rows: Ints) -> None:
        self.genotype_rows = genotype_rows
        """The index of each sample among the genotyped samples."""
        self.sample_ids: Strings = self.files.samples.ids[genotype_rows]
        self.proteins = replace(self._genotyped_proteins, row=self._genotyped_proteins.row[genotype_rows])
        self._sample_index = map_samples_to_rows(genotype_rows, len(self.files.samples.ids), "")

    def _get_genotyped_assays(self, kind: MoleculeKind) -> AssayTable | None:
        if kind not in self._assays:
            config = self.files.config
            section = getattr(config, f"{kind}s")
            reserved_columns = (
                [*self.covariate_table.columns] if section.file == config.covariates.file else []
            )
            for outcome in config.outcomes:
                if section.file and section.file == (outcome.file or config.covariates.file):
                    reserved_columns += filter(None, (outcome.column or outcome.name, outcome.time))
            self._assays[kind] = open_assays(self.files, f"{kind}s", section, reserved_columns)
        return self._assays[kind]
