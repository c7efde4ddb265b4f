"""The unit of work: generate one world and run its pending episodes."""

import hashlib
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pydantic import BaseModel
from threadpoolctl import threadpool_limits

from worlds.arena.agents.runner import Player, run_episode
from worlds.arena.episode import Episode, WorldPaths
from worlds.arena.errors import HostError
from worlds.arena.limits import Limits
from worlds.arena.trajectory import EndEvent
from worlds.errors import WorldError
from worlds.generate import generate
from worlds.key import read_key
from worlds.settings import Tier, WorldSettings
from worlds.submission import InvalidSubmissionError, read_submission_text

RESULT_VERSION = 1


@dataclass(frozen=True)
class Venue:
    """A world specification. An existing world has `paths`, and a `content_hash` to verify a rebuild."""

    name: str
    settings: WorldSettings
    paths: WorldPaths | None = None
    content_hash: str | None = None

    @classmethod
    def from_paths(cls, name: str, paths: WorldPaths) -> Self:
        key = read_key(paths.sealed)
        if not paths.release.is_dir():
            raise WorldError(f"The release of {name} is missing from {paths.release}. Generate it again.")
        return cls(name, key.settings, paths, key.content_hash)

    @property
    def identity(self) -> str:
        return hashlib.sha256(self.settings.resolve_defaults().model_dump_json().encode()).hexdigest()


class Result(BaseModel, frozen=True):
    version: int = RESULT_VERSION
    agent: str
    world: str
    tier: Tier
    budget: int
    end: EndEvent


class EpisodeOutput(BaseModel, frozen=True):
    """A result with its files' contents, since a worker may not share the client's file system."""

    result: Result
    trajectory: str = ""
    submission: str = ""


ReportCallback = Callable[[EpisodeOutput], None]


@dataclass(frozen=True)
class Task:
    """`pending` lists (agent name, budget) for each episode."""

    venue: Venue
    players: dict[str, Player]
    pending: list[tuple[str, int]]
    limits: Limits

    def run_episodes(self, report: ReportCallback, temporary_directory: Path) -> None:
        """Call `report` after each episode, and leave `temporary_directory` empty."""
        with tempfile.TemporaryDirectory(dir=temporary_directory) as name, threadpool_limits(1):
            directory = Path(name)
            try:
                paths = self._prepare_world(directory)
            except Exception as error:
                for agent, budget in self.pending:
                    report(
                        self.create_error_output(
                            agent, budget, f"The world could not be generated: {_describe_error(error)}"
                        )
                    )
                return
            for agent, budget in self.pending:
                try:
                    output = self._run_episode(paths, agent, budget, directory)
                except Exception as error:
                    output = self.create_error_output(agent, budget, _describe_error(error))
                report(output)

    def create_error_output(self, agent: str, budget: int, reason: str) -> EpisodeOutput:
        return EpisodeOutput(
            result=self._create_result(agent, budget, EndEvent(status="fault", reason=reason))
        )

    def _prepare_world(self, directory: Path) -> WorldPaths:
        if self.venue.paths:
            return self.venue.paths
        key = generate(self.venue.settings, directory)
        if self.venue.content_hash not in (None, key.content_hash):
            raise HostError("its seed gave other bytes here. Install the same versions on every worker.")
        return WorldPaths.from_directory(directory)

    def _run_episode(self, paths: WorldPaths, agent: str, budget: int, directory: Path) -> EpisodeOutput:
        trajectory, submission = directory / "trajectory.jsonl", ""
        with Episode(paths, budget, self.limits, trajectory, directory) as episode:
            end = run_episode(self.players[agent], episode, self.venue.name, directory / "cache")
            with suppress(InvalidSubmissionError):
                submission = read_submission_text(episode.work_directory)
        events = trajectory.read_text(encoding="utf-8")
        return EpisodeOutput(
            result=self._create_result(agent, budget, end), trajectory=events, submission=submission
        )

    def _create_result(self, agent: str, budget: int, end: EndEvent) -> Result:
        return Result(
            agent=agent, world=self.venue.name, tier=self.venue.settings.tier, budget=budget, end=end
        )


def _describe_error(error: Exception) -> str:
    is_expected = isinstance(error, HostError | WorldError | OSError)
    return str(error) if is_expected else f"an internal error ({type(error).__name__})"
