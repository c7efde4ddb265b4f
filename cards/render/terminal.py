"""A card as plain text."""

import textwrap
from collections.abc import Collection

from cards.model import Card

WIDTH = 100


def replace_unprintable(text: str) -> str:
    """Replace control characters, since names from files and bundles could contain escape sequences."""
    return "".join(char if char.isprintable() else " " for char in text)


def to_text(card: Card, sections: Collection[str] | None = None) -> str:
    """Render the first screen, then the `sections` with these keys (default: all)."""
    first = [card.title, card.substitution, card.headline, *(line.text for line in card.summary)]
    blocks = [[_wrap_text(text) for text in [*first, f"Next: {card.next_step.text}"] if text]]
    blocks += [
        [section.title, *(_wrap_text(line.text, "  ") for line in section.lines)]
        for section in card.sections
        if sections is None or section.key in sections
    ]
    blocks.append([_wrap_text(text) for text in (card.prose, card.footer) if text])
    return "\n\n".join("\n".join(block) for block in blocks)


def _wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(
        replace_unprintable(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + "  ",
        break_on_hyphens=False,
    )
