"""Renders a card as Slack Block Kit, within its size limits. Text never becomes a link or a mention."""

import html
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from cards.model import Card, Line
from cards.public_results import RESPONSE_TOOL
from cards.run_results import NOT_APPLICABLE
from ledger.models import Call, RunRecord

Block = dict[str, Any]
Action = Literal[
    "ask",
    "next",
    "evidence",
    "sections",
    "ledger",
    "html",
    "figure",
    "public",
    "confirm",
    "cancel",
    "fund",
    "decline",
]

MAX_HEADER_LENGTH, MAX_LABEL_LENGTH, MAX_SECTION_LENGTH, MAX_VALUE_LENGTH = 150, 75, 3_000, 2_000
MAX_BUTTON_COUNT, MAX_CHECKBOX_COUNT = 25, 10
MAX_BODY_LENGTH = 11_000
"""Characters for the variable part of a message. Slack has rejected a total of about 13,200."""
TOO_LONG = "That is more than one message holds. Untick a section, or press Full card."


@dataclass(frozen=True)
class Message:
    """`text` is the fallback for notifications and screen readers."""

    text: str
    blocks: list[Block]


def escape_mrkdwn(text: str) -> str:
    return html.escape(text, quote=False)


def truncate_text(text: str, max_length: int) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def make_message(text: str, *blocks: Block | None) -> Message:
    return Message(
        truncate_text(escape_mrkdwn(text), MAX_SECTION_LENGTH), [block for block in blocks if block]
    )


def make_notice(text: str, *blocks: Block | None) -> Message:
    """Return a message with `text` as unformatted text, followed by `blocks`."""
    return make_message(text, make_text_block(text), *blocks)


def make_text_block(text: str) -> Block:
    return {"type": "section", "text": _make_plain_text(text, MAX_SECTION_LENGTH)}


def make_titled_block(lines: Iterable[str], title: str | None = None) -> Block:
    """Return a block of escaped `lines` under a bold `title`."""
    return make_mrkdwn_block([*([f"*{escape_mrkdwn(title)}*"] if title else []), *map(escape_mrkdwn, lines)])


def format_bullets(lines: Iterable[str]) -> list[str]:
    return [f"• {line}" for line in lines]


def make_mrkdwn_block(lines: Iterable[str]) -> Block:
    """`lines` must already be escaped. `verbatim` disables Slack's automatic links and mentions."""
    text = truncate_text("\n".join(lines), MAX_SECTION_LENGTH)
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}


def make_context_block(*texts: str | None) -> Block | None:
    text = " ".join(filter(None, texts))
    return {"type": "context", "elements": [_make_plain_text(text, MAX_SECTION_LENGTH)]} if text else None


def make_button(label: str, action: Action, value: str, *, primary: bool = False) -> Block:
    style = {"style": "primary"} if primary else {}
    text = _make_plain_text(label, MAX_LABEL_LENGTH)
    return {"type": "button", "text": text, "action_id": action, "value": value[:MAX_VALUE_LENGTH]} | style


def make_actions_block(row: Sequence[Block]) -> Block | None:
    """Action ids must be unique within a block, so `:index` is appended to them."""
    elements = [
        element | {"action_id": f"{element['action_id']}:{index}"}
        for index, element in enumerate(row[:MAX_BUTTON_COUNT])
    ]
    return {"type": "actions", "elements": elements} if elements else None


def to_slack(
    card: Card, figures: Mapping[str, str], notes: Sequence[str] = (), buttons: Sequence[Block] = ()
) -> Message:
    """Render the first screen. `figures` maps keys to button labels, and `notes` lists assumptions.

    `buttons` follow those that every card has.
    """
    fits = len(card.headline) <= MAX_HEADER_LENGTH
    verdict = (
        {"type": "header", "text": _make_plain_text(card.headline, MAX_HEADER_LENGTH)}
        if fits
        else make_text_block(card.headline)
    )
    actions: dict[str, Action] = {"Evidence": "evidence", "Ledger": "ledger", "Full card": "html"}
    return make_message(
        f"{card.title}: {card.headline}",
        make_titled_block([], card.title),
        make_context_block(card.substitution, *notes),
        verdict | {"block_id": "verdict"},
        make_titled_block(format_summary_lines(card)),
        make_mrkdwn_block([f"*Next:* {escape_mrkdwn(card.next_step.text)}"]),
        make_actions_block(
            [
                *_make_next_buttons(card),
                *(make_button(label, action, card.run) for label, action in actions.items()),
                *buttons,
            ]
        ),
        make_actions_block(
            [make_button(label, "figure", f"{card.run} {key}") for key, label in figures.items()]
        ),
        make_context_block(card.footer),
    )


def format_summary_lines(card: Card) -> list[str]:
    """Return the reason, then the other summary lines as bullets."""
    reason, *facts = (line.text for line in card.summary)
    return [reason, *format_bullets(facts)]


def render_section_checklist(card: Card, selected_keys: Collection[str]) -> Message:
    """Render a checkbox per section, or a menu if they are too many, then the sections in `selected_keys`."""
    options = [
        {"text": _make_plain_text(section.title, MAX_LABEL_LENGTH), "value": section.key}
        for section in card.sections
    ]
    selector: Block = {"action_id": "sections", "options": options}
    if selected_options := [option for option in options if option["value"] in selected_keys]:
        selector["initial_options"] = selected_options
    selector_block = (
        {"type": "actions", "elements": [selector | {"type": "checkboxes"}]}
        if len(options) <= MAX_CHECKBOX_COUNT
        else make_text_block("Sections to show:") | {"accessory": selector | {"type": "multi_static_select"}}
    )
    blocks = [
        make_titled_block(format_bullets(map(_format_cited_line, section.lines)), section.title)
        for section in card.sections
        if section.key in selected_keys
    ]
    kept = _truncate_sections(blocks)
    return make_message(
        f"Evidence for {card.title}",
        make_titled_block([], f"Evidence for {card.title}"),
        selector_block | {"block_id": card.run},
        *kept,
        make_text_block(TOO_LONG) if len(kept) < len(blocks) else None,
        make_context_block(
            "The verdict uses every check, whatever is ticked.", f"[n] is call n of run {card.run}."
        ),
    )


def render_ledger(record: RunRecord) -> Message:
    run = record.run
    title = f"Ledger of run {run.id}: {run.subject} · {run.world}"
    lines = [_format_call(call) for call in record.calls if call.tool != RESPONSE_TOOL]
    if response_count := len(record.calls) - len(lines):
        lines.append(f"The other {response_count:,} calls are the public sources' raw responses.")
    return make_message(
        title,
        make_titled_block(lines, title),
        make_context_block(
            f"Made {run.created[:16].replace('T', ' ')} UTC from release {run.fingerprint[:12]}.",
            "A check made while indexing shows its time for all proteins.",
            f"The hash chain ends {record.calls[-1].hash[:12]}.",
            f"For every argument and result, run: targetcard ledger {run.id}",
        ),
    )


def _make_next_buttons(card: Card) -> list[Block]:
    step = card.next_step
    if step.protein is None:
        return []
    label = f"Quote {step.experiment.replace('_', ' ')}" if step.experiment else f"Open {step.protein}"
    return [make_button(label, "next", card.run, primary=True)]


def _format_cited_line(line: Line) -> str:
    calls = ", ".join(str(source.call) for source in line.sources)
    return f"{line.text} [{calls}]" if calls else line.text


def _format_call(call: Call) -> str:
    status = "not applicable" if call.result == NOT_APPLICABLE else f"{call.seconds * 1000:,.0f} ms"
    return f"[{call.number}] {call.tool}: {f'FAILED, {call.error}' if call.error else status}"


def _truncate_sections(sections: list[Block]) -> list[Block]:
    while sum(len(section["text"]["text"]) for section in sections) > MAX_BODY_LENGTH:
        sections = sections[:-1]
    return sections


def _make_plain_text(text: str, max_length: int) -> Block:
    return {"type": "plain_text", "text": truncate_text(text, max_length), "emoji": False}
