import json
import os
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from worlds.arena.agents.command import CommandAgent
from worlds.arena.agents.model import ModelAgent
from worlds.arena.agents.runner import Policy, run_episode
from worlds.arena.episode import extract_code
from worlds.arena.sandbox import mounts
from worlds.arena.trajectory import read_trajectory
from worlds.errors import WorldError

pytestmark = pytest.mark.usefixtures("sandbox")


def test_turns_purchases_and_the_score_are_recorded(start_episode, answer_key, tmp_path):
    causal = answer_key.pairs[0].causal
    claim = {"molecule": causal, "direction": answer_key.drivers[causal].direction}

    def run_agent(seat):
        assert "$450,000" in seat.brief
        assert '"delta"' in seat.step(f"I will test it.\n```python\nbuy('knockdown', '{causal}')\n```")
        assert "Refused" in seat.step(f"buy('knockdown', '{causal}')")
        assert "Not submitted" in seat.step("submit(drivers=7)")
        seat.step(f"submit(drivers=[{claim}])")
        assert seat.done and seat.step("print(1)") == "The episode is over."

    end = run_episode(run_agent, start_episode())
    assert (end.status, end.turns, end.spent, end.flags) == ("scored", 4, 400_000, {})
    assert (end.score.causal_confidence, end.score.target_identification) == (25, 10)
    events = read_trajectory(tmp_path / "trajectory.jsonl")
    assert [event.event for event in events] == ["start", "turn", "purchase", "turn", "turn", "turn", "end"]
    text = (tmp_path / "trajectory.jsonl").read_text()
    assert (
        events[-1] == end
        and answer_key.pairs[0].twin not in text
        and str(answer_key.settings.seed) not in text
    )


def test_a_newer_trajectory_is_rejected(tmp_path):
    (tmp_path / "new.jsonl").write_text('{"event": "start", "version": 99}\n')
    with pytest.raises(WorldError, match="newer"):
        read_trajectory(tmp_path / "new.jsonl")


def test_failed_turn_submits_no_orders(start_episode):
    episode = start_episode()
    observation = episode.step("buy('knockdown', 'PROT_0001')\nsubmit(drivers=[])\n1 / 0")
    assert "1 / 0" in observation and "nothing was bought" in observation and "arena.py" not in observation
    assert episode.lab.get_balance() == 450_000 and not episode.done


def test_the_draft_is_scored_when_the_turns_run_out(start_episode):
    end = run_episode(
        lambda seat: seat.step("open('submission.json', 'w').write('{\"drivers\": []}')"),
        start_episode(turns=1),
    )
    assert end.status == "scored"


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("print(1)", "print(1)"),
        ("So:\n```Python\na\n```\n```json\n{}\n```\nand\n```\nb\n```", "a\n\nb\n"),
        ("```python\r\na\r\n```\r\n", "a\r\n"),
        ("```python\ncut off", "cut off"),
    ],
)
def test_extract_code(message, code):
    assert extract_code(message) == code


@pytest.mark.parametrize("kind", ["link", "pipe", "directory", "huge"])
def test_irregular_or_oversized_submission_file_scores_zero(start_episode, tmp_path, kind):
    (tmp_path / "outside.json").write_text('{"drivers": []}')
    make = {
        "link": lambda path: path.symlink_to(tmp_path / "outside.json"),
        "pipe": os.mkfifo,
        "directory": Path.mkdir,
        "huge": lambda path: (path.touch(), os.truncate(path, 10**9)),
    }[kind]
    end = run_episode(
        Policy(lambda context: make(context.output_directory / "submission.json")), start_episode()
    )
    assert (end.status, end.score.TOTAL) == ("no_submission", 0)


def test_a_crash_and_a_timeout_score_zero(start_episode):
    def raise_error(seat):
        seat.step("submit(drivers=[])")
        raise RuntimeError("sk-test-secret")

    crashed, late = (
        run_episode(raise_error, start_episode()),
        run_episode(lambda seat: time.sleep(0.1), start_episode(episode_seconds=0.05)),
    )
    assert (crashed.status, crashed.score.TOTAL, late.status, late.score.TOTAL) == (
        "crashed",
        0,
        "timed_out",
        0,
    )
    assert "RuntimeError in test_episode.py" in crashed.reason and "secret" not in crashed.reason


def test_host_error_has_no_score_even_if_caught(start_episode, monkeypatch):
    monkeypatch.setattr(mounts, "PYTHON", Path("/usr/bin/no-such-python"))

    def run_agent(seat):
        with pytest.raises(Exception, match="did not start"):
            seat.step("print(1)")

    end = run_episode(run_agent, start_episode())
    assert (end.status, end.score) == ("fault", None)


def create_command_agent(source):
    return CommandAgent((sys.executable, "-c", source))


def test_documented_agent_runs_as_a_command(start_episode):
    page = (Path(__file__).parents[3] / "docs/simulation.md").read_text()
    source = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    end = run_episode(create_command_agent(source), start_episode())
    assert len(source.splitlines()) <= 20
    assert (end.status, end.turns, end.spent) == ("scored", 3, 400_000)


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("print('hello')", "crashed"),
        ("raise SystemExit(3)", "crashed"),
        ("pass", "no_submission"),
        ("import time; time.sleep(60)", "timed_out"),
    ],
)
def test_a_broken_command_scores_zero(start_episode, source, status):
    end = run_episode(
        create_command_agent(source), start_episode(episode_seconds=1 if status == "timed_out" else None)
    )
    assert (end.status, end.score.TOTAL) == (status, 0)


@pytest.mark.parametrize(
    ("replies", "status"),
    [
        (["```python\nprint(6 * 7)\n```", "submit(drivers=[])"], "scored"),
        (["print(6 * 7)", 413], "crashed"),
        (["print(6 * 7)", 401], "fault"),
    ],
)
def test_model_agent_runs_over_http(start_episode, monkeypatch, replies, status):
    requests = []

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            reply = replies[len(requests) - 1]
            self.send_response(reply if isinstance(reply, int) else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [{"message": {"content": reply}}]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        end = run_episode(ModelAgent("any"), start_episode())
        server.shutdown()
    assert end.status == status and requests[1]["messages"][-1]["content"].startswith("42\n")
