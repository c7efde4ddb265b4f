"""Studies, credible sets and colocalisations."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from evidence.genomics.chromosomes import normalise_chromosome
from evidence.results.public import (
    CredibleSet,
    CredibleSets,
    CredibleSetVariant,
    GenePrediction,
    GwasStudies,
    GwasStudy,
    Provenance,
    PublishedColocalisation,
    PublishedColocalisations,
)
from evidence.sources.client import SourceClient
from evidence.sources.errors import make_error
from evidence.sources.open_targets.api import require_entity, run_query
from evidence.sources.parsing import compute_neg_log10_p, require_list
from evidence.sources.registry import OPEN_TARGETS

MAX_PQTL_VARIANTS = 100
MAX_LOCUS_VARIANTS = 5

# Designs whose effects are not the additive effects on one trait, as `analysisFlags` or the title name them.
_OTHER_DESIGN_PATTERN = re.compile(
    r"\b(multivariate|non-additive|gx[eg]|case-case|mtag|pleiotropy|interaction|conditioned|recessive"
    r"|dominant model|age (at|of) onset|time to event|family history|gene-based|vs\.?|versus)\b",
    re.IGNORECASE,
)

_STUDY_FRAGMENT = """
fragment StudyFields on Study {
  id projectId traitFromSource nSamples nCases nControls cohorts hasSumstats analysisFlags qualityControls
  publicationFirstAuthor publicationDate pubmedId diseases { id } backgroundTraits { id }
  ldPopulationStructure { ldPopulation relativeSampleSize } biosample { biosampleName }
}
"""
_STUDIES_QUERY = """
query ListStudies($traitId: String!) {
  ...Release
  studies(diseaseIds: [$traitId], page: {index: 0, size: 200}) { count rows { ...StudyFields } }
}
"""
_PQTL_QUERY = """
query ListPqtls($geneId: String!) {
  ...Release
  target(ensemblId: $geneId) {
    credibleSetsView(studyTypes: [pqtl], page: {index: 0, size: 1000}) { rows { credibleSetId isTransQtl } }
  }
}
"""
_LOCI_QUERY = """
query ListLoci($traitId: String!, $limit: Int!) {
  ...Release
  studies(diseaseIds: [$traitId], page: {index: 0, size: 40}) {
    rows { ...StudyFields credibleSetsView(page: {index: 0, size: $limit}) { count rows { credibleSetId } } }
  }
}
"""
_CREDIBLE_SETS_QUERY = """
query GetCredibleSets($ids: [String!]!, $setCount: Int!, $variantCount: Int!) {
  ...Release
  credibleSets(credibleSetIds: $ids, page: {index: 0, size: $setCount}) {
    rows {
      credibleSetId studyId fineMappingMethod confidence qualityControls
      leadVariant { rsIds }
      study { ...StudyFields }
      l2GPredictions(page: {index: 0, size: 10}) { rows { score target { id approvedSymbol } } }
      locusView(
        sort: [{key: IS_LEAD, direction: DESCENDING}, {key: POSTERIOR_PROBABILITY, direction: DESCENDING}]
        page: {index: 0, size: $variantCount}
      ) {
        count
        rows {
          variantId isLead chromosome position referenceAllele alternateAllele posteriorProbability
          logBayesFactor pValueMantissa pValueExponent reportedBeta reportedStandardError r2Overall sampleSize
          effectAlleleFrequency rescaledAbsBeta rescaledStandardError rescaledDirection
          mostSevereConsequenceLabel
        }
      }
    }
  }
}
"""
_COLOCALISATIONS_QUERY = """
query ListColocalisations(
  $ids: [String!]!, $setCount: Int!, $studyType: StudyType!, $search: CredibleSetColocalisationsSearch
) {
  ...Release
  credibleSets(credibleSetIds: $ids, page: {index: 0, size: $setCount}) {
    rows {
      colocalisationView(studyTypes: [$studyType], search: $search, page: {index: 0, size: 25}) {
        count
        rows {
          credibleSetId otherCredibleSetId studyId studyType traitFromSource targetId biosampleName isTransQtl
          targetApprovedSymbol colocalisationMethod h3 h4 clpp betaRatioSignAverage
        }
      }
    }
  }
}
"""


def fetch_studies(client: SourceClient, trait_id: str) -> GwasStudies:
    """Return the 200 largest studies of exactly this trait, in descending order of effective sample size."""

    def parse(data: Any, provenance: Provenance) -> GwasStudies:
        studies = [_parse_study(row) for row in require_list(data["studies"]["rows"])]
        studies.sort(key=lambda study: (-study.effective_sample_count, study.id))
        return GwasStudies(provenance=provenance, total_count=data["studies"]["count"], studies=studies)

    return run_query(client, _STUDIES_QUERY + _STUDY_FRAGMENT, parse, traitId=trait_id)


def fetch_cis_pqtls(client: SourceClient, gene_id: str, limit: int = 30) -> CredibleSets:
    """Return the `limit` strongest cis-pQTL credible sets, of all studies. Takes two round trips."""

    def parse(data: Any, provenance: Provenance) -> tuple[list[str], CredibleSets]:
        rows = require_list(require_entity(data, "target")["credibleSetsView"]["rows"])
        ids = [row["credibleSetId"] for row in rows if not row["isTransQtl"]]
        return ids[:limit], _make_summary(provenance, len(ids), len(rows) - len(ids))

    ids, summary = run_query(client, _PQTL_QUERY, parse, geneId=gene_id)
    return _add_credible_sets(client, summary, ids, MAX_PQTL_VARIANTS)


def fetch_trait_loci(client: SourceClient, trait_id: str, limit: int = 40) -> CredibleSets:
    """Return the `limit` strongest credible sets of one study of the trait. Takes two round trips.

    The study is the one with the most credible sets among the 40 largest of this trait alone. One with
    summary statistics is preferred, because a curated top hit often lacks an effect size or allele.
    """

    def parse(data: Any, provenance: Provenance) -> tuple[list[str], CredibleSets]:
        views = [
            (_parse_study(row), row["credibleSetsView"]) for row in require_list(data["studies"]["rows"])
        ]
        excluded_count = sum(view["count"] for study, view in views if not study.is_single_trait)
        eligible = [(study, view) for study, view in views if study.is_single_trait and view["count"]]
        if not eligible:
            return [], _make_summary(provenance, 0, excluded_count)
        _, view = max(eligible, key=lambda pair: (pair[0].has_summary_statistics, pair[1]["count"]))
        ids = [row["credibleSetId"] for row in view["rows"]]
        return ids, _make_summary(provenance, view["count"], excluded_count)

    ids, summary = run_query(client, _LOCI_QUERY + _STUDY_FRAGMENT, parse, traitId=trait_id, limit=limit)
    return _add_credible_sets(client, summary, ids, MAX_LOCUS_VARIANTS)


def fetch_colocalisations(
    client: SourceClient,
    credible_set_ids: Sequence[str],
    study_type: Literal["gwas", "pqtl", "eqtl"],
    text: str | None = None,
) -> PublishedColocalisations:
    """Return each set's 25 partners of highest H4 whose study id or gene symbol contains `text`, if given.

    A locus can have thousands of partners, so an unfiltered page could omit the one of interest.
    """

    def parse(data: Any, provenance: Provenance) -> PublishedColocalisations:
        views = [row["colocalisationView"] for row in require_list(data["credibleSets"]["rows"])]
        rows = [_parse_colocalisation(row) for view in views for row in view["rows"]]
        return PublishedColocalisations(
            provenance=provenance,
            total_count=sum(view["count"] for view in views),
            colocalisations=sorted(rows, key=lambda row: -row.h4),
        )

    return run_query(
        client,
        _COLOCALISATIONS_QUERY,
        parse,
        ids=list(credible_set_ids),
        setCount=max(len(credible_set_ids), 1),
        studyType=study_type,
        search={"text": text, "fields": ["STUDY_ID", "TARGET_APPROVED_SYMBOL"]} if text else None,
    )


def _make_summary(provenance: Provenance, total_count: int, excluded_count: int) -> CredibleSets:
    return CredibleSets(
        provenance=provenance,
        total_count=total_count,
        excluded_count=excluded_count,
        credible_sets=[],
        studies=[],
    )


def _add_credible_sets(
    client: SourceClient, summary: CredibleSets, ids: list[str], variant_count: int
) -> CredibleSets:
    def parse(data: Any, provenance: Provenance) -> CredibleSets:
        rows_by_id = {row["credibleSetId"]: row for row in data["credibleSets"]["rows"]}
        if not rows_by_id.keys() >= set(ids):
            raise make_error(OPEN_TARGETS, "not_found", "did not return a credible set that it had listed")
        rows = [rows_by_id[credible_set_id] for credible_set_id in ids]
        studies = {row["studyId"]: row["study"] for row in rows}
        return summary.model_copy(
            update={
                "provenance": provenance,
                "credible_sets": [_parse_credible_set(row) for row in rows],
                "studies": [_parse_study(study) for study in studies.values()],
            }
        )

    if not ids:
        return summary
    query = _CREDIBLE_SETS_QUERY + _STUDY_FRAGMENT
    return run_query(client, query, parse, ids=ids, setCount=len(ids), variantCount=variant_count)


def _parse_study(row: Any) -> GwasStudy:
    has_other_design = any(map(_OTHER_DESIGN_PATTERN.search, [row["traitFromSource"], *row["analysisFlags"]]))
    return GwasStudy(
        id=row["id"],
        project=row["projectId"],
        trait=row["traitFromSource"],
        sample_count=row["nSamples"],
        case_count=row["nCases"],
        control_count=row["nControls"],
        cohorts=row["cohorts"],
        ancestries={
            group["ldPopulation"]: group["relativeSampleSize"] for group in row["ldPopulationStructure"]
        },
        biosample=row["biosample"] and row["biosample"]["biosampleName"],
        has_summary_statistics=bool(row["hasSumstats"]),
        is_single_trait=len(row["diseases"]) <= 1 and not row["backgroundTraits"] and not has_other_design,
        quality_flags=row["qualityControls"],
        first_author=row["publicationFirstAuthor"],
        publication_date=row["publicationDate"],
        pubmed_id=row["pubmedId"],
    )


def _parse_credible_set(row: Any) -> CredibleSet:
    genes = [
        GenePrediction(gene_id=target["id"], symbol=target["approvedSymbol"], score=prediction["score"])
        for prediction in row["l2GPredictions"]["rows"]
        if (target := prediction["target"])
    ]
    return CredibleSet(
        id=row["credibleSetId"],
        study_id=row["studyId"],
        method=row["fineMappingMethod"],
        confidence=row["confidence"],
        lead_rsids=row["leadVariant"]["rsIds"] if row["leadVariant"] else [],
        variant_count=row["locusView"]["count"],
        variants=[_parse_variant(variant) for variant in row["locusView"]["rows"]],
        genes=sorted(genes, key=lambda gene: -gene.score),
        quality_flags=row["qualityControls"],
    )


def _parse_variant(row: Any) -> CredibleSetVariant:
    magnitude, direction = row["rescaledAbsBeta"], row["rescaledDirection"]
    return CredibleSetVariant(
        id=row["variantId"],
        chromosome=normalise_chromosome(row["chromosome"]),
        position=row["position"],
        reference_allele=row["referenceAllele"],
        alternate_allele=row["alternateAllele"],
        is_lead=row["isLead"],
        posterior_probability=row["posteriorProbability"],
        log_bayes_factor=row["logBayesFactor"],
        neg_log10_p=compute_neg_log10_p(row["pValueMantissa"], row["pValueExponent"]),
        reported_beta=row["reportedBeta"],
        reported_se=row["reportedStandardError"],
        rescaled_beta=magnitude * direction if magnitude is not None and direction in (-1, 1) else None,
        rescaled_se=row["rescaledStandardError"],
        alternate_allele_frequency=row["effectAlleleFrequency"],
        sample_count=row["sampleSize"],
        r2_with_lead=row["r2Overall"],
        consequence=row["mostSevereConsequenceLabel"],
    )


def _parse_colocalisation(row: Any) -> PublishedColocalisation:
    return PublishedColocalisation(
        credible_set_id=row["credibleSetId"],
        other_credible_set_id=row["otherCredibleSetId"],
        study_id=row["studyId"],
        study_type=row["studyType"],
        trait=row["traitFromSource"],
        gene_id=row["targetId"],
        gene_symbol=row["targetApprovedSymbol"],
        biosample=row["biosampleName"],
        is_trans=row["isTransQtl"],
        method=row["colocalisationMethod"],
        h3=row["h3"],
        h4=row["h4"],
        clpp=row["clpp"],
        beta_ratio_sign=row["betaRatioSignAverage"],
    )
