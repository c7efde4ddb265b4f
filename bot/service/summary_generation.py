"""Requests a summary paragraph for a finished card from the user's model, and records each attempt."""

from dataclasses import dataclass, field
from typing import Any

from pydantic_settings import BaseSettings

from bot.errors import UserError
from bot.service.context import ServiceContext
from bot.service.tool_calls import call_tool
from cards.build import build_card
from cards.model import Card
from evidence.results import Prose, ProseAttempt
from ledger.models import RunRecord
from ledger.runs import append_calls, read_run

OPENAI_URL = "https://api.openai.com/v1"
MAX_ATTEMPTS = 2
TIMEOUT_SECONDS = 120
MAX_TOKENS = 16_000
"""Far more than a paragraph needs, because reasoning tokens count against the same limit."""
MAX_REPLY_LENGTH = 4000
"""Characters of a reply that are checked and stored in the ledger."""
REFUSAL_CODES = ("content_filter", "refusal", "content_policy_violation", "invalid_prompt")
REFUSAL_MESSAGE = "The model's provider refused the request."


@dataclass(frozen=True)
class ModelSettings:
    """A server that implements OpenAI's Chat Completions API. A local server needs no `api_key`."""

    model: str
    api_key: str | None = field(default=None, repr=False)
    base_url: str | None = None


class _ModelEnvironment(BaseSettings, str_strip_whitespace=True):
    targetcard_model: str = ""
    openai_api_key: str = ""
    openai_base_url: str = ""


class ModelError(UserError):
    """The model returned no usable reply. The server's message is omitted, as it may contain the API key."""


class ModelRefusalError(ModelError):
    """The provider declined the request, or its content filter withheld the reply."""


def load_model_settings() -> ModelSettings | None:
    """Return None unless `TARGETCARD_MODEL` is set. An API key alone enables no request."""
    env = _ModelEnvironment()
    if not env.targetcard_model:
        return None
    return ModelSettings(env.targetcard_model, env.openai_api_key or None, env.openai_base_url or None)


def add_prose(context: ServiceContext, run: str, settings: ModelSettings) -> Card:
    """Return the card of `run` with a validated paragraph, or with the fallback line if there is none."""
    record = read_run(context.ledger, run)
    if any(call.tool == "prose" for call in record.calls):
        return build_card(record)
    entry = call_tool("prose", {"model": settings.model}, lambda: write_prose(record, settings))
    return build_card(append_calls(context.ledger, record.run.id, [entry]))


def write_prose(record: RunRecord, settings: ModelSettings) -> Prose:
    """Retry once, with the reasons, if no sentence passes. A `ModelError` is not retried."""
    from cards.prose.facts import SummaryContext
    from cards.prose.prompt import assemble_paragraph, build_reply_schema, write_prompt

    facts = SummaryContext.from_record(record)
    attempts: list[ProseAttempt] = []
    reasons: list[str] = []
    for _ in range(MAX_ATTEMPTS):
        prompt = write_prompt(facts, reasons)
        try:
            reply = request_completion(prompt, settings, build_reply_schema(facts))[:MAX_REPLY_LENGTH]
        except ModelError as error:
            attempts.append(ProseAttempt(prompt=prompt, reply=None, reasons=[str(error)]))
            is_refusal = isinstance(error, ModelRefusalError)
            return Prose(model=settings.model, attempts=attempts, text=None, is_refusal=is_refusal)
        sentences, reasons = assemble_paragraph(reply, facts)
        attempts.append(ProseAttempt(prompt=prompt, reply=reply, reasons=reasons))
        if any(sentence.is_model_written for sentence in sentences):
            text = " ".join(sentence.text for sentence in sentences)
            return Prose(model=settings.model, attempts=attempts, text=text, sentences=sentences)
    return Prose(model=settings.model, attempts=attempts, text=None)


def check_model(settings: ModelSettings) -> None:
    """Raise `ModelError` unless the model replies."""
    request_completion("Reply with the one word: ready", settings)


def request_completion(prompt: str, settings: ModelSettings, schema: dict[str, Any] | None = None) -> str:
    """Return the reply, without any reasoning. The caller must validate it, as a server may ignore `schema`.

    If the server rejects the request as invalid, it is sent once more without `schema` or a token limit.
    """
    import openai

    if settings.api_key is None and settings.base_url is None:
        raise ModelError("No key is set. Set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server.")
    key = settings.api_key or "none"
    url = settings.base_url or OPENAI_URL
    request: dict[str, Any] = {"model": settings.model, "messages": [{"role": "user", "content": prompt}]}
    options: dict[str, Any] = {"max_completion_tokens": MAX_TOKENS}
    if schema:
        json_schema = {"name": "reply", "strict": True, "schema": schema}
        options["response_format"] = {"type": "json_schema", "json_schema": json_schema}
    try:
        with openai.OpenAI(api_key=key, base_url=url, timeout=TIMEOUT_SECONDS, max_retries=0) as client:
            try:
                choice = client.chat.completions.create(**request, **options).choices[0]
            except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
                if error.code in REFUSAL_CODES:
                    raise ModelRefusalError(REFUSAL_MESSAGE) from error
                choice = client.chat.completions.create(**request).choices[0]
            reply = (choice.message.content or "").rpartition("</think>")[2].strip()
    except openai.APITimeoutError as error:
        raise ModelError(f"The model did not answer within {TIMEOUT_SECONDS} seconds.") from error
    except openai.APIConnectionError as error:
        raise ModelError("The model's server cannot be reached. Check OPENAI_BASE_URL.") from error
    except openai.APIStatusError as error:
        remedy = {401: "OPENAI_API_KEY", 403: "OPENAI_API_KEY", 429: "the account's quota"}
        check = remedy.get(error.status_code, "TARGETCARD_MODEL and OPENAI_BASE_URL")
        raise ModelError(f"The model's server answered {error.status_code}. Check {check}.") from error
    except (openai.OpenAIError, AttributeError, IndexError, TypeError, ValueError) as error:
        raise ModelError("The server's answer is not a chat completion. Check OPENAI_BASE_URL.") from error
    if choice.message.refusal or choice.finish_reason in REFUSAL_CODES:
        raise ModelRefusalError(REFUSAL_MESSAGE)
    if choice.finish_reason not in ("stop", None):
        raise ModelError("The model's reply was truncated.")
    if not reply:
        raise ModelError("The model's reply was empty.")
    return reply
