"""Quotes and purchases, over loopback Socket Mode."""

import re
import time
from dataclasses import replace

import pytest

from bot.service.accounts import get_team_account, load_statement
from tests.support.script_lab import ScriptLab
from tests.support.slack_server import TIMEOUT_SECONDS, USER


@pytest.fixture
def lab(tmp_path):
    return ScriptLab(tmp_path / "lab")


@pytest.fixture
def lab_bot(stopped_bot, lab):
    """A bot whose world buys from `lab`."""
    stopped_bot.add_world(lab=lab.command)
    return stopped_bot.start()


def request_quote(bot, protein, **options):
    return bot.wait_for_reply(bot.slack.send_command(f"/experiment dcm-01 {protein} knockdown", **options))


def test_result_is_posted_in_its_thread_and_updates_both_cards(bot, slack, proteins):
    card = bot.mention_and_wait(f"dcm-01 {proteins.member}")
    elsewhere = bot.mention_and_wait(f"dcm-01 {proteins.twin}")
    assert "cannot detect a delayed effect" in bot.click_and_wait(card, "Quote cell perturbation").text

    quote = bot.mention_and_wait("knock it down", thread=card.thread)
    receipt, twin, member = bot.wait_for_replies(slack.click_button(quote, "Confirm $400,000"))
    assert "$400,000 was charged" in receipt.text and quote.buttons == {}
    assert "Measured change: cavity radius" in receipt.text and "heart" not in quote.versions[0]
    assert proteins.twin in twin.text.splitlines()[0] and proteins.member in member.text.splitlines()[0]
    assert all("Before any experiment: UNRESOLVED" in item.text for item in (twin, member))
    assert not member.verdict.startswith("UNRESOLVED")
    assert all(f"Knockdown of {proteins.member}, " in item.text for item in (twin, member))

    fresh, _, why = bot.wait_for_replies(slack.send_mention("why?", thread=elsewhere.thread))
    assert fresh.verdict == twin.verdict and "Knockdown of" in why.text
    assert "Free: already bought" in request_quote(bot, proteins.member).text
    assert f"<@{USER}> has spent $400,000" in bot.wait_for_reply(slack.send_command("/budget")).text


def test_concurrent_confirms_charge_and_post_once(lab_bot, slack, lab, proteins):
    quote = request_quote(lab_bot, proteins.driver)
    assert quote.only_for == USER and lab.charges == []

    copies = [replace(quote), replace(quote)]
    lab_bot.wait_until_idle(*[slack.click_button(item, "Confirm") for item in copies])

    receipt, card = slack.posts[1:]
    assert lab.charges == [400_000]
    assert "bought" in receipt.text and card.verdict and card.thread == receipt.ts


def test_receipt_is_delivered_without_channel_membership(lab_bot, slack, lab, proteins):
    slack.not_joined.add("C0AWAY")
    receipt, card = lab_bot.wait_for_replies(
        slack.click_button(request_quote(lab_bot, proteins.driver, channel="C0AWAY"), "Confirm")
    )
    assert "$400,000 was charged" in receipt.text and card.verdict
    assert "Invite me" in lab_bot.click_and_wait(card, "Forest plot").text

    lab.set_mode("slow")
    quote = request_quote(lab_bot, proteins.member, channel="C0AWAY")
    click = slack.click_button(quote, "Confirm")
    slack.wait_for(lambda: quote.versions)
    slack.hooks[-1].uses_left = 0
    lab.unblock_order()
    lab_bot.wait_until_idle(click)
    assert any(post.channel == f"D{USER}" and "was charged" in post.text for post in slack.posts)


def test_only_an_authorised_requester_can_order(stopped_bot, slack, lab, proteins, monkeypatch):
    monkeypatch.setenv("TARGETCARD_BUYERS", f"{USER}, u0guest U0PEER,U0FAR")
    slack.guests.add("U0GUEST")
    stopped_bot.add_world(lab=lab.command)
    bot = stopped_bot.start()
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    quote = bot.click_and_wait(card, "Quote")

    for identity, expected in [
        ({"user": "U0UNLISTED"}, "not on the list"),
        ({"user": "U0GUEST"}, "Only full members"),
        ({"user": "U0FAR", "team": "T0ELSEWHERE"}, "Only full members"),
    ]:
        assert expected in bot.click_and_wait(card, "Quote", **identity).text
        assert expected in bot.mention_and_wait("knock it down", thread=card.thread, **identity).text
        assert expected in bot.click_and_wait(quote, "Confirm", **identity).text
    for label in ("Confirm", "Cancel"):
        assert "Only the user who requested" in bot.click_and_wait(quote, label, user="U0PEER").text

    bot.wait_until_idle(slack.click_button(quote, "Cancel"))
    assert "cancelled" in quote.text and lab.charges == []


def test_incomplete_command_prompts_ephemerally(lab_bot, slack, lab, proteins):
    assert "Name a world" in lab_bot.wait_for_reply(slack.send_command("/experiment")).text

    suggestion = lab_bot.wait_for_reply(
        slack.send_command(f"/experiment dcm-01 {proteins.driver.replace('_0', '_O')}")
    )
    quote = lab_bot.click_and_wait(lab_bot.click_and_wait(suggestion, proteins.driver), "Cell perturbation")
    assert "Price $150,000" in quote.text
    assert all(post.only_for == USER for post in slack.posts) and lab.charges == []


def test_charge_without_result_is_reported(lab_bot, slack, lab, proteins):
    lab.set_mode("crash")
    assert (
        "charged, no result"
        in lab_bot.click_and_wait(request_quote(lab_bot, proteins.driver), "Confirm").text
    )
    assert "charged, no result" in lab_bot.wait_for_reply(slack.send_command("/budget dcm-01")).text


def test_a_late_result_follows_its_uncertain_receipt(lab_bot, slack, lab, proteins, monkeypatch):
    monkeypatch.setenv("TARGETCARD_LAB_SECONDS", "2")
    lab.set_mode("slow")
    click = slack.click_button(lab_bot.mention_and_wait(f"knock down {proteins.driver} in dcm-01"), "Confirm")
    slack.wait_for_card(slack.send_mention(f"dcm-01 {proteins.member}"))
    slack.wait_for_reply(click, "uncertain")
    lab.unblock_order()

    _, receipt, card = lab_bot.wait_for_replies(click)
    assert "bought" in receipt.text and card.verdict and lab.charges == [400_000]


def test_purchase_survives_a_killed_server(stopped_bot, slack, lab, proteins):
    stopped_bot.add_world(lab=lab.command)
    lab.set_mode("slow")
    with stopped_bot.run_in_subprocess():
        click = slack.click_button(
            stopped_bot.mention_and_wait(f"dcm-01 {proteins.driver} knockdown"), "Confirm"
        )
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not lab.charges and time.monotonic() < deadline:
            time.sleep(0.01)
    lab.unblock_order()

    *_, receipt, card = stopped_bot.start().wait_for_replies(click)
    assert "bought" in receipt.text and card.verdict and lab.charges == [400_000]


def test_campaign_spends_only_after_confirmation_and_within_its_cap(bot, slack):
    def get_spent():
        return load_statement(
            bot.context, get_team_account(bot.context, bot.context.registry.find_world("dcm-01"))
        ).spent

    summary, offer = bot.wait_for_replies(slack.send_mention("dcm-01 study"))
    assert "Campaign on dcm-01" in summary.text and b"<html" in slack.uploads[0].content
    assert "Only the user who requested" in bot.click_and_wait(offer, "Confirm", user="U0PEER").text
    assert "Only full members" in bot.click_and_wait(offer, "Confirm", team="T0ELSEWHERE").text
    assert get_spent() == 0

    cap = int(re.sub(r"\D", "", next(iter(offer.buttons))))
    clicks = [slack.click_button(item, "Confirm") for item in [replace(offer), replace(offer)]]
    bot.wait_until_idle(*clicks)
    duplicate, result = slack.list_replies(clicks[0])
    assert "already been answered" in duplicate.text and "was charged" in result.text
    assert 0 < get_spent() <= cap and len(slack.uploads) == 2
    assert (
        f"<@{USER}> has spent ${get_spent():,}"
        in bot.wait_for_reply(slack.send_command("/budget dcm-01")).text
    )


def test_declined_or_expired_offer_places_no_order(lab_bot, slack, lab, monkeypatch):
    _, offer = lab_bot.wait_for_replies(slack.send_mention("study dcm-01"))
    lab_bot.wait_until_idle(slack.click_button(replace(offer), "Cancel"))
    assert "already been answered" in lab_bot.click_and_wait(offer, "Confirm").text

    monkeypatch.setattr("bot.service.orders.purchase.QUOTE_MINUTES", 0)
    _, offer = lab_bot.wait_for_replies(slack.send_mention("study dcm-01"))
    assert "expired" in lab_bot.click_and_wait(offer, "Confirm").text and lab.charges == []
