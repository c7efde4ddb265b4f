"""Fixtures and functions for tests of cards from the synthetic public sources."""

import json

import pytest
from click.testing import CliRunner

from bot.cli.main import main
from tests.support import synthetic_world
from tests.support.sources_server import SourcesServer

DISEASE = synthetic_world.ARTERY_DISEASE.name


@pytest.fixture
def sources(monkeypatch):
    with SourcesServer() as server:
        monkeypatch.setenv("TARGETCARD_SOURCES_URL", server.url)
        yield server
    assert server.errors == []


def run_command(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def fetch_card(*words):
    result = run_command("card", "public", *words, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def get_section_text(card, key):
    sections = [section for section in card["sections"] if section["key"] == key]
    return "\n".join(line["text"] for section in sections for line in section["lines"])


def get_summary_text(card):
    return "\n".join(line["text"] for line in card["summary"])


def get_sent_text(server):
    return "\n".join(request.url + request.body for request in server.requests)


def rename_example_gene(directory):
    """Rename GENE1 of the example study collection to SYNA1, which the synthetic sources know."""
    path = directory / "studies.toml"
    path.write_text(path.read_text().replace('"GENE1"', '"SYNA1"'))
