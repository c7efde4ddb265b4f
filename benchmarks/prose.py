"""Measures the prose check on labelled paragraphs, and a model's summaries on example cards.

python -m benchmarks.prose cards [KEY ...]      # print the example cards under their keys
python -m benchmarks.prose score [FILE ...]     # score lines of {"card": KEY, "text", "faithful"}
python -m benchmarks.prose model [KEY ...]      # summarise cards with the model that TARGETCARD_MODEL names
"""

from collections import Counter, defaultdict
from pathlib import Path

import click

from bot.service.summary_generation import load_model_settings, write_prose
from cards.build import build_card
from cards.render.terminal import to_text
from tests.support.prose_cards import build_record, list_card_keys
from tests.support.prose_cases import CASES_DIRECTORY, CaseResult, check_cases


def format_summary(results: list[CaseResult]) -> str:
    faithful = [not result.reasons for result in results if result.case.ok]
    faulty = [bool(result.reasons) for result in results if not result.case.ok]
    return f"faithful kept {sum(faithful)}/{len(faithful)}, faulty stopped {sum(faulty)}/{len(faulty)}"


def get_card_kind(key: str) -> str:
    return key.rpartition("/")[0] or "cohort"


@click.group()
def main() -> None:
    pass


@main.command("cards")
@click.argument("keys", nargs=-1)
def print_cards(keys: tuple[str, ...]) -> None:
    """Print each card in full. The default is every key."""
    for key in keys or list_card_keys():
        card = build_card(build_record(key))
        sections = {section.key for section in card.sections} - {"strobe"}
        click.echo(f"===== {key} =====\n{to_text(card, sections)}\n")


@main.command("score")
@click.argument("files", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--errors", is_flag=True, help="Print each paragraph that the check gets wrong.")
def score_files(files: tuple[Path, ...], errors: bool) -> None:
    """Score each file, by default the development sets, by card and by each line's optional "kind"."""
    for path in files or sorted(CASES_DIRECTORY.glob("*.jsonl")):
        results = list(check_cases(path))
        click.echo(f"{path.stem}: {format_summary(results)}")
        groups = defaultdict(list)
        for result in results:
            groups[f"card {get_card_kind(result.case.card)}"].append(result)
            groups[f"kind {result.case.kind or 'not given'}"].append(result)
        for name, group in sorted(groups.items()):
            click.echo(f"  {name}: {format_summary(group)}")
        for result in results if errors else []:
            if result.case.ok == bool(result.reasons):
                click.echo(f"  {result.case.card}: {result.text} {result.reasons}")


@main.command("model")
@click.argument("keys", nargs=-1)
def evaluate_model(keys: tuple[str, ...]) -> None:
    """Print every reply and decision. A card counts only if a sentence of the model's own passes."""
    if (settings := load_model_settings()) is None:
        raise click.UsageError("Set TARGETCARD_MODEL first.")
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for key in keys or list_card_keys():
        prose = write_prose(build_record(key), settings)
        click.echo(key)
        for attempt in prose.attempts:
            click.echo(f"  reply: {attempt.reply!r}\n  reasons: {attempt.reasons}")
        for sentence in prose.sentences:
            click.echo(f"  {'model' if sentence.is_model_written else 'code'}: {sentence.text}")
        counts[get_card_kind(key)].update(
            cards=1,
            cards_with_a_model_sentence=bool(prose.text),
            cards_with_no_rejection=not any(attempt.reasons for attempt in prose.attempts),
            model_sentences=sum(sentence.is_model_written for sentence in prose.sentences),
            code_sentences=sum(not sentence.is_model_written for sentence in prose.sentences),
        )
    for kind, count in counts.items():
        click.echo(f"{settings.model}, {kind}: {dict(count)}")


if __name__ == "__main__":
    main()
