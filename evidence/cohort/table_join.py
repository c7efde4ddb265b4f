"""Opens the table of a configuration section and joins it to the genotyped samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from evidence.cohort import file_discovery
from evidence.cohort.config import CohortConfig, FileSection, TableSection
from evidence.cohort.missing_codes import find_negative_codes, reject_suspected_codes
from evidence.cohort.samples import ID_COLUMNS, UNMATCHED, SampleIndex, map_samples_to_rows, require_overlap
from evidence.errors import InputError
from evidence.io.genotypes.quality import QualityThresholds
from evidence.io.genotypes.reader import GenotypeReader
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.reader import TableFile
from evidence.typing import Floats, Ints, Strings


class CohortFiles:
    """A dataset's directory, configuration and genotyped samples, and the notes made while reading."""

    def __init__(self, directory: Path, config: CohortConfig) -> None:
        self.directory = directory
        self.config = config
        self.notes: dict[str, None] = {}
        self.matched: dict[str, Ints] = {}
        """For each file read so far, the positions in the genotyped samples that it covers."""
        paths = self.find_paths("genotypes", config.genotypes)
        if not paths:
            raise self.make_missing_file_error("genotypes")
        thresholds = QualityThresholds(**config.genotypes.model_dump(exclude={"file"}))
        self.genotypes = GenotypeReader(paths, self.add_note, thresholds)
        self.samples = SampleIndex(self.genotypes.samples)

    def add_note(self, text: str) -> None:
        self.notes[text] = None

    def find_paths(self, name: str, section: FileSection) -> list[Path]:
        """A configured file must exist; a default benchmark file is optional."""
        if section.file is None:
            return [path] if (path := file_discovery.find_benchmark_file(self.directory, name)) else []
        paths = file_discovery.resolve_paths(self.directory, section.file)
        if not paths[0].is_file():
            raise InputError(
                f"There is no file {paths[0]}. Restore it, or correct `{name}.file` in the cohort's TOML."
            )
        return paths

    def open_table(self, name: str, section: FileSection) -> TableFile | None:
        paths = self.find_paths(name, section)
        if len(paths) > 1:
            raise InputError(f"`{name}.file` in the cohort's TOML matches several files. Name one.")
        return TableFile(paths[0]) if paths else None

    def make_missing_file_error(self, name: str) -> InputError:
        expected = file_discovery.BENCHMARK_NAMES[name] + (".vcf.gz" if name == "genotypes" else ".parquet")
        return InputError(
            f"{self.directory} has no {expected}. Restore it, or set `{name}.file` in the cohort's TOML, "
            "which `targetcard world add` drafts."
        )

    def find_id_column(self, table: TableFile, name: str, section: TableSection) -> str:
        configured = section.id or self.config.id
        detected = None if configured else table.find_column(*ID_COLUMNS) or table.find_index_column()
        return detected or table.require_column(configured or "subject_id", setting=f"{name}.id")

    def record_match(self, sample_index: Ints, file: str, setting: str) -> None:
        self.matched[file] = np.flatnonzero(np.bincount(sample_index[sample_index != UNMATCHED]))
        require_overlap(len(self.matched[file]) > 0, file, setting)

    def read_matched(
        self, table: TableFile, name: str, section: TableSection, columns: Sequence[str]
    ) -> tuple[TableBatch, Ints]:
        """Return `columns` and each row's index among the genotyped samples."""
        id_column = self.find_id_column(table, name, section)
        missing = self.config.missing if section.missing is None else section.missing
        rows = table.read_columns([id_column, *columns]).mask_missing_codes(missing, exempt_column=id_column)
        sample_index = self.samples.locate_rows(rows, id_column)
        if len(sample_index):
            self.record_match(sample_index, table.path.name, f"{name}.id")
        return rows, sample_index

    def join_table(
        self, table: TableFile, name: str, section: TableSection, columns: Sequence[str]
    ) -> JoinedTable:
        """Align a table of one row per sample with the genotyped samples."""
        rows, sample_index = self.read_matched(table, name, section, columns)
        require_overlap(len(sample_index) > 0, table.path.name, f"{name}.id")
        return JoinedTable(
            self,
            rows,
            map_samples_to_rows(sample_index, len(self.samples.ids), table.path.name),
            section.valid,
        )


@dataclass(frozen=True)
class JoinedTable:
    """`row` gives each sample's row, or UNMATCHED."""

    files: CohortFiles
    rows: TableBatch
    row: Ints
    valid: Sequence[float]

    def select_samples(self, genotype_rows: Ints) -> JoinedTable:
        return JoinedTable(self.files, self.rows, self.row[genotype_rows], self.valid)

    def read_numbers(self, column: str) -> Floats:
        """float64, NaN where missing or coded as missing. Raises if a value may be an undeclared code."""
        values = self._mask_negative_codes(column)
        reject_suspected_codes(values, self.valid, self.rows.file.describe_column(column))
        return values

    def _mask_negative_codes(self, column: str) -> Floats:
        values = np.where(
            self.row == UNMATCHED, np.nan, self.rows.read_numbers(column)[self.row].astype(np.float64)
        )
        values[np.isinf(values)] = np.nan
        codes = [code for code in find_negative_codes(values, column) if code not in self.valid]
        if self.files.config.negative_codes and codes:
            self.files.add_note(
                f"{self.rows.file.describe_column(column)} has negative codes "
                f"({', '.join(map(str, codes[:5]))}), read as missing."
            )
            values[np.isin(values, codes)] = np.nan
        return values

    def read_text(self, column: str) -> Strings:
        return np.where(self.row == UNMATCHED, "", self.rows.read_text(column)[self.row])

    def read_labels(self, column: str) -> Strings:
        """Return normalised category labels, empty where missing."""
        if self.rows.try_read_numbers(column) is None:
            texts, level_index = self.rows.encode_levels(column)
            labels = np.array([normalise_label(text) for text in texts.tolist()], np.str_)
            return np.where(self.row == UNMATCHED, "", labels[level_index[self.row]])
        levels, level_index = np.unique(self._mask_negative_codes(column), return_inverse=True)
        return np.array([normalise_label(value) for value in levels.tolist()], np.str_)[level_index]


def normalise_label(value: float | str) -> str:
    if isinstance(value, str):
        return " ".join(normalize("NFKC", value).lower().split()).removesuffix(".")
    return "" if np.isnan(value) else f"{value:.15g}"
