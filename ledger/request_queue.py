"""Persists requests and their replies, so that a restart neither loses nor repeats one."""

from dataclasses import asdict, dataclass

from ledger.database import Ledger, insert_row
from ledger.models import get_timestamp


@dataclass(frozen=True)
class QueuedRequest:
    """`ahead` counts this user's unfinished requests at the time of arrival."""

    key: str
    payload: str
    ahead: int
    restarts: int = 0


@dataclass(frozen=True)
class ReplyRecord:
    """If not `sent`, delivery was started and its result is unknown. `run` is the displayed run's id.

    `ts` is the timestamp of a message, or the file id of an upload.
    """

    sent: bool = False
    ts: str | None = None
    run: str | None = None


def enqueue_request(ledger: Ledger, key: str, user: str, payload: str) -> QueuedRequest | None:
    """Stores a request. Returns None if `key` is a duplicate."""
    with ledger.begin_transaction() as db:
        (ahead,) = db.execute(
            "select count(*) from inbox where user = ? and payload is not null", [user]
        ).fetchone()
        item = QueuedRequest(key, payload, ahead)
        row = asdict(item) | {"user": user, "received": get_timestamp()}
        return item if insert_row(db, "inbox", row, on_conflict="ignore") else None


def finish_request(ledger: Ledger, key: str) -> None:
    """Keeps `key` for deduplication and deletes the payload, which holds user text and a response URL."""
    with ledger.begin_transaction() as db:
        db.execute("update inbox set payload = null where key = ?", [key])


def resume_requests(ledger: Ledger) -> list[QueuedRequest]:
    """Increments `restarts` of every unfinished request, and returns them oldest first."""
    with ledger.begin_transaction() as db:
        db.execute("update inbox set restarts = restarts + 1 where payload is not null")
        rows = db.execute(
            "select key, payload, ahead, restarts from inbox where payload is not null order by rowid"
        )
        return [QueuedRequest(*row) for row in rows]


def count_unfinished_requests(ledger: Ledger) -> int:
    with ledger.use_connection() as db:
        return db.execute("select count(*) from inbox where payload is not null").fetchone()[0]


def get_received_time(ledger: Ledger, key: str) -> str:
    """The request's arrival time, in ISO 8601."""
    with ledger.use_connection() as db:
        return db.execute("select received from inbox where key = ?", [key]).fetchone()[0]


def claim_offer(ledger: Ledger, offer: str, request: str) -> bool:
    """Whether `request` is the first to claim the single-use `offer`."""
    with ledger.begin_transaction() as db:
        insert_row(db, "claims", {"offer": offer, "request": request}, on_conflict="ignore")
        return db.execute("select request from claims where offer = ?", [offer]).fetchone()[0] == request


def find_reply(ledger: Ledger, key: str) -> ReplyRecord | None:
    with ledger.use_connection() as db:
        row = db.execute("select sent, ts, run from replies where key = ?", [key]).fetchone()
    return ReplyRecord(bool(row[0]), row[1], row[2]) if row else None


def save_reply(ledger: Ledger, key: str, reply: ReplyRecord) -> None:
    with ledger.begin_transaction() as db:
        insert_row(db, "replies", {"key": key} | asdict(reply), on_conflict="replace")


def delete_reply(ledger: Ledger, key: str) -> None:
    """Deletes the record of a reply whose delivery definitely failed."""
    with ledger.begin_transaction() as db:
        db.execute("delete from replies where key = ?", [key])
