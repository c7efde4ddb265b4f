"""The schema of cohort.toml, a stored format. Omitted settings follow the benchmark layout."""

import datetime
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from evidence.cohort.file_discovery import read_settings
from evidence.cohort.protocols import OutcomeKind, OutcomeSpec
from evidence.errors import InputError

VERSION = 1
MAX_OUTCOMES = 50


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class FileSection(Section):
    file: str | None = None


class GenotypeSection(FileSection):
    require_pass: bool = True
    min_imputation_quality: float = Field(default=0.3, ge=0, le=1)
    min_call_rate: float = Field(default=0.9, ge=0, le=1)


class RelativeSection(FileSection):
    """`file` lists pairs and their kinship; without it, kinship is estimated from the genotypes.

    The default `min_kinship` is the lower bound of second-degree relatives (Manichaikul et al. 2010).
    """

    exclude: bool = True
    min_kinship: float = Field(default=0.0884, gt=0, le=0.5)


class TableSection(FileSection):
    """A table of samples. `id` and `missing` override the top-level settings.

    `valid` lists values that resemble missing-value codes, but are measurements.
    """

    id: str | None = None
    missing: list[float | str] | None = None
    valid: list[float] = []


class AssaySection(TableSection):
    """A column per molecule or, given `name` and `value`, a row per measurement."""

    name: str | None = None
    value: str | None = None
    ignore: list[str] = []
    transform: Literal["auto", "log", "none"] = "auto"
    visit_column: str | None = None
    visit: float | str | None = None
    drop_warnings: bool = False


class AncestrySection(TableSection):
    """Principal components that replace the estimated ones. `file` defaults to the covariates' table."""

    columns: list[str] | None = None


class CovariateSection(TableSection):
    numbers: list[str] | None = None
    categories: list[str] | None = None
    centre: str | None = None
    exercise: str | None = None


class EventSection(TableSection):
    column: str | None = None
    case: float | str | None = None
    time: str | None = None
    time_unit: Literal["years", "months", "days"] = "years"


class OutcomeSection(EventSection):
    """If `column` holds first-occurrence dates, `baseline` and `end` (dates or columns) replace `time`."""

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,39}$")
    kind: OutcomeKind
    label: str | None = Field(default=None, max_length=100)
    unit: str | None = Field(default=None, max_length=40)
    higher_is_worse: bool | None = None
    codes: list[str] = []
    baseline: datetime.date | str | None = None
    end: datetime.date | str | None = None
    smallest_effect: float | None = Field(default=None, gt=0, allow_inf_nan=False)

    @field_validator("codes")
    @classmethod
    def _normalise_codes(cls, codes: list[str]) -> list[str]:
        prefixes = [code.strip().upper().replace(".", "") for code in codes]
        if not all(re.fullmatch(r"[A-Z][0-9][0-9A-Z]{0,5}", prefix) for prefix in prefixes):
            raise ValueError('list each ICD-10 code or prefix by itself, as in ["I42.0", "I50"]')
        return prefixes

    @model_validator(mode="after")
    def _require_kind_settings(self) -> Self:
        follow_up = "end" if self.baseline else "time"
        required = {"number": "higher_is_worse", "time_to_event": follow_up, "icd10": "codes"}.get(self.kind)
        if required and getattr(self, required) in (None, []):
            raise ValueError(f"an outcome of kind {self.kind} needs `{required}`")
        is_ratio = self.kind in ("binary", "time_to_event", "icd10")
        if is_ratio and self.smallest_effect is not None and self.smallest_effect <= 1:
            raise ValueError(f"`smallest_effect` of kind {self.kind} is an odds or hazard ratio above 1")
        return self

    def to_spec(self) -> OutcomeSpec:
        label = self.label or self.name.replace("_", " ")
        higher_is_worse = self.higher_is_worse is not False
        return OutcomeSpec(
            self.name, self.kind, label, self.unit, higher_is_worse, tuple(self.codes), self.smallest_effect
        )


class CodeSection(TableSection):
    code: str | None = None


class DiagnosisSection(CodeSection):
    phase: str | None = None
    baseline: datetime.date | None = None
    date: str | None = None


class NamedSection(FileSection):
    """A table about molecules."""

    name: str | None = None


class AnnotationSection(NamedSection):
    aliases: list[str] | None = None
    chrom: str | None = None
    start: str | None = None
    end: str | None = None


class ScanSection(Section):
    folder: str | None = None
    second_visit: str | None = None


class CohortConfig(Section):
    """`folder` locates the files when `world add` is given only the TOML."""

    version: Literal[1] = 1
    folder: str | None = None
    id: str | None = None
    missing: list[float | str] = []
    negative_codes: bool = True
    genotypes: GenotypeSection = Field(default_factory=GenotypeSection)
    relatives: RelativeSection = Field(default_factory=RelativeSection)
    ancestry: AncestrySection = Field(default_factory=AncestrySection)
    proteins: AssaySection = Field(default_factory=AssaySection)
    transcripts: AssaySection = Field(default_factory=AssaySection)
    metabolites: AssaySection = Field(default_factory=AssaySection)
    covariates: CovariateSection = Field(default_factory=CovariateSection)
    outcomes: list[OutcomeSection] = Field(default=[], max_length=MAX_OUTCOMES)
    annotation: AnnotationSection = Field(default_factory=AnnotationSection)
    targetability: NamedSection = Field(default_factory=NamedSection)
    diagnoses: DiagnosisSection = Field(default_factory=DiagnosisSection)
    medications: CodeSection = Field(default_factory=CodeSection)
    death: EventSection = Field(default_factory=EventSection)
    mace: EventSection = Field(default_factory=EventSection)
    ecg: TableSection = Field(default_factory=TableSection)
    coronary: TableSection = Field(default_factory=TableSection)
    scans: ScanSection = Field(default_factory=ScanSection)

    @field_validator("outcomes")
    @classmethod
    def _require_unique_names(cls, outcomes: list[OutcomeSection]) -> list[OutcomeSection]:
        if len({outcome.name.casefold() for outcome in outcomes}) < len(outcomes):
            raise ValueError("give each outcome a name of its own")
        return outcomes


def load_config(path: Path | None) -> CohortConfig:
    """Parse `path`, or return the benchmark layout's configuration if it is None."""
    settings = read_settings(path)
    version = settings.get("version", VERSION)
    if isinstance(version, int) and version > VERSION:
        raise InputError(f"{path} has version {version}. Upgrade targetcard to read it.")
    try:
        return CohortConfig.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        is_unknown = first["type"] == "extra_forbidden"
        reason = "there is no such setting" if is_unknown else first["msg"].removeprefix("Value error, ")
        raise InputError(f"In {path}, correct `{setting}`: {reason}.") from None
