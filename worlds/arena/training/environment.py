"""Episodes as a Gymnasium environment: `gymnasium.make("worlds.arena.training.environment:Discovery-v0")`."""

import re
import string
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, get_args

import gymnasium
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Text

from worlds.arena.episode import MAX_MESSAGE_LENGTH, Episode, WorldPaths
from worlds.arena.errors import HostError
from worlds.arena.limits import BUDGETS, Limits
from worlds.arena.rewards import compute_shaping_bonus, compute_training_reward
from worlds.arena.sandbox.executor import require_isolation
from worlds.arena.training.curriculum import Curriculum, derive_seed, generate_secret
from worlds.errors import WorldError
from worlds.generate import generate
from worlds.settings import WorldSettings
from worlds.submission import InvalidSubmissionError

Reward = Literal["training", "shaped", "rubric"]
UNPRINTABLE = re.compile(f"[^{re.escape(string.printable)}]")
HOST_CHARACTERS = 20_000  # allowance for the task prompt or the host's messages


class DiscoveryEnv(gymnasium.Env[str, str]):
    """Observations and actions are text. Each `reset` draws a world from the current curriculum stage.

    A world depends on both `secret` and the seed of `reset`, so the seed alone reveals nothing. Environments
    that share both generate the same worlds. Rewards and `info` derive from the answer key and must not be
    shown to the agent.
    """

    def __init__(
        self,
        curriculum: Curriculum | None = None,
        budgets: Sequence[int] = BUDGETS,
        reward: Reward = "training",
        limits: Limits | None = None,
        secret: int | None = None,
        trajectories: Path | str | None = None,
    ) -> None:
        if reward not in get_args(Reward):
            raise WorldError(f"There is no reward {reward!r}. Choose from {', '.join(get_args(Reward))}.")
        require_isolation()
        self.curriculum, self._budgets, self._reward = curriculum or Curriculum(), budgets, reward
        self._limits = limits or Limits(episode_seconds=None)  # a trainer may pause between steps
        self._secret = generate_secret() if secret is None else secret
        self._trajectories = trajectories
        self._max_length = self._limits.shown_characters + HOST_CHARACTERS
        self.observation_space = Text(self._max_length, charset=string.printable)
        self.action_space = Text(MAX_MESSAGE_LENGTH, min_length=0, charset=string.printable)
        self._world: tuple[WorldSettings, tempfile.TemporaryDirectory[str]] | None = None
        self._episode: Episode | None = None
        self._cumulative_reward = 0.0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """`options` may fix the `budget`, or the `world` as WorldSettings."""
        super().reset(seed=seed)
        self._close_episode()
        options, stage = options or {}, self.curriculum.stage
        drawn = stage.draw_settings(derive_seed(self._secret, int(self.np_random.integers(2**63))))
        budget = options.get("budget", int(self.np_random.choice(self._budgets)))
        directory = self._prepare_world(options.get("world", drawn))
        self._episode = Episode(
            WorldPaths.from_directory(directory),
            budget,
            self._limits,
            self._create_trajectory_file(),
            directory,
        )
        self._cumulative_reward = 0.0
        return self._episode.brief, {"stage": stage.name, "budget": budget}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Reaching the turn limit terminates, since the score is final. Only a host error truncates."""
        if (episode := self._episode) is None:
            raise ResetNeeded("No episode is under way. Call reset().")
        try:
            observation = episode.step(action)
        except HostError:
            observation = "The episode is over."
        observation = UNPRINTABLE.sub("?", observation)[: self._max_length]
        potential = _compute_potential(episode) if self._reward == "shaped" else 0.0
        if not episode.done:
            return observation, self._update_reward(potential), False, False, {}
        end = episode.finish()
        self._close_episode()
        info = end.model_dump(mode="json", exclude={"event"})
        if end.score is None or end.training_reward is None:
            return observation, 0.0, False, True, info
        self.curriculum.record_reward(end.training_reward)
        totals = {"rubric": end.score.TOTAL, "training": end.training_reward, "shaped": potential}
        total = totals[self._reward] if end.status == "scored" else 0
        return observation, self._update_reward(total), True, False, info

    def close(self) -> None:
        self._close_episode()
        self._delete_world()

    def _update_reward(self, total: float) -> float:
        """Return the change in `total`, so that invalidating and restoring a draft nets zero."""
        reward, self._cumulative_reward = total - self._cumulative_reward, total
        return float(reward)

    def _prepare_world(self, settings: WorldSettings) -> Path:
        """Cache the last world, for trainers that sample several episodes per problem."""
        if self._world is None or self._world[0] != settings:
            self._delete_world()
            directory = tempfile.TemporaryDirectory(prefix="targetcard-world-")
            generate(settings, Path(directory.name))
            self._world = settings, directory
        return Path(self._world[1].name)

    def _create_trajectory_file(self) -> Path | None:
        if self._trajectories is None:
            return None
        Path(self._trajectories).mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(
            dir=self._trajectories, prefix="episode-", suffix=".jsonl", delete=False
        ) as file:
            return Path(file.name)

    def _close_episode(self) -> None:
        if self._episode:
            self._episode.close()
            self._episode = None

    def _delete_world(self) -> None:
        if self._world:
            self._world[1].cleanup()
            self._world = None


def _compute_potential(episode: Episode) -> float:
    """Return the shaped reward that the working directory would earn now."""
    try:
        audit = episode.audit_submission()
    except InvalidSubmissionError:
        return 0.0
    return compute_training_reward(audit) + compute_shaping_bonus(audit)


gymnasium.register("Discovery-v0", entry_point=f"{__name__}:DiscoveryEnv")
