"""A card as one self-contained HTML file, and its parts for other pages to reuse."""

import base64
import re
from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from cards.build import build_card
from cards.designs.base import FigureInfo
from cards.figures.catalogue import available, draw
from cards.figures.model import Figure
from ledger.models import RunRecord

HYPHENATED_NUMBER = re.compile(r"(\d[\d.]{0,8}e-\d{1,4}|\d{4}-\d\d-\d\d)")


def to_html(record: RunRecord) -> str:
    """The full card: every section, every figure, and the ledger rows that each line cites."""
    return (
        environment().get_template("card_page.html").render(_build_context(record, figures=True, ledger=True))
    )


def card_fragment(record: RunRecord, *, figures: bool = False, ledger: bool = False) -> Markup:
    """The card as an `<article>`, for a page that extends `page.html`. Its ids start with `run-<id>`."""
    context = _build_context(record, figures=figures, ledger=ledger)
    return Markup(environment().get_template("card.html").render(context))


@cache
def environment(package: str | None = None) -> Environment:
    """Return an autoescaping Jinja environment. The `templates` of `package` take precedence."""
    loader = ChoiceLoader([PackageLoader(name) for name in (package, "cards.render") if name])
    templates = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["png_uri"] = lambda png: "data:image/png;base64," + base64.b64encode(png).decode()
    templates.filters["whole_numbers"] = _prevent_number_breaks
    return templates


def _prevent_number_breaks(text: str) -> Markup:
    """Escape `text`, and prevent line breaks at the hyphen of a p-value or date."""
    parts = enumerate(HYPHENATED_NUMBER.split(text))
    return Markup().join(
        Markup('<span class="whole">{}</span>').format(part) if index % 2 else part for index, part in parts
    )


def _build_context(record: RunRecord, *, figures: bool, ledger: bool) -> dict[str, Any]:
    drawn = [(info, _try_draw(record, info)) for info in available(record)] if figures else []
    return {"card": build_card(record), "record": record, "figures": drawn, "ledger": ledger}


def _try_draw(record: RunRecord, info: FigureInfo) -> Figure | None:
    """Return None if plotting fails, so that the rest of the card still renders."""
    try:
        return draw(record, info.key)
    except ValueError, ArithmeticError, LookupError:
        return None
