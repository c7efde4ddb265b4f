"""Sends each reply to a request once, however often the request is retried.

Slack has no idempotent post. A reply is therefore recorded as pending before it is sent, and carries its key
as a block id. After a crash or a connection error, the next attempt searches the thread for that id.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from slack_sdk.webhook import WebhookClient

from bot.errors import UserError
from bot.slack.client import (
    TIMEOUT_SECONDS,
    SlackRejectedError,
    SlackUnavailableError,
    Workspace,
    translate_slack_errors,
)
from bot.slack.requests import Request, hash_parts
from cards.render.slack import Message, make_notice, truncate_text
from ledger.database import Ledger
from ledger.request_queue import ReplyRecord, delete_reply, find_reply, save_reply

THREAD_ERRORS = (
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
    "cannot_reply_to_message",
    "thread_not_found",
)
"""The thread accepts no reply, but its channel may."""
CHANNEL_ACCESS_ERRORS = (
    *THREAD_ERRORS,
    "access_denied",
    "channel_not_found",
    "ekm_access_denied",
    "invalid_channel",
    "is_archived",
    "no_permission",
    "not_in_channel",
    "posting_to_channel_denied",
    "restricted_action",
    "restricted_action_read_only_channel",
    "restricted_action_thread_only_channel",
    "team_access_not_granted",
)
DELIVERY_UNKNOWN_MESSAGE = "My connection broke as I answered. If you see no answer here, please ask again."
INVITE_MESSAGE = (
    "I could not answer where you asked. Invite me to that channel or let me post there, and ask again."
)
MAX_ALT_TEXT_LENGTH = 1_000
UPLOAD_ATTEMPTS = 3
NO_PREVIEWS: dict[str, Any] = {"unfurl_links": False, "unfurl_media": False}
NO_MARKUP: dict[str, Any] = {"parse": "none", "mrkdwn": False}


@dataclass
class ReplySender:
    """A `step` identifies one of the replies to `origin`.

    If `is_channel_restricted`, reply content is never sent as a direct message.
    """

    workspace: Workspace
    ledger: Ledger
    request: Request
    origin: str
    thread: str | None
    is_channel_restricted: bool = False

    def find_step_reply(self, step: str) -> ReplyRecord | None:
        return find_reply(self.ledger, hash_parts(self.origin, step))

    def send_reply(self, message: Message, step: str | None = None) -> None:
        """Reply in the request's thread, or ephemerally if the request was private."""
        if self.request.private:
            self.post_ephemeral(message, step)
        else:
            self.post_message(message, step)

    def post_message(
        self,
        message: Message,
        step: str | None = None,
        run: str | None = None,
        *,
        redacted: str = INVITE_MESSAGE,
    ) -> ReplyRecord:
        """Post a reply that is visible to the whole conversation.

        `redacted` replaces `message` if that cannot be posted and must not be sent as a direct message.
        """
        key = hash_parts(self.origin, step or message.text)
        reply = find_reply(self.ledger, key)
        if reply and not reply.sent:
            reply = self._recover_reply(key, reply)
        if reply is None:
            save_reply(self.ledger, key, ReplyRecord(run=run))
            try:
                ts = self._deliver_message(_set_block_id(message, key), redacted)
                reply = ReplyRecord(sent=True, ts=ts, run=run)
            except (SlackRejectedError, SlackUnavailableError) as error:
                if not (isinstance(error, SlackUnavailableError) and error.uncertain):
                    delete_reply(self.ledger, key)
                raise
        save_reply(self.ledger, key, reply)
        return reply

    def post_ephemeral(self, message: Message, step: str | None = None) -> None:
        """Reply to the requester only, or in the thread if the request has no response URL."""
        key = hash_parts(self.request.origin, step or message.text)
        if self.request.response_url is None:
            self.post_message(message, step)
        elif find_reply(self.ledger, key) is None:
            if not self._post_to_response_url(message, response_type="ephemeral", replace_original=False):
                self._send_direct_message(message)
            save_reply(self.ledger, key, ReplyRecord(sent=True))

    def post_unrecorded(self, message: Message) -> None:
        """Reply without the ledger, on a best-effort basis and with no deduplication."""
        with suppress(SlackRejectedError, SlackUnavailableError):
            if not self._post_to_response_url(message, response_type="ephemeral", replace_original=False):
                self._deliver_message(message)

    def replace_original(self, message: Message) -> bool:
        """Replace the message that was clicked. Return False if its response URL has expired."""
        return self._post_to_response_url(message, replace_original=True)

    def update_message(self, ts: str, message: Message) -> None:
        """Update an earlier post, on a best-effort basis."""
        with suppress(SlackRejectedError, SlackUnavailableError), translate_slack_errors():
            self.workspace.no_retry_client.chat_update(
                channel=self.request.channel, ts=ts, **_make_payload(message), parse="none"
            )

    def upload_file(
        self, content: bytes, *, filename: str, title: str, comment: str, alt: str | None = None
    ) -> None:
        """Upload a file, and share it at most once.

        The file id is recorded before the call that shares it. Slack completes an id only once, so a retry
        reuses it. Attempts are limited because uploads use a different host, which a firewall may block.
        """
        key = hash_parts(self.origin, filename)
        alt_text = alt and truncate_text(alt, MAX_ALT_TEXT_LENGTH)

        def share_file(file_id: str, thread: str | None) -> None:
            with translate_slack_errors():
                self.workspace.client.files_completeUploadExternal(
                    files=[{"id": file_id, "title": title}],
                    channel_id=self.request.channel,
                    thread_ts=thread,
                    initial_comment=make_notice(comment).text,
                )

        def upload_to_thread(thread: str | None) -> None:
            file_id = self.workspace.stage_file(content, filename, alt_text)
            save_reply(self.ledger, key, ReplyRecord(ts=file_id))
            try:
                share_file(file_id, thread)
            except SlackRejectedError:
                delete_reply(self.ledger, key)
                raise

        for _ in range(UPLOAD_ATTEMPTS):
            with suppress(SlackUnavailableError):
                reply = find_reply(self.ledger, key)
                if reply is None:
                    self._try_thread_then_channel(upload_to_thread)
                elif not reply.sent:
                    self._recover_upload(str(reply.ts), share_file)
                save_reply(self.ledger, key, ReplyRecord(sent=True))
                return
        raise UserError(f"I could not upload {filename}: Slack's file service did not answer. Try again.")

    def _recover_upload(self, file_id: str, share_file: Callable[[str, str | None], None]) -> None:
        """Share `file_id` unless it is in the conversation. Sharing is asynchronous, so it may be pending."""
        with suppress(SlackRejectedError):
            if self._find_in_conversation(file_id):
                return
        try:
            share_file(file_id, self.thread)
        except SlackRejectedError:
            self.post_message(make_notice(DELIVERY_UNKNOWN_MESSAGE))

    def _recover_reply(self, key: str, pending: ReplyRecord) -> ReplyRecord | None:
        """Look up a pending reply in Slack. Return None if it was not delivered."""
        try:
            ts = self._find_in_conversation(key)
        except SlackRejectedError as error:
            if error.code in CHANNEL_ACCESS_ERRORS:
                return None
            ts = self._deliver_message(make_notice(DELIVERY_UNKNOWN_MESSAGE))
            return replace(pending, sent=True, ts=ts)
        return replace(pending, sent=True, ts=ts) if ts else None

    def _find_in_conversation(self, marker: str) -> str | None:
        """Search the thread, then the channel, which receives the replies that a thread rejects."""
        channel = self.request.channel
        ts = self.workspace.find_message(channel, self.thread, marker) if self.thread else None
        return ts or self.workspace.find_message(channel, None, marker)

    def _try_thread_then_channel[T](self, send: Callable[[str | None], T]) -> T:
        try:
            return send(self.thread)
        except SlackRejectedError as error:
            if self.thread is None or error.code not in THREAD_ERRORS:
                raise
        return send(None)

    def _deliver_message(self, message: Message, redacted: str = INVITE_MESSAGE) -> str | None:
        """Return the new message's timestamp, or None if it was sent by a fallback route."""
        try:
            return self._try_thread_then_channel(
                lambda thread: self._post_to_channel(self.request.channel, thread, message)
            )
        except SlackRejectedError as error:
            if error.code not in CHANNEL_ACCESS_ERRORS:
                raise
        if not self._post_to_response_url(message, response_type="in_channel", replace_original=False):
            self._send_direct_message(message, redacted)
        return None

    def _send_direct_message(self, message: Message, redacted: str = INVITE_MESSAGE) -> None:
        self._post_to_channel(
            self.request.user, None, make_notice(redacted) if self.is_channel_restricted else message
        )

    def _post_to_channel(self, channel: str, thread: str | None, message: Message) -> str:
        with translate_slack_errors():
            return self.workspace.client.chat_postMessage(
                channel=channel, thread_ts=thread, **_make_payload(message), **NO_PREVIEWS, **NO_MARKUP
            )["ts"]

    def _post_to_response_url(self, message: Message, **options: Any) -> bool:
        """A response URL needs no channel membership, and allows five uses in 30 minutes."""
        if self.request.response_url is None:
            return False
        if self.thread and not options["replace_original"]:
            options["thread_ts"] = self.thread
        retries = self.workspace.client.retry_handlers
        webhook = WebhookClient(self.request.response_url, timeout=TIMEOUT_SECONDS, retry_handlers=retries)
        with translate_slack_errors():
            return webhook.send_dict(_make_payload(message) | NO_PREVIEWS | options).status_code == 200


def _make_payload(message: Message) -> dict[str, Any]:
    return {"text": message.text, "blocks": message.blocks}


def _set_block_id(message: Message, key: str) -> Message:
    """Return `message` with `key` as the id of its first block that has none."""
    blocks = list(message.blocks)
    index = next(index for index, block in enumerate(blocks) if "block_id" not in block)
    blocks[index] = blocks[index] | {"block_id": key}
    return replace(message, blocks=blocks)
