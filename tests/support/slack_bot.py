"""The real Slack app, run against the loopback server with its own home directory."""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

from bot.service.context import ServiceContext
from bot.service.registry import Registry, World
from bot.slack.server.app import run_app
from bot.slack.settings import SlackSettings
from ledger.request_queue import count_unfinished_requests
from tests.support.slack_server import TIMEOUT_SECONDS

NAME = "dcm-01"


class BotHarness:
    """Its worlds share the data and the index of the world in `indexed_home`."""

    def __init__(self, slack, home, indexed_home):
        self.slack, self.context, self._source = slack, ServiceContext(home), Registry(indexed_home)
        self._running = ExitStack()

    def add_world(self, name=NAME, *, indexed=True, **changes):
        original = self._source.find_world(NAME)
        fields = original.model_dump(include={"release", "description", "sealed"})
        world = self.context.registry.add_world(World(name=name, **fields | changes))
        if indexed:
            directory = self.context.registry.get_index_directory(world)
            directory.parent.mkdir(exist_ok=True)
            directory.symlink_to(self._source.get_index_directory(original))
        return world

    def start(self):
        """Reads its settings from the environment, as `targetcard serve` does."""
        connection_count = self.slack.connections
        self._running.enter_context(run_app(self.context, SlackSettings()))
        self.slack.wait_until_connected(connection_count + 1)
        return self

    @contextmanager
    def run_in_subprocess(self):
        """Runs `targetcard serve`, and kills it when the block ends."""
        command = [sys.executable, "-c", "from bot.cli.main import main; main()", "serve"]
        connection_count = self.slack.connections
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                self.slack.wait_until_connected(connection_count + 1)
                yield process
            finally:
                process.kill()

    def stop(self):
        self.slack.drop_connection()
        self._running.close()

    def wait_until_idle(self, *events):
        """Wait until `events` are acknowledged and the request queue is empty."""
        self.slack.wait_for(lambda: all(event.acknowledged_after is not None for event in events))
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while count_unfinished_requests(self.context.ledger):
            assert time.monotonic() < deadline, "The request queue did not drain."
            time.sleep(0.01)

    def wait_for_replies(self, event):
        self.wait_until_idle(event)
        return self.slack.list_replies(event)

    def wait_for_reply(self, event):
        (reply,) = self.wait_for_replies(event)
        return reply

    def mention_and_wait(self, text, **options):
        """Mentions the bot, and returns its one reply."""
        return self.wait_for_reply(self.slack.send_mention(text, **options))

    def click_and_wait(self, post, label, **options):
        return self.wait_for_reply(self.slack.click_button(post, label, **options))
