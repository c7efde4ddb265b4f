"""Stored types for what the public sources return.

Every value here was retrieved, not computed. Every string may be a third party's text, so renderers must
escape it. Positions are one-based on GRCh38 unless a field says otherwise. A `total_count` is the source's
own count, which may exceed the number of rows that were retrieved.
"""

from datetime import date, datetime
from typing import Literal

from evidence.results.common import Result

SourceId = Literal[
    "open_targets",
    "ols",
    "pubchem",
    "epigraphdb",
    "gwas_catalog",
    "gwas_catalog_files",
    "chembl",
    "gnomad",
    "europe_pmc",
    "semantic_scholar",
    "opengwas",
    "human_gem",
]
FailureKind = Literal[
    "timeout",
    "connection",
    "not_found",
    "rate_limit",
    "authentication",
    "rejected",
    "server",
    "query",
    "malformed",
    "too_large",
    "not_recorded",
]
MatchKind = Literal["id", "name", "synonym", "similar"]


class SourceFailure(Result, frozen=True):
    """A failed request. `message` is our own sentence, and never quotes the source."""

    source: SourceId
    kind: FailureKind
    message: str


class RecordedResponse(Result, frozen=True):
    """One request and its response or failure. It holds no request header, and therefore no API key.

    `compressed_body` is the body after zlib and Base64. Where `selector` is set, the body is the selected
    part of the file at `url`, because the whole file would not fit in a replay bundle.
    """

    key: str
    source: SourceId
    url: str
    request_body: str | None = None
    selector: str | None = None
    via_mirror: bool = False
    retrieved_at: datetime
    status: int | None = None
    compressed_body: str = ""
    failure: SourceFailure | None = None


class Provenance(Result, frozen=True):
    """`release` is None for a source that states none; `retrieved_at` then dates the data."""

    source: SourceId
    source_name: str
    attribution: str
    release: str | None = None
    retrieved_at: datetime
    via_mirror: bool = False


class Retrieved(Result, frozen=True):
    """The base of each result that comes from one source."""

    provenance: Provenance


# Names


class Gene(Result, frozen=True):
    """`id` is an unversioned Ensembl gene id."""

    kind: Literal["protein"] = "protein"
    id: str
    symbol: str
    name: str
    biotype: str
    chromosome: str
    start: int
    end: int
    uniprot_ids: list[str] = []


class Trait(Result, frozen=True):
    """A disease, phenotype or measurement. `id` has the form `MONDO_0005010`; `synonyms` are exact ones."""

    id: str
    name: str
    synonyms: list[str] = []
    is_measurement: bool = False


class Metabolite(Result, frozen=True):
    """`trait` is the measurement under which its GWAS are filed, or None if Open Targets has none."""

    kind: Literal["metabolite"] = "metabolite"
    id: str
    name: str
    trait: Trait | None = None
    chebi_ids: list[str] = []
    pubchem_ids: list[int] = []


class Candidate[T](Result, frozen=True):
    entity: T
    match: MatchKind


class Resolution[T](Result, frozen=True):
    """The entities that a name may mean. Each candidate's `entity.id` resolves to that candidate alone.

    `failures` lists the sources that failed without changing which entity is meant.
    """

    candidates: list[Candidate[T]]
    provenance: list[Provenance]
    failures: list[SourceFailure] = []

    @property
    def status(self) -> Literal["resolved", "ambiguous", "unknown"]:
        """A name that is only similar to a known one is ambiguous, even with one candidate."""
        if not self.candidates:
            return "unknown"
        is_unique = len(self.candidates) == 1 and self.candidates[0].match != "similar"
        return "resolved" if is_unique else "ambiguous"

    @property
    def entity(self) -> T | None:
        return self.candidates[0].entity if self.status == "resolved" else None


class ExposureResolution(Resolution[Gene | Metabolite], frozen=True):
    pass


class DiseaseResolution(Resolution[Trait], frozen=True):
    pass


class OntologyTerm(Result, frozen=True):
    """`id` has the form `CHEBI:15891`."""

    id: str
    label: str
    synonyms: list[str] = []
    is_obsolete: bool = False
    replaced_by: str | None = None


class OntologyTerms(Retrieved, frozen=True):
    terms: list[OntologyTerm]


class Compound(Result, frozen=True):
    pubchem_id: int
    title: str | None = None
    inchi_key: str | None = None
    chebi_ids: list[str] = []


class Compounds(Retrieved, frozen=True):
    compounds: list[Compound]


# Studies and instruments


class GwasStudy(Result, frozen=True):
    """A GWAS or molecular QTL study in Open Targets.

    `is_single_trait` is false for a study of several traits, of an interaction or of a patient subgroup.
    `ancestries` maps each LD population to its fraction of the sample.
    """

    id: str
    project: str
    trait: str
    sample_count: int | None = None
    case_count: int | None = None
    control_count: int | None = None
    cohorts: list[str] = []
    ancestries: dict[str, float | None] = {}
    biosample: str | None = None
    has_summary_statistics: bool = False
    is_single_trait: bool = True
    quality_flags: list[str] = []
    first_author: str | None = None
    publication_date: str | None = None
    pubmed_id: str | None = None

    @property
    def effective_sample_count(self) -> float:
        """The size of a balanced study of equal power, or `sample_count` for a quantitative trait."""
        if self.case_count and self.control_count:
            return 4 / (1 / self.case_count + 1 / self.control_count)
        return self.sample_count or 0


class GwasStudies(Retrieved, frozen=True):
    total_count: int
    studies: list[GwasStudy]


class CredibleSetVariant(Result, frozen=True):
    """Effects are per copy of `alternate_allele`.

    `reported_beta` is on the study's own scale, and for SuSiE it can be a posterior mean with no standard
    error. `rescaled_beta` is in SD (log odds for a binary trait); Open Targets derives it from the p-value,
    the allele frequency and the sample size.
    """

    id: str
    chromosome: str
    position: int
    reference_allele: str
    alternate_allele: str
    is_lead: bool
    posterior_probability: float
    log_bayes_factor: float | None = None
    neg_log10_p: float | None = None
    reported_beta: float | None = None
    reported_se: float | None = None
    rescaled_beta: float | None = None
    rescaled_se: float | None = None
    alternate_allele_frequency: float | None = None
    sample_count: int | None = None
    r2_with_lead: float | None = None
    consequence: str | None = None


class GenePrediction(Result, frozen=True):
    """A locus-to-gene prediction; `score` is between 0 and 1."""

    gene_id: str
    symbol: str
    score: float


class CredibleSet(Result, frozen=True):
    """`confidence` runs from 1 (PICS on a reported top hit) to 4 (SuSiE with in-sample LD)."""

    id: str
    study_id: str
    method: str
    confidence: int
    lead_rsids: list[str] = []
    variant_count: int
    variants: list[CredibleSetVariant]
    genes: list[GenePrediction] = []
    quality_flags: list[str] = []

    @property
    def lead(self) -> CredibleSetVariant | None:
        return next((variant for variant in self.variants if variant.is_lead), None)


class CredibleSets(Retrieved, frozen=True):
    """Credible sets in ascending order of p-value, with the studies that they belong to.

    `total_count` counts the sets that qualified before the limit. `excluded_count` counts those that did
    not: trans-pQTLs of a protein, or loci of studies that are not of the metabolite alone.
    """

    total_count: int
    excluded_count: int
    credible_sets: list[CredibleSet]
    studies: list[GwasStudy]


class PublishedColocalisation(Result, frozen=True):
    """`beta_ratio_sign` is near 1 if one allele changes both traits in the same direction, else near -1."""

    credible_set_id: str
    other_credible_set_id: str
    study_id: str
    study_type: str
    trait: str
    gene_id: str | None = None
    gene_symbol: str | None = None
    biosample: str | None = None
    is_trans: bool
    method: str
    h3: float
    h4: float
    clpp: float
    beta_ratio_sign: float | None = None


class PublishedColocalisations(Retrieved, frozen=True):
    total_count: int
    colocalisations: list[PublishedColocalisation]


class IndexedFile(Retrieved, frozen=True):
    """A study's harmonised summary statistics, which have a tabix index."""

    study_id: str
    url: str
    header: str


class IndexedFileSearch(Result, frozen=True):
    """`unindexed_study_ids` are the studies that were tried first and have no indexed file."""

    file: IndexedFile | None
    unindexed_study_ids: list[str]


class FileSlice(IndexedFile, frozen=True):
    """Tab-separated `rows`, as in the file but without line endings. Effects are on the study's scale."""

    rows: list[str]

    @property
    def text(self) -> str:
        return "\n".join([self.header, *self.rows, ""])


# A gene and a disease


class GwasEvidence(Result, frozen=True):
    """A disease locus that locus-to-gene assigns to the gene. `beta` is on the study's own scale."""

    credible_set_id: str | None = None
    study_id: str
    trait: str
    lead_variant_id: str
    score: float
    beta: float | None = None
    neg_log10_p: float | None = None
    sample_count: int | None = None
    publication_date: str | None = None
    pubmed_id: str | None = None


class BurdenEvidence(Result, frozen=True):
    """A rare-variant burden test. A direction is None if the source states none that we recognise."""

    trait: str
    cohort: str | None = None
    method: str | None = None
    beta: float | None = None
    odds_ratio: float | None = None
    neg_log10_p: float | None = None
    sample_count: int | None = None
    direction_on_target: Literal["loss_of_function", "gain_of_function"] | None = None
    direction_on_trait: Literal["risk", "protective"] | None = None
    pubmed_ids: list[str] = []


class PairEvidence(Retrieved, frozen=True):
    """Evidence for a gene in a disease or its descendants. A score is None where there is no such evidence.

    `overall_score` includes clinical precedence, so only `genetic_score` supports a genetic claim.
    """

    overall_score: float | None
    genetic_score: float | None
    clinical_score: float | None
    gwas_count: int
    gwas: list[GwasEvidence]
    burden_count: int
    burden: list[BurdenEvidence]


class ClinicalReport(Result, frozen=True):
    """A trial, a label or an approval."""

    id: str
    origin: str
    stage: str
    is_for_disease: bool
    status: str | None = None
    start_date: date | None = None
    year: int | None = None
    stop_reason: str | None = None
    stop_reason_categories: list[str] = []


class DrugMechanism(Result, frozen=True):
    """`is_model_inferred` marks a mechanism that Open Targets inferred with a language model."""

    description: str
    action: str | None = None
    is_model_inferred: bool = False


class Drug(Result, frozen=True):
    """`max_stage` and `report_count` cover every disease. `reports` are for the disease, or were stopped."""

    id: str
    name: str
    modality: str
    max_stage: str
    mechanisms: list[DrugMechanism]
    report_count: int
    reports: list[ClinicalReport]


class Drugs(Retrieved, frozen=True):
    total_count: int
    drugs: list[Drug]


class SafetyLiability(Result, frozen=True):
    event: str | None = None
    datasource: str
    directions: list[str] = []


class TargetProfile(Retrieved, frozen=True):
    """`tractability` maps a modality code (SM, AB, PR, OC) to the criteria that the target meets."""

    tractability: dict[str, list[str]]
    safety_liabilities: list[SafetyLiability]


class GeneConstraint(Retrieved, frozen=True):
    """A metric is None where gnomAD has none for the gene."""

    loeuf: float | None = None
    pli: float | None = None
    observed_lof_count: int | None = None
    expected_lof_count: float | None = None
    missense_z: float | None = None
    flags: list[str] = []


# Published estimates and associations


class PublishedMrEstimate(Result, frozen=True):
    """`beta` is in the outcome study's unit per exposure study's unit; the source states neither unit."""

    exposure: str
    exposure_study_id: str | None = None
    outcome: str
    outcome_study_id: str
    is_for_disease: bool
    method: str
    beta: float | None
    se: float | None
    p: float | None
    variant_count: int | None = None
    rsid: str | None = None
    cis_or_trans: str | None = None
    passes_steiger: bool | None = None
    colocalisation_probability: float | None = None


class PublishedMr(Retrieved, frozen=True):
    """`is_exposure_covered` separates an exposure that the source lacks from a pair that it lacks."""

    is_exposure_covered: bool
    estimates: list[PublishedMrEstimate]


class CatalogAssociation(Result, frozen=True):
    """`beta_text` is the curator's text, with a magnitude, a unit and a direction."""

    study_id: str
    traits: list[str]
    rsids: list[str]
    effect_allele: str | None = None
    mapped_genes: list[str]
    neg_log10_p: float | None = None
    odds_ratio: float | None = None
    beta_text: str | None = None
    pubmed_id: str | None = None


class CatalogAssociations(Retrieved, frozen=True):
    total_count: int
    associations: list[CatalogAssociation]


class CatalogStudy(Retrieved, frozen=True):
    id: str
    trait: str
    sample_description: str | None = None
    has_summary_statistics: bool
    licence: str | None = None


class OpenGwasStudy(Result, frozen=True):
    id: str
    trait: str
    unit: str | None = None
    population: str | None = None
    sample_count: int | None = None
    case_count: int | None = None
    year: int | None = None


class OpenGwasStudies(Retrieved, frozen=True):
    studies: list[OpenGwasStudy]


class OpenGwasAssociation(Result, frozen=True):
    """`beta` is per copy of `effect_allele`, in the study's unit."""

    study_id: str
    rsid: str
    chromosome: str
    position_grch37: int
    effect_allele: str
    other_allele: str | None = None
    effect_allele_frequency: float | None = None
    beta: float | None = None
    se: float | None = None
    sample_count: int | None = None


class OpenGwasAssociations(Retrieved, frozen=True):
    associations: list[OpenGwasAssociation]


# Drugs in ChEMBL, papers and enzymes


class ChemblMechanism(Result, frozen=True):
    """`target_type` tells a drug of the protein alone from one of a complex, a family or the mRNA."""

    description: str | None = None
    action: str | None = None
    target_id: str
    target_type: str


class ChemblWarning(Result, frozen=True):
    type: str
    toxicity_class: str | None = None
    country: str | None = None
    year: int | None = None


class ChemblDrug(Result, frozen=True):
    id: str
    name: str | None = None
    modality: str | None = None
    max_phase: float | None = None
    first_approval_year: int | None = None
    is_withdrawn: bool = False
    mechanisms: list[ChemblMechanism]
    warnings: list[ChemblWarning]


class ChemblDrugs(Retrieved, frozen=True):
    target_count: int
    total_count: int
    drugs: list[ChemblDrug]


class Paper(Result, frozen=True):
    title: str
    year: int | None = None
    doi: str | None = None
    pubmed_id: str | None = None
    citation_count: int | None = None
    is_preprint: bool = False
    sources: list[SourceId]


class Papers(Retrieved, frozen=True):
    total_count: int
    papers: list[Paper]


class Enzyme(Result, frozen=True):
    """A reversible reaction counts as both producing and consuming."""

    gene_id: str
    symbol: str | None = None
    roles: list[Literal["consumes", "produces", "transports"]]
    reaction_count: int


class Enzymes(Retrieved, frozen=True):
    """Background only: catalysing a reaction is not evidence that a gene controls the blood level.

    `metabolite_ids` is empty if the model lacks the metabolite.
    """

    metabolite_ids: list[str]
    enzymes: list[Enzyme]


class ContractCheck(Result, frozen=True):
    source: SourceId
    source_name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    is_unreachable: bool = False
