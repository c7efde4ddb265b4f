"""The operator's commands, the log, and the model's paragraph."""

import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from bot.slack.log_redaction import RedactingFormatter


def run_command(*args):
    return CliRunner().invoke(main, args)


def test_doctor_passes_a_valid_setup_and_posts_nothing(stopped_bot, slack):
    stopped_bot.add_world()
    result = run_command("doctor")

    assert result.exit_code == 0, result.output
    assert "with every scope" in result.output and "balance of $2,000,000" in result.output
    assert slack.posts == [] and slack.connections == 0


def test_doctor_reports_every_failure(stopped_bot, slack, tmp_path, monkeypatch):
    stopped_bot.add_world("gone", indexed=False, release=tmp_path / "nowhere", lab=str(tmp_path / "no-lab"))
    slack.scopes.remove("files:write")
    monkeypatch.setenv("SLACK_APP_TOKEN", "xapp-revoked")
    monkeypatch.setenv("TARGETCARD_BUYERS", "@sam")
    monkeypatch.setenv("TARGETCARD_MODEL", "any")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{slack.url}/no-model")
    result = run_command("doctor", "--json")

    failures = {item["subject"]: item["detail"] for item in json.loads(result.stdout) if not item["ok"]}
    assert result.exit_code == 1
    assert list(failures) == ["bot token", "app token", "buyers", "world gone", "lab of gone", "model"]
    assert "files:write" in failures["bot token"] and "xapp-revoked" not in result.output


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("SLACK_BOT_TOKEN", "", "SLACK_BOT_TOKEN is not set"),
        ("SLACK_APP_TOKEN", "xoxb-swapped", "starts with xapp-"),
        ("SLACK_API_URL", "slack", "must be a URL"),
    ],
)
def test_serve_rejects_an_invalid_setting(slack, monkeypatch, variable, value, expected):
    monkeypatch.setenv(variable, value)
    result = run_command("serve")
    assert result.exit_code == 1 and expected in result.output


def test_the_manifest_declares_both_commands_and_socket_mode():
    manifest = json.loads(run_command("manifest").output)
    assert [item["command"] for item in manifest["features"]["slash_commands"]] == ["/experiment", "/budget"]
    assert manifest["settings"]["socket_mode_enabled"]


def test_log_redacts_tokens_urls_and_exception_messages():
    error = ValueError("row 4100007")
    text = "xoxb-1-abc xapp-1-def wss://example.com/?ticket=ghi https://example.com/actions/jkl"
    record = logging.makeLogRecord({"msg": text, "exc_info": (ValueError, error, None)})
    line = RedactingFormatter().format(record)
    assert "ValueError" in line and not any(item in line for item in ["abc", "def", "ghi", "jkl", "4100007"])


@pytest.fixture
def verbose_model(monkeypatch):
    """A model that answers with 14,000 characters, once this event is set."""
    may_answer = threading.Event()

    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            may_answer.wait(60)
            choice = {"finish_reason": "stop", "message": {"content": "It is a driver. " * 875}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"choices": [choice]}).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("TARGETCARD_MODEL", "any")
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{server.server_port}/v1")
        yield may_answer
        may_answer.set()
        server.shutdown()


def test_card_precedes_a_truncated_oversized_summary(stopped_bot, slack, proteins, verbose_model):
    stopped_bot.add_world()
    stopped_bot.start()
    mention = slack.send_mention(f"dcm-01 {proteins.driver}")
    card = slack.wait_for_card(mention)
    verbose_model.set()

    first, summary = (post.text for post in stopped_bot.wait_for_replies(mention))
    assert first == card.text
    assert summary.startswith("Summary (model-written") and summary.count("It is a driver.") == 1
