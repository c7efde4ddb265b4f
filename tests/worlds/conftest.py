import pytest

from worlds.generate import generate
from worlds.settings import TRAPS, WorldSettings


@pytest.fixture(scope="session")
def all_traps_world(tmp_path_factory):
    """A tiny, messy world with every trap and every file. Tests must not change it."""
    directory = tmp_path_factory.mktemp("every-trap")
    settings = WorldSettings.sized("tiny", seed=7, disease="dcm", messy=True, drivers=4, traps=TRAPS)
    generate(settings, directory, threads=1)
    return directory
