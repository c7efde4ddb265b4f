import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.service.context import ServiceContext
from bot.service.tool_calls import call_tool
from cards.build import build_card
from cards.render.json import to_dict
from cards.render.terminal import to_text
from evidence.results import Prose
from ledger.models import RunRecord, compute_call_hash
from ledger.runs import append_calls
from replays.bundle import MAX_BUNDLE_BYTES, write_bundle
from replays.errors import BundleError
from replays.examples import EXAMPLES, get_example_path
from replays.replay import open_replay
from tests.support.runs import RESULTS_BY_KIND, make_driver_results, make_record, override_results


def run_cli(*args):
    return CliRunner().invoke(main, list(map(str, args)))


@pytest.fixture
def path(tmp_path):
    write_bundle(make_record("driver"), tmp_path / "run.json")
    return tmp_path / "run.json"


def edit_and_rehash(record, tool, old, new):
    """The record with one result edited, and its hash chain recomputed."""
    calls, previous_hash = [], record.run.digest()
    for call in record.calls:
        if call.tool == tool:
            call = call.model_copy(update={"result": call.result.replace(old, new)})
        previous_hash = compute_call_hash(previous_hash, call.number, call)
        calls.append(call.model_copy(update={"hash": previous_hash}))
    return RunRecord(run=record.run, calls=calls)


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_a_replay_equals_the_live_card(kind, tmp_path):
    record = make_record(kind, ServiceContext().ledger)

    bundle = run_cli("export", record.run.id, "--out", tmp_path).stdout.strip()

    text, data = run_cli("replay", bundle).stdout, json.loads(run_cli("replay", bundle, "--json").stdout)
    assert text.startswith(f"REPLAY of run {record.run.id}, recorded on {record.run.created[:10]}")
    assert text.endswith(to_text(build_card(record)) + "\n")
    assert data.pop("replay")["verdict_changed"] is False
    assert data == to_dict(record)


def swap_calls(calls):
    calls[3], calls[4] = calls[4], calls[3]


def drop_and_renumber(calls):
    del calls[4]
    for number, call in enumerate(calls, 1):
        call["number"] = number


@pytest.mark.parametrize(
    ("mutate", "expected_message"),
    [
        (
            lambda bundle: bundle["calls"][2].update(
                result=bundle["calls"][2]["result"].replace("412", "912")
            ),
            "row 3 was edited",
        ),
        (lambda bundle: bundle["calls"][2].update(started="2020-01-01"), "row 3 was edited"),
        (lambda bundle: bundle["run"].update(created="2020-01-01"), "header was edited"),
        (lambda bundle: bundle["calls"].pop(4), "row 5 is missing"),
        (lambda bundle: bundle["calls"].pop(), "the last rows are missing"),
        (lambda bundle: bundle["calls"].clear(), "the last rows are missing"),
        (lambda bundle: swap_calls(bundle["calls"]), "row 4 is out of order"),
        (lambda bundle: drop_and_renumber(bundle["calls"]), "row 5 was edited"),
        (lambda bundle: bundle.update(format_version=2, rows=[]), "format 2.*Upgrade"),
        (lambda bundle: bundle.pop("format"), "not a replay bundle"),
        (lambda bundle: bundle["calls"][0].pop("hash"), "invalid at 'calls.0.hash'"),
    ],
)
def test_modified_bundle_raises_with_the_reason(path, mutate, expected_message):
    bundle = json.loads(path.read_text())
    mutate(bundle)
    path.write_text(json.dumps(bundle))

    with pytest.raises(BundleError, match=expected_message):
        open_replay(path)


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (b"", "not valid JSON"),
        (b'{"format": "targetcard-replay", "format_ver', "truncated"),
        (b"\x89PNG\xff\xfe", "not valid JSON"),
        (b"[" * 100_000, "not a replay bundle"),
        (b" " * (MAX_BUNDLE_BYTES + 1), "over 8 MiB"),
    ],
    ids=["empty", "cut", "binary", "nested", "large"],
)
def test_invalid_file_exits_with_an_error(path, content, expected_message):
    path.write_bytes(content)

    result = run_cli("replay", path)

    assert (result.exit_code, result.stdout) == (1, "")
    assert expected_message in result.stderr


def test_a_bundle_saved_again_by_an_editor_still_verifies(path):
    bundle = json.loads(path.read_text())
    path.write_text(json.dumps(bundle, indent=4, sort_keys=True), encoding="utf-8-sig", newline="\r\n")

    assert open_replay(path).card.classification.verdict == "driver"


def test_inconsistent_results_raise(path):
    write_bundle(edit_and_rehash(make_record("driver"), "effect", '"se":0.046', '"se":0.0'), path)

    with pytest.raises(BundleError, match="results are inconsistent"):
        open_replay(path)


def test_both_verdicts_are_shown_if_the_rules_have_changed(path):
    write_bundle(edit_and_rehash(make_record("driver"), "verdict", '"driver"', '"insufficient"'), path)

    text = run_cli("replay", path).stdout

    assert "Verdict on that day: INCONCLUSIVE" in text
    assert "Verdict by today's rules, shown below: LIKELY CAUSAL" in text


@pytest.mark.parametrize(("text", "expects_warning"), [("It is a driver.", False), ("It is safe.", True)])
def test_recorded_prose_is_checked_again(path, text, expects_warning):
    ledger = ServiceContext().ledger
    entry = call_tool("prose", {}, lambda: Prose(model="small", attempts=[], text=text))
    write_bundle(append_calls(ledger, make_record("driver", ledger).run.id, [entry]), path)

    assert ("does not pass today's check" in run_cli("replay", path).stdout) == expects_warning


def test_bundle_text_is_escaped(path, tmp_path):
    malicious_text = "\x1b[2J\u202e<script>alert(1)</script>"
    record = make_record(
        override_results(
            make_driver_results(),
            question={"world": malicious_text},
            locus=None,
            proteome=None,
            by_genotype=None,
        )
    )
    record = RunRecord(run=record.run.model_copy(update={"id": "../\x07up"}), calls=record.calls)
    write_bundle(edit_and_rehash(record, "", "", ""), path)

    result = CliRunner().invoke(main, ["replay", str(path), "--out", str(tmp_path / "out")], color=True)

    assert all(line.isprintable() for line in result.output.split("\n"))
    page = (tmp_path / "out" / "up.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "REPLAY of run" in page
    assert (tmp_path / "out" / "up-forest.png").read_bytes().startswith(b"\x89PNG")


def test_examples_have_the_expected_verdicts():
    replays = {name: open_replay(get_example_path(name)) for name in EXAMPLES}

    verdicts = [replay.card.classification.verdict for replay in replays.values()]
    assert verdicts[:6] == ["driver", "driver", "decoy", "unresolved", "driver", "surrogate"]
    assert "Odds ratio 1.23" in replays["pcsk9"].card.summary[1].text
    assert replays["pair-after"].card.molecule == replays["pair-before"].card.molecule
    assert replays["pair-after"].card.observational.verdict == "unresolved"
    assert any(call.error for call in replays["failed-check"].record.calls)
    assert not any(replay.verdict_changed for replay in replays.values())


def test_replay_without_arguments_shows_all_examples_and_creates_no_home(tmp_path):
    text = run_cli("replay").stdout

    assert text.count("REPLAY of run") == len(EXAMPLES)
    assert "Instrument" in run_cli("replay", "driver").stdout
    assert not (tmp_path / "home").exists()


def test_the_first_format_still_opens():
    """Never regenerate this fixture: it represents bundles that users already have."""
    assert open_replay(Path(__file__).with_name("format-1.json")).recorded.verdict == "driver"
