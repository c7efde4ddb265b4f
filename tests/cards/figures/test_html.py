from html.parser import HTMLParser

import pytest

from cards.build import build_card
from cards.render.html import card_fragment, to_html
from evidence.results import Prose, ProseAttempt
from tests.support.runs import RESULTS_BY_KIND, make_driver_results, make_record, override_results


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def get_attribute_values(self, name):
        return [attributes[name] for _, attributes in self.tags if name in attributes]


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_a_fragment_contains_every_line_with_its_fields(kind):
    record = make_record(kind)
    card, page = build_card(record), ParsedPage(card_fragment(record))
    assert card.headline in page.text and card.next_step.text in page.text
    for line in [*card.summary, *(line for section in card.sections for line in section.lines)]:
        assert line.text in page.text
        assert all(f"{source.tool}: {', '.join(source.fields)}" in page.text for source in line.sources)
    assert page.get_attribute_values("src") == page.get_attribute_values("href") == []


def test_the_page_is_self_contained_and_names_stay_text():
    name = '<b id="x">&amp;'
    record = make_record(
        override_results(
            RESULTS_BY_KIND["confirmed"],
            question={"molecule": name, "world": name},
            sharing={"moved": [name]},
        )
    )
    page = ParsedPage(to_html(record))
    assert [source[:22] for source in page.get_attribute_values("src")] == ["data:image/png;base64,"] * 6
    assert len(page.get_attribute_values("alt")) == 6 and page.get_attribute_values("href")
    assert set(page.get_attribute_values("href")) <= {
        f"#{anchor}" for anchor in page.get_attribute_values("id")
    }
    assert all(call.hash in page.text and call.result in page.text for call in record.calls)
    assert name in page.text and not {"b", "script", "link"} & {tag for tag, _ in page.tags}


def test_a_failed_call_shows_and_rejected_prose_does_not():
    attempt = ProseAttempt(prompt="Summarise.", reply="It is proven safe.", reasons=["claims safety"])
    record = make_record(
        RESULTS_BY_KIND["failed"] | {"prose": Prose(model="m", attempts=[attempt], text=None)}
    )
    text = ParsedPage(card_fragment(record, ledger=True)).text
    assert "survival failed" in text and "proven safe" not in text


def test_a_figure_that_fails_leaves_the_card():
    page = ParsedPage(to_html(make_record(override_results(make_driver_results(), locus={"position": [1]}))))
    assert "Locus plots: could not be drawn" in page.text and len(page.get_attribute_values("src")) == 4
