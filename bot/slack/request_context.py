"""Application and per-request state, and access control for worlds and orders."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Literal

from bot.errors import UserError
from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from bot.service.registry import PUBLIC_WORLD, World
from bot.service.summary_generation import ModelSettings
from bot.slack.client import Workspace
from bot.slack.index_worker import IndexWorker
from bot.slack.reply_sender import ReplySender
from bot.slack.requests import Request
from bot.slack.settings import ALL_WORLDS
from ledger.models import RunRecord
from ledger.runs import read_run
from ledger.thread_state import ThreadState, load_thread_state, save_thread_state

PoolName = Literal["cards", "index", "lab", "model", "study"]
MAX_CONCURRENT_ANALYSES = 4
"""Bounds memory use. Most workers are blocked on Slack, not computing."""
WORLD_UNAVAILABLE_MESSAGE = (
    "That world is not available in this conversation. Say `worlds` to see those that are."
)
MEMBERS_ONLY_MESSAGE = (
    "Only full members of this workspace, outside Slack Connect channels, can ask about its worlds, unless "
    "the operator lists a world in TARGETCARD_GUEST_WORLDS. Recognising members needs the scope users:read."
)


@dataclass(frozen=True)
class DeferredTask:
    """A continuation that runs on `pool`, in order with other tasks that have the same `key`."""

    pool: PoolName
    key: str
    callback: Callable[[], DeferredTask | None]
    delay_seconds: float = 0
    is_error_reply: bool = False


@dataclass(frozen=True)
class AppContext:
    """State shared by all requests. `buyers` is None if every full workspace member may order.

    `guest_worlds` has the case-folded names of the worlds that are open to guests and external users.
    """

    service: ServiceContext
    workspace: Workspace
    buyers: frozenset[str] | None
    model: ModelSettings | None
    index_worker: IndexWorker
    guest_worlds: frozenset[str] = frozenset()
    analysis_semaphore: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(MAX_CONCURRENT_ANALYSES)
    )


class RequestContext:
    """`get_backend` is cached per request, because each call stats the world's files."""

    def __init__(self, app: AppContext, request: Request) -> None:
        self.app, self.service, self.request = app, app.service, request
        self.reply_sender = ReplySender(
            app.workspace, app.service.ledger, request, request.origin, request.thread
        )
        self.get_backend = cache(partial(open_backend, self.service))
        self.has_members_only_worlds = False
        """Whether a world was withheld because of the user's role or the channel's sharing."""

    @property
    def ordering_key(self) -> str:
        """Requests with the same key run in order, so a follow-up finds the preceding card."""
        request = self.request
        return f"{request.channel} {request.user if request.private else request.thread}"

    def defer_reply(self, callback: Callable[..., DeferredTask | None], *args: object) -> DeferredTask:
        """Return a task that calls `callback(*args)` on the `cards` pool, in conversation order."""
        return DeferredTask("cards", self.ordering_key, partial(callback, *args))

    def list_worlds(self) -> list[World]:
        """Return the worlds permitted in this conversation. Others must not be disclosed."""
        return [world for world in self.service.registry.list_worlds() if self._is_allowed(world)]

    def list_world_names(self) -> list[str]:
        return [world.name for world in self.list_worlds()]

    def authorise_world(self, name_or_id: str) -> World:
        """Return a world if this conversation may use it. Every handler must call this first."""
        world = next(
            (
                world
                for world in (*self.service.registry.list_worlds(), PUBLIC_WORLD)
                if name_or_id in (world.name, world.id)
            ),
            None,
        )
        if world is None or not self._is_allowed(world):
            raise UserError(WORLD_UNAVAILABLE_MESSAGE)
        self.reply_sender.is_channel_restricted |= bool(world.channels)
        return world

    def open_run(self, run: str) -> tuple[World, RunRecord]:
        record = read_run(self.service.ledger, run)
        return self.authorise_world(record.run.world), record

    def load_topic(self) -> ThreadState | None:
        """A new thread in a direct message inherits the topic of that conversation."""
        request, ledger = self.request, self.service.ledger
        topic = load_thread_state(ledger, request.channel, request.thread) if request.thread else None
        return topic or (load_thread_state(ledger, request.channel, None) if request.is_direct else None)

    def save_topic(self, topic: ThreadState) -> None:
        if self.reply_sender.thread or self.request.is_direct:
            save_thread_state(self.service.ledger, self.request.channel, self.reply_sender.thread, topic)

    def authorise_buyer(self) -> None:
        request, app = self.request, self.app
        if not app.workspace.is_full_member(request.user, request.team, refresh=True):
            raise UserError("Only full members of this workspace can buy experiments. Ask one of them.")
        if app.buyers is not None and request.user not in app.buyers:
            raise UserError("You are not on the list of permitted buyers. Ask the TargetCard operator.")

    def _is_allowed(self, world: World) -> bool:
        if not self._is_channel_allowed(world):
            return False
        if world.design == "public" or self.app.guest_worlds & {ALL_WORLDS, world.name.casefold()}:
            return True
        is_allowed = self._is_audience_internal(world)
        self.has_members_only_worlds |= not is_allowed
        return is_allowed

    def _is_audience_internal(self, world: World) -> bool:
        """External users read the replies in a Slack Connect channel, so it must be one of `channels`."""
        request, workspace = self.request, self.app.workspace
        return workspace.is_full_member(request.user, request.team) and (
            bool(world.channels) or request.is_direct or not workspace.is_external_channel(request.channel)
        )

    def _is_channel_allowed(self, world: World) -> bool:
        if not world.channels:
            return True
        if self.request.is_direct:
            return False
        names = {channel.removeprefix("#").casefold() for channel in world.channels}
        return self.request.channel in world.channels or self._channel_name in names

    @cached_property
    def _channel_name(self) -> str | None:
        return self.app.workspace.get_channel_name(self.request.channel)
