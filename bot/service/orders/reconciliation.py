"""Locks an account and its lab, and determines the final state of orders that were sent."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from bot.service.accounts import Order
from bot.service.context import ServiceContext
from bot.service.lab_commands import list_stored_values
from bot.service.orders.suspension import RESUME_HINT, suspend_lab
from bot.service.registry import hash_value
from evidence.lab.client import LabClient, LabError, LabResponse, LabResult
from evidence.results import Experiment
from ledger.models import get_timestamp
from ledger.orders import OrderEvent, OrderHistory, OrderState, append_order_event, list_unsettled_orders

POLL_SECONDS = 0.02
ROUNDING_TOLERANCE = 1
"""Dollars. The cost and both balances are each rounded to a dollar."""


def get_order_directory(context: ServiceContext, order_id: str) -> Path:
    """Return the directory that stores the lab's raw replies to an order."""
    return context.home / "orders" / order_id


def create_lock(context: ServiceContext, name: str) -> FileLock:
    directory = context.home / "locks"
    directory.mkdir(exist_ok=True)
    return FileLock(directory / f"{hash_value(name, 24)}.lock")


def list_open_orders(context: ServiceContext, account_id: str, command: str) -> list[OrderHistory]:
    """Return the unsettled orders of the account, and of any other account at the lab `command`."""
    return list_unsettled_orders(context.ledger, account=account_id, labs=list_stored_values(command))


@contextmanager
def lock_account(context: ServiceContext, account_id: str, lab: LabClient, *, wait: bool) -> Iterator[None]:
    """Lock the account and its lab across threads and processes. Raises `Timeout` if busy and not `wait`.

    The lab is locked too because two accounts may share an external lab, and a decrease in its balance must
    be attributable to one order. The OS releases both locks if the holder is killed.
    """
    with ExitStack() as stack:
        for name in (f"account {account_id}", f"lab {lab.command}"):
            lock = create_lock(context, name)
            stack.enter_context(lock.acquire(blocking=wait, poll_interval=POLL_SECONDS))
        yield


def settle_open_orders(
    context: ServiceContext, account_id: str, lab: LabClient, *, timeout: float
) -> list[str]:
    """Settle open orders, waiting up to `timeout` seconds for a running lab, and return their ids.

    Requires the account lock, so any order still in `sent` belongs to a process that has exited.
    """
    histories = list_open_orders(context, account_id, lab.command)
    deadline = time.monotonic() + timeout
    for history in histories:
        append_order_event(
            context.ledger,
            history.row.id,
            OrderEvent(state="uncertain", note="The purchase was interrupted."),
        )
        reply = LabResponse(get_order_directory(context, history.row.id))
        while not reply.has_exited and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        settle_order(context, history, lab)
    return [history.row.id for history in histories]


def settle_order(context: ServiceContext, history: OrderHistory, lab: LabClient) -> None:
    """Record the state implied by the lab's reply and balance, without resending. Requires the lock."""
    order = Order.from_history(history)
    reply = LabResponse(get_order_directory(context, order.id), lab.command)
    opening_balance = next(event.lab_balance for event in history.events if event.lab_balance is not None)
    if reply.has_exited:
        event, is_mismatch = _make_final_event(order, reply, lab, opening_balance)
    else:
        event, is_mismatch = OrderEvent(state="uncertain", note="The lab has not answered yet."), False
    if is_mismatch:
        suspend_lab(context, lab.command, order.id)  # first, so that a crash cannot lose the suspension
    append_order_event(context.ledger, order.id, event)


def _make_final_event(
    order: Order, reply: LabResponse, lab: LabClient, opening_balance: int
) -> tuple[OrderEvent, bool]:
    """Return the event of a lab call that has exited, and whether the charge is a mismatch.

    The cost is the decrease in the lab's balance, because a reply may omit or misstate its `cost`, and does
    not distinguish a crash after charging from a rejection.
    """
    try:
        answer, notes = reply.read_result(order.kind, order.protein), []
    except LabError as error:
        answer, notes = None, [str(error)]
    closing_balance = _read_closing_balance(lab, reply, answer)
    if closing_balance is None:
        notes.append("The lab's balance cannot be read to see what it charged.")
        return OrderEvent(state="uncertain", note=" ".join(notes)), False
    decrease = opening_balance - closing_balance
    if answer is None and decrease == 0:
        state: OrderState = "refused" if reply.is_rejected else "not_charged"
        return OrderEvent(state=state, lab_balance=closing_balance, note=" ".join(notes)), False

    stated_cost = None if answer is None or answer.cost is None else round(answer.cost)
    if stated_cost is None:
        is_mismatch = not 0 < decrease <= order.price
    else:
        is_mismatch = abs(decrease - stated_cost) > ROUNDING_TOLERANCE
    cost = order.price if is_mismatch and decrease <= 0 else max(decrease, 0)
    if is_mismatch:
        stated = "no cost" if stated_cost is None else f"a cost of ${stated_cost:,}"
        notes.append(
            f"The lab stated {stated}, and its balance went from ${opening_balance:,} to "
            f"${closing_balance:,}, so ordering from it is suspended. {RESUME_HINT}"
        )
    elif answer and cost != order.price:
        notes.append(f"The lab's price was not the ${order.price:,} quoted.")
    event = OrderEvent(
        state="bought" if answer else "charged_no_result",
        cost=cost,
        lab_balance=closing_balance,
        result=_make_experiment(order, answer, cost).model_dump_json() if answer else None,
        note=" ".join(notes) or None,
    )
    return event, is_mismatch


def _read_closing_balance(lab: LabClient, reply: LabResponse, answer: LabResult | None) -> int | None:
    """Prefer `--balance`, the source of the opening balance, to the balance in the result."""
    with suppress(LabError):
        return lab.fetch_balance(reply.directory)
    return None if answer is None or answer.balance is None else round(answer.balance)


def _make_experiment(order: Order, answer: LabResult, cost: int) -> Experiment:
    return Experiment(
        order=order.id,
        kind=order.kind,
        protein=order.protein,
        date=get_timestamp()[:10],
        cost=cost,
        delta=answer.delta,
        se=answer.nonzero_se,
    )
