"""Times `scan` at full size, at ten times the samples, and at ten times the variants.

    python -m benchmarks.scaling --seed N

The largest world takes about 25 GB of disk with its scan, and 13 GB of memory to generate.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.speed import CommandTimer
from bot.service.registry import Registry, make_world
from worlds.settings import LIMITS, SIZES, WorldSettings

FULL = SIZES["full"]
SHAPES = {
    "Full size": {},
    "Ten times the people": {"people": 10 * FULL["people"]},
    "Ten times the variants": {"variants": 10 * FULL["variants"]},
}
MINIMAL_SETTINGS = {"minimal": True, "small_scans": True, "imaged_share": LIMITS["imaged_share"][0]}
"""Minimises the files that `scan` does not read."""


@click.command(help=__doc__)
@click.option("--seed", type=int, required=True)
def main(seed: int) -> None:
    click.echo("| `scan` | Seconds | Peak GB |\n|---|---|---|")
    for label, shape in SHAPES.items():
        with TemporaryDirectory() as home:
            timer = CommandTimer(Path(home))
            make_world(Registry(timer.home), "timed", WorldSettings(seed=seed, **MINIMAL_SETTINGS, **shape))
            timer.time_command(label, "scan", "timed", "--out", timer.home / "pairs.parquet")


if __name__ == "__main__":
    main()
