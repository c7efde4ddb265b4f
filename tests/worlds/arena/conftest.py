import pytest

from worlds.arena.episode import Episode, WorldPaths
from worlds.arena.limits import Limits
from worlds.arena.sandbox.executor import find_isolation_error
from worlds.generate import generate
from worlds.key import read_key
from worlds.settings import WorldSettings


@pytest.fixture
def sandbox():
    if error := find_isolation_error():
        pytest.skip(f"No sandbox here: {error}")


@pytest.fixture(scope="session")
def paths(tmp_path_factory):
    """Three drivers, one of them in a T4 pair. Tests must not change it."""
    directory = tmp_path_factory.mktemp("world")
    traps = {"T1", "T2", "T4", "T8"}
    settings = WorldSettings.sized("tiny", seed=918273645, people=800, disease="dcm", drivers=3, traps=traps)
    generate(settings, directory, threads=1)
    return WorldPaths.from_directory(directory)


@pytest.fixture(scope="session")
def answer_key(paths):
    return read_key(paths.sealed)


@pytest.fixture
def start_episode(paths, tmp_path):
    """Opens an episode whose trajectory is `trajectory.jsonl` in the test's directory."""

    def open_episode(budget=450_000, **limits):
        return Episode(paths, budget, Limits(**limits), tmp_path / "trajectory.jsonl", tmp_path)

    return open_episode
