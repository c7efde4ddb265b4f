from dataclasses import replace

import numpy as np
import pytest

from worlds.arrays import compute_correlation
from worlds.model.simulation import WorldSimulation
from worlds.model.structural_equations import Hearts
from worlds.mri.anatomy import END_DIASTOLE, STATES, Anatomy, Tissues, compute_coverage
from worlds.mri.protocol import draw_protocol
from worlds.mri.scanner import Scanner
from worlds.settings import DISEASES, WorldSettings


def simulate_world(seed=1, **choices):
    return WorldSimulation(WorldSettings.sized("tiny", seed=seed, traps=(), **choices))


def test_mean_t1_and_its_pattern_track_severity_as_in_the_benchmark():
    simulation = simulate_world(people=20_000)
    myocardium = Scanner(simulation, 1).myocardium
    assert compute_correlation(myocardium.mean_t1, simulation.severity) == pytest.approx(0.57, abs=0.02)
    assert compute_correlation(myocardium.fibrosis, simulation.severity) == pytest.approx(0.80, abs=0.02)


@pytest.mark.parametrize("disease", DISEASES)
def test_the_drawn_cavity_has_the_modelled_size_and_ejection_fraction(disease):
    simulation = simulate_world(disease=disease)
    protocol = draw_protocol(simulation)
    hearts = Hearts(*(values[:60] for values in simulation.simulate_hearts(1)))
    anatomy = Anatomy(hearts, simulation.presentation, protocol, np.random.default_rng(0))
    area = compute_coverage(anatomy.compute_borders(STATES)[0] - anatomy.distance).sum(axis=(-2, -1))[:, 0]
    assert np.sqrt(area[:, 0] / np.pi) * protocol.spacing == pytest.approx(hearts.cavity_radius, rel=0.02)
    assert 1 - area[:, -1] / area[:, 0] == pytest.approx(hearts.ejection_fraction, abs=0.04)


def test_the_fibrosis_pattern_leaves_the_walls_mean_alone(monkeypatch):
    scanner, calls = Scanner(simulate_world(), 1), []
    draw = Anatomy.render_t1_maps

    def record_call(anatomy, tissues: Tissues):
        calls.append((anatomy, tissues.muscle))
        return draw(anatomy, tissues)

    monkeypatch.setattr(Anatomy, "render_t1_maps", record_call)
    scanner.protocol = replace(scanner.protocol, fibrosis="transmural")
    scanner.render_scans(np.arange(20))
    anatomy, muscle = calls[-1]
    inner, outer = anatomy.compute_borders(END_DIASTOLE)
    wall = compute_coverage(outer - anatomy.distance) - compute_coverage(inner - anatomy.distance)
    means = np.average(muscle, weights=wall, axis=(-2, -1)).ravel()
    assert means == pytest.approx(scanner.myocardium.mean_t1[:20], abs=0.1)
    assert np.ptp(muscle, axis=(-2, -1)).max() > 50


@pytest.mark.parametrize(
    ("disease", "signs"),
    [("dcm", (1, -1, -1)), ("hcm", (-1, 1, 1)), ("hfpef", (-1, 1, 0)), ("ischaemic", (1, -1, -1))],
)
def test_each_disease_remodels_the_heart_its_own_way(disease, signs):
    simulation = simulate_world(disease=disease, people=8_000)
    r = np.array(
        [compute_correlation(values, simulation.severity) for values in simulation.simulate_hearts(1)[:3]]
    )
    assert tuple(np.sign(r) * (np.abs(r) > 0.09)) == signs


def test_worlds_have_different_protocols():
    protocols = [draw_protocol(simulate_world(seed, people=500, small_scans=False)) for seed in range(16)]
    for name in ("height", "slices", "frames", "spacing", "rotation", "fibrosis", "noise", "t1_dtype"):
        assert len({getattr(protocol, name) for protocol in protocols}) >= 3
