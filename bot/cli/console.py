"""Terminal output shared by all commands."""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evidence.progress import Progress

if TYPE_CHECKING:
    from rich.progress import Progress as Bars

OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

world_argument = click.argument("world_name", metavar="WORLD")
force_option = click.option("--force", is_flag=True, help="Replace files that targetcard did not write.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, and nothing else.")


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2, allow_nan=False))


def print_lines(*lines: str | None, err: bool = False) -> None:
    """Print the non-empty `lines`, with control characters removed."""
    from cards.render.terminal import replace_unprintable

    for line in filter(None, lines):
        click.echo(replace_unprintable(line), err=err)


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Yield a callback that draws one bar per stage on stderr. `rich` is imported at the first call."""
    lock, tasks = threading.Lock(), dict[str, Any]()
    with ExitStack() as stack:

        @cache
        def get_bars() -> Bars:
            from rich.console import Console
            from rich.progress import Progress as Bars

            console = Console(stderr=True)
            return stack.enter_context(Bars(console=console, disable=not console.is_terminal))

        def report_progress(stage: str, fraction: float) -> None:
            with lock:
                if stage not in tasks:
                    tasks[stage] = get_bars().add_task(stage, total=1)
                    if get_bars().disable:
                        click.echo(f"{stage}...", err=True)
                get_bars().update(tasks[stage], completed=fraction)

        yield report_progress
