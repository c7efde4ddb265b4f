"""`experiment`, `budget` and `figures` on an indexed world."""

import json

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.accounts import get_team_account
from bot.service.screen import run_screen
from worlds.lab.account import read_audit_log


def run_command(*arguments, stdin=None):
    return CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)


def read_team_audit_log(context, world):
    return read_audit_log(context.registry.get_account_directory(get_team_account(context, world).id))


@pytest.mark.parametrize("stdin", ["", "\n", "n\n"])
def test_no_order_without_confirmation(context, world, stdin):
    result = run_command("experiment", "dcm-01", "prot 3", "--kind", "cell", stdin=stdin)
    assert "Price $150,000" in result.stdout and "Nothing was bought" in result.stderr
    assert (result.exit_code, read_team_audit_log(context, world)) == (1, [])


@pytest.mark.parametrize(
    ("protein", "kind", "message"),
    [("MET_0001", "KD", "metabolite"), ("PROT_O003", "KD", "Did you mean"), ("PROT_0003", "ko", "knockdown")],
)
def test_invalid_order_is_rejected_despite_yes_flag(context, world, protein, kind, message):
    result = run_command("experiment", "dcm-01", protein, "--kind", kind, "--yes")
    assert (result.exit_code, message in result.stderr, read_team_audit_log(context, world)) == (1, True, [])


def test_knockdown_updates_both_cards_and_is_charged_once(context, world, tmp_path):
    member = next(
        item for item in run_screen(context, world).ranked if item.classification.verdict == "unresolved"
    )
    order = ("experiment", "dcm-01", member.protein, "--kind", "KD")
    first = run_command(*order, stdin="y\n")
    assert "$400,000 was charged" in first.stdout
    assert f"Collinear protein {member.classification.unresolved_with[0]}" in first.stdout

    repeated = json.loads(run_command(*order, "--json").stdout)
    assert (repeated["state"], repeated["cost"], repeated["balance"]) == ("reused", 0, world.budget - 400_000)
    assert repeated["card"]["observational_verdict"] == "unresolved" != repeated["card"]["verdict"]
    assert repeated["twins"][0]["date"] is not None
    assert [item.result["delta"] for item in read_team_audit_log(context, world)] == [repeated["delta"]]

    balance = json.loads(run_command("budget", "dcm-01", "--json").stdout)
    assert (balance["spent"], [item["state"] for item in balance["orders"]]) == (
        400_000,
        ["bought", "reused"],
    )
    assert "$400,000 spent" in run_command("budget", "dcm-01").stdout

    assert run_command("figures", repeated["card"]["run"], "--out", str(tmp_path / "plots")).exit_code == 0
    assert [file.read_bytes()[:4] for file in (tmp_path / "plots").iterdir()] == [b"\x89PNG"] * 6


def test_lab_rejection_prints_one_message(context, world, lab):
    context.registry.remove_world(world)
    context.registry.add_world(world.model_copy(update={"lab": lab.command}))
    lab.set_mode("refuse")
    result = run_command("experiment", "dcm-01", "PROT_0003", "--kind", "KD", "--yes", "--json")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "The lab declined" in result.stderr and "raw replies are in" in result.stderr
