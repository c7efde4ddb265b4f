"""`targetcard demo`, `index`, `card`, `screen` and `ledger`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from bot.cli.console import (
    OUTPUT_FILE,
    force_option,
    json_option,
    print_json,
    print_lines,
    show_progress,
    world_argument,
)
from bot.errors import UserError

if TYPE_CHECKING:
    from bot.service.context import ServiceContext
    from cards.model import Card
    from ledger.models import Call

RECENT_RUN_COUNT = 20
PREVIEW_LENGTH = 110

outcome_option = click.option(
    "--outcome",
    metavar="NAME",
    help="By default, the world's first. On summary statistics, `all` takes all; on `public`, a disease.",
)


@click.command("demo")
def run_demo() -> None:
    """Generate a small world and show real cards from it. Needs no account or key."""
    from bot.service.context import ServiceContext
    from bot.service.examples.demo import DEMO_NAME, create_demo_cards
    from cards.render.terminal import to_text

    with show_progress() as progress:
        cards = create_demo_cards(ServiceContext(), progress)
    for card in cards:
        click.echo(f"{to_text(card, sections=('effect', 'sharing'))}\n\n{'-' * 60}\n")
    molecule = cards[0].molecule if cards else "PROTEIN"
    click.echo(f"The full card:   targetcard card {DEMO_NAME} {molecule}")
    click.echo(f"Every protein:   targetcard screen {DEMO_NAME}")


@click.command("index")
@world_argument
@outcome_option
def build_index(world_name: str, outcome: str | None) -> None:
    """Build a world's index ahead of time."""
    from bot.service.backends.registry import open_backend
    from bot.service.context import ServiceContext

    context = ServiceContext()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
        backend = open_backend(context, world)
        descriptions = [
            backend.build_index(name, progress)
            for name in ([outcome] if outcome else backend.list_outcomes() or [""])
        ]
    print_lines(*(f"{world.name} is indexed: {description}." for description in descriptions))


@click.command("card")
@world_argument
@click.argument("molecule", nargs=-1, required=True)
@outcome_option
@click.option(
    "--section",
    "sections",
    multiple=True,
    metavar="KEY",
    help="Show only this section; repeatable. The public sources of the others are not fetched.",
)
@click.option(
    "--public",
    "with_public",
    is_flag=True,
    help="Add drugs, safety, tractability and published MR. Sends the gene's name to the public sources.",
)
@click.option("--markdown", is_flag=True, help="Print Markdown, with the call behind each line.")
@json_option
def show_card(
    world_name: str,
    molecule: tuple[str, ...],
    outcome: str | None,
    sections: tuple[str, ...],
    with_public: bool,
    markdown: bool,
    as_json: bool,
) -> None:
    """One evidence card, on a protein, a transcript or a metabolite.

    The world `public` needs no data: targetcard card public PCSK9 coronary artery disease
    """
    from bot.service.backends.registry import open_backend
    from bot.service.context import ServiceContext
    from bot.service.summary_generation import add_prose, load_model_settings
    from cards.model import SectionKey
    from cards.render.json import to_dict
    from cards.render.markdown import to_markdown
    from cards.render.terminal import replace_unprintable, to_text
    from ledger.runs import read_run

    if unknown := set(sections) - set(get_args(SectionKey)):
        raise UserError(
            f"A card has no section {min(unknown)!r}. Choose from {', '.join(get_args(SectionKey))}."
        )
    context, model = ServiceContext(), load_model_settings()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
        if world.design == "public":
            card = _create_public_card(context, " ".join(molecule), outcome, sections)
        else:
            card = open_backend(context, world).create_card(" ".join(molecule), outcome, progress)
    if with_public and world.design != "public":
        from bot.service.public_evidence import add_public_evidence

        try:
            card = add_public_evidence(context, world, card.run, sections)
        except UserError as error:
            print_lines(str(error), err=True)
    if not (as_json or markdown):
        click.echo(to_text(card, sections or set(get_args(SectionKey)) - {"strobe"}))
    if model:
        card = add_prose(context, card.run, model)
    if as_json:
        print_json(to_dict(read_run(context.ledger, card.run)))
    elif markdown:
        click.echo(to_markdown(card, sections or None))
    elif card.prose:
        click.echo(f"\n{replace_unprintable(card.prose)}")


def _create_public_card(
    context: ServiceContext, text: str, outcome: str | None, sections: tuple[str, ...]
) -> Card:
    """The verdict goes to standard error before the slower sources answer."""
    from bot.service.backends.public import PublicBackend, parse_question_text

    pending = PublicBackend(context).start_card(parse_question_text(text, outcome), sections or None)
    card = pending.record_verdict()
    print_lines(f"{card.title}: {card.headline}. Fetching the other sections...", err=True)
    return pending.record_sections(card.run)


@click.command("screen")
@world_argument
@outcome_option
@click.option(
    "--top", type=click.IntRange(1), default=30, show_default=True, help="Rows to show; JSON has all."
)
@click.option("--out", type=OUTPUT_FILE, help="Also write every row to this .csv, .tsv or .parquet file.")
@force_option
@json_option
def show_screen(
    world_name: str, outcome: str | None, top: int, out: Path | None, force: bool, as_json: bool
) -> None:
    """Every protein's or exposure's verdict, ranked."""
    from bot.service.backends.registry import open_backend
    from bot.service.context import ServiceContext
    from bot.service.outputs import OutputWriter
    from evidence.io.tables.writer import validate_table_path, write_table

    context = ServiceContext()
    with show_progress() as progress:
        world = context.registry.resolve_world(world_name, progress)
        writer = OutputWriter(context.registry, world, force)
        if out:
            validate_table_path(out)
            writer.validate_file(out)
        table = open_backend(context, world).run_screen(outcome, progress)
    if out:
        with writer.open_output(out) as temporary_path:
            write_table(temporary_path, [row.data for row in table.rows])
    if as_json:
        print_json([row.data for row in table.rows])
        return
    width = max(len(row.label) for row in table.rows[:top])
    print_lines(*(f"{row.label:{width}}  {row.headline}" for row in table.rows[:top]))
    click.echo(f"\n{table.format_verdict_counts()} Run {table.run}.")


@click.command("ledger")
@click.argument("run", required=False)
@json_option
def show_ledger(run: str | None, as_json: bool) -> None:
    """Show a run's recorded calls. Without RUN, list the latest runs."""
    from bot.service.context import ServiceContext
    from ledger.runs import list_recent_runs, read_run

    ledger = ServiceContext().ledger
    record = read_run(ledger, run) if run else None
    runs = [record.run] if record else list_recent_runs(ledger, RECENT_RUN_COUNT)
    if as_json:
        rows = [row.model_dump() for row in runs]
        print_json(rows[0] | {"calls": [_decode_call(call) for call in record.calls]} if record else rows)
        return
    for row in runs:
        print_lines(f"{row.id}  {row.created[:19]}  {row.kind:6}  {row.world}  {row.subject}")
    if not runs:
        click.echo("The ledger is empty. Try `targetcard demo`.")
    if record:
        click.echo(
            f"Dataset {record.run.fingerprint}, targetcard {record.calls[0].version}. --json shows all.\n"
        )
        for call in record.calls:
            output = call.result or f"FAILED: {call.error}"
            preview = output[:PREVIEW_LENGTH] + "..." * (len(output) > PREVIEW_LENGTH)
            print_lines(f"{call.number:3}  {call.tool:16} {call.seconds:7.3f} s  {preview}")


def _decode_call(call: Call) -> dict[str, object]:
    return call.model_dump() | {"args": json.loads(call.args), "result": json.loads(call.result or "null")}
