"""SYNTHETIC replies of every source but Open Targets, written from recordings and the servers' source code.

Each function takes the path below the source's base URL, the query parameters and the JSON body. It returns
JSON data, bytes, or a (status, JSON data) pair.
"""

import json
import re

from evidence.sources.gwas_catalog_files import make_file_path
from tests.support import synthetic_world as world

NOT_FOUND = (404, {"error": "synthetic: not found"})
DRUGGED_GENE = world.GENES[0]
ENZYME_METABOLITE = world.METABOLITES[0]
OUTCOME_NAME = world.ARTERY_DISEASE.name.capitalize()


def _find_metabolites(name):
    return [row for row in world.METABOLITES if name.lower() in (row.name, *row.synonyms)]


def answer_ols(path, params, body):
    if path == "/search":
        docs = [
            {"obo_id": row.chebi_id, "label": row.name, "related_synonyms": list(row.synonyms)}
            for row in _find_metabolites(params["q"])
        ]
        return {"response": {"docs": docs, "numFound": len(docs), "start": 0}}
    terms = [
        {"obo_id": row.chebi_id, "label": row.name, "synonyms": list(row.synonyms)}
        | {"is_obsolete": False, "term_replaced_by": None}
        for row in world.METABOLITES
        if row.chebi_id == params["obo_id"]
    ]
    return {"_embedded": {"terms": terms}} if terms else NOT_FOUND


def answer_pubchem(path, params, body):
    if not (metabolites := _find_metabolites(params["name"])):
        return 404, {"Fault": {"Code": "PUGREST.NotFound"}}
    if "synonyms" in path:
        rows = [{"CID": row.pubchem_id, "Synonym": [row.name, row.chebi_id]} for row in metabolites]
        return {"InformationList": {"Information": rows}}
    return {
        "PropertyTable": {"Properties": [{"CID": row.pubchem_id, "Title": row.name} for row in metabolites]}
    }


def answer_epigraphdb(path, params, body):
    """Only SYNA1 and synthurate have published estimates."""
    if path == "/builds":
        return {"epigraphdb": {"overall": "synthetic"}, "pqtl": "synthetic"}
    rows = []
    if path == "/cypher":
        names = json.loads(re.search(r"\[.*\]", body["query"])[0])
        rows = [{"trait": trait} for trait in ("Synthurate", OUTCOME_NAME) if trait.lower() in names]
    elif path == "/mr" and (params["exposure_trait"], params["outcome_trait"]) == (
        "Synthurate",
        OUTCOME_NAME,
    ):
        rows = [
            {
                "exposure": {"id": study_id, "trait": "Synthurate"},
                "outcome": {"id": "synthetic-9", "trait": OUTCOME_NAME},
                "mr": {
                    "b": beta,
                    "se": 0.1,
                    "pval": p,
                    "method": "FE IVW",
                    "selection": "DF",
                    "moescore": 0.9,
                },
            }
            for study_id, beta, p in (
                ("synthetic-1", 0.45, 6.8e-6),
                ("synthetic-2", 0.45, 6.8e-6),
                ("synthetic-3", 0.05, 0.62),
            )
            if p < float(params.get("pval_threshold", 1e-5))
        ]
    elif path == "/pqtl/" and params["query"] == DRUGGED_GENE.name:
        rows = [
            {"expID": DRUGGED_GENE.name, "outID": outcome, "outID_mrbase": "synthetic-9", "nsnp": 1}
            | {
                "beta": beta,
                "se": 0.1,
                "pvalue": p,
                "method": "Wald ratio",
                "rsID": DRUGGED_GENE.signals[0].rsid,
            }
            | {"direction": "TRUE", "coloc_prob": 0.9, "trans_cis": "cis"}
            for outcome, beta, p in ((OUTCOME_NAME, 0.38, 1.4e-4), ("Synthetic height", 0.01, 0.92))
            if p < float(params.get("pvalue", 0.5))
        ]
    return {"metadata": {"empty_results": not rows}, "results": rows}


def answer_gwas_catalog(path, params, body):
    if path.startswith("/studies/"):
        study_id = path.removeprefix("/studies/")
        study = {
            "accession_id": study_id,
            "disease_trait": OUTCOME_NAME,
            "full_summary_stats_available": True,
        }
        return study | {"terms_of_license": "synthetic"} if study_id in world.CASE_COUNTS else NOT_FOUND
    is_known = params["efo_id"] == world.ARTERY_DISEASE.id
    if not is_known or params.get("mapped_gene", DRUGGED_GENE.name) != DRUGGED_GENE.name:
        return {"page": {"totalElements": 0}}
    association = {
        "accession_id": world.INDEXED_STUDY_ID,
        "reported_trait": [OUTCOME_NAME],
        "snp_allele": [{"rs_id": DRUGGED_GENE.signals[0].rsid, "effect_allele": "A"}],
        "mapped_genes": [DRUGGED_GENE.name],
        "pvalue_mantissa": 1,
        "pvalue_exponent": -68,
        "or_per_copy_num": 1.15,
        "beta": "-",
    }
    return {"_embedded": {"associations": [association]}, "page": {"totalElements": 1}}


def answer_gwas_catalog_files(path, params, body):
    file_path = make_file_path(world.INDEXED_STUDY_ID)
    if path not in (file_path, f"{file_path}.tbi"):
        return NOT_FOUND
    return world.build_outcome_file()[path.endswith(".tbi")]


def answer_chembl(path, params, body):
    """SYNA1 has an antibody against its protein and an siRNA against its mRNA."""
    if path == "/status.json":
        return {"chembl_db_version": "ChEMBL_synthetic"}
    resource = path.strip("/").removesuffix(".json")
    targets = {
        DRUGGED_GENE.uniprot_id: {"target_chembl_id": "CHEMBL9991", "target_type": "SINGLE PROTEIN"},
        DRUGGED_GENE.gene_id: {"target_chembl_id": "CHEMBL9992", "target_type": "NUCLEIC-ACID"},
    }
    drugs = [
        ("CHEMBL9990001", "SYNTHUMAB", "Antibody", "CHEMBL9991", 4, 2021),
        ("CHEMBL9990003", "SYNTHISIRAN", "Oligonucleotide", "CHEMBL9992", 3, None),
    ]
    rows = {
        "target": [row for key, row in targets.items() if key == params.get("target_components__accession")],
        "mechanism": [
            {"parent_molecule_chembl_id": drug_id, "target_chembl_id": target_id, "max_phase": phase}
            | {"action_type": "INHIBITOR", "mechanism_of_action": "Synthetic inhibitor"}
            for drug_id, _, _, target_id, phase, _ in drugs
            if target_id in params.get("target_chembl_id__in", "").split(",")
        ],
        "molecule": [
            {"molecule_chembl_id": drug_id, "pref_name": name, "molecule_type": modality}
            | {"max_phase": f"{phase}.0", "first_approval": year, "withdrawn_flag": False}
            for drug_id, name, modality, _, phase, year in drugs
            if drug_id in params.get("molecule_chembl_id__in", "").split(",")
        ],
        "drug_warning": [],
    }[resource]
    return {f"{resource}s": rows, "page_meta": {"next": None, "total_count": len(rows)}}


def answer_gnomad_query(operation, variables):
    metrics = {"pli": 0.01, "oe_lof_upper": 1.1, "obs_lof": 40, "exp_lof": 46.5, "mis_z": 0.3, "flags": []}
    return {"gene": {"gnomad_constraint": metrics if variables["geneId"] == DRUGGED_GENE.gene_id else None}}


def _has_papers(query):
    return DRUGGED_GENE.name in query or ENZYME_METABOLITE.name in query


def answer_europe_pmc(path, params, body):
    rows = [
        {"source": "MED", "pmid": "99900001", "doi": "10.0000/synthetic.1", "pubYear": "2016"}
        | {"title": "A synthetic &lt;i&gt;cis&lt;/i&gt; MR study.", "citedByCount": 12},
        {"source": "PPR", "doi": "10.0000/synthetic.2", "pubYear": "2024", "title": "A synthetic preprint"},
    ]
    rows = rows if _has_papers(params["query"]) else []
    return {"version": "synthetic", "hitCount": len(rows), "resultList": {"result": rows}}


def answer_semantic_scholar(path, params, body):
    rows = [
        {"title": "A synthetic cis MR study", "year": 2016, "externalIds": {"DOI": "10.0000/SYNTHETIC.1"}},
        {"title": "A synthetic review", "year": 2020, "externalIds": None},
    ]
    return (
        {"total": 2, "offset": 0, "data": rows} if _has_papers(params["query"]) else {"total": 0, "offset": 0}
    )


def answer_opengwas(path, params, body):
    """The study `synthetic-9` has the same effects as the indexed outcome file."""
    if path == "/gwasinfo":
        study = {"id": "synthetic-9", "trait": OUTCOME_NAME, "unit": "log odds", "population": "European"}
        return {"synthetic-9": study | {"sample_size": 200_000, "ncase": "50000", "year": 2015}}
    if path == "/associations" and len(body["id"]) * len(body["variant"]) > 64:
        return 400, {"message": "synthetic: too many variants"}
    rsids = set(body["variant"]) if path == "/associations" else {DRUGGED_GENE.signals[0].rsid}
    return [
        {"id": "synthetic-9", "rsid": rsid, "chr": str(chromosome), "position": position - 1000, "ea": "G"}
        | {"nea": "A", "eaf": "", "beta": beta, "se": world.OUTCOME_SE, "p": 0, "n": "200000"}
        for (chromosome, position), beta in world.compute_outcome_betas().items()
        if body["id"] == ["synthetic-9"] and (rsid := world.make_rsid(chromosome, position)) in rsids
    ]


def answer_human_gem(path, params, body):
    """Synthurate is produced by SYNA1, transported by SYNA2 and converted reversibly by SYNA3."""
    if path == "/genes.tsv":
        lines = ["genes\tgeneSymbols", *(f"{gene.gene_id}\t{gene.name}" for gene in world.GENES)]
    elif path == "/metabolites.tsv":
        lines = [
            "mets\tmetsNoComp\tmetChEBIID\tmetPubChemID",
            f"MAM99001c\tMAM99001\tCHEBI:1;{ENZYME_METABOLITE.chebi_id}\t",
            "MAM99002c\tMAM99002\t\t",
        ]
    else:
        reactions = [
            ({"MAM99002c": -1, "MAM99001c": 1}, 0, f'"{world.GENES[0].gene_id}"'),
            ({"MAM99001c": -1, "MAM99001e": 1}, -1000, world.GENES[1].gene_id),
            (
                {"MAM99001c": -1, "MAM99002c": 2},
                -1000,
                f"{world.GENES[2].gene_id} or\n          ENSG99900000099",
            ),
            ({"MAM99002c": -1, "MAM99002e": 1}, 0, world.GENES[3].gene_id),
        ]
        lines = ["!!omap", "- metaData: !!omap", "    - id: synthetic", "- reactions:"]
        for number, (coefficients, lower_bound, rule) in enumerate(reactions):
            lines += ["    - !!omap", f'      - id: "MAR9900{number}"', "      - metabolites: !!omap"]
            lines += [f"          - {name}: {value}" for name, value in coefficients.items()]
            lines += [f"      - lower_bound: {lower_bound}", f"      - gene_reaction_rule: {rule}"]
            lines += [f"      - rxnNotes: once assigned to {world.GENES[4].gene_id}"]
        lines += ["- genes:"]
    return "\n".join([*lines, ""]).encode()


REST_HANDLERS = {
    "ols": answer_ols,
    "pubchem": answer_pubchem,
    "epigraphdb": answer_epigraphdb,
    "gwas_catalog": answer_gwas_catalog,
    "gwas_catalog_files": answer_gwas_catalog_files,
    "chembl": answer_chembl,
    "europe_pmc": answer_europe_pmc,
    "semantic_scholar": answer_semantic_scholar,
    "opengwas": answer_opengwas,
    "human_gem": answer_human_gem,
}
