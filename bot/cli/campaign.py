"""`targetcard campaign`."""

from pathlib import Path
from typing import Any

import click

from bot.cli.cards import outcome_option
from bot.cli.console import OUTPUT_DIRECTORY, force_option, print_lines, show_progress, world_argument
from bot.cli.experiments import get_username, prompt_confirmation


@click.command("campaign")
@world_argument
@click.option(
    "--budget", type=click.IntRange(0), required=True, metavar="USD", help="The approved spending cap."
)
@click.option("--out", type=OUTPUT_DIRECTORY, required=True, help="Output directory.")
@click.option("--lab", metavar="COMMAND", help="A lab to buy from, in place of the world's own.")
@click.option("--team", is_flag=True, help="Use the team's account and its results, not a new one.")
@click.option("--dry-run", is_flag=True, help="Show what would be bought first. Buy and write nothing.")
@click.option("--yes", is_flag=True, help="Confirm a budget that exceeds the world's cap, without asking.")
@force_option
@outcome_option
def start_campaign(
    world_name: str,
    budget: int,
    out: Path,
    lab: str | None,
    team: bool,
    dry_run: bool,
    yes: bool,
    force: bool,
    outcome: str | None,
) -> None:
    """Screen every protein, order experiments, and write submission.json, phenotype.csv and report.html.

    Run the same command again to resume; nothing is bought twice.
    """
    from bot.service.accounts import KIND_NAMES, get_team_account
    from bot.service.campaign.runner import WorldCapError, plan_campaign, run_campaign
    from bot.service.context import ServiceContext
    from bot.service.registry import normalise_name

    if team and lab:
        raise click.UsageError("The team's account has its own lab. Give --team or --lab, not both.")
    context = ServiceContext()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
    account = get_team_account(context, world) if team else None
    is_path = normalise_name(world_name) != normalise_name(world.name) or "/" in world_name
    is_own_funds = is_path and lab not in (None, world.lab)  # the command names no registered world or lab

    def run_command(*, is_confirmed: bool) -> list[str]:
        with show_progress() as progress:
            options: dict[str, Any] = {"budget": budget, "output_directory": out, "lab": lab}
            options |= {"account": account, "outcome": outcome, "progress": progress}
            if dry_run:
                plan = plan_campaign(context, world, **options)
                lines = [
                    f"${order.price:,}  {KIND_NAMES[order.kind]} of {order.protein}. {order.rationale}"
                    for order in plan
                ]
                ending = "The plan is updated after each result." if plan else "Nothing would be bought."
                return [*lines, ending]
            approver = get_username() if is_confirmed else None
            result = run_campaign(context, world, cap_approver=approver, force=force, **options)
        return [*result.purchases, *result.summary, f"Report: {result.report_path}"]

    try:
        print_lines(*run_command(is_confirmed=yes or is_own_funds))
    except WorldCapError as error:
        print_lines(str(error), err=True)
        if not prompt_confirmation("Exceed the cap?"):
            raise click.ClickException(
                "Nothing was bought. Lower --budget, or answer y or pass --yes to exceed the cap."
            ) from error
        print_lines(*run_command(is_confirmed=True))
