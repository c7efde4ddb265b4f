"""Real processes against a generated world's lab. Its audit log must agree with the ledger."""

import signal
import time

import pytest

from bot.service.accounts import load_results, load_statement, open_account
from bot.service.orders.purchase import confirm_order, create_order, load_order, reconcile_orders
from bot.service.orders.reconciliation import get_order_directory
from bot.service.registry import World
from evidence.lab.client import LabResponse
from tests.support.buyer import run_buyers
from worlds.generate import generate
from worlds.lab.account import read_audit_log
from worlds.settings import WorldSettings


@pytest.fixture(scope="module")
def sealed_world(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lab-world")
    generate(WorldSettings.sized("tiny", seed=5), directory, scans=False)
    return World(name="tiny", release=directory / "release", sealed=directory / "sealed")


@pytest.fixture
def account(empty_context, sealed_world):
    """The lab would sell $2,000,000, so only our own cap stops an overspend."""
    lab = empty_context.registry.get_lab_command(sealed_world, "study-1", 2_000_000)
    return open_account(empty_context, sealed_world, "study-1", 700_000, lab)


def assert_ledger_matches_audit_log(empty_context, account):
    """Return the lab's audit log, after comparing it with the ledger."""
    log = read_audit_log(empty_context.registry.get_account_directory(account.id))
    actual = [
        (item.protein, item.kind, item.cost, item.delta) for item in load_results(empty_context, account)
    ]
    assert actual == [(item.protein, item.kind, item.cost, item.result["delta"]) for item in log]
    balance = load_statement(empty_context, account)
    assert (balance.spent, balance.held) == (sum(item.cost for item in log), 0)
    return log


@pytest.mark.parametrize(
    ("step", "interrupted_state", "final_state"),
    [
        ("holding the lock", "quoted", "bought"),
        ("balance read", "quoted", "bought"),
        ("writing sent", "quoted", "bought"),
        ("sent written", "sent", "not_charged"),
        ("lab started", "sent", "bought"),
        ("lab ended", "sent", "bought"),
        ("writing result", "sent", "bought"),
        ("result written", "bought", "bought"),
    ],
)
def test_kill_at_any_step_never_charges_twice(empty_context, account, step, interrupted_state, final_state):
    order = create_order(empty_context, account, "PROT_0003", "knockdown", "ana")
    codes, _ = run_buyers(empty_context.home, [[order.id]], step)
    assert (codes, load_order(empty_context, order.id).state) == ([-signal.SIGKILL], interrupted_state)

    assert confirm_order(empty_context, order.id, "ana").state in (final_state, "uncertain")
    while not LabResponse(get_order_directory(empty_context, order.id)).has_exited:
        time.sleep(0.02)
    reconcile_orders(empty_context, account)
    assert confirm_order(empty_context, order.id, "ana").state == final_state
    assert len(assert_ledger_matches_audit_log(empty_context, account)) == (final_state == "bought")


def test_fifty_concurrent_confirms_neither_charge_twice_nor_overspend(empty_context, account):
    """Five processes each confirm the same ten orders, two for each of five experiments. Four fit the cap."""
    ids = [
        create_order(empty_context, account, f"PROT_{index // 2:04}", "cell_perturbation", "ana").id
        for index in range(10)
    ]
    codes, claimed = run_buyers(empty_context.home, [ids[index:] + ids[:index] for index in range(0, 10, 2)])
    assert codes == [0] * 5

    log = assert_ledger_matches_audit_log(empty_context, account)
    assert len(log) == len({item.protein for item in log}) == 4
    assert sorted(claimed) == sorted(item.order for item in load_results(empty_context, account))
    states = sorted(order.state for order in load_statement(empty_context, account).orders)
    assert states == ["bought"] * 4 + ["refused"] * 2 + ["reused"] * 4


def test_lab_rejection_reason_is_reported(empty_context, account, place_order):
    order = place_order("PROT_9999")
    assert (order.state, assert_ledger_matches_audit_log(empty_context, account)) == ("refused", [])
    assert "no protein" in order.note
