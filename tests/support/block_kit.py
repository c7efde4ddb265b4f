"""Validates Block Kit's documented limits. As in Slack, one violation rejects the whole message."""

from collections.abc import Iterator
from typing import Any

MAX_TOTAL_LENGTH = 13_000
"""Slack has answered `msg_blocks_too_long` at about 13,200."""


def iter_nodes(value: Any) -> Iterator[dict[str, Any]]:
    """Every object inside a message, outermost first."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from iter_nodes(item)


def extract_texts(blocks: Any) -> list[str]:
    return [node["text"] for node in iter_nodes(blocks) if isinstance(node.get("text"), str)]


def find_violations(message: dict[str, Any]) -> list[str]:
    return list(_check_message(message))


def _check_message(message: dict[str, Any]) -> Iterator[str]:
    blocks = message.get("blocks") or []
    yield from _check_size("top-level text", message.get("text") or "", 4_000)
    if len(blocks) > 50:
        yield "more than 50 blocks"
    if sum(map(len, extract_texts(blocks))) > MAX_TOTAL_LENGTH:
        yield "msg_blocks_too_long"
    yield from _check_ids("block_id", blocks)
    for block in blocks:
        yield from _check_block(block)


def _check_block(block: dict[str, Any]) -> Iterator[str]:
    match block.get("type"):
        case "header":
            yield from _check_text("header", block["text"], 150, plain=True)
        case "section":
            yield from _check_text("section", block["text"], 3_000)
            if "accessory" in block:
                yield from _check_element(block["accessory"])
        case "context":
            yield from _check_size("context", block["elements"], 10)
            for element in block["elements"]:
                yield from _check_text("context text", element, 3_000)
        case "actions":
            yield from _check_size("actions", block["elements"], 25)
            yield from _check_ids("action_id", block["elements"])
            for element in block["elements"]:
                yield from _check_element(element)
        case "divider":
            pass
        case other:
            yield f"a block of the unchecked type {other}"


def _check_element(element: dict[str, Any]) -> Iterator[str]:
    match element.get("type"):
        case "button":
            yield from _check_text("button", element["text"], 75, plain=True)
            yield from _check_size("button value", element["value"], 2_000)
        case "checkboxes" | "multi_static_select":
            max_count = 10 if element["type"] == "checkboxes" else 100
            yield from _check_size(element["type"], element["options"], max_count)
            for option in element["options"]:
                yield from _check_text("option", option["text"], 75)
                yield from _check_size("option value", option["value"], 150)
            if "initial_options" in element:
                yield from _check_size("initial options", element["initial_options"], max_count)
                if any(option not in element["options"] for option in element["initial_options"]):
                    yield "an initial option that is not an option"
        case other:
            yield f"an element of the unchecked type {other}"


def _check_text(label: str, text: dict[str, Any], max_length: int, *, plain: bool = False) -> Iterator[str]:
    if text.get("type") not in (("plain_text",) if plain else ("plain_text", "mrkdwn")):
        yield f"{label} has the wrong type of text"
    yield from _check_size(label, text["text"], max_length)


def _check_ids(field: str, items: list[dict[str, Any]]) -> Iterator[str]:
    ids = [item[field] for item in items if field in item]
    if len(set(ids)) < len(ids):
        yield f"a repeated {field}"
    for item in ids:
        yield from _check_size(field, item, 255)


def _check_size(label: str, value: Any, max_length: int) -> Iterator[str]:
    if not 1 <= len(value) <= max_length:
        yield f"{label} has size {len(value)}, outside 1 to {max_length}"
