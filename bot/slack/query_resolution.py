"""Resolves the world, outcome and molecules of a message. The user decides any ambiguity."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from bot.errors import USER_ERRORS, UserError
from bot.service.backends.base import ALL_OUTCOMES, Backend
from bot.service.name_resolver import AmbiguousNameError, Molecule, NameIndex
from bot.service.registry import PUBLIC_WORLD, World, normalise_name
from bot.slack.message_parser import (
    MoleculeMatches,
    ParsedMessage,
    find_mistyped_world,
    is_command_word,
    match_molecules,
)
from bot.slack.public_questions import is_public_available, is_public_thread
from bot.slack.request_context import RequestContext
from bot.slack.tokenizer import find_spans, is_stop_word, join_span, tokenize_text
from cards.formatting import format_list
from cards.render.slack import truncate_text
from cards.run_results import parse_question
from evidence.sources.settings import SourceSettings
from evidence.trait_names import find_trait
from ledger.runs import read_run
from ledger.thread_state import ThreadState

NO_WORLD_MESSAGE = (
    "No world is available in this conversation. "
    "The TargetCard operator can add one with `targetcard world new` or `targetcard world add`."
)
PUBLIC_HINT = " The public sources need none: ask `public PCSK9 coronary artery disease`."
OUTCOME_PREPOSITIONS = ("for", "on", "in", "against", "outcome", "cause", "causes")


class ChoiceRequiredError(UserError):
    """`options` maps each button label to the message that the button submits."""

    def __init__(self, question: str, options: dict[str, str]) -> None:
        super().__init__(question)
        self.options = options


class NotIndexedError(Exception):
    def __init__(self, world: World, outcome: str | None) -> None:
        super().__init__()
        self.world, self.outcome = world, outcome


@dataclass(frozen=True)
class ResolvedQuery:
    """`words` are unparsed tokens, `notes` state assumptions, and `run` is the thread's latest card."""

    world: World
    outcome: str | None
    words: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    run: str | None = None
    is_world_explicit: bool = True
    is_outcome_explicit: bool = False
    public_message: str | None = None
    """The same question for the public sources, if the card is to offer it."""

    def format_message(self, *words: str) -> str:
        return " ".join(filter(None, [self.world.name, *words, self.outcome]))


def resolve_query(context: RequestContext, parsed: ParsedMessage) -> ResolvedQuery:
    topic = context.load_topic()
    if not parsed.worlds and _is_about_public(context, parsed):
        topic = topic if topic and is_public_thread(context) else ThreadState(PUBLIC_WORLD.id)
        return ResolvedQuery(PUBLIC_WORLD, topic.outcome, parsed.words, run=topic.run)
    world, notes = _resolve_world(context, parsed, topic)
    if topic is None or topic.world != world.id:
        topic = ThreadState(world.id)
        context.save_topic(topic)
    backend = context.get_backend(world)
    outcomes = backend.list_outcomes()
    named_outcomes, words = _extract_outcomes(backend, parsed.words)
    if len(named_outcomes) > 1:
        options = {name: ResolvedQuery(world, name).format_message(*words) for name in named_outcomes}
        raise ChoiceRequiredError(
            f"Ask about one outcome at a time: {format_list(named_outcomes, 'or')}.", options
        )
    is_topic_outcome_valid = topic.outcome in (*outcomes, ALL_OUTCOMES)
    outcome = named_outcomes[0] if named_outcomes else topic.outcome if is_topic_outcome_valid else None
    if len(outcomes) > 1:
        outcome = outcome or outcomes[0]
        others = format_list([other for other in outcomes if other != outcome])
        notes.append(f"Outcome: {outcome} (also here: {others}).")
    run = topic.run if outcome == topic.outcome or not named_outcomes or len(outcomes) == 1 else None
    return ResolvedQuery(
        world,
        outcome if len(outcomes) > 1 else None,
        words,
        tuple(notes),
        run,
        bool(parsed.worlds),
        bool(named_outcomes),
    )


def _is_about_public(context: RequestContext, parsed: ParsedMessage) -> bool:
    """Whether a message that does not ask for a card, and so sends nothing, concerns the public sources."""
    is_named = PUBLIC_WORLD.name in context.request.text.lower().split()
    return is_public_thread(context) or (is_named and (parsed.intent == "top" or not context.load_topic()))


def _reject_other_public_names(context: RequestContext, query: ResolvedQuery) -> None:
    """A follow-up is answered from the thread's card, so it must name no other exposure or disease."""
    known = [PUBLIC_WORLD.name, query.outcome or ""]
    if query.run:
        question = parse_question(read_run(context.service.ledger, query.run))
        known += tokenize_text(f"{question.molecule} {question.outcome}")
    keys = set(map(normalise_name, known))
    words = [word for word in query.words if not (is_stop_word(word) or is_command_word(word))]
    if others := [word for word in words if normalise_name(word) not in keys]:
        SourceSettings.read_environment().require_enabled()
        text = truncate_text(" ".join(others), 80)
        raise ChoiceRequiredError(
            f"No card in this conversation covers {text!r}. Ask for its card first.",
            {f"Open {text}": " ".join([PUBLIC_WORLD.name, *others])},
        )


def _extract_outcomes(backend: Backend, words: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Return the outcomes that `words` name, and the other words.

    A trait such as LDL may be both an exposure and an outcome. Named first, it is the exposure.
    """
    spellings = backend.get_outcome_spellings()
    spans = find_spans(words, lambda text: normalise_name(text) in spellings)
    spans = [span for span in spans if not is_stop_word(join_span(words, span))] or spans[:1]
    if spans and backend.has_names:
        molecules = match_molecules(words, backend.get_name_index().find_molecules).matched
        is_only_candidate = all(span in spans for span in molecules)
        follows_preposition = spans[0].start > 0 and words[spans[0].start - 1].lower() in OUTCOME_PREPOSITIONS
        if spans[0] in molecules and is_only_candidate and not follows_preposition:
            spans = spans[1:]
    names = [name for span in spans for name in spellings[normalise_name(join_span(words, span))]]
    rest = tuple(word for index, word in enumerate(words) if not any(index in span for span in spans))
    return list(dict.fromkeys(names)), rest


def load_name_index(context: RequestContext, query: ResolvedQuery) -> NameIndex:
    """Raises `NotIndexedError`, so that no worker in the `cards` pool builds an index."""
    if query.world.design == "public" and query.run:
        question = parse_question(read_run(context.service.ledger, query.run))
        return NameIndex([Molecule(question.molecule, question.kind)], [], " on this card.")
    backend = context.get_backend(query.world)
    if not backend.is_built(query.outcome):
        raise NotIndexedError(query.world, query.outcome)
    return backend.get_name_index(query.outcome)


def resolve_molecules(
    context: RequestContext, query: ResolvedQuery, *, required: bool
) -> tuple[ResolvedQuery, list[str]]:
    """Return the molecule names in the query, as typed. If `required`, also try an ignored word."""
    if query.world.design == "public":
        _reject_other_public_names(context, query)
        return query, []
    names, words = load_name_index(context, query), query.words
    matches = match_molecules(words, names.find_molecules)
    unmatched_words = [words[span.start] for span in matches.unmatched] + matches.ignored
    if not query.is_world_explicit and find_mistyped_world(unmatched_words, context.list_world_names()):
        raise _make_world_error(context, words, unmatched_words)
    spans = [
        *matches.matched,
        *(span for span in matches.unmatched if not _is_outcome_like(words, span.start)),
    ]
    if required and not spans and matches.ignored and (query.is_world_explicit or len(words) == 1):
        index = words.index(matches.ignored[0])
        spans = [range(index, index + 1)]
    raw_names = {_resolve_span(names, query, span): join_span(words, span) for span in spans}
    if spans or not required:
        _reject_unknown_outcome(context, query, spans)
    if ignored := [word for word in matches.ignored if not is_command_word(word)]:
        ignored_text = truncate_text(" ".join(ignored), 80)
        query = replace(query, notes=(*query.notes, f'Ignored in the question: "{ignored_text}".'))
    return query, list(raw_names.values())


def _resolve_span(names: NameIndex, query: ResolvedQuery, span: range) -> str:
    before, after = query.words[: span.start], query.words[span.stop :]
    try:
        return names.resolve_name(join_span(query.words, span)).name
    except AmbiguousNameError as error:
        options = {name: query.format_message(*before, name, *after) for name in error.suggestions}
        raise ChoiceRequiredError(f"{query.world.name}: {error}", options) from error


def _resolve_world(
    context: RequestContext, parsed: ParsedMessage, topic: ThreadState | None
) -> tuple[World, list[str]]:
    """Return the world, and a note on how it was chosen if the message does not name it."""
    if len(parsed.worlds) > 1:
        raise UserError(f"Ask about one world at a time: {format_list(parsed.worlds, 'or')}.")
    if parsed.worlds:
        return context.authorise_world(parsed.worlds[0]), []
    world = context.authorise_world(topic.world) if topic else None
    if world is None or (_has_other_words(context, world, parsed.words) and parsed.intent == "card"):
        candidates = [other for other in context.list_worlds() if _has_pair(context, other, parsed.words)]
        if len(candidates) == 1:
            name = candidates[0].name
            return context.authorise_world(name), [f"Using {name}, the one world here that has both."]
        if candidates:
            options = {other.name: " ".join([other.name, *parsed.words]) for other in candidates}
            raise ChoiceRequiredError(
                f"Which world do you mean: {format_list(list(options), 'or')}?", options
            )
    if world is None:
        raise _make_world_error(context, parsed.words, parsed.words)
    return world, [f"Using {world.name}, from earlier in this conversation."]


def _match_words(
    context: RequestContext, world: World, words: Sequence[str]
) -> tuple[list[str], MoleculeMatches] | None:
    """Return the outcomes and molecules that `words` name in `world`, or None if it is not ready."""
    with suppress(*USER_ERRORS, OSError):
        if (backend := context.get_backend(world)).has_names:
            outcomes, rest = _extract_outcomes(backend, words)
            return outcomes, match_molecules(rest, backend.get_name_index().find_molecules)
    return None


def _has_pair(context: RequestContext, world: World, words: Sequence[str]) -> bool:
    match = _match_words(context, world, words)
    return match is not None and bool(match[0] and match[1].matched)


def _has_other_words(context: RequestContext, world: World, words: Sequence[str]) -> bool:
    match = _match_words(context, world, words)
    return match is not None and bool(match[1].unmatched or match[1].ignored)


def _make_world_error(context: RequestContext, words: Sequence[str], candidates: Sequence[str]) -> UserError:
    world_names = context.list_world_names()
    if not world_names:
        return UserError(NO_WORLD_MESSAGE + PUBLIC_HINT * is_public_available(context))
    question = f"Which world do you mean: {format_list(world_names, 'or')}?"
    if typo := find_mistyped_world(candidates, world_names):
        question = f"There is no world called {truncate_text(typo, 80)!r} here. {question}"
        words = [word for word in words if word != typo]
    elif sum(not is_stop_word(word) for word in words) > 1:
        question = f"That names no world that is registered here. {question}"
    return ChoiceRequiredError(question, {name: " ".join([name, *words]) for name in world_names})


def _is_outcome_like(words: Sequence[str], index: int) -> bool:
    follows_preposition = index > 0 and words[index - 1].lower() in (
        "for",
        "on",
        "outcome",
        "cause",
        "causes",
    )
    is_after_name = any(not is_stop_word(word) and not is_command_word(word) for word in words[:index])
    return (follows_preposition and is_after_name) or find_trait(words[index]) is not None


def _reject_unknown_outcome(context: RequestContext, query: ResolvedQuery, molecules: list[range]) -> None:
    """Reject words that may name a disease which is no outcome here, instead of using the default outcome.

    No list of diseases is complete, so every unknown word is rejected.
    """
    words = query.words
    unknown = [
        index
        for index, word in enumerate(words)
        if not (is_stop_word(word) or is_command_word(word) or any(index in span for span in molecules))
    ]
    if unknown:
        end = unknown[-1] + 1 + ([word.lower() for word in words[unknown[-1] + 1 :]][:1] == ["disease"])
        shown = [
            words[index] for index in range(unknown[0], end) if not any(index in span for span in molecules)
        ]
        rest = [word for index, word in enumerate(words) if index not in unknown]
        outcomes = context.get_backend(query.world).list_outcomes()
        raise ChoiceRequiredError(
            f"{query.world.name} has no outcome called {truncate_text(' '.join(shown), 80)!r}. "
            f"It has: {format_list(outcomes, max_items=40)}.",
            {name: replace(query, outcome=name).format_message(*rest) for name in outcomes},
        )
