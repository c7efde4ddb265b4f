"""Reconciliation with the lab's balance, the world's cap, and keys in lab commands."""

import json
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.errors import UserError
from bot.service.accounts import get_team_account, load_statement, load_world_statement, open_account
from bot.service.context import ServiceContext
from bot.service.orders import purchase
from bot.service.orders.purchase import confirm_order, create_order, reconcile_orders
from bot.service.orders.suspension import resume_labs
from bot.service.registry import World
from ledger.orders import AccountRow, ensure_account, read_order
from tests.support.script_lab import ScriptLab

KEY = "made-up_K3Y"


def run_command(*arguments, stdin=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def dump_ledger(empty_context):
    with empty_context.ledger.use_connection() as db:
        return "\n".join(db.iterdump())


@pytest.fixture
def register_world(empty_context, indexed_home):
    """Registers `dcm-01` with `changes`, and with no simulated lab."""

    def register_world(**changes):
        source = ServiceContext(indexed_home).registry
        world = source.find_world("dcm-01")
        shutil.copytree(source.get_index_directory(world), empty_context.registry.get_index_directory(world))
        return empty_context.registry.add_world(world.model_copy(update={"sealed": None} | changes))

    return register_world


@pytest.mark.parametrize(
    ("mode", "state", "cost"),
    [
        ("double_no_cost", "bought", 800_000),
        ("double_understated", "bought", 800_000),
        ("double_then_no_balance", "bought", 800_000),
        ("double_crash", "charged_no_result", 800_000),
        ("cents", "bought", 400_000),
        ("unbilled", "bought", 400_000),
    ],
)
def test_mismatch_records_the_decrease_and_suspends_the_lab(
    empty_context, external_world, account, lab, place_order, mode, state, cost
):
    other_account = open_account(empty_context, external_world, "study-2", 1_000_000)
    early = create_order(empty_context, other_account, "PROT_0002", "cell_perturbation", "ana")
    lab.set_mode(mode)
    order = place_order()
    assert (order.state, order.cost, load_statement(empty_context, account).spent) == (state, cost, cost)
    assert "suspended" in order.receipt

    lab.set_mode("honest")
    charges = lab.charges
    assert confirm_order(empty_context, early.id, "ana").state == "refused"
    with pytest.raises(UserError, match=f"order {order.id} did not match"):
        place_order("PROT_0002", "cell_perturbation")
    assert lab.charges == charges

    resume_labs(empty_context, external_world.id)
    assert place_order("PROT_0002", "cell_perturbation").cost == 150_000


def test_budget_shows_a_suspension_and_resumes(empty_context, external_world, lab, place_order):
    empty_context.registry.add_world(external_world)
    lab.set_mode("cents")
    place_order()
    assert "suspended: its charge" in run_command("budget", "dcm-01").stdout
    budget = json.loads(run_command("budget", "dcm-01", "--resume", "--json").stdout)
    assert (budget["spent"], budget["suspended"]) == (400_000, False)


def test_concurrent_accounts_at_different_labs_share_the_world_cap(empty_context, external_world, tmp_path):
    world = empty_context.registry.add_world(external_world)
    labs = [ScriptLab(tmp_path / f"lab-{index}") for index in range(4)]
    accounts = [open_account(empty_context, world, lab.directory.name, 400_000, lab.command) for lab in labs]
    quotes = [create_order(empty_context, account, "PROT_0001", "knockdown", "ana") for account in accounts]
    with ThreadPoolExecutor(len(quotes)) as pool:
        list(pool.map(lambda quote: confirm_order(empty_context, quote.id, "ana"), quotes))

    assert (
        sum(sum(lab.charges) for lab in labs) == load_world_statement(empty_context, world).spent == 800_000
    )
    assert load_statement(empty_context, get_team_account(empty_context, world)).available == 200_000


def test_campaign_exceeds_the_world_cap_only_after_confirmation(register_world, lab, tmp_path):
    world = register_world(lab=lab.command, budget=0)
    options = ("--budget", 150_000, "--out", tmp_path / "out")
    for arguments in [("dcm-01",), (world.release,), ("dcm-01", "--lab", f"{lab.command} --api-key=other")]:
        refused = run_command("campaign", *arguments, *options)
        assert (refused.exit_code, lab.charges) == (1, []) and "exceeds the cap" in refused.stderr

    assert run_command("campaign", "dcm-01", *options, stdin="y\n").exit_code == 0
    budget = json.loads(run_command("budget", "dcm-01", "--json").stdout)
    assert (budget["cap"], budget["spent"], len(budget["orders"]), lab.charges) == (0, 150_000, 1, [150_000])


def test_campaign_on_a_path_with_its_own_lab_needs_no_confirmation(register_world, lab, tmp_path):
    world = register_world(budget=0)
    options = ("--lab", lab.command, "--budget", 150_000, "--out", tmp_path / "out")
    assert (run_command("campaign", world.release, *options).exit_code, lab.charges) == (0, [150_000])
    assert "$150,000 spent" in run_command("budget", "dcm-01").stdout


def test_ledger_and_receipts_omit_keys(empty_context, external_world, lab, place_order, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "made-up-token")
    account = open_account(
        empty_context, external_world, "study-2", 1_000_000, f"{lab.command} --api-key={KEY}"
    )
    quote = create_order(empty_context, account, "PROT_0001", "knockdown", "ana")
    assert confirm_order(ServiceContext(empty_context.home), quote.id, "ana").state == "bought"

    lab.set_mode("echo")
    refused = place_order("PROT_0002", account=account)
    assert "--api-key=[hidden] --kind knockdown" in refused.receipt
    assert "made-up" not in dump_ledger(empty_context) + refused.receipt + repr(refused)
    files = list((empty_context.home / "lab-commands").glob("*/*"))
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}


def test_rows_with_a_verbatim_command_still_confirm_and_settle(
    empty_context, external_world, lab, monkeypatch
):
    """Version 0.1.0 stored the command itself in `accounts` and `orders`."""
    ensure_account(
        empty_context.ledger, AccountRow(id="old", world=external_world.id, cap=10**6, lab=lab.command)
    )
    account = open_account(empty_context, external_world, "old", 10**6, lab.command)
    with monkeypatch.context() as patch:
        patch.setattr(purchase, "save_lab_command", lambda home, world_id, command: command)
        quote = create_order(empty_context, account, "PROT_0001", "knockdown", "ana")
    shutil.rmtree(empty_context.home / "lab-commands")
    assert read_order(empty_context.ledger, quote.id).row.lab == lab.command

    lab.set_mode("crash_for_good")
    assert confirm_order(empty_context, quote.id, "ana").state == "uncertain"
    lab.set_mode("honest")
    reconcile_orders(empty_context, replace(account, id="another"))
    assert load_statement(empty_context, account).spent == 400_000


@pytest.mark.parametrize("name", ["public", "studies"])
def test_world_without_a_cohort_refuses_orders_and_campaigns(empty_context, tmp_path, name):
    empty_context.registry.add_world(World(name="studies", release=tmp_path / "studies", design="two_sample"))
    campaign = ("campaign", name, "--budget", 0, "--out", tmp_path / "out")
    for arguments in [("experiment", name, "PCSK9", "--kind", "KD"), campaign, (*campaign, "--dry-run")]:
        result = run_command(*arguments)
        assert result.exit_code == 1
        assert result.stderr.startswith(f"Error: {name} has no cohort, so it has no lab")
    assert not (tmp_path / "out").exists()
