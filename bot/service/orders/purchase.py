"""Creates, confirms and cancels orders. Each order is sent to the lab at most once."""

import secrets
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from filelock import Timeout
from pydantic import Field, ValidationError

from bot.errors import UserError
from bot.service.accounts import KIND_NAMES, Account, Order, Statement, load_statement
from bot.service.context import ServiceContext
from bot.service.lab_commands import load_lab_command, save_lab_command
from bot.service.orders.reconciliation import (
    create_lock,
    get_order_directory,
    list_open_orders,
    lock_account,
    settle_open_orders,
    settle_order,
)
from bot.service.orders.suspension import describe_suspension
from bot.settings import Settings
from evidence.lab.client import LabClient, LabError
from evidence.results import ExperimentKind
from ledger.orders import (
    UNSETTLED_STATES,
    OrderEvent,
    OrderRow,
    append_order_event,
    list_world_orders,
    read_order,
    write_order,
)

QUOTE_MINUTES = 15
"""Lifetime of a quote: time for discussion, while the balance and verdict shown are still current."""


class LabSettings(Settings):
    """`TARGETCARD_LAB_SECONDS` is the lab timeout, after which an order's state is `uncertain`."""

    lab_seconds: float = Field(default=60, gt=0, le=86_400)


def make_lab_client(account: Account) -> LabClient:
    if account.lab is None:
        raise UserError(
            "This world has no lab, so no experiment can be bought. "
            "Register it with `targetcard world add NAME RELEASE --lab COMMAND`."
        )
    try:
        return LabClient(account.lab, LabSettings().lab_seconds)
    except ValidationError as error:
        raise UserError(
            "TARGETCARD_LAB_SECONDS must be a number of seconds above 0 and up to 86400."
        ) from error


def get_quote_expiry(created: datetime) -> str:
    return (created + timedelta(minutes=QUOTE_MINUTES)).isoformat(timespec="milliseconds")


def create_order(
    context: ServiceContext,
    account: Account,
    protein: str,
    kind: ExperimentKind,
    requester: str,
    reply_to: str | None = None,
) -> Order:
    """Write an order in the `quoted` state, which reserves no funds. `protein` must be an exact name."""
    lab = make_lab_client(account)
    reconcile_orders(context, account)
    balance = load_statement(context, account)
    price = 0 if balance.find_result(protein, kind) else balance.get_price(kind)
    if price and (suspension := describe_suspension(context, lab.command)):
        raise UserError(suspension)
    if price > balance.available:
        raise UserError(_format_insufficient_funds(balance, kind))
    created = datetime.now(UTC)
    row = OrderRow(
        id=secrets.token_hex(6),
        account=account.id,
        world=account.world,
        lab=save_lab_command(context.home, account.world, lab.command),
        cap=account.cap,
        protein=protein,
        kind=kind,
        price=price,
        requester=requester,
        reply_to=reply_to,
        created=created.isoformat(timespec="milliseconds"),
        expires=get_quote_expiry(created),
    )
    return Order.from_history(write_order(context.ledger, row))


def load_order(context: ServiceContext, order_id: str) -> Order:
    return Order.from_history(read_order(context.ledger, order_id))


def confirm_order(context: ServiceContext, order_id: str, requester: str) -> Order:
    """Submit a quoted order, after earlier ones. Idempotent across threads and processes.

    Lab and budget failures are returned as the order's state. A raised user error leaves the order unchanged.
    """
    order = load_owned_order(context, order_id, requester, "confirm")
    if order.state == "expired":
        return _transition_order(context, order_id, OrderEvent(state="expired", note="Ask for a new quote."))
    if order.state not in ("quoted", *UNSETTLED_STATES):
        return order
    lab = make_lab_client(_load_order_account(context, order))
    with lock_account(context, order.account.id, lab, wait=True):
        initial_state = read_order(context.ledger, order_id).last_event.state
        timeout = lab.order_timeout if initial_state == "quoted" else 0
        settle_open_orders(context, order.account.id, lab, timeout=timeout)
        if initial_state == "quoted":
            return _submit_order(context, order, lab)
        history = read_order(context.ledger, order_id)
        return Order.from_history(history, transitioned=history.last_event.state != initial_state)


def cancel_order(context: ServiceContext, order_id: str, requester: str) -> Order:
    """Cancel a quote. An order that was already sent is returned unchanged."""
    load_owned_order(context, order_id, requester, "cancel")
    return _transition_order(context, order_id, OrderEvent(state="cancelled"))


def reconcile_orders(context: ServiceContext, account: Account) -> list[Order]:
    """Settle orders left open by a crash or a timeout, and return those of `account`.

    Non-blocking: an order whose lab is still running stays uncertain, and a live buyer settles its own.
    """
    if account.lab is None or not list_open_orders(context, account.id, account.lab):
        return []
    lab = make_lab_client(account)
    try:
        with lock_account(context, account.id, lab, wait=False):
            order_ids = settle_open_orders(context, account.id, lab, timeout=0)
            orders = [
                Order.from_history(read_order(context.ledger, order_id), transitioned=True)
                for order_id in order_ids
            ]
    except Timeout:
        return []
    return [
        order for order in orders if order.account.id == account.id and order.state not in UNSETTLED_STATES
    ]


def reconcile_world_orders(context: ServiceContext, world_id: str) -> None:
    """Call `reconcile_orders` for each account of the world whose lab command is still stored."""
    for order in map(Order.from_history, list_world_orders(context.ledger, world_id)):
        if order.state in UNSETTLED_STATES:
            with suppress(UserError):
                reconcile_orders(context, _load_order_account(context, order))


def _load_order_account(context: ServiceContext, order: Order) -> Account:
    """Return the account of `order`, with its lab's command in place of the ledger's reference."""
    account = order.account
    return replace(account, lab=account.lab and load_lab_command(context.home, account.world, account.lab))


def _submit_order(context: ServiceContext, order: Order, lab: LabClient) -> Order:
    """Requires the account lock. Records `sent` and the lab's balance before calling the lab.

    Accounts share the world's cap, so the world is locked from the check of funds until they are held.
    """
    with create_lock(context, f"world {order.account.world}"):
        event = _resolve_locally(context, order, lab) or _check_lab_balance(context, order, lab)
        updated = _transition_order(context, order.id, event)
    if not (updated.transitioned and updated.state == "sent"):
        return updated
    lab.submit_order(order.kind, order.protein, get_order_directory(context, order.id))
    settle_order(context, read_order(context.ledger, order.id), lab)
    return Order.from_history(read_order(context.ledger, order.id), transitioned=True)


def _resolve_locally(context: ServiceContext, order: Order, lab: LabClient) -> OrderEvent | None:
    """Return the final event if the order is redundant or no longer valid, or else None."""
    balance = load_statement(context, order.account)
    if existing := balance.find_result(order.protein, order.kind):
        note = f"Order {existing.order} bought it on {existing.date}."
        return OrderEvent(state="reused", result=existing.model_dump_json(), note=note)
    if open_orders := list_open_orders(context, order.account.id, lab.command):
        note = f"Order {open_orders[0].row.id} at this lab is still uncertain. Ask again once it is settled."
        return OrderEvent(state="refused", note=note)
    if suspension := describe_suspension(context, lab.command):
        return OrderEvent(state="refused", note=suspension)
    if balance.get_price(order.kind) > order.price:
        return OrderEvent(
            state="refused", note="The lab's price has risen since this quote. Ask for a new one."
        )
    if order.price > balance.available:
        return OrderEvent(state="refused", note=_format_insufficient_funds(balance, order.kind))
    return None


def _check_lab_balance(context: ServiceContext, order: Order, lab: LabClient) -> OrderEvent:
    """Reconciliation needs the opening balance, so the order is rejected if it is unreadable."""
    try:
        balance = lab.fetch_balance(get_order_directory(context, order.id))
    except LabError as error:
        return OrderEvent(state="refused", note=f"{error} The order was not sent.")
    if balance < order.price:
        return OrderEvent(
            state="refused", lab_balance=balance, note=f"The lab's own balance is only ${balance:,}."
        )
    return OrderEvent(state="sent", lab_balance=balance)


def _format_insufficient_funds(balance: Statement, kind: ExperimentKind) -> str:
    return f"A {KIND_NAMES[kind]} costs ${balance.get_price(kind):,}, and this account has {balance.summary}"


def load_owned_order(context: ServiceContext, order_id: str, requester: str, action: str) -> Order:
    order = load_order(context, order_id)
    if order.requester != requester:
        raise UserError(f"Only the user who requested this quote can {action} it. Request your own.")
    return order


def _transition_order(context: ServiceContext, order_id: str, event: OrderEvent) -> Order:
    transitioned = append_order_event(context.ledger, order_id, event)
    return Order.from_history(read_order(context.ledger, order_id), transitioned=transitioned)
