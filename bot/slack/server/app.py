"""Starts and stops the Slack app."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from filelock import FileLock, Timeout
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_sdk.socket_mode.builtin import SocketModeClient

from bot.errors import USER_ERRORS, UserError
from bot.service.backends.registry import open_backend
from bot.service.campaign.cleanup import remove_slack_phenotypes
from bot.service.context import ServiceContext
from bot.service.summary_generation import load_model_settings
from bot.slack.client import Workspace, translate_token_errors
from bot.slack.index_worker import IndexWorker
from bot.slack.log_redaction import log
from bot.slack.request_context import AppContext
from bot.slack.server.dispatcher import Dispatcher
from bot.slack.server.listeners import create_bolt_app
from bot.slack.settings import SlackSettings

PING_SECONDS = 1.5
"""The SDK abandons a broken connection after about five pings."""
DISCONNECT_TIMEOUT_SECONDS = 0.1


@contextmanager
def run_app(context: ServiceContext, settings: SlackSettings) -> Iterator[Dispatcher]:
    """Connect and handle requests on background threads until the `with` block exits."""
    app_token, buyers, model = settings.get_app_token(), settings.get_buyers(), load_model_settings()
    with ExitStack() as stack:
        stack.enter_context(_lock_server(context))
        remove_slack_phenotypes(context.home)
        workspace = Workspace(settings)
        guest_worlds = settings.get_guest_worlds()
        dispatcher = Dispatcher(
            AppContext(context, workspace, buyers, model, IndexWorker(context), guest_worlds)
        )
        stack.callback(dispatcher.close)
        app = create_bolt_app(workspace.client, dispatcher.enqueue_request)
        handler = SocketModeHandler(app, app_token, ping_interval=PING_SECONDS)
        handler.client.on_message_listeners.append(partial(_shorten_disconnect_timeout, handler.client))
        stack.callback(handler.close)
        dispatcher.resume_requests()
        with translate_token_errors("SLACK_APP_TOKEN"):
            handler.connect()
        log.info("Connected to %s. Mention the bot with `help` to begin", workspace.name)
        yield dispatcher


def warm_caches(context: ServiceContext) -> None:
    """Preload what the first card and figure need. An unreadable world is reported when it is queried."""
    from cards.figures.layout import Page

    Page()
    for world in context.registry.list_worlds():
        with suppress(*USER_ERRORS, OSError):
            if open_backend(context, world).is_built():
                open_backend(context, world).get_name_index()


def _shorten_disconnect_timeout(client: SocketModeClient, frame: str) -> None:
    """Shorten the read timeout on a socket that Slack is about to replace.

    The SDK reads nothing from the new connection until its read of the old one times out, which by default
    takes all three seconds allowed for an acknowledgement.
    """
    socket = client.current_session and client.current_session.sock
    if socket and frame.startswith("{") and json.loads(frame).get("type") == "disconnect":
        socket.settimeout(DISCONNECT_TIMEOUT_SECONDS)


@contextmanager
def _lock_server(context: ServiceContext) -> Iterator[None]:
    """Prevent a second server from resuming the first one's unfinished requests."""
    try:
        lock = FileLock(context.home / "serve.lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"`targetcard serve` is already running on {context.home}. Stop it first.") from error
    with lock:
        yield
