"""Real replies, served over loopback and read by the functions that a card calls."""

import math

import pytest

from evidence.results.public import ChemblMechanism, Gene, Trait
from evidence.sources import chembl, epigraphdb, errors, gnomad, gwas_catalog, literature, ols, pubchem
from evidence.sources.open_targets import api, genetics, names, targets
from tests.support.external_data import requires_external_data
from tests.support.sources_server import load_recording

pytestmark = requires_external_data

CFTR = Gene(
    id="ENSG00000001626",
    symbol="CFTR",
    name="",
    biotype="",
    chromosome="7",
    start=1,
    end=2,
    uniprot_ids=["P13569"],
)


def load_response(name):
    return load_recording(name)["response"]


def load_meta():
    """The recorded query gave this field an alias."""
    (meta,) = load_response("opentargets/v2612_meta")["data"].values()
    return meta


def test_open_targets_release():
    assert api.parse_release(load_meta()) == "26.12"


def test_open_targets_fields_that_are_unchanged_since_v4(server, client):
    """Derived data: the v4 values of fields with the same shape in 26.12, beside the 26.12 release."""
    data = load_response("opentargets/v4_2606_tractability_safety_egfr")["data"]
    server.add_reply("open_targets", {"data": data | {"meta": load_meta()}})
    profile = targets.fetch_target_profile(client, "ENSG00000146648")
    assert profile.tractability["SM"][:2] == ["Approved Drug", "Structure with Ligand"]
    assert (len(profile.safety_liabilities), profile.safety_liabilities[0].event) == (21, "alopecia")

    trait = names.parse_trait(load_response("opentargets/v4_2606_disease_cystic_fibrosis")["data"]["disease"])
    assert (trait.id, trait.synonyms[0], len(trait.synonyms), trait.is_measurement) == (
        "MONDO_0009061",
        "CF",
        5,
        False,
    )


def test_open_targets_rejection(server, client):
    server.add_recording("open_targets", "opentargets/v4_2609_error_400_variable_type")
    with pytest.raises(errors.RequestRejectedError, match="HTTP 400"):
        genetics.fetch_studies(client, "MONDO_0005010")


@pytest.mark.parametrize(
    ("recording", "name", "expected_ids"),
    [
        ("search_chebi_taurine", "taurine", ["CHEBI:15891"]),
        ("search_exact_abbreviation_aml", "AML", ["MONDO:0018874"]),
        ("search_exact_empty", "zorbax disease", []),
        ("search_exact_hemochromatosis", "hemochromatosis", ["MONDO:0021001"]),
        ("search_exact_label_cystic_fibrosis", "cystic fibrosis", ["MONDO:0009061"]),
        ("search_exact_lupus", "lupus", ["MONDO:0007915", "MONDO:0004670"]),
        ("search_exact_synonym_sle", "SLE", ["MONDO:0007915"]),
        ("search_ranked_acute_myeloid_leukaemia", "acute myeloid leukaemia", []),
    ],
)
def test_ols_search(server, client, recording, name, expected_ids):
    if "exact" not in recording:  # The other recordings are of exactly our request.
        server.add_recording("ols", f"ols4/{recording}")
    ontology = "chebi" if "chebi" in recording else "mondo"
    assert [term.id for term in ols.search_terms(client, ontology, name).terms] == expected_ids


@pytest.mark.parametrize(
    ("term_id", "label", "replaced_by"),
    [
        ("CHEBI:15891", "taurine", None),
        ("MONDO:0010047", "hereditary spastic paraplegia 5A", None),
        ("MONDO:0020668", "obsolete spastic paraplegia 5B", "MONDO_0010047"),
    ],
)
def test_ols_term(server, client, term_id, label, replaced_by):
    server.add_recording("ols", "ols4/term_chebi_taurine", match="CHEBI")
    (term,) = ols.fetch_term(client, term_id).terms
    assert (term.id, term.label, term.replaced_by, term.is_obsolete) == (
        term_id,
        label,
        replaced_by,
        bool(replaced_by),
    )


@pytest.mark.parametrize(
    ("recording", "compound_count", "first_compound"),
    [
        ("name_404", 0, None),
        ("properties_glucose_renamed_smiles", 1, (5793, "D-Glucose", [])),
        ("properties_heme_multiple_cids", 6, (26945, "Hemin", [])),
        ("properties_imatinib", 1, (5291, "Imatinib", [])),
        ("properties_taurine", 1, (1123, None, ["CHEBI:15891"])),
        ("properties_with_unknown_cid", 2, (5291, "Imatinib", [])),
    ],
)
def test_pubchem(server, client, recording, compound_count, first_compound):
    server.add_recording("pubchem", "pubchem/synonyms_taurine", match="synonyms")
    server.add_recording("pubchem", f"pubchem/{recording}")
    rows = [
        (row.pubchem_id, row.title, row.chebi_ids) for row in pubchem.search_compounds(client, "x").compounds
    ]
    assert (len(rows), next(iter(rows), None)) == (compound_count, first_compound)


def test_epigraphdb_protein(server, client):
    server.add_recording("epigraphdb", "epigraphdb/pqtl_simple_adam15", match="ADAM15")
    server.add_recording("epigraphdb", "epigraphdb/pqtl_empty", match="HMGCR")
    result = epigraphdb.fetch_protein_mr(client, "ADAM15", Trait(id="HP_0003124", name="High cholesterol"))
    (row,) = result.estimates
    assert (row.beta, row.se, row.p) == pytest.approx((-0.24328981, 0.05259947, 3.7400628e-06))
    assert (row.is_for_disease, row.cis_or_trans, row.passes_steiger, row.colocalisation_probability) == (
        True,
        "trans",
        None,
        None,
    )
    assert result.provenance.release == "pQTL 3.0"
    assert not epigraphdb.fetch_protein_mr(client, "HMGCR").is_exposure_covered


@pytest.mark.parametrize(
    ("recording", "counts", "p_parts", "effect"),
    [
        ("by_efo_id", (2094, 1), (2, -322), ("GC", 1.27, None)),
        ("mapped_gene_nf1", (184, 5), (2, -99), (None, None, "1.396983 unit decrease")),
        ("p_value_underflow", (1468, 4), (1, -5698), ("T", None, "0.9894 unit decrease")),
        ("rs7903146_page0", (353, 200), (3, -1315), ("T", None, None)),
        ("rs7903146_page1", (353, 153), (3, -17), ("C", None, "0.1873 unit decrease")),
    ],
)
def test_gwas_catalog_associations(server, client, recording, counts, p_parts, effect):
    server.add_recording("gwas_catalog", f"gwas_catalog/v2_associations_{recording}")
    result = gwas_catalog.fetch_associations(client, "MONDO_0004989")
    row = result.associations[0]
    assert (result.total_count, len(result.associations)) == counts
    assert row.neg_log10_p == pytest.approx(-p_parts[1] - math.log10(p_parts[0]))
    assert (row.effect_allele, row.odds_ratio, row.beta_text) == effect


def test_gwas_catalog_empty_page_and_retired_api(server, client):
    server.add_recording("gwas_catalog", "gwas_catalog/v2_associations_empty", match="EFO_1")
    server.add_recording("gwas_catalog", "gwas_catalog/v1_retired_410")
    assert gwas_catalog.fetch_associations(client, "EFO_1").associations == []
    with pytest.raises(errors.RequestRejectedError, match="HTTP 410"):
        gwas_catalog.fetch_associations(client, "EFO_2")


def test_gwas_catalog_study(client):
    study = gwas_catalog.fetch_study(client, "GCST000035")
    assert (study.trait, study.has_summary_statistics) == ("Breast cancer", False)
    assert study.licence == "https://www.ebi.ac.uk/about/terms-of-use/"
    with pytest.raises(errors.NotFoundError):
        gwas_catalog.fetch_study(client, "GCST91007236")


def add_molecule(server, name):
    """Derived data: a recorded molecule inside the envelope that ChEMBL's other lists have."""
    page = {"molecules": [load_response(f"chembl/molecule_{name}")], "page_meta": {"next": None}}
    server.add_reply("chembl", page, match="/molecule.json")


def test_chembl_reads_every_page_of_mechanisms(server, client):
    server.add_recording("chembl", "chembl/target_by_symbol_cftr_multiple_types", match="accession=P13569")
    for page in range(3):
        server.add_recording(
            "chembl", f"chembl/mechanism_cftr_page{page + 1}", match=f"mec_id&limit=1000&offset={5 * page}"
        )
    server.add_recording("chembl", "chembl/drug_warning_empty", match="drug_warning")
    add_molecule(server, "ivacaftor")

    result = chembl.fetch_drugs(client, CFTR)

    assert (result.provenance.release, result.target_count, result.total_count) == ("37", 2, 12)
    (drug,) = result.drugs
    assert (drug.name, drug.max_phase, drug.first_approval_year, drug.warnings) == ("IVACAFTOR", 4, 2012, [])
    assert [mechanism.action for mechanism in drug.mechanisms] == ["POSITIVE MODULATOR", "ACTIVATOR"]


@pytest.mark.parametrize(
    ("recording", "target_count"),
    [("accession_empty", 0), ("accession_p48067", 1), ("symbol_bub1b", 1), ("symbol_empty", 0)],
)
def test_chembl_targets_with_no_drug(server, client, recording, target_count):
    server.add_recording("chembl", f"chembl/target_by_{recording}", match="/target.json")
    server.add_recording("chembl", "chembl/mechanism_empty", match="/mechanism.json")
    result = chembl.fetch_drugs(client, CFTR)
    assert (result.target_count, result.drugs) == (target_count, [])


def test_chembl_withdrawn_drug(server, client):
    server.add_recording("chembl", "chembl/drug_warning_rofecoxib", match="drug_warning")
    add_molecule(server, "rofecoxib")
    (drug,) = chembl._fetch_molecules(client, {"CHEMBL122": [ChemblMechanism(target_id="", target_type="")]})
    assert drug.is_withdrawn
    assert [(warning.type, warning.toxicity_class, warning.year) for warning in drug.warnings] == [
        ("Black Box Warning", None, None),
        ("Withdrawn", "cardiotoxicity", 2004),
        ("Withdrawn", "neurotoxicity", 2004),
    ]


@pytest.mark.parametrize(
    ("recording", "alias", "loeuf", "observed_count"),
    [
        ("constraint_braf", "gene", 0.232341, None),
        ("constraint_tp53", "g0", 0.418362, 12),
        ("constraint_tp53_bcr_aliases", "g1", 0.520905, 58),
    ],
)
def test_gnomad_constraint(server, client, recording, alias, loeuf, observed_count):
    server.add_reply("gnomad", {"data": {"gene": load_response(f"gnomad/{recording}")["data"][alias]}})
    constraint = gnomad.fetch_constraint(client, "ENSG00000157764")
    assert (constraint.loeuf, constraint.observed_lof_count) == (
        pytest.approx(loeuf, abs=1e-6),
        observed_count,
    )


@pytest.mark.parametrize("recording", ["constraint_partial_error", "error_variant_not_found"])
def test_gnomad_error_with_status_200(server, client, recording):
    server.add_recording("gnomad", f"gnomad/{recording}")
    with pytest.raises(errors.QueryError):
        gnomad.fetch_constraint(client, "ENSG00000157764")


@pytest.mark.parametrize(
    ("recording", "counts", "first_paper"),
    [
        ("core_page1", (1310, 2), ("42616613", 2026)),
        ("core_page2", (1310, 2), ("42095711", 2026)),
        ("core_pmid_7647779", (1, 1), ("7647779", 1995)),
        ("empty_pmid", (0, 0), None),
        ("lite_cursor_page1", (956, 25), ("23273605", 2013)),
        ("lite_pmid_20516115", (1, 1), ("20516115", 2010)),
    ],
)
def test_europe_pmc_search(server, client, recording, counts, first_paper):
    server.add_recording("europe_pmc", f"europepmc/search_{recording}")
    result = literature.search_europe_pmc(client, "CFTR", "cystic fibrosis")
    assert (result.total_count, len(result.papers)) == counts
    assert next(((paper.pubmed_id, paper.year) for paper in result.papers), None) == first_paper


@pytest.mark.parametrize("recording", ["errcode", "version_only"])
def test_europe_pmc_error_with_status_200(server, client, recording):
    server.add_recording("europe_pmc", f"europepmc/error_{recording}_http_200")
    with pytest.raises(errors.QueryError):
        literature.search_europe_pmc(client, "CFTR", "cystic fibrosis")


@pytest.mark.parametrize(
    ("recording", "counts", "first_words"),
    [
        ("empty", (0, 0), None),
        ("page1", (70498, 100), "Using DeepSpeed"),
        ("page2", (70498, 100), "How to Run Turi"),
    ],
)
def test_semantic_scholar_search(server, client, recording, counts, first_words):
    server.add_recording("semantic_scholar", f"semantic_scholar/search_{recording}")
    result = literature.search_semantic_scholar(client, "CFTR", "cystic fibrosis")
    assert (result.total_count, len(result.papers)) == counts
    assert next((paper.title[:15] for paper in result.papers), None) == first_words


@pytest.mark.parametrize(
    ("status", "error_type"), [(400, errors.RequestRejectedError), (404, errors.NotFoundError)]
)
def test_semantic_scholar_error(server, client, status, error_type):
    server.add_recording("semantic_scholar", f"semantic_scholar/paper_{status}")
    with pytest.raises(error_type):
        literature.search_semantic_scholar(client, "CFTR", "cystic fibrosis")
