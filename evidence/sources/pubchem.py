"""PubChem PUG REST."""

import json
import re
from typing import Any

from evidence.results.public import Compound, Compounds
from evidence.sources.client import Response, SourceClient
from evidence.sources.concurrency import start_task
from evidence.sources.parsing import require_list
from evidence.sources.registry import PUBCHEM
from evidence.sources.transport import Request


def search_compounds(client: SourceClient, name: str) -> Compounds:
    """Return the compounds that have `name` as a synonym, in PubChem's order of preference."""
    chebi_ids = start_task(client.fetch_response, _make_request("synonyms", name), _parse_chebi_ids)
    result = client.fetch_response(_make_request("property/Title,InChIKey", name), _parse_compounds)
    compounds = [
        compound.model_copy(update={"chebi_ids": chebi_ids.result().get(compound.pubchem_id, [])})
        for compound in result.compounds
    ]
    return Compounds(provenance=result.provenance, compounds=compounds)


def _make_request(operation: str, name: str) -> Request:
    # A name in the path could not contain a slash.
    return Request(PUBCHEM, f"/name/{operation}/JSON", {"name": name}, accepts_not_found=True)


def _get_rows(response: Response, table: str, field: str) -> list[Any]:
    payload = json.loads(response.body)
    if response.status == 404 and payload["Fault"]["Code"] == "PUGREST.NotFound":
        return []
    return require_list(payload[table][field])


def _parse_compounds(response: Response) -> Compounds:
    compounds = [
        Compound(pubchem_id=row["CID"], title=row.get("Title"), inchi_key=row.get("InChIKey"))
        for row in _get_rows(response, "PropertyTable", "Properties")
        if row.keys() != {"CID"}
    ]
    return Compounds(provenance=response.provenance, compounds=compounds)


def _parse_chebi_ids(response: Response) -> dict[int, list[str]]:
    return {
        row["CID"]: [synonym for synonym in row.get("Synonym", []) if re.fullmatch(r"CHEBI:\d+", synonym)]
        for row in _get_rows(response, "InformationList", "Information")
    }
