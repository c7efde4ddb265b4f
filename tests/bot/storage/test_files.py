"""Permissions, output paths, and the removal of stored files."""

import json
import shutil

import numpy as np

from bot.service.campaign.submission import format_phenotype_csv
from bot.service.cohort_card import create_card
from bot.service.registry import Registry
from worlds.submission import read_phenotype


def list_readable_paths(home):
    return [path for path in home.glob("**") if path.stat().st_mode & 0o077 and path.suffix != ".lock"]


def test_home_is_private_and_an_existing_one_is_restricted(context, world, protein):
    create_card(context, world, protein)
    assert list_readable_paths(context.home) == []

    for path in (context.home, context.ledger.path, *context.home.glob("indexes/**")):
        path.chmod(0o755)
    Registry(context.home)
    assert list_readable_paths(context.home) == []


def test_commands_keep_releases_and_foreign_files(context, world, protein, run_command, tmp_path):
    run, people = create_card(context, world, protein).run, world.release / "people.csv"
    content = people.read_bytes()
    for arguments in (
        ("export", run, "--out", people, "--force"),
        ("figures", run, "--out", world.release),
        ("scan", "mine", "--out", people),
        ("world", "new", "other", "--seed", 1, "--out", world.release),
    ):
        assert "never written to" in run_command(*arguments).stderr
    assert people.read_bytes() == content

    (path := tmp_path / "notes.json").write_text("notes")
    assert "--force" in run_command("export", run, "--out", path).stderr
    assert path.read_text() == "notes"
    assert run_command("export", run, "--out", path, "--force").exit_code == 0
    assert run_command("export", run, "--out", path).exit_code == 0


def test_covariates_output_is_private(world, run_command, tmp_path):
    run_command("scan", "mine", "--out", tmp_path / "a.parquet", "--covariates-out", tmp_path / "b.tsv")
    assert (tmp_path / "b.tsv").stat().st_mode & 0o777 == 0o600


def test_stored_files_are_listed_and_removed(context, world, run_command, tmp_path):
    copy = shutil.copytree(world.release, tmp_path / "copy")
    context.open_analysis(context.registry.resolve_world(str(copy)))
    (context.home / "studies/old").mkdir(parents=True)

    rows = json.loads(run_command("world", "files", "--json").stdout)
    assert [(row["world"], row["kind"]) for row in rows] == [
        (str(copy), "index"),
        (None, "Slack campaign"),
    ]
    for arguments in (("remove", "mine"), ("remove", copy), ("prune",)):
        assert run_command("world", *arguments).exit_code == 0
    assert [*context.home.glob("indexes/*"), *context.home.glob("studies/*")] == []
    assert (copy / "people.csv").is_file()


def test_corrupt_registration_affects_only_its_world(context, world, run_command):
    (directory := context.home / "worlds/broken").mkdir()
    (directory / "world.json").write_text("{")

    assert context.registry.resolve_world("mine") == world
    assert "is corrupt" in run_command("index", "broken").stderr
    assert "is corrupt" in run_command("world", "list").stderr
    assert run_command("world", "remove", "broken").exit_code == 0
    assert not directory.exists()


def test_phenotype_ids_are_escaped_and_the_scorer_reads_them(tmp_path):
    text = format_phenotype_csv(np.array(["=1+1", "a"]), np.array([-0.5, 2.0]))
    (tmp_path / "phenotype.csv").write_text(text)

    assert text.splitlines()[1] == "'=1+1,-0.5"
    assert read_phenotype(tmp_path, "phenotype.csv") == {"=1+1": -0.5, "a": 2.0}


def test_bundle_of_two_million_empty_calls_is_refused(run_command, tmp_path):
    calls = ",".join(["{}"] * 2_000_000)
    (path := tmp_path / "a.json").write_text(
        f'{{"format":"targetcard-replay","format_version":1,"calls":[{calls}]}}'
    )
    assert "over the limit of 50,000 objects" in run_command("replay", path).stderr
