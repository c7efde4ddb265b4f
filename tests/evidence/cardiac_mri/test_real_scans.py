"""Regression tests on the shipped networks' training patients. They do not measure accuracy."""

import numpy as np
import pytest

from benchmarks.segmenter.evaluate import compare_with_expert
from evidence.cardiac_mri.features.quality import find_failure_reasons
from evidence.cardiac_mri.segmentation.cine import segment_cines
from evidence.cardiac_mri.segmentation.networks import MODEL_DIRECTORY
from tests.support.external_data import DATA_DIRECTORY, requires_external_data
from worlds.mri.templates import read_template

pytestmark = requires_external_data


@pytest.fixture
def paths():
    return sorted((DATA_DIRECTORY / "cardiac-mri").glob("*.npz"))


@pytest.mark.parametrize(("size", "angle"), [(96, 140), (192, 250)])
def test_borders_match_the_experts(paths, size, angle):
    results = [compare_with_expert(path, size, angle, MODEL_DIRECTORY) for path in paths]

    dice, *columns = np.array([row for reason, row in results if not reason]).T
    assert len(dice) >= 0.95 * len(paths)
    assert dice.min() > 0.5 and np.median(dice) > 0.9
    radius, wall, ejection_fraction = (np.corrcoef(columns[k : k + 2])[0, 1] for k in (0, 2, 4))
    assert radius > 0.95 and wall > 0.75 and ejection_fraction > 0.85


def test_no_other_structure_is_accepted_when_the_left_ventricle_is_erased(paths):
    cines = []
    for template in map(read_template, paths):
        y, x = np.indices(template.cine.shape[1:])
        distance = np.hypot(x - template.centres[0, 0], y - template.centres[0, 1])
        cines.append(template.cine * (distance > template.outer[0].mean()))

    assert find_failure_reasons(segment_cines(cines, MODEL_DIRECTORY)).count("") <= 1
