"""The agent and policy interfaces, and the episode runner."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from worlds.arena.episode import Episode
from worlds.arena.errors import AgentError, HostError
from worlds.arena.sandbox.executor import require_isolation
from worlds.arena.trajectory import EndEvent


class Seat:
    """The agent's interface to an episode."""

    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self.brief, self.budget = episode.brief, episode.budget

    @property
    def done(self) -> bool:
        return self._episode.done

    @property
    def turns_left(self) -> int:
        return self._episode.turns_left

    @property
    def seconds_left(self) -> float:
        return self._episode.seconds_left

    def step(self, message: str) -> str:
        """Run the code in `message` in the sandbox. Return its output and any lab results."""
        if not isinstance(message, str):
            raise AgentError(f"The agent's message must be a str, not {type(message).__name__}.")
        return self._episode.step(message)


Agent = Callable[[Seat], None]


@dataclass(frozen=True)
class PolicyContext:
    """The inputs of a trusted policy, which writes its submission to `output_directory`.

    `lab` is the lab's command line, and `buy(kind, protein)` orders from the same account. `cache_directory`
    persists across this world's episodes. `sealed` is None unless the policy sets `uses_ground_truth`.
    """

    world: str
    release: Path
    budget: int
    lab: str
    buy: Callable[[str, str], dict[str, Any]]
    output_directory: Path
    cache_directory: Path
    sealed: Path | None


@dataclass(frozen=True)
class Policy:
    """Trusted code, which runs outside the sandbox and takes no turns."""

    run: Callable[[PolicyContext], None]
    uses_ground_truth: bool = False


Player = Agent | Policy


def run_episode(
    player: Player, episode: Episode, world: str = "world", cache_directory: Path | None = None
) -> EndEvent:
    """Run `player` to completion. If it returns without submitting, score any draft that it wrote."""
    if not isinstance(player, Policy):
        require_isolation()
    try:
        if isinstance(player, Policy):
            player.run(
                _create_policy_context(
                    episode, world, cache_directory or episode.work_directory.parent, player.uses_ground_truth
                )
            )
        else:
            player(Seat(episode))
    except HostError as error:
        return episode.finish("fault", str(error))
    except AgentError as error:
        return episode.finish("crashed", str(error))
    except (Exception, SystemExit) as error:  # the message may contain a key, so record only the location
        frame = traceback.extract_tb(error.__traceback__)[-1]
        location = f"{Path(frame.filename).name}, line {frame.lineno}"
        return episode.finish("crashed", f"The agent raised {type(error).__name__} in {location}.")
    return episode.finish()


def _create_policy_context(
    episode: Episode, world: str, cache_directory: Path, knows_truth: bool
) -> PolicyContext:
    return PolicyContext(
        world=world,
        release=episode.paths.release,
        budget=episode.budget,
        lab=episode.lab_command,
        buy=episode.lab.submit_order,
        output_directory=episode.work_directory,
        cache_directory=cache_directory,
        sealed=episode.paths.sealed if knows_truth else None,
    )
