"""Suspends ordering from a lab whose charge does not match its balance, until the operator resumes it."""

from pathlib import Path

from bot.service.context import ServiceContext
from bot.service.lab_commands import REFERENCE_PREFIX, get_lab_reference
from evidence.io.atomic_write import write_atomically
from ledger.orders import list_world_orders

RESUME_HINT = "Check the lab's invoice, then run `targetcard budget WORLD --resume`."


def suspend_lab(context: ServiceContext, command: str, order_id: str) -> None:
    write_atomically(_get_marker_path(context, command), order_id)


def describe_suspension(context: ServiceContext, lab: str) -> str | None:
    """Return the reason that `lab`, a command or its reference, is suspended, or None if it is not."""
    try:
        order_id = _get_marker_path(context, lab).read_text(errors="replace")
    except FileNotFoundError:
        return None
    return (
        f"Ordering from this lab is suspended: its charge for order {order_id[:40]} did not match its "
        f"balance. {RESUME_HINT}"
    )


def list_suspensions(context: ServiceContext, world_id: str) -> list[str]:
    """Return the reason for each suspended lab that the world has ordered from."""
    return [reason for lab in _list_labs(context, world_id) if (reason := describe_suspension(context, lab))]


def resume_labs(context: ServiceContext, world_id: str) -> None:
    for lab in _list_labs(context, world_id):
        _get_marker_path(context, lab).unlink(missing_ok=True)


def _list_labs(context: ServiceContext, world_id: str) -> list[str]:
    return sorted({_to_reference(order.row.lab) for order in list_world_orders(context.ledger, world_id)})


def _to_reference(lab: str) -> str:
    return lab if lab.startswith(REFERENCE_PREFIX) else get_lab_reference(lab)


def _get_marker_path(context: ServiceContext, lab: str) -> Path:
    return context.home / "suspended-labs" / _to_reference(lab)
