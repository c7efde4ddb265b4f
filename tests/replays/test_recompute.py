import json

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.accounts import get_team_account, load_statement
from bot.service.cohort_card import create_card
from bot.service.recompute import compare_values, recompute_run
from ledger.models import RunRecord
from ledger.runs import list_recent_runs, read_run
from replays.bundle import write_bundle
from tests.support.runs import make_driver_results, make_record, override_results


@pytest.fixture
def record(context, world):
    return read_run(context.ledger, create_card(context, world, "PROT_0007").run)


def test_recompute_matches_and_has_no_side_effects(context, world, record, tmp_path):
    write_bundle(record, tmp_path / "run.json")
    before = list_recent_runs(context.ledger, 10)

    result = CliRunner().invoke(main, ["replay", str(tmp_path / "run.json"), "--recompute"])

    assert result.exit_code == 0
    assert "all agree" in result.stdout
    assert list_recent_runs(context.ledger, 10) == before
    assert not load_statement(context, get_team_account(context, world)).confirmed_orders


def test_bundle_contains_no_participant_id_or_path(context, record, tmp_path):
    write_bundle(record, tmp_path / "run.json")

    text = (tmp_path / "run.json").read_text()

    assert "SUBJ_" not in text
    assert str(tmp_path.parent) not in text
    assert len(text) < 100_000


def test_a_changed_number_is_named(context, world, record):
    def edit_effect(call):
        if call.tool != "effect":
            return call
        effect = json.loads(call.result)
        effect["observational"]["beta"] += 0.01
        return call.model_copy(update={"result": json.dumps(effect)})

    recomputed = recompute_run(
        context, world, RunRecord(run=record.run, calls=list(map(edit_effect, record.calls)))
    )

    assert [difference.field for difference in recomputed.differences] == ["effect.observational.beta"]


def test_forged_rows_with_a_valid_chain_fail_to_recompute(context, tmp_path):
    write_bundle(
        make_record(override_results(make_driver_results(), question={"molecule": "PROT_0007"})),
        tmp_path / "run.json",
    )

    result = CliRunner().invoke(main, ["replay", str(tmp_path / "run.json"), "--recompute", "--json"])

    assert result.exit_code == 1
    assert json.loads(result.stdout)["recomputed"]["differences"]


def test_unregistered_world_requires_the_world_flag():
    result = CliRunner().invoke(main, ["replay", "driver", "--recompute"])

    assert result.exit_code == 1
    assert "--world" in result.stderr


def test_compare_tolerates_rounding_but_not_changed_counts():
    old, new = {"beta": 0.310001, "h0": 1e-30, "n": 10_800}, {"beta": 0.310004, "h0": 3e-30, "n": 10_801}

    assert [difference.field for difference in compare_values("effect", old, new)] == ["effect.n"]
