"""`world add` and `world check`, as the guide uses them."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.registry import Registry
from evidence.cohort.loader import open_dataset
from tests.support.cohort import make_cohort, write_cohort

COHORT = make_cohort(sample_count=300, background_count=5)


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setenv("TARGETCARD_HOME", str(tmp_path / "home"))
    return Registry(tmp_path / "home")


def run_world_command(*arguments):
    return CliRunner().invoke(main, ["world", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("genotypes", "tables"), [("bed", "parquet"), ("chromosomes", "spreadsheet"), ("pgen", "olink")]
)
def test_config_is_inferred_without_modifying_the_directory(tmp_path, registry, genotypes, tables):
    directory = write_cohort(COHORT, tmp_path / "data", genotypes, tables, write_config=False)
    before = sorted(directory.iterdir())

    added = run_world_command("add", "mine", directory, "--channel", "C0123", "--budget", 5)

    world = registry.find_world("mine")
    assert str(world.description) in added.output
    assert "smoking=2, 3 centres" in added.output.lower()
    assert (world.channels, world.budget, sorted(directory.iterdir())) == (("C0123",), 5, before)
    dataset = open_dataset(world.release, world.description)
    assert [(outcome.name, outcome.kind) for outcome in dataset.outcomes] == [
        ("cad", "binary"),
        ("died", "time_to_event"),
    ]
    assert [name.lower() for name in dataset.read_covariates().names] == [
        "age",
        "bmi",
        "sex",
        "smoking=1",
        "smoking=2",
    ]
    assert dataset.read_covariates().centre.max() == 2
    assert dataset.read_genes()["LPL"].chrom == "8"
    assert dataset.read_events("death").event.sum() == COHORT.phenotypes.died.sum()
    assert len(dataset.read_diagnoses().code) == len(COHORT.diagnoses)
    assert sum(len(block.codes) for block in dataset.iter_genotypes()) == len(COHORT.calls)


def test_a_continuous_outcome_requires_a_direction(tmp_path, registry):
    cohort = replace(COHORT, phenotypes=COHORT.phenotypes[["age", "sex", "ldl"]])
    directory = write_cohort(cohort, tmp_path / "data", write_config=False)

    failure = run_world_command("add", "mine", directory)
    (config_path,) = (registry.home / "cohorts").iterdir()
    assert (failure.exit_code, registry.list_worlds()) == (1, [])
    assert str(config_path) in failure.output

    head, entry, _ = config_path.read_text().split("# [[outcomes]]")
    config_path.write_text(f"{head}[[outcomes]]" + re.sub("(?m)^# ", "", entry).replace("=   #", "= false #"))
    assert "Outcome: ldl (number)" in run_world_command("add", "mine", directory).output
    assert run_world_command("add", "again", config_path).exit_code == 0
    assert "lower is worse" in run_world_command("check", "again").stdout


@pytest.mark.parametrize("column", ["alive", "Event-free", "is_control"])
def test_a_possibly_favourable_binary_outcome_requires_case(tmp_path, registry, column):
    phenotypes = COHORT.phenotypes[["age", "sex"]].assign(**{column: 1 - COHORT.phenotypes.cad})
    directory = write_cohort(replace(COHORT, phenotypes=phenotypes), tmp_path / "data", write_config=False)
    assert run_world_command("add", "mine", directory).exit_code == 1

    (config_path,) = (registry.home / "cohorts").iterdir()
    head, entry, _ = config_path.read_text().split("# [[outcomes]]")
    config_path.write_text(f"{head}[[outcomes]]" + re.sub("(?m)^# ", "", entry).replace("=   #", "= 0 #"))
    assert run_world_command("add", "mine", directory).exit_code == 0
    assert f": {COHORT.phenotypes.cad.sum()} cases" in run_world_command("check", "mine").stdout


def test_omitting_covariates_requires_an_explicit_setting(tmp_path, registry):
    directory = write_cohort(
        replace(COHORT, phenotypes=COHORT.phenotypes[["cad"]]), tmp_path / "data", write_config=False
    )
    assert "`numbers = []` for none" in run_world_command("add", "mine", directory).output

    (config_path,) = (registry.home / "cohorts").iterdir()
    config_path.write_text(config_path.read_text().replace("[covariates]", "[covariates]\nnumbers = []"))
    assert "Covariates: none" in run_world_command("add", "mine", directory).output


def test_check_reports_problems_and_suppresses_small_counts(tmp_path, registry):
    phenotypes = COHORT.phenotypes.assign(male=COHORT.phenotypes.sex == "Male", cad=np.arange(300) < 4)
    calls = COHORT.calls.copy()
    calls[0], calls[1] = -1, np.where(calls[1] < 0, -1, 2)
    proteins = COHORT.proteins.assign(FLAT=1.0, EMPTY=np.nan)
    proteins.loc[phenotypes.site == "Leeds", "ACE"] *= 1000
    directory = write_cohort(
        replace(COHORT, phenotypes=phenotypes, calls=calls, proteins=proteins[3:]), tmp_path / "data"
    )
    config_path = directory / "cohort.toml"
    config_path.write_text(config_path.read_text().replace('"smoking",', '"smoking", "male",'))
    run_world_command("add", "mine", directory)

    report = json.loads(run_world_command("check", "mine", "--json").stdout)
    text = run_world_command("check", "mine").stdout

    assert (report["people"], report["matched"]["array.vcf.gz"]) == (297, "300")
    assert report["outcomes"]["cad"].startswith("fewer than 10 cases")
    assert report["measured"]["variants"]["skipped"] == [COHORT.variants.id[1]]
    assert "1 with a call rate below 90%" in text
    assert report["measured"]["proteins"]["skipped"] == ["FLAT", "EMPTY"]
    assert report["collinear_covariates"] == ["male"]
    assert report["unit_mixing"] == ["ACE"]
    assert "Agreement with transcripts" in report["unsupported"]
    assert "Survival alignment" not in report["unsupported"]
    assert "FLAT, EMPTY" in text
    assert not any(sample_index in text for sample_index in COHORT.ids)
