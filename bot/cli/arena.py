"""`targetcard evaluate` and `targetcard harbor`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.console import OUTPUT_DIRECTORY, force_option, show_progress, world_argument
from bot.errors import UserError

if TYPE_CHECKING:
    from worlds.arena.evaluation.tasks import Result

COUNT = click.IntRange(1)
ARENA_MODULES = ("inotify_simple", "joblib", "packaging", "psutil")


@click.command()
@click.option(
    "--agent",
    "agents",
    multiple=True,
    required=True,
    metavar="NAME",
    help="random, association, textbook, campaign, ceiling, control, model:NAME or 'command:PROGRAM ARGS'. "
    "Put LABEL= first to name it. Repeatable.",
)
@click.option(
    "--worlds",
    multiple=True,
    required=True,
    metavar="W,W",
    help="Generated worlds, panel names, `panel` for all twenty, or fresh:COUNT for secret seeds.",
)
@click.option(
    "--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="Resumed if it exists."
)
@click.option(
    "--budget",
    "budgets",
    multiple=True,
    type=click.IntRange(0, 10**15),
    metavar="USD",
    help="Repeatable [0, 450000 and 2000000].",
)
@click.option(
    "--size",
    type=str.lower,
    metavar="SIZE",
    help="Of panel and fresh worlds: tiny, small, quarter or [full].",
)
@click.option("--base-seed", type=int, help="Draw the panel's layout, or the fresh worlds, from this seed.")
@click.option("--workers", type=COUNT, help="Local processes [as many as cores and memory allow].")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead.")
@click.option("--turns", type=COUNT, help="In an episode [30].")
@click.option("--turn-seconds", type=COUNT, help="For one turn's code [600].")
@click.option("--episode-seconds", type=COUNT, help="For an episode, thinking included [14400].")
@click.option("--memory-gb", type=click.IntRange(1, 10**6), help="For one turn's code [8].")
@click.option("--reply-tokens", type=COUNT, default=16_000, help="For one reply of a model [16000].")
@force_option
def evaluate(
    agents: tuple[str, ...],
    worlds: tuple[str, ...],
    out: Path,
    budgets: tuple[int, ...],
    size: str | None,
    base_seed: int | None,
    workers: int | None,
    scheduler: str | None,
    memory_gb: int | None,
    reply_tokens: int,
    force: bool,
    **limit_options: Any,
) -> None:
    """Play agents on generated worlds, and write scores.csv and leaderboard.html."""
    _require_arena_extra("evaluate")

    from bot.baselines.agent_specs import parse_agents, parse_worlds
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry
    from bot.settings import Settings
    from worlds.arena.evaluation import running
    from worlds.arena.evaluation.store import EvaluationStore
    from worlds.arena.limits import BUDGETS, GIGABYTE, Limits

    if workers and scheduler:
        raise UserError("Give --workers or --scheduler, not both. A cluster has its own workers.")
    limit_options["memory"] = memory_gb and memory_gb * GIGABYTE
    store, registry = (
        EvaluationStore(out.expanduser().resolve()),
        Registry(Settings().home.expanduser().resolve()),
    )
    writer = OutputWriter(registry, force=force)
    writer.validate_location(store.directory)
    if not (store.directory / "evaluation.json").is_file():  # otherwise the evaluation owns these files
        for name in ("scores.csv", "leaderboard.html"):
            writer.validate_file(store.directory / name)
    specs = parse_agents(agents, reply_tokens, local=not scheduler)
    venues = parse_worlds(worlds, registry, size, base_seed, store.get_secret)
    with show_progress() as progress:
        results = running.evaluate(
            {name: spec.player for name, spec in specs.items()},
            venues,
            store.directory,
            budgets=budgets or BUDGETS,
            limits=Limits(**{name: limit for name, limit in limit_options.items() if limit}),
            identities={name: spec.identity for name, spec in specs.items()},
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        )
    _print_summary(results, store.directory)
    host_errors = [
        result.end.reason for result in results if result.end.status == "fault" and result.agent in specs
    ]
    if host_errors:
        raise UserError(
            f"Episodes excluded because of a host error: {len(host_errors)}. "
            f"Repeat the command to retry them. First error: {host_errors[0]}"
        )


@click.command("harbor")
@world_argument
@click.option("--budget", type=click.IntRange(0, 10**15), required=True, metavar="USD", help="For the lab.")
@click.option("--out", type=OUTPUT_DIRECTORY, required=True, help="The task directory, which must be new.")
def export_harbor_task(world_name: str, budget: int, out: Path) -> None:
    """Export a generated world as a Harbor task. Its tests/ and solution/ reveal the answer key."""
    _require_arena_extra("harbor")

    from bot.baselines.oracle import run_oracle_policy
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry
    from worlds.arena.agents.runner import Policy
    from worlds.arena.episode import WorldPaths
    from worlds.arena.harbor.export import export_task

    with show_progress() as progress:
        world = Registry().resolve_world(world_name, progress)
    OutputWriter(Registry(), world).validate_location(out.expanduser())
    paths = WorldPaths(world.release, world.sealed or world.release.parent / "sealed")
    oracle = Policy(run_oracle_policy, uses_ground_truth=True)
    score = export_task(paths, budget, out.expanduser(), oracle)
    click.echo(f"Wrote {out}. Its reference solution scores {score.TOTAL:.1f}.")


def _require_arena_extra(command: str) -> None:
    if not all(map(find_spec, ARENA_MODULES)):
        raise UserError(
            f"`{command}` needs the arena extra. Install it with `pip install 'targetcard[arena]'`."
        )


def _print_summary(results: list[Result], directory: Path) -> None:
    from worlds.arena.evaluation.leaderboard import are_comparable, rank_agents

    summaries = rank_agents(results)
    width = max([len("agent"), *(len(row.agent) for row in summaries)])
    click.echo(f"{'agent':{width}}  score  95% interval  episodes  failed  flagged")
    for row in summaries:
        interval = "{:.1f} to {:.1f}".format(*row.interval) if row.interval else "-"
        click.echo(
            f"{row.agent:{width}}  {row.means['TOTAL']:5.1f}  {interval:>13} {row.episodes:8}"
            f"{row.failures.total():8}{row.flagged:9}"
        )
    if not are_comparable(results):
        click.echo("The agents do not all have scores for the same worlds and budgets.")
    failures = {row.agent: row.end.reason for row in results if row.end.score and row.end.reason}
    for agent, reason in failures.items():
        click.echo(f"{agent} scored zero at least once: {reason}")
    click.echo(f"Wrote {directory / 'scores.csv'} and {directory / 'leaderboard.html'}.")
