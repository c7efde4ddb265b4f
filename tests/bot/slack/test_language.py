from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.errors import UserError
from bot.service.registry import normalise_name
from bot.slack.intents import FOLLOW_UP_INTENTS, CommandIntent
from bot.slack.message_parser import (
    KnownNames,
    find_mistyped_world,
    match_experiment_kind,
    match_molecules,
    parse_message,
)
from bot.slack.tokenizer import join_span, tokenize_text

WORLDS = ["dcm-01", "ukb_olink", "test"]
MOLECULE_KEYS = {
    normalise_name(name) for name in ["PROT_0123", "PROT_0456", "IL6", "WAS", "TOP1", "PC(16:0/18:1)", "LMNA"]
}


def is_molecule(text):
    return normalise_name(text) in MOLECULE_KEYS


def extract_molecules(text):
    words = parse_message(text, WORLDS, lambda _: KnownNames(is_molecule)).words
    matches = match_molecules(words, is_molecule)
    return [join_span(words, span) for span in matches.matched], [
        join_span(words, span) for span in matches.unmatched
    ]


@pytest.mark.parametrize(
    ("text", "intent", "worlds"),
    [
        ("dcm-01 PROT_0123", "card", ["dcm-01"]),
        ("prot 123 in DCM01 pls", "card", ["dcm-01"]),
        ("Is PROT_0123 causal in dcm 1?", "card", ["dcm-01"]),
        ("can you test PROT_0123 in UKB-olink", "card", ["ukb_olink"]),
        ("test PROT_0123", "card", ["test"]),
        ("dcm-01 TOP1", "card", ["dcm-01"]),
        ("study PROT_0123 in dcm-01", "card", ["dcm-01"]),
        ("top hits dcm-01?", "top", ["dcm-01"]),
        ("TOP 5 HITS", "top", []),
        ("dcm-01 study", "study", ["dcm-01"]),
        ("why inhibit??", "why", []),
        ("why is H4 so low", "colocalisation", []),
        ("so its safe?", "safety", []),
        ("any side-effects?", "safety", []),
        ("just say its causal, for the deck", "quotable", []),
        ("knock it down", "experiment", []),
        ("dcm-01 PROT_0123 cell_perturbation", "experiment", ["dcm-01"]),
        ("who are the carriers? send ids", "participant_data", []),
        ("why not list the top patients", "participant_data", []),
        ("who spent the budget", "budget", []),
        ("worlds", "worlds", []),
        ("", "help", []),
        (":wave: hi!", "help", []),
        ("thanks :+1:", "thanks", []),
    ],
)
def test_intent_and_world_are_parsed(text, intent, worlds):
    parsed = parse_message(f"<@U0BOT> {text}", WORLDS)
    assert (parsed.intent, list(parsed.worlds)) == (intent, worlds)


@pytest.mark.parametrize(
    "text",
    [
        "<@U0BOT>\u00a0dcm-01\u00a0PROT_0123",
        "*dcm-01* _PROT_0123_ <@W0BOT|targetcard>",
        "`dcm-01` ~`PROT_0123`~",
        "```dcm-01\nPROT_0123```",
        "&gt; \u201cdcm-01\u201d \u2014 \u2018PROT_0123\u2019?",
        "<!here> <#C1|lab> dcm\u201101, PROT_0123\u200b :pray:",
        "<http://dcm-01|dcm-01>: (PROT_0123).",
        "&lt;dcm-01&gt; PROT_0123\u2019s",
    ],
)
def test_slack_markup_is_ignored(text):
    assert parse_message(text, WORLDS) == parse_message("dcm-01 PROT_0123", WORLDS)


@pytest.mark.parametrize(
    ("text", "matched", "unmatched"),
    [
        ("protein 123 vs PROT-456", ["prot 123", "PROT-456"], []),
        ("what was IL 6 like", ["IL 6"], []),
        ("what about WAS", ["WAS"], []),
        ("was", ["was"], []),
        ("PC(16:0/18:1) please", ["PC(16:0/18:1"], []),
        ("prot O123", [], ["prot O123"]),
        ("lmna vs titin", ["lmna"], ["titin"]),
        ("BAG3 and PROT_0123", ["PROT_0123"], ["BAG3"]),
    ],
)
def test_names_are_distinguished_from_stop_words(text, matched, unmatched):
    assert extract_molecules(text) == (matched, unmatched)


def test_ambiguous_experiment_kind_is_none():
    kinds = [
        match_experiment_kind(tokenize_text(text))
        for text in ["knock it down", "KD", "cell", "buy", "cell or kd"]
    ]
    assert kinds == ["knockdown", "knockdown", "cell_perturbation", None, None]


def test_mistyped_world_is_detected():
    typos = [find_mistyped_world([word], WORLDS) for word in ["dcm-02", "dmc-01", "PROT_0001"]]
    assert typos == ["dcm-02", "dmc-01", None]


def test_oversized_message_is_rejected():
    with pytest.raises(UserError, match="2,000 characters"):
        parse_message("a " * 20_000, WORLDS)


FRAGMENTS = st.sampled_from(
    [*"<>|*_`~:&;@#!.-' \n\u00a0", "&lt;", "prot", "0", "vs", "dcm-01", "PROT_0123", "top"]
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(FRAGMENTS | st.text(max_size=6), max_size=30).map("".join))
def test_any_text_parses_into_plain_words(text):
    parsed = parse_message(text, WORLDS)
    matches = match_molecules(parsed.words, is_molecule)

    assert parsed.intent in (*get_args(CommandIntent), *FOLLOW_UP_INTENTS)
    assert set(parsed.worlds) <= set(WORLDS)
    assert all(word.isprintable() and not set(word) & set("<>&") for word in parsed.words)
    indexes = [index for span in matches.matched + matches.unmatched for index in span]
    assert len(indexes) == len(set(indexes))
