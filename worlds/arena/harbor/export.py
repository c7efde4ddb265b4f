"""Writes a Harbor task directory.

`environment/` is the agent's image, and holds the release and a lab client. `tests/` holds the answer key,
and is the image of both the lab service and the verifier, which run in their own containers.
"""

import shutil
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

import worlds
from worlds.arena.agents.runner import Policy, run_episode
from worlds.arena.episode import Episode, WorldPaths
from worlds.arena.limits import MEGABYTE, Limits
from worlds.arena.sandbox.mounts import LIBRARIES
from worlds.arena.task_prompt import render_container_prompt
from worlds.errors import WorldError
from worlds.key import read_key
from worlds.lab.account import read_audit_log
from worlds.scoring import Score

TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")
TEMPLATE_SUFFIX = ".jinja"
VERIFIER_LIBRARIES = ("filelock", "numpy", "pydantic")
EXECUTABLE_PATHS = ("environment/lab", "solution/solve.sh", "tests/test.sh")


def export_task(paths: WorldPaths, budget: int, directory: Path, reference_policy: Policy) -> Score:
    """Write the task to `directory`, which must be absent or empty, and return the reference's score."""
    read_key(paths.sealed)  # rejects a world that was not generated, before anything is written
    directory = directory.resolve()
    if any(directory.is_relative_to(path.resolve()) for path in (paths.release, paths.sealed)):
        raise WorldError(f"{directory} is inside the world's own files. Choose another output directory.")
    if directory.exists() and any(directory.iterdir()):
        raise WorldError(f"{directory} is not empty. Choose a new output directory.")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".harbor-", dir=directory.parent) as temporary_directory:
        draft = Path(temporary_directory) / "task"
        score = _write_task(paths, budget, draft, reference_policy)
        _set_permissions(draft)
        draft.rename(directory)
    return score


def _write_task(paths: WorldPaths, budget: int, directory: Path, reference_policy: Policy) -> Score:
    """The lab is deterministic, so the solution repeats the policy's orders and copies its submission."""
    with Episode(paths, budget) as episode:
        end = run_episode(reference_policy, episode)
        if end.status != "scored" or end.score is None:
            raise WorldError(f"The reference solution failed: {end.reason}")
        shutil.copytree(episode.work_directory, directory / "solution" / "output")
        orders = read_audit_log(episode.lab.directory)
    shutil.copytree(paths.release, directory / "environment" / "release")
    shutil.copytree(paths.sealed, directory / "tests" / "sealed")
    source_directory = Path(worlds.__file__).parent
    for source in source_directory.rglob("*.py"):
        destination = directory / "tests" / "worlds" / source.relative_to(source_directory)
        destination.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, destination)
    (directory / "instruction.md").write_text(render_container_prompt(paths.release, budget), "utf-8")
    _render_templates(directory, {"budget": budget, "orders": orders, "score": end.score})
    return end.score


def _render_templates(directory: Path, values: dict[str, Any]) -> None:
    limits = Limits()
    values = values | {
        "python_version": f"{sys.version_info.major}.{sys.version_info.minor}",
        "agent_requirements": _pin_requirements(LIBRARIES),
        "verifier_requirements": _pin_requirements(VERIFIER_LIBRARIES),
        "timeout_seconds": limits.episode_seconds,
        "memory_mb": limits.memory // MEGABYTE,
    }
    templates = Environment(
        loader=FileSystemLoader(TEMPLATE_DIRECTORY),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    for name in templates.list_templates():
        text = templates.get_template(name).render(values)
        (directory / name.removesuffix(TEMPLATE_SUFFIX)).write_text(text, "utf-8")


def _pin_requirements(names: tuple[str, ...]) -> str:
    return " ".join(f"{name}=={version(name)}" for name in names)


def _set_permissions(directory: Path) -> None:
    """Docker copies modes, so any container user must be able to read the files. The root is owner-only."""
    executables = {directory / name for name in EXECUTABLE_PATHS}
    for path in directory.rglob("*"):
        path.chmod(0o755 if path.is_dir() or path in executables else 0o644)
    directory.chmod(0o700)
