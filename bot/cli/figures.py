"""`targetcard figures`."""

from pathlib import Path

import click

from bot.cli.console import OUTPUT_DIRECTORY, force_option


@click.command("figures")
@click.argument("run")
@click.option("--out", required=True, type=OUTPUT_DIRECTORY, help="Output directory.")
@force_option
def draw_figures(run: str, out: Path, force: bool) -> None:
    """Draw a card's figures as PNG files. RUN is the id at the foot of the card."""
    from bot.service.context import ServiceContext
    from bot.service.outputs import OutputWriter
    from cards.figures.catalogue import available, draw
    from ledger.runs import read_run

    context = ServiceContext()
    record, writer = read_run(context.ledger, run), OutputWriter(context.registry, force=force)
    infos = available(record)
    if not infos:
        raise click.ClickException(f"Run {record.run.id} has no figures. Its card lists the failed checks.")
    for info in infos:
        figure = draw(record, info.key)
        path = out / f"{record.run.id}-{info.key}.png"
        writer.write_file(path, figure.png)
        click.echo(f"{path}\n  {figure.caption}")
