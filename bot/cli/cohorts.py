"""`targetcard world add` and `world check`: registering and validating external data."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.collections import check_collection_world, print_added_collection
from bot.cli.console import json_option, print_json, show_progress, world_argument
from bot.errors import UserError

if TYPE_CHECKING:
    from evidence.one_sample.cohort_validation import CohortReport

MAX_LISTED_NAMES = 8


@click.command("add")
@click.argument("name")
@click.argument("release", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--lab", metavar="COMMAND", help="The command that sells experiments.")
@click.option("--budget", metavar="USD", type=click.IntRange(min=0), help="The team's cap on experiments.")
@click.option(
    "--channel",
    "channels",
    metavar="NAME",
    multiple=True,
    help="Answer only in this Slack channel. Repeatable.",
)
def add_world(
    name: str, release: Path, lab: str | None, budget: int | None, channels: tuple[str, ...]
) -> None:
    """Register RELEASE: a data directory, or the TOML file that describes one.

    It holds a cohort or summary statistics. A config is drafted unless the directory has a cohort.toml or
    a studies.toml, or follows the benchmark's layout.
    """
    from bot.service.registration import add_cohort, add_collection, is_study_collection
    from bot.service.registry import DEFAULT_BUDGET, Registry

    if is_study_collection(release):
        if lab is not None or budget is not None:
            raise UserError("--lab and --budget apply to a cohort, and RELEASE holds summary statistics.")
        print_added_collection(*add_collection(Registry(), name, release, channels))
        return
    budget = DEFAULT_BUDGET if budget is None else budget
    world, dataset = add_cohort(Registry(), name, release, lab, budget, channels)
    design = dataset.read_covariates()
    centre_count = len(set(design.centre.tolist()))
    covariates = ", ".join([*design.names, *[f"{centre_count} centres"] * (centre_count > 1)]) or "none"
    default, *others = [f"{outcome.name} ({outcome.kind})" for outcome in dataset.outcomes]
    click.echo(
        f"Added {world.name}: {len(dataset.sample_ids):,} participants "
        f"and {len(dataset.proteins.names):,} proteins."
    )
    click.echo(f"Outcome: {default}" + (f"; also {', '.join(others)}" if others else ""))
    click.echo(f"Covariates: {covariates}")
    if world.description:
        click.echo(f"To change either, edit {world.description}")
    click.echo(f"Next: targetcard world check {world.name}")


@click.command("check")
@world_argument
@json_option
def check_world(world_name: str, as_json: bool) -> None:
    """Report WORLD's contents, its data problems, and the checks that it cannot support."""
    from bot.service.registry import Registry
    from evidence.cohort.loader import open_dataset
    from evidence.one_sample.cohort_validation import validate_cohort

    with show_progress() as progress:
        world = Registry().resolve_world(world_name, progress)
    if world.design == "two_sample":
        check_collection_world(world, as_json)
        return
    with show_progress() as progress:
        report = validate_cohort(open_dataset(world.release, world.description), progress)
    if as_json:
        print_json({"world": world.name} | report.model_dump())
    else:
        click.echo(f"{world.name}: {report.people:,} participants have genotypes, proteins and covariates.")
        for heading, lines in _format_sections(report).items():
            click.echo(f"\n{click.style(heading, bold=True)}")
            click.echo("\n".join(f"  {line}" for line in lines or ["none"]))


def _format_sections(report: CohortReport) -> dict[str, list[str]]:
    return {
        "Participants matched to the genotypes": [
            f"{file}: {count}" for file, count in report.matched.items()
        ],
        "Outcomes": [f"{name}: {summary}" for name, summary in report.outcomes.items()],
        "Missing values": [
            *(
                f"{assay.count:,} {kind}: {assay.missing_share:.1%}"
                for kind, assay in report.measured.items()
            ),
            *(f"{name}: {count} participants" for name, count in report.missing_covariates.items()),
        ],
        "Skipped, as empty or constant": [
            f"{assay.skipped_count:,} of the {kind}: {_format_names(assay.skipped)}"
            for kind, assay in report.measured.items()
            if assay.skipped
        ],
        "Collinear covariates, which are dropped": report.collinear_covariates,
        "Suspected mixing of units between centres": [_format_names(report.unit_mixing)]
        if report.unit_mixing
        else [],
        "Checks that this cohort cannot support": [
            f"{check}: {reason}" for check, reason in report.unsupported.items()
        ],
        "Notes": report.notes,
    }


def _format_names(names: list[str]) -> str:
    return ", ".join(names[:MAX_LISTED_NAMES]) + (
        " and others (see --json)" if len(names) > MAX_LISTED_NAMES else ""
    )
