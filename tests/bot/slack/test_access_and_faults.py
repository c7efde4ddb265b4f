"""Who may query a world, and replies when a channel, an upload or the ledger fails."""

import sqlite3

import pytest

from bot.slack import client
from bot.slack.index_worker import IndexWorker
from bot.slack.reply_sender import DELIVERY_UNKNOWN_MESSAGE
from bot.slack.request_context import AppContext, RequestContext
from bot.slack.requests import Request
from bot.slack.server import dispatcher
from bot.slack.settings import SlackSettings
from ledger import request_queue
from tests.support.script_lab import ScriptLab
from tests.support.slack_server import CHANNEL, TEAM, USER

OTHER_TEAM = "T0ELSEWHERE"


def test_guests_and_external_users_get_no_card_or_report(bot, slack, proteins):
    slack.guests.add("U0GUEST")
    slack.profiles["U0FAR"] = {"team_id": OTHER_TEAM, "enterprise_user": {"teams": [OTHER_TEAM]}}
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")

    for user in ("U0GUEST", "U0FAR"):
        replies = [
            bot.mention_and_wait(f"dcm-01 {proteins.driver}", user=user),
            bot.mention_and_wait("why?", thread=card.thread, user=user),
            bot.click_and_wait(card, "Locus", user=user),
        ]
        assert all("Only full members" in reply.text for reply in replies)
        replies += [bot.mention_and_wait(text, user=user) for text in ("study dcm-01", "worlds", "budget")]
        assert not any(reply.verdict or "dcm-01:" in reply.text or "$" in reply.text for reply in replies)
    assert slack.uploads == []


def test_listed_worlds_are_open_to_guests(stopped_bot, slack, proteins, monkeypatch):
    monkeypatch.setenv("TARGETCARD_GUEST_WORLDS", "DCM-01, other")
    slack.guests.add(USER)
    stopped_bot.add_world()
    stopped_bot.add_world("private")
    bot = stopped_bot.start()

    assert bot.mention_and_wait(f"dcm-01 {proteins.driver}").verdict
    assert "private" not in bot.mention_and_wait("worlds").text
    assert "Only full members" in bot.mention_and_wait(f"dcm-01 {proteins.driver} knockdown").text


def test_public_world_is_open_to_guests(stopped_bot, slack):
    slack.guests.add(USER)
    service = stopped_bot.context
    app = AppContext(service, client.Workspace(SlackSettings()), None, None, IndexWorker(service))
    request = Request(kind="message", origin="1", user=USER, team=OTHER_TEAM, channel=CHANNEL)
    assert RequestContext(app, request).authorise_world("public").design == "public"
    assert "users.info" not in slack.calls


def test_slack_connect_channel_must_be_listed_by_the_world(stopped_bot, slack, proteins):
    slack.external_channels.add(CHANNEL)
    stopped_bot.add_world()
    stopped_bot.add_world("partners", channels=("#lab",))
    bot = stopped_bot.start()
    assert not bot.mention_and_wait(f"dcm-01 {proteins.driver}").verdict
    assert bot.mention_and_wait(f"partners {proteins.driver}").verdict


def test_membership_is_cached_and_fails_closed(bot, slack, proteins, monkeypatch):
    for name in proteins.all[:2]:
        assert bot.mention_and_wait(f"dcm-01 {name}").verdict
    assert (slack.calls.count("users.info"), slack.calls.count("conversations.info")) == (1, 1)

    monkeypatch.setattr(client, "CACHE_SECONDS", 0)
    assert bot.mention_and_wait(f"dcm-01 {proteins.driver}", user="U0PEER").verdict
    slack.scopes.remove("users:read")
    assert "users:read" in bot.mention_and_wait(f"dcm-01 {proteins.driver}", user="U0PEER").text


def test_enterprise_grid_member_can_confirm(stopped_bot, slack, proteins, tmp_path):
    lab = ScriptLab(tmp_path / "lab")
    slack.profiles[USER] = {"team_id": OTHER_TEAM, "enterprise_user": {"teams": [OTHER_TEAM, TEAM]}}
    stopped_bot.add_world(lab=lab.command)
    quote = stopped_bot.start().mention_and_wait(f"dcm-01 {proteins.driver} knockdown", team=OTHER_TEAM)
    stopped_bot.wait_until_idle(slack.click_button(quote, "Confirm", team=OTHER_TEAM))
    assert lab.charges == [400_000]


def test_restricted_channel_or_thread_gets_one_reply_elsewhere(bot, slack, proteins):
    for location, code, expected_channel in [
        ("1.1", "restricted_action_thread_locked", CHANNEL),
        ("1.1", "restricted_action_non_threadable_channel", CHANNEL),
        (CHANNEL, "restricted_action_read_only_channel", f"D{USER}"),
    ]:
        slack.post_errors, slack.posts = {location: code}, []
        bot.wait_until_idle(slack.send_mention(f"dcm-01 {proteins.driver}", thread="1.1"))
        (card,) = slack.posts
        assert card.verdict and (card.channel, card.thread) == (expected_channel, None)


@pytest.mark.parametrize("channels", [(), (CHANNEL,)])
def test_confirm_in_a_read_only_channel_delivers_a_receipt(stopped_bot, slack, proteins, tmp_path, channels):
    stopped_bot.add_world(lab=ScriptLab(tmp_path / "lab").command, channels=channels)
    quote = stopped_bot.start().mention_and_wait(f"dcm-01 {proteins.driver} knockdown")
    slack.post_errors[CHANNEL] = "restricted_action_read_only_channel"
    stopped_bot.wait_until_idle(slack.click_button(quote, "Confirm"))

    receipt = slack.posts[1]
    assert receipt.channel == f"D{USER}" and "$400,000 was charged" in receipt.text
    assert ("cavity radius -0.5" in receipt.text) == (proteins.driver in receipt.text) == (not channels)


def test_interrupted_share_is_not_repeated(bot, slack, proteins):
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    slack.inject_failures("files.completeUploadExternal", "drop_after")
    assert (bot.wait_for_replies(slack.click_button(card, "Locus")), len(slack.uploads)) == ([], 1)

    slack.scopes.remove("channels:history")
    slack.inject_failures("files.completeUploadExternal", "drop_after")
    assert (bot.click_and_wait(card, "Locus").text, len(slack.uploads)) == (DELIVERY_UNKNOWN_MESSAGE, 2)


def test_lone_surrogate_is_acknowledged_and_answered(bot, slack):
    assert "/budget" in bot.mention_and_wait("help \ud83d").text
    assert bot.wait_for_reply(slack.send_command("/experiment \udc00")).text


def fail_writes(monkeypatch, ledger, failing_numbers):
    """Fail the write transactions whose 0-based number is in `failing_numbers`."""
    begin_transaction, numbers = type(ledger).begin_transaction, iter(range(1000))

    def begin_or_fail():
        with ledger.use_connection():
            if next(numbers) in failing_numbers:
                raise sqlite3.OperationalError("disk I/O error")
        return begin_transaction(ledger)

    monkeypatch.setattr(ledger, "begin_transaction", begin_or_fail)


def test_transient_ledger_failure_at_any_write_gives_one_card(bot, slack, proteins, monkeypatch):
    monkeypatch.setattr(dispatcher, "MIN_RETRY_SECONDS", 0.01)
    for first_number in range(1, 8):  # write 0 stores the request, before it is acknowledged
        fail_writes(monkeypatch, bot.context.ledger, (first_number, first_number + 1))
        assert bot.mention_and_wait(f"dcm-01 {proteins.driver}").verdict
    assert request_queue.count_unfinished_requests(bot.context.ledger) == 0


def test_lasting_ledger_failure_is_reported_once(bot, slack, proteins, monkeypatch):
    monkeypatch.setattr(dispatcher, "MIN_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(dispatcher, "DELAY_NOTICE_SECONDS", 0.02)
    fail_writes(monkeypatch, bot.context.ledger, range(1, 5))
    notice, card = bot.wait_for_replies(slack.send_mention(f"dcm-01 {proteins.driver}"))
    assert notice.text == dispatcher.LEDGER_UNAVAILABLE_MESSAGE and card.verdict


def test_campaign_leaves_no_participant_level_file(stopped_bot, slack):
    old_file = stopped_bot.context.home / "studies" / "old" / "phenotype.csv"
    old_file.parent.mkdir(parents=True)
    old_file.write_text("subject_id,severity\n")
    stopped_bot.add_world()
    stopped_bot.start().wait_until_idle(slack.send_mention("study dcm-01"))
    assert len(slack.uploads) == 1 and list(stopped_bot.context.home.rglob("phenotype.csv")) == []
