"""Date parsing for common formats."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta

import numpy as np

from evidence.errors import InputError
from evidence.typing import Bools, Floats, Strings

UNAMBIGUOUS_FORMATS = (
    "%Y %m %d",
    "%Y%m%d",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d %b %y",
    "%d%b%Y",
)
DAY_FIRST = ("%d %m %Y", "%d %m %y")
MONTH_FIRST = ("%m %d %Y", "%m %d %y")
DATE_PATTERN = re.compile(r"\d{1,4}([-/. ])(\d{1,2}|[A-Za-z]{3,9})\1\d{2,4}")
SPREADSHEET_EPOCH = date(1899, 12, 30)


def is_on_or_after(dates: Strings, cutoff: date, context: str) -> Bools:
    """Compare `dates` with `cutoff`; False where empty. Raises if the day/month order changes the result."""
    return _require_agreement(
        [days >= cutoff.toordinal() for days in _interpret_dates(dates, context)], context
    )


def parse_days(dates: Strings, context: str) -> Floats:
    """Return each date's ordinal, or NaN where empty. Raises if the day/month order is ambiguous."""
    return _require_agreement(_interpret_dates(dates, context), context)


def is_date_text(text: str) -> bool:
    return DATE_PATTERN.match(text) is not None


def _require_agreement[Values: (Bools, Floats)](results: list[Values], context: str) -> Values:
    if not np.array_equal(results[0], results[-1], equal_nan=True):
        raise InputError(
            f"{context} has dates that could be day first or month first. Write them as 2024-01-31."
        )
    return results[0]


def _interpret_dates(dates: Strings, context: str) -> list[Floats]:
    """Return the ordinals under each day/month order that parses every date."""
    normalised = [_normalise_date(text) for text in dates.tolist()]
    distinct = set(normalised) - {""}
    serial = {
        text: SPREADSHEET_EPOCH + timedelta(int(text)) for text in distinct if re.fullmatch(r"\d{5}", text)
    }
    unambiguous = serial | _parse_dates(distinct - set(serial), UNAMBIGUOUS_FORMATS)
    interpretations = [
        unambiguous | _parse_dates(distinct - set(unambiguous), formats)
        for formats in (DAY_FIRST, MONTH_FIRST)
    ]
    results: list[Floats] = [
        np.array([parsed[text].toordinal() if text else np.nan for text in normalised])
        for parsed in interpretations
        if len(parsed) == len(distinct)
    ]
    if not results:
        raise InputError(f"{context} has values that are not dates in one order. Write them as 2024-01-31.")
    return results


def _normalise_date(text: str) -> str:
    """Strip the time and ordinal suffix, and replace punctuation with single spaces."""
    text = re.sub(r"[T ]\d{1,2}:\d\d.*|(?<=\d)(st|nd|rd|th)\b", "", text)
    return " ".join(re.split(r"[-./,\s]+", text)).strip()


def _parse_dates(texts: set[str], formats: tuple[str, ...]) -> dict[str, date]:
    parsed: dict[str, date] = {}
    for pattern in formats:
        for text in texts - set(parsed):
            with suppress(ValueError):
                parsed[text] = datetime.strptime(text, pattern).date()
    return parsed
