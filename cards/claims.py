"""A card's statements, each with an id and the ledger fields behind it."""

from typing import Literal

from cards.model import Card, Line, SectionKey

VERDICT_ID = "verdict"


class Claim(Line, frozen=True):
    """`id` is `verdict`, `next_step`, or the section's key and the line's number, such as `locus_1`."""

    id: str
    section: SectionKey | Literal["verdict", "summary", "next_step"]

    @property
    def is_on_first_screen(self) -> bool:
        return self.section in ("verdict", "summary", "next_step")


def list_claims(card: Card) -> list[Claim]:
    """Return a claim for the verdict, the next step and every line of `card`, in display order."""
    verdict = f"The verdict on {card.molecule} is {card.headline}."
    return [
        Claim(id=VERDICT_ID, section="verdict", text=verdict),
        *_number_lines("summary", card.summary),
        Claim(id="next_step", section="next_step", text=f"Next step: {card.next_step.text}"),
        *(claim for section in card.sections for claim in _number_lines(section.key, section.lines)),
    ]


def _number_lines(section: SectionKey | Literal["summary"], lines: tuple[Line, ...]) -> list[Claim]:
    return [
        Claim(id=f"{section}_{number}", section=section, text=line.text, sources=line.sources)
        for number, line in enumerate(lines, 1)
    ]
