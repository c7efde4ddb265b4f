"""Answers questions about the latest card of a thread, replacing that card first if it is stale."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.errors import UserError
from bot.service.accounts import get_team_account, load_results
from bot.service.card_runs import load_card
from bot.service.cohort_card import list_collinear_proteins
from bot.slack.handlers import card_actions
from bot.slack.handlers.card import load_run_results, post_card
from bot.slack.intents import FOLLOW_UP_INTENTS, Intent
from bot.slack.interpretation import replace_request_text
from bot.slack.message_parser import ParsedMessage
from bot.slack.query_resolution import ResolvedQuery, load_name_index, resolve_molecules, resolve_query
from bot.slack.request_context import RequestContext
from cards import followups
from cards.figures.catalogue import available
from cards.model import Card
from cards.render.slack import (
    MAX_SECTION_LENGTH,
    format_bullets,
    make_actions_block,
    make_button,
    make_context_block,
    make_notice,
    make_titled_block,
)
from cards.run_results import RunResults
from cards.topics import TOPICS
from ledger.runs import read_run
from replays.bundle import write_bundle
from replays.replay import SHORT_HASH_LENGTH

TEXT_ANSWERS: dict[Intent, Callable[[Card], list[str]]] = {
    "verdict": followups.describe_verdict,
    "why": followups.explain_verdict,
    "safety": followups.describe_safety,
    "next_step": followups.describe_next_step,
    **{key: partial(followups.describe_topic, key=key) for key in TOPICS},
}
BUTTON_HANDLERS: dict[Intent, Callable[[RequestContext], None]] = {
    "evidence": card_actions.show_evidence,
    "ledger": card_actions.show_ledger,
    "html": card_actions.attach_page,
}
MAX_ANSWER_LENGTH = MAX_SECTION_LENGTH - 400
"""Leaves room in one block for bullets, escaping and the line that counts omitted lines."""


def handle_follow_up(context: RequestContext, parsed: ParsedMessage, note: str | None = None) -> None:
    """Answer from the thread's latest card, first posting a new card if the question needs one.

    `note` says how the message was interpreted.
    """
    query, raw_name = resolve_single_molecule(context, parsed)
    card = _load_or_post_card(context, query, raw_name)
    if parsed.intent in BUTTON_HANDLERS:
        BUTTON_HANDLERS[parsed.intent](replace_request_text(context, card.run))
    elif parsed.intent == "figure":
        _send_figure(context, card, parsed.figure)
    elif parsed.intent == "bundle":
        _upload_bundle(context, card)
    else:
        _send_text_answer(context, card, parsed.intent, note)


def resolve_single_molecule(context: RequestContext, parsed: ParsedMessage) -> tuple[ResolvedQuery, str]:
    """Return the molecule named in the message, or else that of the thread's latest card."""
    query, raw_names = resolve_molecules(context, resolve_query(context, parsed), required=False)
    if len(raw_names) > 1:
        raise UserError("Ask that of one protein at a time.")
    if raw_names:
        return query, raw_names[0]
    if query.run is None:
        raise UserError("Which protein? There is no card in this conversation to go by, so name one.")
    return query, read_run(context.service.ledger, query.run).run.subject


def find_current_card(context: RequestContext, query: ResolvedQuery, raw_name: str) -> Card | None:
    """Return the thread's latest card, unless it is for another molecule or is stale."""
    card = _find_thread_card(context, query, raw_name)
    return None if card is None or _find_staleness_cause(context, query, card) else card


def _find_thread_card(context: RequestContext, query: ResolvedQuery, raw_name: str) -> Card | None:
    if query.run is None:
        return None
    card = load_card(context.service, query.run)
    if (
        raw_name == card.molecule
        or load_name_index(context, query).resolve_name(raw_name).name == card.molecule
    ):
        return card
    return None


def _find_staleness_cause(context: RequestContext, query: ResolvedQuery, card: Card) -> str | None:
    """Return what has changed since `card` was made, or None if it is current."""
    fingerprint = read_run(context.service.ledger, card.run).run.fingerprint
    if fingerprint != context.get_backend(query.world).fingerprint:
        return f"The data or analysis of {query.world.name} changed"
    results = load_run_results(context, card.run)
    if isinstance(results, RunResults):
        members = {card.molecule, *list_collinear_proteins(results)}
        completed = load_results(context.service, get_team_account(context.service, query.world))
        if any(
            result.protein in members and result not in results.completed_experiments for result in completed
        ):
            return "An experiment finished"
    return None


def _load_or_post_card(context: RequestContext, query: ResolvedQuery, raw_name: str) -> Card:
    previous = _find_thread_card(context, query, raw_name)
    if previous is None:
        return post_card(context, query, raw_name)
    if (cause := _find_staleness_cause(context, query, previous)) is None:
        return previous
    card = post_card(context, query, raw_name)
    context.reply_sender.post_message(make_notice(followups.describe_update(previous, card, cause)))
    return card


def _send_text_answer(context: RequestContext, card: Card, intent: Intent, note: str | None) -> None:
    if intent == "quotable":
        lead = f"The verdict stays {card.headline}. This is fair to quote, with its caveats:"
        lines = [followups.build_quotable_summary(card, load_run_results(context, card.run))]
    else:
        lead, *facts = TEXT_ANSWERS[intent](card)
        lines = format_bullets(_truncate_lines(facts))
    step = card.next_step
    has_next_button = intent == "next_step" and step.protein is not None
    label = f"Quote {step.experiment.replace('_', ' ')}" if step.experiment else f"Open {step.protein}"
    reply = make_notice(
        lead,
        make_titled_block(lines) if lines else None,
        make_actions_block([make_button(label, "next", card.run)] * has_next_button),
        make_context_block(
            note, f"{FOLLOW_UP_INTENTS[intent].label} · {card.title} · {card.headline} · {card.footer}"
        ),
    )
    context.reply_sender.send_reply(reply, f"{intent} {card.run}")


def _truncate_lines(lines: list[str]) -> list[str]:
    kept = list(lines)
    while len(kept) > 1 and sum(map(len, kept)) > MAX_ANSWER_LENGTH:
        kept.pop()
    omitted_count = len(lines) - len(kept)
    return kept + [f"And {omitted_count} more, in the full card."] * bool(omitted_count)


def _send_figure(context: RequestContext, card: Card, key: str | None) -> None:
    """Upload the figure `key`. If the card lacks it, or `key` is None, offer the card's figures."""
    figures = available(read_run(context.service.ledger, card.run))
    if key == "forest" and card.design == "outcome_scan":
        key = "outcomes"
    if any(figure.key == key for figure in figures):
        card_actions.attach_figure(replace_request_text(context, f"{card.run} {key}"))
        return
    missing = f"This card has no {key.replace('_', '-')} figure. " if key else ""
    lead = f"{missing}The figures of {card.title}:" if figures else "This card has no data for any figure."
    buttons = [make_button(figure.title, "figure", f"{card.run} {figure.key}") for figure in figures]
    context.reply_sender.send_reply(make_notice(lead, make_actions_block(buttons)), f"figure {card.run}")


def _upload_bundle(context: RequestContext, card: Card) -> None:
    with TemporaryDirectory() as directory:
        path = Path(directory, f"{card.run}.replay.json")
        seal = write_bundle(read_run(context.service.ledger, card.run), path)
        content = path.read_bytes()
    context.reply_sender.upload_file(
        content,
        filename=path.name,
        title=card.title,
        comment=(
            f"The ledger of run {card.run}, with seal {seal[:SHORT_HASH_LENGTH]}. "
            "`targetcard replay FILE` shows the card again. It holds no participant's data."
        ),
    )
