"""Each source against the synthetic world. With TARGETCARD_TEST_DATA, each query also meets its schema."""

from datetime import date

import pytest

from evidence.results.public import Gene, Metabolite, Paper, RecordedResponse, Trait
from evidence.sources import (
    chembl,
    epigraphdb,
    errors,
    gnomad,
    gwas_catalog,
    human_gem,
    literature,
    ols,
    opengwas,
    pubchem,
)
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.contracts import check_sources
from evidence.sources.gwas_catalog_files import fetch_indexed_file, fetch_regions, find_indexed_file
from evidence.sources.open_targets import genetics, targets
from evidence.sources.registry import SOURCES
from evidence.sources.resolution import resolve_disease, resolve_exposure
from evidence.sources.tabix import Region
from tests.support import synthetic_world as world

GENE = Gene(
    id="ENSG99900000001",
    symbol="SYNA1",
    name="",
    biotype="",
    chromosome="1",
    start=1,
    end=2,
    uniprot_ids=["Z0SYN1"],
)
METABOLITE = Metabolite(id="EFO_9990011", name="synthurate", chebi_ids=["CHEBI:9990011"])
DISEASE = Trait(id=world.ARTERY_DISEASE.id, name=world.ARTERY_DISEASE.name)

FETCHERS = {
    "open_targets": lambda client: genetics.fetch_cis_pqtls(client, GENE.id),
    "ols": lambda client: ols.search_terms(client, "chebi", "synthurate"),
    "pubchem": lambda client: pubchem.search_compounds(client, "synthurate"),
    "epigraphdb": lambda client: epigraphdb.fetch_metabolite_mr(client, METABOLITE, DISEASE),
    "gwas_catalog": lambda client: gwas_catalog.fetch_associations(client, DISEASE.id, GENE.symbol),
    "gwas_catalog_files": lambda client: fetch_indexed_file(client, world.INDEXED_STUDY_ID),
    "chembl": lambda client: chembl.fetch_drugs(client, GENE),
    "gnomad": lambda client: gnomad.fetch_constraint(client, GENE.id),
    "europe_pmc": lambda client: literature.search_europe_pmc(client, GENE.symbol, DISEASE.name),
    "semantic_scholar": lambda client: literature.search_semantic_scholar(client, GENE.symbol, DISEASE.name),
    "opengwas": lambda client: opengwas.search_studies(client, [DISEASE.name]),
    "human_gem": lambda client: human_gem.fetch_enzymes(client, METABOLITE),
}


def fetch_verdict_inputs(client, name):
    """Return the instruments and the outcome's rows, in the fewest sequential round trips."""

    def find_outcome_file():
        disease = resolve_disease(client, DISEASE.name).entity
        return find_indexed_file(client, genetics.fetch_studies(client, disease.id).studies).file

    file_future = start_task(find_outcome_file)
    exposure = resolve_exposure(client, name).entity
    fetch_instruments = genetics.fetch_cis_pqtls if exposure.kind == "protein" else genetics.fetch_trait_loci
    instruments = fetch_instruments(client, exposure.id)
    leads = [credible_set.lead for credible_set in instruments.credible_sets]
    regions = [Region(lead.chromosome, lead.position, lead.position) for lead in leads]
    return instruments, fetch_regions(client, file_future.result(), regions)


def list_wald_ratios(instruments, outcome):
    leads = {credible_set.lead.id: credible_set.lead for credible_set in instruments.credible_sets}
    rows = [dict(zip(outcome.header.split("\t"), row.split("\t"), strict=True)) for row in outcome.rows]
    return [
        float(row["beta"]) * (1 if row["effect_allele"] == lead.alternate_allele else -1) / lead.rescaled_beta
        for row in rows
        if (lead := leads[row["variant_id"]])
    ]


@pytest.mark.parametrize(
    ("name", "instrument_count", "expected_ratios"),
    [
        ("SYNA1", 2, [0.4] * 2),
        ("SYNA2", 1, [-0.3]),
        ("SYNB1", 1, []),
        ("SYNC1", 0, []),
        ("synthurate", 12, [0.5] * 12),
        ("synthglycine", 4, []),
        ("synthamine", 0, []),
    ],
)
def test_retrieved_effects_give_the_planted_ratio(client, name, instrument_count, expected_ratios):
    instruments, outcome = fetch_verdict_inputs(client, name)
    assert len(instruments.credible_sets) == instrument_count
    assert list_wald_ratios(instruments, outcome) == pytest.approx(expected_ratios, abs=0.05)


@pytest.mark.parametrize("name", ["SYNA1", "synthuric acid"])
def test_verdict_inputs_repeat_from_the_cache_and_offline(server, tmp_path, name):
    client = SourceClient(tmp_path, server.make_settings())
    expected = fetch_verdict_inputs(client, name)
    stored = [recording.model_dump_json() for recording in client.drain_recordings()]
    for source_id in SOURCES:
        server.add_fault(source_id, "fail")

    assert fetch_verdict_inputs(SourceClient(tmp_path, server.make_settings()), name) == expected
    offline_client = SourceClient.from_recordings(map(RecordedResponse.model_validate_json, stored))
    assert fetch_verdict_inputs(offline_client, name) == expected


@pytest.mark.parametrize("source_id", SOURCES)
@pytest.mark.parametrize(
    ("fault", "error_type"),
    [
        ("fail", errors.ServerError),
        ("rate_limit", errors.RateLimitError),
        ("garbage", errors.MalformedResponseError),
        ("wrong_shape", errors.MalformedResponseError),
    ],
)
def test_a_fault_raises_an_error_that_names_the_source(server, client, source_id, fault, error_type):
    server.add_fault(source_id, fault)
    with pytest.raises(error_type, match=f"^{SOURCES[source_id].name} ") as raised:
        FETCHERS[source_id](client)
    assert raised.value.failure.source == source_id
    assert "channel" not in str(raised.value)


def test_every_result_has_its_attribution_and_repeats_offline(client):
    results = {source_id: fetch(client) for source_id, fetch in FETCHERS.items()}
    offline_client = SourceClient.from_recordings(client.drain_recordings())
    for source_id, result in results.items():
        assert result.provenance.attribution == SOURCES[source_id].attribution
        assert type(result).model_validate_json(result.model_dump_json()) == FETCHERS[source_id](
            offline_client
        )


def test_cis_pqtls_exclude_trans_signals_and_carry_their_study(client):
    result = genetics.fetch_cis_pqtls(client, GENE.id, limit=1)
    assert (result.total_count, result.excluded_count, result.provenance.release) == (2, 1, "synthetic.0")
    (credible_set,), (study,) = result.credible_sets, result.studies
    lead = credible_set.lead
    assert (lead.chromosome, lead.position, lead.rescaled_beta, lead.reported_beta) == (
        "1",
        109_275_000,
        -0.35,
        -0.175,
    )
    assert lead.neg_log10_p == pytest.approx(267.65, abs=0.01)
    assert (len(credible_set.variants), study.id, study.biosample) == (
        3,
        credible_set.study_id,
        "blood plasma",
    )


def test_an_unknown_gene_id_is_an_error_and_not_an_empty_answer(client):
    with pytest.raises(errors.NotFoundError):
        genetics.fetch_cis_pqtls(client, "ENSG99900000077")


def test_loci_keep_their_order_and_name_their_genes(client):
    credible_sets = genetics.fetch_trait_loci(client, METABOLITE.id).credible_sets
    assert [row.lead.chromosome for row in credible_sets] == [str(number) for number in range(1, 13)]
    assert [[gene.symbol for gene in row.genes] for row in credible_sets[:3]] == [["SYNA1"], ["SYNA2"], []]


def test_colocalisations_carry_their_direction(client):
    result = genetics.fetch_colocalisations(client, ["synthetic-2-20000000"], "gwas", world.INDEXED_STUDY_ID)
    assert [(row.h4, row.beta_ratio_sign) for row in result.colocalisations] == [(0.97, -1)]


def test_genetic_and_clinical_scores_are_separate(client):
    evidence = targets.fetch_pair_evidence(client, GENE.id, DISEASE.id)
    assert (evidence.genetic_score, evidence.clinical_score, evidence.gwas[0].neg_log10_p) == (0.7, 0.9, 68)
    (burden,) = evidence.burden
    assert (burden.direction_on_target, burden.direction_on_trait) == ("loss_of_function", "protective")
    clinical_only = targets.fetch_pair_evidence(client, "ENSG99900000005", DISEASE.id)
    assert (clinical_only.overall_score, clinical_only.genetic_score) == (0.8, None)


def test_drugs_keep_mechanisms_on_the_target_and_reports_for_the_disease(client):
    approved, stopped = targets.fetch_drugs(client, GENE.id, DISEASE.id).drugs
    assert [mechanism.action for mechanism in approved.mechanisms] == ["INHIBITOR"]
    assert [(report.start_date, report.year) for report in approved.reports] == [
        (date(2017, 3, 1), None),
        (None, 2021),
    ]
    assert (approved.report_count, stopped.reports[0].stop_reason_categories) == (3, ["Negative"])
    assert [len(drug.reports) for drug in targets.fetch_drugs(client, GENE.id).drugs] == [0, 1]


def test_a_profile_lists_the_criteria_that_are_met(client):
    profile = targets.fetch_target_profile(client, GENE.id)
    assert profile.tractability == {"AB": ["Approved Drug"], "SM": []}
    assert profile.safety_liabilities[0].event == "synthetic rash"


def test_published_mr_includes_nulls_and_drops_duplicates(client):
    assert [row.beta for row in FETCHERS["epigraphdb"](client).estimates] == [0.45, 0.05]
    estimates = epigraphdb.fetch_protein_mr(client, "SYNA1", DISEASE).estimates
    assert [(row.p, row.is_for_disease, row.passes_steiger) for row in estimates] == [
        (1.4e-4, True, True),
        (0.92, False, True),
    ]
    other_pair = epigraphdb.fetch_metabolite_mr(client, METABOLITE, Trait(id="MONDO_9990003", name="other"))
    assert (other_pair.is_exposure_covered, other_pair.estimates) == (True, [])


def test_a_name_with_a_quote_is_not_sent_to_epigraphdb(server, client):
    epigraphdb.fetch_metabolite_mr(
        client, METABOLITE, DISEASE.model_copy(update={"synonyms": ['the "quoted" one']})
    )
    with pytest.raises(errors.RequestRejectedError):
        epigraphdb.fetch_protein_mr(client, 'quoted"')
    assert not [request for request in server.requests if "quoted" in request.url + request.body]


def test_chembl_has_drugs_of_both_the_protein_and_the_mrna(client):
    drugs = chembl.fetch_drugs(client, GENE).drugs
    assert [(drug.name, drug.mechanisms[0].target_type) for drug in drugs] == [
        ("SYNTHUMAB", "SINGLE PROTEIN"),
        ("SYNTHISIRAN", "NUCLEIC-ACID"),
    ]


def test_papers_from_both_searches_are_merged(client):
    papers = literature.deduplicate_papers(
        FETCHERS["europe_pmc"](client).papers + FETCHERS["semantic_scholar"](client).papers
    )
    assert [(paper.title, len(paper.sources)) for paper in papers] == [
        ("A synthetic cis MR study.", 2),
        ("A synthetic preprint", 1),
        ("A synthetic review", 1),
    ]


def test_a_preprint_is_replaced_only_by_its_published_version():
    preprint = Paper(title="One title", doi="10.0/preprint", is_preprint=True, sources=["europe_pmc"])
    unmarked = Paper(title="One title", doi="10.0/preprint", sources=["semantic_scholar"])
    published = Paper(title="One Title.", doi="10.0/journal", pubmed_id="1", sources=["europe_pmc"])
    namesake = Paper(title="One title", pubmed_id="2", sources=["europe_pmc"])
    assert [paper.is_preprint for paper in literature.deduplicate_papers([preprint, unmarked])] == [True]
    assert literature.deduplicate_papers([preprint, published, namesake]) == [published, namesake]


def test_opengwas_is_asked_for_at_most_64_variants_at_once(client):
    (study,) = FETCHERS["opengwas"](client).studies
    rsids = [world.make_rsid(2, 20_000_000 + 500 * index) for index in range(70)]
    rows = opengwas.fetch_associations(client, study.id, rsids).associations
    assert (study.case_count, [row.rsid for row in rows]) == (50_000, rsids)
    assert (rows[0].effect_allele_frequency, rows[0].sample_count) == (None, 200_000)


def test_human_gem_gives_roles_and_is_downloaded_once(server, tmp_path):
    enzymes = human_gem.fetch_enzymes(SourceClient(tmp_path, server.make_settings()), METABOLITE).enzymes
    assert [(enzyme.symbol, enzyme.roles) for enzyme in enzymes] == [
        ("SYNA1", ["produces"]),
        ("SYNA2", ["transports"]),
        ("SYNA3", ["consumes", "produces"]),
        (None, ["consumes", "produces"]),
    ]
    absent = Metabolite(id="x", name="x", chebi_ids=["CHEBI:2"])
    assert (
        human_gem.fetch_enzymes(SourceClient(tmp_path, server.make_settings()), absent).metabolite_ids == []
    )
    assert len(server.requests) == 3


def test_contracts_pass_where_the_sources_answer(server):
    server.answers_contract_probes = True
    checks = check_sources(server.make_settings(has_keys=True))
    assert [(check.source, check.detail) for check in checks if check.status != "passed"] == []
    assert len(checks) == len(SOURCES)


def test_contracts_report_failures_empty_answers_and_missing_keys(server):
    server.add_fault("open_targets", "fail")
    checks = {check.source: check for check in check_sources(server.make_settings())}
    assert checks["open_targets"].detail == "Open Targets had a server error (HTTP 500)."
    assert (checks["europe_pmc"].status, checks["opengwas"].status) == ("failed", "skipped")
    assert "no papers" in checks["europe_pmc"].detail
