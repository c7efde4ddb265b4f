"""What `targetcard world add` and `world check` print for a study collection."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from bot.cli.console import print_json, print_lines, show_progress

if TYPE_CHECKING:
    from bot.service.registry import World
    from evidence.two_sample.collection.config import CollectionConfig
    from evidence.two_sample.validation import PairReport, StudyReport

SHOWN_ROLES = (
    "effect_allele",
    "other_allele",
    "beta",
    "ratio",
    "se",
    "frequency",
    "variant",
    "position",
    "marker",
)


def print_added_collection(world: World, config: CollectionConfig) -> None:
    from cards.formatting import format_list

    print_lines(
        f"Added {world.name}: summary statistics.",
        f"Exposures: {format_list([f'{study.name} ({study.kind})' for study in config.exposures])}",
        f"Outcomes: {format_list([f'{study.name} ({study.kind})' for study in config.outcomes])}",
        f"To change either, edit {world.description}",
        f"Next: targetcard world check {world.name}",
    )


def check_collection_world(world: World, as_json: bool) -> None:
    """Print the report, and exit with 1 if a study cannot be read or a pair cannot be harmonised."""
    from bot.service.backends.collection import CollectionBackend
    from bot.service.context import ServiceContext
    from evidence.two_sample.validation import check_collection

    with show_progress() as progress:
        report = check_collection(CollectionBackend(ServiceContext(), world).collection, progress)
    if as_json:
        print_json({"world": world.name} | report.model_dump())
    else:
        print_lines(*(line for study in report.studies for line in _describe_study(study)))
        print_lines("Harmonisation", *map(_describe_pair, report.pairs))
    if any(study.error for study in report.studies) or any(pair.error for pair in report.pairs):
        raise SystemExit(1)


def _describe_study(study: StudyReport) -> Iterator[str]:
    yield f"{study.name}: {study.role} ({study.kind}), {study.file}"
    if study.error:
        yield f"  ERROR: {study.error}"
        return
    sizes = {"rows": study.row_count, "participants": study.n, "cases": study.case_count}
    facts = [f"{count:,.0f} {noun}" for noun, count in sizes.items() if count]
    yield f"  {study.format} format, {study.build or 'build not stated'}, {', '.join(facts)}"
    yield "  " + "; ".join(
        f"{role.replace('_', ' ')}: {study.columns[role]}" for role in SHOWN_ROLES if role in study.columns
    )
    yield from (f"  Warning: {warning}" for warning in study.warnings)


def _describe_pair(pair: PairReport) -> str:
    if pair.error:
        return f"  {pair.exposure} on {pair.outcome}: ERROR: {pair.error}"
    frequencies = (
        "not compared"
        if pair.frequency_correlation is None
        else f"correlate at {pair.frequency_correlation:.2f}"
    )
    return (
        f"  {pair.exposure} on {pair.outcome}: {pair.shared_variant_count:,} shared variants; "
        f"allele frequencies {frequencies}"
    )
