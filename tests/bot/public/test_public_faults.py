"""What a public card says when a source fails, or when two sources contradict each other."""

import pytest

from evidence.sources.registry import SOURCES
from tests.support import synthetic_open_targets, synthetic_world
from tests.support.public_sources import DISEASE, fetch_card, get_section_text, get_summary_text, run_command
from tests.support.sources_server import API_KEYS

FAULT_CAUSES = {"fail": "HTTP 500", "garbage": "expected format", "rate_limit": "rate"}
SECTION_SOURCES = {
    "SYNA1": ("epigraphdb", "gwas_catalog", "chembl", "gnomad", "europe_pmc", "semantic_scholar", "opengwas"),
    "synthurate": ("ols", "pubchem", "epigraphdb", "gwas_catalog"),
}


def patch_operation(monkeypatch, operation, edit):
    """Apply `edit`, which changes its argument in place, to each synthetic reply to `operation`."""
    answer = synthetic_open_targets._OPERATIONS[operation]

    def answer_edited(**variables):
        edit(data := answer(**variables))
        return data

    monkeypatch.setitem(synthetic_open_targets._OPERATIONS, operation, answer_edited)


def list_variants(data):
    return [variant for row in data["credibleSets"]["rows"] for variant in row["locusView"]["rows"]]


def list_partners(data):
    return [partner for row in data["credibleSets"]["rows"] for partner in row["colocalisationView"]["rows"]]


@pytest.mark.parametrize("fault", ["fail", "garbage", "rate_limit"])
@pytest.mark.parametrize("name", SECTION_SOURCES)
def test_failed_section_sources_are_named_and_leave_the_verdict(sources, monkeypatch, name, fault):
    for variable, key in API_KEYS.items():
        monkeypatch.setenv(variable.upper(), key)
    for source in SECTION_SOURCES[name]:
        sources.add_fault(source, fault)

    card = fetch_card(name, DISEASE)

    assert (card["state"], card["verdict"]) == ("A", "driver")
    summary = get_summary_text(card)
    assert all(SOURCES[source].name in summary for source in SECTION_SOURCES[name])
    assert FAULT_CAUSES[fault] in summary
    for key in ("published", "genetics"):
        text = get_section_text(card, key)
        assert "FAILED" in text and "not covered" not in text and "0 curated" not in text


def test_hanging_sources_are_named_after_the_deadline(sources, monkeypatch):
    fetch_card("SYNA1", DISEASE, "--section", "effect")
    monkeypatch.setenv("TARGETCARD_SOURCES_TIMEOUT", "0.5")
    sources.add_fault("chembl", "hang")

    card = fetch_card("SYNA1", DISEASE)

    assert card["verdict"] == "driver" and "ChEMBL did not" in card["failed"]["chembl_drugs"]


@pytest.mark.parametrize("fault", ["fail", "garbage", "rate_limit"])
def test_failed_outcome_file_is_not_a_gap(sources, fault):
    sources.add_fault("gwas_catalog_files", fault)

    card = fetch_card("SYNA2", DISEASE)

    assert (card["state"], card["rule"], card["mr"]) == ("B", "failed_check", None)
    assert "GWAS Catalog file server" in card["reason"]


def test_published_estimate_gives_state_a_but_no_verdict(sources):
    sources.add_fault("gwas_catalog_files", "fail")

    card = fetch_card("SYNA1", DISEASE)

    assert (card["state"], card["verdict"], card["direction"]) == ("A", "insufficient", None)
    assert "not checked here" in get_summary_text(card)


@pytest.mark.parametrize(
    "operation", ["MapGene", "MapDisease", "ListPqtls", "GetCredibleSets", "ListStudies"]
)
def test_no_card_is_made_without_names_instruments_or_studies(sources, operation):
    sources.add_fault("open_targets", "fail", match=operation)

    result = run_command("card", "public", "SYNA1", DISEASE, "--json")

    assert (result.exit_code, result.stdout) == (1, "")
    assert "Open Targets had a server error (HTTP 500)" in result.stderr


@pytest.mark.parametrize("operation", ["ListColocalisations", "GetPairEvidence"])
def test_no_driver_verdict_rests_on_a_failed_check(sources, operation):
    sources.add_fault("open_targets", "fail", match=operation)

    card = fetch_card("SYNA1", DISEASE)

    assert (card["state"], card["verdict"], card["rule"]) == ("A", "insufficient", "failed_check")


def reverse_rescaled_signs(data):
    for variant in list_variants(data):
        variant["rescaledDirection"] *= -1


def reverse_both_signs(data):
    reverse_rescaled_signs(data)
    for variant in list_variants(data):
        variant["reportedBeta"] *= -1


def remove_reported_betas(data):
    for variant in list_variants(data):
        variant["reportedBeta"] = None


def reverse_frequencies(data):
    for variant in list_variants(data):
        variant["effectAlleleFrequency"] = 0.7


def reverse_second_signal(data):
    for variant in list_variants(data):
        if variant["position"] > 109_400_000:
            variant["rescaledDirection"] *= -1
            variant["reportedBeta"] *= -1


def remove_published_signs(data):
    for partner in list_partners(data):
        partner["betaRatioSignAverage"] = None


def lower_published_h4(data):
    for partner in list_partners(data):
        partner.update(h3=0.9, h4=0.1)


def reverse_burden_direction(data):
    data["disease"]["evidenceViews"]["geneBurden"]["rows"][0]["directionOnTrait"] = "risk"


@pytest.mark.parametrize(
    ("name", "edits", "verdict", "expected_reason"),
    [
        ("SYNA2", {"GetCredibleSets": reverse_rescaled_signs}, "insufficient", "known size and sign"),
        ("SYNA2", {"GetCredibleSets": reverse_both_signs}, "insufficient", "its sign contradicts"),
        ("synthurate", {"GetCredibleSets": reverse_both_signs}, "insufficient", "its sign contradicts"),
        ("SYNA2", {"GetCredibleSets": reverse_frequencies}, "insufficient", "signs cannot be trusted"),
        ("SYNA1", {"GetCredibleSets": reverse_second_signal}, "insufficient", "signals disagree"),
        ("SYNA2", {"ListColocalisations": lower_published_h4}, "insufficient", "Open Targets' disagree"),
        (
            "SYNA1",
            {"GetPairEvidence": reverse_burden_direction},
            "driver",
            "burden test points the other way",
        ),
        (
            "SYNA2",
            {"GetCredibleSets": remove_reported_betas, "ListColocalisations": remove_published_signs},
            "driver",
            "No second value confirms the sign",
        ),
    ],
)
def test_contradicting_sources_give_no_direction(sources, monkeypatch, name, edits, verdict, expected_reason):
    for operation, edit in edits.items():
        patch_operation(monkeypatch, operation, edit)

    card = fetch_card(name, DISEASE, "--section", "effect")

    assert (card["verdict"], card["direction"]) == (verdict, None)
    assert expected_reason in card["reason"]


def test_a_neighbouring_protein_leaves_the_gene_unresolved(sources, monkeypatch):
    answer = synthetic_open_targets._OPERATIONS["ListColocalisations"]

    def answer_with_neighbour(ids, setCount, studyType, search):
        data = answer(ids, setCount, "gwas", {"text": synthetic_world.INDEXED_STUDY_ID})
        for partner in list_partners(data) if studyType == "pqtl" else ():
            partner.update(studyType="pqtl", targetId="ENSG99900000003", targetApprovedSymbol="SYNA3")
        return data

    monkeypatch.setitem(synthetic_open_targets._OPERATIONS, "ListColocalisations", answer_with_neighbour)

    card = fetch_card("SYNA2", DISEASE, "--section", "effect")

    assert (card["verdict"], card["unresolved_with"]) == ("unresolved", ["SYNA3"])
