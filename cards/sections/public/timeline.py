"""When the genetic evidence was published, and when each drug's trials started or it was approved."""

from dataclasses import dataclass
from typing import Literal

from cards.public_results import PublicResults
from cards.sections.public.retrieved import get_stage_rank, is_stopped
from evidence.results.public import ClinicalReport

GENETICS_LABEL = "GWAS"
type EventKind = Literal["published", "started", "stopped", "approved"]


@dataclass(frozen=True)
class Event:
    """A stopped trial is dated by its start, because the source has no stop date."""

    year: float
    kind: EventKind


def list_timeline_rows(results: PublicResults) -> dict[str, list[Event]]:
    """Return the dated events for the disease, by drug name, after those of `GENETICS_LABEL`."""
    dates = {row.publication_date for row in results.pair_evidence.gwas} if results.pair_evidence else set()
    years = sorted(year for date in dates if date and (year := _parse_year(date)))
    rows = {GENETICS_LABEL: [Event(year, "published") for year in years]}
    for drug in results.drugs.drugs if results.drugs else []:
        rows[drug.name] = [
            event for report in drug.reports if report.is_for_disease and (event := _make_event(report))
        ]
    return {label: events for label, events in rows.items() if events}


def _make_event(report: ClinicalReport) -> Event | None:
    year = _parse_year(str(report.start_date or report.year))
    if year is None:
        return None
    if report.start_date is None:
        return Event(year, "approved") if get_stage_rank(report.stage) == 0 else None
    return Event(year, "stopped" if is_stopped(report) else "started")


def _parse_year(text: str) -> float | None:
    """Parse the year and, if present, the month of an ISO 8601 date."""
    year, month = text[:4], text[5:7]
    if not (year.isdecimal() and len(year) == 4):
        return None
    return int(year) + ((min(max(int(month), 1), 12) - 0.5) / 12 if month.isdecimal() else 0.5)
