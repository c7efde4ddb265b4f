"""The fallback for cohorts whose scans the segmenter does not recognise."""

import shutil

import numpy as np
import pytest

from evidence.cardiac_mri import outcomes
from evidence.cohort.loader import open_dataset
from evidence.errors import InputError
from evidence.progress import ignore_progress
from worlds.generate import generate
from worlds.key import read_severity
from worlds.settings import WorldSettings


@pytest.fixture(scope="module")
def world_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fallback")
    generate(WorldSettings.sized("tiny", seed=3, disease="dcm", people=1600, minimal=True), directory)
    return directory


def copy_with_ghosts(world_directory, destination, fraction):
    """Copy the cohort, and overlay two displaced copies on the cine of `fraction` of its scans."""
    shutil.copytree(world_directory / "release", destination)
    paths = sorted((destination / "imaging").iterdir())
    for path in paths[: round(fraction * len(paths))]:
        with np.load(path) as file:
            arrays = dict(file)
        cine = sum(np.roll(arrays["cine"] // 3, shift, axis=2) for shift in (-10, 0, 10))
        np.savez(path, **arrays | {"cine": cine})
    return destination


def measure_outcomes(cohort_directory):
    dataset = open_dataset(cohort_directory)
    return outcomes.measure_outcomes(dataset, dataset.read_covariates(), ignore_progress)


def test_many_failed_scans_are_noted(world_directory, tmp_path):
    result = measure_outcomes(copy_with_ghosts(world_directory, tmp_path / "cohort", fraction=0.3))

    assert result.notes == [outcomes.MANY_FAILURES_NOTE]


def test_severity_needs_no_segmentation_if_most_scans_fail(world_directory, tmp_path):
    result = measure_outcomes(copy_with_ghosts(world_directory, tmp_path / "cohort", fraction=0.9))

    truth = read_severity(world_directory / "sealed")
    expected = np.array([truth[sample_id] for sample_id in open_dataset(tmp_path / "cohort").sample_ids])
    is_observed = np.isfinite(result.severity)
    assert result.notes == [outcomes.UNSEGMENTED_NOTE]
    assert is_observed.sum() > 0.95 * len(list((tmp_path / "cohort" / "imaging").iterdir()))
    assert np.corrcoef(result.severity[is_observed], expected[is_observed])[0, 1] > 0.6
    assert result.worse_when["cavity_radius"] > 0.2 and result.worse_when["ejection_fraction"] < -0.2
    assert "tissue" not in [key for key, _, _ in result.secondary]


def test_unsegmented_features_are_rejected_without_diagnoses(world_directory, tmp_path):
    cohort_directory = copy_with_ghosts(world_directory, tmp_path / "cohort", fraction=1)
    (cohort_directory / "ehr_diagnoses.parquet").unlink()

    with pytest.raises(InputError, match="Segmentation failed in over 30%"):
        measure_outcomes(cohort_directory)
