"""`targetcard check-prose`."""

import json
from typing import TextIO

import click


@click.command("check-prose")
@click.argument("run")
@click.argument("file", required=False, type=click.File(encoding="utf-8-sig"))
@click.option("--text", help="Check this one paragraph instead of a file.")
def check_prose(run: str, file: TextIO | None, text: str | None) -> None:
    """Check sentences against a card, as a model's paragraph is checked.

    RUN is the id at the foot of the card. Each line of FILE is like {"text": "..."}, and gets a line like
    {"ok": false, "reasons": ["..."]}. Use - for standard input.
    """
    from bot.service.context import ServiceContext
    from cards.prose import check
    from cards.prose.facts import SummaryContext
    from ledger.runs import read_run

    if (file is None) == (text is None):
        raise click.UsageError("Give either FILE or --text.")
    facts = SummaryContext.from_record(read_run(ServiceContext().ledger, run))
    for paragraph in _read_paragraphs(file) if file else [text or ""]:
        reasons = check.check_prose(paragraph, facts)
        click.echo(json.dumps({"ok": not reasons, "reasons": reasons}))


def _read_paragraphs(file: TextIO) -> list[str]:
    """Parse the whole file first, so that an invalid line produces no partial output."""
    from pydantic import BaseModel, ValidationError

    class Line(BaseModel):
        text: str

    try:
        lines = list(file)
    except UnicodeDecodeError as error:
        raise click.ClickException("The file is not UTF-8 text. Save it as UTF-8.") from error
    paragraphs = []
    for number, line in enumerate(lines, 1):
        try:
            paragraphs += [Line.model_validate_json(line).text] if line.strip() else []
        except ValidationError as error:
            raise click.ClickException(
                f'Line {number} is not JSON like {{"text": "..."}}. For a bare sentence, use --text.'
            ) from error
    return paragraphs
