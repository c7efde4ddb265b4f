from types import SimpleNamespace

import pytest

from bot.service.screen import run_screen
from tests.support.slack_bot import BotHarness
from tests.support.slack_server import SlackServer


@pytest.fixture(scope="session")
def proteins(indexed_home, tmp_path_factory):
    """Example proteins, selected by their verdicts in the screen."""
    bot = BotHarness(None, tmp_path_factory.mktemp("screened"), indexed_home)
    ranked = run_screen(bot.context, bot.add_world()).ranked
    driver, pair = (
        next(
            target
            for target in ranked
            if target.classification.verdict == verdict and not target.classification.delayed
        )
        for verdict in ("driver", "unresolved")
    )
    return SimpleNamespace(
        driver=driver.protein,
        direction=driver.classification.direction,
        member=pair.protein,
        twin=pair.classification.unresolved_with[0],
        all=sorted(target.protein for target in ranked),
    )


@pytest.fixture
def slack(monkeypatch):
    with SlackServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
    assert server.rejected == []


@pytest.fixture
def stopped_bot(slack, tmp_path, indexed_home):
    """A bot with no world, not yet started."""
    bot = BotHarness(slack, tmp_path / "home", indexed_home)
    yield bot
    bot.stop()


@pytest.fixture
def bot(stopped_bot):
    stopped_bot.add_world()
    return stopped_bot.start()
