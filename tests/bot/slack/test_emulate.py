"""Posts and uploads against `emulate`, an independent emulator of Slack's Web API. See docs/slack.md."""

import os
from urllib.request import Request as Download
from urllib.request import urlopen

import pytest

from bot.slack.client import Workspace
from bot.slack.reply_sender import ReplySender
from bot.slack.requests import Request, hash_parts
from bot.slack.settings import SlackSettings
from cards.build import build_card
from cards.figures.catalogue import draw
from cards.render.slack import make_notice, to_slack
from ledger.database import Ledger
from ledger.request_queue import ReplyRecord, save_reply
from tests.support.runs import make_record

EMULATOR_URL = os.environ.get("EMULATE_SLACK_URL")
TOKEN = "xoxb-local"


@pytest.mark.skipif(not EMULATOR_URL, reason="EMULATE_SLACK_URL is not set")
def test_a_card_and_a_figure_arrive_once_in_their_thread(tmp_path):
    workspace = Workspace(SlackSettings(slack_bot_token=TOKEN, slack_api_url=EMULATOR_URL))
    client, ledger, record = workspace.client, Ledger(tmp_path / "ledger.sqlite"), make_record("driver")
    channel = next(item["id"] for item in client.conversations_list()["channels"] if item["name"] == "lab")
    thread = client.chat_postMessage(channel=channel, text="dcm-01 PROT_0123")["ts"]
    request = Request(kind="message", origin=thread, user="U1", team=None, channel=channel, thread=thread)
    reply_sender = ReplySender(workspace, ledger, request, request.origin, thread)
    card, figure = to_slack(build_card(record), {"forest": "Forest plot"}), draw(record, "forest")

    reply_sender.update_message(
        reply_sender.post_message(make_notice("Indexing.")).ts, make_notice("Indexed.")
    )
    first = reply_sender.post_message(card, "card")
    save_reply(ledger, hash_parts(reply_sender.origin, "card"), ReplyRecord(sent=False))
    assert reply_sender.post_message(card, "card") == first
    reply_sender.upload_file(
        figure.png, filename="forest.png", title="Forest", comment=figure.caption, alt=figure.alt_text
    )

    _, progress, posted, shared = client.conversations_replies(channel=channel, ts=thread)["messages"]
    assert progress["text"] == "Indexed."
    assert posted["blocks"][1:] == card.blocks[1:]
    download = Download(shared["files"][0]["url_private"], headers={"Authorization": f"Bearer {TOKEN}"})
    with urlopen(download) as response:
        assert response.read() == figure.png
    assert workspace.get_channel_name(channel) == "lab"
