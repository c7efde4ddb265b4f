"""Writes a card's run to the ledger, and reads it back."""

from bot.service.context import ServiceContext
from bot.service.tool_calls import call_tool
from cards.build import build_card
from cards.designs.registry import load_design
from cards.model import Card
from evidence.results import Question
from ledger.models import CallEntry
from ledger.runs import append_calls, read_run, write_run


def record_card(
    context: ServiceContext, question: Question, entries: list[CallEntry], fingerprint: str
) -> Card:
    """Store `entries` as a new run, and return its card."""
    record = write_run(
        context.ledger,
        entries,
        kind="card",
        world=question.world,
        subject=question.molecule,
        fingerprint=fingerprint,
    )
    design, results = load_design(record)
    # The verdict is recorded so that a replay can detect a change in the classifier.
    verdict = call_tool("verdict", {}, lambda: design.build_first_screen(results).classification)
    return build_card(append_calls(context.ledger, record.run.id, [verdict]))


def load_card(context: ServiceContext, run: str) -> Card:
    """Rebuild the card of a recorded `run`."""
    return build_card(read_run(context.ledger, run))
