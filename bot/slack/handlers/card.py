"""Handles requests for cards and comparisons."""

from dataclasses import replace
from functools import partial

from bot.errors import UserError
from bot.service.card_runs import load_card
from bot.service.public_evidence import get_gene_name
from bot.service.registry import PUBLIC_WORLD
from bot.service.summary_generation import ModelSettings, add_prose
from bot.slack.handlers.public import post_public_card
from bot.slack.message_parser import ParsedMessage
from bot.slack.public_questions import is_public_available, may_send_question, parse_public_question
from bot.slack.query_resolution import (
    ChoiceRequiredError,
    ResolvedQuery,
    load_name_index,
    resolve_molecules,
    resolve_query,
)
from bot.slack.request_context import DeferredTask, RequestContext
from cards import followups
from cards.designs.registry import load_design
from cards.figures.catalogue import available
from cards.model import Card
from cards.render.slack import (
    format_summary_lines,
    make_actions_block,
    make_button,
    make_context_block,
    make_message,
    make_notice,
    make_text_block,
    make_titled_block,
    to_slack,
)
from cards.run_results import RecordedResults, parse_question
from evidence.progress import ignore_progress
from ledger.runs import read_run
from ledger.thread_state import ThreadState

NO_MOLECULE = (
    "I found no protein in that. Name one, ask for the `top` hits, or say `help` to see what I understand."
)


def handle_card_request(context: RequestContext, parsed: ParsedMessage) -> DeferredTask | None:
    """A refusal of a message that names no world offers the public sources, if it could be for them."""
    if parsed.worlds:
        return _handle_world_request(context, parsed)
    question = parse_public_question(context.request.text)
    if may_send_question(context, question):
        return _defer_summary(context, post_public_card(context, question))
    if not (question.has_two_names and is_public_available(context)):
        return _handle_world_request(context, parsed)
    try:
        return _handle_world_request(context, parsed, question.format_message())
    except UserError as error:
        options = error.options if isinstance(error, ChoiceRequiredError) else {}
        public_option = {PUBLIC_WORLD.name: question.format_message()}
        raise ChoiceRequiredError(str(error), public_option | options) from error


def _handle_world_request(
    context: RequestContext, parsed: ParsedMessage, public_message: str | None = None
) -> DeferredTask | None:
    query, raw_names = resolve_molecules(context, resolve_query(context, parsed), required=True)
    if query.is_outcome_explicit:
        query = replace(query, public_message=public_message)
    if not raw_names:
        raise UserError(f"Using {query.world.name}. {NO_MOLECULE}")
    if len(raw_names) > 2:
        raise UserError("Ask about one protein at a time, or compare two with `vs`.")
    if len(raw_names) == 2:
        _post_comparison(context, query, raw_names)
        return None
    return post_card_and_summary(context, query, raw_names[0])


def compute_card(context: RequestContext, query: ResolvedQuery, raw_name: str) -> Card:
    with context.app.analysis_semaphore:
        return context.get_backend(query.world).create_card(raw_name, query.outcome, ignore_progress)


def post_card(context: RequestContext, query: ResolvedQuery, raw_name: str) -> Card:
    """Post a card. The step uses the resolved name, so an edit that only changes spelling posts nothing."""
    name = load_name_index(context, query).resolve_name(raw_name).name
    step = f"card {query.format_message(name)}"
    previous = context.reply_sender.find_step_reply(step)
    card = (
        load_card(context.service, previous.run)
        if previous and previous.run
        else compute_card(context, query, raw_name)
    )
    record = read_run(context.service.ledger, card.run)
    figures, buttons = {figure.key: figure.title for figure in available(record)}, []
    if get_gene_name(record) and is_public_available(context):
        buttons.append(make_button("Public evidence", "public", card.run))
    if query.public_message:
        buttons.append(make_button("Ask public", "ask", query.public_message))
    context.reply_sender.post_message(to_slack(card, figures, query.notes, buttons), step, card.run)
    context.save_topic(ThreadState(query.world.id, query.outcome, card.run))
    return card


def post_card_and_summary(
    context: RequestContext, query: ResolvedQuery, raw_name: str
) -> DeferredTask | None:
    return _defer_summary(context, post_card(context, query, raw_name))


def _defer_summary(context: RequestContext, card: Card) -> DeferredTask | None:
    model = context.app.model
    return (
        DeferredTask("model", card.run, partial(_post_summary, context, card.run, model)) if model else None
    )


def resolve_run_query(context: RequestContext, run: str) -> ResolvedQuery:
    world, record = context.open_run(run)
    if len(context.get_backend(world).list_outcomes()) <= 1:
        return ResolvedQuery(world, None, run=run)
    outcome = parse_question(record).outcome
    return ResolvedQuery(world, outcome, notes=(f"Outcome: {outcome}.",), run=run)


def load_run_results(context: RequestContext, run: str) -> RecordedResults:
    return load_design(read_run(context.service.ledger, run))[1]


def _post_summary(context: RequestContext, run: str, model: ModelSettings) -> None:
    if prose := add_prose(context.service, run, model).prose:
        context.reply_sender.post_message(make_notice(prose), f"prose {run}")


def _post_comparison(context: RequestContext, query: ResolvedQuery, raw_names: list[str]) -> None:
    cards = [compute_card(context, query, raw_name) for raw_name in raw_names]
    names = [card.molecule for card in cards]
    title = f"{' vs '.join(names)} · {query.world.name}"
    reply = make_message(
        title,
        make_titled_block([], title),
        make_context_block(*(card.substitution for card in cards), *query.notes),
        *(
            make_titled_block(format_summary_lines(card), f"{card.molecule}: {card.headline}")
            for card in cards
        ),
        make_text_block(
            followups.describe_shared_instrument(*(load_run_results(context, card.run) for card in cards))
        ),
        make_actions_block(
            [make_button(f"Open {name}", "ask", query.format_message(name)) for name in names]
        ),
        make_context_block(f"Runs {' and '.join(card.run for card in cards)}"),
    )
    context.reply_sender.send_reply(reply, f"compare {query.format_message(*sorted(names))}")
    context.save_topic(ThreadState(query.world.id, query.outcome))
