"""Runs an evaluation's pending episodes and writes its reports."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from worlds.arena.agents.runner import Player, Policy
from worlds.arena.evaluation import executors
from worlds.arena.evaluation.leaderboard import render_leaderboard, render_scores_csv
from worlds.arena.evaluation.store import EvaluationStore
from worlds.arena.evaluation.tasks import Result, Task, Venue
from worlds.arena.limits import BUDGETS, Limits
from worlds.arena.sandbox.executor import require_isolation
from worlds.errors import WorldError
from worlds.storage import write_atomically

MAX_EPISODES = 1_000_000
STAGE = "Playing worlds"
WORKER_LOST_MESSAGE = "A worker died, possibly out of memory, or lost its connection."


def evaluate(
    players: Mapping[str, Player],
    venues: Sequence[Venue],
    output_directory: Path,
    *,
    budgets: Sequence[int] = BUDGETS,
    limits: Limits | None = None,
    identities: Mapping[str, str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str, float], None] = lambda stage, done: None,
) -> list[Result]:
    """Write `scores.csv` and `leaderboard.html`, and return all results in `output_directory`.

    Scored episodes are skipped, and those with a host error are retried. `budgets` are in USD. `identities`
    maps agent names to fingerprints, so that a changed agent cannot reuse earlier scores. `scheduler` is the
    address of a Dask cluster; without it, `workers` local processes are used.
    """
    limits, store = limits or Limits(), EvaluationStore(Path(output_directory).resolve())
    _validate_request(players, venues, budgets)
    if not scheduler and not all(isinstance(player, Policy) for player in players.values()):
        require_isolation()
    with store.acquire_lock():
        terms = {"the limits": limits.model_dump_json(), "targetcard's version": version("targetcard")}
        terms |= {f"the agent {name}": identity for name, identity in (identities or {}).items()}
        store.update_manifest(terms | {f"the world {venue.name}": venue.identity for venue in venues})
        tasks = _plan_tasks(store, players, venues, budgets, limits)
        try:
            if tasks:
                _run_tasks(tasks, store, workers, scheduler, progress)
        finally:
            results = store.read_results()
            write_atomically(store.directory / "scores.csv", render_scores_csv(results))
            write_atomically(store.directory / "leaderboard.html", render_leaderboard(results))
    return results


def _validate_request(players: Mapping[str, Player], venues: Sequence[Venue], budgets: Sequence[int]) -> None:
    if not 0 < len(players) * len(venues) * len(budgets) <= MAX_EPISODES:
        raise WorldError(
            f"An evaluation needs an agent, a world and a budget, and at most {MAX_EPISODES:,} episodes."
        )
    if min(budgets) < 0:
        raise WorldError(f"budgets must be non-negative, not {min(budgets)}.")
    name, count = Counter(venue.name for venue in venues).most_common(1)[0]
    if count > 1:
        raise WorldError(f"Two of the worlds are called {name}. Name each once.")


def _plan_tasks(
    store: EvaluationStore,
    players: Mapping[str, Player],
    venues: Sequence[Venue],
    budgets: Sequence[int],
    limits: Limits,
) -> list[Task]:
    scored = {
        (result.agent, result.world, result.budget) for result in store.read_results() if result.end.score
    }
    episodes = [(agent, budget) for agent in players for budget in dict.fromkeys(budgets)]
    return [
        Task(venue, dict(players), pending, limits)
        for venue in venues
        if (
            pending := [
                (agent, budget) for agent, budget in episodes if (agent, venue.name, budget) not in scored
            ]
        )
    ]


def _run_tasks(
    tasks: list[Task],
    store: EvaluationStore,
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[str, float], None],
) -> None:
    progress(STAGE, 0)
    completions = (
        executors.run_on_dask(tasks, store.save_episode, scheduler)
        if scheduler
        else executors.run_locally(tasks, store.save_episode, workers)
    )
    for completed_count, _ in enumerate(completions, start=1):
        progress(STAGE, completed_count / len(tasks))
    reported = {(result.agent, result.world, result.budget) for result in store.read_results()}
    for task in tasks:
        for agent, budget in task.pending:
            if (agent, task.venue.name, budget) not in reported:
                store.save_episode(task.create_error_output(agent, budget, WORKER_LOST_MESSAGE))
