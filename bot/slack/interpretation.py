"""Parses a message in the context of its thread: the world's names, and the card that it refers to."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bot.errors import USER_ERRORS, UserError
from bot.service.registry import PUBLIC_WORLD, normalise_name
from bot.slack.intents import FOLLOW_UP_INTENTS
from bot.slack.message_parser import INTENT_PREFIX, KnownNames, ParsedMessage, parse_message
from bot.slack.phrase_matcher import is_neutral, normalise_word
from bot.slack.public_questions import PublicQuestion, is_public_available, parse_public_question
from bot.slack.request_context import RequestContext
from bot.slack.tokenizer import is_stop_word, tokenize_text
from cards.run_results import parse_question
from evidence.results import Question
from evidence.trait_names import find_leading_trait
from ledger.runs import read_run

MOLECULE_INTENTS = ("card", "compare", "unclear", *FOLLOW_UP_INTENTS)
NAME_SUFFIXES = ("disease", "protein", "level", "levels")
"""Stop words that may end a name."""


def interpret_message(context: RequestContext) -> ParsedMessage:
    """Parse the request's text. The thread's card supplies the molecule or outcome that it leaves out."""
    topic, text = context.load_topic(), context.request.text
    question = parse_question(read_run(context.service.ledger, topic.run)) if topic and topic.run else None

    def load_names(named_worlds: tuple[str, ...]) -> KnownNames:
        world = named_worlds[0] if named_worlds else topic.world if topic else None
        return _load_known_names(context, world, question) if world else KnownNames()

    parsed = parse_message(text, context.list_world_names(), load_names, has_card=question is not None)
    if parsed.intent not in MOLECULE_INTENTS:
        return parsed
    if not parsed.worlds and not text.startswith(INTENT_PREFIX):
        public = parse_public_question(_join_without_trailing_filler(tokenize_text(text)))
        if (public.is_world_explicit or public.sections) and is_public_available(context):
            return ParsedMessage("card", (), parsed.words, text=_format_public_message(public, question))
        if parsed.intent == "card":
            parsed = replace(parsed, text=_join_without_trailing_filler(parsed.words))
        elif parsed.intent == "compare" and question and question.design == "public":
            return replace(parsed, intent="unclear", is_unsupported=True)
    return _complete_names(parsed, question) if question else parsed


def replace_request_text(context: RequestContext, text: str) -> RequestContext:
    """Return a context that replies to the same request, for a handler that reads the request's text."""
    return RequestContext(context.app, context.request.model_copy(update={"text": text}))


def _load_known_names(context: RequestContext, world: str, question: Question | None) -> KnownNames:
    """Return no names for a world that cannot be opened. Its handler reports the cause."""
    molecule, outcome = (question.molecule, question.outcome or "") if question else ("", "")
    molecule_key, outcome_key = normalise_name(molecule), normalise_name(outcome)
    if world == PUBLIC_WORLD.id and question:
        return KnownNames(
            lambda text: normalise_name(text) == molecule_key, {outcome_key}, {molecule_key, outcome_key}
        )
    with suppress(*USER_ERRORS, OSError):
        backend = context.get_backend(context.authorise_world(world))
        spellings = backend.get_outcome_spellings()
        card_keys = {molecule_key, *(key for key, names in spellings.items() if names == [outcome])}
        names = KnownNames(outcome_keys=spellings, card_keys=card_keys)
        return (
            replace(names, find_molecules=backend.get_name_index().find_molecules)
            if backend.has_names
            else names
        )
    return KnownNames()


def _complete_names(parsed: ParsedMessage, question: Question) -> ParsedMessage:
    """Add the names that the message leaves out. Another world is asked about the same outcome."""
    words = parsed.words
    needs_molecule = not parsed.molecule_count and (parsed.has_outcome or bool(parsed.worlds))
    if needs_molecule or (parsed.intent == "compare" and parsed.molecule_count == 1):
        words = (question.molecule, *words)
    if needs_molecule and not parsed.has_outcome and question.outcome and question.world not in parsed.worlds:
        trait = find_leading_trait(question.outcome)
        words += ("for", *(trait.label if trait else question.outcome).split())
    return replace(parsed, words=words)


def _format_public_message(public: PublicQuestion, question: Question | None) -> str:
    """A message with no names repeats the thread's `question`, with a standard name for its outcome."""
    has_names = not all(
        is_neutral(normalise_word(word)) and not word.isupper() for word in public.text.split()
    )
    if has_names or question is None:
        message = public.format_message()
        return message if public.is_world_explicit else message.removeprefix(PUBLIC_WORLD.name)
    if (trait := find_leading_trait(question.outcome or "")) is None:
        raise UserError(f"Name the disease for the public sources: `public {question.molecule} DISEASE`.")
    return public.format_message(f"{question.molecule} on {trait.label}")


def _join_without_trailing_filler(words: Sequence[str]) -> str:
    """Drop the stop words after the last name, as in "when you get a sec"."""
    end = 1 + max(
        (
            index
            for index, word in enumerate(words)
            if not is_stop_word(word) or (word.isupper() and word != "I")
        ),
        default=-1,
    )
    while end < len(words) and words[end].lower() in NAME_SUFFIXES:
        end += 1
    return " ".join(words[:end])
