"""Handles cards from the public sources, and the Public evidence button of other cards."""

from bot.service.backends.public import PublicBackend
from bot.service.card_runs import load_card
from bot.service.public_evidence import add_public_evidence
from bot.service.registry import PUBLIC_WORLD
from bot.slack.public_questions import PublicQuestion, is_public_thread
from bot.slack.query_resolution import ChoiceRequiredError
from bot.slack.request_context import RequestContext
from cards.figures.catalogue import available
from cards.model import Card
from cards.public_results import PublicResults
from cards.render.slack import Message, make_button, render_section_checklist, to_slack
from cards.run_results import parse_results
from cards.sections.public.effectors import list_effectors
from cards.sections.public.retrieved import TARGET_SECTIONS
from evidence.public.names import AmbiguousPairError, NamePair, list_name_pairs
from evidence.results.public import Gene
from ledger.runs import read_run
from ledger.thread_state import ThreadState

MAX_EFFECTOR_BUTTONS = 5
DEFAULT_SECTIONS = ("effectors", *TARGET_SECTIONS)


def post_public_card(context: RequestContext, question: PublicQuestion) -> Card:
    """Post the card once its verdict's sources have answered, and then its slower sections."""
    try:
        pending = PublicBackend(context.service).start_card(_list_pairs(context, question), question.sections)
    except AmbiguousPairError as error:
        options = {
            choice.label: question.format_message(f"{choice.exposure} on {choice.disease}")
            for choice in error.choices
        }
        raise ChoiceRequiredError(error.question, options) from error
    names, sender = pending.runner.names, context.reply_sender
    assert names.disease is not None
    step = f"card {PUBLIC_WORLD.name} {names.exposure.id} {names.disease.id}"
    previous = sender.find_step_reply(step)
    card = load_card(context.service, previous.run) if previous and previous.run else pending.record_verdict()
    notes = [] if question.is_world_explicit else ["Using the public sources."]
    reply = sender.post_message(_render_card(context, card, notes), step, card.run)
    context.save_topic(ThreadState(PUBLIC_WORLD.id, names.disease.id, card.run))
    card = pending.record_sections(card.run)
    if reply.ts:
        sender.update_message(reply.ts, _render_card(context, card, notes))
    sections = render_section_checklist(card, question.sections or DEFAULT_SECTIONS)
    sender.post_message(sections, f"sections {card.run}")
    return card


def show_public_evidence(context: RequestContext) -> None:
    world, record = context.open_run(context.request.text)
    card = add_public_evidence(context.service, world, record.run.id)
    context.reply_sender.send_reply(render_section_checklist(card, (*TARGET_SECTIONS, "sources")))


def _list_pairs(context: RequestContext, question: PublicQuestion) -> list[NamePair]:
    """In a public card's thread, one name alone replaces that card's exposure or disease."""
    topic = context.load_topic()
    if not (topic and topic.run and is_public_thread(context)):
        return list_name_pairs(question.text)
    exposure = _load_results(context, topic.run).names.exposure
    name = exposure.id if isinstance(exposure, Gene) or exposure.trait else exposure.name
    return list_name_pairs(question.text, name, topic.outcome)


def _load_results(context: RequestContext, run: str) -> PublicResults:
    return parse_results(read_run(context.service.ledger, run), PublicResults)


def _render_card(context: RequestContext, card: Card, notes: list[str]) -> Message:
    results = _load_results(context, card.run)
    assert results.names.disease is not None
    buttons = [
        make_button(
            f"Open {effector.gene.symbol}",
            "ask",
            f"{PUBLIC_WORLD.name} {effector.gene.gene_id} on {results.names.disease.id}",
        )
        for effector in list_effectors(results)[:MAX_EFFECTOR_BUTTONS]
    ]
    figures = {figure.key: figure.title for figure in available(read_run(context.service.ledger, card.run))}
    return to_slack(card, figures, notes, buttons)
