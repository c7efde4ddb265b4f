"""Accounts, orders and order events. Append-only: an order's state is that of its last event."""

from sqlite3 import Connection
from typing import Literal

from pydantic import BaseModel, Field

from ledger.database import Ledger, insert_row
from ledger.errors import LedgerError
from ledger.models import get_timestamp
from ledger.request_queue import claim_offer

OrderState = Literal[
    "quoted",
    "cancelled",
    "expired",
    "reused",
    "sent",
    "uncertain",
    "bought",
    "refused",
    "not_charged",
    "charged_no_result",
]
UNSETTLED_STATES: tuple[OrderState, ...] = ("sent", "uncertain")
"""States in which it is unknown whether the lab charged."""
TRANSITIONS: dict[OrderState, tuple[OrderState, ...]] = {
    "quoted": ("cancelled", "expired", "reused", "refused", "sent"),
    "sent": ("uncertain", "bought", "refused", "not_charged", "charged_no_result"),
    "uncertain": ("bought", "refused", "not_charged", "charged_no_result"),
}
"""Every other state is terminal, and no transition returns to `sent`."""
CAP_EXEMPTION_PREFIX = "exceed-world-cap "


class AccountRow(BaseModel, frozen=True, defer_build=True):
    """`cap` is the spending limit in dollars. `lab` identifies a command, or is None for the world's lab."""

    id: str
    world: str
    cap: int
    lab: str | None = Field(repr=False)
    created: str = Field(default_factory=get_timestamp)


class OrderRow(BaseModel, frozen=True, defer_build=True):
    """A quote, with the account's `lab` and `cap`, so that any process can confirm it by `id`."""

    id: str
    account: str
    world: str
    lab: str = Field(repr=False)
    cap: int
    protein: str
    kind: str
    price: int
    requester: str
    reply_to: str | None
    created: str
    expires: str


class OrderEvent(BaseModel, frozen=True, defer_build=True):
    """`cost` is what the lab charged, `lab_balance` what it reported at the time, and `result` is JSON."""

    state: OrderState
    at: str = Field(default_factory=get_timestamp)
    cost: int = 0
    lab_balance: int | None = None
    result: str | None = None
    note: str | None = None


class OrderHistory(BaseModel, frozen=True, defer_build=True):
    """An order and its events, oldest first."""

    row: OrderRow
    events: list[OrderEvent]

    @property
    def last_event(self) -> OrderEvent:
        return self.events[-1]


def ensure_account(ledger: Ledger, account: AccountRow) -> AccountRow:
    """Inserts `account` unless its id exists, and returns the stored row."""
    with ledger.begin_transaction() as db:
        insert_row(db, "accounts", account.model_dump(), on_conflict="ignore")
        return AccountRow(**db.execute("select * from accounts where id = ?", [account.id]).fetchone())


def list_accounts_with_own_lab(ledger: Ledger, world: str) -> list[str]:
    """The ids of the accounts of `world` that override its lab."""
    with ledger.use_connection() as db:
        rows = db.execute("select id from accounts where world = ? and lab is not null", [world])
        return [account for (account,) in rows]


def write_cap_exemption(ledger: Ledger, account: str, approver: str) -> None:
    """Records that `approver` confirmed that `account` may spend beyond its world's cap."""
    claim_offer(ledger, CAP_EXEMPTION_PREFIX + account, approver)


def has_cap_exemption(ledger: Ledger, account: str) -> bool:
    with ledger.use_connection() as db:
        rows = db.execute("select 1 from claims where offer = ?", [CAP_EXEMPTION_PREFIX + account])
        return rows.fetchone() is not None


def write_order(ledger: Ledger, row: OrderRow) -> OrderHistory:
    quoted = OrderEvent(state="quoted", at=row.created)
    with ledger.begin_transaction() as db:
        insert_row(db, "orders", row.model_dump())
        _insert_event(db, row.id, quoted)
    return OrderHistory(row=row, events=[quoted])


def append_order_event(ledger: Ledger, order_id: str, event: OrderEvent) -> bool:
    """Appends `event` if the transition is valid. Of two concurrent callers, one gets False."""
    with ledger.begin_transaction() as db:
        is_allowed = event.state in TRANSITIONS.get(_select_order(db, order_id).last_event.state, ())
        if is_allowed:
            _insert_event(db, order_id, event)
        return is_allowed


def read_order(ledger: Ledger, order_id: str) -> OrderHistory:
    with ledger.use_connection() as db:
        return _select_order(db, order_id)


def list_orders(ledger: Ledger, account: str) -> list[OrderHistory]:
    """Oldest first."""
    with ledger.use_connection() as db:
        return _select_orders(db, "account = ?", [account])


def list_world_orders(ledger: Ledger, world: str) -> list[OrderHistory]:
    """The orders of every account of `world`, oldest first."""
    with ledger.use_connection() as db:
        return _select_orders(db, "world = ?", [world])


def list_order_results(ledger: Ledger, account: str) -> list[str]:
    """The JSON results of the account's completed orders, oldest first."""
    with ledger.use_connection() as db:
        rows = db.execute(
            "select result from orders join order_events on order_id = orders.id "
            "where account = ? and state = 'bought' order by order_events.id",
            [account],
        )
        return [result for (result,) in rows]


def list_unsettled_orders(ledger: Ledger, *, account: str, labs: tuple[str, str]) -> list[OrderHistory]:
    """The unsettled orders of `account`, and of any other account that uses one of `labs`."""
    with ledger.use_connection() as db:
        histories = _select_orders(db, "account = ? or lab in (?, ?)", [account, *labs])
    return [history for history in histories if history.last_event.state in UNSETTLED_STATES]


def _insert_event(db: Connection, order_id: str, event: OrderEvent) -> None:
    insert_row(db, "order_events", {"order_id": order_id} | event.model_dump())


def _select_order(db: Connection, order_id: str) -> OrderHistory:
    matches = _select_orders(db, "orders.id = ?", [order_id])
    if not matches:
        raise LedgerError(f"Order {order_id[:40]!a} is not in the ledger. Ask for a new quote.")
    return matches[0]


def _select_orders(db: Connection, where: str, parameters: list[str]) -> list[OrderHistory]:
    """One query, so that orders and events come from the same snapshot."""
    rows = db.execute(
        f"select orders.*, {', '.join(OrderEvent.model_fields)} from orders "
        f"join order_events on order_id = orders.id where {where} order by order_events.id",
        parameters,
    )
    histories: dict[str, OrderHistory] = {}
    for row in rows:
        if row["id"] not in histories:
            histories[row["id"]] = OrderHistory(row=OrderRow(**row), events=[])
        histories[row["id"]].events.append(OrderEvent(**row))
    return list(histories.values())
