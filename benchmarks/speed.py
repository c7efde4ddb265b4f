"""Times every feature through the command line and Slack, with reference tools for comparison.

    python -m benchmarks.speed --seed N [--size small] [--size full]

Each command is a whole process, started cold but with the release in the page cache. Peak memory is that of
the largest process, by GNU time. Peers are timed if installed under `$PEERS` (see docs/validation.md).
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from benchmarks import reference_tools
from bot.service.registry import Registry, World
from tests.support.slack_server import SlackServer
from worlds.settings import SIZES

COMMAND = Path(sys.executable).with_name("targetcard")
REPEATS = 5
MENTIONS = 60
SERVED_WORLDS = 20
POST_INTERVAL_SECONDS = 0.05


@dataclass
class CommandTimer:
    """Runs commands under one `TARGETCARD_HOME`, and prints a table row for each timing."""

    home: Path

    @property
    def environment(self) -> dict[str, str]:
        unset = ("TARGETCARD_", "SLACK_", "OPENAI_", "PYTHONDONTWRITEBYTECODE")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(unset)}
        return inherited | {"TARGETCARD_HOME": str(self.home)}

    def run_command(self, *argv: object) -> tuple[float, int, str]:
        """Return elapsed seconds, peak resident bytes and standard output."""
        started = time.perf_counter()
        with (self.home / "out").open("w+") as stdout, (self.home / "err").open("w+") as stderr:
            command = ["time", "--format=%M", f"--output={self.home / 'peak'}", COMMAND, *argv]
            process = subprocess.run([*map(str, command)], stdout=stdout, stderr=stderr, env=self.environment)
        seconds = time.perf_counter() - started
        if process.returncode:
            raise click.ClickException(f"{argv} failed:\n{(self.home / 'err').read_text()}")
        return seconds, int((self.home / "peak").read_text()) * 1024, (self.home / "out").read_text()

    def time_command(self, label: str, *argv: object, repeats: int = 1) -> str:
        runs = [self.run_command(*argv) for _ in range(repeats)]
        print_row(label, float(np.median([run[0] for run in runs])), max(run[1] for run in runs))
        return runs[-1][2]


def print_row(label: str, seconds: float, peak: int | None = None) -> None:
    click.echo(f"| {label} | {seconds:.3g} | {f'{peak / 1e9:.2f}' if peak else ''} |")


def time_scan(timer: CommandTimer, world: World, size: str, with_peers: bool) -> None:
    shape, covariates = SIZES[size], timer.home / "covariates.tsv"
    product = reference_tools.time_bare_product(shape["people"], shape["variants"], shape["proteins"])
    print_row(f"Bare float32 product, {product.program}", product.seconds)
    pairs = timer.home / "pairs.parquet"
    timer.time_command(
        "`scan`, from raw files", "scan", world.name, "--out", pairs, "--covariates-out", covariates
    )
    for time_tool in (reference_tools.time_tensorqtl, reference_tools.time_plink2) if with_peers else ():
        try:
            timing = time_tool(world.release, covariates)
            print_row(f"{timing.program}{', extrapolated' * timing.extrapolated}", timing.seconds)
        except reference_tools.MissingToolError as error:
            click.echo(error, err=True)


def time_commands(timer: CommandTimer, world: World) -> list[str]:
    """Time each command, and return the protein names in rank order."""
    name, output_path = world.name, timer.home / "campaign"
    campaign = ("campaign", name, "--budget", 2_000_000, "--out", output_path)
    timer.time_command("`campaign`, from raw files, scans included", *campaign)
    timer.time_command("A second `campaign`", *campaign, repeats=3)
    timer.time_command("`score`", "score", name, output_path)
    timer.run_command("screen", name)
    ranked = [
        entry["protein"]
        for entry in json.loads(timer.time_command("A second `screen`", "screen", name, "--json", repeats=3))
    ]
    run = json.loads(timer.time_command("`card`", "card", name, ranked[0], "--json", repeats=REPEATS))["run"]
    timer.time_command("`card`, on a metabolite", "card", name, "MET_0001", repeats=3)
    timer.time_command("`figures`, all of a card's", "figures", run, "--out", timer.home / "figures")
    timer.time_command("`experiment`", "experiment", name, ranked[0], "--kind", "knockdown", "--yes")
    timer.time_command("`export`", "export", run, "--out", timer.home / "bundle.json")
    timer.time_command("`replay`, the bundled examples", "replay", repeats=3)
    timer.time_command("`--help`", "--help", repeats=REPEATS)
    return ranked


@contextmanager
def start_server(timer: CommandTimer) -> Iterator[tuple[SlackServer, int]]:
    with SlackServer() as slack, (timer.home / "serve.log").open("w") as log:
        bot = subprocess.Popen(
            [COMMAND, "serve"], env=timer.environment | slack.environment, stdout=log, stderr=log
        )
        try:
            slack.wait_until_connected()
            time.sleep(3)  # It warms its imports in the background.
            yield slack, bot.pid
        finally:
            bot.terminate()
            bot.wait()


def time_slack(timer: CommandTimer, world: World, ranked: list[str]) -> None:
    """Time Slack replies. The served worlds are one dataset under twenty names, each mapped separately."""
    registry = Registry(timer.home)
    names = [
        registry.add_world(world.model_copy(update={"name": f"served-{world_index}"})).name
        for world_index in range(SERVED_WORLDS)
    ]
    unindexed = registry.add_world(World(name="unindexed", release=world.release))
    proteins = iter(np.random.default_rng(0).permutation(ranked[1:]).tolist() * 2)

    def time_mentions(slack: SlackServer, worlds: list[str]) -> float:
        latencies = []
        for name in worlds:
            sent = slack.send_mention(f"{name} {next(proteins)}")
            latencies.append(slack.wait_for_card(sent).at - sent.at)
            time.sleep(POST_INTERVAL_SECONDS)
        return float(np.quantile(latencies, 0.95))

    with start_server(timer) as (slack, pid):
        print_row("Slack: mention to card, 95th percentile", time_mentions(slack, [world.name] * MENTIONS))
        print_row(
            "Slack: slowest figure, press to upload", _time_slowest_figure(slack, f"{world.name} {ranked[0]}")
        )
        sent = slack.send_mention(f"{world.name} top")
        print_row("Slack: `top`", slack.wait_for_reply(sent, "tested").at - sent.at)
        first_cards = time_mentions(slack, names)
        print_row(
            f"Slack: first card on each of {SERVED_WORLDS} worlds, 95th percentile",
            first_cards,
            _read_peak_memory(pid),
        )
        waiting = slack.send_mention(f"{unindexed.name} {ranked[0]}")
        print_row(
            "Slack: card while another world is indexed, 95th percentile",
            time_mentions(slack, [world.name] * MENTIONS),
        )
        print_row(
            "Slack: card on a world with no index",
            slack.wait_for_card(waiting, 600).at - waiting.at,
            _read_peak_memory(pid),
        )


def _time_slowest_figure(slack: SlackServer, question: str) -> float:
    card, latencies = slack.wait_for_card(slack.send_mention(question)), []
    for label in (
        label for label, button in card.buttons.items() if button["action_id"].startswith("figure")
    ):
        pressed = slack.click_button(card, label)
        latencies.append(slack.wait_for_upload(pressed).at - pressed.at)
    return max(latencies)


def _read_peak_memory(pid: int) -> int:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


@click.command(help=__doc__)
@click.option("--seed", type=int, required=True)
@click.option("--size", "sizes", multiple=True, type=click.Choice(list(SIZES)), default=["small", "full"])
@click.option("--no-peers", is_flag=True)
def main(seed: int, sizes: list[str], no_peers: bool) -> None:
    for size in sizes:
        click.echo(f"\n| Job, {size} world | Seconds | Peak GB |\n|---|---|---|")
        with TemporaryDirectory() as home:
            timer = CommandTimer(Path(home))
            if size == "small":
                timer.time_command("`demo`, from nothing", "demo")
            timer.time_command("`world new`", "world", "new", "timed", "--seed", seed, "--size", size)
            world = Registry(timer.home).resolve_world("timed")
            time_scan(timer, world, size, with_peers=not no_peers)
            time_slack(timer, world, time_commands(timer, world))


if __name__ == "__main__":
    main()
