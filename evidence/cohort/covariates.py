"""The covariate matrix: categories become indicators, and missing values are mean-imputed."""

import re

import numpy as np

from evidence.cohort.protocols import Covariates
from evidence.cohort.table_join import CohortFiles, JoinedTable
from evidence.errors import InputError
from evidence.io.tables.reader import TableFile, normalise_column_name
from evidence.typing import Floats, Ints

BENCHMARK_NUMBERS = {"p21003_i0": "age", "p21001_i0": "bmi", "p22040_i0": "exercise"}
BENCHMARK_CATEGORIES = {"p31_i0": "sex", "p20116_i0": "smoking"}
BENCHMARK_CENTRE = "p54_i0"
BENCHMARK_EXERCISE = "p22040_i0"
COMPONENT_PATTERN = r"(genetic)?pc\d+(avg)?|[pf]?22009(a|i0a|0)\d+|geneticprincipalcomponents?(array)?\d+"
"""The normalised name of a principal component's column."""
MAX_LEVELS = 200
MAX_COLUMNS = 500
MAX_MISSING_COMPONENT_FRACTION = 0.05


class CovariateTable:
    """Defaults to the benchmark's UK Biobank fields if no columns are configured."""

    def __init__(self, files: CohortFiles) -> None:
        section = files.config.covariates
        table = files.open_table("covariates", section)
        if table is None:
            raise files.make_missing_file_error("covariates")
        self.file = table
        if section.numbers is None and section.categories is None:
            self._numbers = _find_benchmark_columns(table, BENCHMARK_NUMBERS, files)
            self._categories = _find_benchmark_columns(table, BENCHMARK_CATEGORIES, files)
            if not self._numbers and not self._categories:
                raise InputError(
                    f"{table.path.name} has no column known as a covariate. In the cohort's TOML, "
                    "list them in `covariates.numbers` or `categories`, or set `numbers = []` for none."
                )
        else:
            self._numbers = _require_columns(table, section.numbers, "covariates.numbers")
            self._categories = _require_columns(table, section.categories, "covariates.categories")
        self._centre = table.resolve_column(section.centre, BENCHMARK_CENTRE, setting="covariates.centre")
        self._exercise = table.resolve_column(
            section.exercise, BENCHMARK_EXERCISE, setting="covariates.exercise"
        )
        self.columns = [
            name for name in (*self._numbers, *self._categories, self._centre, self._exercise) if name
        ]
        self.joined = files.join_table(table, "covariates", section, self.columns)

    def build_covariates(self, genotype_rows: Ints) -> Covariates:
        joined = self.joined.select_samples(genotype_rows)
        columns: dict[str, Floats] = {}
        for column, name in (self._numbers | self._categories).items():
            if column == self._centre:
                continue
            encoded = (
                self._make_indicators(joined, column, name)
                if column in self._categories
                else {name: joined.read_numbers(column)}
            )
            encoded = {key: values for key, values in encoded.items() if not np.isnan(values).all()}
            if not encoded:
                joined.files.add_note(f"The covariate {name} is empty or has one value, and is left out.")
            columns |= encoded
            if len(columns) > MAX_COLUMNS:
                raise InputError(f"The covariates exceed the limit of {MAX_COLUMNS} columns. List fewer.")
        matrix = _stack_imputed(list(columns.values()), len(genotype_rows))
        centre = (
            self._encode_levels(joined, self._centre)[1]
            if self._centre
            else np.zeros(len(genotype_rows), np.intp)
        )
        return Covariates(list(columns), matrix, centre, self._read_ancestry(genotype_rows))

    def read_exercise(self, genotype_rows: Ints) -> Floats | None:
        return (
            self.joined.select_samples(genotype_rows).read_numbers(self._exercise) if self._exercise else None
        )

    def count_missing(self, genotype_rows: Ints) -> dict[str, int]:
        joined = self.joined.select_samples(genotype_rows)
        return {column: int(np.sum(joined.read_labels(column) == "")) for column in self.columns}

    def _read_ancestry(self, genotype_rows: Ints) -> Floats | None:
        files = self.joined.files
        section = files.config.ancestry
        if section.file is None and section.columns is None:
            return None
        if section.columns == []:
            files.add_note("`ancestry.columns` is empty, so nothing is adjusted for ancestry.")
            return np.empty((len(genotype_rows), 0))
        table = files.open_table("ancestry", section)
        if table is None:
            table = self.file
            section = section.model_copy(update={"id": section.id or files.config.covariates.id})
        detected = [
            name for name in table.names if re.fullmatch(COMPONENT_PATTERN, normalise_column_name(name))
        ]
        columns = list(_require_columns(table, section.columns or detected or ["PC1"], "ancestry.columns"))
        if len(columns) > MAX_COLUMNS:
            raise InputError(f"`ancestry.columns` exceeds the limit of {MAX_COLUMNS} columns. List fewer.")
        joined = files.join_table(table, "ancestry", section, columns).select_samples(genotype_rows)
        components = [joined.read_numbers(column) for column in columns]
        for column, values in zip(columns, components, strict=True):
            if np.isnan(values).mean() > MAX_MISSING_COMPONENT_FRACTION:
                raise InputError(
                    f"{table.describe_column(column)} is missing for over "
                    f"{MAX_MISSING_COMPONENT_FRACTION:.0%} of the samples, whose ancestry would be "
                    "unadjusted. Complete it, or remove `[ancestry]` from the cohort's TOML."
                )
        files.add_note(f"The ancestry components are those of {table.path.name}.")
        return _stack_imputed(components, len(genotype_rows))

    def _make_indicators(self, joined: JoinedTable, column: str, name: str) -> dict[str, Floats]:
        """Return one indicator per level except the first. A binary category keeps `name`."""
        levels, level_index = self._encode_levels(joined, column)
        is_missing = level_index == levels.index("") if "" in levels else False
        observed_levels = [(index, label) for index, label in enumerate(levels) if label]
        return {
            name if len(observed_levels) == 2 else f"{name}={label}": np.where(
                is_missing, np.nan, level_index == index
            )
            for index, label in observed_levels[1:]
        }

    def _encode_levels(self, joined: JoinedTable, column: str) -> tuple[list[str], Ints]:
        levels, level_index = np.unique(joined.read_labels(column), return_inverse=True)
        if len(levels) > min(MAX_LEVELS, max(10, len(level_index) // 2)):
            raise InputError(
                f"{self.file.describe_column(column)} has too many levels: the limit is {MAX_LEVELS}, "
                "and half the samples. Merge some or list it under `covariates.numbers` in the cohort's TOML."
            )
        return levels.tolist(), level_index


def _stack_imputed(columns: list[Floats], sample_count: int) -> Floats:
    """Return (samples, columns), with each missing value set to its column's mean."""
    matrix = np.empty((sample_count, len(columns)))
    for index, values in enumerate(columns):
        matrix[:, index] = np.where(np.isnan(values), np.nanmean(values), values)
    return matrix


def _find_benchmark_columns(table: TableFile, fields: dict[str, str], files: CohortFiles) -> dict[str, str]:
    columns = {}
    for field, name in fields.items():
        if column := table.find_column(field, name):
            columns[column] = name
        else:
            files.add_note(f"{table.path.name} has no {field} ({name}), so nothing is adjusted for it.")
    return columns


def _require_columns(table: TableFile, configured: list[str] | None, setting: str) -> dict[str, str]:
    return {table.require_column(name, setting=setting): name for name in configured or []}
