"""Exactly one card per request, despite Slack, network and process failures."""

import random
import threading

import pytest

from bot.errors import UserError
from bot.slack.handlers import card as card_handlers
from bot.slack.reply_sender import DELIVERY_UNKNOWN_MESSAGE
from bot.slack.requests import Request
from bot.slack.server import dispatcher
from bot.slack.server.app import run_app
from bot.slack.settings import SlackSettings
from ledger import request_queue
from tests.support.slack_server import APP_TOKEN, BOT_TOKEN, CHANNEL, TEAM, USER

ACK_TIMEOUT_SECONDS = 3


@pytest.fixture
def analysis_event(monkeypatch):
    """Makes every analysis wait until this event is set."""
    event, compute_card = threading.Event(), card_handlers.compute_card
    monkeypatch.setattr(
        card_handlers,
        "compute_card",
        lambda *args, **kwargs: event.wait(60) and compute_card(*args, **kwargs),
    )
    yield event
    event.set()


def test_redeliveries_and_edits_are_deduplicated(bot, slack, proteins):
    redelivered = slack.send_mention(f"dcm-01 {proteins.driver}")
    slack.deliver_event(redelivered, attempt=1)
    slack.deliver_event(redelivered, attempt=0)
    only_retry = slack.send_mention(f"dcm-01 {proteins.driver}", attempt=2)
    assert bot.wait_for_reply(only_retry).verdict
    assert bot.wait_for_reply(redelivered).verdict

    assert (
        bot.wait_for_replies(slack.edit_message(redelivered, f"{proteins.driver.lower()} in DCM01, please"))
        == []
    )
    assert bot.wait_for_reply(
        slack.edit_message(redelivered, f"dcm-01 {proteins.member}")
    ).verdict.startswith("UNRESOLVED")


@pytest.mark.parametrize("failure", ["drop_before", "drop_after", "server_error", "rate_limit"])
def test_failed_post_is_delivered_once(bot, slack, proteins, failure):
    slack.inject_failures("chat.postMessage", failure)
    assert bot.mention_and_wait(f"dcm-01 {proteins.driver}").verdict


def test_uncertain_post_is_not_repeated_without_history_scope(bot, slack, proteins):
    slack.scopes.remove("channels:history")
    slack.inject_failures("chat.postMessage", "drop_after")
    card, note = bot.wait_for_replies(slack.send_mention(f"dcm-01 {proteins.driver}"))
    assert card.verdict and note.text == DELIVERY_UNKNOWN_MESSAGE


def test_interrupted_upload_is_retried(bot, slack, proteins):
    slack.inject_failures("files.completeUploadExternal", "drop_before")
    bot.wait_until_idle(slack.click_button(bot.mention_and_wait(f"dcm-01 {proteins.driver}"), "Locus"))
    assert len(slack.uploads) == 1

    slack.inject_failures("files.getUploadURLExternal", *["server_error"] * 3)
    assert "could not upload" in bot.click_and_wait(slack.posts[0], "Locus").text


def test_slow_mentions_do_not_block_a_command(bot, slack, proteins, analysis_event):
    slow = [slack.send_mention(f"dcm-01 {name}") for name in proteins.all[:5]]
    command = slack.send_command("/budget")
    slack.wait_for_reply(command, "available")
    assert slack.wait_for(lambda: command.acknowledged_after) < ACK_TIMEOUT_SECONDS
    assert not any(slack.list_replies(item) for item in slow)

    analysis_event.set()
    assert all(bot.wait_for_reply(item).verdict for item in slow)


def test_pending_requests_are_limited_per_user(bot, slack, proteins, analysis_event, monkeypatch):
    monkeypatch.setattr(dispatcher, "MAX_PENDING_PER_USER", 2)
    for _ in range(2):
        held = slack.send_mention(f"dcm-01 {proteins.driver}")
        slack.wait_for(lambda held=held: held.acknowledged_after)

    assert "2 requests waiting" in slack.wait_for_reply(slack.send_mention("help")).text
    assert "/budget" in slack.wait_for_reply(slack.send_mention("help", user="U0OTHER")).text


def test_killed_server_resumes_once_and_logs_no_secret(stopped_bot, slack, proteins):
    stopped_bot.add_world()
    slack.inject_failures("chat.postMessage", "hang_after")
    with stopped_bot.run_in_subprocess():
        posted = slack.send_mention(f"dcm-01 {proteins.driver}")
        slack.wait_for_card(posted)
        queued = slack.send_mention(proteins.member, thread=posted.thread)
        slack.wait_for(lambda: queued.acknowledged_after)
    with stopped_bot.run_in_subprocess() as process:
        slack.deliver_event(posted, attempt=1)
        cards = stopped_bot.wait_for_replies(posted)
        connections = slack.connections
        slack.request_reconnect()
        slack.wait_until_connected(connections + 1)
        command = slack.send_command("/budget")
        assert "available" in stopped_bot.wait_for_reply(command).text
        assert command.acknowledged_after < ACK_TIMEOUT_SECONDS
        process.terminate()
        log = process.stderr.read()
        assert process.wait() == 0

    assert [card.text.split()[0] for card in cards] == [f"*{proteins.driver}", f"*{proteins.member}"]
    assert "Answered" in log
    assert not any(secret in log for secret in (BOT_TOKEN, APP_TOKEN, slack.url, "ticket"))


def test_request_is_abandoned_after_max_restarts(stopped_bot, slack):
    request = Request(kind="message", origin="1", user=USER, team=TEAM, channel=CHANNEL, text="help")
    request_queue.enqueue_request(stopped_bot.context.ledger, request.key, USER, request.model_dump_json())
    for _ in range(dispatcher.MAX_RESTARTS):
        request_queue.resume_requests(stopped_bot.context.ledger)

    stopped_bot.start().wait_until_idle()
    assert ["abandoned it" in post.text for post in slack.posts] == [True]


def test_second_server_on_the_same_home_is_rejected(bot):
    with pytest.raises(UserError, match="already running"), run_app(bot.context, SlackSettings()):
        pass


def test_two_hundred_mentions_get_one_card_each(bot, slack, proteins):
    rng, mentions = random.Random(5), []
    for number in range(200):
        name = rng.choice(proteins.all)
        event = slack.send_mention(f"dcm-01 {name}", user=f"U{number % 20:04d}", channel=f"C{number % 4}")
        mentions.append((name, event))
        if number % 5 == 0:
            slack.deliver_event(rng.choice(mentions)[1], attempt=rng.choice([0, 1]))
        if number % 20 == 0:
            slack.inject_failures("chat.postMessage", "rate_limit", rng.choice(["drop_before", "drop_after"]))
        if number == 120:
            slack.drop_connection()
    bot.wait_until_idle(*(event for _, event in mentions))

    assert slack.connections == 2
    assert len(slack.posts) == 200
    for name, event in mentions:
        (card,) = slack.list_replies(event)
        assert card.verdict and card.text.startswith(f"*{name} ")
        assert event.acknowledged_after < ACK_TIMEOUT_SECONDS
