"""Detects a directory's genotypes, and each table's id column and role."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evidence.cohort import file_discovery
from evidence.cohort.annotation import ALIAS_COLUMNS, CHROM_COLUMNS
from evidence.cohort.assays import LONG_NAME_COLUMNS, LONG_VALUE_COLUMNS
from evidence.cohort.health_records import ATC_COLUMNS, ICD_COLUMNS
from evidence.cohort.relatives import FIRST_ID_COLUMNS, KINSHIP_COLUMNS
from evidence.cohort.samples import ID_COLUMNS, UNMATCHED, SampleIndex
from evidence.errors import InputError
from evidence.io.genotypes.reader import GenotypeReader
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.reader import TableFile, normalise_column_name

MAX_TABLES = 100
MAX_ID_CANDIDATES = 40
"""How many of a table's first columns are tried as its id. SomaScan puts about thirty before its values."""
ROLE_BY_NAME = {
    "other": r"visit_?2|dictionary|readme|targetability|^ecg|^coronary",
    "transcripts": r"transcript|rna",
    "metabolites": r"metabol|nmr",
    "proteins": r"prote|olink|npx|soma",
    "phenotypes": r"covar|pheno|outcome|clinic|baseline|demograph",
}

# Patterns for column names, in lower case and without punctuation.
NUMBERS = (
    r"age(at)?(baseline|recruit(ment)?|assessment(cent(re|er))?|enrol+ment|entry|visit|sampling|blooddraw)?"
    r"(in)?(years|yrs)?|(baseline|recruitment)age|agewhenattendedassessmentcentre(instance0)?"
    r"|bmi|bodymassindex(bmi)?(instance0)?|[pf]?(21022|21003|21001|22040)(i0|00)?"
)
CATEGORIES = (
    r"(genetic)?sex|gender|(is)?(fe)?male|smok(er|ing)(status)?(instance0)?|ethnicity|(genotyping)?array"
    r"|p31(i0)?|f?3100|[pf]?20116(i0|00)"
)
CENTRE = r"(ukbiobank)?(assessment|study|recruitment)?(cent(re|er)|site)(instance0)?|clinic|p54i0|f?5400"
HOSPITAL_DIAGNOSES = r"p41270(a\d+)?"
LABORATORY = r"(plate|batch|well|slide|subarray|scanner|run|panel)(id|position)?|rowcheck|.*normscale.*"


@dataclass(frozen=True)
class DetectedTable:
    """`name` is relative to the directory, and `head` holds the table's first rows."""

    name: str
    role: str
    id: str | None
    head: TableBatch[TableFile]

    @property
    def columns(self) -> list[str]:
        return self.head.file.names

    @property
    def settings(self) -> dict[str, Any]:
        return {"file": self.name} | (
            {"id": self.id} if self.id and self.role not in ("annotation", "relatives") else {}
        )

    def match_columns(self, *patterns: str) -> list[str]:
        """Columns other than the id whose names, in lower case and without punctuation, match."""
        pattern = re.compile("|".join(patterns))
        return [
            name
            for name in self.columns
            if pattern.fullmatch(normalise_column_name(name)) and name != self.id
        ]


@dataclass(frozen=True)
class Inventory:
    """`read_errors` has a message for each table file that could not be read."""

    genotypes: str
    tables: list[DetectedTable]
    read_errors: list[str]

    def get_tables(self, role: str) -> list[DetectedTable]:
        """The widest first."""
        return sorted(
            (detected for detected in self.tables if detected.role == role),
            key=lambda detected: -len(detected.columns),
        )


def inspect_directory(directory: Path) -> Inventory:
    """Looks in the directory and the directories directly inside it."""
    subdirectories = (
        path
        for path in directory.glob("[!.]*")
        if path.is_dir() and path.name != file_discovery.GROUND_TRUTH_DIRECTORY
    )
    paths = sorted(path for parent in (directory, *subdirectories) for path in parent.glob("[!.]*"))
    genotypes = _detect_genotypes(directory, paths)
    sample_lookup = SampleIndex(
        GenotypeReader(file_discovery.resolve_paths(directory, genotypes), lambda note: None).samples
    )
    tables, read_errors = [], []
    for path in [path for path in paths if path.name.lower().endswith(file_discovery.TABLE_SUFFIXES)][
        :MAX_TABLES
    ]:
        try:
            table = TableFile(path)
            if head := next(table.iter_batches(table.names), None):
                key = _detect_id_column(head, sample_lookup)
                tables.append(
                    DetectedTable(path.relative_to(directory).as_posix(), _infer_role(head, key), key, head)
                )
        except InputError as error:
            if _infer_role_from_name(path) not in (None, "other"):
                raise
            read_errors.append(str(error))
    return Inventory(genotypes, tables, read_errors)


def _detect_genotypes(directory: Path, paths: list[Path]) -> str:
    """Return a file name, or a glob for per-chromosome files. The fastest format is preferred."""
    for suffix in reversed(file_discovery.GENOTYPE_SUFFIXES):
        names = [
            path.relative_to(directory).as_posix()
            for path in paths
            if path.name.endswith(suffix) and (suffix != ".bed" or path.with_suffix(".bim").exists())
        ]
        if len(names) == 1:
            return names[0]
        if names:
            if shared := set.intersection(*map(_make_chromosome_globs, names)):
                return min(shared)
            raise InputError(
                f"{directory} has several sets of genotypes, such as {names[0]} and {names[1]}. "
                f"Move the others away, or write a {file_discovery.CONFIG_NAME} that sets `genotypes.file`."
            )
    raise InputError(
        f"{directory} has no genotypes: no genotypes.vcf.gz or other VCF, BCF, PGEN, or BED with its .bim "
        f"and .fam. Restore them, or write a {file_discovery.CONFIG_NAME} that sets `genotypes.file`."
    )


def _make_chromosome_globs(name: str) -> set[str]:
    """Return `name` with `*` substituted for each possible chromosome token."""
    matches = re.finditer(r"(\d+|XY|X|Y|MT?)(?![^/]*/)", name)
    return {f"{name[: match.start()]}*{name[match.end() :]}" for match in matches}


def _detect_id_column(head: TableBatch[TableFile], sample_lookup: SampleIndex) -> str | None:
    """Return the column matching the most samples. Numbers match by chance, so ID_COLUMNS go first."""

    def count_matches(column: str) -> int:
        return int(np.count_nonzero(sample_lookup.locate_ids(head.encode_levels(column)[0]) != UNMATCHED))

    table = head.file
    named = [*filter(None, map(table.find_column, ID_COLUMNS))]
    others = [*table.names[:MAX_ID_CANDIDATES], table.names[-1]]
    if (best := max(named, key=count_matches, default=None)) and count_matches(best):
        return best
    if table.find_column(*CHROM_COLUMNS):
        return None
    other = max(others, key=count_matches)
    return other if count_matches(other) else best


def _infer_role(head: TableBatch[TableFile], key: str | None) -> str:
    table = head.file
    by_name = _infer_role_from_name(table.path)
    if by_name == "other":
        return "other"
    if table.find_column(*FIRST_ID_COLUMNS) and table.find_column(*KINSHIP_COLUMNS):
        return "relatives"
    if table.vendor_layout and key:
        return "proteins"
    if table.path.suffix == ".eigenvec" and key:
        return "ancestry"
    is_long = table.find_column(*LONG_NAME_COLUMNS) and table.find_column(*LONG_VALUE_COLUMNS)
    if not is_long and (
        table.find_column(*CHROM_COLUMNS) or (key is None and table.find_column(*ALIAS_COLUMNS))
    ):
        return "annotation"
    if key is None:
        return "unmatched"
    if by_name not in (None, "phenotypes"):
        return by_name
    for role, columns in (("diagnoses", ICD_COLUMNS[:-4]), ("medications", ATC_COLUMNS[:-1])):
        if table.find_column(*columns):
            return role
    return "proteins" if is_long else by_name or "unknown"


def _infer_role_from_name(path: Path) -> str | None:
    return next(
        (role for role, pattern in ROLE_BY_NAME.items() if re.search(pattern, path.name.lower())), None
    )
