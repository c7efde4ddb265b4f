"""Loads the primary outcome, and the secondary outcomes that measure the same disease."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evidence.cardiac_mri import outcomes as cardiac_mri
from evidence.cohort.protocols import CohortDataset, Events, OutcomeSpec
from evidence.errors import InputError
from evidence.index.model import DesignMatrix
from evidence.one_sample.models.traits import (
    Trait,
    make_binary_trait,
    make_continuous_trait,
    make_survival_trait,
)
from evidence.progress import Progress
from evidence.results import MIN_CELL_COUNT
from evidence.typing import Floats

TABULAR_KEY = "outcome"
MIN_COMPLETE_FRACTION = 0.95
"""If this fraction of samples has the outcome, selection into measurement cannot bias the results."""


@dataclass
class Phenotypes:
    """`traits[0]` is the primary outcome. `raw` is that outcome on its own scale, for exact models."""

    traits: list[Trait]
    raw: Floats | Events
    deaths: Events | None = None
    failed_scan_count: int | None = None
    worse_when: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def add_optional_trait(
        self, make_trait: Callable[[str, str, Any], Trait], key: str, label: str, values: Floats | Events
    ) -> bool:
        """Adds a secondary outcome. With too few samples or events, adds a note and returns False."""
        try:
            self.traits.append(make_trait(key, label, values))
        except InputError:
            self.notes.append(f"Not available, with too few people or events: {label}.")
            return False
        return True

    def record_failed_scans(self, count: int) -> None:
        if 0 < count < MIN_CELL_COUNT:
            self.notes.append(f"Failed scans set aside: fewer than {MIN_CELL_COUNT}.")
        else:
            self.failed_scan_count = count


def load_phenotypes(
    dataset: CohortDataset, spec: OutcomeSpec, design: DesignMatrix, progress: Progress
) -> Phenotypes:
    if spec.kind == "scan_severity":
        phenotypes = _load_imaging_outcomes(dataset, design, progress)
    else:
        phenotypes = _load_tabular_outcome(dataset, spec)
    deaths = dataset.read_events("death")
    if deaths and phenotypes.add_optional_trait(make_survival_trait, "death", "death", deaths):
        phenotypes.deaths = deaths
    is_measured = np.isfinite(phenotypes.traits[0].values).astype(float)
    if is_measured.mean() < MIN_COMPLETE_FRACTION:
        phenotypes.add_optional_trait(make_binary_trait, "measured", "being measured", is_measured)
    return phenotypes


def load_tabular_outcomes(dataset: CohortDataset) -> Floats | None:
    """(outcomes, samples): the non-imaging outcomes, whose associated variants the index must retain.

    An invalid outcome is skipped here, so that it blocks no other, and raises when it is requested.
    """
    values = []
    for spec in dataset.outcomes:
        if spec.kind != "scan_severity":
            with suppress(InputError):
                values.append(_load_tabular_outcome(dataset, spec).traits[0].values)
    return np.array(values) if values else None


def _load_tabular_outcome(dataset: CohortDataset, spec: OutcomeSpec) -> Phenotypes:
    """Orients the outcome so that higher is worse."""
    values = _identify_cases(dataset, spec) if spec.kind == "icd10" else dataset.read_outcome(spec)
    if isinstance(values, Events):
        return Phenotypes([make_survival_trait(TABULAR_KEY, spec.label, values)], values)
    if spec.kind == "number":
        label, values = (spec.label, values) if spec.higher_is_worse else (f"fall in {spec.label}", -values)
        trait = make_continuous_trait(TABULAR_KEY, label, values, spec.unit)
        return Phenotypes([trait], values if spec.unit else trait.values)
    label, values = (spec.label, values) if spec.higher_is_worse else (f"lack of {spec.label}", 1 - values)
    return Phenotypes([make_binary_trait(TABULAR_KEY, label, values)], values)


def _identify_cases(dataset: CohortDataset, spec: OutcomeSpec) -> Floats:
    if (diagnoses := dataset.read_diagnoses()) is None:
        raise InputError(
            f"The outcome '{spec.name}' needs a table of diagnoses. Name one in the cohort's TOML."
        )
    codes, code_index = np.unique(diagnoses.code, return_inverse=True)
    is_match = np.array([code.startswith(spec.codes) for code in codes.tolist()], dtype=bool)
    cases = np.zeros(len(dataset.sample_ids))
    cases[diagnoses.sample_index[is_match[code_index]]] = 1
    return cases


def _load_imaging_outcomes(dataset: CohortDataset, design: DesignMatrix, progress: Progress) -> Phenotypes:
    imaging = cardiac_mri.measure_outcomes(dataset, design, progress)
    primary = make_continuous_trait(cardiac_mri.PRIMARY_KEY, cardiac_mri.PRIMARY_LABEL, imaging.severity)
    phenotypes = Phenotypes([primary], primary.values, worse_when=imaging.worse_when)
    phenotypes.record_failed_scans(imaging.failed_scan_count)
    phenotypes.notes += imaging.notes
    for key, label, values in imaging.secondary:
        make_trait = make_survival_trait if isinstance(values, Events) else make_continuous_trait
        phenotypes.add_optional_trait(make_trait, key, label, values)
    return phenotypes
