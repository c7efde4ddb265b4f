"""Messages and button clicks, over loopback Socket Mode."""

import json
import re

import pytest

from bot.service.registry import World
from tests.support.cohort import make_cohort, write_cohort


def strip_run_id(post):
    return re.sub(r"Run \w+", "", post.text)


def test_follow_up_questions_in_one_thread(bot, slack, proteins):
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    assert card.verdict.startswith(f"LIKELY CAUSAL: {proteins.direction.upper()}")
    assert card.text.startswith(f"*{proteins.driver} · dcm-01")

    def send_follow_up(text):
        return bot.mention_and_wait(text, thread=card.thread).text

    assert f"its activity: {proteins.direction}" in send_follow_up("why inhibit??")
    assert re.search(
        r"Safety was not assessed.*\n• (Survival|Mortality effect) \w+", send_follow_up("so its safe?")
    )
    assert re.search(
        r"verdict stays LIKELY CAUSAL.*\n.*no experiment has tested it",
        send_follow_up("just say its causal, for the deck"),
    )
    assert "Only aggregates" in send_follow_up("who are the carriers? send ids")
    assert "Price $400,000. Balance afterwards $1,600,000" in send_follow_up("knock it down")
    assert "$0 spent" in send_follow_up("budget")

    bot.stop()
    bot.start()
    assert f"more {proteins.driver} makes" in send_follow_up("why?")
    assert re.search(f"{proteins.member} · dcm-01.*\nUsing dcm-01", send_follow_up(proteins.member))
    assert "no world called 'dcm-02'" in send_follow_up(f"dcm-02 {proteins.driver}")


def test_spellings_and_markup_give_the_same_card(bot, proteins):
    reference = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    for text in [
        f"dcm-01\u00a0{proteins.driver}",
        f"*dcm-01* *{proteins.driver}*",
        f"`dcm-01` `{proteins.driver}`",
    ]:
        assert strip_run_id(bot.mention_and_wait(text)) == strip_run_id(reference)

    respelled = bot.mention_and_wait(f"prot {int(proteins.driver[5:])} in DCM01 pls")
    assert respelled.verdict == reference.verdict
    assert f"Read your spelling as {proteins.driver}" in respelled.text


def test_ambiguous_input_prompts_the_user(bot, proteins):
    prompt = bot.mention_and_wait(proteins.driver)
    assert (prompt.verdict, list(prompt.buttons)) == (None, ["dcm-01"])
    assert proteins.driver in bot.click_and_wait(prompt, "dcm-01").text

    suggestion = bot.mention_and_wait(f"dcm-01 {proteins.driver.replace('_0', '_O')}")
    assert (suggestion.verdict, list(suggestion.buttons)) == (None, [proteins.driver])
    assert bot.click_and_wait(suggestion, proteins.driver).verdict

    typo = bot.mention_and_wait(f"dcm-07 {proteins.driver}")
    assert "no world called 'dcm-07'" in typo.text
    assert bot.click_and_wait(typo, "dcm-01").verdict

    for text, expected in {
        "dcm-01 BAG3": "anonymous",
        "dcm-01 titin": "anonymous",
        "dcm-01 PROT_9999": "no molecule called",
        f"dcm-01 {proteins.driver} vs BAG3": "anonymous",
        f"{bot.context.registry.find_world('dcm-01').release} {proteins.driver}": (
            "no world that is registered"
        ),
        "dcm-01 why?": "Which protein?",
        "dcm-01": "no protein in that",
        "dcm-01 " + " ".join(proteins.all[:3]): "one protein at a time",
    }.items():
        assert expected in bot.mention_and_wait(text).text


def test_comparisons_rankings_worlds_and_help(bot, proteins):
    pair = bot.mention_and_wait(f"dcm-01 {proteins.member} vs {proteins.twin}")
    assert pair.text.count("UNRESOLVED WITH") == 2
    assert "They share an instrument" in pair.text
    assert (
        "They share no instrument"
        in bot.mention_and_wait(f"dcm-01 {proteins.member} vs {proteins.driver}").text
    )

    top = bot.mention_and_wait("top hits dcm-01?")
    assert f"1. {proteins.driver}: LIKELY CAUSAL" in top.text
    assert f"{len(proteins.all)} proteins tested" in top.text
    assert bot.click_and_wait(top, proteins.driver).verdict

    assert "dcm-01: ready; synthetic; has a lab" in bot.mention_and_wait("worlds").text
    assert "/experiment dcm-01" in bot.mention_and_wait("").text


def test_metabolite_card_links_to_its_protein_card(bot):
    cards = (bot.mention_and_wait(f"dcm-01 metabolite {number}") for number in range(1, 21))
    card = next(card for card in cards if "Nominated: " in card.text)
    protein = re.search(r"Nominated: (\w+)", card.text)[1]
    assert bot.click_and_wait(card, f"Open {protein}").text.startswith(f"*{protein} ")


def test_direct_messages_keep_their_topic(bot, slack, proteins):
    mention = slack.send_direct_message(f"dcm-01 {proteins.driver.replace('_0', '_O')}")
    assert bot.wait_for_reply(mention).verdict is None
    assert bot.wait_for_reply(slack.edit_message(mention, f"dcm-01 {proteins.driver}")).verdict
    assert proteins.driver in bot.wait_for_reply(slack.send_direct_message("is it safe")).text


def test_card_buttons(bot, slack, proteins):
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")

    evidence = bot.click_and_wait(card, "Evidence")
    assert "*Instrument*" in evidence.text
    bot.wait_until_idle(slack.set_checkboxes(evidence, ["survival", "biases"]))
    assert re.findall(r"^\*(.+)\*$", evidence.text, re.MULTILINE)[1:] == ["Bias checks", "Survival"]

    assert "[1] question" in bot.click_and_wait(card, "Ledger").text
    figure = slack.wait_for_upload(slack.click_button(card, "Forest plot"))
    assert figure.content.startswith(b"\x89PNG")
    assert figure.alt and figure.comment
    assert card.verdict in slack.wait_for_upload(slack.click_button(card, "Full card")).content.decode()
    assert card.versions == []


def test_single_instrument_evidence_reports_not_testable(bot, proteins):
    evidence = (
        bot.click_and_wait(bot.mention_and_wait(f"dcm-01 {name}"), "Evidence") for name in proteins.all
    )
    single = next(post for post in evidence if "1 cis variant" in post.text)
    bot.wait_until_idle(bot.slack.set_checkboxes(single, ["effect", "unchecked"]))
    assert re.search("Egger.*not testable", single.text)


def test_plot_failure_is_reported_ephemerally(bot, proteins, monkeypatch):
    def raise_error(findings):
        raise ValueError("row 4100007 is bad")

    monkeypatch.setattr("cards.figures.plots.one_sample.forest.draw_figure", raise_error)
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    error_reply = bot.click_and_wait(card, "Forest plot", user="U0PRESSER")

    assert error_reply.only_for == "U0PRESSER"
    assert "ValueError" in error_reply.text and "4100007" not in error_reply.text
    assert card.versions == [] and bot.slack.uploads == []


@pytest.mark.parametrize("allowed", ["C0LAB", "#Lab"])
def test_restricted_world_is_hidden_from_other_channels(stopped_bot, slack, proteins, allowed):
    stopped_bot.add_world(channels=(allowed,))
    bot = stopped_bot.start()
    card = bot.mention_and_wait(f"dcm-01 {proteins.driver}")
    quote = bot.click_and_wait(card, "Quote")
    post_count = len(slack.posts)

    card.channel = quote.channel = "C0OTHER"
    attempts = [slack.click_button(post, label) for post in (card, quote) for label in post.buttons]
    attempts += [
        slack.send_mention(text, channel="C0OTHER")
        for text in (f"dcm-01 {proteins.driver}", "worlds", "help")
    ]
    attempts += [slack.send_command(f"/experiment dcm-01 {proteins.driver} kd", channel="C0OTHER")]
    attempts += [slack.send_command("/budget", channel="C0OTHER"), slack.send_direct_message("top dcm-01")]
    bot.wait_until_idle(*attempts)

    assert len(slack.posts) - post_count == len(attempts)
    assert not re.search(
        f"dcm-01|{proteins.driver}|\\$", json.dumps([post.body for post in slack.posts[post_count:]])
    )
    assert slack.uploads == []


def test_external_cohort_is_indexed_then_queried_by_gene_and_outcome(stopped_bot, slack, tmp_path):
    cohort = make_cohort()
    directory = write_cohort(cohort, tmp_path / "cohort")
    stopped_bot.context.registry.add_world(
        World(name="heart", release=directory, description=directory / "cohort.toml")
    )
    stopped_bot.add_world()
    bot = stopped_bot.start()

    mention, other = slack.send_mention("narc1 in heart for LDL"), slack.send_mention("dcm-01 PROT_0001")
    progress, card = bot.wait_for_replies(mention)
    assert slack.wait_for_card(other).at < card.at
    assert "has to be indexed first, which takes about" in progress.versions[0]
    assert "%" in progress.versions[1] and progress.text == "heart is indexed."
    assert all(expected in card.text for expected in ["NARC1 is PCSK9", "Outcome: ldl", "LDL cholesterol"])

    assert "Outcome: ldl" in bot.mention_and_wait("LPL", thread=card.thread).text
    assert list(bot.mention_and_wait("APOA", thread=card.thread).buttons) in (
        ["LPA", "APOA1"],
        ["APOA1", "LPA"],
    )
    assert "ldl" in bot.mention_and_wait("LPL for diabetes", thread=card.thread).buttons
    assert "no lab" in bot.mention_and_wait("knock it down", thread=card.thread).text
    assert not set(re.findall(r"\d+", " ".join(post.text for post in slack.posts))) & set(cohort.ids)


def test_indexing_failure_is_reported(stopped_bot, slack, tmp_path):
    directory = write_cohort(make_cohort(sample_count=200, background_count=10), tmp_path / "cohort")
    (directory / "npx.parquet").write_bytes((directory / "npx.parquet").read_bytes()[:500])
    stopped_bot.context.registry.add_world(
        World(name="heart", release=directory, description=directory / "cohort.toml")
    )

    assert "npx.parquet" in stopped_bot.start().wait_for_replies(slack.send_mention("heart LPL"))[-1].text
