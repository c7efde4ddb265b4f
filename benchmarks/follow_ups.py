"""Scores follow-up questions through the Slack handlers, with no model and with every service on loopback.

python -m benchmarks.follow_ups labels
python -m benchmarks.follow_ups score FILE.jsonl
"""

import json
import os
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from tests.support.follow_up_threads import LABELS, THREAD_SETTINGS, FollowUpThreads, create_worlds
from tests.support.slack_server import SlackServer
from tests.support.sources_server import SourcesServer


@click.group()
def main() -> None:
    pass


@main.command("labels")
def print_labels() -> None:
    """Print the thread settings and the intent labels, for someone who writes questions."""
    click.echo('Each line is {"world": KIND, "text": MESSAGE, "expected": LABEL}.')
    click.echo('If several labels would be right, "expected" may be a list.\n\nKinds, and their threads:')
    for kind, setting in THREAD_SETTINGS.items():
        click.echo(f"  {kind}: {setting}")
    click.echo("\nLabels:")
    for label, definition in LABELS.items():
        click.echo(f"  {label}: {definition}")


@main.command("score")
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def score_questions(path: Path) -> None:
    """Count the questions in PATH that get the right answer, buttons (or a refusal), or a wrong answer."""
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
    for case in cases:
        case["expected"] = [case["expected"]] if isinstance(case["expected"], str) else case["expected"]
        if case["world"] not in THREAD_SETTINGS or not set(case["expected"]) <= LABELS.keys():
            raise click.ClickException(f"Unknown world or expected label in {case}. See `labels`.")
    counts = Counter[str]()
    with TemporaryDirectory() as directory, SlackServer() as slack, SourcesServer() as sources:
        os.environ.update(slack.environment, TARGETCARD_SOURCES_URL=sources.url)
        threads = FollowUpThreads(slack, create_worlds(Path(directory)))
        for case in cases:
            answer = threads.ask_question(case["world"], case["text"])
            score = (
                "right"
                if answer.label in case["expected"]
                else "buttons"
                if answer.label == "none"
                else "wrong"
            )
            counts[score] += 1
            if score != "right":
                detail = (
                    answer.label if score == "wrong" else f"{answer.text[:50]!r} {list(answer.options)[:2]}"
                )
                click.echo(
                    f"{score}: {case['world']}, {case['text']!r}, expected {case['expected']}, got {detail}"
                )
    click.echo(", ".join(f"{score} {counts[score]}/{len(cases)}" for score in ("right", "buttons", "wrong")))


if __name__ == "__main__":
    main()
