"""Normalises a message, slash command or block action to a `Request`, which the queue stores as JSON."""

import re
from typing import Any, Literal

from pydantic import BaseModel, field_validator

from bot.service.registry import hash_value

SURROGATE = re.compile(r"[\ud800-\udfff]")


def hash_parts(*parts: object) -> str:
    return hash_value(repr(parts), 32)


class Request(BaseModel, frozen=True):
    """A stored format: a new field needs a default.

    `origin` is identical for every delivery and edit of one message. `action` is a Block Kit action id, and
    `text` is the message text or the action's value. `team` is the user's own workspace. `thread` receives
    the replies; None means the channel. A `private` request is visible only to its author.
    """

    kind: Literal["message", "command", "click"]
    origin: str
    user: str
    team: str | None
    channel: str
    thread: str | None = None
    private: bool = False
    action: str = ""
    text: str = ""
    ticked: tuple[str, ...] = ()
    response_url: str | None = None

    @field_validator("*", mode="before")
    @classmethod
    def replace_surrogates(cls, value: Any) -> Any:
        """JSON allows lone surrogates, which UTF-8 cannot encode. Each becomes U+FFFD."""
        if isinstance(value, tuple | list):
            return tuple(map(cls.replace_surrogates, value))
        return SURROGATE.sub("\N{REPLACEMENT CHARACTER}", value) if isinstance(value, str) else value

    @property
    def key(self) -> str:
        """Identical for a redelivery. An edit gets a new key; its replies are deduplicated by `origin`."""
        return hash_parts(self.origin, self.text)

    @property
    def is_direct(self) -> bool:
        return self.channel.startswith("D")


def parse_event(body: dict[str, Any]) -> Request | None:
    """Parse a new or edited mention or direct message. Return None for other events, such as deletions."""
    event = body["event"]
    message = event["message"] if event.get("subtype") == "message_changed" else event
    direct = event.get("channel_type") == "im"
    if event["type"] == "message" and (not direct or "bot_id" in message):
        return None
    if "user" not in message or message.get("subtype") not in (None, "file_share", "thread_broadcast"):
        return None
    return Request(
        kind="message",
        origin=f"{event['channel']} {message['ts']}",
        user=message["user"],
        team=message.get("user_team") or message.get("team") or body.get("team_id"),
        channel=event["channel"],
        thread=message.get("thread_ts") or (None if direct else message["ts"]),
        text=message.get("text") or "",
    )


def parse_command(body: dict[str, Any]) -> Request:
    return Request(
        kind="command",
        origin=hash_parts(body.get("trigger_id"), body["response_url"]),
        user=body["user_id"],
        team=body.get("team_id"),
        channel=body["channel_id"],
        private=True,
        text=f"{body['command'].lstrip('/')} {body.get('text') or ''}",
        response_url=body["response_url"],
    )


def parse_action(body: dict[str, Any]) -> Request:
    """Replies go to the thread of the clicked message. An ephemeral message cannot start a thread."""
    action, container = body["actions"][0], body.get("container", {})
    channel = body["channel"]["id"]
    thread = container.get("thread_ts") or body.get("message", {}).get("thread_ts")
    if not thread and not container.get("is_ephemeral") and not channel.startswith("D"):
        thread = container.get("message_ts")
    return Request(
        kind="click",
        origin=hash_parts(body.get("trigger_id"), action.get("action_ts"), body.get("response_url")),
        user=body["user"]["id"],
        team=body["user"].get("team_id") or body.get("team", {}).get("id"),
        channel=channel,
        thread=thread,
        private=bool(container.get("is_ephemeral")),
        action=action["action_id"].partition(":")[0],
        text=action.get("value") or action.get("block_id", ""),
        ticked=tuple(option["value"] for option in action.get("selected_options", ())),
        response_url=body.get("response_url"),
    )
