"""OpenGWAS, which needs a token. Its positions are on GRCh37, so variants are matched by rsID."""

import json
from collections.abc import Sequence
from itertools import batched
from typing import Any

from evidence.errors import InputError
from evidence.results.public import (
    OpenGwasAssociation,
    OpenGwasAssociations,
    OpenGwasStudies,
    OpenGwasStudy,
    Provenance,
)
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import map_concurrently
from evidence.sources.parsing import normalise_name, parse_optional, require_list
from evidence.sources.registry import OPENGWAS
from evidence.sources.transport import MAX_RESPONSE_BYTES, Request

VARIANTS_PER_REQUEST = 64
MAX_VARIANTS = 512


def search_studies(client: SourceClient, trait_names: Sequence[str]) -> OpenGwasStudies:
    """Return the studies whose trait equals one of `trait_names`, largest first.

    The service has no search, so its list of studies (about 19 MB) is downloaded and cached.
    """
    names = set(map(normalise_name, trait_names))

    def select_rows(payload: Any, _: Provenance) -> list[Any]:
        if not payload:
            raise ValueError("the list of studies is empty")
        return [row for row in payload.values() if normalise_name(row["trait"]) in names]

    def extract_rows() -> list[Any]:
        request = Request(OPENGWAS, "/gwasinfo", is_recorded=False, max_bytes=MAX_RESPONSE_BYTES)
        return client.fetch_json(request, select_rows)

    request = Request(OPENGWAS, "/gwasinfo", selector=json.dumps(sorted(names)))
    return client.fetch_extract(request, extract_rows, _parse_studies)


def fetch_top_hits(client: SourceClient, study_id: str) -> OpenGwasAssociations:
    """Return the study's genome-wide significant variants, as the service has clumped them."""
    request = Request(OPENGWAS, "/tophits", json_body={"id": [study_id], "preclumped": 1})
    return client.fetch_json(request, _parse_associations)


def fetch_associations(client: SourceClient, study_id: str, rsids: Sequence[str]) -> OpenGwasAssociations:
    """Return the study's rows for `rsids`, with no proxies. A variant that the study lacks has no row."""
    distinct_rsids = sorted(set(rsids))
    if not 0 < len(distinct_rsids) <= MAX_VARIANTS:
        raise InputError(f"rsids must hold 1 to {MAX_VARIANTS} variants, got {len(distinct_rsids)}.")

    def fetch_batch(batch: tuple[str, ...]) -> OpenGwasAssociations:
        body = {"id": [study_id], "variant": batch, "proxies": 0}
        return client.fetch_json(Request(OPENGWAS, "/associations", json_body=body), _parse_associations)

    results = map_concurrently(fetch_batch, batched(distinct_rsids, VARIANTS_PER_REQUEST, strict=False))
    associations = [association for result in results for association in result.associations]
    return OpenGwasAssociations(provenance=results[0].provenance, associations=associations)


def _parse_count(value: Any) -> int | None:
    """Counts arrive as integers, floats or strings."""
    return None if parse_optional(value) is None else round(float(value))


def _parse_studies(rows: Any, provenance: Provenance) -> OpenGwasStudies:
    studies = [
        OpenGwasStudy(
            id=row["id"],
            trait=row["trait"],
            unit=parse_optional(row.get("unit")),
            population=parse_optional(row.get("population")),
            sample_count=_parse_count(row.get("sample_size")),
            case_count=_parse_count(row.get("ncase")),
            year=_parse_count(row.get("year")),
        )
        for row in rows
    ]
    studies.sort(key=lambda study: (-(study.case_count or 0), -(study.sample_count or 0), study.id))
    return OpenGwasStudies(provenance=provenance, studies=studies)


def _parse_associations(rows: Any, provenance: Provenance) -> OpenGwasAssociations:
    associations = [
        OpenGwasAssociation(
            study_id=row["id"],
            rsid=row["rsid"],
            chromosome=str(row["chr"]),
            position_grch37=row["position"],
            effect_allele=row["ea"],
            other_allele=parse_optional(row["nea"]),
            effect_allele_frequency=parse_optional(row["eaf"]),
            beta=parse_optional(row["beta"]),
            se=parse_optional(row["se"]),
            sample_count=_parse_count(row["n"]),
        )
        for row in require_list(rows)
    ]
    return OpenGwasAssociations(provenance=provenance, associations=associations)
