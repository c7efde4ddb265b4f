"""A gene's association with a disease, and its drugs, safety and tractability."""

from typing import Any, Literal

from evidence.results.public import (
    BurdenEvidence,
    ClinicalReport,
    Drug,
    DrugMechanism,
    Drugs,
    GwasEvidence,
    PairEvidence,
    Provenance,
    SafetyLiability,
    TargetProfile,
)
from evidence.sources.client import SourceClient
from evidence.sources.open_targets.api import require_entity, run_query
from evidence.sources.parsing import compute_neg_log10_p, require_list

_TARGET_DIRECTIONS: dict[str, Literal["loss_of_function", "gain_of_function"]] = {
    "lof": "loss_of_function",
    "gof": "gain_of_function",
}
_TRAIT_DIRECTIONS: dict[str, Literal["risk", "protective"]] = {
    "risk": "risk",
    "protect": "protective",
    "protective": "protective",
}

_PAIR_QUERY = """
query GetPairEvidence($geneId: String!, $diseaseId: String!) {
  ...Release
  disease(efoId: $diseaseId) {
    associatedTargets(Bs: [$geneId]) {
      rows { score target { id } datatypeScores { id score } datasourceScores { id score } }
    }
    evidenceViews(ensemblIds: [$geneId]) {
      gwasCredibleSets(page: {index: 0, size: 200}) {
        count
        rows {
          score credibleSetId studyId traitFromSource leadVariantId beta pValueMantissa pValueExponent
          nSamples publicationDate pubmedId
        }
      }
      geneBurden(page: {index: 0, size: 25}) {
        count
        rows {
          diseaseName diseaseFromSource cohortId statisticalMethod beta oddsRatio pValueMantissa
          pValueExponent studySampleSize directionOnTarget directionOnTrait literature
        }
      }
    }
  }
}
"""
_PROFILE_QUERY = """
query GetTargetProfile($geneId: String!) {
  ...Release
  target(ensemblId: $geneId) {
    tractability { modality label value }
    safetyLiabilities { event datasource effects { direction } }
  }
}
"""
_DRUGS_QUERY = """
query ListDrugs($geneId: String!, $diseaseId: String!, $hasDisease: Boolean!) {
  ...Release
  disease(efoId: $diseaseId) @include(if: $hasDisease) { id descendants }
  target(ensemblId: $geneId) {
    drugAndClinicalCandidates(page: {index: 0, size: 50}) {
      count
      rows {
        maxClinicalStage
        drug {
          id name drugType
          mechanismsOfAction { rows { actionType mechanismOfAction curation targets { id } } }
        }
        clinicalReports {
          id origin clinicalStage year trialOverallStatus trialStartDate trialWhyStopped
          trialStopReasonCategories diseases { disease { id } }
        }
      }
    }
  }
}
"""


def fetch_pair_evidence(client: SourceClient, gene_id: str, disease_id: str) -> PairEvidence:
    def parse(data: Any, provenance: Provenance) -> PairEvidence:
        disease = require_entity(data, "disease")
        rows = require_list(disease["associatedTargets"]["rows"])
        association = next((row for row in rows if row["target"]["id"] == gene_id), None)
        gwas, burden = disease["evidenceViews"]["gwasCredibleSets"], disease["evidenceViews"]["geneBurden"]
        return PairEvidence(
            provenance=provenance,
            overall_score=association and association["score"],
            genetic_score=_get_score(association, "datatypeScores", "genetic_association"),
            clinical_score=_get_score(association, "datasourceScores", "clinical_precedence"),
            gwas_count=gwas["count"],
            gwas=[_parse_gwas_evidence(row) for row in gwas["rows"]],
            burden_count=burden["count"],
            burden=[_parse_burden_evidence(row) for row in burden["rows"]],
        )

    return run_query(client, _PAIR_QUERY, parse, geneId=gene_id, diseaseId=disease_id)


def fetch_target_profile(client: SourceClient, gene_id: str) -> TargetProfile:
    def parse(data: Any, provenance: Provenance) -> TargetProfile:
        target = require_entity(data, "target")
        tractability: dict[str, list[str]] = {}
        for criterion in require_list(target["tractability"]):
            labels = tractability.setdefault(criterion["modality"], [])
            if criterion["value"]:
                labels.append(criterion["label"])
        liabilities = [
            SafetyLiability(
                event=row["event"],
                datasource=row["datasource"],
                directions=[effect["direction"] for effect in row["effects"]],
            )
            for row in require_list(target["safetyLiabilities"])
        ]
        return TargetProfile(provenance=provenance, tractability=tractability, safety_liabilities=liabilities)

    return run_query(client, _PROFILE_QUERY, parse, geneId=gene_id)


def fetch_drugs(client: SourceClient, gene_id: str, disease_id: str | None = None) -> Drugs:
    """Return the gene's 50 most advanced drugs. A report is for the disease if it is for a descendant too."""

    def parse(data: Any, provenance: Provenance) -> Drugs:
        disease_ids = {disease_id, *require_entity(data, "disease")["descendants"]} if disease_id else set()
        page = require_entity(data, "target")["drugAndClinicalCandidates"]
        drugs = [_parse_drug(row, gene_id, disease_ids) for row in require_list(page["rows"])]
        return Drugs(provenance=provenance, total_count=page["count"], drugs=drugs)

    return run_query(
        client, _DRUGS_QUERY, parse, geneId=gene_id, diseaseId=disease_id or "", hasDisease=bool(disease_id)
    )


def _get_score(association: Any, field: str, score_id: str) -> float | None:
    scores = association[field] if association else []
    return next((score["score"] for score in scores if score["id"] == score_id), None)


def _parse_gwas_evidence(row: Any) -> GwasEvidence:
    return GwasEvidence(
        credible_set_id=row["credibleSetId"],
        study_id=row["studyId"],
        trait=row["traitFromSource"],
        lead_variant_id=row["leadVariantId"],
        score=row["score"],
        beta=row["beta"],
        neg_log10_p=compute_neg_log10_p(row["pValueMantissa"], row["pValueExponent"]),
        sample_count=row["nSamples"],
        publication_date=row["publicationDate"],
        pubmed_id=row["pubmedId"],
    )


def _parse_burden_evidence(row: Any) -> BurdenEvidence:
    return BurdenEvidence(
        trait=row["diseaseFromSource"] or row["diseaseName"],
        cohort=row["cohortId"],
        method=row["statisticalMethod"],
        beta=row["beta"],
        odds_ratio=row["oddsRatio"],
        neg_log10_p=compute_neg_log10_p(row["pValueMantissa"], row["pValueExponent"]),
        sample_count=row["studySampleSize"],
        direction_on_target=_TARGET_DIRECTIONS.get((row["directionOnTarget"] or "").lower()),
        direction_on_trait=_TRAIT_DIRECTIONS.get((row["directionOnTrait"] or "").lower()),
        pubmed_ids=row["literature"],
    )


def _parse_drug(row: Any, gene_id: str, disease_ids: set[str]) -> Drug:
    drug = row["drug"]
    # A drug may act on another of its targets in the opposite direction.
    mechanisms = [
        DrugMechanism(
            description=mechanism["mechanismOfAction"],
            action=mechanism["actionType"],
            is_model_inferred=mechanism["curation"] == "electronic",
        )
        for mechanism in (drug["mechanismsOfAction"] or {"rows": []})["rows"]
        if any(target["id"] == gene_id for target in mechanism["targets"])
    ]
    reports = [_parse_report(report, disease_ids) for report in row["clinicalReports"]]
    return Drug(
        id=drug["id"],
        name=drug["name"],
        modality=drug["drugType"],
        max_stage=row["maxClinicalStage"],
        mechanisms=mechanisms,
        report_count=len(reports),
        reports=[report for report in reports if report.is_for_disease or report.stop_reason],
    )


def _parse_report(row: Any, disease_ids: set[str]) -> ClinicalReport:
    return ClinicalReport(
        id=row["id"],
        origin=row["origin"],
        stage=row["clinicalStage"],
        is_for_disease=any(
            item["disease"] and item["disease"]["id"] in disease_ids for item in row["diseases"]
        ),
        status=row["trialOverallStatus"],
        start_date=row["trialStartDate"],
        year=row["year"],
        stop_reason=row["trialWhyStopped"],
        stop_reason_categories=row["trialStopReasonCategories"],
    )
