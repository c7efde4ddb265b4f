"""The ledger's SQLite database: one connection per thread, with writes serialised across processes."""

import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from operator import lt
from pathlib import Path

from filelock import FileLock
from pydantic import ValidationError

from ledger import checkpoint
from ledger.errors import LedgerError
from ledger.migrations import MIGRATION_NAMES, apply_migrations, read_applied_migrations

BUSY_TIMEOUT_SECONDS = 30


class _Connection(sqlite3.Connection):
    """Closes when its thread or its ledger is gone, from whichever thread collects it."""

    def __del__(self) -> None:
        self.close()


class Ledger:
    """Opens or creates the database at `path`, and applies any pending migration."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._lock_files():
            if not path.exists():
                self._create_database()
            if not path.stat().st_size:  # checked first, because SQLite would delete the write-ahead log
                raise checkpoint.make_data_loss_error(path, "is empty")
            self._migrate_database()
            self._write_checkpoint()

    def _lock_files(self) -> FileLock:
        return FileLock(self.path.with_suffix(".lock"), mode=0o600)

    def _create_database(self) -> None:
        """Creates it atomically, so that an empty file is never a new ledger."""
        if checkpoint.get_checkpoint_path(self.path).exists():
            raise checkpoint.make_data_loss_error(self.path, "is missing")
        draft_path = self.path.with_suffix(".draft")
        for stale_path in (draft_path, f"{draft_path}-journal", f"{self.path}-wal", f"{self.path}-shm"):
            Path(stale_path).unlink(missing_ok=True)
        draft_path.touch(mode=0o600)
        with self._convert_errors(), closing(sqlite3.connect(draft_path)) as db:
            apply_migrations(db)
        draft_path.replace(self.path)

    def _migrate_database(self) -> None:
        path = self.path
        with self._convert_errors():
            db = self._get_connection()
            applied = read_applied_migrations(db)
            if applied - MIGRATION_NAMES:
                raise LedgerError(f"The ledger {path} was written by a newer targetcard. Upgrade to open it.")
            if not applied:
                raise checkpoint.make_data_loss_error(path, "has no ledger tables")
            checkpoint.verify_checkpoint(db, path)
            db.execute("pragma journal_mode = wal")
            if applied != MIGRATION_NAMES:
                apply_migrations(db)

    def _write_checkpoint(self) -> None:
        """The caller holds the file lock."""
        with self._convert_errors():
            db = self._get_connection()
            current = checkpoint.compute_checkpoint(db, checkpoint.count_spending_rows(db))
            if current == checkpoint.read_checkpoint(self.path):
                return
            draft_path = self.path.with_suffix(".checkpoint-draft")
            draft_path.touch(mode=0o600)
            with draft_path.open("w", encoding="utf-8") as file:
                file.write(current.model_dump_json())
                file.flush()
                os.fsync(file.fileno())
            draft_path.replace(checkpoint.get_checkpoint_path(self.path))

    def _get_connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "db"):
            db = sqlite3.connect(
                f"{self.path.resolve().as_uri()}?mode=rw",
                uri=True,
                timeout=BUSY_TIMEOUT_SECONDS,
                factory=_Connection,
                check_same_thread=False,
            )
            db.row_factory = sqlite3.Row
            db.execute("pragma recursive_triggers = on")  # so that REPLACE fires the delete triggers
            self._local.db = db
        connection: sqlite3.Connection = self._local.db
        return connection

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        """A corrupt row or schema fails decoding or validation, without an error from SQLite."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeDecodeError, ValidationError) as error:
            cause = error if isinstance(error, sqlite3.Error | OSError) else "a row is corrupt"
            raise LedgerError(
                f"The ledger {self.path} cannot be used ({cause}). Check the file and the free disk space."
            ) from error

    @contextmanager
    def use_connection(self) -> Iterator[sqlite3.Connection]:
        """Yields this thread's connection, and converts SQLite errors to `LedgerError`."""
        with self._convert_errors():
            if not self.path.stat().st_size:
                raise checkpoint.make_data_loss_error(self.path, "is empty")
            db, expected = self._get_connection(), checkpoint.read_checkpoint(self.path)
            if expected and any(map(lt, checkpoint.count_spending_rows(db), expected.row_counts)):
                raise checkpoint.make_data_loss_error(self.path, "has lost orders")
            yield db

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """One transaction. It takes the write lock first, so its reads stay valid until it commits.

        If it adds spending rows, it commits only if the earlier ones match the checkpoint.
        """
        with self.use_connection() as db, db:
            db.execute("begin immediate")
            row_counts = checkpoint.count_spending_rows(db)
            yield db
            if has_spending_rows := checkpoint.count_spending_rows(db) != row_counts:
                checkpoint.verify_checkpoint(db, self.path)
        if has_spending_rows:
            with self._lock_files():
                self._write_checkpoint()


def insert_row(
    db: sqlite3.Connection, table: str, row: Mapping[str, object], on_conflict: str = "abort"
) -> bool:
    """Returns whether `row` was inserted. Only its values are escaped, so the names must be constants."""
    placeholders = ", ".join("?" * len(row))
    sql = f"insert or {on_conflict} into {table} ({', '.join(row)}) values ({placeholders})"
    return db.execute(sql, list(row.values())).rowcount > 0
