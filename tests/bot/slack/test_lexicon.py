"""Which intent the parser reads in a message in a card's thread."""

import pytest

from bot.service.registry import normalise_name
from bot.slack.message_parser import KnownNames, parse_message

NAMES = KnownNames(
    lambda text: text.upper() in ("PCSK9", "LPL", "HR", "SET", "COIL"),
    {"cad", "ldl", "survival"},
    {normalise_name("PCSK9"), "cad"},
)
QUESTIONS = {
    "verdict": ["tldr", "is PCSK9 a real driver", "how confident are you in this?"],
    "why": ["agonist or antagonist?", "is higher PCSK9 good or bad", "how'd you get to that"],
    "instruments": ["whcih snps", "top snp?", "list the rsids", "were the instruments LD pruned"],
    "colocalisation": ["colocalistion pls", "Reviewer 2 is grumbling again. Does it colocalize?"],
    "sharing": ["might a nearby gene be the real culprit"],
    "biases": ["any red flags?", "confounding or reverse causation?"],
    "confounding": ["is this just correlation"],
    "reverse_causation": ["could CAD be raising PCSK9 instead", "chicken or egg"],
    "pleiotropy": ["is the variant pleiotropic", "pliotropy?"],
    "assay": ["is this an Olink artifact"],
    "sensitivity": ["does it hold if you drop the lead snp", "what does MR-Egger say"],
    "effect": ["OR and 95% CI pls", "does it survive multiple testing"],
    "sample_size": ["n?", "how many patients is this based on"],
    "design": ["what study is this from?"],
    "power": ["is the sample big enough"],
    "survival": ["what about survival?", "how many deaths"],
    "drugs": ["is there an approved inhibitor"],
    "safety": ["saftey?", "WOULD BLOCKING IT BE DANGEROUS"],
    "next_step": ["what experiment should we run"],
    "experiment_results": ["what did the knockdown show"],
    "figure": ["forrest plot", "show the coloc plot"],
    "html": ["export as html"],
    "card": ["and for survival?", "what about SET", "and lpl?"],
    "compare": ["does it share an instrument with LPL"],
    "unclear": [
        "is it expressed in liver?",
        "does it colocalise? I mean in renal tubules",
        "is the effect different in women?",
        "what's the effect in Asians",
        "are the SNPs imputed?",
        "who makes the drug",
        "is there a knockout mouse?",
        "don't knock it down",
        "what's the HR?",
    ],
}


def parse_follow_up(text):
    return parse_message(text, ["ukb"], lambda _: NAMES, has_card=True)


@pytest.mark.parametrize("intent", QUESTIONS)
def test_questions_are_read_as_their_intent(intent):
    assert {text: parse_follow_up(text).intent for text in QUESTIONS[intent]} == dict.fromkeys(
        QUESTIONS[intent], intent
    )


def test_a_name_that_is_also_a_topic_word_is_a_name_in_a_first_question():
    parsed = parse_message("ukb HR survival", ["ukb"], lambda _: NAMES)
    assert (parsed.intent, parsed.words) == ("card", ("HR", "survival"))


@pytest.mark.parametrize("disease", ["lupus", "insulin sensitivity", "liver cirrhosis", "head size"])
def test_an_unknown_outcome_is_left_whole_for_the_resolver(disease):
    parsed = parse_follow_up(f"and for {disease}?")
    assert parsed.intent == "card" and " ".join(parsed.words).endswith(disease)


def test_a_figure_is_chosen_by_its_topic():
    texts = ["show the coloc plot", "kaplan-meier curves", "plot it"]
    assert [parse_follow_up(text).figure for text in texts] == ["locus", "survival", None]
