"""Handles a message that the parser cannot assign to one intent, by asking the model or else the user."""

from dataclasses import replace
from functools import partial

from bot.errors import UserError
from bot.service.summary_generation import ModelSettings
from bot.slack.handlers.card import NO_MOLECULE
from bot.slack.handlers.follow_up import handle_follow_up, resolve_single_molecule
from bot.slack.intent_selection import select_intent
from bot.slack.intents import FOLLOW_UP_INTENTS, Intent
from bot.slack.message_parser import INTENT_PREFIX, ParsedMessage
from bot.slack.query_resolution import ChoiceRequiredError
from bot.slack.request_context import DeferredTask, RequestContext
from bot.slack.tokenizer import tokenize_text

DEFAULT_INTENTS: tuple[Intent, ...] = ("why", "evidence", "limitations", "next_step")
MAX_OPTION_COUNT = 5
COMMAND_OPTIONS: dict[Intent, tuple[str, str]] = {
    "top": ("Top hits", "top"),
    "worlds": ("Worlds", "worlds"),
    "budget": ("Budget", "budget"),
    "experiment": ("Quote an experiment", "experiment"),
    "help": ("Help", "help"),
}
"""The label and message of the button for each intent that is not a question about a card."""


def handle_unclear_message(context: RequestContext, parsed: ParsedMessage) -> DeferredTask | None:
    """The model is not asked about a message that has several intents, or one that no card answers."""
    topic = context.load_topic()
    if not (parsed.molecule_count or (topic and topic.run)):
        raise UserError(NO_MOLECULE)
    has_several_intents = len(set(parsed.candidates) - {"card"}) > 1
    if context.app.model and not (has_several_intents or parsed.is_unsupported):
        return DeferredTask(
            "model", context.ordering_key, partial(_ask_model, context, parsed, context.app.model)
        )
    raise _make_choice_error(context, parsed)


def _ask_model(context: RequestContext, parsed: ParsedMessage, model: ModelSettings) -> DeferredTask:
    intent = select_intent(" ".join(tokenize_text(context.request.text)), model)
    if intent is None:
        raise _make_choice_error(context, parsed)
    note = "The model chose this topic for your question."
    return context.defer_reply(handle_follow_up, context, replace(parsed, intent=intent), note)


def _make_choice_error(context: RequestContext, parsed: ParsedMessage) -> ChoiceRequiredError:
    query, raw_name = resolve_single_molecule(context, parsed)
    message, options = query.format_message(raw_name), {}
    for intent in (*parsed.candidates, *DEFAULT_INTENTS * (len(parsed.candidates) <= 1))[:MAX_OPTION_COUNT]:
        if intent in FOLLOW_UP_INTENTS:
            options[FOLLOW_UP_INTENTS[intent].label] = f"{INTENT_PREFIX}{intent} {message}"
        elif intent == "card":
            options[f"Open {raw_name}"] = message
        elif intent in COMMAND_OPTIONS:
            options.update([COMMAND_OPTIONS[intent]])
    if len(parsed.candidates) > 1 and not parsed.is_unsupported:
        return ChoiceRequiredError("That could be more than one question. Choose one:", options)
    return ChoiceRequiredError(
        "I cannot answer that from this card. These are the nearest that I can:", options
    )
