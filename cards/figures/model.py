"""A rendered figure."""

from dataclasses import dataclass, field

from cards.model import Source
from cards.run_results import RecordedResults


@dataclass(frozen=True)
class Figure:
    """`caption` says what the figure is for, and `alt_text` what it shows. Both are plain text."""

    png: bytes = field(repr=False)
    caption: str
    alt_text: str
    sources: tuple[Source, ...]


def make_source(results: RecordedResults, tool: str, *fields: str) -> Source:
    return Source(call=results.calls[tool], tool=tool, fields=fields)
