"""`targetcard export`, `replay` and `remake-examples`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.console import OUTPUT_DIRECTORY, force_option, json_option, print_json, show_progress
from replays.examples import EXAMPLES, EXAMPLES_DIRECTORY, find_bundle, get_example_path

if TYPE_CHECKING:
    from bot.service.recompute import RecomputeResult
    from ledger.models import RunRecord
    from replays.replay import Replay


@click.command("export")
@click.argument("run")
@click.option(
    "--out", type=click.Path(path_type=Path), help="A file or directory. By default, RUN.replay.json here."
)
@force_option
def export_bundle(run: str, out: Path | None, force: bool) -> None:
    """Write a card's ledger rows to one file that anyone can replay. It holds no participant's data."""
    from bot.service.context import ServiceContext
    from bot.service.outputs import OutputWriter
    from ledger.runs import read_run
    from replays.bundle import write_bundle
    from replays.replay import SHORT_HASH_LENGTH

    context = ServiceContext()
    record = read_run(context.ledger, run)
    path = out or Path()
    if path.is_dir():
        path /= f"{record.run.id}.replay.json"
    with OutputWriter(context.registry, force=force).open_output(path) as temporary_path:
        head_hash = write_bundle(record, temporary_path)
    click.echo(path)
    click.echo(
        f"Seal: {head_hash[:SHORT_HASH_LENGTH]}. Quote it apart from the file, for readers to compare.",
        err=True,
    )


@click.command("replay")
@click.argument("bundle", required=False)
@click.option(
    "--out", type=OUTPUT_DIRECTORY, help="Also write the card as a page, and its figures, to this directory."
)
@click.option("--recompute", is_flag=True, help="Run the analyses again, and exit with 1 if any differs.")
@click.option(
    "--world", help="With --recompute: the cohort, if it is not registered under the bundle's name."
)
@force_option
@json_option
def replay_bundle(
    bundle: str | None, out: Path | None, recompute: bool, world: str | None, force: bool, as_json: bool
) -> None:
    """Show a card again from a bundle, with no cohort, network or key.

    BUNDLE is a file from `targetcard export`, or the name of an example. Without it, the examples are shown.
    """
    from replays.render import render_replay_data, render_replay_text
    from replays.replay import open_replay

    if (world and not recompute) or (recompute and not bundle):
        raise click.UsageError("--world needs --recompute, and --recompute needs a BUNDLE.")
    if bundle is None:
        _show_examples(out, force, as_json)
        return
    replay = open_replay(find_bundle(bundle))
    comparison = _recompute_record(replay.record, world) if recompute else None
    if as_json:
        print_json(render_replay_data(replay) | ({"recomputed": asdict(comparison)} if comparison else {}))
    else:
        click.echo(
            render_replay_text(replay) + (f"\n\n{_format_differences(comparison)}" if comparison else "")
        )
    for written in _write_replay_files(replay, out, force) if out else []:
        click.echo(f"Wrote {written}", err=True)
    if comparison and comparison.differences:
        raise SystemExit(1)


@click.command("remake-examples", hidden=True)
@click.option(
    "--out",
    type=OUTPUT_DIRECTORY,
    default=EXAMPLES_DIRECTORY,
    help="By default, the package's own directory.",
)
def remake_examples(out: Path) -> None:
    """Remake the bundled examples from real runs on generated worlds."""
    from bot.service.examples.bundles import write_examples

    with show_progress() as progress:
        write_examples(out, progress)
    click.echo(f"Wrote the simulated examples to {out}")


def _show_examples(out: Path | None, force: bool, as_json: bool) -> None:
    from replays.render import render_replay_data, render_replay_text
    from replays.replay import open_replay

    replays = {name: open_replay(get_example_path(name)) for name in EXAMPLES}
    if as_json:
        print_json([{"example": name} | render_replay_data(replay) for name, replay in replays.items()])
    else:
        for name, replay in replays.items():
            click.echo(f"=== {EXAMPLES[name]} ({name}) ===\n{render_replay_text(replay, sections=())}\n")
        click.echo("For all the evidence on one: targetcard replay driver. Add --out DIR for its figures.")
    if out:
        for name, replay in replays.items():
            click.echo(f"Wrote {_write_replay_files(replay, out / name, force)[-1]}", err=True)


def _write_replay_files(replay: Replay, directory: Path, force: bool) -> list[Path]:
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry
    from replays.render import render_replay_files

    files = {directory / name: content for name, content in render_replay_files(replay).items()}
    writer = OutputWriter(Registry(), force=force)
    for path in files:
        writer.validate_file(path)
    for path, content in files.items():
        writer.write_file(path, content)
    return list(files)


def _recompute_record(record: RunRecord, name: str | None) -> RecomputeResult:
    """Look up the bundle's world by name only: an untrusted bundle must not select a path to open."""
    from bot.service.context import ServiceContext
    from bot.service.recompute import recompute_run
    from bot.service.registry import PUBLIC_WORLD
    from cards.run_results import parse_question

    context = ServiceContext()
    with show_progress() as progress:
        if name is None and parse_question(record).design == "public":
            return recompute_run(context, PUBLIC_WORLD, record, progress)
        world = (
            context.registry.resolve_world(name, progress)
            if name
            else context.registry.find_world(record.run.world)
        )
        if world is None:
            raise click.ClickException(
                f"No world called {record.run.world[:64]!a} is registered. Name its cohort with --world."
            )
        return recompute_run(context, world, record, progress)


def _format_differences(comparison: RecomputeResult) -> str:
    from cards.render.terminal import replace_unprintable

    lines = [
        f"Recomputed {comparison.calls} calls from the data: "
        + ("some differ." if comparison.differences else "all agree.")
    ]
    lines += [
        f"  {difference.field[:80]}: recorded {str(difference.recorded)[:60]}, "
        f"now {str(difference.recomputed)[:60]}"
        for difference in comparison.differences
    ]
    if not comparison.same_fingerprint:
        lines.append(
            "The fingerprint differs: the files were copied or changed, or the software is another version."
        )
    return "\n".join(map(replace_unprintable, lines))
