"""Infers a cohort.toml from a directory's files."""

from pathlib import Path
from typing import Any

import tomli_w

from evidence.cohort import file_discovery
from evidence.cohort.config import VERSION
from evidence.cohort.config_inference.outcomes import format_outcomes, infer_death_settings, infer_outcomes
from evidence.cohort.config_inference.table_roles import (
    CATEGORIES,
    CENTRE,
    HOSPITAL_DIAGNOSES,
    LABORATORY,
    NUMBERS,
    DetectedTable,
    Inventory,
    inspect_directory,
)
from evidence.cohort.covariates import BENCHMARK_CATEGORIES, BENCHMARK_NUMBERS, COMPONENT_PATTERN
from evidence.cohort.samples import ID_COLUMNS
from evidence.errors import InputError
from evidence.io.tables.reader import TableFile, normalise_column_name

MIN_PROTEIN_COLUMNS = 8
"""A wider table of unknown role may be taken for proteins."""
HEADING = "# Inferred from the cohort's files. Edit it freely: the next card follows it."


def needs_config(directory: Path) -> bool:
    """False for the benchmark layout, even with one file missing, which is reported as an error."""
    *others, covariates = (
        file_discovery.find_benchmark_file(directory, name)
        for name in ("genotypes", "proteins", "covariates")
    )
    has_scans = (directory / file_discovery.BENCHMARK_SCANS["folder"]).is_dir()
    if [*others, covariates].count(None) > 1 or not (
        has_scans or file_discovery.find_benchmark_file(directory, "diagnoses")
    ):
        return True
    return covariates is not None and not TableFile(covariates).find_column(
        *BENCHMARK_NUMBERS, *BENCHMARK_CATEGORIES
    )


def infer_config(directory: Path) -> str:
    inventory = inspect_directory(directory)
    phenotypes = inventory.get_tables("phenotypes") + inventory.get_tables("unknown")
    with_covariates = [
        table for table in phenotypes + inventory.get_tables("proteins") if _count_covariates(table)
    ]
    narrow = [table for table in phenotypes if len(table.columns) <= MIN_PROTEIN_COLUMNS]
    covariates = max(with_covariates or narrow, key=_count_covariates, default=None)
    if covariates is None:
        raise _make_missing_table_error(directory, inventory, "covariates", "columns such as age and sex")
    wide = [table for table in inventory.get_tables("unknown") if len(table.columns) > MIN_PROTEIN_COLUMNS]
    proteins = next(
        iter(inventory.get_tables("proteins") + [table for table in wide if table is not covariates]), None
    )
    if proteins is None:
        raise _make_missing_table_error(directory, inventory, "proteins", "a column for each protein")
    settings: dict[str, Any] = {
        "version": VERSION,
        "folder": str(directory),
        "genotypes": {"file": inventory.genotypes},
        "proteins": _infer_assay_settings(proteins),
        "covariates": _infer_covariate_settings(covariates),
    }
    for table in (covariates, *phenotypes):
        if table is not proteins and (components := table.match_columns(COMPONENT_PATTERN)):
            settings.setdefault("ancestry", table.settings | {"columns": components})
    for role in (
        "transcripts",
        "metabolites",
        "diagnoses",
        "medications",
        "annotation",
        "ancestry",
        "relatives",
    ):
        if tables := inventory.get_tables(role):
            is_assay = role in ("transcripts", "metabolites")
            settings[role] = _infer_assay_settings(tables[0]) if is_assay else tables[0].settings
    for table in phenotypes:
        if table.match_columns(HOSPITAL_DIAGNOSES):
            settings.setdefault("diagnoses", table.settings)
    outcomes = infer_outcomes(
        [table for table in phenotypes if table is not proteins], "diagnoses" in settings
    )
    if death := infer_death_settings(outcomes):
        settings["death"] = death
    unused = [f"# Not used: {' '.join(reason.split())}" for reason in _explain_unused_files(inventory)]
    return "\n".join([HEADING, *unused, tomli_w.dumps(settings), *format_outcomes(outcomes)])


def _explain_unused_files(inventory: Inventory) -> list[str]:
    unmatched = [
        f"{table.name} has no ids in common with the genotypes."
        for table in inventory.get_tables("unmatched")
    ]
    return unmatched + inventory.read_errors


def _make_missing_table_error(
    directory: Path, inventory: Inventory, section: str, expected_columns: str
) -> InputError:
    cause = f"Found no {section} in {directory}: a table with the genotypes' ids and {expected_columns}."
    remedy = f"Add one, or write a {file_discovery.CONFIG_NAME} that sets `{section}.file`."
    return InputError(" ".join([cause, *_explain_unused_files(inventory)[:3], remedy]))


def _count_covariates(table: DetectedTable) -> int:
    return len(table.match_columns(NUMBERS, CATEGORIES, CENTRE))


def _infer_assay_settings(table: DetectedTable) -> dict[str, Any]:
    ignored = table.match_columns(LABORATORY, *map(normalise_column_name, ID_COLUMNS), "age", "sex", "bmi")
    return table.settings | ({"ignore": ignored} if ignored else {})


def _infer_covariate_settings(table: DetectedTable) -> dict[str, Any]:
    """An age given in bands is a category. If none is recognised, the user must list some or opt for none."""
    numbers = [name for name in table.match_columns(NUMBERS) if not table.head.is_non_numeric(name)]
    categories = [name for name in table.match_columns(NUMBERS, CATEGORIES) if name not in numbers]
    centres = table.match_columns(CENTRE) or table.match_columns("batch(id)?")
    settings = table.settings | (
        {"numbers": numbers, "categories": categories} if numbers or categories else {}
    )
    return settings | ({"centre": centres[0]} if centres else {})
