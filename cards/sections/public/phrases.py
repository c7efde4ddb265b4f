"""Names sources and retrieved values the same way in every section and figure."""

import math

from cards.model import Line
from cards.public_results import PublicResults
from cards.sections.citations import cite_line
from evidence.results.common import Z_95
from evidence.results.public import Provenance, PublishedMrEstimate

MAX_LISTED_ROWS = 6
MAX_QUOTE_LENGTH = 160


def format_source(provenance: Provenance) -> str:
    """Return the source with its release or, if it states none, the date of retrieval."""
    version = f"release {provenance.release}" if provenance.release else provenance.retrieved_at.date()
    return f"{provenance.source_name} ({version})"


def cite_retrieved(results: PublicResults, tool: str, text: str, *fields: str) -> Line:
    """Return `text` after the name and release of the source that `tool` read."""
    source = format_source(getattr(results, tool).provenance)
    paths = (f"{tool}.{field}" for field in (*fields, "provenance"))
    return cite_line(results, f"Retrieved from {source}: {text}", *paths)


def shorten_text(text: str, max_length: int = MAX_QUOTE_LENGTH) -> str:
    """Return a source's free text on one line, with no final full stop."""
    text = " ".join(text.split()).rstrip(".")
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_code(code: str) -> str:
    """Format an enumeration value such as `PHASE_2`."""
    return code.replace("_", " ").lower()


def format_log_p(neg_log10_p: float | None) -> str:
    if neg_log10_p is None:
        return "p not given"
    if neg_log10_p < 3:
        return f"p {10**-neg_log10_p:.2g}"
    power = math.ceil(neg_log10_p)
    mantissa = round(10 ** (power - neg_log10_p), 1)
    return f"p 1.0e-{power - 1}" if mantissa == 10 else f"p {mantissa}e-{power}"


def format_published_estimate(estimate: PublishedMrEstimate) -> str:
    assert estimate.beta is not None and estimate.se is not None and estimate.p is not None
    low, high = estimate.beta - Z_95 * estimate.se, estimate.beta + Z_95 * estimate.se
    p = "under 1e-300" if estimate.p < 1e-300 else f"{estimate.p:.2g}"
    return f"beta {estimate.beta:+.3g} (95% CI {low:.3g} to {high:.3g}), p {p}"


def list_distinct_estimates(results: PublicResults) -> list[PublishedMrEstimate]:
    """Return the published estimates by p-value. One study deposited under two ids counts once."""
    distinct: dict[object, PublishedMrEstimate] = {}
    for estimate in sorted(results.published_estimates, key=lambda estimate: estimate.p or 0):
        distinct.setdefault((estimate.outcome, estimate.beta, estimate.se), estimate)
    return list(distinct.values())
