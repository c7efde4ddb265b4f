"""The verdict in words."""

import re

from cards.formatting import format_list
from cards.model import Classification


def format_headline(classification: Classification) -> str:
    match classification.verdict:
        case "driver":
            text = f"LIKELY CAUSAL: {(classification.direction or 'direction unknown').upper()}"
        case "surrogate":
            text = "SURROGATE: DO NOT ADVANCE"
        case "unresolved":
            text = f"UNRESOLVED WITH {format_list(classification.unresolved_with, 'AND', 3)}"
        case "decoy":
            text = f"LIKELY NOT CAUSAL: {str(classification.mechanism).replace('_', ' ').upper()}"
        case "no_support":
            text = "NO EVIDENCE OF AN EFFECT"
        case "insufficient":
            text = "INCONCLUSIVE"
    return text + " (SURVIVAL OPPOSED)" * (classification.alignment == "misaligned")


def get_verdict_label(classification: Classification) -> str:
    """Return the card's headline in lower case, without its direction, mechanism or other qualifiers."""
    return re.split(r":| WITH | \(", format_headline(classification))[0].lower()
