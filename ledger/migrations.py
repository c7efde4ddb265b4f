"""The ledger's schema. Append a numbered migration; never change a released one."""

from sqlite3 import Connection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlite_utils import Database


def _make_append_only(db: Database, table: str) -> None:
    for operation in ("update", "delete"):
        db.execute(
            f"create trigger {table}_no_{operation} before {operation} on {table} "
            f"begin select raise(abort, '{table} are only ever added'); end"
        )


def m001_runs_and_calls(db: Database) -> None:
    runs = {"id": str, "kind": str, "world": str, "subject": str, "created": str, "fingerprint": str}
    db.table("runs").create(runs, pk="id", not_null=set(runs))
    db.table("runs").create_index(["kind", "fingerprint", "subject"])
    calls = {
        "run": str,
        "number": int,
        "tool": str,
        "args": str,
        "started": str,
        "seconds": float,
        "version": str,
        "hash": str,
    }
    db.table("calls").create(
        calls | {"result": str, "error": str},
        pk=("run", "number"),
        not_null=set(calls),
        foreign_keys=[("run", "runs", "id")],
    )
    _make_append_only(db, "runs")
    _make_append_only(db, "calls")


def m002_accounts_and_orders(db: Database) -> None:
    accounts = {"id": str, "world": str, "cap": int, "created": str}
    db.table("accounts").create(accounts | {"lab": str}, pk="id", not_null=set(accounts))
    orders = {
        "id": str,
        "account": str,
        "world": str,
        "lab": str,
        "cap": int,
        "protein": str,
        "kind": str,
        "price": int,
        "requester": str,
        "created": str,
        "expires": str,
    }
    db.table("orders").create(orders | {"reply_to": str}, pk="id", not_null=set(orders))
    db.table("orders").create_index(["account"])
    db.table("orders").create_index(["lab"])
    events = {"id": int, "order_id": str, "state": str, "at": str, "cost": int}
    db.table("order_events").create(
        events | {"lab_balance": int, "result": str, "note": str},
        pk="id",
        not_null=set(events),
        foreign_keys=[("order_id", "orders", "id")],
    )
    db.table("order_events").create_index(["order_id", "state"], unique=True)  # prevents a second send
    for table in ("accounts", "orders", "order_events"):
        _make_append_only(db, table)


def m003_inbox_and_threads(db: Database) -> None:
    inbox = {"key": str, "user": str, "ahead": int, "restarts": int, "received": str}
    db.table("inbox").create(inbox | {"payload": str}, pk="key", not_null=set(inbox))
    db.execute("create index inbox_unfinished on inbox (user) where payload is not null")
    db.table("replies").create({"key": str, "sent": bool, "ts": str, "run": str}, pk="key", not_null={"sent"})
    db.table("threads").create(
        {"channel": str, "thread": str, "world": str, "outcome": str, "run": str},
        pk=("channel", "thread"),
        not_null={"channel", "thread", "world"},
    )


def m004_claims(db: Database) -> None:
    db.table("claims").create({"offer": str, "request": str}, pk="offer", not_null={"request"})


def m005_run_lengths(db: Database) -> None:
    """A hash chain does not reveal the loss of its last rows. Earlier runs have no stored length."""
    db.table("run_lengths").create({"run": str, "call_count": int}, pk="run", not_null={"call_count"})


MIGRATIONS = (
    m001_runs_and_calls,
    m002_accounts_and_orders,
    m003_inbox_and_threads,
    m004_claims,
    m005_run_lengths,
)
MIGRATION_NAMES = {migration.__name__ for migration in MIGRATIONS}
"""Ledgers store these function names, so they must not change."""


def read_applied_migrations(connection: Connection) -> set[str]:
    if not connection.execute("select 1 from sqlite_schema where name = '_sqlite_migrations'").fetchone():
        return set()
    rows = connection.execute("select name from _sqlite_migrations where migration_set = 'ledger'")
    return {name for (name,) in rows}


def apply_migrations(connection: Connection) -> None:
    # Imported here because sqlite_utils imports pandas, which takes longer than building a card.
    from sqlite_utils import Database, Migrations

    migrations = Migrations("ledger")
    for migration in MIGRATIONS:
        migrations()(migration)
    migrations.apply(Database(connection, execute_plugins=False))
