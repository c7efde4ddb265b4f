import pytest

from evidence.sources.client import SourceClient
from tests.support.sources_server import SourcesServer


@pytest.fixture
def server():
    with SourcesServer() as server:
        yield server
    assert server.errors == []


@pytest.fixture
def client(server):
    return SourceClient(None, server.make_settings(has_keys=True))
