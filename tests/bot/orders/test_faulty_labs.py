"""A lab that rejects an order, hangs or returns malformed output costs at most that order."""

import time
from dataclasses import replace

import pytest

from bot.errors import UserError
from bot.service.accounts import get_team_account, load_results, load_statement
from bot.service.orders.purchase import confirm_order, create_order, load_order, reconcile_orders
from bot.service.orders.reconciliation import get_order_directory
from evidence.lab import client
from evidence.lab.supervisor import MAX_OUTPUT_BYTES
from tests.support.buyer import is_new_purchase

CHARGED = ["junk", "empty", "other_protein", "not_a_number", "no_readings", "markup", "crash", "flood"]


@pytest.fixture
def short_timeout(monkeypatch):
    monkeypatch.setenv("TARGETCARD_LAB_SECONDS", "1.5")
    monkeypatch.setattr(client, "ORDER_TIMEOUT_FACTOR", 60)


def wait_until_settled(empty_context, account):
    for _ in range(1000):
        if orders := reconcile_orders(empty_context, account):
            return orders
        time.sleep(0.02)
    pytest.fail("The lab never ended.")


@pytest.mark.parametrize(
    ("mode", "state", "cost"),
    [
        ("refuse", "refused", 0),
        ("no_balance", "refused", 0),
        ("free_junk", "not_charged", 0),
        *((mode, "charged_no_result", 400_000) for mode in CHARGED),
    ],
)
def test_lab_failure_costs_at_most_that_order(empty_context, account, lab, place_order, mode, state, cost):
    lab.set_mode(mode)
    order = place_order()
    assert (order.state, order.cost, order.result, sum(lab.charges)) == (state, cost, None, cost)
    assert order.receipt.isprintable() and len(order.receipt) < 400
    assert all(
        file.stat().st_size <= MAX_OUTPUT_BYTES
        for file in get_order_directory(empty_context, order.id).rglob("*")
    )

    lab.set_mode("honest")
    assert confirm_order(empty_context, order.id, "ana").state == state
    assert is_new_purchase(place_order("PROT_0002"))
    assert load_statement(empty_context, account).spent == sum(lab.charges) == cost + 400_000


def test_malformed_reply_is_stored_but_not_displayed(empty_context, lab, place_order):
    lab.set_mode("junk")
    order = place_order()
    assert (get_order_directory(empty_context, order.id) / "stdout").read_text() == "<html>ok</html>\n"
    assert "html" not in order.receipt and "charged, no result" in order.receipt


def test_extra_keys_and_a_zero_error_are_accepted(lab, place_order):
    lab.set_mode("variant")
    result = place_order().result
    assert (result.cost, result.delta, result.se) == (400_000, {"cavity_radius": -0.5}, {})


def test_higher_lab_price_is_recorded_and_quoted(empty_context, account, lab, place_order):
    early = create_order(empty_context, account, "PROT_0002", "knockdown", "ana")
    lab.set_mode("dear")
    assert place_order().cost == 450_000
    assert confirm_order(empty_context, early.id, "ana").state == "refused"
    assert create_order(empty_context, account, "PROT_0002", "knockdown", "ana").price == 450_000


@pytest.mark.parametrize(
    ("command", "message"),
    [("no-such-lab-command", "cannot be run"), ("lab 'open", "unclosed quote"), (" ", "empty")],
)
def test_invalid_lab_command_costs_nothing(account, place_order, command, message):
    order = place_order(account=replace(account, lab=command))
    assert (order.state, order.cost) == ("refused", 0)
    assert message in order.note


def test_late_result_is_recovered_without_reordering(empty_context, account, lab, place_order, short_timeout):
    lab.set_mode("slow")
    order = place_order()
    try:
        assert (order.state, reconcile_orders(empty_context, account)) == ("uncertain", [])
        again = confirm_order(empty_context, order.id, "ana")
        assert (again.state, again.transitioned) == ("uncertain", False)
        balance = load_statement(empty_context, account)
        assert (balance.spent, balance.held, balance.available) == (0, 400_000, 600_000)
    finally:
        lab.unblock_order()
    assert [item.id for item in wait_until_settled(empty_context, account) if is_new_purchase(item)] == [
        order.id
    ]
    assert (
        len(load_results(empty_context, account)),
        lab.charges,
        reconcile_orders(empty_context, account),
    ) == (
        1,
        [400_000],
        [],
    )


@pytest.mark.parametrize(
    ("mode", "state"), [("hang", "not_charged"), ("charge_and_hang", "charged_no_result")]
)
def test_the_next_order_waits_until_a_hung_lab_is_stopped(
    empty_context, account, lab, place_order, short_timeout, monkeypatch, mode, state
):
    monkeypatch.setattr(client, "ORDER_TIMEOUT_FACTOR", 2)
    lab.set_mode(mode)
    hung = place_order()
    lab.set_mode("honest")
    assert (hung.state, place_order("PROT_0002").state, load_order(empty_context, hung.id).state) == (
        "uncertain",
        "bought",
        state,
    )
    assert load_statement(empty_context, account).spent == sum(lab.charges)


def test_unsettled_order_blocks_other_accounts_at_the_lab(
    empty_context, external_world, account, lab, place_order
):
    team = get_team_account(empty_context, external_world)
    lab.set_mode("crash_for_good")
    lost = place_order()
    assert (lost.state, lost.held, place_order("PROT_0002", account=team).state) == (
        "uncertain",
        400_000,
        "refused",
    )

    lab.set_mode("honest")
    assert is_new_purchase(place_order("PROT_0002", "cell_perturbation", team))
    assert load_order(empty_context, lost.id).state == "charged_no_result"
    assert [load_statement(empty_context, item).spent for item in (account, team)] == lab.charges


def test_invalid_timeout_setting_is_rejected(place_order, monkeypatch):
    monkeypatch.setenv("TARGETCARD_LAB_SECONDS", "soon")
    with pytest.raises(UserError, match="TARGETCARD_LAB_SECONDS"):
        place_order()
