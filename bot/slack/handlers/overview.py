"""Handles requests for help, the list of worlds and a world's top hits."""

from dataclasses import replace

from bot.errors import USER_ERRORS, UserError
from bot.service.registry import World
from bot.slack.message_parser import ParsedMessage
from bot.slack.public_questions import is_public_available
from bot.slack.query_resolution import NO_WORLD_MESSAGE, resolve_molecules, resolve_query
from bot.slack.request_context import RequestContext
from cards.formatting import format_list
from cards.render.slack import (
    make_actions_block,
    make_button,
    make_context_block,
    make_message,
    make_notice,
    make_text_block,
    make_titled_block,
)
from evidence.progress import ignore_progress
from ledger.thread_state import ThreadState

DEFAULT_HIT_COUNT, MAX_HIT_COUNT, MAX_WORLD_COUNT = 10, 25, 60
HIT_VERDICTS = ("driver", "unresolved", "surrogate")
HELP = """\
`{world} PROT_0123` gives that protein's card.
`does PCSK9 cause coronary artery disease?` finds the world that has both.
`{world} PROT_0123 vs PROT_0456` compares two.
`top {world}` ranks every protein.
`{world} study` runs a campaign on every protein and attaches its report.
`worlds` lists the cohorts and study collections that you can ask about.
In a card's thread, a name alone will do, or `why?`, `is it safe?`, `a line for the deck` or `knock it down`.
`/experiment {world} PROT_0123 knockdown` gives a quote. Only your Confirm buys it.
`/budget` shows the balance and who spent what."""
PUBLIC_HELP = (
    "`public PCSK9 coronary artery disease` or `public urate gout` asks the public sources, with no data of "
    "yours. End with `only drugs literature` to fetch fewer sections."
)
PUBLIC_DESCRIPTION = "• public: any real gene or metabolite and disease, from the public sources"
ONLY_AGGREGATES = (
    "I cannot share that. Only aggregates go to Slack: no participant's id or row, and no group under ten "
    "participants. A card's Outcome by genotype figure shows the groups."
)


def show_help(context: RequestContext, parsed: ParsedMessage) -> None:
    example = next((world.name for world in context.list_worlds()), "WORLD")
    title = "Does this protein cause the disease, and what should a drug do to it?"
    lines = [PUBLIC_HELP] * is_public_available(context) + HELP.format(world=example).splitlines()
    usage = make_titled_block(lines, title)
    context.reply_sender.send_reply(
        make_message(title, usage, make_context_block("In a channel or a thread, mention me each time."))
    )


def accept_thanks(context: RequestContext, parsed: ParsedMessage) -> None:
    context.reply_sender.send_reply(make_notice("You are welcome."))


def reject_participant_request(context: RequestContext, parsed: ParsedMessage) -> None:
    raise UserError(ONLY_AGGREGATES)


def list_worlds(context: RequestContext, parsed: ParsedMessage) -> None:
    worlds = [context.authorise_world(world.id) for world in context.list_worlds()[:MAX_WORLD_COUNT]]
    lines = [_describe_world(context, world) for world in worlds]
    if not (lines := lines + [PUBLIC_DESCRIPTION] * is_public_available(context)):
        raise UserError(NO_WORLD_MESSAGE)
    top_buttons = [
        make_button(f"Top hits in {world.name}", "ask", f"top {world.name}") for world in worlds[:5]
    ]
    groups = (make_titled_block(lines[index : index + 15]) for index in range(0, len(lines), 15))
    context.reply_sender.send_reply(
        make_message("Worlds", make_titled_block([], "Worlds"), *groups, make_actions_block(top_buttons))
    )


def show_top_hits(context: RequestContext, parsed: ParsedMessage) -> None:
    query = resolve_query(context, parsed)
    resolve_molecules(context, query, required=False)  # requires the index, and rejects a mistyped world
    requested_count = next((int(word) for word in query.words if word.isdecimal()), DEFAULT_HIT_COUNT)
    with context.app.analysis_semaphore:
        screened = context.get_backend(query.world).run_screen(query.outcome, ignore_progress)
    hits = [target for target in screened.rows if target.classification.verdict in HIT_VERDICTS]
    shown = hits[: min(requested_count or DEFAULT_HIT_COUNT, MAX_HIT_COUNT)]
    lines = [f"{rank}. {target.label}: {target.headline}" for rank, target in enumerate(shown, 1)]
    if len(shown) < len(hits):
        lines.append(f"And {len(hits) - len(shown)} more.")
    title = f"Top hits in {query.world.name}"
    reply = make_message(
        title,
        make_titled_block(
            lines or ["None: no protein is likely causal, a surrogate or in an unresolved set."], title
        ),
        make_text_block(screened.format_verdict_counts()),
        make_actions_block(
            [
                make_button(
                    target.label,
                    "ask",
                    replace(query, outcome=target.outcome or query.outcome).format_message(target.molecule),
                )
                for target in shown
            ]
        ),
        make_context_block(*query.notes, f"A rank is not a confidence. Run {screened.run}"),
    )
    context.reply_sender.send_reply(reply, f"top {len(shown)} {query.format_message()}")
    context.save_topic(ThreadState(query.world.id, query.outcome, query.run))


def _describe_world(context: RequestContext, world: World) -> str:
    try:
        backend = context.get_backend(world)
        outcomes = backend.list_outcomes()
        details = ["ready" if backend.is_built() else "indexed when first asked"]
    except (*USER_ERRORS, OSError):
        return f"• {world.name}: its files cannot be read"
    details += ["summary statistics"] * (world.design == "two_sample")
    details += ["synthetic"] * (world.sealed is not None) + ["has a lab"] * world.has_lab
    if len(outcomes) > 1:
        details.append(f"outcomes {format_list(outcomes)}")
    return f"• {world.name}: {'; '.join(details)}"
