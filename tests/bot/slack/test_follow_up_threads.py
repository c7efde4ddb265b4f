"""Follow-up questions through the real handlers, on each kind of world."""

import json
import shutil

import pytest

from bot.service.registration import add_collection
from bot.service.summary_generation import ModelSettings
from replays.bundle import read_bundle
from tests.support.collection import simulate_disease, simulate_locus, write_collection
from tests.support.follow_up_threads import FollowUpThreads, create_worlds
from tests.support.model_server import run_model_server
from tests.support.sources_server import SourcesServer

EXPECTED_TEXTS = {
    "cohort": {
        "does it colocalise?": "PP.H4",
        "which SNPs were used?": "effect allele",
        "could the disease be raising the protein": "Reverse causation",
        "is it well powered?": "did not assess statistical power",
        "any papers on this?": "did not assess published evidence",
        "what about survival?": "deaths",
        "and for LDL?": "Outcome: ldl",
        "does it colocalise for LDL?": "on LDL cholesterol",
        "does it replicate in consortia": "PCSK9 on coronary artery disease · consortia",
        "compare with LPL": "PCSK9 vs LPL",
        "and for lupus?": "no outcome called 'lupus'",
        "is it safe for CKD patients": "no outcome called",
        "funnel plot?": "no funnel figure",
    },
    "collection": {
        "how many cases and controls": "300,000",
        "power?": "Power is",
        "did it pass steiger": "Steiger",
        "epitope effect?": "protein-altering",
        "will people live longer?": "did not assess survival",
        "what about gout": "PCSK9 on gout",
        "what should we do next": "Next: ",
    },
    "public": {
        "coloc?": "PP.H4",
        "can we drug it": "Tractability",
        "has this been published before": "published evidence:",
        "same for synthetic joint disease when you can": "SYNA1 on synthetic joint disease",
        "what about SYNA2?": "SYNA2 on synthetic artery disease",
        "is SYNA2 safe": "No card in this conversation covers 'SYNA2'",
        "is it expressed in liver?": "I cannot answer that",
    },
}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    return create_worlds(tmp_path_factory.mktemp("follow-ups"))


@pytest.fixture
def threads(slack, service, monkeypatch):
    with SourcesServer() as sources:
        monkeypatch.setenv("TARGETCARD_SOURCES_URL", sources.url)
        yield FollowUpThreads(slack, service)


@pytest.mark.parametrize("kind", EXPECTED_TEXTS)
def test_follow_ups_are_answered_from_the_card(threads, kind):
    answers = {text: threads.ask_question(kind, text).text for text in EXPECTED_TEXTS[kind]}
    assert {
        text: answer for text, answer in answers.items() if EXPECTED_TEXTS[kind][text] not in answer
    } == {}


def test_answer_holds_only_the_lines_of_its_topic(threads):
    text = threads.ask_question("cohort", "any selection bias?").text
    assert text.count("•") == 1 and "• Selection" in text


@pytest.mark.parametrize("kind", EXPECTED_TEXTS)
def test_two_topics_get_a_button_each(threads, kind):
    options = threads.ask_question(kind, "which SNPs and what's the sample size").options
    assert [threads.ask_question(kind, text).label for text in options.values()] == [
        "instruments",
        "sample_size",
    ]


def test_figure_and_bundle_are_uploaded(threads, slack, tmp_path):
    threads.ask_question("collection", "show me the forest plot")
    threads.ask_question("collection", "export this run")

    figure, bundle = slack.uploads
    assert figure.filename.startswith("forest") and figure.content.startswith(b"\x89PNG")
    (tmp_path / bundle.filename).write_bytes(bundle.content)
    assert read_bundle(tmp_path / bundle.filename).run.subject == "PCSK9"


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("`colocalisation`", "The model chose this topic"),
        ("experiment", "I cannot answer that"),
        ("It colocalises, PP.H4 0.99", "I cannot answer that"),
        (500, "I cannot answer that"),
    ],
)
def test_model_can_only_choose_a_follow_up_intent(slack, service, reply, expected):
    with run_model_server(reply) as (url, requests):
        threads = FollowUpThreads(slack, service, ModelSettings("small", base_url=url))
        for text in ("does it colocalise?", "is it expressed in liver?"):
            threads.ask_question("collection", text)
        assert requests == []
        assert expected in threads.ask_question("collection", "do the two humps sit together?").text
    assert "two humps" in json.dumps(requests) and "PCSK9" not in json.dumps(requests)


def test_follow_up_replaces_a_stale_card_and_reports_the_new_verdict(stopped_bot, tmp_path):
    def write_studies(effect):
        shutil.rmtree(tmp_path / "studies", ignore_errors=True)
        exposures, outcome = {"GENE1": simulate_locus({60: 0.5}, seed=1)}, simulate_disease({60: effect})
        return write_collection(tmp_path / "studies", exposures, {"cad": outcome})

    add_collection(stopped_bot.context.registry, "studies", write_studies(0.1), ())
    bot = stopped_bot.start()
    old = bot.mention_and_wait("hey, could you take a look at GENE1 in studies when you get a sec")
    write_studies(-0.1)

    new, notice, quote = bot.wait_for_replies(
        bot.slack.send_mention("a line for the deck", thread=old.thread)
    )

    assert (old.verdict, new.verdict) == ("LIKELY CAUSAL: INHIBIT", "LIKELY CAUSAL: ACTIVATE")
    assert f"changed from {old.verdict} to {new.verdict}" in notice.text
    assert new.verdict in quote.text and "INHIBIT" not in quote.text
    assert "PP.H4" in bot.mention_and_wait("coloc?", thread=old.thread).text
