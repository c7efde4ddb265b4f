"""A card as Markdown, with the call and fields behind each line."""

import re
from collections.abc import Collection

from cards.model import Card, Line
from cards.render.terminal import replace_unprintable

MARKUP = re.compile(r"[\\`*\[\]<>#|~&!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


def to_markdown(card: Card, sections: Collection[str] | None = None) -> str:
    blocks = [
        f"# {_escape_markdown(card.title)}",
        _escape_markdown(card.substitution or ""),
        f"**{_escape_markdown(card.headline)}**",
    ]
    blocks += [_format_bullets(card.summary), f"**Next:** {_escape_markdown(card.next_step.text)}"]
    for section in card.sections:
        if sections is None or section.key in sections:
            blocks += [f"## {section.title}", _format_bullets(section.lines)]
    blocks += [_escape_markdown(card.prose or ""), _escape_markdown(card.footer)]
    return "\n\n".join(filter(None, blocks))


def _format_bullets(lines: tuple[Line, ...]) -> str:
    return "\n".join(f"- {_escape_markdown(line.text)}{_format_sources(line)}" for line in lines)


def _format_sources(line: Line) -> str:
    cited = "; ".join(f"call {source.call}: {', '.join(source.fields)}" for source in line.sources)
    return f" <sub>{_escape_markdown(cited)}</sub>" if cited else ""


def _escape_markdown(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", replace_unprintable(text))
