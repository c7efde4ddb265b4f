"""Which errors of a model's server count against the agent, and how long retries may take."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from worlds.arena.agents import model
from worlds.arena.errors import AgentError, HostError


@pytest.fixture
def run_agent(monkeypatch):
    """Runs an agent whose first reply succeeds. Each request advances a fake clock by 400 seconds."""
    clock, timeouts = SimpleNamespace(now=0.0), []
    monkeypatch.setattr(model, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=lambda _: None))

    def run_agent(status, message):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["Content-Length"]))
                timeouts.append(float(self.headers["X-Stainless-Read-Timeout"]))
                clock.now += 400
                body = {"choices": [{"message": {"content": "1"}}], "error": {"message": message}}
                self.send_response(200 if len(timeouts) == 1 else status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
            with pytest.raises((AgentError, HostError)) as raised:
                model.ModelAgent("any")(SimpleNamespace(brief="", done=False, seconds_left=3600, step=str))
            server.shutdown()
        return raised.type, timeouts[1:]

    return run_agent


@pytest.mark.parametrize(
    ("message", "expected_type"),
    [
        ("This model's maximum context length is 8192 tokens.", AgentError),
        ("prompt is too long: 210000 tokens > 200000 maximum", AgentError),
        ("the request exceeds the available context size", AgentError),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8).", AgentError),
        ("Your credit balance is too low.", HostError),
        ("The prompt was blocked by the content filter.", HostError),
    ],
)
def test_status_400_scores_zero_only_for_context_overflow(run_agent, message, expected_type):
    assert run_agent(400, message) == (expected_type, [900])


def test_retries_share_one_timeout(run_agent):
    assert run_agent(503, "overloaded") == (HostError, [900, 500, 100])
