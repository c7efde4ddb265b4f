"""The GWAS Catalog REST API, version 2."""

from typing import Any
from urllib.parse import quote

from evidence.results.public import CatalogAssociation, CatalogAssociations, CatalogStudy, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.parsing import compute_neg_log10_p, parse_optional, require_list
from evidence.sources.registry import GWAS_CATALOG
from evidence.sources.transport import Request

PAGE_SIZE = 25
"""A larger page can take minutes. Tied p-values make later pages repeat rows, so only one is read."""


def fetch_associations(
    client: SourceClient, trait_id: str, gene_symbol: str | None = None
) -> CatalogAssociations:
    """Return the trait's strongest curated associations, or only those near `gene_symbol`."""
    params = {"efo_id": trait_id, "show_child_trait": "false", "sort": "p_value", "direction": "asc"}
    if gene_symbol:
        params["mapped_gene"] = gene_symbol
    request = Request(GWAS_CATALOG, "/associations", {**params, "page": 0, "size": PAGE_SIZE})
    return client.fetch_json(request, _parse_associations)


def fetch_study(client: SourceClient, study_id: str) -> CatalogStudy:
    """Return the study's description and the licence of its summary statistics."""

    def parse(row: Any, provenance: Provenance) -> CatalogStudy:
        return CatalogStudy(
            provenance=provenance,
            id=row["accession_id"],
            trait=row["disease_trait"],
            sample_description=row.get("initial_sample_size"),
            has_summary_statistics=row["full_summary_stats_available"],
            licence=row.get("terms_of_license"),
        )

    return client.fetch_json(Request(GWAS_CATALOG, f"/studies/{quote(study_id, safe='')}"), parse)


def _parse_associations(payload: Any, provenance: Provenance) -> CatalogAssociations:
    total_count = payload["page"]["totalElements"]
    rows = require_list(payload["_embedded"]["associations"]) if total_count else []
    associations = [_parse_association(row) for row in rows]
    return CatalogAssociations(provenance=provenance, total_count=total_count, associations=associations)


def _parse_association(row: Any) -> CatalogAssociation:
    alleles = row.get("snp_allele", [])
    return CatalogAssociation(
        study_id=row["accession_id"],
        traits=row.get("reported_trait", []),
        rsids=[allele["rs_id"] for allele in alleles],
        effect_allele=parse_optional(alleles[0].get("effect_allele")) if len(alleles) == 1 else None,
        mapped_genes=row.get("mapped_genes", []),
        neg_log10_p=compute_neg_log10_p(row.get("pvalue_mantissa"), row.get("pvalue_exponent")),
        odds_ratio=row.get("or_per_copy_num"),
        beta_text=parse_optional(row.get("beta")),
        pubmed_id=str(row["pubmed_id"]) if row.get("pubmed_id") else None,
    )
