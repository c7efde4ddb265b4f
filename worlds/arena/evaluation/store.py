"""An evaluation's output directory. Episodes are saved on completion, so a run can be resumed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout
from pydantic import BaseModel, Field

from worlds.arena.evaluation.tasks import RESULT_VERSION, EpisodeOutput, Result
from worlds.arena.training.curriculum import generate_secret
from worlds.errors import WorldError
from worlds.storage import read_versioned_json, write_atomically

REMEDY = "Restore it, or delete it to regenerate it."


class Manifest(BaseModel, frozen=True):
    """`secret` seeds the fresh worlds. `terms` maps names to fingerprints, such as a world's hash."""

    version: int = RESULT_VERSION
    secret: int = Field(default_factory=generate_secret)
    terms: dict[str, str] = {}


@dataclass(frozen=True)
class EvaluationStore:
    directory: Path

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.directory / ".lock", is_singleton=True).acquire(blocking=False)
        except Timeout:
            raise WorldError(
                f"Another evaluation is writing to {self.directory}. Wait for it to end."
            ) from None
        with lock:
            yield

    def get_secret(self) -> int:
        with self.acquire_lock():
            return self.update_manifest({}).secret

    def update_manifest(self, terms: Mapping[str, str]) -> Manifest:
        """Add `terms`. Raise WorldError if one differs from its stored value."""
        path = self.directory / "evaluation.json"
        manifest = read_versioned_json(path, Manifest, REMEDY) if path.exists() else Manifest()
        for name, value in terms.items():
            if manifest.terms.get(name, value) != value:
                raise WorldError(
                    f"{self.directory} contains an evaluation in which {name} differed. "
                    "Resume it with the same options, or choose another directory."
                )
        manifest = manifest.model_copy(update={"terms": {**manifest.terms, **terms}})
        write_atomically(path, manifest.model_dump_json(indent=1), mode=0o600)
        return manifest

    def save_episode(self, output: EpisodeOutput) -> None:
        """Keep an episode's first score, even if a cluster repeats it. Overwrite only a host error."""
        result = output.result
        directory = (
            self.directory
            / "episodes"
            / _escape_name(result.agent)
            / _escape_name(result.world)
            / str(result.budget)
        )
        path = directory / "result.json"
        if path.exists() and read_versioned_json(path, Result, REMEDY).end.status != "fault":
            return
        directory.mkdir(parents=True, exist_ok=True)
        for name, text in (("trajectory.jsonl", output.trajectory), ("submission.json", output.submission)):
            if text:
                write_atomically(directory / name, text)
            else:
                (directory / name).unlink(missing_ok=True)
        write_atomically(path, result.model_dump_json(indent=1))

    def read_results(self) -> list[Result]:
        results = (
            read_versioned_json(path, Result, REMEDY)
            for path in self.directory.glob("episodes/*/*/*/result.json")
        )
        return sorted(results, key=lambda result: (result.agent, result.world, result.budget))


def _escape_name(name: str) -> str:
    return quote(name, safe="") if name.strip(".") else f"%{name}"
