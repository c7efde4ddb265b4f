"""Confirms orders in subprocesses, which can be killed at a given step of a purchase."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

from bot.service.context import ServiceContext
from bot.service.orders import purchase, reconciliation
from evidence.lab.client import LabClient
from ledger import orders as order_rows


def _is_order_call(*arguments):
    return "--kind" in arguments[1]


def _match_state(state):
    return lambda db, order_id, event: event.state == state


def _match_any(*arguments):
    return True


KILL_POINTS = {
    "holding the lock": (purchase, "settle_open_orders", _match_any),
    "balance read": (LabClient, "fetch_balance", _match_any),
    "writing sent": (order_rows, "_insert_event", _match_state("sent")),
    "sent written": (purchase, "_transition_order", _match_any),
    "lab started": (LabClient, "_start_process", _is_order_call),
    "lab ended": (LabClient, "submit_order", _match_any),
    "writing result": (order_rows, "_insert_event", _match_state("bought")),
    "result written": (reconciliation, "append_order_event", _match_any),
}
"""(owner, attribute, predicate): the process is killed when a call that satisfies the predicate returns."""


def kill_after(owner, name, condition):
    original = getattr(owner, name)

    def call_and_kill(*arguments, **options):
        value = original(*arguments, **options)
        if condition(*arguments):
            os.kill(os.getpid(), signal.SIGKILL)
        return value

    setattr(owner, name, call_and_kill)


def is_new_purchase(order):
    return order.transitioned and order.state == "bought"


def _confirm_orders(home, order_ids, step, barrier, purchased_ids):
    context = ServiceContext(home)
    if step:
        kill_after(*KILL_POINTS[step])
    barrier.wait(timeout=120)
    with ThreadPoolExecutor(len(order_ids)) as pool:
        orders = pool.map(lambda order_id: purchase.confirm_order(context, order_id, "ana"), order_ids)
    purchased_ids.put([order.id for order in orders if is_new_purchase(order)])


def run_buyers(home, order_id_lists, step=None):
    """Confirm each list of ids in its own process, concurrently. Return exit codes and purchased ids."""
    mp_context = multiprocessing.get_context("forkserver")
    mp_context.set_forkserver_preload([__name__])
    barrier, purchased_ids = mp_context.Barrier(len(order_id_lists)), mp_context.SimpleQueue()
    buyers = [
        mp_context.Process(
            target=_confirm_orders, args=(home, ids, step, barrier, purchased_ids), daemon=True
        )
        for ids in order_id_lists
    ]
    for buyer in buyers:
        buyer.start()
    for buyer in buyers:
        buyer.join(timeout=300)
    codes = [buyer.exitcode for buyer in buyers]
    return codes, [order_id for _ in range(codes.count(0)) for order_id in purchased_ids.get()]
