"""Adds the sections of public evidence to a card of another design, whose verdict never reads them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from cards.designs.base import Design
from cards.designs.public import serialise_public_evidence
from cards.model import Line
from cards.public_results import PublicResults
from cards.run_results import RecordedResults, parse_results
from cards.sections.citations import cite_line, describe_failure
from cards.sections.public.retrieved import TARGET_SECTIONS, describe_sources
from ledger.models import RunRecord


def add_public_sections(design: Design[Any], record: RunRecord) -> Design[Any]:
    sections = dict(design.sections)
    if "names" in parse_results(record, RecordedResults).failures:
        sections["sources"] = (
            "Sources",
            lambda results: describe_failure(results, "names", "Public evidence"),
        )
        return replace(design, sections=sections)
    public = parse_results(record, PublicResults)
    if "target" in sections:
        title, describe = sections["target"]
        # The only uncited line of this section says that precedence and safety were not assessed.
        sections["target"] = (title, lambda results: [line for line in describe(results) if line.sources])
    public_sections = dict(TARGET_SECTIONS)
    public_sections["sources"] = ("Sources", _describe_sources)
    for key, (title, describe_public) in public_sections.items():
        sections[key] = (title, partial(_describe_public, describe_public, public))
    return replace(
        design,
        sections=sections,
        serialise=lambda results: design.serialise(results) | {"public": serialise_public_evidence(public)},
    )


def _describe_public(
    describe: Callable[[PublicResults], Iterable[Line]], public: PublicResults, _results: object
) -> Iterable[Line]:
    return describe(public)


def _describe_sources(public: PublicResults) -> Iterator[Line]:
    names = public.names
    text = (
        f"Public evidence is for the gene {names.exposure_name} ({names.exposure.id}"
        f"{', from a synonym' * (names.exposure_match == 'synonym')}), and is not used in the verdict."
    )
    yield cite_line(public, text, "names.exposure")
    yield from describe_sources(public)
