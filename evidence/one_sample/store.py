"""Locates, builds and opens a dataset's index. Build modules are imported lazily, as they load slowly."""

import hashlib
import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evidence.cohort.fingerprint import compute_fingerprint
from evidence.cohort.protocols import CohortDataset
from evidence.errors import CorruptIndexError, InputError
from evidence.index.checksums import ChecksummedDirectory, retry_if_corrupt
from evidence.index.storage import load_record
from evidence.index.store import METHOD_VERSION, CohortIndex
from evidence.io.atomic_write import build_directory_once
from evidence.one_sample.outcome_arrays import OutcomeArrays
from evidence.one_sample.result_cache import CachedChecks
from evidence.progress import Progress, ignore_progress
from evidence.results import Cohort

CHECKS_VERSION = 6
"""Increment after any change to the phenotypes, checks or cached names, to invalidate caches."""

SECONDS_PER_PRODUCT = 2e-11
SECONDS_PER_VALUE = 1e-7
SECONDS_PER_SCAN = 1.5e-3
"""Approximate costs on two cores, used only to display an estimated build time."""


@dataclass(frozen=True)
class Analysis:
    """A built index and one outcome's checks. `fingerprint` covers the dataset and method versions."""

    index: CohortIndex
    outcome: str
    files: ChecksummedDirectory
    fingerprint: str

    def is_current(self) -> bool:
        """Whether neither directory has been deleted or rebuilt since it was opened."""
        return self.files.is_current() and self.index.files.is_current()

    def verify_files(self) -> None:
        self.index.files.verify_files()
        self.files.verify_files()

    @cached_property
    def checks(self) -> CachedChecks:
        return CachedChecks(self.files.read_range("checks.sqlite"))

    @cached_property
    def cohort(self) -> Cohort:
        return Cohort.model_validate_json(self.checks.read_cohort().result or "")

    @cached_property
    def arrays(self) -> OutcomeArrays:
        return load_record(self.files, "arrays", OutcomeArrays)


class IndexStore:
    """The index under `root` for the current contents of `dataset`, whether or not it is built."""

    def __init__(self, dataset: Path, config_path: Path | None, root: Path) -> None:
        if not dataset.is_dir():
            raise InputError(
                "The release directory is missing. Restore it, or remove the world and add it again."
            )
        self._source, self._root = (dataset, config_path), root
        self._content_hash = content_hash = compute_fingerprint(dataset, config_path)
        self._directory = root / f"{content_hash}.{METHOD_VERSION}"
        self.fingerprint = f"{content_hash}.{METHOD_VERSION}.{CHECKS_VERSION}"

    @cached_property
    def dataset(self) -> CohortDataset:
        from evidence.cohort.loader import open_dataset

        return open_dataset(*self._source)

    def list_outcomes(self) -> list[str]:
        """The first is the default."""
        return list(self.get_outcome_labels())

    def get_outcome_labels(self) -> dict[str, str | None]:
        if self._directory.is_dir():
            with suppress(CorruptIndexError):
                files = ChecksummedDirectory.load_checksums(self._directory)
                return json.loads(bytes(files.read_range("outcomes.json")))
        return {spec.name: spec.label for spec in self.dataset.outcomes}

    def is_built(self, outcome: str | None = None) -> bool:
        return (
            self._directory.is_dir() and self._get_outcome_directory(self._resolve_outcome(outcome)).is_dir()
        )

    def estimate_build_seconds(self) -> float:
        dataset = self.dataset
        proteins = dataset.open_assays("protein")
        value_count = len(dataset.sample_ids) * (len(proteins.names) if proteins else 0)
        variant_count = min(dataset.estimate_variant_count(), 50_000)
        scan_count = len(dataset.find_mri_images(1)) + len(dataset.find_mri_images(2))
        return (
            5
            + value_count * (variant_count * SECONDS_PER_PRODUCT + SECONDS_PER_VALUE)
            + scan_count * SECONDS_PER_SCAN
        )

    @retry_if_corrupt
    def open_analysis(self, outcome: str | None = None, progress: Progress = ignore_progress) -> Analysis:
        name = self._resolve_outcome(outcome)
        if not self._directory.is_dir():
            build_directory_once(
                self._directory, lambda temporary_path: self._build_index(temporary_path, progress)
            )
            for stale in self._root.glob("[!.]*"):
                if stale != self._directory:
                    shutil.rmtree(stale, ignore_errors=True)
        index = CohortIndex(ChecksummedDirectory.load_checksums(self._directory))
        directory = build_directory_once(
            self._get_outcome_directory(name),
            lambda temporary_path: self._build_outcome(index, name, temporary_path, progress),
        )
        return Analysis(index, name, ChecksummedDirectory.load_checksums(directory), self.fingerprint)

    def _resolve_outcome(self, outcome: str | None) -> str:
        names = self.list_outcomes()
        if outcome is None:
            return names[0]
        if match := next((name for name in names if name.casefold() == outcome.casefold()), None):
            return match
        raise InputError(f"This cohort has no outcome called {outcome[:80]!r}. It has: {', '.join(names)}.")

    def _get_outcome_directory(self, name: str) -> Path:
        return (
            self._directory
            / "outcomes"
            / f"{hashlib.sha256(name.encode()).hexdigest()[:12]}.{CHECKS_VERSION}"
        )

    def _build_index(self, temporary_path: Path, progress: Progress) -> None:
        from evidence.index.build import build_index
        from evidence.one_sample.outcomes import load_tabular_outcomes

        outcomes = load_tabular_outcomes(self.dataset)
        build_index(self.dataset, temporary_path, progress, outcomes, self.dataset.min_estimated_kinship)
        (temporary_path / "outcomes.json").write_text(json.dumps(self.get_outcome_labels()), encoding="utf-8")
        self._finish_build(temporary_path)

    def _build_outcome(self, index: CohortIndex, name: str, temporary_path: Path, progress: Progress) -> None:
        from evidence.one_sample.build import build_outcome

        spec = next(spec for spec in self.dataset.outcomes if spec.name == name)
        index.files.verify_files()  # the models map the protein matrix directly
        build_outcome(self.dataset.select_samples(index.sample_ids), index, spec, temporary_path, progress)
        index.files.verify_files()
        self._finish_build(temporary_path)

    def _finish_build(self, temporary_path: Path) -> None:
        if compute_fingerprint(*self._source) != self._content_hash:
            raise InputError("The cohort's files changed while they were indexed. Ask again.")
        ChecksummedDirectory.compute_checksums(temporary_path).write_checksums()
