"""A valid world passes, and each kind of check fails on a corrupted one."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from worlds.generate import generate
from worlds.settings import TRAPS, WorldSettings
from worlds.validation import bias_scenarios, data_leakage, effects
from worlds.validation.runner import audit_world
from worlds.validation.world_reader import WorldFiles


@pytest.fixture(scope="module")
def valid_world(tmp_path_factory):
    directory = tmp_path_factory.mktemp("fair")
    settings = WorldSettings.sized("tiny", seed=11, people=20_000, messy=True, drivers=4, traps=TRAPS)
    generate(settings, directory, scans=False)
    return directory


@pytest.fixture
def world(valid_world, tmp_path):
    shutil.copytree(valid_world / "release", tmp_path / "release")
    return WorldFiles(tmp_path / "release", valid_world / "sealed")


def get_failures(results):
    return {(result.check, result.subject) for result in results if not result.passed}


def overwrite_protein(world, protein, values):
    table = world.read_table("proteomics")
    table[protein] = pd.Series(values, world.ids)
    table.reset_index().to_parquet(world.release / "proteomics.parquet")


def test_a_valid_world_passes_a_check_of_every_trap(valid_world):
    results = audit_world(valid_world / "release", valid_world / "sealed")
    assert not get_failures(results)
    assert {f"{trap} misleads" for trap in TRAPS} <= {result.check for result in results}


def test_a_changed_release_fails(world):
    (world.release / "ecg.parquet").unlink()
    assert get_failures(audit_world(world.release, world.sealed)) == {("release is intact", "content hash")}


def test_a_decoy_with_no_association_fails(world):
    protein = next(name for name, decoy in world.key.decoys.items() if decoy.trap == "T2")
    overwrite_protein(world, protein, np.random.default_rng(0).standard_normal(len(world.ids)))
    assert get_failures(bias_scenarios.check_decoys(world)) == {("T2 misleads", protein)}


def test_a_twin_that_is_a_noisier_copy_fails(world):
    pair = world.key.pairs[0]
    noise = np.random.default_rng(0).standard_normal(len(world.ids))
    overwrite_protein(world, pair.twin, 0.8 * world.read_column(pair.causal) + 0.6 * noise)
    assert get_failures(bias_scenarios.check_pairs(world)) == {
        ("T4 is inseparable", f"{pair.causal} and {pair.twin}")
    }


def test_rows_sorted_by_severity_fail(world):
    world.covariates.iloc[world.severity.argsort()].rename_axis("subject_id").to_parquet(
        world.release / "covariates.parquet"
    )
    assert get_failures(data_leakage.check_row_order(world)) == {("no leak", "severity")}


def test_a_lab_with_the_wrong_sign_fails(world):
    equations = world.equations
    world.equations = replace(equations, weights=-equations.weights, late_weights=-equations.late_weights)
    assert {subject for _, subject in get_failures(effects.check_lab_effects(world))} == {
        "severity",
        *world.key.drivers,
    }


def test_a_driver_whose_assay_is_noise_fails(world):
    protein = list(world.key.drivers)[-1]
    overwrite_protein(world, protein, np.random.default_rng(0).standard_normal(len(world.ids)))
    assert get_failures(effects.check_driver_power(world)) == {("driver is detectable", protein)}
