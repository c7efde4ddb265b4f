"""Conversions that several sources need."""

import math
import re
import unicodedata
from typing import Any

from evidence.results.public import Provenance


def normalise_name(name: str) -> str:
    """Return the form in which names are compared: one case, single spaces and ASCII apostrophes."""
    text = unicodedata.normalize("NFKC", name).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return " ".join(text.casefold().split())


def compute_neg_log10_p(mantissa: float | None, exponent: int | None) -> float | None:
    """Combine the parts of a p-value that may be too small for a float."""
    return None if not mantissa or exponent is None else -math.log10(mantissa) - exponent


def parse_optional(value: Any) -> Any:
    """Return None for the strings with which sources mark a missing value, and otherwise `value`."""
    return None if value in ("", "-", "?", "NA", "NR") else value


def require_list(value: Any) -> list[Any]:
    """Return `value`. An empty object or string would otherwise be read as an answer with no rows."""
    if not isinstance(value, list):
        raise TypeError(f"expected a list, got {type(value).__name__}")
    return value


def set_release(provenance: Provenance, release: str) -> Provenance:
    return provenance.model_copy(update={"release": release})


def extract_words(text: str) -> str:
    """Return the words of `text`, without the characters that are operators in a search query."""
    return " ".join(re.findall(r"[\w']+", text))
