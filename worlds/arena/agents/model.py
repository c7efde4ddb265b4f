"""A model served by a Chat Completions API, as an agent."""

import os
import re
import time
from dataclasses import dataclass
from typing import Any

import openai

from worlds.arena.agents.runner import Seat
from worlds.arena.errors import AgentError, HostError

REPLY_TIMEOUT_SECONDS = 900
"""For one reply, including all of its retries."""
MAX_RETRIES = 4
MIN_RETRY_SECONDS = 0.5
RETRYABLE_STATUSES = (408, 409, 429)
CONTEXT_OVERFLOW_MESSAGE = re.compile(
    r"context[ _](?:length|window|size|limit)|(?:prompt|input) is too long|maximum (?:model|prompt) length"
    r"|input token count .* exceeds",
    re.IGNORECASE,
)
"""Providers also use status 400 for exhausted credit and safety blocks, so only the body shows the cause."""


@dataclass(frozen=True)
class ModelAgent:
    """Reads OPENAI_BASE_URL and OPENAI_API_KEY at run time, so no key is sent to cluster workers."""

    model: str
    reply_tokens: int = 16_000

    def __call__(self, seat: Seat) -> None:
        api_key, base_url = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
        if not api_key and not base_url:
            raise HostError("No model is set up. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server.")
        messages = [{"role": "user", "content": seat.brief}]
        with openai.OpenAI(api_key=api_key or "none", base_url=base_url or None, max_retries=0) as client:
            while not seat.done:
                reply = self._request_reply(client, messages, min(REPLY_TIMEOUT_SECONDS, seat.seconds_left))
                messages.append({"role": "assistant", "content": reply or "(empty)"})
                messages.append({"role": "user", "content": seat.step(reply)})

    def _request_reply(self, client: openai.OpenAI, messages: list[Any], timeout: float) -> str:
        """Raise HostError on a server failure, and AgentError if `messages` overflows the context."""
        try:
            completion = self._create_completion(client, messages, time.monotonic() + timeout)
            return completion.choices[0].message.content or ""
        except openai.APIStatusError as error:
            if _is_context_overflow(error) and len(messages) > 1:
                raise AgentError("The conversation exceeds the model's context window.") from error
            raise HostError(
                f"The model's server answered {error.status_code}. "
                "Check the model's name, --reply-tokens, OPENAI_BASE_URL, OPENAI_API_KEY, the credit "
                "and the provider's content policy."
            ) from error
        except openai.APIConnectionError as error:
            raise HostError("The model's server did not answer. Check OPENAI_BASE_URL.") from error
        except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
            raise HostError("The server's answer is not a chat completion. Check OPENAI_BASE_URL.") from error

    def _create_completion(self, client: openai.OpenAI, messages: list[Any], deadline: float) -> Any:
        """Retry until the monotonic time `deadline`. The SDK's own retries would each get a whole timeout."""
        retry_count = 0
        while True:
            try:
                return client.chat.completions.create(
                    model=self.model,
                    messages=messages,
                    max_completion_tokens=self.reply_tokens,
                    timeout=max(deadline - time.monotonic(), 0.001),
                )
            except (openai.APIConnectionError, openai.APIStatusError) as error:
                delay = _get_retry_delay(error, retry_count)
                if delay is None or retry_count == MAX_RETRIES or time.monotonic() + delay >= deadline:
                    raise
            time.sleep(delay)
            retry_count += 1


def _is_context_overflow(error: openai.APIStatusError) -> bool:
    return error.status_code == 413 or (
        error.status_code in (400, 422) and bool(CONTEXT_OVERFLOW_MESSAGE.search(error.response.text))
    )


def _get_retry_delay(error: openai.APIError, retry_count: int) -> float | None:
    """Return the seconds to wait before the next attempt, or None if `error` is not transient."""
    backoff = MIN_RETRY_SECONDS * 2**retry_count
    if not isinstance(error, openai.APIStatusError):
        return backoff
    if error.status_code < 500 and error.status_code not in RETRYABLE_STATUSES:
        return None
    retry_after = error.response.headers.get("retry-after", "")
    return max(backoff, int(retry_after)) if retry_after.isdecimal() else backoff
