"""A digest of the spending rows, stored beside the database, which reveals lost or changed rows."""

import hashlib
from pathlib import Path
from sqlite3 import Connection

from pydantic import BaseModel, ValidationError

from ledger.errors import LedgerError
from ledger.migrations import read_applied_migrations

SPENDING_TABLES = ("accounts", "orders", "order_events")


class Checkpoint(BaseModel, frozen=True):
    """`digest` covers the first `row_counts` rows of SPENDING_TABLES, after `migration_count` migrations."""

    migration_count: int
    row_counts: tuple[int, int, int]
    digest: str


def get_checkpoint_path(ledger_path: Path) -> Path:
    return ledger_path.with_suffix(".checkpoint")


def make_data_loss_error(ledger_path: Path, cause: str) -> LedgerError:
    return LedgerError(
        f"The ledger {ledger_path} {cause}, so what has been spent is unknown. Restore it from a backup. "
        f"Deleting {get_checkpoint_path(ledger_path).name} accepts an older copy, and deleting both files "
        "starts again at $0 spent."
    )


def count_spending_rows(db: Connection) -> tuple[int, int, int]:
    counts = ", ".join(f"(select count(*) from {table})" for table in SPENDING_TABLES)
    return tuple(db.execute(f"select {counts}").fetchone())


def compute_checkpoint(db: Connection, row_counts: tuple[int, int, int]) -> Checkpoint:
    digest = hashlib.sha256()
    for table, row_count in zip(SPENDING_TABLES, row_counts, strict=True):
        cursor = db.execute(f"select * from {table} order by rowid limit ?", [row_count])
        digest.update(ascii([[column[0] for column in cursor.description], *map(tuple, cursor)]).encode())
    return Checkpoint(
        migration_count=len(read_applied_migrations(db)), row_counts=row_counts, digest=digest.hexdigest()
    )


def read_checkpoint(ledger_path: Path) -> Checkpoint | None:
    """None for a ledger that only version 0.1.0 has opened."""
    try:
        return Checkpoint.model_validate_json(get_checkpoint_path(ledger_path).read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError as error:
        raise make_data_loss_error(ledger_path, "has a corrupt checkpoint") from error


def verify_checkpoint(db: Connection, ledger_path: Path) -> None:
    """Rows after the checkpoint are accepted, because it is written after the commit."""
    if expected := read_checkpoint(ledger_path):
        actual = compute_checkpoint(db, expected.row_counts)
        is_migrated = actual.migration_count > expected.migration_count  # which may rewrite rows
        if actual != expected and not is_migrated:
            raise make_data_loss_error(ledger_path, "has lost or changed orders")
    for table in SPENDING_TABLES:  # queries use the tables' indexes, which the digest does not cover
        if db.execute(f"pragma integrity_check({table})").fetchone()[0] != "ok":
            raise make_data_loss_error(ledger_path, f"has a corrupt table, {table}")
