"""Cards from the public sources in Slack, and what may be sent to those sources."""

import json

import pytest

from bot.service.registration import add_collection
from tests.support.collection import write_example_collection
from tests.support.public_sources import DISEASE, get_sent_text, rename_example_gene, run_command, sources

__all__ = ["sources"]


@pytest.fixture
def fresh_bot(sources, stopped_bot):
    return stopped_bot.start()


def ask_for_card(bot, text, **options):
    """Return the card and the message of slower sections that follows it."""
    card, sections = bot.wait_for_replies(bot.slack.send_mention(text, **options))
    return card, sections


@pytest.mark.parametrize(
    ("message", "verdict", "footer"),
    [
        (f"does SYNA1 cause {DISEASE}?", "LIKELY CAUSAL: INHIBIT", "MR estimate available"),
        (f"public SYNB1 {DISEASE}", "INCONCLUSIVE", "instrument but no MR estimate"),
        (f"SYNC1 {DISEASE} in public", "INCONCLUSIVE", "no usable instrument"),
        (f"synthuric acid {DISEASE} pls", "LIKELY CAUSAL: LOWER", "MR estimate available"),
        (f"synthglycine {DISEASE}", "INCONCLUSIVE", "instrument but no MR estimate"),
        (f"synthamine {DISEASE}", "INCONCLUSIVE", "no usable instrument"),
    ],
)
def test_fresh_install_answers_each_state(fresh_bot, message, verdict, footer):
    card, sections = ask_for_card(fresh_bot, message)

    assert card.verdict == verdict and footer in card.text
    assert "Published MR" in sections.text


def test_verdict_is_posted_before_a_slow_source_answers(fresh_bot, slack, sources):
    sources.add_fault("chembl", "hang")
    event = slack.send_mention(f"SYNA1 {DISEASE}")

    card = slack.wait_for_card(event)

    assert card.verdict == "LIKELY CAUSAL: INHIBIT" and len(slack.list_replies(event)) == 1
    sources.stopped.set()
    _, sections = fresh_bot.wait_for_replies(event)
    assert "ChEMBL drugs: FAILED" in sections.text and "FAILED" in card.text
    assert "&lt;!channel&gt;" in sections.text and "<!channel>" not in sections.text
    assert "Timeline" in card.buttons


def test_thread_keeps_the_names_and_answers_follow_ups(fresh_bot, slack, sources):
    card, sections = ask_for_card(fresh_bot, f"synthurate {DISEASE}")

    effector, _ = fresh_bot.wait_for_replies(slack.click_button(card, "Open SYNA1"))
    assert f"SYNA1 on {DISEASE}" in effector.text
    request_count = len(sources.requests)
    assert "synthetic rash" in fresh_bot.mention_and_wait("is it safe?", thread=card.thread).text
    assert "share a causal variant" in fresh_bot.mention_and_wait("why?", thread=card.thread).text
    assert "never sent" in fresh_bot.mention_and_wait("PROT_0001", thread=card.thread).text
    assert "cannot be screened" in fresh_bot.mention_and_wait("top hits", thread=card.thread).text
    assert "raw responses" in fresh_bot.click_and_wait(card, "Ledger").text
    assert len(sources.requests) == request_count

    assert ask_for_card(fresh_bot, "SYNA2", thread=card.thread)[0].verdict == "LIKELY CAUSAL: ACTIVATE"
    other, _ = ask_for_card(fresh_bot, "what about synthetic joint disease", thread=card.thread)
    assert "SYNA2 on synthetic joint disease" in other.text
    fresh_bot.wait_until_idle(slack.set_checkboxes(sections, ["literature"]))
    assert "A synthetic cis MR study" in sections.text


def test_ambiguous_names_get_buttons_and_unknown_names_one_line(fresh_bot, slack):
    genes = fresh_bot.mention_and_wait("SYNSHARED synthetic syndrome")
    diseases = fresh_bot.click_and_wait(genes, "SYNA2 (ENSG99900000002)")
    card, _ = fresh_bot.wait_for_replies(slack.click_button(diseases, f"{DISEASE} (MONDO_9990001)"))

    assert card.verdict == "LIKELY CAUSAL: ACTIVATE"
    refusal = fresh_bot.mention_and_wait(f"ZZZZ9 {DISEASE}")
    assert refusal.text == "The public sources know no gene or metabolite called 'ZZZZ9'."


def test_private_names_are_offered_but_not_sent(fresh_bot, sources, tmp_path):
    fresh_bot.add_world()
    directory = write_example_collection(tmp_path / "studies")
    add_collection(fresh_bot.context.registry, "gwas", directory, ())

    card = fresh_bot.mention_and_wait("GENE1 coronary artery disease")
    assert {"Public evidence", "Ask public"} <= card.buttons.keys()
    assert "public" in fresh_bot.mention_and_wait("GENE1 psoriasis").buttons
    assert "public" in fresh_bot.mention_and_wait("SYNA1 gout", thread=card.thread).buttons
    for text in ("PROT_0001 gout", "dcm-02 SYNA1", "dcm-01 SYNA1", "can GENE1 be made public", "SYNA1"):
        assert fresh_bot.mention_and_wait(text).verdict is None
    assert "Public evidence" not in fresh_bot.mention_and_wait("dcm-01 PROT_0001").buttons
    assert sources.requests == []

    assert ask_for_card(fresh_bot, f"SYNA2 {DISEASE}")[0].verdict == "LIKELY CAUSAL: ACTIVATE"
    assert "GENE1" not in get_sent_text(sources)


def test_restricted_or_unindexed_worlds_stop_automatic_requests(fresh_bot, sources, tmp_path):
    directory = write_example_collection(tmp_path / "studies")
    add_collection(fresh_bot.context.registry, "restricted", directory, ("#elsewhere",))
    reply = fresh_bot.mention_and_wait("GENE1 gout")
    assert list(reply.buttons) == ["public"] and "restricted" not in reply.text

    fresh_bot.add_world(indexed=False)
    assert "public" in fresh_bot.mention_and_wait(f"SYNA1 {DISEASE}").buttons
    assert sources.requests == []


def test_corrupt_registration_stops_automatic_requests(fresh_bot, sources, tmp_path):
    registry = fresh_bot.context.registry
    add_collection(registry, "private", write_example_collection(tmp_path / "studies"), ())
    registry.find_registration_path("private").write_text("{")
    assert "public" in fresh_bot.mention_and_wait("private GENE1 gout").buttons
    assert sources.requests == []


def test_operator_can_turn_public_off(fresh_bot, sources, monkeypatch):
    assert "public" in fresh_bot.mention_and_wait("worlds").text
    monkeypatch.setenv("TARGETCARD_PUBLIC", "off")

    assert "No world is available" in fresh_bot.mention_and_wait(f"SYNA1 {DISEASE}").text
    assert "turned the public sources off" in fresh_bot.mention_and_wait(f"public SYNA1 {DISEASE}").text
    assert "`public" not in fresh_bot.mention_and_wait("help").text
    assert sources.requests == []


def test_doctor_checks_each_source(slack, sources):
    sources.answers_contract_probes = True
    sources.add_fault("chembl", "garbage")

    result = run_command("doctor", "--json")

    checks = {check["subject"]: check["ok"] for check in json.loads(result.stdout)}
    assert checks["source Open Targets"]
    assert [subject for subject, is_ok in checks.items() if not is_ok] == ["source ChEMBL"]


def test_public_evidence_button_adds_sections_to_the_same_run(fresh_bot, sources, tmp_path):
    directory = write_example_collection(tmp_path / "studies")
    rename_example_gene(directory)
    add_collection(fresh_bot.context.registry, "gwas", directory, ())
    card = fresh_bot.mention_and_wait("gwas SYNA1")

    evidence = fresh_bot.click_and_wait(card, "Public evidence")

    assert "SYNTHUMAB" in evidence.text and "is not used in the verdict" in evidence.text
    assert "synthetic rash" in fresh_bot.mention_and_wait("is it safe?", thread=card.thread).text
    assert "coronary" not in get_sent_text(sources)
