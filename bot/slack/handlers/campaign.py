"""Runs a campaign in a thread: first with no budget, then with experiments if the user confirms an offer."""

import secrets
from datetime import UTC, datetime
from functools import partial
from itertools import batched

from pydantic import BaseModel

from bot.errors import UserError
from bot.service.accounts import KIND_NAMES, get_team_account, load_statement, require_experiment_support
from bot.service.campaign.planner import PlannedOrder
from bot.service.campaign.runner import CampaignResult, plan_campaign, run_campaign
from bot.service.orders.purchase import QUOTE_MINUTES, get_quote_expiry
from bot.service.registry import World
from bot.slack.handlers.order import format_requester
from bot.slack.message_parser import ParsedMessage
from bot.slack.query_resolution import resolve_molecules, resolve_query
from bot.slack.request_context import DeferredTask, RequestContext
from cards.render.slack import (
    Message,
    format_bullets,
    make_actions_block,
    make_button,
    make_message,
    make_mrkdwn_block,
    make_notice,
    make_text_block,
    make_titled_block,
)
from ledger.request_queue import claim_offer, get_received_time

MAX_LISTED_PURCHASES, PURCHASES_PER_BLOCK = 16, 4
"""A receipt with its rationale has about 500 characters, and a section holds 3,000."""


class Offer(BaseModel, frozen=True):
    """A request that `user` approve spending up to `cap` dollars. Its JSON is the value of the buttons."""

    id: str
    world: str
    outcome: str | None
    user: str
    cap: int
    expires: str


def handle_campaign(context: RequestContext, parsed: ParsedMessage) -> DeferredTask:
    query = resolve_query(context, parsed)
    require_experiment_support(query.world)
    if resolve_molecules(context, query, required=False)[1]:
        raise UserError(
            "A campaign covers every protein. For one protein's card, leave out the word `study`."
        )
    return DeferredTask(
        "study", query.world.id, partial(_run_unfunded_campaign, context, query.world, query.outcome)
    )


def handle_offer_confirm(context: RequestContext) -> DeferredTask:
    context.authorise_buyer()
    offer, world = _claim_offer(context)
    context.reply_sender.replace_original(
        make_notice(f"Confirmed: the campaign on {world.name} may spend ${offer.cap:,}.")
    )
    return DeferredTask("study", world.id, partial(_run_funded_campaign, context, world, offer))


def handle_offer_decline(context: RequestContext) -> None:
    _claim_offer(context)
    context.reply_sender.replace_original(make_notice("The offer was declined, and nothing was bought."))


def _claim_offer(context: RequestContext) -> tuple[Offer, World]:
    """Accept only the first click on an offer. That click may be replayed after a restart."""
    offer, ledger = Offer.model_validate_json(context.request.text), context.service.ledger
    world = context.authorise_world(offer.world)
    if offer.user != context.request.user:
        raise UserError("Only the user who requested this campaign can answer its offer. Request your own.")
    if get_received_time(ledger, context.request.key) > offer.expires:
        raise UserError("That offer has expired. Say `study` for a new one.")
    if not claim_offer(ledger, offer.id, context.request.key):
        raise UserError("That offer has already been answered. Say `study` for a new one.")
    return offer, world


def _run_unfunded_campaign(context: RequestContext, world: World, outcome: str | None) -> DeferredTask:
    service, account = context.service, get_team_account(context.service, world)
    result = _run_team_campaign(context, world, outcome, 0, context.request.key)
    available = load_statement(service, account).available
    plan = plan_campaign(service, world, budget=available, account=account, outcome=outcome)
    offer = _build_offer(context, world, outcome, plan, available) if plan else None
    return context.defer_reply(_post_report, context, world, result, offer)


def _run_funded_campaign(context: RequestContext, world: World, offer: Offer) -> DeferredTask:
    result = _run_team_campaign(context, world, offer.outcome, offer.cap, offer.id)
    return context.defer_reply(_post_report, context, world, result, None)


def _run_team_campaign(
    context: RequestContext, world: World, outcome: str | None, budget: int, name: str
) -> CampaignResult:
    """The same `name` resumes after a restart. No file is written, so no participant-level data is left."""
    service, directory = context.service, context.service.home / "studies" / name
    account, user = get_team_account(service, world), context.request.user
    return run_campaign(
        service,
        world,
        budget=budget,
        output_directory=directory,
        account=account,
        outcome=outcome,
        sponsor=user,
        write_files=False,
    )


def _post_report(
    context: RequestContext, world: World, result: CampaignResult, offer: Message | None
) -> None:
    title = f"Campaign on {world.name}"
    lines = format_bullets(result.purchases[:MAX_LISTED_PURCHASES])
    if unlisted_count := len(result.purchases[MAX_LISTED_PURCHASES:]):
        lines.append(f"And {unlisted_count} more, in the report.")
    purchases = [
        make_titled_block(list(group), None if index else "Experiments")
        for index, group in enumerate(batched(lines, PURCHASES_PER_BLOCK, strict=False))
    ]
    context.reply_sender.post_message(
        make_message(title, make_titled_block(format_bullets(result.summary), title), *purchases), title
    )
    context.reply_sender.upload_file(
        result.report_html.encode(),
        filename=f"study-{world.name}.html",
        title=title,
        comment="The full report. Download it and open it in a browser.",
    )
    if offer:
        context.reply_sender.post_message(offer, f"offer {world.id}")


def _build_offer(
    context: RequestContext, world: World, outcome: str | None, plan: list[PlannedOrder], available: int
) -> Message:
    """The cap is the total price of the listed experiments, so the user approves nothing unlisted."""
    user, cap = context.request.user, min(sum(order.price for order in plan), available)
    offer = Offer(
        id=secrets.token_hex(8),
        world=world.id,
        outcome=outcome,
        user=user,
        cap=cap,
        expires=get_quote_expiry(datetime.now(UTC)),
    ).model_dump_json()
    lines = [
        f"{KIND_NAMES[order.kind].capitalize()} of {order.protein}, ${order.price:,}: {order.rationale}"
        for order in plan
    ]
    title = "Experiments that could change a decision"
    return make_message(
        title,
        make_titled_block(format_bullets(lines), title),
        make_text_block(
            f"The plan is updated after each result, and never spends over ${cap:,} of the team's "
            f"${available:,}. This offer is valid for {QUOTE_MINUTES} minutes."
        ),
        make_mrkdwn_block([f"Nothing is bought until {format_requester(user)} confirms."]),
        make_actions_block(
            [
                make_button(f"Confirm up to ${cap:,}", "fund", offer, primary=True),
                make_button("Cancel", "decline", offer),
            ]
        ),
    )
