"""Finds the design of a recorded card."""

from importlib import import_module
from typing import Any

from cards.designs.base import Design
from cards.run_results import RecordedResults, parse_question, parse_results
from ledger.models import RunRecord


def load_design(record: RunRecord) -> tuple[Design[Any], RecordedResults]:
    """Return the design that the run's question names, and the run's results in that design's type."""
    name = parse_question(record).design
    design = import_module(f"cards.designs.{name}").DESIGN
    if name != "public" and any(call.tool == "names" for call in record.calls):
        from cards.designs.public_evidence import add_public_sections

        design = add_public_sections(design, record)
    return design, parse_results(record, design.results_type)
