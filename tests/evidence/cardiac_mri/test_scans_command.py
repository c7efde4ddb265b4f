import cv2
import nibabel
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bot.cli.main import main
from tests.support.phantom import Anatomy, PhantomConfig, render_scan
from worlds.generate import generate
from worlds.settings import WorldSettings


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scans") / "world"
    settings = WorldSettings(
        seed=1, people=1000, variants=256, proteins=60, imaged_share=0.1, small_scans=True
    )
    generate(settings, directory)
    min((directory / "release" / "imaging").iterdir()).write_bytes(b"cut short")
    return directory / "release"


def run_scans_command(release, output_directory, home):
    return CliRunner().invoke(
        main, ["scans", str(release), "--out", str(output_directory)], env={"TARGETCARD_HOME": str(home)}
    )


def test_it_draws_overlays_and_counts_failures(release, tmp_path):
    result = run_scans_command(release, tmp_path / "pictures", tmp_path / "home")

    assert result.exit_code == 0, result.output
    assert "unreadable file: 1" in result.stdout
    for name in ("quality", "overlays", "unusual", "set-aside"):
        assert cv2.imread(str(tmp_path / "pictures" / f"{name}.png")).std() > 0
    table = pd.read_csv(tmp_path / "pictures" / "measurements.csv")
    assert sorted(table["id"]) == sorted(path.stem for path in (release / "imaging").iterdir())


def test_it_never_writes_into_the_release(release, tmp_path):
    result = run_scans_command(release, release / "pictures", tmp_path / "home")

    assert result.exit_code == 1
    assert "never written to" in result.output
    assert not (release / "pictures").exists()


def test_a_plain_directory_of_npz_and_nifti_files_is_measured(tmp_path):
    heart = Anatomy(centre=30 + 33j, radius=10, wall=4, ejection=0.5)
    cine = render_scan(PhantomConfig(), heart, np.random.default_rng(0))["cine"]
    np.savez(tmp_path / "=a.npz", cine=cine)
    nibabel.save(nibabel.Nifti1Image(cine.transpose(3, 2, 0, 1), np.eye(4)), tmp_path / "b.nii.gz")
    np.savez(tmp_path / "c.npz", cine=0 * cine)

    result = run_scans_command(tmp_path, tmp_path / "output", tmp_path / "home")

    assert result.exit_code == 0, result.output
    table = pd.read_csv(tmp_path / "output" / "measurements.csv", index_col="id")
    assert table["usable"].to_dict() == {"'=a": True, "b": True, "c": False}
    assert table.loc["c", "failure_reason"] == "blank"
    values = table[["cavity_radius", "wall_thickness", "ejection_fraction"]].to_numpy()
    np.testing.assert_allclose(values, [[10, 4, 0.5], [10, 4, 0.5], [np.nan] * 3], rtol=0.1)
