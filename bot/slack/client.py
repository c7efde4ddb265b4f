"""A Web API client for the workspace in which the app is installed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.client import HTTPException
from typing import Any
from urllib.error import URLError
from urllib.request import urlopen

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackRequestError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from bot.errors import UserError
from bot.slack.log_redaction import log
from bot.slack.settings import SlackSettings

TIMEOUT_SECONDS = 20
RATE_LIMIT_RETRIES = 30
INDETERMINATE_ERRORS = ("internal_error", "fatal_error", "request_timeout", "service_unavailable")
NON_MEMBER_FLAGS = ("is_restricted", "is_ultra_restricted", "is_stranger", "deleted")
CACHE_SECONDS = 300
"""The longest time for which a change to a user's role or a channel's sharing can go unnoticed."""


class SlackRejectedError(Exception):
    """Slack rejected the call, with no side effect. `code` is its error, such as `not_in_channel`."""

    def __init__(self, code: str) -> None:
        super().__init__(code)
        self.code = code


class SlackUnavailableError(Exception):
    """A retryable failure. If `uncertain`, the call may have taken effect."""

    def __init__(self, *, uncertain: bool) -> None:
        super().__init__()
        self.uncertain = uncertain


@contextmanager
def translate_slack_errors() -> Iterator[None]:
    """Convert SDK and network errors to `SlackRejectedError` or `SlackUnavailableError`."""
    try:
        yield
    except SlackApiError as error:
        status = getattr(error.response, "status_code", 500)
        code = str(error.response.get("error"))
        if status == 429:
            raise SlackUnavailableError(uncertain=False) from error
        if status >= 500 or code in INDETERMINATE_ERRORS:
            raise SlackUnavailableError(uncertain=True) from error
        raise SlackRejectedError("unknown_method" if status == 404 else code) from error
    except URLError as error:  # urllib wraps only errors raised before the request is sent
        raise SlackUnavailableError(uncertain=False) from error
    except (OSError, HTTPException, SlackRequestError) as error:
        raise SlackUnavailableError(uncertain=True) from error


@contextmanager
def translate_token_errors(variable: str) -> Iterator[None]:
    """Convert a failure of the first call with the token in `variable` to a user error."""
    try:
        with translate_slack_errors():
            yield
    except SlackRejectedError as error:
        raise UserError(
            f"Slack rejected {variable} ({error.code}). Copy it again from the app's page."
        ) from error
    except SlackUnavailableError as error:
        raise UserError(
            "Slack cannot be reached. Check the network, any proxy, and SLACK_API_URL."
        ) from error


class Workspace:
    """`client` retries after rate limits, and `no_retry_client` is for best-effort calls.

    Neither uses the SDK's retry on connection errors, which can post a message twice.
    """

    def __init__(self, settings: SlackSettings) -> None:
        token, url = settings.get_bot_token(), settings.get_api_url()
        retry_handler = RateLimitErrorRetryHandler(max_retry_count=RATE_LIMIT_RETRIES)
        self.client = WebClient(token, url, timeout=TIMEOUT_SECONDS, retry_handlers=[retry_handler])
        self.no_retry_client = WebClient(token, url, timeout=3, retry_handlers=[])
        with translate_token_errors("SLACK_BOT_TOKEN"):
            identity = self.client.auth_test()
        self.team: str = identity["team_id"]
        self.name: str = identity.get("team") or self.team
        headers = {name.lower(): value for name, value in identity.headers.items()}
        granted = headers.get("x-oauth-scopes")
        self.scopes = None if granted is None else {scope.strip() for scope in granted.split(",")}
        self._cache: dict[tuple[str | None, ...], tuple[float, bool]] = {}

    def get_channel_name(self, channel: str) -> str | None:
        return self._fetch_channel(channel).get("name")

    def is_external_channel(self, channel: str) -> bool:
        """Whether `channel` is shared with another organisation through Slack Connect. Cached."""
        return self._get_cached(
            ("channel", channel), lambda: bool(self._fetch_channel(channel).get("is_ext_shared"))
        )

    def is_full_member(self, user: str, team: str | None, *, refresh: bool = False) -> bool:
        """Whether `user` belongs to this workspace and is no guest. `team` is the request's team id.

        The result is cached, unless `refresh` is set.
        """
        key = ("user", user, team)
        if refresh:
            self._cache.pop(key, None)
        return self._get_cached(key, lambda: self._fetch_membership(user, team))

    def stage_file(self, content: bytes, filename: str, alt_text: str | None) -> str:
        """Upload `content` without sharing it, and return its file id."""
        with translate_slack_errors():
            ticket = self.client.files_getUploadURLExternal(
                filename=filename, length=len(content), alt_txt=alt_text
            )
            urlopen(ticket["upload_url"], content, TIMEOUT_SECONDS).close()
        return ticket["file_id"]

    def find_message(self, channel: str, thread: str | None, marker: str) -> str | None:
        """Return the timestamp of the message with a block id or file id of `marker`. Nothing is stored."""
        with translate_slack_errors():
            if thread:
                response = self.client.conversations_replies(channel=channel, ts=thread, limit=200)
                pages = [page["messages"] for page in response]
            else:
                pages = [self.client.conversations_history(channel=channel, limit=200)["messages"]]
        for message in (message for page in pages for message in page):
            block_ids = [block.get("block_id") for block in message.get("blocks") or ()]
            file_ids = [file.get("id") for file in message.get("files") or ()]
            if marker in block_ids or marker in file_ids:
                return message["ts"]
        return None

    def _get_cached(self, key: tuple[str | None, ...], fetch: Callable[[], bool]) -> bool:
        expiry, value = self._cache.get(key, (0, False))
        if time.monotonic() >= expiry:
            value = fetch()
            self._cache[key] = (time.monotonic() + CACHE_SECONDS, value)
        return value

    def _fetch_channel(self, channel: str) -> dict[str, Any]:
        try:
            with translate_slack_errors():
                return self.client.conversations_info(channel=channel).get("channel", {})
        except SlackRejectedError:
            return {}

    def _fetch_membership(self, user: str, team: str | None) -> bool:
        """On Enterprise Grid, `team_id` is any one of a user's workspaces, and `teams` lists them all."""
        try:
            with translate_slack_errors():
                profile: dict[str, Any] = self.client.users_info(user=user).get("user", {})
        except SlackRejectedError as error:
            if error.code == "unknown_method":  # an emulator, which has no guests
                return team == self.team
            log.warning("users.info failed for %s (%s), who is treated as a guest", user, error.code)
            return False
        teams = [profile.get("team_id") or team, *((profile.get("enterprise_user") or {}).get("teams") or ())]
        return self.team in teams and not any(profile.get(flag) for flag in NON_MEMBER_FLAGS)
