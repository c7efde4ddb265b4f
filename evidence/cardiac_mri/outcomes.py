"""The interface to cardiac MRI: outcomes derived from the images, and how they relate to the disease."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from evidence.cardiac_mri.batch import Measurements, measure_scans, measure_unsegmented_scans
from evidence.cardiac_mri.features.quality import NO_VENTRICLE
from evidence.cardiac_mri.phenotype.regression import compute_correlation
from evidence.cardiac_mri.phenotype.severity import LAB_MEASURES, MIN_SCANS, Severity, estimate_severity
from evidence.cohort.protocols import CohortDataset, Events
from evidence.errors import InputError
from evidence.index.model import DesignMatrix
from evidence.progress import Progress
from evidence.results import OutcomeGroup
from evidence.typing import Bools, Floats, Ints

PRIMARY_KEY, PRIMARY_LABEL = "severity", "MRI severity"
IMAGE_KEYS = ("shape", "tissue", "later")
"""Secondary outcomes that share the measurement error of the primary one."""
DIAGNOSIS_KEYS = ("prevalent", "incident")
FOLLOW_UP_KEYS = ("later", "incident", "mace", "death")
GENETIC_TEST_KEYS = (PRIMARY_KEY, "tests", "prevalent", *FOLLOW_UP_KEYS)
RESIDUAL_TEST_KEYS = (PRIMARY_KEY, "tests", *FOLLOW_UP_KEYS)
"""Excludes prevalent diagnoses, whose treatment can affect an assay but not a genotype."""
DEFAULT_RELIABILITY = 0.7
"""The fraction of the MRI score's variance due to disease, if no third measure can estimate it."""
MIN_DIAGNOSIS_Z = 5.0
COVARIATE_DISEASE_FRACTION = 0.75
"""Age and body size also change a healthy heart, so only this part of their effect is disease."""
NOTED_FAILURE_RATE = 0.1
MAX_SEGMENTATION_FAILURE_RATE = 0.3
"""Above this the scans are unlike those that the segmenter knows, and accepted borders are suspect too."""
MANY_FAILURES_NOTE = (
    f"Over {NOTED_FAILURE_RATE:.0%} of the MRI scans failed quality control. "
    "If failure depends on disease, estimates are biased."
)
SEGMENTATION_FAILED = f"Segmentation failed in over {MAX_SEGMENTATION_FAILURE_RATE:.0%} of the MRI scans"
UNSEGMENTED_NOTE = (
    f"{SEGMENTATION_FAILED}, so MRI severity uses image features that need none, and is less precise."
)

type ScanMeasurer = Callable[[Sequence[Path], Progress], Measurements]


@dataclass(frozen=True)
class ImagingOutcomes:
    """Arrays are (samples,). `secondary` holds (key, label, values); `worse_when` is as in `Cohort`."""

    severity: Floats
    secondary: list[tuple[str, str, Floats | Events]]
    worse_when: dict[str, float]
    failed_scan_count: int
    notes: list[str]


class OutcomeResiduals(Protocol):
    """Covariate-adjusted outcomes. `residuals` and `is_observed` are (outcomes, samples)."""

    residuals: Floats
    is_observed: Bools
    variance: Floats
    n: Ints

    def compute_covariance(self, first: int, second: int) -> float: ...


def measure_outcomes(dataset: CohortDataset, design: DesignMatrix, progress: Progress) -> ImagingOutcomes:
    severity, notes = _measure_severity(dataset, design, progress)
    secondary: list[tuple[str, str, Floats | Events | None]] = [
        ("shape", "heart shape", severity.shape),
        ("tissue", "heart tissue (T1)", severity.tissue),
        ("later", "MRI severity at follow-up", severity.later),
        ("prevalent", "diagnoses before baseline", severity.prevalent),
        ("incident", "diagnoses after baseline", severity.incident),
        (
            "tests",
            "ECG and coronary tests",
            _score_tests(dataset.read_other_measures(), severity.overall, design),
        ),
        ("mace", "major cardiac events", dataset.read_events("mace")),
    ]
    return ImagingOutcomes(
        severity.overall,
        [(key, label, values) for key, label, values in secondary if values is not None],
        severity.worse_when,
        severity.failed_scan_count,
        notes,
    )


def define_outcome_groups(keys: Sequence[str]) -> dict[OutcomeGroup, tuple[Sequence[str], Sequence[str]]]:
    """For each combined test over `keys`: the outcomes that it uses, and those that respond to a cause."""
    return {
        "overall": (keys, keys),
        "scan": ([PRIMARY_KEY], [PRIMARY_KEY]),
        "shape": (["shape"], ["shape"]),
        # Baseline outcomes do not respond to a delayed cause, so they serve to cancel shared noise.
        "later": (keys, FOLLOW_UP_KEYS),
    }


def define_consistency_pairs(diagnosis_key: str) -> dict[str, tuple[str, str]]:
    """For each field of `Consistency`: the imaging outcome, and the outcome that should confirm it."""
    return {
        "tissue": ("shape", "tissue"),
        "records": (PRIMARY_KEY, diagnosis_key),
        "deaths": (PRIMARY_KEY, "death"),
    }


def estimate_responses(keys: Sequence[str], adjusted: OutcomeResiduals) -> tuple[Floats, float]:
    """Each outcome's change per unit of causal effect on severity, and severity's error variance.

    Two measures with independent errors covary only through the disease, so the ratio of their covariances
    with a third measure is the ratio of their responses. No protein data is used.
    """
    rows = {key: row for row, key in enumerate(keys)}
    covariance, variance = adjusted.compute_covariance, adjusted.variance[0]
    response = np.zeros(len(keys))
    response[0] = 1
    diagnoses = [rows[key] for key in DIAGNOSIS_KEYS if key in rows]
    reference = np.array([sum(covariance(row, other) for other in diagnoses) for row in rows.values()])
    has_reference = diagnoses and reference[0] * np.sqrt(adjusted.n[0] / len(diagnoses)) > MIN_DIAGNOSIS_Z
    for key in rows.keys() & IMAGE_KEYS:
        response[rows[key]] = np.clip(reference[rows[key]] / reference[0], 0, 1.5) if has_reference else 1
    reliability = DEFAULT_RELIABILITY
    if has_reference and "tissue" in rows:
        shape, tissue = rows["shape"], rows["tissue"]
        if (product := response[shape] * response[tissue]) > 0:
            reliability = float(np.clip(covariance(shape, tissue) / product / variance, 0.4, 1))
    for key in (rows.keys() & GENETIC_TEST_KEYS) - {PRIMARY_KEY, *IMAGE_KEYS}:
        slope = max(covariance(rows[key], 0), 0) / (reliability * variance)
        response[rows[key]] = slope * (1 if key == "tests" else _compute_variance_ratio(adjusted, rows[key]))
    return response, (1 - reliability) * variance


def _compute_variance_ratio(adjusted: OutcomeResiduals, row: int) -> float:
    """Rescales a slope from the imaged samples, who may be healthier or sicker, to the full cohort.

    An event's slope on severity is proportional to its variance, as under a logistic or Poisson model.
    """
    imaged = adjusted.residuals[row][adjusted.is_observed[row] & adjusted.is_observed[0]]
    imaged_variance = float(imaged.var()) if imaged.size else 0.0
    return adjusted.variance[row] / imaged_variance if imaged_variance else 1.0


def _measure_severity(
    dataset: CohortDataset, design: DesignMatrix, progress: Progress
) -> tuple[Severity, list[str]]:
    """Severity from segmented scans or, if too many fail, from unsegmented ones; and notes for a card."""
    baseline_paths, follow_up_paths = dataset.find_mri_images(1), dataset.find_mri_images(2)
    measure: ScanMeasurer = measure_scans
    baseline = segmented = _measure_visit(baseline_paths, measure, progress)
    failures, scan_count = baseline[0].count_failures(), len(baseline_paths)
    is_unsegmented = failures[NO_VENTRICLE] > MAX_SEGMENTATION_FAILURE_RATE * scan_count
    if is_unsegmented:
        measure = measure_unsegmented_scans
        baseline = _measure_visit(baseline_paths, measure, progress)
    follow_up = (
        _measure_visit(
            follow_up_paths, measure, lambda _, fraction: progress("Measuring follow-up scans", fraction)
        )
        if follow_up_paths
        else (None, None)
    )
    severity = estimate_severity(
        *baseline,
        *follow_up,
        design=design.matrix,
        centre=design.centre,
        exercise=dataset.read_exercise(),
        diagnoses=dataset.read_diagnoses(),
        medications=dataset.read_medications(),
    )
    if not is_unsegmented:
        notes = [MANY_FAILURES_NOTE] if failures.total() > NOTED_FAILURE_RATE * scan_count else []
        return severity, notes + ([severity.note] if severity.note else [])
    if severity.oriented_by != "diagnoses":
        raise InputError(
            f"{SEGMENTATION_FAILED}, and image features that need no segmentation do not predict heart "
            "diagnoses. Check the files with `targetcard scans`, or choose another outcome."
        )
    # Without borders, T1 features also reflect the heart's size, so they cannot confirm a change of shape.
    worse_when = _correlate_lab_measures(*segmented, severity.overall)
    return replace(severity, tissue=None, worse_when=worse_when), [UNSEGMENTED_NOTE]


def _correlate_lab_measures(scans: Measurements, sample_indices: Ints, severity: Floats) -> dict[str, float]:
    """The correlation of each lab measure with `severity` in the usable `scans`, if they are enough."""
    if scans.is_usable.sum() < MIN_SCANS:
        return {}
    scores = severity[sample_indices[scans.is_usable]]
    return {
        name: compute_correlation(scans.get_column(name)[scans.is_usable], scores) for name in LAB_MEASURES
    }


def _measure_visit(
    paths: dict[int, Path], measure: ScanMeasurer, progress: Progress
) -> tuple[Measurements, Ints]:
    samples = sorted(paths)
    return measure([paths[sample] for sample in samples], progress), np.array(samples, dtype=int)


def _score_tests(measures: dict[str, Floats], severity: Floats, design: DesignMatrix) -> Floats | None:
    """The least-squares prediction of `severity` from the other cardiac tests, adjusted for covariates."""
    columns = np.array([values for values in measures.values() if np.nanstd(values) > 0])
    if not len(columns):
        return None
    is_observed = np.isfinite(columns).any(axis=0)
    columns = np.nan_to_num((columns.T - np.nanmean(columns, axis=1)) / np.nanstd(columns, axis=1))
    rows = is_observed & np.isfinite(severity)
    weights = np.linalg.lstsq(np.hstack([columns, design.matrix])[rows], severity[rows])[0]
    return np.where(is_observed, columns @ weights[: columns.shape[1]], np.nan)
