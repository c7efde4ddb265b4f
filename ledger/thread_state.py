"""The current cohort, outcome and run of each Slack thread."""

from dataclasses import asdict, dataclass

from ledger.database import Ledger, insert_row


@dataclass(frozen=True)
class ThreadState:
    """`world` is a registration's id, so a reused name inherits no thread. `run` is the latest card."""

    world: str
    outcome: str | None = None
    run: str | None = None


def save_thread_state(ledger: Ledger, channel: str, thread: str | None, topic: ThreadState) -> None:
    """`thread` is None for a channel's top-level messages."""
    with ledger.begin_transaction() as db:
        row = {"channel": channel, "thread": thread or ""} | asdict(topic)
        insert_row(db, "threads", row, on_conflict="replace")


def load_thread_state(ledger: Ledger, channel: str, thread: str | None) -> ThreadState | None:
    with ledger.use_connection() as db:
        row = db.execute(
            "select world, outcome, run from threads where channel = ? and thread = ?",
            [channel, thread or ""],
        ).fetchone()
    return ThreadState(*row) if row else None
