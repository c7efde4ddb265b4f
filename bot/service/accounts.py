"""Accounts: each has one lab, a spending cap, orders and results. Amounts are integer dollars."""

import re
from dataclasses import dataclass, field
from typing import cast

from bot.errors import UserError
from bot.service.context import ServiceContext
from bot.service.lab_commands import list_stored_values, save_lab_command
from bot.service.registry import World
from cards.measurements import format_measurements
from evidence.results import PRICES, Experiment, ExperimentKind
from ledger.models import get_timestamp
from ledger.orders import (
    UNSETTLED_STATES,
    AccountRow,
    OrderHistory,
    OrderState,
    ensure_account,
    has_cap_exemption,
    list_accounts_with_own_lab,
    list_order_results,
    list_orders,
    list_world_orders,
)

ACCOUNT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
"""An id is used as a directory name."""
MAX_CAP = 10**15
TEAM_PREFIX = "team-"
KIND_NAMES: dict[ExperimentKind, str] = {"cell_perturbation": "cell perturbation", "knockdown": "knockdown"}
UNCONFIRMED_STATES: tuple[OrderState, ...] = ("quoted", "cancelled", "expired")
STATE_LABELS: dict[OrderState, str] = {
    "quoted": "awaiting confirmation",
    "cancelled": "cancelled",
    "expired": "expired",
    "reused": "already bought, free",
    "sent": "at the lab",
    "uncertain": "uncertain",
    "bought": "bought",
    "refused": "refused",
    "not_charged": "not charged, no result",
    "charged_no_result": "charged, no result",
}


@dataclass(frozen=True)
class Account:
    """`world` is a world id. `lab` is a command, which may contain a credential and is never displayed.

    In an `Order`, `lab` is the ledger's value instead: see `load_lab_command`.
    """

    id: str
    world: str
    lab: str | None = field(repr=False)
    cap: int


@dataclass(frozen=True)
class Order:
    """The current state of an order. `price` is the quoted amount, and `cost` the charged amount.

    `note` is plain text that may quote the lab, so it must be escaped. Among concurrent calls, `transitioned`
    is true only for the one that set `state`.
    """

    id: str
    account: Account
    protein: str
    kind: ExperimentKind
    price: int
    requester: str
    reply_to: str | None
    created: str
    expires: str
    state: OrderState
    cost: int
    result: Experiment | None
    note: str | None
    transitioned: bool = False

    @classmethod
    def from_history(cls, history: OrderHistory, *, transitioned: bool = False) -> Order:
        row, last = history.row, history.last_event
        return cls(
            **row.model_dump(exclude={"account", "world", "lab", "cap", "kind"}),
            account=Account(row.account, row.world, row.lab, row.cap),
            kind=cast(ExperimentKind, row.kind),
            state="expired" if last.state == "quoted" and get_timestamp() > row.expires else last.state,
            cost=last.cost,
            result=Experiment.model_validate_json(last.result) if last.result else None,
            note=last.note,
            transitioned=transitioned,
        )

    @property
    def held(self) -> int:
        """Dollars reserved until the order is settled."""
        return self.price if self.state in UNSETTLED_STATES else 0

    @property
    def title(self) -> str:
        return f"{KIND_NAMES[self.kind].capitalize()} of {self.protein}"

    @property
    def status(self) -> str:
        return STATE_LABELS[self.state]

    @property
    def receipt(self) -> str:
        """The order's state, charge and measured result, as plain text."""
        result = f"Measured change: {format_measurements(self.result)}." if self.result else None
        heading = f"{self.title} (order {self.id}): {self.status}."
        return " ".join(filter(None, [heading, self.note, self.charge_summary, result]))

    @property
    def charge_summary(self) -> str:
        if self.cost:
            return f"${self.cost:,} was charged."
        if self.held:
            return f"${self.held:,} is held until the lab has ended. The order will not be sent again."
        return "Nothing was charged."


@dataclass(frozen=True)
class Statement:
    """`orders` is oldest first, and includes unconfirmed quotes.

    `world_statement` is set if the world's cap also limits this account.
    """

    cap: int
    orders: list[Order]
    world_statement: Statement | None = None

    @property
    def confirmed_orders(self) -> list[Order]:
        return [order for order in self.orders if order.state not in UNCONFIRMED_STATES]

    @property
    def spent(self) -> int:
        return sum(order.cost for order in self.orders)

    @property
    def held(self) -> int:
        return sum(order.held for order in self.orders)

    @property
    def available(self) -> int:
        unspent = max(self.cap - self.spent - self.held, 0)
        return min(unspent, self.world_statement.available) if self.world_statement else unspent

    @property
    def summary(self) -> str:
        held = f", ${self.held:,} held by orders that are not settled" if self.held else ""
        summary = f"${self.available:,} available of ${self.cap:,}: ${self.spent:,} spent{held}."
        world = self.world_statement
        if world and world.available < max(self.cap - self.spent - self.held, 0):
            summary += f" All accounts of this world have used ${world.spent + world.held:,} of its cap."
        return summary

    def find_result(self, protein: str, kind: ExperimentKind) -> Experiment | None:
        matches = (order.result for order in self.orders if (order.protein, order.kind) == (protein, kind))
        return next(filter(None, matches), None)

    def get_price(self, kind: ExperimentKind) -> int:
        """Return the list price, or the highest amount that this account was charged for `kind`."""
        return max([PRICES[kind], *(order.cost for order in self.orders if order.kind == kind)])


def require_experiment_support(world: World) -> None:
    """Raise a user error if `world` has no cohort, which orders and campaigns require."""
    if world.design != "one_sample":
        raise UserError(
            f"{world.name} has no cohort, so it has no lab, experiments or campaigns. "
            "Ask for a card, or use a world that has a cohort."
        )


def get_team_account(context: ServiceContext, world: World) -> Account:
    """Return the shared account of `world`. It is derived from the registration, and writes nothing."""
    account_id = TEAM_PREFIX + world.id
    return Account(
        account_id, world.id, context.registry.get_lab_command(world, account_id, world.budget), world.budget
    )


def open_account(
    context: ServiceContext, world: World, account_id: str, cap: int, lab: str | None = None
) -> Account:
    """Create the account of a campaign or episode, or reopen it if `cap` and `lab` are unchanged."""
    if not ACCOUNT_ID.fullmatch(account_id) or account_id.startswith(TEAM_PREFIX):
        raise UserError(
            f"Account id {account_id[:200]!r} is invalid. An id is up to 200 letters, digits, "
            f"dots, dashes and underscores, and does not start with {TEAM_PREFIX!r}."
        )
    if not 0 <= cap <= MAX_CAP:
        raise UserError(f"The budget must be between $0 and ${MAX_CAP:,}, got ${cap:,}.")
    reference = save_lab_command(context.home, world.id, lab) if lab else None
    stored = ensure_account(context.ledger, AccountRow(id=account_id, world=world.id, cap=cap, lab=reference))
    is_same_lab = stored.lab in list_stored_values(lab) if lab else not stored.lab
    if (stored.world, stored.cap) != (world.id, cap) or not is_same_lab:
        raise UserError(
            f"The account {account_id} was opened with another world, lab or budget (${stored.cap:,}). "
            "Resume it on the same terms, or start a new one."
        )
    return Account(account_id, world.id, lab or context.registry.get_lab_command(world, account_id, cap), cap)


def load_results(context: ServiceContext, account: Account) -> list[Experiment]:
    """Return the results of `account`, oldest first."""
    return [
        Experiment.model_validate_json(result) for result in list_order_results(context.ledger, account.id)
    ]


def load_statement(context: ServiceContext, account: Account) -> Statement:
    """Read-only. Call `reconcile_orders` first to settle orders left open by a crash or a timeout."""
    orders = [Order.from_history(history) for history in list_orders(context.ledger, account.id)]
    world = next((world for world in context.registry.list_worlds() if world.id == account.world), None)
    if world and _shares_world_cap(context, world, account.id):
        is_exempt = has_cap_exemption(context.ledger, account.id)
        return Statement(account.cap, orders, None if is_exempt else load_world_statement(context, world))
    return Statement(account.cap, orders)


def load_world_statement(context: ServiceContext, world: World) -> Statement:
    """Return the orders that count against the cap of `world`: the team's, and all at an outside lab."""
    histories = list_world_orders(context.ledger, world.id)
    account_ids = {history.row.account for history in histories}
    shared_ids = {account_id for account_id in account_ids if _shares_world_cap(context, world, account_id)}
    return Statement(
        world.budget,
        [Order.from_history(history) for history in histories if history.row.account in shared_ids],
    )


def _shares_world_cap(context: ServiceContext, world: World, account_id: str) -> bool:
    """False only for a campaign at a simulated lab, which has its own simulated funds."""
    return (
        world.lab is not None
        or account_id.startswith(TEAM_PREFIX)
        or account_id in list_accounts_with_own_lab(context.ledger, world.id)
    )
