"""The commands that set up, check and run the Slack app."""

import signal
import threading
from contextlib import suppress
from dataclasses import asdict

import click

from bot.cli.console import json_option, print_json


@click.command("serve")
def serve_app() -> None:
    """Run the Slack app until it is interrupted.

    Reads SLACK_BOT_TOKEN, SLACK_APP_TOKEN and, for GovSlack or an emulator, SLACK_API_URL.
    TARGETCARD_BUYERS limits who may buy experiments. TARGETCARD_GUEST_WORLDS lists the worlds that guests
    and people from other workspaces may query (by default, only `public`).
    """
    from bot.slack.settings import SlackSettings

    settings = SlackSettings()
    settings.validate_all()

    from bot.service.context import ServiceContext
    from bot.slack.log_redaction import configure_logging
    from bot.slack.server.app import run_app, warm_caches

    configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    context = ServiceContext()
    with suppress(KeyboardInterrupt):
        warm_caches(context)
        with run_app(context, settings):
            threading.Event().wait()


@click.command("doctor")
@json_option
def run_doctor(as_json: bool) -> None:
    """Check the Slack tokens and scopes, the worlds, their labs and the model."""
    from bot.service.context import ServiceContext
    from bot.slack.doctor import run_checks
    from bot.slack.settings import SlackSettings

    results = []
    for result in run_checks(ServiceContext(), SlackSettings()):
        results.append(result)
        if not as_json:
            click.echo(f"{'ok  ' if result.ok else 'FAIL'}  {result.subject}: {result.detail}")
    if as_json:
        print_json([asdict(result) for result in results])
    if not all(result.ok for result in results):
        raise click.exceptions.Exit(1)


@click.command("manifest")
def print_manifest() -> None:
    """Print the Slack app's manifest, to paste at api.slack.com/apps."""
    from bot.slack.settings import read_manifest

    click.echo(read_manifest(), nl=False)
