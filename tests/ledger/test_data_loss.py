"""A ledger that has lost or changed rows is an error, never a smaller total."""

import gc
import shutil
import sqlite3
from contextlib import closing

import pytest

from ledger.database import Ledger
from ledger.errors import LedgerError
from ledger.models import CallEntry
from ledger.orders import AccountRow, ensure_account, list_orders
from ledger.runs import find_run, read_run, write_run

ACCOUNT = AccountRow(id="a", world="w", cap=400_000, lab=None)


@pytest.fixture
def path(tmp_path):
    """A ledger with one account and an empty write-ahead log. `backup` is a copy from before the account."""
    path = tmp_path / "ledger.sqlite"
    Ledger(path)
    gc.collect()  # closes the connection
    shutil.copy(path, tmp_path / "backup")
    ensure_account(Ledger(path), ACCOUNT)
    gc.collect()
    return path


def execute_script(path, sql):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(sql)


@pytest.mark.parametrize(
    ("modify_ledger", "cause"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.unlink(), "is missing"),
        (lambda path: shutil.copy(path.with_name("backup"), path), "lost or changed"),
        (
            lambda path: execute_script(path, "drop trigger accounts_no_update; update accounts set cap = 9"),
            "lost or changed",
        ),
    ],
)
def test_opening_fails(path, modify_ledger, cause):
    modify_ledger(path)
    with pytest.raises(LedgerError, match=cause):
        Ledger(path)


def test_truncating_an_open_ledger_fails_the_next_read(path):
    ledger = Ledger(path)
    path.write_bytes(b"")
    with pytest.raises(LedgerError, match="is empty"):
        list_orders(ledger, "a")


def test_deleting_the_checkpoint_accepts_a_backup(path):
    shutil.copy(path.with_name("backup"), path)
    path.with_suffix(".checkpoint").unlink()
    assert ensure_account(Ledger(path), ACCOUNT.model_copy(update={"cap": 5})).cap == 5


@pytest.mark.parametrize("sql", ["update calls set result = '2'", "delete from calls"])
def test_edited_run_is_neither_read_nor_reused(path, sql):
    ledger, key = Ledger(path), {"kind": "screen", "subject": "s", "fingerprint": "f"}
    entry = CallEntry(tool="mr", args="{}", result="1", error=None, started="now", seconds=0, version="1")
    run = write_run(ledger, [entry], world="w", **key).run.id
    assert find_run(ledger, **key) == run
    execute_script(path, f"drop trigger calls_no_update; drop trigger calls_no_delete; {sql}")

    assert find_run(ledger, **key) is None
    with pytest.raises(LedgerError, match="was altered in the ledger"):
        read_run(ledger, run)
