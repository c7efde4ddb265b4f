"""Published MR estimates in EpiGraphDB, null results included."""

import json
import re
from collections.abc import Callable, Iterable
from itertools import chain, product
from typing import Any

from evidence.results.public import Metabolite, Provenance, PublishedMr, PublishedMrEstimate, Trait
from evidence.sources.client import SourceClient
from evidence.sources.concurrency import map_concurrently, start_task
from evidence.sources.errors import make_error
from evidence.sources.parsing import normalise_name, parse_optional, require_list, set_release
from evidence.sources.registry import EPIGRAPHDB
from evidence.sources.transport import Request

MAX_SPELLINGS = 3
MIN_SYNONYM_LENGTH = 5
"""A shorter synonym is an abbreviation, which may be the name of an unrelated trait."""

UK_BIOBANK_PREFIXES = (
    "non-cancer illness code self-reported: ",
    "non-cancer illness code, self-reported: ",
    "cancer code self-reported: ",
    "cancer code, self-reported: ",
)

# The server puts parameters into Cypher unescaped, so no name with a double quote or a backslash is sent.
_SAFE_NAME_PATTERN = re.compile(r"[A-Za-z0-9 ,'()+\-./:]+")


def fetch_protein_mr(client: SourceClient, gene_symbol: str, disease: Trait | None = None) -> PublishedMr:
    """Return the plasma protein's estimates for every outcome, with those for `disease` marked.

    Outcomes are free text, so only one that equals the disease's name or an exact synonym is marked.
    """
    if not re.fullmatch(r"[A-Za-z0-9.\-_]+", gene_symbol):
        raise make_error(EPIGRAPHDB, "rejected", "cannot be asked for a gene symbol with these characters")
    outcome_names = _list_outcome_names(disease) if disease else set()

    def parse_row(row: Any) -> PublishedMrEstimate:
        return PublishedMrEstimate(
            exposure=row["expID"],
            outcome=row["outID"],
            outcome_study_id=str(row["outID_mrbase"]),
            is_for_disease=normalise_name(row["outID"]) in outcome_names,
            method=row["method"],
            beta=row["beta"],
            se=row["se"],
            p=row["pvalue"],
            variant_count=row["nsnp"],
            rsid=row["rsID"],
            cis_or_trans=row["trans_cis"],
            passes_steiger={"true": True, "false": False}.get(str(row["direction"]).lower()),
            colocalisation_probability=parse_optional(row["coloc_prob"]),
        )

    release = start_task(_fetch_release, client, lambda builds: f"pQTL {builds['pqtl']}")
    params = {"query": gene_symbol, "searchflag": "proteins", "rtype": "simple", "pvalue": "1"}
    estimates, provenance = _fetch_rows(client, Request(EPIGRAPHDB, "/pqtl/", params), parse_row)
    return PublishedMr(
        provenance=set_release(provenance, release.result()),
        is_exposure_covered=bool(estimates),
        estimates=estimates,
    )


def fetch_metabolite_mr(client: SourceClient, metabolite: Metabolite, disease: Trait) -> PublishedMr:
    """Return the estimates between studies whose trait equals each name or a synonym. Two round trips."""
    trait_names = [metabolite.trait.name, *metabolite.trait.synonyms] if metabolite.trait else []
    synonyms = [re.sub(r" (measurement|levels?)$", "", name) for name in trait_names]
    exposure_names = _list_names(metabolite.name, [*trait_names, *synonyms])
    outcome_names = _list_outcome_names(disease)
    release = start_task(_fetch_release, client, lambda builds: str(builds["epigraphdb"]["overall"]))

    # /mr matches case-sensitively, so the source's own spellings are looked up first.
    names = json.dumps(sorted(filter(_SAFE_NAME_PATTERN.fullmatch, exposure_names | outcome_names)))
    query = f"MATCH (gwas:Gwas) WHERE toLower(gwas.trait) IN {names} RETURN DISTINCT gwas.trait AS trait"
    request = Request(EPIGRAPHDB, "/cypher", json_body={"query": query})
    spellings, provenance = _fetch_rows(client, request, lambda row: row["trait"].strip())
    spellings = sorted(filter(_SAFE_NAME_PATTERN.fullmatch, spellings), key=lambda name: (len(name), name))
    exposures = [name for name in spellings if normalise_name(name) in exposure_names][:MAX_SPELLINGS]
    outcomes = [name for name in spellings if normalise_name(name) in outcome_names][:MAX_SPELLINGS]

    def fetch_pair(pair: tuple[str, str]) -> list[PublishedMrEstimate]:
        params = {"exposure_trait": pair[0], "outcome_trait": pair[1], "pval_threshold": "1"}
        return _fetch_rows(client, Request(EPIGRAPHDB, "/mr", params), _parse_trait_estimate)[0]

    # One study that was deposited under two ids gives the same estimate twice.
    distinct: dict[tuple[str, float | None, float | None], PublishedMrEstimate] = {}
    for estimate in chain(*map_concurrently(fetch_pair, product(exposures, outcomes))):
        distinct.setdefault((estimate.method, estimate.beta, estimate.se), estimate)
    return PublishedMr(
        provenance=set_release(provenance, release.result()),
        is_exposure_covered=bool(exposures),
        estimates=list(distinct.values()),
    )


def _list_names(name: str, synonyms: Iterable[str]) -> set[str]:
    return set(map(normalise_name, [name, *(text for text in synonyms if len(text) >= MIN_SYNONYM_LENGTH)]))


def _list_outcome_names(disease: Trait) -> set[str]:
    names = _list_names(disease.name, disease.synonyms)
    return {prefix + name for prefix in ("", *UK_BIOBANK_PREFIXES) for name in names}


def _fetch_release(client: SourceClient, get_release: Callable[[Any], str]) -> str:
    return client.fetch_json(Request(EPIGRAPHDB, "/builds"), lambda builds, _: get_release(builds))


def _fetch_rows[T](
    client: SourceClient, request: Request, parse_row: Callable[[Any], T]
) -> tuple[list[T], Provenance]:
    return client.fetch_json(
        request, lambda payload, provenance: ([*map(parse_row, require_list(payload["results"]))], provenance)
    )


def _parse_trait_estimate(row: Any) -> PublishedMrEstimate:
    return PublishedMrEstimate(
        exposure=row["exposure"]["trait"],
        exposure_study_id=row["exposure"]["id"],
        outcome=row["outcome"]["trait"],
        outcome_study_id=row["outcome"]["id"],
        is_for_disease=True,
        method=row["mr"]["method"],
        beta=row["mr"]["b"],
        se=row["mr"]["se"],
        p=row["mr"]["pval"],
    )
