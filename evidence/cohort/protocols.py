"""The format-independent interface to a cohort's data.

Per-sample arrays follow `CohortDataset.sample_ids`, and a `sample_index` array indexes it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from evidence.io.genotypes.variants import GenotypeBlock, Variants
from evidence.typing import Bools, Floats, Ints, Strings

MoleculeKind = Literal["protein", "transcript", "metabolite"]
OutcomeKind = Literal["number", "binary", "time_to_event", "icd10", "scan_severity"]


@dataclass(frozen=True)
class Covariates:
    """`matrix` is (samples, columns), with categories as indicators and missing values imputed.

    It has no intercept or centre column: `centre` is a zero-based code per sample. `ancestry` is the
    cohort's own (samples, components) principal components, or None if they must be estimated.
    """

    names: list[str]
    matrix: Floats
    centre: Ints
    ancestry: Floats | None = None


@dataclass(frozen=True)
class Gene:
    """A protein's aliases and gene position, from the cohort's annotation."""

    aliases: tuple[str, ...]
    chrom: str | None
    start: int | None
    end: int | None


@dataclass(frozen=True)
class Diagnoses:
    """A row per diagnosis. Codes are upper case with no dot."""

    sample_index: Ints
    code: Strings
    incident: Bools


@dataclass(frozen=True)
class Medications:
    """A row per drug. ATC codes are upper case."""

    sample_index: Ints
    code: Strings


@dataclass(frozen=True)
class Events:
    """Event indicator and follow-up time per sample; both NaN where missing."""

    event: Floats
    years: Floats


@dataclass(frozen=True)
class OutcomeSpec:
    """An outcome that a question may choose. `codes` are ICD-10 prefixes, for the kind `icd10`.

    `smallest_effect` is the smallest effect of interest per SD of protein: an odds or hazard ratio above 1,
    or outcome SDs for the kinds `number` and `scan_severity`.
    """

    name: str
    kind: OutcomeKind
    label: str
    unit: str | None = None
    higher_is_worse: bool = True
    codes: tuple[str, ...] = ()
    smallest_effect: float | None = None


class Assays(Protocol):
    """One table of molecules, on the scale of the file."""

    @property
    def names(self) -> list[str]: ...

    def read_block(self, start: int, stop: int) -> Floats:
        """float32 (stop - start, samples), NaN where missing. Safe to call from several threads."""


class CohortDataset(Protocol):
    """An open dataset. Optional parts return None, or an empty mapping, if their files are absent."""

    @property
    def sample_ids(self) -> Strings:
        """Sorted ids of the samples with genotypes, proteins and covariates."""

    @property
    def outcomes(self) -> list[OutcomeSpec]:
        """At least one; the first is the default."""

    @property
    def notes(self) -> list[str]:
        """What has been skipped or assumed so far. Names no participant."""

    @property
    def min_estimated_kinship(self) -> float | None:
        """The kinship at which estimated relatives are excluded, or None if no estimate is needed."""

    def select_samples(self, sample_ids: Strings) -> CohortDataset:
        """Return the dataset restricted to `sample_ids`, a sorted subset of its own."""

    def iter_genotypes(self, keep: Callable[[Variants], Bools] | None = None) -> Iterator[GenotypeBlock]:
        """Blocks of bounded size, in file order. `keep` drops variants before their calls are decoded."""

    def get_genotype_progress(self) -> float:
        """The fraction of the genotype file that the current pass has read."""

    def estimate_variant_count(self) -> int:
        """A cheap estimate of the number of variants, for planning disk and time."""

    def read_covariates(self) -> Covariates: ...

    def open_assays(self, kind: MoleculeKind) -> Assays | None: ...

    def read_genes(self) -> dict[str, Gene]: ...

    def read_targetability(self) -> dict[str, dict[str, float | str]]: ...

    def read_diagnoses(self) -> Diagnoses | None: ...

    def read_medications(self) -> Medications | None: ...

    def read_events(self, name: Literal["death", "mace"]) -> Events | None: ...

    def read_outcome(self, spec: OutcomeSpec) -> Floats | Events:
        """A `number` or `binary` outcome (NaN where missing), or a `time_to_event` one."""

    def find_mri_images(self, visit: Literal[1, 2]) -> dict[int, Path]:
        """MRI files by sample index."""

    def read_exercise(self) -> Floats | None:
        """Physical activity (NaN where missing), to separate athletic from pathological remodelling."""

    def read_other_measures(self) -> dict[str, Floats]:
        """Each numeric ECG and coronary column, by name; NaN where missing."""
