"""Parses a message into an intent, world names and the words that may be names. All functions are pure."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from rapidfuzz.distance import OSA

from bot.errors import UserError
from bot.service.registry import normalise_name
from bot.slack import lexicon
from bot.slack.intents import FOLLOW_UP_INTENTS, Intent
from bot.slack.phrase_matcher import (
    MOLECULE_TOKEN,
    OUTCOME_TOKEN,
    PhraseMatch,
    find_phrases,
    get_intent_stems,
    is_neutral,
    match_phrases,
    normalise_word,
)
from bot.slack.tokenizer import find_spans, is_identifier, is_stop_word, join_span, tokenize_clauses
from evidence.results import ExperimentKind
from evidence.trait_names import find_leading_trait

MAX_MESSAGE_LENGTH = 2_000
INTENT_PREFIX = "intent:"
"""A button names its intent with this prefix, so that its other words are all read as names."""
KIND_PATTERNS: dict[ExperimentKind, str] = {
    "knockdown": r"knock\S*|kd",
    "cell_perturbation": r"cells?|\S*perturb\S*",
}
OUTCOME_MARKERS = ("for", "on", "against", "outcome", "cause", "causes", "affect", "affects")
NAME_MARKERS = (*OUTCOME_MARKERS, "about", "and", "try", "now", "vs", "versus", "with", "in", "check", "run")
"""Unknown words that follow one of these are resolved as a name."""
QUALIFIER_MARKERS = ("in", "among", "about", "by", "of", "with", "only", "just", "mean")
"""Unknown words that follow one of these may restrict the question, so they are never ignored."""
TRAIT_NAME_INTENTS = ("survival", "sensitivity", "safety", "drugs", "unclear")
"""Their words also occur in the names of traits, such as insulin sensitivity."""
FALLBACK_TIER = len(lexicon.PHRASE_TIERS) - 1


@dataclass(frozen=True)
class ParsedMessage:
    """`worlds` are the registered names in the message, and `words` are the tokens left to resolve.

    `candidates` are the intents nearest to an `unclear` message, and `figure` is the key of a named figure.
    `is_unsupported` means that it asks about a subject that no card covers, such as tissue expression.
    `text`, if set, replaces the request's text for a handler that reads it.
    """

    intent: Intent
    worlds: tuple[str, ...]
    words: tuple[str, ...]
    candidates: tuple[Intent, ...] = ()
    figure: str | None = None
    molecule_count: int = 0
    has_outcome: bool = False
    is_unsupported: bool = False
    text: str | None = None


@dataclass(frozen=True)
class MoleculeMatches:
    """Word spans that name a molecule, spans that look like unknown names, and the remaining words."""

    matched: list[range]
    unmatched: list[range]
    ignored: list[str]


@dataclass(frozen=True)
class KnownNames:
    """The names of the world that a message concerns. `card_keys` are the names on the thread's card.

    Keys are normalised.
    """

    find_molecules: Callable[[str], object] = lambda _: None
    outcome_keys: Collection[str] = ()
    card_keys: Collection[str] = ()


@dataclass
class _Tokens:
    """The words of a message. The other fields hold indexes into `words`."""

    words: list[str]
    clauses: list[range]
    worlds: set[int]
    molecule_spans: list[range] = field(default_factory=list)
    outcomes: set[int] = field(default_factory=set)

    @property
    def molecules(self) -> set[int]:
        return {index for span in self.molecule_spans for index in span}

    def get_stems(self, indexes: Collection[int]) -> dict[int, tuple[str, ...]]:
        names = dict.fromkeys(self.outcomes, (OUTCOME_TOKEN,)) | dict.fromkeys(
            self.molecules, (MOLECULE_TOKEN,)
        )
        return {
            index: names.get(index) or normalise_word(self.words[index])
            for index in indexes
            if index not in self.worlds
        }

    def match_clauses(self) -> list[list[PhraseMatch]]:
        return [match_phrases(self.get_stems(clause)) for clause in self.clauses]

    def get_previous_word(self, index: int) -> str:
        """Return the word before `index` in lower case, skipping articles."""
        words = (word.lower() for word in reversed(self.words[:index]))
        return next((word for word in words if word not in ("the", "a", "an")), "")

    def is_question(self, clause: range) -> bool:
        return any(self.words[index].lower() in lexicon.QUESTION_WORDS for index in clause[:2])


def parse_message(
    text: str,
    worlds: Sequence[str],
    load_names: Callable[[tuple[str, ...]], KnownNames] = lambda _: KnownNames(),
    *,
    has_card: bool = False,
) -> ParsedMessage:
    """`load_names` receives the worlds that `text` names. `has_card` is whether the thread has a card."""
    if len(text) > MAX_MESSAGE_LENGTH:
        raise UserError(
            f"That message is over {MAX_MESSAGE_LENGTH:,} characters. A world and a protein are enough."
        )
    tokens, named_worlds = _tokenize_message(text, worlds)
    words = [word for index, word in enumerate(tokens.words) if index not in tokens.worlds]
    for key in FOLLOW_UP_INTENTS:
        if words[:1] == [INTENT_PREFIX + key]:
            return ParsedMessage(key, named_worlds, tuple(words[1:]), molecule_count=1, has_outcome=True)
    if not tokens.words:
        return ParsedMessage("help", (), ())
    known = load_names(named_worlds)
    is_ambiguous = _mark_names(tokens, known, is_follow_up=has_card and not named_worlds)
    matches = tokens.match_clauses()
    figure, figure_indexes = _find_figure(tokens, matches)
    unknown = _find_unknown_words(tokens, matches) - figure_indexes
    names, unread = _split_unknown_words(tokens, matches, unknown, has_card)
    matches = [[match for match in clause if not match.indexes <= names] for clause in matches]
    has_names = bool(names or tokens.molecules or tokens.outcomes or named_worlds)
    has_new_names = bool(names or named_worlds) or _has_new_names(tokens, known)
    intents = _rank_intents(tokens, matches, has_new_names)
    if has_names and not intents and not _count_content_words(tokens, matches):
        intents = ["card"]
    molecule_count = len(tokens.molecule_spans) + sum(_is_molecule_like(tokens, index) for index in names)
    if molecule_count and has_new_names and _is_comparison(tokens, matches):
        intents = ["compare"]
    elif molecule_count and has_new_names and set(intents) <= {"worlds", "top", "study", "help"}:
        intents = ["card"]

    is_clear = (
        len(intents) == 1 and not is_ambiguous and _explains_message(intents[0], tokens, matches, unread)
    )
    intent: Intent = intents[0] if is_clear else "unclear"
    if any(match.intent == "participant_data" for clause in matches for match in clause):
        intent = "participant_data"
    phrase_indexes = {index for clause in matches for match in clause for index in match.indexes}
    kept = [
        word
        for index, word in enumerate(tokens.words)
        if index in names | tokens.molecules | tokens.outcomes
        or (
            has_names
            and is_stop_word(word)
            and index not in tokens.worlds | figure_indexes
            and (index not in phrase_indexes or intent in ("card", "compare"))
        )
        or (intent in ("experiment", "top") and is_command_word(word) and index not in tokens.worlds)
    ]
    kept = ["experiment"] * (intent == "experiment") + kept
    candidates: tuple[Intent, ...] = tuple(key for key in intents if key != "unclear")
    if is_ambiguous or (molecule_count and has_new_names):
        candidates = (*candidates, "card")
    return ParsedMessage(
        intent,
        named_worlds,
        tuple(kept),
        candidates if intent == "unclear" else (),
        figure,
        molecule_count,
        bool(tokens.outcomes) or any(not _is_molecule_like(tokens, index) for index in names),
        "unclear" in intents,
    )


def _tokenize_message(text: str, worlds: Sequence[str]) -> tuple[_Tokens, tuple[str, ...]]:
    """Also return the `worlds` that `text` names. One that is a stop word matches only if no other does."""
    words, clauses = list[str](), list[range]()
    for clause in tokenize_clauses(text):
        clauses.append(range(len(words), len(words) + len(clause)))
        words += clause
    by_key = {normalise_name(name): name for name in worlds}
    spans = find_spans(words, lambda text: normalise_name(text) in by_key)
    spans = [span for span in spans if not is_stop_word(join_span(words, span))] or spans[:1]
    names = tuple(dict.fromkeys(by_key[normalise_name(join_span(words, span))] for span in spans))
    return _Tokens(words, clauses, {index for span in spans for index in span}), names


def _mark_names(tokens: _Tokens, known: KnownNames, *, is_follow_up: bool) -> bool:
    """Record the molecules and outcomes in `tokens`. Return True if one may equally be a topic word.

    A gene such as HR or an outcome such as survival is a name where the message needs one.
    """
    words = tokens.words
    phrase_indexes = {
        index for clause in tokens.match_clauses() for match in clause for index in match.indexes
    }

    def is_vocabulary(span: range) -> bool:
        return all(index in phrase_indexes or is_neutral(normalise_word(words[index])) for index in span)

    outcomes = find_spans(words, lambda text: normalise_name(text) in known.outcome_keys)
    has_plain_outcome = not all(map(is_vocabulary, outcomes))
    for span in outcomes:
        is_marked = tokens.get_previous_word(span.start) in ("for", "against", "outcome")
        if not is_vocabulary(span) or (not has_plain_outcome and (is_marked or not is_follow_up)):
            tokens.outcomes.update(span)
    molecules = [
        span
        for span in match_molecules(words, known.find_molecules).matched
        if span.start not in tokens.worlds
    ]
    if is_follow_up and len(outcomes) == 1 and tokens.get_previous_word(outcomes[0].start):
        molecules = [span for span in molecules if span != outcomes[0]]
    plain = [span for span in molecules if not is_vocabulary(span)]
    if not plain and not is_follow_up:
        plain = sorted(molecules, key=lambda span: not join_span(words, span).isupper())[:1]
    upper_case = [span for span in molecules if span not in plain and join_span(words, span).isupper()]
    ambiguous = [span for span in upper_case if span.start in phrase_indexes]
    if not " ".join(words).isupper() or len(words) == 1:
        plain += [span for span in upper_case if span not in ambiguous or not plain]
    tokens.molecule_spans = plain
    return is_follow_up and any(span in plain for span in ambiguous)


def _find_figure(tokens: _Tokens, matches: list[list[PhraseMatch]]) -> tuple[str | None, frozenset[int]]:
    """Return the key of the figure that the message names, if it asks for one, and the words that name it."""
    if any(match.intent == "figure" for clause in matches for match in clause):
        stems = tokens.get_stems(range(len(tokens.words)))
        for key, phrases in lexicon.FIGURE_PHRASES.items():
            if indexes := frozenset[int]().union(*find_phrases(phrases, stems)):
                return key, indexes
    return None, frozenset()


def _find_unknown_words(tokens: _Tokens, matches: list[list[PhraseMatch]]) -> set[int]:
    """A word from any phrase of an intent that the message matches is known."""
    known = {index for clause in matches for match in clause for index in match.indexes}
    intents = {match.intent for clause in matches for match in clause if match.tier < FALLBACK_TIER}
    intent_stems = frozenset[str]().union(*map(get_intent_stems, intents - {"unclear"}))
    return {
        index
        for index, stems in tokens.get_stems(range(len(tokens.words))).items()
        if index not in known
        and stems not in ((MOLECULE_TOKEN,), (OUTCOME_TOKEN,))
        and (
            _is_symbol(tokens, index) or not is_neutral([stem for stem in stems if stem not in intent_stems])
        )
        and not is_command_word(tokens.words[index])
    }


def _is_symbol(tokens: _Tokens, index: int) -> bool:
    """Return True for a word such as REST or SET in a message that is not all in upper case."""
    return (
        is_identifier(tokens.words[index])
        and len(tokens.words[index]) > 2
        and not " ".join(tokens.words).isupper()
    )


def _split_unknown_words(
    tokens: _Tokens, matches: list[list[PhraseMatch]], unknown: set[int], has_card: bool
) -> tuple[set[int], set[int]]:
    """Return the indexes of the words that may be a name, and of those that make the message unclear.

    The rest of `unknown` are in a statement beside the question, and are ignored.
    """
    names, unread = set[int](), set[int]()
    has_topic = any(
        match.tier < FALLBACK_TIER or match.intent == "why" for clause in matches for match in clause
    )
    for clause, clause_matches in zip(tokens.clauses, matches, strict=True):
        separators = tokens.worlds | tokens.molecules | tokens.outcomes
        separators |= {
            index
            for match in clause_matches
            for index in match.indexes
            if match.intent not in TRAIT_NAME_INTENTS or len(match.indexes) > 1
        }
        separators |= {
            index for index in clause if is_stop_word(tokens.words[index]) and index not in unknown
        }
        symbols = {index for index in clause if index in unknown and is_identifier(tokens.words[index])}
        names |= symbols
        is_statement = not (clause_matches or tokens.is_question(clause) or len(clause) < 3)
        for is_separator, group in groupby(clause, (separators | symbols).__contains__):
            run = list(group)
            is_object = not has_topic and tokens.words[max(run[0] - 1, 0)].lower() in (
                "for",
                "cause",
                "causes",
            )
            if is_separator or (unknown.isdisjoint(run) and not is_object):
                continue
            markers = OUTCOME_MARKERS if has_topic or clause_matches else NAME_MARKERS
            is_marked = tokens.get_previous_word(run[0]) in markers
            is_trait = any(find_leading_trait(" ".join(tokens.words[index:])) for index in run)
            is_whole_message = not has_topic and (run[0] == 0 or run[0] - 1 in symbols | tokens.molecules)
            if is_marked or is_trait or is_whole_message or not has_card:
                names.update(run)
            elif not (has_topic and is_statement) or _is_qualifier(tokens, run[0]):
                unread.update(unknown.intersection(run))
    return names, unread


def _is_qualifier(tokens: _Tokens, index: int) -> bool:
    return any(word.lower() in QUALIFIER_MARKERS for word in tokens.words[max(index - 3, 0) : index])


def _has_new_names(tokens: _Tokens, known: KnownNames) -> bool:
    """Return True if the message names a molecule or an outcome that is not on the thread's card."""
    spans = find_spans(tokens.words, lambda text: normalise_name(text) in known.card_keys)
    return bool((tokens.molecules | tokens.outcomes).difference(*spans))


def _count_content_words(tokens: _Tokens, matches: list[list[PhraseMatch]]) -> int:
    """Count the words that are not stop words, names or part of a phrase."""
    excluded = tokens.worlds | tokens.molecules | tokens.outcomes
    excluded = excluded.union(*(match.indexes for clause in matches for match in clause))
    return sum(index not in excluded and not is_stop_word(word) for index, word in enumerate(tokens.words))


def _explains_message(
    intent: Intent, tokens: _Tokens, matches: list[list[PhraseMatch]], unread: set[int]
) -> bool:
    """Return True if too few words are left beside the phrase of `intent` to make it another question."""
    tier = min((match.tier for clause in matches for match in clause if match.intent == intent), default=None)
    if tier is None or intent == "compare":
        return not unread
    max_unknown_count = lexicon.MAX_UNKNOWN_WORDS.get(intent, 0) if tier == 0 else 0
    return (
        len(unread) <= max_unknown_count
        and not any(_is_qualifier(tokens, index) for index in unread)
        and _count_content_words(tokens, matches) <= lexicon.MAX_CONTENT_WORDS_BY_TIER[tier]
    )


def _is_molecule_like(tokens: _Tokens, index: int) -> bool:
    word, previous = tokens.words[index], tokens.get_previous_word(index)
    if previous in ("vs", "versus"):
        return True
    return (
        is_identifier(word)
        and not find_leading_trait(word)
        and previous not in ("cause", "causes", "outcome")
    )


def _is_comparison(tokens: _Tokens, matches: list[list[PhraseMatch]]) -> bool:
    """Return True for a comparative phrase, or for a form such as "does it share a variant with NAME"."""
    has_pronoun = any(word.lower() in ("it", "this", "that") for word in tokens.words)
    return any(match.intent == "compare" for clause in matches for match in clause) or (
        has_pronoun
        and any(
            tokens.get_previous_word(index) in ("than", "against", "as")
            or (tokens.get_previous_word(index) == "with" and any(matches))
            for index in tokens.molecules
        )
    )


def _is_conjunct(tokens: _Tokens, match: PhraseMatch) -> bool:
    """Return True if `match` is next to "and", as the first topic is in "SNPs and sample size"."""
    neighbours = (tokens.get_previous_word(min(match.indexes)), *tokens.words[max(match.indexes) + 1 :][:1])
    return match.intent != "biases" and "and" in neighbours


def _rank_intents(tokens: _Tokens, matches: list[list[PhraseMatch]], has_names: bool) -> list[Intent]:
    """Return the intents that fit the message best. More than one means that they fit equally."""
    matches = [[match for match in clause if match.intent != "compare"] for clause in matches]
    best_tier = min((match.tier for clause in matches for match in clause), default=FALLBACK_TIER)
    found: list[Intent] = []
    for clause, clause_matches in zip(tokens.clauses, matches, strict=True):
        tier = min((match.tier for match in clause_matches), default=FALLBACK_TIER)
        if tier == best_tier or (tier < FALLBACK_TIER and tokens.is_question(clause)):
            found += [
                match.intent
                for match in clause_matches
                if match.tier == tier or (match.tier < FALLBACK_TIER and _is_conjunct(tokens, match))
            ]
    if best_tier == FALLBACK_TIER:
        found = [intent for intent in lexicon.FALLBACK_PHRASES if intent in found][:1]
        return ["card"] if has_names and found not in (["why"], ["top"]) else found
    if len(lexicon.BIAS_INTENTS.intersection(found)) > 1 and set(found) != {"ancestry", "confounding"}:
        found.append("biases")
    elif lexicon.BIAS_INTENTS.intersection(found):
        found = [intent for intent in found if intent != "biases"]
    subsumed = {other for intent in found for other in lexicon.SUBSUMED_INTENTS.get(intent, ())}
    return [intent for intent in dict.fromkeys(found) if intent not in subsumed]


def match_molecules(words: Sequence[str], find: Callable[[str], object]) -> MoleculeMatches:
    """A gene symbol that is also a stop word (WAS, IMPACT) matches only in upper case or on its own."""

    def is_molecule(text: str) -> bool:
        is_filler = all(map(is_stop_word, text.split())) and not text.isupper() and len(words) > 1
        return not is_filler and bool(find(text))

    matched = find_spans(words, is_molecule)
    remaining = [
        index
        for index, word in enumerate(words)
        if not is_stop_word(word) and not any(index in span for span in matched)
    ]
    vs_operands = {
        index + offset
        for index, word in enumerate(words)
        if word.lower() in ("vs", "versus")
        for offset in (-1, 1)
    }
    unmatched = [index for index in remaining if is_identifier(words[index]) or index in vs_operands]
    return MoleculeMatches(
        matched,
        [range(index, index + 1) for index in unmatched],
        [words[index] for index in remaining if index not in unmatched],
    )


def is_command_word(word: str) -> bool:
    """Return True for an amount or a kind of experiment, the only command words that parsing leaves."""
    patterns = (*KIND_PATTERNS.values(), r"\$?[\d.]+[km%]?|usd|dollars")
    return any(_matches_pattern([word], pattern) for pattern in patterns)


def match_experiment_kind(words: Sequence[str]) -> ExperimentKind | None:
    """Return None unless `words` name exactly one kind."""
    kinds = [kind for kind, pattern in KIND_PATTERNS.items() if _matches_pattern(words, pattern)]
    return kinds[0] if len(kinds) == 1 else None


def find_mistyped_world(words: Sequence[str], worlds: Sequence[str]) -> str | None:
    """Return the first word within edit distance 1 of a world name, or differing only in its number."""
    keys = [normalise_name(world) for world in worlds]
    stems = {key.partition("#")[0] for key in keys}
    for word in words:
        key = normalise_name(word)
        is_close = key.partition("#")[0] in stems or any(OSA.distance(key, other) <= 1 for other in keys)
        if is_close and not is_stop_word(word):
            return word
    return None


def _matches_pattern(words: Sequence[str], pattern: str) -> bool:
    return re.search(rf"(?<!\S)(?:{pattern})(?!\S)", " ".join(words).lower()) is not None
