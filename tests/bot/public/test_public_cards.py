"""Cards from the public sources through the command line, against the synthetic server."""

import io
import json

import pytest
from PIL import Image

import targetcard
from bot.service.backends.public import PublicBackend
from bot.service.context import ServiceContext
from bot.service.recompute import compare_values
from evidence.progress import ignore_progress
from evidence.public.names import has_anonymous_label, list_name_pairs
from replays.bundle import read_bundle
from tests.support import synthetic_world
from tests.support.collection import write_example_collection
from tests.support.public_sources import (
    DISEASE,
    fetch_card,
    get_section_text,
    get_sent_text,
    get_summary_text,
    rename_example_gene,
    run_command,
)
from tests.support.sources_server import API_KEYS


@pytest.mark.parametrize(
    ("name", "disease", "state", "rule", "direction", "effect"),
    [
        ("SYNA1", DISEASE, "A", "cis_mr_colocalises", "inhibit", 0.4),
        ("SYNA2", DISEASE, "A", "cis_mr_colocalises", "activate", -0.3),
        ("SYNA3", DISEASE, "A", "smallest_effect_excluded", None, 0),
        ("SYNH1", DISEASE, "A", "distinct_lead_variants", None, 0.18),
        ("SYNB1", DISEASE, "B", "no_matching_variant", None, None),
        ("SYNA1", "synthetic joint disease", "B", "no_indexed_file", None, None),
        ("SYNC1", DISEASE, "C", "no_instrument", None, None),
        ("SYNA1", "synthetic rare disease", "C", "no_outcome_study", None, None),
        ("synthuric acid", DISEASE, "A", "robust_estimators_agree", "inhibit", 0.5),
        ("synthanol", DISEASE, "A", "smallest_effect_excluded", None, 0),
        ("synthglycine", DISEASE, "B", "no_matching_variant", None, None),
        ("synthamine", DISEASE, "C", "no_instrument", None, None),
        ("synthose", DISEASE, "C", "no_instrument", None, None),
    ],
)
def test_card_has_the_planted_effect_and_repeats_offline(
    sources, tmp_path, monkeypatch, name, disease, state, rule, direction, effect
):
    card = fetch_card(*name.split(), *disease.split())

    assert (card["design"], card["state"], card["rule"], card["direction"]) == (
        "public",
        state,
        rule,
        direction,
    )
    assert (card["mr"] and card["mr"]["beta"]) == pytest.approx(effect, abs=0.02)
    assert card["failed"] == {}
    assert len(get_summary_text(card).split()) < 100

    bundle = tmp_path / "bundle.json"
    assert run_command("export", card["run"], "--out", bundle).exit_code == 0
    monkeypatch.setenv("TARGETCARD_PUBLIC", "off")
    assert targetcard.replay_bundle(bundle).to_dict() == card
    record = read_bundle(bundle)
    recorded = {call.tool: json.loads(call.result) for call in record.calls}
    entries = PublicBackend(ServiceContext(tmp_path / "empty")).recompute_calls(record, ignore_progress)
    assert {entry.tool for entry in entries} == recorded.keys() - {"question", "verdict", "response"}
    for entry in entries:
        assert list(compare_values(entry.tool, recorded[entry.tool], json.loads(entry.result))) == []


def test_protein_card_labels_each_source_and_a_repeat_sends_no_request(sources):
    card = fetch_card("SYNALIAS", "--outcome", "SYNAD")

    assert card["substitution"] == (
        f"Read as SYNA1 (ENSG99900000001, from a synonym) and {DISEASE} (MONDO_9990001, from a synonym)."
    )
    assert "Computed here: odds ratio 1.50 (95% CI 1.42 to 1.57) per SD" in get_summary_text(card)
    assert card["instrument"]["count"] == 1 and len(card["signals"]) == 2
    assert card["coloc"]["h4"] > 0.99
    assert "score 0.70, which excludes clinical precedence" in get_section_text(card, "genetics")
    assert "beta +0.38 (95% CI 0.184 to 0.576)" in get_section_text(card, "published")
    assert "Synthetic height" not in get_section_text(card, "published")
    assert "SYNTHUMAB (antibody, inhibitor): approval for this disease" in get_section_text(card, "drugs")
    assert "synthetic rash" in get_section_text(card, "safety")
    assert "CC BY-SA 3.0" in get_section_text(card, "sources")
    request_count = len(sources.requests)
    assert fetch_card("SYNALIAS", "--outcome", "SYNAD")["sections"] == card["sections"]
    assert len(sources.requests) == request_count


def test_clinical_precedence_is_not_genetic_evidence(sources):
    card = fetch_card("SYNC1", DISEASE)

    assert (card["state"], card["verdict"]) == ("C", "insufficient")
    assert "SYNTHUMAB" in get_section_text(card, "drugs")
    assert "genetic association score none" in get_section_text(card, "genetics")


def test_effector_genes_come_from_loci_and_never_from_enzymes(sources):
    card = fetch_card("synthurate", DISEASE)

    assert [effector["symbol"] for effector in card["effectors"]] == ["SYNA1", "SYNA2"]
    assert "not as nominations: SYNA1 (produces), SYNA2 (transports), SYNA3" in get_section_text(
        card, "effectors"
    )
    assert card["headline"] == "LIKELY CAUSAL: LOWER"
    assert "No source names an effector gene." in get_summary_text(fetch_card("synthanol", DISEASE))


def test_optional_sources_join_with_their_keys(sources, monkeypatch):
    for name, key in API_KEYS.items():
        monkeypatch.setenv(name.upper(), key)

    card = fetch_card("SYNA1", DISEASE)

    assert card["failed"] == {}
    assert card["public"]["replication"]["estimate"]["beta"] == pytest.approx(0.4, abs=0.03)
    searches = [card["public"][tool]["papers"] for tool in ("papers", "scholar_papers", "merged_papers")]
    assert len(searches[2]) < len(searches[0]) + len(searches[1])
    ledger = run_command("ledger", card["run"], "--json").stdout
    assert not any(key in ledger for key in API_KEYS.values())


def test_chosen_sections_limit_the_requests_but_not_the_verdict(sources):
    card = fetch_card("SYNA1", DISEASE, "--section", "literature")

    assert card["verdict"] == "driver"
    assert {"chembl", "gnomad"}.isdisjoint(request.source for request in sources.requests)
    assert "Not assessed on this card: clinical precedence; tractability" in get_section_text(
        card, "unchecked"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["card", "public", "SYNSHARED", DISEASE], "Did you mean SYNA2 (ENSG99900000002) or SYNA3"),
        (["card", "public", "SYNA1", "synthetic syndrome"], "names more than one disease"),
        (["card", "public", "ZZZZ9", DISEASE], "no gene or metabolite called 'ZZZZ9'"),
        (["card", "public", "SYNA1", "imaginary ailment"], "no disease called 'imaginary ailment'"),
        (["card", "public", "SYNA1"], "then a disease"),
        (["card", "public", "PROT_0123", DISEASE], "never sent"),
        (["card", "public", *["word"] * 17], "at most 16 words"),
        (["screen", "public"], "cannot be screened"),
        (["index", "public"], "needs no index"),
    ],
)
def test_refusals_name_their_cause(sources, arguments, message):
    result = run_command(*arguments)

    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert "prot_0123" not in get_sent_text(sources).lower()


def test_operator_can_turn_the_sources_off(sources, monkeypatch):
    monkeypatch.setenv("TARGETCARD_PUBLIC", "off")

    assert "TARGETCARD_PUBLIC" in run_command("card", "public", "SYNA1", DISEASE).stderr
    assert sources.requests == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("LPA causes stroke", ("LPA", "stroke")),
        ("uric acid levels on the risk of gout", ("uric acid", "gout")),
        ("TP53 carcinoma in situ", ("TP53", "carcinoma in situ")),
        ("vitamin A hepatitis A", ("vitamin A", "hepatitis A")),
    ],
)
def test_name_pairs_include_the_intended_split(text, expected):
    assert expected in list_name_pairs(text)


def test_anonymous_labels_are_told_from_real_names():
    assert all(map(has_anonymous_label, ["PROT_0123", "prot 123", "prot O123", "MET-7", "TRANS_0001"]))
    assert not any(map(has_anonymous_label, ["MET lung cancer", "trans-4-hydroxyproline", "METTL3", "PROC"]))


def test_figures_and_page_render_with_source_text_escaped(sources):
    protein, metabolite = (targetcard.make_card("public", name, DISEASE) for name in ("SYNA1", "synthurate"))

    figures = protein.draw_figures()
    assert list(figures) == ["forest", "instruments", "timeline"]
    assert (
        figures["timeline"].alt_text
        == "Timeline. GWAS, from 2015; SYNTHUMAB, from 2017; SYNTHOZUMAB, from 2012."
    )
    assert Image.open(io.BytesIO(figures["forest"].png)).width == 720
    assert list(metabolite.draw_figures()) == ["forest", "instruments", "scatter"]
    page = protein.to_html()
    assert "&lt;b&gt;bold" in page and "<b>bold" not in page


def test_public_flag_adds_sections_and_sends_only_the_gene(sources, tmp_path):
    directory = write_example_collection(tmp_path / "studies")
    rename_example_gene(directory)

    plain = json.loads(run_command("card", directory, "SYNA1", "--json").stdout)
    assert sources.requests == []
    card = json.loads(run_command("card", directory, "SYNA1", "--public", "--json").stdout)

    assert (card["verdict"], card["summary"], card["mr"]) == (plain["verdict"], plain["summary"], plain["mr"])
    assert "SYNTHUMAB" in get_section_text(card, "drugs")
    assert "Synthetic height" in get_section_text(card, "published")
    assert "not assessed" in get_section_text(plain, "target") and not get_section_text(card, "target")
    assert synthetic_world.GENES[0].gene_id in get_sent_text(sources)
    assert "coronary" not in get_sent_text(sources)


def test_public_flag_keeps_the_card_if_the_gene_lookup_fails(sources, tmp_path):
    directory = write_example_collection(tmp_path / "studies")
    rename_example_gene(directory)
    sources.add_fault("open_targets", "fail")

    card = json.loads(run_command("card", directory, "SYNA1", "--public", "--json").stdout)

    assert card["verdict"] == "driver" and "not assessed" in get_section_text(card, "target")
    assert "Public evidence: FAILED, Open Targets had a server error" in get_section_text(card, "sources")


def test_public_flag_sends_nothing_for_an_anonymous_protein(sources, world):
    result = run_command("card", world.name, "PROT_0001", "--public")

    assert "Nothing was sent" in result.stderr and "PROT_0001" in result.stdout
    assert sources.requests == []
