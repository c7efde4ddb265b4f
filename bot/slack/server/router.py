"""Routes each request to its handler, first building the world's index if necessary."""

from collections.abc import Callable

from bot.errors import UserError
from bot.slack.handlers import campaign, card, card_actions, follow_up, order, overview, public, unclear
from bot.slack.index_worker import IndexRequest
from bot.slack.intents import FOLLOW_UP_INTENTS, Intent
from bot.slack.interpretation import interpret_message, replace_request_text
from bot.slack.message_parser import ParsedMessage
from bot.slack.query_resolution import ChoiceRequiredError, NotIndexedError
from bot.slack.request_context import DeferredTask, RequestContext
from cards.render.slack import make_actions_block, make_button, make_notice

INTENT_HANDLERS: dict[Intent, Callable[[RequestContext, ParsedMessage], DeferredTask | None]] = {
    "card": card.handle_card_request,
    "compare": card.handle_card_request,
    "unclear": unclear.handle_unclear_message,
    **dict.fromkeys(FOLLOW_UP_INTENTS, follow_up.handle_follow_up),
    "experiment": order.handle_experiment,
    "budget": order.show_budget,
    "study": campaign.handle_campaign,
    "top": overview.show_top_hits,
    "worlds": overview.list_worlds,
    "help": overview.show_help,
    "thanks": overview.accept_thanks,
    "participant_data": overview.reject_participant_request,
}
ACTION_HANDLERS: dict[str, Callable[[RequestContext], DeferredTask | None]] = {
    "next": order.handle_next_step,
    "confirm": order.handle_order_confirm,
    "cancel": order.handle_order_cancel,
    "fund": campaign.handle_offer_confirm,
    "decline": campaign.handle_offer_decline,
    "evidence": card_actions.show_evidence,
    "sections": card_actions.select_sections,
    "ledger": card_actions.show_ledger,
    "html": card_actions.attach_page,
    "figure": card_actions.attach_figure,
    "public": public.show_public_evidence,
}


def route_request(context: RequestContext) -> DeferredTask | None:
    """The value of an `ask` button is parsed as a message."""
    request = context.request
    if request.kind == "click" and request.action != "ask":
        if request.action not in ACTION_HANDLERS:
            raise UserError("That button no longer works. Ask for the card again.")
        return ACTION_HANDLERS[request.action](context)
    parsed = interpret_message(context)
    if parsed.text:
        context = replace_request_text(context, parsed.text)
    return INTENT_HANDLERS[parsed.intent](context, parsed)


def run_handler(context: RequestContext, callback: Callable[[], DeferredTask | None]) -> DeferredTask | None:
    """Run `callback`, handling its need for a user's choice or for an index."""
    try:
        return callback()
    except ChoiceRequiredError as choice:
        options = [make_button(label, "ask", text) for label, text in choice.options.items()]
        context.reply_sender.send_reply(make_notice(str(choice), make_actions_block(options)))
        return None
    except NotIndexedError as error:
        return _wait_for_index(context, error, callback)


def _wait_for_index(
    context: RequestContext, error: NotIndexedError, callback: Callable[[], DeferredTask | None]
) -> DeferredTask:
    world, outcome = error.world, error.outcome
    seconds = context.get_backend(world).estimate_build_seconds()
    status = f"{world.name} has to be indexed first, which takes {_format_duration(seconds)}."
    status += " I will then answer here."
    if context.app.index_worker.has_other_requests(world):
        status += " Another world is ahead of it."
    ts = None
    if context.request.private:
        context.reply_sender.post_ephemeral(make_notice(status), f"indexing {world.id}")
    else:
        ts = context.reply_sender.post_message(make_notice(status), f"indexing {world.id}").ts

    def update_status(text: str) -> None:
        if ts:
            context.reply_sender.update_message(ts, make_notice(text))

    index_request = IndexRequest(
        world, outcome, lambda stage, done: update_status(f"{status} {stage}: {done:.0%}.")
    )

    def build_index() -> DeferredTask:
        try:
            context.app.index_worker.build_index(index_request)
        except UserError:
            update_status(f"{world.name} could not be indexed.")
            raise
        update_status(f"{world.name} is indexed.")
        context.get_backend.cache_clear()
        return context.defer_reply(callback)

    context.app.index_worker.add_request(index_request)
    return DeferredTask("index", world.id, build_index)


def _format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"about {max(10, round(seconds, -1)):.0f} seconds"
    return f"about {seconds / 60:.0f} minutes"
