import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.database import Ledger
from ledger.errors import LedgerError
from ledger.models import CallEntry, RunRow, compute_call_hash
from ledger.runs import append_calls, list_recent_runs, read_run, write_run

ENTRY = CallEntry(
    tool="mr", args="{}", result='{"beta": 0.1}', error=None, started="now", seconds=0.5, version="1"
)
RUN_FIELDS = {
    "kind": "card",
    "world": "w'; drop table runs; --",
    "subject": "PROT_0001",
    "fingerprint": "abc",
}
WRITER_SCRIPT = """
import pathlib, sys
from ledger.runs import write_run
from ledger.database import Ledger
for _ in range(10):
    write_run(Ledger(pathlib.Path(sys.argv[1])), [], kind="card", world="w", subject="s", fingerprint="f")
"""


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger.sqlite")


def test_run_round_trips(ledger):
    written = write_run(
        ledger, [ENTRY, ENTRY.model_copy(update={"result": None, "error": "no"})], **RUN_FIELDS
    )
    assert read_run(Ledger(ledger.path), written.run.id.upper()) == written


def test_new_fields_do_not_change_hashes(ledger):
    class ExtendedRun(RunRow, frozen=True):
        origin: str = "slack"

    class ExtendedEntry(CallEntry, frozen=True):
        source: str = "cache"

    record = write_run(ledger, [ENTRY], **RUN_FIELDS)
    run_hash = ExtendedRun(**record.run.model_dump()).digest()
    assert compute_call_hash(run_hash, 1, ExtendedEntry(**ENTRY.model_dump())) == record.calls[0].hash


def test_migrated_ledger_opens_without_importing_sqlite_utils(ledger):
    script = WRITER_SCRIPT + "print({'sqlite_utils', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script, ledger.path], text=True) == "set()\n"


def test_calls_from_many_threads_form_one_chain(ledger):
    run = write_run(ledger, [], **RUN_FIELDS).run
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: append_calls(ledger, run.id, [ENTRY]), range(40)))

    calls = read_run(ledger, run.id).calls
    previous_hashes = [run.digest(), *(call.hash for call in calls)]
    assert [call.hash for call in calls] == [
        compute_call_hash(previous_hashes[k], k + 1, ENTRY) for k in range(40)
    ]


def test_processes_can_create_and_fill_one_ledger_at_once(tmp_path):
    path = tmp_path / "new.sqlite"
    writers = [subprocess.Popen([sys.executable, "-c", WRITER_SCRIPT, path]) for _ in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert len(list_recent_runs(Ledger(path), 100)) == 30


@pytest.mark.parametrize(
    "sql",
    [
        "update calls set result = '{}'",
        "delete from calls",
        "delete from runs",
        "replace into runs select * from runs",
    ],
)
def test_tables_are_append_only(ledger, sql):
    write_run(ledger, [ENTRY], **RUN_FIELDS)
    with pytest.raises(LedgerError, match="only ever added"), ledger.begin_transaction() as db:
        db.execute(sql)


def test_failed_write_rolls_back(ledger):
    with ledger.begin_transaction() as db:
        db.execute("create trigger full before insert on calls begin select raise(abort, 'disk full'); end")
    with pytest.raises(LedgerError, match="disk full"):
        write_run(ledger, [ENTRY], **RUN_FIELDS)
    assert list_recent_runs(ledger, 10) == []


def test_unknown_migration_raises(ledger):
    with sqlite3.connect(ledger.path) as db:
        db.execute("insert into _sqlite_migrations (migration_set, name) values ('ledger', 'm999_future')")
    with pytest.raises(LedgerError, match="newer targetcard"):
        Ledger(ledger.path)


def test_invalid_database_error_names_the_file(tmp_path):
    (path := tmp_path / "ledger.sqlite").write_text("notes " * 100)
    with pytest.raises(LedgerError, match=r"ledger\.sqlite cannot be used"):
        Ledger(path)
