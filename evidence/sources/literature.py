"""Searches Europe PMC and Semantic Scholar for MR papers, and merges their results."""

import html
import re
from collections.abc import Iterable
from typing import Any

from evidence.results.public import Paper, Papers, Provenance
from evidence.sources.client import SourceClient
from evidence.sources.errors import make_error
from evidence.sources.parsing import extract_words, normalise_name, require_list
from evidence.sources.registry import EUROPE_PMC, SEMANTIC_SCHOLAR
from evidence.sources.transport import Request

PAGE_SIZE = 15

_MARKUP_PATTERN = re.compile(r"</?(i|b|u|em|strong|sub|sup|italic|bold|sc|scp)>", re.IGNORECASE)


def search_europe_pmc(client: SourceClient, exposure_name: str, disease_name: str) -> Papers:
    """Return the most relevant papers whose title or abstract has both names and mentions MR."""
    query = (
        f'TITLE_ABS:"{extract_words(exposure_name)}" AND TITLE_ABS:"{extract_words(disease_name)}" AND '
        '(TITLE_ABS:"mendelian randomization" OR TITLE_ABS:"mendelian randomisation")'
    )
    params = {"query": query, "format": "json", "resultType": "lite", "pageSize": str(PAGE_SIZE)}
    return client.fetch_json(Request(EUROPE_PMC, "/search", params), _parse_europe_pmc)


def search_semantic_scholar(client: SourceClient, exposure_name: str, disease_name: str) -> Papers:
    """Return the most relevant papers. Needs a key. The search is ranked, so a hit may lack either name."""
    params = {
        "query": extract_words(f"{exposure_name} {disease_name} mendelian randomization"),
        "fields": "title,year,externalIds,citationCount",
        "limit": str(PAGE_SIZE),
    }
    return client.fetch_json(Request(SEMANTIC_SCHOLAR, "/paper/search", params), _parse_semantic_scholar)


def deduplicate_papers(papers: Iterable[Paper]) -> list[Paper]:
    """Merge papers that share a DOI, a PubMed id or a title, in order of first appearance.

    Two different PubMed ids are never merged on their title. A published version replaces its preprint.
    """
    distinct: list[Paper] = []
    for paper in papers:
        index = next((index for index, other in enumerate(distinct) if _is_same_paper(paper, other)), None)
        if index is None:
            distinct.append(paper)
            continue
        # Semantic Scholar does not mark preprints, so an equal DOI keeps the mark from Europe PMC.
        is_same_version = paper.doi in (None, distinct[index].doi)
        preferred, other = sorted(
            [distinct[index], paper], key=lambda version: version.is_preprint != is_same_version
        )
        fields = other.model_dump() | preferred.model_dump(exclude_none=True)
        distinct[index] = Paper.model_validate(
            fields | {"sources": sorted({*preferred.sources, *other.sources})}
        )
    return distinct


def _is_same_paper(first: Paper, second: Paper) -> bool:
    if first.doi and first.doi == second.doi:
        return True
    if first.pubmed_id and second.pubmed_id:
        return first.pubmed_id == second.pubmed_id
    first_title, second_title = (extract_words(normalise_name(paper.title)) for paper in (first, second))
    return bool(first_title) and first_title == second_title


def _remove_markup(title: str) -> str:
    return " ".join(_MARKUP_PATTERN.sub("", html.unescape(title)).split())


def _parse_europe_pmc(payload: Any, provenance: Provenance) -> Papers:
    if "errCode" in payload or payload.keys() == {"version"}:
        raise make_error(EUROPE_PMC, "query", "answered the search with an error")
    papers = [
        Paper(
            title=_remove_markup(row.get("title", "")),
            year=row.get("pubYear"),
            doi=row.get("doi", "").lower() or None,
            pubmed_id=row.get("pmid"),
            citation_count=row.get("citedByCount"),
            is_preprint=row["source"] == "PPR",
            sources=["europe_pmc"],
        )
        for row in require_list(payload["resultList"]["result"])
    ]
    return Papers(provenance=provenance, total_count=payload["hitCount"], papers=papers)


def _parse_semantic_scholar(payload: Any, provenance: Provenance) -> Papers:
    papers = []
    for row in require_list(payload["data"]) if payload["total"] else []:
        ids = row.get("externalIds") or {}
        papers.append(
            Paper(
                title=_remove_markup(row["title"] or ""),
                year=row.get("year"),
                doi=ids.get("DOI", "").lower() or None,
                pubmed_id=ids.get("PubMed"),
                citation_count=row.get("citationCount"),
                sources=["semantic_scholar"],
            )
        )
    return Papers(provenance=provenance, total_count=payload["total"], papers=papers)
