"""Checks the dependencies of `serve`, without posting, indexing or ordering."""

import json
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from slack_sdk import WebClient

from bot.errors import USER_ERRORS, UserError
from bot.service.accounts import get_team_account, load_statement
from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from bot.service.orders.purchase import make_lab_client
from bot.service.registry import World
from bot.service.summary_generation import check_model, load_model_settings
from bot.slack.client import TIMEOUT_SECONDS, Workspace, translate_token_errors
from bot.slack.settings import SlackSettings, read_manifest
from evidence.errors import InputError
from evidence.sources.contracts import check_sources
from evidence.sources.settings import SourceSettings
from ledger.request_queue import count_unfinished_requests


@dataclass(frozen=True)
class CheckResult:
    subject: str
    ok: bool
    detail: str


def run_checks(context: ServiceContext, settings: SlackSettings) -> Iterator[CheckResult]:
    """Yield the result of every check, continuing after failures."""
    yield _run_check(
        "ledger",
        lambda: f"{context.ledger.path}, unfinished requests: {count_unfinished_requests(context.ledger)}",
    )
    yield _run_check("bot token", partial(_check_bot_token, settings))
    yield _run_check("app token", partial(_check_app_token, settings))
    yield _run_check("buyers", partial(_check_buyers, settings))
    yield (worlds := _run_check("worlds", partial(_check_registry, context)))
    for world in context.registry.list_worlds() if worlds.ok else ():
        yield _run_check(f"world {world.name}", partial(_check_world, context, world))
        yield _run_check(f"lab of {world.name}", partial(_check_lab, context, world))
    yield _run_check("model", _check_model)
    try:
        yield from _check_public_sources()
    except InputError as error:
        yield CheckResult("public sources", False, str(error))


def _check_public_sources() -> Iterator[CheckResult]:
    """A machine with no network passes, because every other world works without one."""
    if not SourceSettings.read_environment().targetcard_public:
        yield CheckResult("public sources", True, "turned off by TARGETCARD_PUBLIC")
        return
    checks = check_sources()
    if all(check.status == "skipped" or check.is_unreachable for check in checks):
        detail = "none can be reached, so `public` will not answer (TARGETCARD_PUBLIC=off hides it)"
        yield CheckResult("public sources", True, detail)
        return
    for check in checks:
        yield CheckResult(f"source {check.source_name}", check.status != "failed", check.detail)


def _run_check(subject: str, check: Callable[[], str]) -> CheckResult:
    try:
        return CheckResult(subject, True, check())
    except (*USER_ERRORS, OSError) as error:
        return CheckResult(subject, False, str(error))


def _check_bot_token(settings: SlackSettings) -> str:
    workspace = Workspace(settings)
    if workspace.scopes is None:
        return f"accepted by {workspace.name}, which did not list its scopes"
    required = json.loads(read_manifest())["oauth_config"]["scopes"]["bot"]
    if missing := [scope for scope in required if scope not in workspace.scopes]:
        raise UserError(
            f"It lacks {', '.join(missing)}. Add that under OAuth & Permissions, and reinstall the app."
        )
    return f"accepted by {workspace.name}, with every scope"


def _check_app_token(settings: SlackSettings) -> str:
    """Request a socket URL without connecting, which would divert events from a running server."""
    client = WebClient(base_url=settings.get_api_url(), timeout=TIMEOUT_SECONDS, retry_handlers=[])
    with translate_token_errors("SLACK_APP_TOKEN"):
        client.apps_connections_open(app_token=settings.get_app_token())
    return "may open a Socket Mode connection"


def _check_buyers(settings: SlackSettings) -> str:
    buyers = settings.get_buyers()
    if buyers is None:
        return "every full member of the workspace (TARGETCARD_BUYERS limits this)"
    return ", ".join(sorted(buyers)) or "nobody"


def _check_registry(context: ServiceContext) -> str:
    if names := [world.name for world in context.registry.list_worlds()]:
        return ", ".join(names)
    if SourceSettings.read_environment().targetcard_public:
        return "none is registered, so only `public` answers"
    raise UserError(
        "None is registered. Make one with `targetcard world new`, or use `targetcard world add`."
    )


def _check_world(context: ServiceContext, world: World) -> str:
    built = open_backend(context, world).is_built()
    index = (
        "indexed" if built else f"not indexed yet (`targetcard index {world.name}` speeds up the first query)"
    )
    return f"{index}; {'only in ' + ', '.join(world.channels) if world.channels else 'open to every channel'}"


def _check_lab(context: ServiceContext, world: World) -> str:
    if not world.has_lab:
        return "none, so no experiments"
    account = get_team_account(context, world)
    with tempfile.TemporaryDirectory() as directory:
        balance = make_lab_client(account).fetch_balance(Path(directory))
    return f"answers, with a balance of ${balance:,}. The team has {load_statement(context, account).summary}"


def _check_model() -> str:
    settings = load_model_settings()
    if settings is None:
        return "none set; cards are complete without one"
    check_model(settings)
    return f"{settings.model} answers"
