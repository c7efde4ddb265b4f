import json
import random
from dataclasses import replace

import pytest

from bot.errors import UserError
from bot.service.accounts import get_team_account, load_results, load_statement, open_account
from bot.service.orders import purchase
from bot.service.orders.purchase import cancel_order, confirm_order, create_order, load_order
from ledger.errors import LedgerError
from tests.support.buyer import is_new_purchase


def test_quote_reserves_no_funds(empty_context, account, lab):
    create_order(empty_context, account, "PROT_0001", "knockdown", "ana")
    balance = load_statement(empty_context, account)
    assert (balance.available, balance.confirmed_orders, lab.charges) == (1_000_000, [], [])


def test_confirm_is_idempotent(empty_context, account, lab):
    quoted = create_order(empty_context, account, "PROT_0001", "knockdown", "ana", "C1:17.2")
    first, second = (
        confirm_order(empty_context, quoted.id, "ana"),
        confirm_order(empty_context, quoted.id, "ana"),
    )
    assert (is_new_purchase(first), is_new_purchase(second)) == (True, False)
    assert load_results(empty_context, account) == [first.result] == [second.result]
    assert (first.reply_to, lab.charges, load_statement(empty_context, account).available) == (
        "C1:17.2",
        [400_000],
        600_000,
    )


@pytest.mark.parametrize("action", [confirm_order, cancel_order])
def test_only_the_requester_may_confirm_or_cancel(empty_context, account, action):
    quoted = create_order(empty_context, account, "PROT_0001", "knockdown", "ana")
    with pytest.raises(UserError, match="Only the user"):
        action(empty_context, quoted.id, "ben")
    assert load_order(empty_context, quoted.id).state == "quoted"


def test_cancelled_or_expired_quote_cannot_be_confirmed(empty_context, account, lab, monkeypatch):
    cancelled = cancel_order(
        empty_context, create_order(empty_context, account, "PROT_0001", "knockdown", "ana").id, "ana"
    )
    monkeypatch.setattr(purchase, "QUOTE_MINUTES", -1)
    expired = create_order(empty_context, account, "PROT_0001", "knockdown", "ana")
    assert [confirm_order(empty_context, order.id, "ana").state for order in (cancelled, expired)] == [
        "cancelled",
        "expired",
    ]
    assert lab.charges == []


def test_completed_order_cannot_be_cancelled(empty_context, place_order):
    order = cancel_order(empty_context, place_order().id, "ana")
    assert (order.state, order.transitioned) == ("bought", False)


def test_duplicate_experiment_reuses_the_result(empty_context, account, lab, place_order):
    early = create_order(empty_context, account, "PROT_0001", "knockdown", "ben")
    bought = place_order()
    late = create_order(empty_context, account, "PROT_0001", "knockdown", "ben")
    assert (early.price, late.price) == (400_000, 0)
    for order in (
        confirm_order(empty_context, early.id, "ben"),
        confirm_order(empty_context, late.id, "ben"),
    ):
        assert (order.state, order.cost, order.result) == ("reused", 0, bought.result)
    assert (lab.charges, len(load_results(empty_context, account))) == ([400_000], 1)


def test_cap_is_enforced_at_quote_and_confirm(empty_context, account, lab, place_order):
    early = create_order(empty_context, account, "PROT_0003", "knockdown", "ana")
    place_order("PROT_0001"), place_order("PROT_0002")
    with pytest.raises(UserError, match=r"costs \$400,000.*\$200,000 available"):
        create_order(empty_context, account, "PROT_0004", "knockdown", "ana")
    assert confirm_order(empty_context, early.id, "ana").state == "refused"
    assert sum(lab.charges) == 800_000


def test_order_exceeding_the_lab_balance_is_not_sent(lab, place_order):
    (lab.directory / "opening").write_text("100000")
    order = place_order()
    assert (order.state, lab.charges) == ("refused", [])
    assert "only $100,000" in order.receipt


def test_results_are_isolated_by_account(empty_context, external_world, place_order):
    place_order()
    team = get_team_account(empty_context, external_world)
    assert (load_results(empty_context, team), load_statement(empty_context, team).spent) == ([], 0)


def test_account_reopens_only_with_the_same_parameters(empty_context, external_world, account, place_order):
    place_order()
    assert (
        load_statement(
            empty_context, open_account(empty_context, external_world, account.id, account.cap)
        ).spent
        == 400_000
    )
    for cap, lab in [(2_000_000, None), (account.cap, "another-lab")]:
        with pytest.raises(UserError, match="same terms"):
            open_account(empty_context, external_world, account.id, cap, lab)


@pytest.mark.parametrize(
    ("name", "cap"), [("a/b", 1), ("", 1), ("team-1", 1), ("fine", -1), ("fine", 10**30)]
)
def test_invalid_account_is_rejected(empty_context, external_world, name, cap):
    with pytest.raises(UserError):
        open_account(empty_context, external_world, name, cap)


def test_world_without_a_lab_rejects_orders(empty_context, account):
    with pytest.raises(UserError, match="no lab"):
        create_order(empty_context, replace(account, lab=None), "PROT_0001", "knockdown", "ana")


def test_lab_environment_excludes_application_secrets(lab, place_order, monkeypatch):
    secret_names = ["SLACK_BOT_TOKEN", "SLACK_APP_TOKEN", "OPENAI_API_KEY", "TARGETCARD_MODEL_KEY"]
    for name in [*secret_names, "LAB_TOKEN"]:
        monkeypatch.setenv(name, "made-up")
    place_order()
    environment = json.loads((lab.directory / "environment").read_text())
    assert [name for name, value in environment.items() if value == "made-up"] == ["LAB_TOKEN"]


@pytest.mark.parametrize(
    "sql", ["update order_events set cost = 0", "delete from orders", "delete from accounts"]
)
def test_order_tables_are_append_only(empty_context, place_order, sql):
    place_order()
    with pytest.raises(LedgerError, match="only ever added"), empty_context.ledger.begin_transaction() as db:
        db.execute(sql)


@pytest.mark.parametrize("seed", range(3))
def test_random_orders_and_failures_match_the_lab_charges(empty_context, account, lab, seed):
    rng = random.Random(seed)
    kinds = ["cell_perturbation"] * 3 + ["knockdown"]
    quotes = [
        create_order(empty_context, account, f"PROT_{rng.randrange(6)}", rng.choice(kinds), "ana")
        for _ in range(14)
    ]
    for order in rng.choices(quotes, k=24):
        lab.set_mode(rng.choice(["honest", "honest", "refuse", "crash", "junk", "free_junk", "no_balance"]))
        rng.choice([confirm_order] * 5 + [cancel_order])(empty_context, order.id, "ana")
        assert load_statement(empty_context, account).spent == sum(lab.charges) <= account.cap
    bought = [(item.protein, item.kind) for item in load_results(empty_context, account)]
    assert len(bought) == len(set(bought))
