"""Links a line to the calls and fields that it quotes."""

from cards.model import Line, Source
from cards.run_results import RecordedResults


def cite_line(results: RecordedResults, text: str, *paths: str) -> Line:
    """Return `text` with its sources. `paths` have the form `tool.field`."""
    fields: dict[str, list[str]] = {}
    for path in paths:
        tool, _, name = path.partition(".")
        fields.setdefault(tool, []).append(name)
    sources = (
        Source(call=results.calls[tool], tool=tool, fields=tuple(names)) for tool, names in fields.items()
    )
    return Line(text=text, sources=tuple(sources))


def describe_failure(results: RecordedResults, tool: str, label: str) -> list[Line]:
    """Return a line with the error of `tool` if it failed, and otherwise an empty list."""
    if tool not in results.failures:
        return []
    return [cite_line(results, f"{label}: FAILED, {results.failures[tool].rstrip('.')}.", f"{tool}.error")]
