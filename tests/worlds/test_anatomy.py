"""Worlds warped from annotated cines."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from bot.cli.main import main
from tests.support.phantom import Anatomy, PhantomConfig, render_scan
from worlds.errors import WorldError
from worlds.model.simulation import WorldSimulation
from worlds.mri.anatomy import Tissues
from worlds.mri.scanner import Scanner
from worlds.mri.templates import read_templates
from worlds.settings import WorldSettings


def make_annotated_cine(radius=13, ejection=0.3):
    """A phantom with no papillary muscles, and masks at twice its resolution."""
    config = PhantomConfig(size=(80, 96), slices=1, noise=0.01, shading=0, papillary=(0.5, -1))
    heart = Anatomy(centre=50 + 37j, radius=radius, wall=5, ejection=ejection)
    y, x = (np.indices((160, 192)) + 0.5) / 2 - 0.5
    distance = np.abs(x + 1j * y - heart.centre)
    diastole = 2 * (distance < radius + heart.wall) + (distance < radius)
    return {
        "cine": render_scan(config, heart, np.random.default_rng(0))["cine"],
        "mask": np.array([diastole, 3 * (distance < radius * np.sqrt(1 - ejection))], np.uint8),
        "mask_frames": np.array([0, 4]),
    }


@pytest.fixture
def anatomy_directory(tmp_path):
    directory = tmp_path / "anatomy"
    directory.mkdir()
    np.savez(directory / "dilated.npz", **make_annotated_cine(radius=22, ejection=0.2))
    np.savez(directory / "small.npz", **make_annotated_cine(radius=10, ejection=0.6))
    return directory


def test_warped_pixels_have_the_modelled_cavity_and_ejection_fraction(anatomy_directory):
    settings = WorldSettings.sized(
        "tiny", seed=1, disease="dcm", small_scans=False, anatomy=anatomy_directory
    )
    scanner, indices = Scanner(WorldSimulation(settings), visit=1), np.arange(12)
    anatomy = scanner.sample_anatomy(indices)

    states = anatomy.render_cine_states(Tissues(*[1.0] * 7))[:, 0, [0, -1]]

    inner, outer = anatomy.compute_borders(np.array([0, 1]).reshape(1, 1, 2, 1, 1))
    is_inside = (anatomy.distance < (inner + outer) / 2)[:, 0]
    areas = (is_inside & (states > 0.48)).sum(
        axis=(2, 3)
    )  # The threshold is midway between muscle and blood.
    radii = np.sqrt(areas[:, 0] / np.pi) * scanner.protocol.spacing
    assert radii == pytest.approx(scanner.hearts.cavity_radius[indices], rel=0.03)
    assert 1 - areas[:, 1] / areas[:, 0] == pytest.approx(scanner.hearts.ejection_fraction[indices], abs=0.04)


def test_anatomy_changes_only_the_scans_of_a_world(anatomy_directory, tmp_path):
    for name, options in (("drawn", []), ("warped", ["--anatomy", str(anatomy_directory)])):
        arguments = [
            "--seed",
            "2",
            "--size",
            "tiny",
            "--people",
            "500",
            "--minimal",
            "--out",
            str(tmp_path / name),
        ]
        result = CliRunner().invoke(main, ["world", "new", name, *arguments, *options])
        assert result.exit_code == 0, result.output

    for drawn in (tmp_path / "drawn" / "release").rglob("*.*"):
        warped = tmp_path / "warped" / drawn.relative_to(tmp_path / "drawn")
        if drawn.suffix != ".npz":
            assert warped.read_bytes() == drawn.read_bytes()
        elif np.load(drawn)["cine"].any():
            assert warped.read_bytes() != drawn.read_bytes()


def test_settings_without_anatomy_serialise_as_before():
    assert "anatomy" not in json.loads(WorldSettings(seed=1).model_dump_json())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mask": np.array([None])}, "numeric arrays"),
        ({"cine": np.zeros((10, 80, 96))}, "slices, frames, height, width"),
        ({"cine": np.zeros((1, 10, 80, 96))}, "must be bright"),
        ({"mask": np.zeros((2, 80, 80))}, "aspect ratio"),
        ({"mask": np.zeros((2, 80, 96))}, "need a cavity"),
        ({"mask": np.full((2, 80, 96), 3)}, "enclosed by myocardium"),
        ({"mask_frames": np.array([0, 10])}, "indices below 10"),
    ],
)
def test_an_invalid_file_is_named_with_the_cause(tmp_path, changes, message):
    np.savez(tmp_path / "patient.npz", **make_annotated_cine() | changes)

    with pytest.raises(WorldError, match=rf"patient\.npz.*{message}"):
        read_templates(tmp_path)


def test_an_empty_directory_is_rejected(tmp_path):
    with pytest.raises(WorldError, match="from 1 to 1,000"):
        read_templates(tmp_path)
