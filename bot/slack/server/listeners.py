"""Bolt listeners. Each stores its request before acknowledging it, so that none is lost."""

import re
from collections.abc import Callable
from typing import Any

from slack_bolt import Ack, App
from slack_sdk import WebClient

from bot.errors import format_error
from bot.slack.log_redaction import log
from bot.slack.requests import Request, parse_action, parse_command, parse_event

MATCH_ALL = re.compile(".*")


def create_bolt_app(client: WebClient, enqueue: Callable[[Request], None]) -> App:
    """An event that `enqueue` fails to store is not acknowledged, so Slack redelivers it."""
    app = App(client=client, process_before_response=True, request_verification_enabled=False)

    @app.event("app_mention")
    @app.event("message")
    def on_message(body: dict[str, Any]) -> None:
        if request := parse_event(body):
            enqueue(request)

    @app.command(MATCH_ALL)
    def on_command(ack: Ack, body: dict[str, Any]) -> None:
        enqueue(parse_command(body))
        ack()

    @app.action(MATCH_ALL)
    def on_click(ack: Ack, body: dict[str, Any]) -> None:
        enqueue(parse_action(body))
        ack()

    @app.error
    def on_error(error: Exception) -> None:
        log.error("A request could not be stored: %s", format_error(error), exc_info=error)

    return app
