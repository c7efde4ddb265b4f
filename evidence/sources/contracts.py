"""Checks that each source still answers our requests in the format that we parse."""

from collections.abc import Callable, Sized

from evidence.results.public import ContractCheck, Gene, Metabolite, Provenance, SourceId, Trait
from evidence.sources import (
    chembl,
    epigraphdb,
    gnomad,
    gwas_catalog,
    human_gem,
    literature,
    ols,
    opengwas,
    pubchem,
)
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import map_concurrently
from evidence.sources.errors import SourceError
from evidence.sources.gwas_catalog_files import fetch_indexed_file, fetch_regions
from evidence.sources.open_targets import genetics, names, targets
from evidence.sources.registry import SOURCES
from evidence.sources.settings import KEY_VARIABLES, SourceSettings
from evidence.sources.tabix import Region

# Well-studied entities, for which an empty answer means that a request or its parser no longer works.
GENE = Gene(
    id="ENSG00000169174",
    symbol="PCSK9",
    name="proprotein convertase subtilisin/kexin type 9",
    biotype="protein_coding",
    chromosome="1",
    start=55_039_447,
    end=55_064_852,
    uniprot_ids=["Q8NBP7"],
)
DISEASE = Trait(id="MONDO_0005010", name="coronary artery disease")
METABOLITE_DISEASE = Trait(id="MONDO_0005393", name="gout")
METABOLITE = Metabolite(id="EFO_0004531", name="urate", chebi_ids=["CHEBI:17775"], pubchem_ids=[1175])
COMPOUND_NAME = "taurine"
INDEXED_STUDY_ID = "GCST90475929"
INDEXED_REGION = Region("1", 109_270_000, 109_280_000)
OPENGWAS_STUDY_ID = "ieu-a-7"

type Probe = Callable[[SourceClient], tuple[Provenance | None, Sized]]


def check_sources(settings: SourceSettings | None = None) -> list[ContractCheck]:
    """Check every source concurrently, bypassing the cache. A source whose key is not set is skipped."""
    client = SourceClient(None, settings)
    return map_concurrently(lambda source_id: _check_source(client, source_id), SOURCES)


def _check_source(client: SourceClient, source_id: SourceId) -> ContractCheck:
    identity = {"source": source_id, "source_name": SOURCES[source_id].name}

    def make_check(status: str, detail: str) -> ContractCheck:
        return ContractCheck.model_validate(identity | {"status": status, "detail": detail})

    if source_id in KEY_VARIABLES and not client.has_key(source_id):
        return make_check("skipped", f"{KEY_VARIABLES[source_id]} is not set.")
    probes = _PROBES[source_id]
    try:
        answers = map_concurrently(lambda probe: probe(client), probes.values())
    except SourceError as error:
        is_unreachable = error.failure.kind in ("connection", "timeout")
        return make_check("failed", str(error)).model_copy(update={"is_unreachable": is_unreachable})
    if missing := [subject for subject, (_, rows) in zip(probes, answers, strict=True) if not len(rows)]:
        return make_check(
            "failed", f"It answered, but returned no {', '.join(missing)} where some are known."
        )
    release = answers[0][0] and answers[0][0].release
    return make_check("passed", f"Release {release}." if release else "It answered as expected.")


def _make_probe[T](fetch: Callable[[SourceClient], T], get_rows: Callable[[T], Sized]) -> Probe:
    def run_probe(client: SourceClient) -> tuple[Provenance | None, Sized]:
        result = fetch(client)
        return getattr(result, "provenance", None), get_rows(result)

    return run_probe


def _read_known_region(client: SourceClient) -> list[str]:
    file = fetch_indexed_file(client, INDEXED_STUDY_ID)
    return fetch_regions(client, file, [INDEXED_REGION]).rows if file else []


def _fetch_known_colocalisations(client: SourceClient) -> Sized:
    ids = [credible_set.id for credible_set in genetics.fetch_cis_pqtls(client, GENE.id).credible_sets]
    return genetics.fetch_colocalisations(client, ids[:5], "gwas", "GCST").colocalisations


_PROBES: dict[SourceId, dict[str, Probe]] = {
    "open_targets": {
        "gene": _make_probe(
            lambda client: names.map_gene(client, GENE.uniprot_ids[0]), lambda result: result.exact
        ),
        "disease": _make_probe(
            lambda client: names.map_disease(client, DISEASE.name), lambda result: result.exact
        ),
        "measurement trait": _make_probe(
            lambda client: names.map_traits(client, [METABOLITE.id]),
            lambda result: [trait for trait in result.exact if trait.is_measurement],
        ),
        "studies": _make_probe(
            lambda client: genetics.fetch_studies(client, DISEASE.id),
            lambda result: [study for study in result.studies if study.is_single_trait],
        ),
        "cis-pQTL effects": _make_probe(
            lambda client: genetics.fetch_cis_pqtls(client, GENE.id),
            lambda result: [row for row in result.credible_sets if row.lead and row.lead.rescaled_beta],
        ),
        "locus-to-gene predictions": _make_probe(
            lambda client: genetics.fetch_trait_loci(client, METABOLITE.id),
            lambda result: [row for row in result.credible_sets if row.genes],
        ),
        "colocalisations": _make_probe(_fetch_known_colocalisations, lambda rows: rows),
        "genetic association": _make_probe(
            lambda client: targets.fetch_pair_evidence(client, GENE.id, DISEASE.id),
            lambda result: result.gwas if result.genetic_score else [],
        ),
        "drugs": _make_probe(
            lambda client: targets.fetch_drugs(client, GENE.id, DISEASE.id), lambda result: result.drugs
        ),
        "tractability": _make_probe(
            lambda client: targets.fetch_target_profile(client, GENE.id), lambda result: result.tractability
        ),
    },
    "ols": {
        "terms": _make_probe(
            lambda client: ols.search_terms(client, "chebi", COMPOUND_NAME), lambda result: result.terms
        )
    },
    "pubchem": {
        "compounds": _make_probe(
            lambda client: pubchem.search_compounds(client, COMPOUND_NAME), lambda result: result.compounds
        )
    },
    "epigraphdb": {
        "protein estimates": _make_probe(
            lambda client: epigraphdb.fetch_protein_mr(client, GENE.symbol), lambda result: result.estimates
        ),
        "metabolite estimates": _make_probe(
            lambda client: epigraphdb.fetch_metabolite_mr(client, METABOLITE, METABOLITE_DISEASE),
            lambda result: result.estimates,
        ),
    },
    "gwas_catalog": {
        "associations": _make_probe(
            lambda client: gwas_catalog.fetch_associations(client, DISEASE.id, GENE.symbol),
            lambda result: result.associations,
        )
    },
    "gwas_catalog_files": {"rows": _make_probe(_read_known_region, lambda rows: rows)},
    "chembl": {
        "drugs": _make_probe(lambda client: chembl.fetch_drugs(client, GENE), lambda result: result.drugs)
    },
    "gnomad": {
        "constraint": _make_probe(
            lambda client: gnomad.fetch_constraint(client, GENE.id),
            lambda result: [result.loeuf] if result.loeuf else [],
        )
    },
    "europe_pmc": {
        "papers": _make_probe(
            lambda client: literature.search_europe_pmc(client, GENE.symbol, DISEASE.name),
            lambda result: result.papers,
        )
    },
    "semantic_scholar": {
        "papers": _make_probe(
            lambda client: literature.search_semantic_scholar(client, GENE.symbol, DISEASE.name),
            lambda result: result.papers,
        )
    },
    "opengwas": {
        "top hits": _make_probe(
            lambda client: opengwas.fetch_top_hits(client, OPENGWAS_STUDY_ID),
            lambda result: result.associations,
        )
    },
    "human_gem": {
        "enzymes": _make_probe(
            lambda client: human_gem.fetch_enzymes(client, METABOLITE), lambda result: result.enzymes
        )
    },
}
