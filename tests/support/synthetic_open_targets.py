"""SYNTHETIC Open Targets data for each of our queries, written from the 26.12 schema."""

import difflib
import math

from evidence.results.common import compute_neg_log10_p
from tests.support import synthetic_world as world

RELEASE = {"meta": {"dataVersion": {"year": "synthetic", "month": "0"}}}

_EXPOSURES_BY_SET = {
    signal.id: (exposure, signal)
    for exposure in world.GENES + world.METABOLITES
    for signal in exposure.signals
}


def answer_query(operation, variables):
    return RELEASE | _OPERATIONS[operation](**variables)


def _make_page(rows, limit=None):
    return {"count": len(rows), "rows": rows[:limit]}


def _find_gene(gene_id):
    return next((gene for gene in world.GENES if gene.gene_id == gene_id), None)


def _make_target(gene):
    signal = gene.signals[0]
    chromosome = "22" if signal.is_trans else signal.chromosome
    return {
        "__typename": "Target",
        "id": gene.gene_id,
        "approvedSymbol": gene.name,
        "approvedName": f"synthetic protein {gene.number}",
        "biotype": "protein_coding",
        "genomicLocation": {
            "chromosome": chromosome,
            "start": signal.position - 5000,
            "end": signal.position + 25_000,
        },
        "proteinIds": [{"id": gene.uniprot_id, "source": "uniprot_swissprot"}],
    }


def _make_trait(trait_id, name, synonyms, area):
    return {
        "__typename": "Disease",
        "id": trait_id,
        "name": name,
        "synonyms": [{"relation": "hasExactSynonym", "terms": list(synonyms)}],
        "therapeuticAreas": [{"id": area}],
    }


def _index_targets():
    return [
        (_make_target(gene), [gene.name, gene.gene_id, gene.uniprot_id, *gene.synonyms])
        for gene in world.GENES
    ]


def _index_traits():
    diseases = [_make_trait(row.id, row.name, row.synonyms, "OTAR_9990001") for row in world.DISEASES]
    measurements = [
        _make_trait(row.trait_id, f"{row.name} measurement", [], "EFO_0001444")
        for row in world.METABOLITES
        if row.has_trait
    ]
    return [(row, [row["id"], row["name"], *row["synonyms"][0]["terms"]]) for row in diseases + measurements]


def _map_names(index, names):
    mappings = [
        {
            "term": name,
            "hits": [{"object": row} for row, keywords in index if name.lower() in map(str.lower, keywords)],
        }
        for name in names
    ]
    similar = [
        {"object": row}
        for row, keywords in index
        if difflib.get_close_matches(names[0].lower(), [keyword.lower() for keyword in keywords], cutoff=0.9)
    ]
    return {"mapIds": {"mappings": mappings}, "search": {"hits": similar[:3]}}


def _make_study(study_id, trait, trait_ids):
    case_count = world.CASE_COUNTS.get(study_id)
    is_gwas = study_id.startswith("GCST")
    return {
        "id": study_id,
        "projectId": "GCST" if is_gwas else "SYNTHETIC_PQTL",
        "traitFromSource": trait,
        "nSamples": 4 * case_count if case_count else 24_000,
        "nCases": case_count,
        "nControls": case_count and 3 * case_count,
        "cohorts": ["Synthetic outcome cohort" if case_count else "Synthetic exposure cohort"],
        "hasSumstats": True,
        "analysisFlags": [],
        "qualityControls": [],
        "publicationFirstAuthor": "Synthetic consortium",
        "publicationDate": "2015-06-01",
        "pubmedId": None,
        "diseases": [{"id": trait_id} for trait_id in trait_ids],
        "backgroundTraits": [],
        "ldPopulationStructure": [{"ldPopulation": "nfe", "relativeSampleSize": 1.0}],
        "biosample": None if is_gwas else {"biosampleName": "blood plasma"},
    }


def _make_exposure_study(exposure):
    trait_ids = [exposure.trait_id] if exposure in world.METABOLITES else []
    return _make_study(exposure.study_id, f"{exposure.name} levels (synthetic)", trait_ids)


def _list_studies(traitId):
    rows = [
        _make_study(
            study_id,
            disease.name.capitalize(),
            [disease.id, "MONDO_9990009"] if study_id == world.MULTI_TRAIT_STUDY_ID else [disease.id],
        )
        for disease in world.DISEASES
        if disease.id == traitId
        for study_id in disease.study_ids
    ]
    return {"studies": _make_page(rows)}


def _list_loci(traitId, limit):
    rows = [
        _make_exposure_study(metabolite)
        | {
            "credibleSetsView": _make_page(
                [{"credibleSetId": signal.id} for signal in metabolite.signals], limit
            )
        }
        for metabolite in world.METABOLITES
        if metabolite.trait_id == traitId and metabolite.signals
    ]
    return {"studies": _make_page(rows)}


def _list_pqtls(geneId):
    gene = _find_gene(geneId)
    rows = (
        [{"credibleSetId": signal.id, "isTransQtl": signal.is_trans} for signal in gene.signals]
        if gene
        else []
    )
    return {"target": gene and {"credibleSetsView": _make_page(rows)}}


def _make_variant(signal, offset, posterior_probability):
    position = signal.position + offset
    beta = signal.beta * signal.compute_ld(position)
    log_p = -compute_neg_log10_p(beta / world.EXPOSURE_SE)
    return {
        "variantId": f"{signal.chromosome}_{position}_A_G",
        "isLead": offset == 0,
        "chromosome": f"chr{signal.chromosome}",
        "position": position,
        "referenceAllele": "A",
        "alternateAllele": "G",
        "posteriorProbability": posterior_probability,
        "logBayesFactor": (beta / world.EXPOSURE_SE) ** 2 / 2,
        "pValueMantissa": 10 ** (log_p % 1),
        "pValueExponent": math.floor(log_p),
        # As for real SuSiE sets, the reported effect is not in SD and has no standard error.
        "reportedBeta": beta / 2,
        "reportedStandardError": None,
        "r2Overall": None,
        "sampleSize": 24_000,
        "effectAlleleFrequency": world.ALLELE_FREQUENCY,
        "rescaledAbsBeta": abs(beta),
        "rescaledStandardError": world.EXPOSURE_SE,
        "rescaledDirection": 1 if beta > 0 else -1,
        "mostSevereConsequenceLabel": "intron_variant",
    }


def _get_credible_sets(ids, setCount, variantCount):
    rows = []
    for set_id in sorted(ids):
        exposure, signal = _EXPOSURES_BY_SET[set_id]
        effectors = [gene for gene in world.GENES if gene.name == signal.effector]
        variants = [_make_variant(signal, *pair) for pair in ((0, 0.9), (-500, 0.04), (500, 0.04))]
        rows.append(
            {
                "credibleSetId": set_id,
                "studyId": exposure.study_id,
                "fineMappingMethod": "SuSiE_inf",
                "confidence": 3,
                "qualityControls": [],
                "leadVariant": {"rsIds": [signal.rsid]},
                "study": _make_exposure_study(exposure),
                "l2GPredictions": _make_page(
                    [{"score": 0.85, "target": _make_target(gene)} for gene in effectors]
                ),
                "locusView": _make_page(variants, variantCount),
            }
        )
    return {"credibleSets": _make_page(rows, setCount)}


def _list_colocalisations(ids, setCount, studyType, search):
    rows = []
    for set_id in ids:
        exposure, _ = _EXPOSURES_BY_SET.get(set_id, (None, None))
        partners = []
        if exposure and exposure.effect and studyType == "gwas" and search["text"] in world.INDEXED_STUDY_ID:
            h4 = 0.02 if exposure.outcome_shift else 0.97
            partners.append(
                {
                    "credibleSetId": set_id,
                    "otherCredibleSetId": f"{set_id}-disease",
                    "studyId": world.INDEXED_STUDY_ID,
                    "studyType": "gwas",
                    "traitFromSource": world.ARTERY_DISEASE.name.capitalize(),
                    "targetId": None,
                    "targetApprovedSymbol": None,
                    "biosampleName": None,
                    "isTransQtl": False,
                    "colocalisationMethod": "COLOC_PIP_ECAVIAR",
                    "h3": 1 - h4,
                    "h4": h4,
                    "clpp": h4 / 2,
                    "betaRatioSignAverage": math.copysign(1, exposure.effect),
                }
            )
        rows.append({"colocalisationView": _make_page(partners)})
    return {"credibleSets": _make_page(rows, setCount)}


def _get_pair_evidence(geneId, diseaseId):
    """SYNA1 has genetic and clinical evidence. SYNC1 has clinical evidence alone."""
    gene = _find_gene(geneId)
    name = gene.name if gene and diseaseId == world.ARTERY_DISEASE.id else None
    associations, gwas, burden = [], [], []
    if name in ("SYNA1", "SYNC1"):
        genetic_scores = [{"id": "genetic_association", "score": 0.7}] if name == "SYNA1" else []
        associations.append(
            {
                "score": 0.8,
                "target": {"id": geneId},
                "datatypeScores": [{"id": "clinical", "score": 0.9}, *genetic_scores],
                "datasourceScores": [{"id": "clinical_precedence", "score": 0.9}],
            }
        )
    if name == "SYNA1":
        signal = gene.signals[0]
        gwas.append(
            {
                "score": 0.85,
                "credibleSetId": f"{signal.id}-disease",
                "studyId": world.INDEXED_STUDY_ID,
                "traitFromSource": "Synthetic artery disease",
                "leadVariantId": f"{signal.chromosome}_{signal.position}_A_G",
                "beta": -0.14,
                "pValueMantissa": 1.0,
                "pValueExponent": -68,
                "nSamples": 200_000,
                "publicationDate": "2015-06-01",
                "pubmedId": None,
            }
        )
        burden.append(
            {
                "diseaseName": world.ARTERY_DISEASE.name,
                "diseaseFromSource": None,
                "cohortId": "Synthetic exomes",
                "statisticalMethod": "ptv",
                "beta": None,
                "oddsRatio": 0.5,
                "pValueMantissa": 1.0,
                "pValueExponent": -9,
                "studySampleSize": 400_000,
                "directionOnTarget": "LoF",
                "directionOnTrait": "protect",
                "literature": [],
            }
        )
    views = {"gwasCredibleSets": _make_page(gwas), "geneBurden": _make_page(burden)}
    return {"disease": {"associatedTargets": _make_page(associations), "evidenceViews": views}}


def _get_target_profile(geneId):
    gene = _find_gene(geneId)
    is_drugged = gene is world.GENES[0]
    liability = {
        "event": "synthetic rash",
        "datasource": "Synthetic",
        "effects": [{"direction": "Inhibition"}],
    }
    profile = {
        "tractability": [
            {"modality": "AB", "label": "Approved Drug", "value": is_drugged},
            {"modality": "SM", "label": "Approved Drug", "value": False},
        ],
        "safetyLiabilities": [liability] if is_drugged else [],
    }
    return {"target": gene and profile}


def _make_report(report_id, stage, disease_id, start_date=None, year=None, stop_reason=None):
    return {
        "id": report_id,
        "origin": "CLINICAL_TRIAL" if start_date else "REGULATORY_AGENCY",
        "clinicalStage": stage,
        "year": year,
        "trialOverallStatus": start_date and ("TERMINATED" if stop_reason else "COMPLETED"),
        "trialStartDate": start_date,
        "trialWhyStopped": stop_reason,
        "trialStopReasonCategories": ["Negative"] if stop_reason else [],
        "diseases": [{"disease": None}, {"disease": {"id": disease_id}}],
    }


def _make_drug(number, name, stage, gene_id, reports):
    mechanisms = [
        {"actionType": action, "mechanismOfAction": f"Synthetic {action.lower()}", "curation": "manual"}
        | {"targets": [{"id": target_id}]}
        for action, target_id in (("INHIBITOR", gene_id), ("AGONIST", "ENSG99900000099"))
    ]
    drug = {"id": f"CHEMBL999000{number}", "name": name, "drugType": "Antibody"}
    return {
        "maxClinicalStage": stage,
        "drug": drug | {"mechanismsOfAction": {"rows": mechanisms}},
        "clinicalReports": reports,
    }


def _list_drugs(geneId, diseaseId, hasDisease):
    gene, disease_id, subtype_id = _find_gene(geneId), world.ARTERY_DISEASE.id, "MONDO_9990011"
    # The stop reason holds markup, which every renderer must show as text.
    stop_reason = "Synthetic futility <!channel> <b>bold</b> *stars*"
    approved_reports = [
        _make_report("synthetic-trial-1", "PHASE_3", subtype_id, "2017-03-01"),
        _make_report("synthetic-approval", "APPROVAL", disease_id, year=2021),
        _make_report("synthetic-trial-2", "PHASE_2", "MONDO_9990099", "2019-01-15"),
    ]
    stopped_reports = [
        _make_report("synthetic-trial-3", "PHASE_2", disease_id, "2012-09-01", None, stop_reason)
    ]
    rows = [
        _make_drug(1, "SYNTHUMAB", "APPROVAL", geneId, approved_reports),
        _make_drug(2, "SYNTHOZUMAB", "PHASE_2", geneId, stopped_reports),
    ]
    has_drugs = gene and gene.name in ("SYNA1", "SYNC1")
    data = {"target": gene and {"drugAndClinicalCandidates": _make_page(rows if has_drugs else [])}}
    if hasDisease:
        data["disease"] = {"id": diseaseId, "descendants": [subtype_id] if diseaseId == disease_id else []}
    return data


_OPERATIONS = {
    "MapGene": lambda name: _map_names(_index_targets(), [name]),
    "MapDisease": lambda name: _map_names(_index_traits(), [name]),
    "MapTraits": lambda names: _map_names(_index_traits(), names),
    "ListStudies": _list_studies,
    "ListPqtls": _list_pqtls,
    "ListLoci": _list_loci,
    "GetCredibleSets": _get_credible_sets,
    "ListColocalisations": _list_colocalisations,
    "GetPairEvidence": _get_pair_evidence,
    "GetTargetProfile": _get_target_profile,
    "ListDrugs": _list_drugs,
}
