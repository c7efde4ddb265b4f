"""Locates a dataset's files. Standard library only, because every card imports it."""

import re
import tomllib
from pathlib import Path
from typing import Any

from evidence.errors import InputError

CONFIG_NAME = "cohort.toml"
MAX_CONFIG_BYTES = 1 << 20
GROUND_TRUTH_DIRECTORY = "sealed"

TABLE_SUFFIXES = (
    ".parquet",
    ".csv",
    ".tsv",
    ".txt",
    ".csv.gz",
    ".tsv.gz",
    ".txt.gz",
    ".adat",
    ".kin0",
    ".dat",
    ".eigenvec",
)
GENOTYPE_SUFFIXES = (".vcf.gz", ".vcf.bgz", ".vcf", ".bcf", ".bgen", ".pgen", ".bed")
COMPANION_SUFFIXES = {
    ".bed": (".bim", ".fam"),
    ".pgen": (".pvar", ".pvar.zst", ".psam"),
    ".bgen": (".sample",),
}

BENCHMARK_NAMES = {
    "genotypes": "genotypes",
    "proteins": "proteomics",
    "transcripts": "transcriptomics",
    "metabolites": "metabolomics",
    "covariates": "covariates",
    "diagnoses": "ehr_diagnoses",
    "medications": "ehr_medications",
    "targetability": "targetability",
    "death": "outcomes",
    "mace": "outcomes",
    "ecg": "ecg",
    "coronary": "coronary",
}
"""The default file stem for each TOML section."""
BENCHMARK_SCANS = {"folder": "imaging", "second_visit": "imaging_visit2"}


def find_config(directory: Path, config_path: Path | None) -> Path | None:
    """Return `config_path`, or else the directory's own cohort.toml, if any."""
    if not directory.is_dir():
        raise InputError(f"The directory {directory} does not exist. If it has moved, add the world again.")
    if config_path is None and (directory / CONFIG_NAME).is_file():
        return directory / CONFIG_NAME
    return config_path


def read_settings(config_path: Path | None) -> dict[str, Any]:
    if config_path is None:
        return {}
    if not config_path.is_file():
        raise InputError(
            f"There is no cohort configuration {config_path}. Restore it, or add the world again."
        )
    if config_path.stat().st_size > MAX_CONFIG_BYTES:
        raise InputError(f"{config_path} exceeds the limit of 1 MB for a cohort configuration. Shorten it.")
    try:
        return tomllib.loads(config_path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"{config_path} is not valid TOML in UTF-8: {error}. Correct it.") from None


def find_benchmark_file(directory: Path, section: str) -> Path | None:
    if section not in BENCHMARK_NAMES:
        return None
    suffixes = GENOTYPE_SUFFIXES if section == "genotypes" else TABLE_SUFFIXES
    candidates = (directory / (BENCHMARK_NAMES[section] + suffix) for suffix in suffixes)
    return next((path for path in candidates if path.is_file()), None)


def resolve_paths(directory: Path, name: str) -> list[Path]:
    """Resolve a file setting. A `*` in the name expands in natural order (chr2 before chr10)."""
    if GROUND_TRUTH_DIRECTORY in Path(name).parts or "\0" in name:
        raise InputError(f"The analysis may not read {name!r}. Remove it from the cohort's TOML.")
    path = directory / name
    if "*" not in path.name:
        return [path]
    return sorted(path.parent.glob(re.sub(r"\*+", "*", path.name)), key=_make_natural_sort_key) or [path]


def _make_natural_sort_key(path: Path) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.name)]
