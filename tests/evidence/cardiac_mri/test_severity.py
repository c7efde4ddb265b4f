from dataclasses import replace

import numpy as np
import pytest

from evidence.cardiac_mri.batch import measure_scans
from evidence.cardiac_mri.phenotype.severity import estimate_severity
from evidence.cohort.protocols import Diagnoses
from evidence.errors import InputError
from tests.support.phantom import PhantomConfig, draw_diagnoses, write_cohort

pytestmark = pytest.mark.filterwarnings("error")

SAMPLE_COUNT = 700
SAMPLE_INDICES = np.arange(SAMPLE_COUNT)
NO_DIAGNOSES = Diagnoses(np.empty(0, int), np.empty(0, str), np.empty(0, bool))


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    config = PhantomConfig(
        "hypertrophic", "septal", (48, 48), slices=1, frames=6, wall=0.075, rotation=np.pi, failure_rate=0.02
    )
    return write_cohort(tmp_path_factory.mktemp("cohort"), config, SAMPLE_COUNT, seed=21)


@pytest.fixture(scope="module")
def scans(cohort):
    return measure_scans(cohort.paths)


def estimate_cohort_severity(cohort, scans, **changes):
    return estimate_severity(scans, SAMPLE_INDICES, None, None, **cohort.arguments | changes)


def correlate_observed(values, truth):
    is_observed = np.isfinite(values)
    return np.corrcoef(values[is_observed], truth[is_observed])[0, 1]


def remove_t1(scans, rows=slice(None)):
    values = scans.values.copy()
    values[rows, np.char.startswith(scans.names, "t1_")] = np.nan
    return replace(scans, values=values)


def test_it_recovers_the_hidden_severity_and_which_way_is_worse(cohort, scans):
    result = estimate_cohort_severity(cohort, scans)

    assert correlate_observed(result.overall, cohort.severity) > 0.8
    assert min(correlate_observed(view, cohort.severity) for view in (result.shape, result.tissue)) > 0.7
    assert (
        min(correlate_observed(phase, cohort.severity) for phase in (result.prevalent, result.incident)) > 0.3
    )
    assert result.worse_when["wall_thickness"] > 0.5 and result.worse_when["cavity_radius"] < -0.3
    assert np.isnan(result.overall).tolist() == (~scans.is_usable).tolist()
    assert result.failed_scan_count == scans.count_failures().total()
    assert (np.nanmean(result.overall), np.nanstd(result.overall)) == pytest.approx((0, 1))
    assert result.note is None


def test_only_heart_codes_that_follow_the_scans_are_kept(cohort, scans):
    """I10 follows them but is a risk factor; I35.0 is a heart code that does not."""
    assert {"I421", "I509"} <= set(estimate_cohort_severity(cohort, scans).codes) <= {"I421", "I509", "I489"}


def test_a_change_of_shape_alone_does_not_change_tissue(cohort, scans):
    result = estimate_cohort_severity(cohort, scans)

    def beyond_severity(view):
        return correlate_observed(
            view - correlate_observed(view, cohort.severity) * cohort.severity, cohort.remodelling
        )

    assert beyond_severity(result.shape) > 0.25
    assert abs(beyond_severity(result.tissue)) < 3 / np.sqrt(SAMPLE_COUNT)


def test_athletes_do_not_look_ill(cohort, scans):
    assert (
        abs(np.nanmean((estimate_cohort_severity(cohort, scans).overall - cohort.severity)[cohort.athlete]))
        < 0.4
    )


def test_one_centres_units_and_zoom_change_nothing(cohort, scans):
    values = scans.values.copy()
    values[cohort.arguments["centre"] == 1] *= 1000
    values[cohort.arguments["centre"] == 2] += 0.5

    rescaled = estimate_cohort_severity(cohort, replace(scans, values=values))

    np.testing.assert_allclose(rescaled.overall, estimate_cohort_severity(cohort, scans).overall, atol=0.01)


def test_own_diagnosis_barely_changes_their_score(cohort, scans):
    diagnoses, before = cohort.arguments["diagnoses"], estimate_cohort_severity(cohort, scans)
    changes = []
    for sample_index in np.argsort(np.abs(cohort.severity) + ~scans.is_usable)[:8]:
        extended = Diagnoses(
            np.append(diagnoses.sample_index, sample_index),
            np.append(diagnoses.code, "I421"),
            np.append(diagnoses.incident, False),
        )
        after = estimate_cohort_severity(cohort, scans, diagnoses=extended)
        changes.append(
            np.subtract([after.prevalent, after.overall], [before.prevalent, before.overall])[:, sample_index]
        )

    record_change, scan_change = np.abs(changes).mean(axis=0)
    assert record_change > 1
    assert scan_change < record_change * len(scans.names) / SAMPLE_COUNT  # The mean leverage of a scan.


@pytest.mark.parametrize("records", ["absent", "empty", "unrelated"])
def test_without_informative_diagnoses_t1_orients_it_and_a_note_says_so(cohort, scans, records):
    unrelated = draw_diagnoses(
        "dilated", np.zeros(SAMPLE_COUNT), np.zeros(SAMPLE_COUNT), np.random.default_rng(2)
    )

    result = estimate_cohort_severity(
        cohort, scans, diagnoses={"absent": None, "empty": NO_DIAGNOSES, "unrelated": unrelated}[records]
    )

    assert correlate_observed(result.overall, cohort.severity) > 0.8
    assert "T1" in result.note
    assert result.prevalent is None and result.codes == {}


def test_without_t1_the_diagnoses_orient_shape(cohort, scans):
    result = estimate_cohort_severity(cohort, remove_t1(scans))

    assert result.tissue is None
    assert correlate_observed(result.overall, cohort.severity) > 0.7


def test_with_neither_low_ejection_fraction_is_worse_and_a_note_says_so(cohort, scans):
    result = estimate_cohort_severity(cohort, remove_t1(scans), diagnoses=None)

    assert result.worse_when["ejection_fraction"] < -0.9
    assert "ejection fraction" in result.note


def test_a_participant_with_no_map_has_no_tissue_score(cohort, scans):
    result = estimate_cohort_severity(cohort, remove_t1(scans, slice(100)))

    assert np.isnan(result.tissue[:100]).all()
    assert correlate_observed(result.overall[:100], cohort.severity[:100]) > 0.6


def test_the_second_visit_is_scored_with_the_same_weights(cohort, scans):
    returned = SAMPLE_INDICES[:400][::-1]

    result = estimate_severity(
        scans, SAMPLE_INDICES, replace(scans, values=scans.values[returned]), returned, **cohort.arguments
    )

    assert np.isnan(result.later[400:]).all()
    assert correlate_observed(result.later, result.overall) > 0.98


def test_too_few_scans_are_rejected(cohort, scans):
    with pytest.raises(InputError, match="at least 50"):
        estimate_severity(
            replace(scans, values=scans.values[:30]), SAMPLE_INDICES[:30], None, None, **cohort.arguments
        )
