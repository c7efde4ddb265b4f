"""Files that version 0.1.0 wrote from a simulated cohort must stay readable. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.registry import Registry
from cards.build import build_card
from evidence.results import Experiment
from ledger import request_queue
from ledger.database import Ledger
from ledger.hash_chain import find_chain_error
from ledger.models import CallEntry
from ledger.orders import list_order_results, list_orders
from ledger.runs import append_calls, list_recent_runs, read_run
from ledger.thread_state import ThreadState, load_thread_state
from replays.replay import open_replay

RELEASED = Path(__file__).with_name("released")
WORLD_ID = "22f9e6c63f5d"
RUN_BEFORE_ORDER, RUN_AFTER_ORDER = "4fb134fa", "17355ad8"


@pytest.fixture
def home(tmp_path: Path) -> Path:
    """A writable copy at TARGETCARD_HOME."""
    return Path(shutil.copytree(RELEASED / "home", tmp_path / "home"))


@pytest.fixture
def ledger(home: Path) -> Ledger:
    return Ledger(home / "ledger.sqlite")


def test_runs_verify_and_build_cards(ledger: Ledger):
    records = [read_run(ledger, run.id) for run in list_recent_runs(ledger, 10)]

    assert [record.run.id for record in records] == [RUN_AFTER_ORDER, RUN_BEFORE_ORDER]
    for record in records:
        assert len(record.calls) == 25
        assert find_chain_error(record, record.calls[-1].hash) is None
        assert build_card(record).molecule == "PROT_0025"


def test_appended_call_extends_the_chain(ledger: Ledger):
    entry = read_run(ledger, RUN_BEFORE_ORDER).calls[0]
    append_calls(ledger, RUN_BEFORE_ORDER, [CallEntry(**entry.model_dump(exclude={"number", "hash"}))])

    record = read_run(ledger, RUN_BEFORE_ORDER)
    assert (len(record.calls), find_chain_error(record, record.calls[-1].hash)) == (26, None)


def test_order_keeps_its_events_and_result(ledger: Ledger):
    [order] = list_orders(ledger, f"team-{WORLD_ID}")
    [result] = list_order_results(ledger, f"team-{WORLD_ID}")

    events = [(event.state, event.cost) for event in order.events]
    assert events == [("quoted", 0), ("sent", 0), ("bought", 400_000)]
    assert (order.row.protein, order.row.kind, order.row.requester) == ("PROT_0025", "knockdown", "U01")
    assert Experiment.model_validate_json(result).delta["cavity_radius"] == 0.674309


def test_slack_state_is_preserved(ledger: Ledger):
    [pending] = request_queue.resume_requests(ledger)

    assert (pending.key, pending.payload, pending.restarts) == ("pending", '{"text": "budget"}', 1)
    assert request_queue.enqueue_request(ledger, "finished", "U01", "{}") is None
    assert request_queue.find_reply(ledger, "finished") == request_queue.ReplyRecord(
        True, "1.0002", RUN_AFTER_ORDER
    )
    assert not request_queue.claim_offer(ledger, "offer", "pending")
    assert load_thread_state(ledger, "C01", "1.0001") == ThreadState(WORLD_ID, "severity", RUN_AFTER_ORDER)


def test_registration_keeps_every_field(home: Path):
    stored = json.loads((home / "worlds/dcm-01/world.json").read_bytes())
    [world] = Registry(home).list_worlds()

    assert stored.items() <= world.model_dump(mode="json", by_alias=True).items()


def test_bundle_verifies_and_equals_the_ledger_run(ledger: Ledger):
    replay = open_replay(RELEASED / "bundle.json")

    assert replay.record == read_run(ledger, RUN_AFTER_ORDER)
    assert replay.recorded is not None
    assert (replay.recorded.rule, replay.recorded.direction) == ("confirmed_by_experiment", "activate")


def test_export_reproduces_the_head_hash(home: Path, tmp_path: Path):
    result = CliRunner().invoke(main, ["export", RUN_AFTER_ORDER, "--out", str(tmp_path)])

    exported, expected = Path(result.stdout.strip()), RELEASED / "bundle.json"
    assert json.loads(exported.read_bytes())["seal"] == json.loads(expected.read_bytes())["seal"]
