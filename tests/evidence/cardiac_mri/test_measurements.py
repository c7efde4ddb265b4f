from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from evidence.cardiac_mri import batch
from evidence.cardiac_mri.batch import infer_protocol, measure_scans
from evidence.cardiac_mri.segmentation.networks import MODEL_DIRECTORY
from tests.support.phantom import CONFIGS, Anatomy, PhantomConfig, corrupt_scan, draw_anatomy, render_scan

pytestmark = pytest.mark.filterwarnings("error")

HARD_CONFIGS = {
    "small heart in a wide field": PhantomConfig(
        size=(128, 128), radius=0.05, wall=0.022, slices=1, frames=6
    ),
    "fat brighter than blood": PhantomConfig(fat=1.7, any_first_frame=True, max_offset=0.25),
    "neighbours as dark as muscle": PhantomConfig(body=0.28, fat=0.28),
    "large papillary muscles": PhantomConfig(papillary=(0.5, 0.27)),
}


def write_scans(directory, scans):
    paths = [directory / f"{number}.npz" for number in range(len(scans))]
    for path, arrays in zip(paths, scans, strict=True):
        np.savez(path, **arrays)
    return paths


def render_phantoms(config, count):
    rng = np.random.default_rng(3)
    hearts = [draw_anatomy(config, rng, rng.normal()) for _ in range(count)]
    return hearts, [render_scan(config, heart, rng) for heart in hearts]


@pytest.mark.parametrize("name", [*CONFIGS, *HARD_CONFIGS])
def test_measurements_match_the_drawn_heart(tmp_path, name):
    hearts, scans = render_phantoms((CONFIGS | HARD_CONFIGS)[name], 16)

    measured = measure_scans(write_scans(tmp_path, scans))

    radius, wall, ejection = np.array([(heart.radius, heart.wall, heart.ejection) for heart in hearts]).T
    assert np.isfinite(measured.values).all()
    assert np.exp(measured.get_column("cavity_radius")) == pytest.approx(radius, abs=0.6)
    assert np.exp(measured.get_column("wall_thickness")) == pytest.approx(wall, abs=0.8)
    error = measured.get_column("ejection_fraction") - ejection
    assert error.std() < 0.03
    assert abs(error.mean()) < 0.08  # Papillary muscles that crowd the cavity in systole raise it.


def test_t1_pattern_is_read_from_the_right_ventricle_whatever_the_rotation(tmp_path):
    hearts, scans = render_phantoms(PhantomConfig(fibrosis="septal", rotation=np.pi, t1_shift=0.1), 24)

    measured = measure_scans(write_scans(tmp_path, scans))

    assert np.corrcoef(measured.get_column("t1_cosine_1"), [heart.fibrosis for heart in hearts])[0, 1] > 0.95


def test_an_offset_moves_the_t1_level_and_nothing_else(tmp_path):
    _, (scan,) = render_phantoms(PhantomConfig(), 1)

    measured = measure_scans(write_scans(tmp_path, [scan, scan | {"t1map": scan["t1map"] + 200}]))

    change = dict(zip(measured.names, measured.values[1] - measured.values[0], strict=True))
    assert change.pop("t1_level") == pytest.approx(200, abs=0.1)
    assert np.abs(list(change.values())).max() < 0.1


def test_a_map_with_the_cines_pixels_and_a_wider_field_is_recognised(tmp_path):
    _, scans = render_phantoms(PhantomConfig(), 8)
    padded = [scan | {"t1map": np.pad(scan["t1map"], 20, mode="edge")} for scan in scans]

    assert not infer_protocol(write_scans(tmp_path, padded), MODEL_DIRECTORY).same_field


def test_failed_scans_are_excluded_and_counted(tmp_path):
    rng = np.random.default_rng(0)
    _, scans = render_phantoms(PhantomConfig(), 20)
    corrupted = [
        corrupt_scan(scans[0], failure_mode, rng) for failure_mode in ("blank", "noise", "motion", "frozen")
    ]

    measured = measure_scans(write_scans(tmp_path, scans + corrupted))

    assert measured.is_usable.tolist() == [True] * 20 + [False] * 4
    blank, noise, motion, frozen = measured.failure_reasons[20:]
    assert (blank, noise, frozen) == ("blank", "no ventricle found", "no heartbeat")
    assert motion in ("motion", "no ventricle found")
    assert measured.count_failures().total() == 4


def test_diseased_hearts_in_a_healthy_cohort_are_measured(tmp_path):
    config, rng = PhantomConfig(size=(96, 96), radius=0.11, wall=0.04, slices=1), np.random.default_rng(5)
    diseased = [
        Anatomy(centre=48 + 48j, radius=22, wall=3, ejection=0.07),
        Anatomy(centre=48 + 48j, radius=8, wall=7, ejection=0.8),
    ]
    scans = [render_scan(config, heart, rng) for heart in diseased] + render_phantoms(config, 10)[1]

    measured = measure_scans(write_scans(tmp_path, scans))

    assert np.exp(measured.get_column("cavity_radius")[:2]) == pytest.approx([22, 8], rel=0.05)
    assert measured.get_column("ejection_fraction")[:2] == pytest.approx([0.07, 0.8], abs=0.06)


@pytest.mark.parametrize("t1", [None, np.zeros((64, 64)), np.full((64, 64), np.nan), np.zeros(5)])
def test_a_scan_with_no_usable_map_keeps_its_shape(tmp_path, t1):
    _, (scan,) = render_phantoms(PhantomConfig(), 1)
    arrays = {"cine": scan["cine"]} | ({} if t1 is None else {"t1map": t1})

    measured = measure_scans(write_scans(tmp_path, [arrays]))

    assert np.isnan(measured.values[0]).tolist() == [name.startswith("t1_") for name in measured.names]


def test_scans_of_different_sizes_are_measured_together(tmp_path):
    configs = [replace(PhantomConfig(), size=(side, side + 8), frames=side // 8) for side in (48, 64, 120)]
    hearts, scans = zip(*(render_phantoms(config, 1) for config in configs), strict=True)

    measured = measure_scans(write_scans(tmp_path, [scan for (scan,) in scans]))

    assert np.exp(measured.get_column("cavity_radius")) == pytest.approx(
        [heart.radius for (heart,) in hearts], rel=0.05
    )


def test_any_pixels_give_a_complete_row_or_a_counted_failure(tmp_path):
    rng = np.random.default_rng(1)

    def sample_pixels(shape):
        values = rng.choice([0, 1, -1, 255, 1e-30, 1e8, 1e300, np.nan, np.inf], rng.integers(1, 4))
        return np.kron(rng.choice(values, shape), np.ones((rng.integers(1, 6),) * 2))

    sides = rng.integers(8, 30, (150, 2))
    scans = [
        {"cine": sample_pixels((1, rng.integers(1, 5), *side)), "t1map": sample_pixels(side[::-1])}
        for side in sides
    ]

    measured = measure_scans(write_scans(tmp_path, scans))

    assert measured.is_usable.sum() + measured.count_failures().total() == len(scans)
    assert np.isfinite(measured.get_column("cavity_radius")[measured.is_usable]).all()


def test_no_scans_give_no_rows():
    assert measure_scans([]).get_column("cavity_radius").shape == (0,)


def test_workers_started_from_a_thread_give_the_same_result(tmp_path, monkeypatch):
    paths = write_scans(tmp_path, render_phantoms(PhantomConfig(), 10)[1]) * 15
    serial = measure_scans(paths)
    monkeypatch.setattr(batch, "MIN_SCANS_FOR_WORKERS", 1)
    done = []

    with ThreadPoolExecutor() as server:
        parallel = server.submit(measure_scans, paths, lambda stage, fraction: done.append(fraction)).result()

    np.testing.assert_array_equal(parallel.values, serial.values)
    assert done == sorted(done) and done[-1] == 1
