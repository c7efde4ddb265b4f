"""The EMBL-EBI Ontology Lookup Service (OLS4)."""

from typing import Any

from evidence.results.public import OntologyTerm, OntologyTerms, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.parsing import normalise_name, require_list
from evidence.sources.registry import OLS
from evidence.sources.transport import Request


def search_terms(client: SourceClient, ontology: str, name: str) -> OntologyTerms:
    """Return the terms that have `name` as their label or as an exact or related synonym.

    The service's exact search also matches broader and narrower synonyms, so names are compared here.
    ChEBI files most common names as related synonyms.
    """

    def parse(payload: Any, provenance: Provenance) -> OntologyTerms:
        terms = {}
        for row in require_list(payload["response"]["docs"]):
            synonyms = row.get("exact_synonyms", []) + row.get("related_synonyms", [])
            if normalise_name(name) in map(normalise_name, [row["label"], *synonyms]):
                terms[row["obo_id"]] = OntologyTerm(id=row["obo_id"], label=row["label"], synonyms=synonyms)
        return OntologyTerms(provenance=provenance, terms=list(terms.values()))

    params = {"q": name, "ontology": ontology, "exact": "true", "rows": "50"}
    return client.fetch_json(Request(OLS, "/search", params), parse)


def fetch_term(client: SourceClient, term_id: str) -> OntologyTerms:
    """Return the term whose id has the form `CHEBI:15891`. Raises `NotFoundError` for an unknown id."""

    def parse(payload: Any, provenance: Provenance) -> OntologyTerms:
        terms = [
            OntologyTerm(
                id=row["obo_id"],
                label=row["label"],
                synonyms=row["synonyms"] or [],
                is_obsolete=row["is_obsolete"],
                replaced_by=row["term_replaced_by"],
            )
            for row in require_list(payload["_embedded"]["terms"])
        ]
        return OntologyTerms(provenance=provenance, terms=terms)

    ontology = term_id.partition(":")[0].lower()
    return client.fetch_json(Request(OLS, f"/ontologies/{ontology}/terms", {"obo_id": term_id}), parse)
