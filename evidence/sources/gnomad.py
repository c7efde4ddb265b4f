"""Loss-of-function constraint in gnomAD."""

from typing import Any

from evidence.results.public import GeneConstraint, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.graphql import get_graphql_data, make_graphql_request
from evidence.sources.registry import GNOMAD

_QUERY = """
query GetConstraint($geneId: String!) {
  gene(gene_id: $geneId, reference_genome: GRCh38) {
    gnomad_constraint { pli oe_lof_upper obs_lof exp_lof mis_z flags }
  }
}
"""


def fetch_constraint(client: SourceClient, gene_id: str) -> GeneConstraint:
    """Return the gene's constraint. The API does not state the release of these metrics."""
    return client.fetch_json(
        make_graphql_request(GNOMAD, "/api", _QUERY, {"geneId": gene_id}), _parse_constraint
    )


def _parse_constraint(payload: Any, provenance: Provenance) -> GeneConstraint:
    if [error["message"] for error in payload.get("errors") or []] == ["Gene not found"]:
        return GeneConstraint(provenance=provenance)
    metrics = get_graphql_data(GNOMAD, payload)["gene"]["gnomad_constraint"]
    if metrics is None:
        return GeneConstraint(provenance=provenance)
    return GeneConstraint(
        provenance=provenance,
        loeuf=metrics["oe_lof_upper"],
        pli=metrics["pli"],
        observed_lof_count=metrics.get("obs_lof"),
        expected_lof_count=metrics.get("exp_lof"),
        missense_z=metrics.get("mis_z"),
        flags=metrics.get("flags") or [],
    )
