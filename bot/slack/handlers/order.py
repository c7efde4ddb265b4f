"""Handles quotes, orders and the budget. It authorises users; `bot.service.orders` does the accounting."""

from collections import Counter
from dataclasses import replace
from functools import partial

from bot.errors import UserError
from bot.service.accounts import (
    KIND_NAMES,
    Order,
    get_team_account,
    load_statement,
    load_world_statement,
    require_experiment_support,
)
from bot.service.card_runs import load_card
from bot.service.cohort_card import list_collinear_proteins
from bot.service.orders.purchase import (
    cancel_order,
    confirm_order,
    load_order,
    load_owned_order,
    reconcile_world_orders,
)
from bot.service.orders.quotes import create_quote
from bot.service.orders.suspension import list_suspensions
from bot.service.registry import World
from bot.slack.handlers.card import (
    compute_card,
    post_card,
    post_card_and_summary,
    resolve_run_query,
)
from bot.slack.handlers.follow_up import find_current_card, resolve_single_molecule
from bot.slack.message_parser import ParsedMessage, match_experiment_kind
from bot.slack.query_resolution import ChoiceRequiredError, ResolvedQuery, resolve_query
from bot.slack.request_context import DeferredTask, RequestContext
from bot.slack.settings import MEMBER_ID
from bot.slack.tokenizer import is_stop_word
from cards.model import Card
from cards.render.slack import (
    Block,
    escape_mrkdwn,
    format_bullets,
    make_actions_block,
    make_button,
    make_context_block,
    make_message,
    make_mrkdwn_block,
    make_notice,
    make_text_block,
    make_titled_block,
)
from cards.run_results import parse_run_results
from evidence.results import ExperimentKind

USAGE = "Name a world, a protein and a kind, as in: /experiment dcm-01 PROT_0123 knockdown"
MIN_POLL_SECONDS, MAX_POLL_SECONDS = 2, 600
"""Bounds on the exponential backoff for polling an uncertain order."""
MAX_UPDATED_CARDS, MAX_LISTED_ORDERS, MAX_LISTED_WORLDS = 4, 15, 20


def handle_experiment(context: RequestContext, parsed: ParsedMessage) -> None:
    context.authorise_buyer()
    if context.request.kind == "command" and all(map(is_stop_word, parsed.words)):
        raise UserError(USAGE)
    require_experiment_support(resolve_query(context, parsed).world)
    query, raw_name = resolve_single_molecule(context, parsed)
    card = find_current_card(context, query, raw_name) or compute_card(context, query, raw_name)
    kind = match_experiment_kind(parsed.words)
    if kind is None:
        options = {
            name.capitalize(): query.format_message(card.molecule, key) for key, name in KIND_NAMES.items()
        }
        raise ChoiceRequiredError(f"Which experiment on {card.molecule}?", options)
    _post_quote(context, query, card, card.molecule, kind)


def handle_next_step(context: RequestContext) -> DeferredTask | None:
    query = resolve_run_query(context, context.request.text)
    card = load_card(context.service, context.request.text)
    step = card.next_step
    if step.protein is None:
        raise UserError("That card's next step has changed. Ask for the card again.")
    if step.experiment is None:
        return post_card_and_summary(context, query, step.protein)
    context.authorise_buyer()
    _post_quote(context, query, card, step.protein, step.experiment)
    return None


def handle_order_confirm(context: RequestContext) -> DeferredTask:
    """Use the order id as the reply origin, so that repeated clicks post each reply once."""
    order_id, _, run = context.request.text.partition(" ")
    query, order = resolve_run_query(context, run), load_order(context.service, order_id)
    context.authorise_world(order.account.world)
    if order.state == "quoted":
        context.authorise_buyer()
    load_owned_order(context.service, order_id, context.request.user, "confirm")
    if order.state == "quoted":
        context.reply_sender.replace_original(
            make_notice(f"{order.title}: confirmed. The result will follow here.")
        )
    context.reply_sender.origin = f"order {order.id}"
    return DeferredTask(
        "lab", order.account.id, partial(_poll_order, context, query, order, MIN_POLL_SECONDS)
    )


def handle_order_cancel(context: RequestContext) -> None:
    context.authorise_world(load_order(context.service, context.request.text).account.world)
    reply = make_notice(cancel_order(context.service, context.request.text, context.request.user).receipt)
    if not context.reply_sender.replace_original(reply):
        context.reply_sender.post_ephemeral(reply)


def show_budget(context: RequestContext, parsed: ParsedMessage) -> None:
    if parsed.worlds or context.load_topic() or not all(map(is_stop_word, parsed.words)):
        worlds = [resolve_query(context, parsed).world]
    else:
        worlds = [context.authorise_world(world.id) for world in context.list_worlds() if world.has_lab]
        worlds = worlds[:MAX_LISTED_WORLDS]
    if not worlds:
        raise UserError("No world in this conversation has a lab, so there is no budget.")
    blocks = [_format_statement(context, world, itemised=len(worlds) <= 3) for world in worlds]
    context.reply_sender.send_reply(make_message("Budget", *blocks))


def format_requester(requester: str) -> str:
    """Return Slack markup. A campaign's `requester` starts with the member id of its sponsor."""
    member = requester.partition(" ")[0]
    return f"<@{member}>" if MEMBER_ID.fullmatch(member) else escape_mrkdwn(requester)


def _post_quote(
    context: RequestContext, query: ResolvedQuery, card: Card, protein: str, kind: ExperimentKind
) -> None:
    user, account = context.request.user, get_team_account(context.service, query.world)
    quote = create_quote(context.service, query.world, account, protein, kind, user, card=card)
    order = quote.order
    label = f"Confirm ${order.price:,}" if order.price else "Confirm (free)"
    reply = make_message(
        f"Quote: {quote.title}",
        make_titled_block(format_bullets(quote.lines), f"Quote: {quote.title}"),
        make_context_block(*query.notes),
        make_mrkdwn_block([f"Nothing is bought until {format_requester(user)} confirms."]),
        make_actions_block(
            [
                make_button(label, "confirm", f"{order.id} {card.run}", primary=True),
                make_button("Cancel", "cancel", order.id),
            ]
        ),
    )
    context.reply_sender.send_reply(reply, f"quote {query.format_message(protein, kind)}")


def _poll_order(
    context: RequestContext, query: ResolvedQuery, order: Order, delay: float
) -> DeferredTask | None:
    """`confirm_order` is idempotent: for an order that was already sent, it only checks for the result."""
    order = confirm_order(context.service, order.id, order.requester)
    if not order.held:
        return context.defer_reply(_post_order_result, context, query, order)
    _post_receipt(context, query, order)
    retry = partial(_poll_order, context, query, order, min(2 * delay, MAX_POLL_SECONDS))
    return DeferredTask("lab", order.account.id, retry, delay_seconds=delay)


def _post_receipt(context: RequestContext, query: ResolvedQuery, order: Order) -> str | None:
    balance = f"{query.world.name}: {load_statement(context.service, order.account).summary}"
    receipt = make_notice(
        order.receipt,
        make_mrkdwn_block([f"Requested by {format_requester(order.requester)}. {escape_mrkdwn(balance)}"]),
    )
    redacted = (
        f"Order {order.id}: {order.status}. {order.charge_summary} I could not post its receipt. "
        "Ask for the card in one of the world's channels in which I may post."
    )
    return context.reply_sender.post_message(receipt, f"receipt {order.state}", redacted=redacted).ts


def _post_order_result(context: RequestContext, query: ResolvedQuery, order: Order) -> None:
    """Post the receipt, then updated cards for the collinear set, with the queried protein last."""
    receipt = _post_receipt(context, query, order)
    if order.result is None or query.run is None:
        return
    if context.reply_sender.thread is None and not context.request.is_direct:
        context.reply_sender.thread = receipt
    results = parse_run_results(context.open_run(query.run)[1])
    members = [order.protein, *list_collinear_proteins(results)]
    others = [name for name in dict.fromkeys(members) if name != results.question.molecule]
    query = replace(query, notes=(*query.notes, f"After order {order.id}: {order.title}."))
    for name in [*others[: MAX_UPDATED_CARDS - 1], results.question.molecule]:
        post_card(context, query, name)


def _format_statement(context: RequestContext, world: World, *, itemised: bool) -> Block:
    reconcile_world_orders(context.service, world.id)
    balance = load_world_statement(context.service, world)
    if not (world.has_lab or balance.confirmed_orders):
        return make_text_block(f"{world.name} has no lab, so there is nothing to spend on.")
    spent: Counter[str] = Counter()
    for order in balance.confirmed_orders:
        spent[format_requester(order.requester)] += order.cost
    lines = [f"*{escape_mrkdwn(world.name)}*: {escape_mrkdwn(balance.summary)}"]
    lines += map(escape_mrkdwn, list_suspensions(context.service, world.id))
    lines += [f"{requester} has spent ${amount:,}." for requester, amount in spent.most_common()]
    for order in balance.confirmed_orders[-MAX_LISTED_ORDERS:] if itemised else ():
        summary = f"• {order.created[:10]} {order.title}: {order.status}, ${order.cost:,}"
        lines.append(f"{escape_mrkdwn(summary)}, {format_requester(order.requester)}")
    return make_mrkdwn_block(lines)
