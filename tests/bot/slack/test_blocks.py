import pytest
import slackblocks

from cards.build import build_card
from cards.figures.catalogue import available
from cards.model import Line
from cards.render.slack import TOO_LONG, make_notice, render_ledger, render_section_checklist, to_slack
from tests.support.block_kit import extract_texts, find_violations, iter_nodes
from tests.support.runs import RESULTS_BY_KIND, make_record


def render_messages(record, card):
    figures = {item.key: item.title for item in available(record)}
    section_keys = [section.key for section in card.sections]
    return [
        to_slack(card, figures),
        render_section_checklist(card, section_keys),
        render_section_checklist(card, []),
        render_ledger(record),
    ]


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_every_kind_of_card_fits_block_kit(kind):
    record = make_record(kind)
    card = build_card(record)
    first, full, _, _ = rendered = render_messages(record, card)

    assert [find_violations(vars(item)) for item in rendered] == [[]] * 4
    assert extract_texts([block for block in first.blocks if block.get("block_id") == "verdict"]) == [
        card.headline
    ]
    assert TOO_LONG not in extract_texts(full.blocks)
    for block in (block for item in rendered for block in item.blocks if block["type"] != "actions"):
        slackblocks.Block.from_dict(block)


def test_single_instrument_reports_egger_as_not_testable():
    shown = "\n".join(
        extract_texts(
            render_section_checklist(build_card(make_record("driver")), ["effect", "unchecked"]).blocks
        )
    )
    assert any("Egger" in line and "not testable" in line for line in shown.splitlines())


def test_long_markup_is_escaped_and_truncated():
    hostile_text = "<!channel> @here <https://example.com|x> & " * 400
    record = make_record("driver")
    card = build_card(record)
    lines = (Line(text=hostile_text),)
    sections = tuple(section.model_copy(update={"lines": lines}) for section in card.sections)
    card = card.model_copy(
        update={
            "title": hostile_text[:200],
            "headline": hostile_text[:200],
            "summary": lines,
            "sections": sections,
        }
    )

    for item in [*render_messages(record, card), make_notice(hostile_text)]:
        assert find_violations(vars(item)) == []
        assert "<" not in item.text
        assert all(
            node["verbatim"] and "<" not in node["text"]
            for node in iter_nodes(item.blocks)
            if node.get("type") == "mrkdwn"
        )
    assert TOO_LONG in extract_texts(render_messages(record, card)[1].blocks)
