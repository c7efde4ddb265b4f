"""One small world, generated and indexed once for the whole session."""

import os
import shutil
import socket

import pytest

from bot.service.context import ServiceContext
from bot.service.examples.demo import DEMO_SETTINGS
from bot.service.registry import Registry, World, make_world
from evidence.io.atomic_write import build_directory_once
from worlds.key import read_key

NAME = "dcm-01"


@pytest.fixture(autouse=True)
def isolate_environment(monkeypatch, tmp_path, closed_port):
    """No test sees the user's own data, keys or model."""
    for name in list(os.environ):
        if (
            name.startswith(("TARGETCARD_", "SLACK_", "OPENAI_", "OPENGWAS_", "SEMANTIC_SCHOLAR_"))
            and name != "TARGETCARD_TEST_DATA"
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TARGETCARD_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TARGETCARD_SOURCES_URL", f"http://127.0.0.1:{closed_port}")


@pytest.fixture(scope="session")
def closed_port():
    """A loopback port that is bound but refuses connections, so that no test reaches a public source."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


@pytest.fixture(scope="session")
def indexed_home(tmp_path_factory):
    """Shared by parallel test workers. Treat it as read-only."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base
    home = base / "indexed"

    def build_index(_):
        context = ServiceContext(home)
        context.open_analysis(make_world(context.registry, NAME, DEMO_SETTINGS))

    build_directory_once(base / "indexed-done", build_index)
    return home


@pytest.fixture
def context(indexed_home, tmp_path):
    """A context at TARGETCARD_HOME with an empty ledger, in which `dcm-01` is registered and indexed."""
    source, context = Registry(indexed_home), ServiceContext(tmp_path / "home")
    world = context.registry.add_world(source.find_world(NAME))
    destination = context.registry.get_index_directory(world)
    shutil.copytree(source.get_index_directory(world), destination, copy_function=os.link)
    return context


@pytest.fixture
def world(context) -> World:
    return context.registry.find_world(NAME)


@pytest.fixture(scope="session")
def answer_key(indexed_home):
    """The answer key of `world`: three drivers, one of them in a pair, and traps T1, T2 and T7."""
    return read_key(Registry(indexed_home).find_world(NAME).sealed)
