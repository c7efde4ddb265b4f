import json

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.registry import Registry, World
from worlds.key import read_key
from worlds.lab.account import Lab

TINY_FLAGS = ("--size", "tiny", "--people", "500")


@pytest.fixture
def registry(tmp_path, monkeypatch):
    monkeypatch.setenv("TARGETCARD_HOME", str(tmp_path / "home"))
    return Registry(tmp_path / "home")


@pytest.fixture
def known_world(registry, all_traps_world):
    return registry.add_world(
        World(name="known", release=all_traps_world / "release", sealed=all_traps_world / "sealed")
    )


def run_cli(*argv):
    return CliRunner().invoke(main, list(map(str, argv)), catch_exceptions=False)


def test_a_world_is_created_listed_and_removed(registry):
    result = run_cli(
        "world", "new", "hcm-x", "--seed", 987654, "--traps", "t1, t4", "--budget", 450000, *TINY_FLAGS
    )
    assert result.exit_code == 0 and "987654" not in result.output
    settings = read_key(registry.find_world("hcm-x").sealed).settings
    assert (settings.disease, settings.traps) == ("hcm", {"T1", "T4"})
    assert [(w["name"], w["budget"]) for w in json.loads(run_cli("world", "list", "--json").stdout)] == [
        ("hcm-x", 450000)
    ]
    assert "already exists" in run_cli("world", "new", "hcm-x", "--seed", 2, *TINY_FLAGS).stderr
    assert run_cli("world", "remove", "HCM_X").exit_code == 0
    assert not registry.get_world_directory("hcm-x").exists()


def test_removing_never_deletes_a_release_that_was_added_or_written_elsewhere(registry, tmp_path):
    run_cli("world", "new", "outside", "--seed", 1, "--out", tmp_path / "mine", *TINY_FLAGS)
    run_cli("world", "new", "hcm-06", *TINY_FLAGS)
    alias = registry.add_world(World(name="alias", release=registry.find_world("hcm-06").release))
    for name in ("outside", "hcm-06", "alias"):
        assert "files stay" in run_cli("world", "remove", name).stdout
    assert (alias.release / "proteomics.parquet").exists()
    assert (tmp_path / "mine/release/proteomics.parquet").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "--seed"),
        (("--seed", 1, "--traps", "T12"), "T12"),
        (("--seed", 1, "--size", "huge"), "tiny"),
        (("--seed", 1, "--disease", "gout"), "hfpef"),
        (("--seed", 1, "--proteins", 3), "proteins"),
    ],
)
def test_invalid_settings_write_nothing(registry, flags, message):
    result = run_cli("world", "new", "mine", *flags)
    assert result.exit_code == 1 and message in result.stderr
    assert not registry.home.exists()


def test_score_reads_the_audit_log_of_the_account_that_made_the_submission(registry, known_world, tmp_path):
    lab = Lab(known_world.sealed, registry.get_account_directory("campaign"), 400_000)
    causal = lab.key.pairs[0].causal
    lab.submit_order("knockdown", causal)

    def score_confidence(*flags, **entries):
        submission = {"drivers": [{"molecule": causal, "direction": "unknown"}], **entries}
        (tmp_path / "submission.json").write_text(json.dumps(submission))
        return json.loads(run_cli("score", "known", tmp_path, "--json", *flags).stdout)["causal_confidence"]

    assert score_confidence() == 0
    assert score_confidence(account="campaign") == score_confidence("--account", "campaign") == 25 / 2
    assert f"Found: {causal}." in run_cli("score", "known", tmp_path).stdout


def test_audit_draws_a_contact_sheet_and_its_status_follows_its_findings(known_world, tmp_path):
    result = run_cli("world", "audit", "known", "--sheet", tmp_path / "sheet.png", "--json")
    assert result.exit_code == (not all(check["passed"] for check in json.loads(result.stdout)))
    assert (tmp_path / "sheet.png").read_bytes().startswith(b"\x89PNG")
