"""Finds the lexicon's phrases in a clause, allowing for inflection, American spelling and typing errors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from bot.slack import lexicon
from bot.slack.intents import Intent
from bot.slack.tokenizer import STOP_WORDS, is_identifier
from evidence.trait_names import find_leading_trait

MOLECULE_TOKEN, OUTCOME_TOKEN = "@", "&"
SUFFIX = re.compile(r"(?<=[a-z]{3})(?:ation|ing|ed|ly|e|s)+$")
NUMBER = re.compile(r"[$+]?[\d.]+(?:[km%x]|e|st|nd|th)?")
UNSTEMMED_WORDS = frozenset(["ids", "hits", "worlds", "drivers", "others", "note"])
"""Their stems would match a word with another meaning."""
MIN_LENGTH_FOR_ONE_EDIT, MIN_LENGTH_FOR_TWO_EDITS = 5, 9


@dataclass(frozen=True)
class PhraseMatch:
    """`tier` indexes `PHRASE_TIERS`, and `indexes` are those of the matched words."""

    intent: Intent
    tier: int
    indexes: frozenset[int]


def stem_word(word: str) -> str:
    word = word.replace("iz", "is")
    for spelling, replacement in lexicon.SPELLINGS.items():
        word = word.replace(spelling, replacement)
    return word if word in UNSTEMMED_WORDS else SUFFIX.sub("", word)


@lru_cache(maxsize=4096)
def normalise_word(word: str) -> tuple[str, ...]:
    """Return the stem of each part of `word`, replacing a mistyped one with the nearest in the lexicon."""
    parts = re.findall(r"[$+]?\d[\d.]*[a-z%]*|[^\W_]+", word.lower().replace("'", ""))
    is_name = is_identifier(word) or find_leading_trait(word) is not None
    return tuple(stem_word(part if is_name else _correct_spelling(part)) for part in parts)


def is_neutral(stems: Sequence[str]) -> bool:
    return all(stem in _get_neutral_stems() or NUMBER.fullmatch(stem) for stem in stems)


@cache
def get_intent_stems(intent: Intent) -> frozenset[str]:
    """Return the stem of every word in the phrases of `intent`."""
    phrases = " ".join(tier.get(intent, "") for tier in lexicon.PHRASE_TIERS)
    return frozenset(map(stem_word, re.findall(r"[a-z]+", phrases)))


def match_phrases(stems_by_index: dict[int, tuple[str, ...]]) -> list[PhraseMatch]:
    """Return the phrases in one clause, except those that are part of a longer one of no lower tier."""
    matches = [
        PhraseMatch(intent, tier, indexes)
        for tier, phrases_by_intent in enumerate(lexicon.PHRASE_TIERS)
        for intent, phrases in phrases_by_intent.items()
        for indexes in find_phrases(phrases, stems_by_index)
    ]
    return [
        match
        for match in matches
        if not any(match.indexes < other.indexes and other.tier <= match.tier for other in matches)
    ]


def find_phrases(phrases: str, stems_by_index: dict[int, tuple[str, ...]]) -> Iterator[frozenset[int]]:
    """Yield the word indexes of each occurrence of `phrases`, without names and the words in a `~` gap."""
    tokens = [(index, stem) for index, stems in stems_by_index.items() for stem in stems]
    text = " ".join(stem for _, stem in tokens)
    for pattern in _compile_phrases(phrases):
        for match in pattern.finditer(text):
            positions = {
                text.count(" ", 0, offset)
                for offset in range(*match.span())
                if text[offset] not in (" ", MOLECULE_TOKEN, OUTCOME_TOKEN)
                and not any(start <= offset < end for start, end in match.regs[1:])
            }
            yield frozenset(tokens[position][0] for position in positions)


@cache
def _compile_phrases(phrases: str) -> list[re.Pattern[str]]:
    """The only capturing groups are the gaps."""
    patterns = []
    for phrase in phrases.split(","):
        pattern = re.sub(r"[a-z]+", lambda word: stem_word(word[0]), " ".join(phrase.split()))
        pattern = re.sub(r"\((?!\?)", "(?:", pattern).replace(" ~", r"((?: \S+){0,3}?)").replace("#", r"\d+")
        patterns.append(re.compile(rf"(?<!\S){pattern}(?!\S)"))
    return patterns


@cache
def _get_neutral_stems() -> frozenset[str]:
    words = (*STOP_WORDS, *lexicon.NEUTRAL_WORDS, *lexicon.QUESTION_WORDS)
    return frozenset(stem_word(word.replace("'", "")) for word in words)


@cache
def _get_vocabulary() -> dict[str, str]:
    """Map each word of the lexicon to its stem. Phrase words come first, and so win a tie."""
    phrases = " ".join(phrases for tier in lexicon.PHRASE_TIERS for phrases in tier.values())
    words = (*re.findall(r"[a-z]+", phrases), *sorted(STOP_WORDS), *lexicon.NEUTRAL_WORDS)
    return {word: stem_word(word) for word in words}


def _correct_spelling(word: str) -> str:
    """A short word is corrected only by a transposition: one substitution often gives another real word."""
    vocabulary = _get_vocabulary()
    if not word.isalpha() or stem_word(word) in vocabulary.values() or is_neutral([stem_word(word)]):
        return word
    max_distance = 2 if len(word) >= MIN_LENGTH_FOR_TWO_EDITS else 1
    for spelling in dict.fromkeys([word, word.removesuffix("s"), word.removesuffix("ing")]):
        candidates = process.extract(
            spelling, list(vocabulary), scorer=OSA.distance, score_cutoff=max_distance
        )
        for candidate, _, _ in candidates:
            is_transposition = sorted(candidate) == sorted(spelling)
            is_omission = len(spelling) >= MIN_LENGTH_FOR_ONE_EDIT and len(candidate) > len(spelling)
            if is_transposition or (candidate[0] == word[0] and (is_omission or len(spelling) > 6)):
                return candidate
    return word
