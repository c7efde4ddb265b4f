"""Writes and reads runs."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from sqlite3 import Connection

from ledger.database import Ledger, insert_row
from ledger.errors import LedgerError
from ledger.hash_chain import find_chain_error
from ledger.models import Call, CallEntry, RunRecord, RunRow, compute_call_hash, get_timestamp

CALL_COLUMNS = ", ".join(Call.model_fields)


def write_run(
    ledger: Ledger, entries: Sequence[CallEntry], *, kind: str, world: str, subject: str, fingerprint: str
) -> RunRecord:
    """Stores a new run and its calls atomically."""
    fields = {"kind": kind, "world": world, "subject": subject, "fingerprint": fingerprint}
    with ledger.begin_transaction() as db:
        while True:
            run = RunRow(id=secrets.token_hex(4), created=get_timestamp(), **fields)
            if insert_row(db, "runs", run.model_dump(), on_conflict="ignore"):
                return _insert_calls(db, RunRecord(run=run, calls=[]), entries)


def append_calls(ledger: Ledger, run_id: str, entries: Sequence[CallEntry]) -> RunRecord:
    """Appends `entries` to a stored run, and returns the complete run."""
    with ledger.begin_transaction() as db:
        return _insert_calls(db, _select_run(db, run_id), entries)


def read_run(ledger: Ledger, run_id: str) -> RunRecord:
    with ledger.use_connection() as db:
        return _select_run(db, run_id.strip().lower())


def find_run(ledger: Ledger, *, kind: str, subject: str, fingerprint: str) -> str | None:
    """The id of the latest run with this `kind`, `subject` and `fingerprint`, unless it is corrupt."""
    with ledger.use_connection() as db:
        row = db.execute(
            "select id from runs where kind = ? and subject = ? and fingerprint = ? order by rowid desc",
            [kind, subject, fingerprint],
        ).fetchone()
    with suppress(LedgerError):
        return read_run(ledger, row["id"]).run.id if row else None
    return None


def list_recent_runs(ledger: Ledger, limit: int) -> list[RunRow]:
    with ledger.use_connection() as db:
        return [
            RunRow(**row) for row in db.execute("select * from runs order by rowid desc limit ?", [limit])
        ]


def _select_run(db: Connection, run_id: str) -> RunRecord:
    run = db.execute("select * from runs where id = ?", [run_id]).fetchone()
    if run is None:
        raise LedgerError(
            f"Unknown run {run_id[:40]!a}: the ledger has no run with that id. "
            "`targetcard ledger` lists the latest runs."
        )
    # Read before the calls, so that a concurrent append cannot look like a loss.
    [expected_count] = db.execute(
        "select cast(max(call_count) as integer) from run_lengths where run = ?", [run_id]
    ).fetchone()
    calls = db.execute(f"select {CALL_COLUMNS} from calls where run = ? order by number", [run_id])
    record = RunRecord(run=RunRow(**run), calls=[Call(**row) for row in calls])
    if record.calls and (chain_error := find_chain_error(record, record.calls[-1].hash)):
        raise LedgerError(f"Run {run_id} was altered in the ledger: {chain_error}. Ask for a new card.")
    if expected_count and len(record.calls) < expected_count:
        raise LedgerError(f"Run {run_id} was altered in the ledger: rows are missing. Ask for a new card.")
    return record


def _insert_calls(db: Connection, record: RunRecord, entries: Sequence[CallEntry]) -> RunRecord:
    calls = list(record.calls)
    for number, entry in enumerate(entries, len(calls) + 1):
        previous_hash = calls[-1].hash if calls else record.run.digest()
        calls.append(
            Call(**entry.model_dump(), number=number, hash=compute_call_hash(previous_hash, number, entry))
        )
        insert_row(db, "calls", {"run": record.run.id} | calls[-1].model_dump())
    insert_row(db, "run_lengths", {"run": record.run.id, "call_count": len(calls)}, on_conflict="replace")
    return RunRecord(run=record.run, calls=calls)
