"""`studies.toml`. It is a stored format: a released key keeps its meaning, and a new one needs a default."""

import glob
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from evidence.errors import InputError
from evidence.genomics.builds import parse_build
from evidence.genomics.regions import parse_region
from evidence.results.common import ExposureKind

FORMAT_VERSION = 1
NAME_PLACEHOLDER = "{name}"
MAX_STUDY_COUNT = 50_000

type Text = Annotated[str, Field(min_length=1, max_length=200)]
type RegionText = Annotated[str, AfterValidator(lambda text: str(parse_region(text)))]
type BuildText = Annotated[str, AfterValidator(parse_build)]


class Section(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True):
    """The base of every table in the file."""


class LdConfig(Section, frozen=True):
    """A matrix or a genotype panel. `variants` lists a matrix's rows, whose signs follow `allele_column`."""

    file: str
    variants: str | None = None
    allele_column: str | None = None


class GeneTableConfig(Section, frozen=True):
    file: str
    build: BuildText | None = None


class InstrumentConfig(Section, frozen=True):
    """`supplied` takes every variant that passes `p` as already chosen."""

    method: Literal["auto", "clump", "fine_map", "supplied"] = "auto"
    p: float = Field(default=5e-8, gt=0, le=1)
    r2: float | None = Field(default=None, gt=0, lt=0.9)
    window_kb: int = Field(default=500, ge=0, le=5000)


class StudyConfig(Section, frozen=True):
    """`{name}` in `file` makes a study of each matching file, named by the text that it matches."""

    name: Text
    file: str
    label: Text | None = None
    aliases: tuple[Text, ...] = ()
    citation: Text | None = None
    trait: Text | None = None
    columns: dict[str, str] = Field(default_factory=dict)
    build: BuildText | None = None
    unit: Text | None = None
    n: int | None = Field(default=None, gt=3)
    ancestry: Text | None = None
    cohorts: tuple[Text, ...] = ()


class ExposureConfig(StudyConfig, frozen=True):
    kind: ExposureKind
    gene: Text | None = None
    region: RegionText | None = None
    inhibition_effect: Literal["lowers", "raises"] | None = None
    soluble_receptor: bool | None = None
    protein_altering_variants: tuple[Text, ...] = ()
    instruments: InstrumentConfig | None = None
    ld: LdConfig | None = None

    @property
    def is_gene_product(self) -> bool:
        return self.kind in ("protein", "expression")

    @property
    def gene_name(self) -> str | None:
        return self.gene or (self.name if self.is_gene_product else None)


class OutcomeConfig(StudyConfig, frozen=True):
    """`smallest_effect` is an odds ratio for a binary outcome, and otherwise in the outcome's units."""

    kind: Literal["binary", "number"]
    higher_is_worse: bool | None = None
    cases: int | None = Field(default=None, gt=0)
    smallest_effect: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _validate_values(self) -> Self:
        if self.kind == "binary" and self.smallest_effect is not None and self.smallest_effect <= 1:
            raise ValueError(f"smallest_effect is {self.smallest_effect}, but must be an odds ratio above 1")
        if self.cases and self.n and self.cases >= self.n:
            raise ValueError(f"cases is {self.cases}, but must be less than n, which is {self.n}")
        return self


class CollectionConfig(Section, frozen=True):
    """Paths are relative to `directory`, which is relative to the file. The first outcome is the default."""

    version: int = FORMAT_VERSION
    directory: str = "."
    same_strand: bool = False
    chain: str | None = None
    genes: GeneTableConfig | None = None
    ld: LdConfig | None = None
    instruments: InstrumentConfig = Field(default_factory=InstrumentConfig)
    exposures: tuple[ExposureConfig, ...] = Field(min_length=1, max_length=MAX_STUDY_COUNT)
    outcomes: tuple[OutcomeConfig, ...] = Field(min_length=1, max_length=MAX_STUDY_COUNT)

    @model_validator(mode="after")
    def _validate_names(self) -> Self:
        for section, studies in (("exposures", self.exposures), ("outcomes", self.outcomes)):
            name, count = Counter(study.name.casefold() for study in studies).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{count} {section} are named {name!r}; give each a name of its own")
        return self


def load_collection_config(path: Path) -> CollectionConfig:
    """Read and validate the file at `path`. The result's `directory` is absolute."""
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    if isinstance(version := settings.get("version"), int) and version > FORMAT_VERSION:
        raise InputError(f"{path} has version {version}. Upgrade targetcard to read it.")
    directory = (path.parent / str(settings.get("directory", "."))).resolve()
    for section in ("exposures", "outcomes"):
        if isinstance(tables := settings.get(section), list):
            settings[section] = [study for table in tables for study in _expand_pattern(table, directory)]
    try:
        return CollectionConfig.model_validate(settings | {"directory": str(directory)})
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(str(part + 1) if isinstance(part, int) else part for part in first["loc"])
        problem = "there is no such setting" if first["type"] == "extra_forbidden" else first["msg"]
        problem = problem.removeprefix("Value error, ")
        raise InputError(f"In {path}, correct {f'`{key}`' if key else 'the names'}: {problem}.") from None


def _expand_pattern(table: object, directory: Path) -> list[object]:
    if not isinstance(table, dict) or NAME_PLACEHOLDER not in (pattern := str(table.get("file"))):
        return [table]
    prefix, _, suffix = pattern.partition(NAME_PLACEHOLDER)
    expression = re.compile(f"{re.escape(prefix)}(.+){re.escape(suffix)}")
    files = sorted(glob.glob(f"{glob.escape(prefix)}*{glob.escape(suffix)}", root_dir=directory))  # noqa: PTH207
    if not files:
        raise InputError(f"No file in {directory} matches the pattern {pattern!r}.")
    return [
        table | {"name": match[1], "file": file} for file in files if (match := expression.fullmatch(file))
    ]
