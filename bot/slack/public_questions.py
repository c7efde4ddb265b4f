"""Decides whether a message may be sent to the public sources, and which of its words are sent."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from bot.errors import USER_ERRORS
from bot.service.registry import PUBLIC_WORLD, World
from bot.slack.message_parser import find_mistyped_world, match_molecules
from bot.slack.request_context import RequestContext
from bot.slack.tokenizer import is_stop_word, tokenize_text
from cards.public_results import SECTION_TOOLS
from evidence.public.names import has_anonymous_label
from evidence.sources.settings import SourceSettings

WORLD_PREPOSITIONS = ("in", "on", "from", "using", "with")
TRAILING_WORDS = ("please", "pls", "plz", "thanks", "thx", "cheers", "risk", "instead")
NAME_PREFIXES = ("protein", "cell", "low", "left")
"""Stop words that may start a name, as in `protein C`."""


@dataclass(frozen=True)
class PublicQuestion:
    """`text` holds the names. `sections` are those after `only`, or None for all."""

    text: str
    is_world_explicit: bool
    sections: tuple[str, ...] | None = None

    @property
    def has_two_names(self) -> bool:
        return len(self.text.split()) > 1 and not has_anonymous_label(self.text)

    def format_message(self, text: str | None = None) -> str:
        sections = ["only", *self.sections] if self.sections else []
        return " ".join([PUBLIC_WORLD.name, text or self.text, *sections])


def is_public_available(context: RequestContext) -> bool:
    """False if the operator has turned the public sources off, or a registered world has their name."""
    is_enabled = SourceSettings.read_environment().targetcard_public
    return is_enabled and context.service.registry.find_world(PUBLIC_WORLD.name) is None


def parse_public_question(message: str) -> PublicQuestion:
    """`public` is a world's name only before the names, or last after a preposition: not in a sentence."""
    words = _strip_filler(tokenize_text(message))
    lowered = [word.lower() for word in words]
    is_world_explicit = True
    if lowered[:1] == [PUBLIC_WORLD.name]:
        words = words[1:]
    elif lowered[-1:] == [PUBLIC_WORLD.name] and lowered[-2:-1] and lowered[-2] in WORLD_PREPOSITIONS:
        words = words[:-2]
    else:
        is_world_explicit = False
    lowered, sections = [word.lower() for word in words], None
    if "only" in lowered:
        index = lowered.index("only")
        keys = tuple(word for word in lowered[index + 1 :] if word != "and")
        if keys and set(keys) <= SECTION_TOOLS.keys():
            words, sections = words[:index], keys
    return PublicQuestion(" ".join(_strip_filler(words)), is_world_explicit, sections)


def is_public_thread(context: RequestContext) -> bool:
    topic = context.load_topic()
    return topic is not None and topic.world == PUBLIC_WORLD.id and topic.run is not None


def may_send_question(context: RequestContext, question: PublicQuestion) -> bool:
    """Whether a message that names no registered world is meant for the public sources.

    It is if it names `public` or is in a public card's thread. Outside any thread it also is if no
    registered world, whether or not this conversation may use it, could know its molecule.
    """
    if question.is_world_explicit or is_public_thread(context):
        return context.service.registry.find_world(PUBLIC_WORLD.name) is None
    if context.load_topic() or not (question.has_two_names and is_public_available(context)):
        return False
    words, worlds = question.text.split(), context.service.registry.list_worlds()
    return not (
        context.service.registry.list_registration_errors()
        or find_mistyped_world(words, [world.name for world in worlds])
        or any(_may_know_molecule(context, world, words) for world in worlds)
    )


def _may_know_molecule(context: RequestContext, world: World, words: Sequence[str]) -> bool:
    """True also for a world whose names cannot be read yet."""
    with suppress(*USER_ERRORS, OSError):
        if (backend := context.get_backend(world)).has_names:
            return bool(match_molecules(words, backend.get_name_index().find_molecules).matched)
    return True


def _strip_filler(words: list[str]) -> list[str]:
    """A stop word in upper case, such as WAS, may be a gene."""
    while words and is_stop_word(words[0]) and words[0].lower() not in NAME_PREFIXES:
        if words[0].isupper() and len(words[0]) > 1:
            break
        words = words[1:]
    while words and words[-1].lower() in TRAILING_WORDS:
        words = words[:-1]
    return words
