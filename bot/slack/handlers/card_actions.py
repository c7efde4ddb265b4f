"""Handles a card's buttons. Each handler reads only the ledger."""

from bot.slack.request_context import RequestContext
from cards.build import build_card
from cards.figures.catalogue import available, draw
from cards.render.html import to_html
from cards.render.slack import render_ledger, render_section_checklist

DEFAULT_SECTIONS = ("tested", "instrument", "effect", "outcomes")


def show_evidence(context: RequestContext) -> None:
    _, record = context.open_run(context.request.text)
    context.reply_sender.send_reply(render_section_checklist(build_card(record), DEFAULT_SECTIONS))


def select_sections(context: RequestContext) -> None:
    _, record = context.open_run(context.request.text)
    reply = render_section_checklist(build_card(record), context.request.ticked)
    if not context.reply_sender.replace_original(reply):
        context.reply_sender.send_reply(reply)


def show_ledger(context: RequestContext) -> None:
    _, record = context.open_run(context.request.text)
    context.reply_sender.send_reply(render_ledger(record))


def attach_page(context: RequestContext) -> None:
    _, record = context.open_run(context.request.text)
    card = build_card(record)
    context.reply_sender.upload_file(
        to_html(record).encode(),
        filename=f"card-{card.run}.html",
        title=card.title,
        comment=f"The full card of {card.molecule}, with every figure. Download it and open it in a browser.",
    )


def attach_figure(context: RequestContext) -> None:
    run, _, key = context.request.text.partition(" ")
    _, record = context.open_run(run)
    figure = draw(record, key)
    title = next(f"{info.title} of {record.run.subject}" for info in available(record) if info.key == key)
    context.reply_sender.upload_file(
        figure.png, filename=f"{key}-{run}.png", title=title, comment=figure.caption, alt=figure.alt_text
    )
