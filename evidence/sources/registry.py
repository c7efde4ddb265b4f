"""The name, address, limits and attribution of each public source."""

from dataclasses import dataclass

from evidence.results.public import SourceId

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class Source:
    """`rate_limits` holds (request count, period in seconds) pairs, all of which apply.

    `default_retry_seconds` is the delay after a 429 response that has no `Retry-After` header.
    """

    id: SourceId
    name: str
    base_url: str
    attribution: str
    rate_limits: tuple[tuple[int, float], ...] = ((10, 1),)
    default_retry_seconds: float = 1
    cache_seconds: float = 7 * SECONDS_PER_DAY


# PubChem, the GWAS Catalog API, gnomAD and Semantic Scholar publish their rate limits. The rest are ours.
OPEN_TARGETS = Source(
    "open_targets",
    "Open Targets",
    "https://api.platform.opentargets.org",
    "Open Targets Platform (CC0 1.0)",
    rate_limits=((20, 1),),
)
OLS = Source(
    "ols", "OLS", "https://www.ebi.ac.uk/ols4/api", "ChEBI, through the EMBL-EBI Ontology Lookup Service"
)
PUBCHEM = Source(
    "pubchem",
    "PubChem",
    "https://pubchem.ncbi.nlm.nih.gov/rest/pug/compound",
    "PubChem, National Library of Medicine",
    rate_limits=((5, 1),),
)
EPIGRAPHDB = Source(
    "epigraphdb",
    "EpiGraphDB",
    "https://api.epigraphdb.org",
    "EpiGraphDB, MRC Integrative Epidemiology Unit, University of Bristol",
)
GWAS_CATALOG = Source(
    "gwas_catalog",
    "GWAS Catalog",
    "https://www.ebi.ac.uk/gwas/rest/api/v2",
    "NHGRI-EBI GWAS Catalog (EMBL-EBI terms of use)",
    rate_limits=((15, 1), (100, 60)),
)
GWAS_CATALOG_FILES = Source(
    "gwas_catalog_files",
    "GWAS Catalog file server",
    "https://ftp.ebi.ac.uk/pub/databases/gwas/summary_statistics",
    "NHGRI-EBI GWAS Catalog summary statistics (each study states its licence)",
    rate_limits=((40, 1),),
)
CHEMBL = Source(
    "chembl", "ChEMBL", "https://www.ebi.ac.uk/chembl/api/data", "ChEMBL, EMBL-EBI (CC BY-SA 3.0)"
)
GNOMAD = Source(
    "gnomad",
    "gnomAD",
    "https://gnomad.broadinstitute.org",
    "Genome Aggregation Database (CC0 1.0)",
    rate_limits=((10, 60),),
    default_retry_seconds=60,
)
EUROPE_PMC = Source(
    "europe_pmc",
    "Europe PMC",
    "https://www.ebi.ac.uk/europepmc/webservices/rest",
    "Europe PMC (rights vary by article)",
)
SEMANTIC_SCHOLAR = Source(
    "semantic_scholar",
    "Semantic Scholar",
    "https://api.semanticscholar.org/graph/v1",
    "Semantic Scholar, Allen Institute for AI (Semantic Scholar API licence)",
    rate_limits=((1, 1),),
)
# OpenGWAS blocks an account that keeps sending requests before its ten-minute allowance is reset.
OPENGWAS = Source(
    "opengwas",
    "OpenGWAS",
    "https://api.opengwas.io/api",
    "OpenGWAS, MRC Integrative Epidemiology Unit, University of Bristol (OpenGWAS terms of use)",
    default_retry_seconds=600,
)
HUMAN_GEM_VERSION = "2.2.0"
HUMAN_GEM = Source(
    "human_gem",
    "Human-GEM",
    f"https://raw.githubusercontent.com/SysBioChalmers/Human-GEM/v{HUMAN_GEM_VERSION}/model",
    "Human-GEM, Chalmers University of Technology (CC BY 4.0)",
    cache_seconds=365 * SECONDS_PER_DAY,
)

SOURCES = {
    source.id: source
    for source in (
        OPEN_TARGETS,
        OLS,
        PUBCHEM,
        EPIGRAPHDB,
        GWAS_CATALOG,
        GWAS_CATALOG_FILES,
        CHEMBL,
        GNOMAD,
        EUROPE_PMC,
        SEMANTIC_SCHOLAR,
        OPENGWAS,
        HUMAN_GEM,
    )
}
