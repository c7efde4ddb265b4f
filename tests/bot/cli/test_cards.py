"""Cards, screens and the ledger through the command line, on a synthetic world."""

import json
import shutil

import pandas as pd
import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.registry import World
from cards.ranking import SCREEN_FIELDS


def run_command(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def run_failing_command(*arguments):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    return result.stderr


def get_card(protein, world="dcm-01"):
    return json.loads(run_command("card", world, protein, "--json"))


def test_cards_match_the_answer_key(world, answer_key):
    [pair] = answer_key.pairs
    for protein, driver in answer_key.drivers.items():
        card = get_card(protein)
        assert card["verdict"] == ("unresolved" if protein == pair.causal else "driver")
        assert (card["direction"], card["state"], card["failed"]) == (driver.direction, "A", {})
    assert get_card(pair.twin)["unresolved_with"] == [pair.causal]
    assert all(get_card(protein)["verdict"] != "driver" for protein in answer_key.decoys)


def test_screen_matches_every_card(world):
    rows = json.loads(run_command("screen", "dcm-01", "--json"))
    assert len(rows) == 100
    assert rows[0]["verdict"] == "driver"
    for row in rows:
        card = get_card(row["protein"])
        assert {name: card[name] for name in SCREEN_FIELDS} == {name: row[name] for name in SCREEN_FIELDS}
        assert card["failed"] == {}


def test_cards_are_deterministic(world):
    first, second = get_card("PROT_0007"), get_card("PROT_0007")
    assert first.pop("run") != second.pop("run")
    assert first | {"created": None} == second | {"created": None}


def test_alternative_spelling_is_resolved_and_reported(world):
    assert run_command("card", "DCM01", "prot", "7").splitlines()[:2] == [
        "PROT_0007 · dcm-01 (synthetic)",
        "Read your spelling as PROT_0007.",
    ]


def test_ledger_lists_every_call_of_a_run(world):
    recorded = json.loads(run_command("ledger", get_card("PROT_0007")["run"], "--json"))
    assert {"cohort", "instrument", "colocalisation", "effect", "verdict"} <= {
        call["tool"] for call in recorded["calls"]
    }
    assert "SUBJ_" not in json.dumps(recorded)
    assert recorded["id"] in run_command("ledger")


def test_repeated_screen_reuses_its_run(world):
    assert run_command("screen", "dcm-01") == run_command("screen", "dcm-01")


def test_demo_shows_a_driver_a_decoy_and_a_pair(context, world):
    context.registry.add_world(world.model_copy(update={"name": "demo"}))
    output = run_command("demo")
    assert output.index("LIKELY CAUSAL") < output.index("LIKELY NOT CAUSAL") < output.index("UNRESOLVED WITH")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["card", "nowhere", "PROT_0001"], "registered: dcm-01"),
        (["card", "dcm-01", "PROT_9999"], "run from PROT_0000 to PROT_0099"),
        (["card", "dcm-01", "PROT_O012"], "Did you mean PROT_0012?"),
        (["card", "dcm-01", "BAG3"], "anonymous"),
        (["card", "dcm-01", "PROT_0001", "--outcome", "height"], "no outcome called 'height'"),
        (["card", "dcm-01", "PROT_0001", "--section", "gossip"], "no section 'gossip'"),
        (["ledger", "ffffffff"], "no run with that id"),
    ],
)
def test_user_error_prints_one_message(world, arguments, message):
    assert message in run_failing_command(*arguments)


@pytest.fixture
def copied_world(context, world, tmp_path):
    """The release alone, with no scans and no `sealed/` beside it."""
    directory = tmp_path / "copy"
    shutil.copytree(world.release, directory, ignore=shutil.ignore_patterns("imaging*"))
    return context.registry.add_world(World(name="copy", release=directory))


def test_changed_data_replaces_the_index(context, copied_world):
    before = get_card("PROT_0003", "copy")["observational"]["beta"]
    table = pd.read_parquet(path := copied_world.release / "proteomics.parquet")
    table.assign(PROT_0003=-table["PROT_0003"]).to_parquet(path)

    assert get_card("PROT_0003", copied_world.release)["observational"]["beta"] == pytest.approx(-before)
    assert len(list(context.registry.get_index_directory(copied_world).glob("[!.]*"))) == 1


def test_truncated_file_is_reported_and_leaves_no_index(context, copied_world):
    path = copied_world.release / "genotypes.vcf.gz"
    path.write_bytes(path.read_bytes()[:200_000])
    assert "genotypes.vcf.gz" in run_failing_command("index", "copy")
    assert not context.get_index_store(copied_world).is_built()


def test_every_command_is_documented(request):
    manual = (request.config.rootpath / "docs" / "reference.md").read_text()
    names = [name for name, command in main.commands.items() if not command.hidden and name != "world"]
    names += [f"world {name}" for name in main.commands["world"].commands]
    assert [name for name in names if f"`{name}" not in manual] == []
