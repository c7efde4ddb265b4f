"""A fake Slack server on loopback: Socket Mode, the Web API, file uploads and response URLs.

Start the bot with `SlackServer.environment`. Every `at` field is a `time.perf_counter()` reading. A message
that exceeds a Block Kit limit is rejected, and listed in `rejected`.
"""

import asyncio
import itertools
import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from aiohttp import WSMsgType, web

from bot.slack.settings import read_manifest
from tests.support.block_kit import extract_texts, find_violations, iter_nodes

Json = dict[str, Any]
Failure = Literal["rate_limit", "drop_before", "drop_after", "hang_after", "server_error"]
"""`drop_after` and `hang_after` execute the call but send no response."""

TEAM, BOT_USER, CHANNEL, USER = "T0HOME", "U0BOT", "C0LAB", "U0ASKER"
BOT_TOKEN, APP_TOKEN = "xoxb-0-loopback", "xapp-0-loopback"
TIMEOUT_SECONDS = 60.0
SCOPES = json.loads(read_manifest())["oauth_config"]["scopes"]["bot"]
REQUIRED_SCOPES = {
    "conversations.replies": "channels:history",
    "conversations.history": "channels:history",
    "conversations.info": "channels:read",
    "users.info": "users:read",
    "files.getUploadURLExternal": "files:write",
}


@dataclass
class UserEvent:
    """A user's message, command or click. `thread` is where replies are expected."""

    type: str
    payload: Json
    channel: str
    thread: str | None
    ts: str | None = None
    at: float = field(default_factory=time.perf_counter)
    acknowledged_after: float | None = None


@dataclass
class Post:
    """The current state of a bot message. `versions` holds its text before each update."""

    channel: str
    thread: str | None
    ts: str
    body: Json
    only_for: str | None = None
    at: float = field(default_factory=time.perf_counter)
    versions: list[str] = field(default_factory=list)

    @property
    def blocks(self) -> list[Json]:
        return self.body.get("blocks") or []

    @property
    def text(self) -> str:
        return "\n".join(extract_texts(self.blocks))

    @property
    def verdict(self) -> str | None:
        """None unless this is a card."""
        return next(
            (block["text"]["text"] for block in self.blocks if block.get("block_id") == "verdict"), None
        )

    @property
    def buttons(self) -> dict[str, Json]:
        return {
            node["text"]["text"]: node for node in iter_nodes(self.blocks) if node.get("type") == "button"
        }


@dataclass
class Upload:
    filename: str
    alt: str | None
    content: bytes = b""
    channel: str | None = None
    thread: str | None = None
    comment: str | None = None
    at: float = 0.0


@dataclass
class _ResponseHook:
    channel: str
    user: str
    clicked: Post | None
    uses_left: int = 5


class SlackServer:
    def __init__(self) -> None:
        self.posts: list[Post] = []
        self.uploads: list[Upload] = []
        self.rejected: list[str] = []
        self.calls: list[str] = []
        self.scopes = set(SCOPES)
        self.channel_names = {CHANNEL: "lab"}
        self.not_joined: set[str] = set()
        self.guests: set[str] = set()
        self.profiles: dict[str, Json] = {}
        self.external_channels: set[str] = set()
        self.post_errors: dict[str, str] = {}
        """The error of each post or share, by channel or by thread. It also fails response URLs."""
        self.connections = 0
        self.hooks: list[_ResponseHook] = []
        self._failures: dict[str, deque[Failure]] = defaultdict(deque)
        self._files: list[Upload] = []
        self._unacknowledged: dict[str, tuple[UserEvent, int, float]] = {}
        self._socket: tuple[web.WebSocketResponse, web.Request] | None = None
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._loop = asyncio.new_event_loop()

    def __enter__(self) -> Self:
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._run_coroutine(self._start_server())
        return self

    def __exit__(self, *_: object) -> None:
        self.drop_connection()
        self._run_coroutine(self._runner.cleanup())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    @property
    def environment(self) -> dict[str, str]:
        """Variables that point `targetcard serve` here. The SDK ignores NO_PROXY, so proxies are unset."""
        slack = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_API_URL": f"{self.url}/api/",
        }
        return slack | dict.fromkeys(["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"], "")

    # User actions

    def send_mention(
        self,
        text: str,
        *,
        user: str = USER,
        channel: str = CHANNEL,
        thread: str | None = None,
        team: str = TEAM,
        attempt: int = 0,
    ) -> UserEvent:
        ts = self._next_timestamp()
        event = {"type": "app_mention", "text": f"<@{BOT_USER}> {text}", "user": user, "team": team, "ts": ts}
        event |= {"channel": channel} | ({"thread_ts": thread} if thread else {})
        return self.deliver_event(
            UserEvent("events_api", self._wrap_event(event), channel, thread or ts, ts), attempt
        )

    def send_direct_message(self, text: str, *, user: str = USER) -> UserEvent:
        channel, ts = f"D{user}", self._next_timestamp()
        event = {
            "type": "message",
            "channel_type": "im",
            "text": text,
            "user": user,
            "channel": channel,
            "ts": ts,
        }
        return self.deliver_event(UserEvent("events_api", self._wrap_event(event), channel, None, ts))

    def edit_message(self, user_event: UserEvent, text: str) -> UserEvent:
        event = user_event.payload["event"] | {"edited": {"ts": self._next_timestamp()}}
        if event["type"] == "app_mention":
            event["text"] = f"<@{BOT_USER}> {text}"
        else:
            outer = {key: event[key] for key in ("type", "channel", "channel_type")}
            event = outer | {
                "subtype": "message_changed",
                "ts": self._next_timestamp(),
                "message": event | {"text": text},
            }
        return self.deliver_event(
            UserEvent(
                "events_api", self._wrap_event(event), user_event.channel, user_event.thread, user_event.ts
            )
        )

    def send_command(
        self, line: str, *, user: str = USER, channel: str = CHANNEL, team: str = TEAM
    ) -> UserEvent:
        command, _, text = line.partition(" ")
        payload = {"command": command, "text": text, "user_id": user, "channel_id": channel, "team_id": team}
        payload |= {
            "trigger_id": self._next_timestamp(),
            "response_url": self._create_hook(channel, user, None),
        }
        return self.deliver_event(UserEvent("slash_commands", payload, channel, None))

    def click_button(self, post: Post, label: str, *, user: str = USER, team: str = TEAM) -> UserEvent:
        """Presses the first button whose label starts with `label`."""
        element = next((button for text, button in post.buttons.items() if text.startswith(label)), None)
        if element is None:
            raise LookupError(f"No button {label!r} among {list(post.buttons)} on: {post.text}")
        return self._send_interaction(post, element, {}, user, team)

    def set_checkboxes(self, post: Post, values: list[str], *, user: str = USER) -> UserEvent:
        """Leaves exactly these checkboxes ticked."""
        boxes = next(node for node in iter_nodes(post.blocks) if "options" in node)
        selected = [option for option in boxes["options"] if option["value"] in values]
        return self._send_interaction(post, boxes, {"selected_options": selected}, user, TEAM)

    def deliver_event(self, user_event: UserEvent, attempt: int = 0) -> UserEvent:
        """Send or resend an event. As in Slack, unacknowledged events are resent on reconnection."""
        self._run_coroutine(self._send_envelope(user_event, attempt))
        return user_event

    # Failure injection

    def inject_failures(self, method: str, *failures: Failure) -> None:
        """Apply one of `failures` to each of the next calls of `method`."""
        self._failures[method].extend(failures)

    def drop_connection(self) -> None:
        """Abort the socket without a close frame."""
        self._run_coroutine(self._abort_socket())

    def request_reconnect(self) -> None:
        assert self._socket
        self._run_coroutine(self._socket[0].send_json({"type": "disconnect", "reason": "refresh_requested"}))

    # Observing the bot

    def wait_for[T](self, predicate: Callable[[], T | None], timeout: float = TIMEOUT_SECONDS) -> T:
        """Return the first truthy result of `predicate`, re-evaluated after every bot action."""
        with self._changed:
            if result := self._changed.wait_for(predicate, timeout):
                return result
        recent = [post.text for post in self.posts[-3:]]
        raise TimeoutError(f"Timed out after {timeout} s. Last posts: {recent}. Rejected: {self.rejected}")

    def wait_until_connected(self, connections: int = 1) -> None:
        self.wait_for(lambda: self.connections >= connections and self._socket)

    def list_replies(self, user_event: UserEvent) -> list[Post]:
        """Return the posts made after `user_event`, in its channel and thread."""
        location = (user_event.channel, user_event.thread)
        return [
            post for post in self.posts if (post.channel, post.thread) == location and post.at > user_event.at
        ]

    def wait_for_reply(
        self, user_event: UserEvent, containing: str = "", timeout: float = TIMEOUT_SECONDS
    ) -> Post:
        return self.wait_for(
            lambda: next((post for post in self.list_replies(user_event) if containing in post.text), None),
            timeout,
        )

    def wait_for_card(self, user_event: UserEvent, timeout: float = TIMEOUT_SECONDS) -> Post:
        return self.wait_for(
            lambda: next((post for post in self.list_replies(user_event) if post.verdict), None), timeout
        )

    def wait_for_upload(self, user_event: UserEvent) -> Upload:
        return self.wait_for(
            lambda: next(
                (
                    upload
                    for upload in self.uploads
                    if upload.thread == user_event.thread and upload.at > user_event.at
                ),
                None,
            )
        )

    # Internals

    def _run_coroutine[T](self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(TIMEOUT_SECONDS)

    def _notify_waiters(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _next_timestamp(self) -> str:
        return f"1700000000.{next(self._numbers):06d}"

    def _wrap_event(self, event: Json) -> Json:
        return {
            "type": "event_callback",
            "team_id": TEAM,
            "event_id": f"Ev{self._next_timestamp()}",
            "event": event,
        }

    def _create_hook(self, channel: str, user: str, clicked: Post | None) -> str:
        with self._changed:
            self.hooks.append(_ResponseHook(channel, user, clicked))
            return f"{self.url}/hooks/{len(self.hooks) - 1}"

    def _send_interaction(self, post: Post, element: Json, extra: Json, user: str, team: str) -> UserEvent:
        block = next(block for block in post.blocks if element in iter_nodes(block))
        action = {key: element[key] for key in ("type", "action_id", "value") if key in element}
        action |= {"block_id": block.get("block_id", "auto"), "action_ts": self._next_timestamp()} | extra
        container = {"type": "message", "message_ts": post.ts, "is_ephemeral": post.only_for is not None}
        payload = {
            "type": "block_actions",
            "user": {"id": user, "team_id": team},
            "team": {"id": TEAM},
            "channel": {"id": post.channel},
            "container": container | ({"thread_ts": post.thread} if post.thread else {}),
            "trigger_id": self._next_timestamp(),
            "response_url": self._create_hook(post.channel, user, post),
            "actions": [action],
        }
        starts_thread = post.only_for is None and not post.channel.startswith("D")
        thread = post.thread or (post.ts if starts_thread else None)
        return self.deliver_event(UserEvent("interactive", payload, post.channel, thread))

    async def _start_server(self) -> None:
        app = web.Application(client_max_size=2**26)
        app.router.add_get("/socket", self._serve_socket)
        app.router.add_route("*", "/api/{method}", self._serve_api)
        app.router.add_post("/files/{number}", self._serve_file)
        app.router.add_post("/hooks/{number}", self._serve_hook)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _send_envelope(self, user_event: UserEvent, attempt: int) -> None:
        envelope_id = self._next_timestamp()
        self._unacknowledged[envelope_id] = (user_event, attempt, time.perf_counter())
        envelope = {"type": user_event.type, "envelope_id": envelope_id, "payload": user_event.payload}
        if self._socket and not self._socket[0].closed:
            await self._socket[0].send_json(envelope | {"retry_attempt": attempt})

    async def _abort_socket(self) -> None:
        if self._socket and self._socket[1].transport:
            self._socket[1].transport.abort()
        self._socket = None

    async def _serve_socket(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self._socket = (socket, request)
        for envelope_id, (user_event, attempt, _) in list(self._unacknowledged.items()):
            if user_event.type == "events_api" and self._unacknowledged.pop(envelope_id, None):
                await self._send_envelope(user_event, attempt + 1)
        self.connections += 1
        self._notify_waiters()
        async for frame in socket:
            if frame.type == WSMsgType.TEXT and (
                pending := self._unacknowledged.pop(frame.json()["envelope_id"], None)
            ):
                user_event, _, at = pending
                user_event.acknowledged_after = max(
                    user_event.acknowledged_after or 0, time.perf_counter() - at
                )
                self._notify_waiters()
        if self._socket and self._socket[0] is socket:
            self._socket = None
        return socket

    async def _serve_api(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        body = await request.read()
        is_json = body and request.content_type == "application/json"
        args = dict(request.query) | (json.loads(body) if is_json else dict(await request.post()))
        failure = self._failures[method].popleft() if self._failures[method] else None
        self.calls.append(method)
        if failure == "rate_limit":
            return web.json_response(_make_error("ratelimited"), status=429, headers={"Retry-After": "1"})
        if failure == "server_error":
            return web.Response(status=503, text="upstream is away")
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        answer = {} if failure == "drop_before" else self._call_method(method, token, args)
        self._notify_waiters()
        if failure == "hang_after":
            while request.transport:
                await asyncio.sleep(0.05)
        if failure and request.transport:
            request.transport.abort()
        return web.json_response({"ok": True} | answer, headers={"X-OAuth-Scopes": ",".join(self.scopes)})

    def _call_method(self, method: str, token: str, args: Json) -> Json:
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            return _make_error("invalid_auth")
        if method in REQUIRED_SCOPES and REQUIRED_SCOPES[method] not in self.scopes:
            return _make_error("missing_scope")
        if args.get("channel", args.get("channel_id")) in self.not_joined and method != "conversations.info":
            return _make_error("not_in_channel")
        if method in ("chat.postMessage", "files.completeUploadExternal") and (
            code := self._find_post_error(args.get("channel", args.get("channel_id")), args)
        ):
            return _make_error(code)
        match method:
            case "auth.test":
                return {"team_id": TEAM, "team": "Loopback", "user_id": BOT_USER, "bot_id": "B0BOT"}
            case "apps.connections.open":
                return {"url": f"{self.url.replace('http', 'ws')}/socket?ticket={self._next_timestamp()}"}
            case "chat.postMessage":
                channel = f"D{args['channel']}" if args["channel"].startswith("U") else args["channel"]
                return self._add_post(channel, args)
            case "chat.update":
                return self._update_post(next(post for post in self.posts if post.ts == args["ts"]), args)
            case "conversations.replies" | "conversations.history":
                location = (args["channel"], args.get("ts"), None)
                matches = [
                    post for post in self.posts if (post.channel, post.thread, post.only_for) == location
                ]
                shares = [
                    {"ts": self._next_timestamp(), "files": [{"id": str(number)}]}
                    for number, upload in enumerate(self._files)
                    if (upload.channel, upload.thread, None) == location
                ]
                return {"messages": [{"ts": post.ts, "blocks": post.blocks} for post in matches] + shares}
            case "conversations.info":
                name = self.channel_names.get(args["channel"])
                channel_info = {"name": name, "is_ext_shared": args["channel"] in self.external_channels}
                return {"channel": channel_info} if name else _make_error("channel_not_found")
            case "users.info":
                profile = {"id": args["user"], "is_restricted": args["user"] in self.guests}
                return {"user": profile | self.profiles.get(args["user"], {})}
            case "files.getUploadURLExternal":
                self._files.append(Upload(args["filename"], args.get("alt_txt")))
                number = len(self._files) - 1
                return {"upload_url": f"{self.url}/files/{number}", "file_id": str(number)}
            case "files.completeUploadExternal":
                return self._complete_upload(args)
        return _make_error("unknown_method")

    def _find_post_error(self, channel: str, body: Json) -> str | None:
        return self.post_errors.get(channel) or self.post_errors.get(body.get("thread_ts", ""))

    def _add_post(self, channel: str, body: Json, only_for: str | None = None) -> Json:
        if errors := find_violations(body):
            self.rejected += errors
            return _make_error("invalid_blocks")
        self.posts.append(Post(channel, body.get("thread_ts"), self._next_timestamp(), body, only_for))
        return {"channel": channel, "ts": self.posts[-1].ts}

    def _update_post(self, post: Post, body: Json) -> Json:
        if errors := find_violations(body):
            self.rejected += errors
            return _make_error("invalid_blocks")
        post.versions.append(post.text)
        post.body = body
        return {"ts": post.ts}

    def _complete_upload(self, args: Json) -> Json:
        shared = json.loads(args["files"])
        upload = self._files[int(shared[0]["id"])]
        if upload.channel:
            return _make_error("file_not_found")
        upload.channel, upload.thread = args["channel_id"], args.get("thread_ts")
        upload.comment, upload.at = args.get("initial_comment"), time.perf_counter()
        self.uploads.append(upload)
        return {"files": shared}

    async def _serve_file(self, request: web.Request) -> web.Response:
        self._files[int(request.match_info["number"])].content = await request.read()
        return web.Response(text="OK")

    async def _serve_hook(self, request: web.Request) -> web.Response:
        hook, body = self.hooks[int(request.match_info["number"])], await request.json()
        if hook.uses_left <= 0:
            return web.Response(status=404, text="used_url")
        hook.uses_left -= 1
        if hook.clicked and body.get("replace_original", True):
            answer = self._update_post(hook.clicked, body)
        elif code := self._find_post_error(hook.channel, body):
            answer = _make_error(code)
        else:
            answer = self._add_post(
                hook.channel, body, None if body.get("response_type") == "in_channel" else hook.user
            )
        self._notify_waiters()
        return web.Response(status=400 if "error" in answer else 200, text=answer.get("error", "ok"))


def _make_error(code: str) -> Json:
    return {"ok": False, "error": code}
