"""Drugs with a known mechanism in ChEMBL."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from evidence.results.public import ChemblDrug, ChemblDrugs, ChemblMechanism, ChemblWarning, Gene, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import map_concurrently, start_task
from evidence.sources.errors import make_error
from evidence.sources.parsing import require_list, set_release
from evidence.sources.registry import CHEMBL
from evidence.sources.transport import Request

MAX_DRUGS = 40
MAX_PAGES = 5
PAGE_SIZE = 1000


def fetch_drugs(client: SourceClient, gene: Gene) -> ChemblDrugs:
    """Return the most advanced drugs of every target that contains the gene's protein or mRNA.

    Targets are found by accession: a text search can return the mRNA alone, which omits every antibody.
    Takes three round trips.
    """
    provenance = start_task(client.fetch_json, Request(CHEMBL, "/status.json"), _parse_status)

    def fetch_targets(accession: str) -> list[tuple[str, str]]:
        filters = {"target_components__accession": accession}
        return _fetch_rows(
            client, "target", filters, lambda row: (row["target_chembl_id"], row["target_type"])
        )

    target_types = dict(chain(*map_concurrently(fetch_targets, [*gene.uniprot_ids[:3], gene.id])))

    def parse_mechanism(row: Any) -> tuple[float, str, ChemblMechanism]:
        mechanism = ChemblMechanism(
            description=row["mechanism_of_action"],
            action=row["action_type"],
            target_id=row["target_chembl_id"],
            target_type=target_types[row["target_chembl_id"]],
        )
        return float(row["max_phase"] or 0), row["parent_molecule_chembl_id"], mechanism

    filters = {"target_chembl_id__in": ",".join(sorted(target_types)), "order_by": "mec_id"}
    rows = _fetch_rows(client, "mechanism", filters, parse_mechanism) if target_types else []
    mechanisms: dict[str, list[ChemblMechanism]] = {}
    for _, drug_id, mechanism in sorted(rows, key=lambda row: -row[0]):
        if mechanism not in mechanisms.setdefault(drug_id, []):
            mechanisms[drug_id].append(mechanism)
    selected = dict(list(mechanisms.items())[:MAX_DRUGS])
    return ChemblDrugs(
        drugs=_fetch_molecules(client, selected) if selected else [],
        provenance=provenance.result(),
        target_count=len(target_types),
        total_count=len(mechanisms),
    )


def _fetch_molecules(client: SourceClient, mechanisms: dict[str, list[ChemblMechanism]]) -> list[ChemblDrug]:
    def parse_molecule(row: Any) -> ChemblDrug:
        return ChemblDrug(
            id=row["molecule_chembl_id"],
            name=row["pref_name"],
            modality=row["molecule_type"],
            max_phase=row["max_phase"],
            first_approval_year=row["first_approval"],
            is_withdrawn=bool(row["withdrawn_flag"]),
            mechanisms=mechanisms[row["molecule_chembl_id"]],
            warnings=[],
        )

    ids = ",".join(sorted(mechanisms))
    warning_filters = {"parent_molecule_chembl_id__in": ids, "order_by": "warning_id"}
    warnings_future = start_task(_fetch_rows, client, "drug_warning", warning_filters, _parse_warning)
    drugs = _fetch_rows(client, "molecule", {"molecule_chembl_id__in": ids}, parse_molecule)
    warnings = list(dict.fromkeys(warnings_future.result()))
    return [
        drug.model_copy(update={"warnings": [warning for drug_id, warning in warnings if drug_id == drug.id]})
        for drug in sorted(drugs, key=lambda drug: (-(drug.max_phase or 0), drug.id))
    ]


def _fetch_rows[T](
    client: SourceClient, resource: str, filters: dict[str, str], parse_row: Callable[[Any], T]
) -> list[T]:
    """Read every page. Pages are requested by offset, so no URL from a response is ever followed."""

    def parse(payload: Any, _: Provenance) -> tuple[list[T], bool]:
        return [*map(parse_row, require_list(payload[f"{resource}s"]))], bool(payload["page_meta"]["next"])

    rows: list[T] = []
    for _ in range(MAX_PAGES):
        request = Request(CHEMBL, f"/{resource}.json", {**filters, "limit": PAGE_SIZE, "offset": len(rows)})
        page_rows, has_next_page = client.fetch_json(request, parse)
        rows += page_rows
        if not has_next_page:
            return rows
    raise make_error(CHEMBL, "too_large", f"returned more than the limit of {MAX_PAGES} pages")


def _parse_status(payload: Any, provenance: Provenance) -> Provenance:
    return set_release(provenance, payload["chembl_db_version"].removeprefix("ChEMBL_"))


def _parse_warning(row: Any) -> tuple[str, ChemblWarning]:
    warning = ChemblWarning(
        type=row["warning_type"],
        toxicity_class=row["warning_class"],
        country=row["warning_country"],
        year=row["warning_year"],
    )
    return row["parent_molecule_chembl_id"], warning
