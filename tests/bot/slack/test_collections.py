"""Questions to a study collection, and diseases that a world does not have."""

import pytest

from bot.service.registration import add_collection
from tests.support.collection import write_example_collection


@pytest.fixture
def add_studies(stopped_bot, tmp_path):
    directory = write_example_collection(tmp_path / "studies")
    stopped_bot.start()
    return lambda name: add_collection(stopped_bot.context.registry, name, directory, ())


def test_the_one_world_with_both_names_answers_and_several_get_buttons(stopped_bot, add_studies):
    add_studies("gwas")
    question = "does GENE1 cause coronary artery disease?"

    card = stopped_bot.mention_and_wait(question)

    assert card.verdict == "LIKELY CAUSAL: INHIBIT" and "Using gwas" in card.text
    add_studies("replication")
    choice = stopped_bot.mention_and_wait(question)
    assert {"gwas", "replication"} <= choice.buttons.keys() and choice.verdict is None
    assert "· replication" in stopped_bot.click_and_wait(choice, "replication").text


def test_names_are_read_as_exposure_or_outcome_by_their_order(stopped_bot, add_studies):
    add_studies("gwas")

    for question, title in {
        "gwas does LDL cause CAD": "LDL on coronary artery disease",
        "gwas GENE1 for LDL": "GENE1 on ldl",
        "gwas gout GENE1": "GENE1 on gout",
        "gwas GENE1 all outcomes": "GENE1 on every outcome",
    }.items():
        assert title in stopped_bot.mention_and_wait(question).text
    assert "1. LDL: LIKELY CAUSAL: LOWER" in stopped_bot.mention_and_wait("top gwas").text


@pytest.mark.parametrize(
    ("world", "molecule", "outcomes"), [("gwas", "GENE1", "cad, gout and ldl"), ("dcm-01", "PROT_0001", "")]
)
def test_a_disease_that_is_no_outcome_is_refused_with_the_outcomes(
    stopped_bot, add_studies, world, molecule, outcomes
):
    add_studies("gwas")
    stopped_bot.add_world()

    for disease in ("chronic kidney disease", "CKD", "lupus"):
        reply = stopped_bot.mention_and_wait(f"{world} {molecule} {disease}")
        assert reply.verdict is None
        assert f"no outcome called '{disease}'. It has: {outcomes}" in reply.text
