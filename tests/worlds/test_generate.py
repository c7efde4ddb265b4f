import json

import numpy as np
import pandas as pd
import pytest
from cyvcf2 import VCF

from worlds.arrays import compute_correlation
from worlds.errors import WorldError
from worlds.generate import generate
from worlds.key import read_key, read_severity
from worlds.model.simulation import WorldSimulation
from worlds.panel import PANEL_SEED, spread
from worlds.settings import DISEASES, TIERS, TRAPS, WorldSettings

MIN_SIZES = {"people": 500, "variants": 64, "proteins": 16, "metabolites": 0, "imaged_share": 0.05}


def read_files(directory):
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*.*")}


def read_table(world, name):
    frame = pd.read_parquet(world / "release" / f"{name}.parquet")
    return frame.set_index("subject_id") if "subject_id" in frame else frame


def test_the_same_seed_gives_the_same_bytes_on_any_number_of_threads(all_traps_world, tmp_path):
    generate(read_key(all_traps_world / "sealed").settings, tmp_path, threads=3)
    assert read_files(tmp_path) == read_files(all_traps_world)


def test_leaving_out_the_optional_parts_changes_no_other_file(all_traps_world, tmp_path):
    generate(read_key(all_traps_world / "sealed").settings.model_copy(update={"minimal": True}), tmp_path)
    minimal, complete = read_files(tmp_path / "release"), read_files(all_traps_world / "release")
    assert minimal.items() <= complete.items()
    assert {name.split("/")[0].removesuffix(".parquet") for name in complete.keys() - minimal.keys()} == {
        *("outcomes", "ecg", "coronary", "proteomics_visit2", "imaging_visit2")
    }


def test_htslib_reads_the_genotypes_and_cis_variants_have_the_keys_strength(all_traps_world):
    key, proteins = read_key(all_traps_world / "sealed"), read_table(all_traps_world, "proteomics")
    vcf = VCF(str(all_traps_world / "release/genotypes.vcf.gz"), gts012=True)
    counts = pd.DataFrame({site.ID: site.gt_types.copy() for site in vcf}, vcf.samples).replace(3, np.nan)
    assert counts.shape == (2_000, 96)
    assert 0 < counts.isna().mean().mean() < 0.04
    for name, driver in key.drivers.items():
        measured = counts[driver.cis_variant].corr(proteins[name]) ** 2
        assert 0.6 * driver.instrument_r2 < measured < 1.2 * driver.instrument_r2


def test_scans_belong_to_the_imaged_and_have_the_stated_shape(all_traps_world):
    covariates = read_table(all_traps_world, "covariates")
    scans = sorted((all_traps_world / "release/imaging").iterdir())
    assert {path.stem for path in scans} == set(covariates.index[covariates["imaged"] == 1])
    with np.load(scans[0]) as scan:
        assert (scan["cine"].dtype, scan["cine"].shape, scan["t1map"].shape) == (
            np.uint8,
            (1, 8, 48, 48),
            (48, 48),
        )


def test_diagnoses_follow_severity_and_their_phase_follows_their_date(all_traps_world):
    diagnoses, severity = (
        read_table(all_traps_world, "ehr_diagnoses"),
        pd.Series(read_severity(all_traps_world / "sealed")),
    )
    assert ((diagnoses["date"] < "2020-01-01") == (diagnoses["disease_phase"] == "prevalent")).all()
    cardiomyopathy = diagnoses["icd10"].str.startswith("I42")
    assert cardiomyopathy.mean() < 0.1
    assert severity[diagnoses.index[cardiomyopathy]].mean() > 0.8


def test_missingness_increases_with_severity_and_messy_covariates_hold_sentinel_codes(all_traps_world):
    missing_counts = read_table(all_traps_world, "proteomics").isna().sum(axis=1)
    assert missing_counts.corr(pd.Series(read_severity(all_traps_world / "sealed"))) > 3 / np.sqrt(
        len(missing_counts)
    )
    assert {-1, -3} <= set(read_table(all_traps_world, "covariates")["p20116_i0"])


def test_an_existing_world_is_never_overwritten(all_traps_world):
    with pytest.raises(WorldError, match="never overwritten"):
        generate(WorldSettings.sized("tiny", seed=1), all_traps_world)


def test_an_interrupted_world_leaves_nothing(tmp_path):
    def raise_interrupt(stage, done):
        if stage == "Rendering scans":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        generate(WorldSettings(seed=1, **MIN_SIZES), tmp_path, raise_interrupt)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("overrides", [{"drivers": 6, "traps": TRAPS}, {"drivers": 0, "traps": ()}])
def test_the_smallest_world_holds_every_trap_or_none(tmp_path, tier, overrides):
    key = generate(WorldSettings(seed=3, tier=tier, messy=True, **MIN_SIZES, **overrides), tmp_path)
    assert len(key.drivers) == overrides["drivers"]
    assert len(key.decoys) + len(key.pairs) + bool(key.surrogate) == (8 if overrides["traps"] else 0)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"people": 10}, "people"),
        ({"drivers": 7}, "drivers"),
        ({"drivers": 0, "traps": ["T4"]}, "too few"),
        ({"traps": ["T9"]}, "messy"),
        ({"people": 1_000_000, "proteins": 10_000}, "memory"),
    ],
)
def test_invalid_settings_are_rejected(overrides, message):
    with pytest.raises(WorldError, match=message):
        WorldSettings(seed=1, **overrides)


def test_a_newer_key_is_rejected(tmp_path):
    (tmp_path / "key.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(WorldError, match="newer"):
        read_key(tmp_path)


def test_defaults_include_the_standard_traps_and_an_unpaired_driver():
    for seed in range(50):
        settings = WorldSettings(seed=seed).resolve_defaults()
        assert {"T1", "T2", "T4", "T7"} <= settings.traps
        assert settings.drivers > len(settings.traps & {"T4", "A9"})
        assert settings.resolve_defaults() == settings


def test_the_panel_has_the_benchmarks_mix_and_a_spread_shares_no_seed_with_it():
    worlds = list(spread(PANEL_SEED).values())
    assert [sum(world.disease == disease for world in worlds) for disease in DISEASES] == [6, 6, 6, 2]
    assert {world.drivers for world in worlds} == {0, 2, 3, 4, 5, 6}
    assert sum(world.drivers == 0 for world in worlds) == 1
    assert sum(world.minimal for world in worlds) == 10
    assert {world.tier for world in worlds} == set(TIERS)
    assert len({world.seed for world in [*worlds, *spread(1).values()]}) == 40


def test_a_masked_driver_shows_no_association():
    for seed in range(4):
        world = WorldSimulation(WorldSettings(seed=seed, tier="rough", **MIN_SIZES | {"people": 20_000}))
        (masked,) = (driver for driver in world.design.drivers if driver.masked)
        assert (
            abs(compute_correlation(world.simulate_protein(masked.protein), world.severity))
            < abs(masked.weight) / 4
        )


def test_the_cohort_matches_its_cited_figures():
    cohort = WorldSimulation(WorldSettings(seed=2, **MIN_SIZES | {"people": 20_000})).cohort
    assert (cohort.age.mean(), cohort.age.std()) == pytest.approx((56.9, 8.0), abs=0.2)
    assert (cohort.bmi.mean(), cohort.bmi.std()) == pytest.approx((27.4, 4.7), abs=0.15)
