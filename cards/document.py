"""A recorded card with all of its renderings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from cards.build import build_card
from cards.figures.catalogue import available, draw
from cards.figures.model import Figure
from cards.model import Card, Direction, Verdict
from cards.render.html import to_html
from cards.render.json import to_dict
from cards.render.terminal import to_text
from ledger.models import RunRecord


@dataclass(frozen=True, repr=False)
class CardDocument:
    """Its representation, as in a notebook, is the card's first screen."""

    record: RunRecord

    @cached_property
    def card(self) -> Card:
        return build_card(self.record)

    @property
    def run(self) -> str:
        return self.record.run.id

    @property
    def verdict(self) -> Verdict:
        return self.card.classification.verdict

    @property
    def direction(self) -> Direction | None:
        return self.card.classification.direction

    def to_dict(self) -> dict[str, Any]:
        """Return what `targetcard card --json` prints."""
        return to_dict(self.record)

    def to_text(self) -> str:
        return to_text(self.card)

    def to_html(self) -> str:
        """Return a self-contained page with every section, figure and ledger row."""
        return to_html(self.record)

    def draw_figures(self) -> dict[str, Figure]:
        """Return each figure, with its `png`, `caption` and `alt_text`, by key."""
        return {info.key: draw(self.record, info.key) for info in available(self.record)}

    def __repr__(self) -> str:
        return to_text(self.card, sections=())
