"""Looks up genes and traits by name or id."""

from dataclasses import dataclass
from typing import Any

from evidence.results.public import Gene, Provenance, Trait
from evidence.sources.client import SourceClient
from evidence.sources.open_targets.api import run_query
from evidence.sources.parsing import require_list

MEASUREMENT_ID = "EFO_0001444"

_GENE_QUERY = """
query MapGene($name: String!) {
  ...Release
  mapIds(queryTerms: [$name], entityNames: [target]) { mappings { term hits { object { ...Gene } } } }
  search(queryString: $name, entityNames: [target], page: {index: 0, size: 3}) { hits { object { ...Gene } } }
}
fragment Gene on Target {
  id approvedSymbol approvedName biotype genomicLocation { chromosome start end } proteinIds { id source }
}
"""
_TRAIT_FRAGMENT = "fragment Trait on Disease { id name synonyms { relation terms } therapeuticAreas { id } }"
_DISEASE_QUERY = """
query MapDisease($name: String!) {
  ...Release
  mapIds(queryTerms: [$name], entityNames: [disease]) { mappings { term hits { object { ...Trait } } } }
  search(queryString: $name, entityNames: [disease], page: {index: 0, size: 3}) {
    hits { object { ...Trait } }
  }
}
"""
_TRAITS_QUERY = """
query MapTraits($names: [String!]!) {
  ...Release
  mapIds(queryTerms: $names, entityNames: [disease]) { mappings { term hits { object { ...Trait } } } }
}
"""


@dataclass(frozen=True)
class NameMatches[T]:
    """`exact` have the name as an id, a label or a synonym of any scope. `similar` are ranked search hits."""

    exact: list[T]
    similar: list[T]
    provenance: Provenance


def map_gene(client: SourceClient, name: str) -> NameMatches[Gene]:
    def parse(data: Any, provenance: Provenance) -> NameMatches[Gene]:
        exact, similar = _get_mapped_objects(data), _get_objects(data["search"]["hits"])
        return NameMatches([*map(_parse_gene, exact)], [*map(_parse_gene, similar)], provenance)

    return run_query(client, _GENE_QUERY, parse, name=name)


def map_disease(client: SourceClient, name: str) -> NameMatches[Trait]:
    def parse(data: Any, provenance: Provenance) -> NameMatches[Trait]:
        exact, similar = _get_mapped_objects(data), _get_objects(data["search"]["hits"])
        return NameMatches([*map(parse_trait, exact)], [*map(parse_trait, similar)], provenance)

    return run_query(client, _DISEASE_QUERY + _TRAIT_FRAGMENT, parse, name=name)


def map_traits(client: SourceClient, names: list[str]) -> NameMatches[Trait]:
    def parse(data: Any, provenance: Provenance) -> NameMatches[Trait]:
        return NameMatches([*map(parse_trait, _get_mapped_objects(data))], [], provenance)

    return run_query(client, _TRAITS_QUERY + _TRAIT_FRAGMENT, parse, names=names)


def _get_objects(hits: Any) -> list[Any]:
    return list({hit["object"]["id"]: hit["object"] for hit in hits if hit["object"]}.values())


def _get_mapped_objects(data: Any) -> list[Any]:
    mappings = require_list(data["mapIds"]["mappings"])
    return _get_objects(hit for mapping in mappings for hit in mapping["hits"] or [])


def _parse_gene(row: Any) -> Gene:
    location = row["genomicLocation"]
    return Gene(
        id=row["id"],
        symbol=row["approvedSymbol"],
        name=row["approvedName"],
        biotype=row["biotype"],
        chromosome=location["chromosome"],
        start=location["start"],
        end=location["end"],
        uniprot_ids=[
            protein["id"] for protein in row["proteinIds"] if protein["source"] == "uniprot_swissprot"
        ],
    )


def parse_trait(row: Any) -> Trait:
    exact_groups = [group["terms"] for group in row["synonyms"] if group["relation"] == "hasExactSynonym"]
    return Trait(
        id=row["id"],
        name=row["name"],
        synonyms=[term for terms in exact_groups for term in terms if term],
        is_measurement=any(area["id"] == MEASUREMENT_ID for area in row["therapeuticAreas"]),
    )
