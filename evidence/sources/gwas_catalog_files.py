"""Reads regions of the GWAS Catalog's harmonised summary statistics (GRCh38) with range requests."""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, chain
from typing import Any

from evidence.errors import InputError
from evidence.genomics.chromosomes import normalise_chromosome
from evidence.results.public import FileSlice, GwasStudy, IndexedFile, IndexedFileSearch, Provenance
from evidence.sources import tabix
from evidence.sources.client import Response, SourceClient
from evidence.sources.concurrency import map_concurrently, start_task
from evidence.sources.errors import make_error
from evidence.sources.registry import GWAS_CATALOG_FILES
from evidence.sources.tabix import Region
from evidence.sources.transport import Request

MAX_REGIONS = 64
MAX_TOTAL_REGION_LENGTH = 3_000_000
MAX_STUDIES_TRIED = 9
STUDIES_PER_ROUND_TRIP = 3
"""An index has about 1.5 MB, and about half of the studies have none."""

ACCESSION_PATTERN = re.compile(r"GCST([0-9]{6,9})")


def find_indexed_file(client: SourceClient, studies: Iterable[GwasStudy]) -> IndexedFileSearch:
    """Return the file of the first single-trait study in `studies` that has an indexed one.

    A failed request for an earlier study is raised, so that an outage never changes which study is used.
    """
    study_ids = [
        study.id
        for study in studies
        if study.is_single_trait and study.has_summary_statistics and ACCESSION_PATTERN.fullmatch(study.id)
    ]
    unindexed_study_ids: list[str] = []
    for batch in batched(study_ids[:MAX_STUDIES_TRIED], STUDIES_PER_ROUND_TRIP, strict=False):
        futures = [start_task(fetch_indexed_file, client, study_id) for study_id in batch]
        for study_id, future in zip(batch, futures, strict=True):
            if file := future.result():
                return IndexedFileSearch(file=file, unindexed_study_ids=unindexed_study_ids)
            unindexed_study_ids.append(study_id)
    return IndexedFileSearch(file=None, unindexed_study_ids=unindexed_study_ids)


def fetch_indexed_file(client: SourceClient, study_id: str) -> IndexedFile | None:
    """Return the study's file, or None if it or its index does not exist. One round trip."""
    path = make_file_path(study_id)
    request = Request(GWAS_CATALOG_FILES, path, selector="header")

    def extract_header() -> str | None:
        index_future = start_task(client.fetch_response, _make_index_request(path), _has_index)
        header_request = Request(
            GWAS_CATALOG_FILES,
            path,
            byte_range=(0, tabix.MAX_BLOCK_BYTES - 1),
            accepts_not_found=True,
            is_recorded=False,
        )
        header_future = start_task(client.fetch_response, header_request, _parse_header)
        # A file with no index may be plain gzip, whose header cannot be read as a BGZF block.
        return header_future.result() if index_future.result() else None

    def parse(header: Any, provenance: Provenance) -> IndexedFile | None:
        if header is None:
            return None
        return IndexedFile(provenance=provenance, study_id=study_id, url=request.url, header=header)

    return client.fetch_extract(request, extract_header, parse)


def fetch_regions(client: SourceClient, file: IndexedFile, regions: Sequence[Region]) -> FileSlice:
    """Return the rows in `regions`, each once. One round trip; if any region fails, the call fails."""
    merged_regions = _merge_regions(regions)
    total_length = sum(region.end - region.start + 1 for region in merged_regions)
    if len(merged_regions) > MAX_REGIONS or total_length > MAX_TOTAL_REGION_LENGTH:
        raise InputError(
            f"At most {MAX_REGIONS} regions and {MAX_TOTAL_REGION_LENGTH:,} bases can be read from a remote "
            f"file; got {len(merged_regions)} regions and {total_length:,} bases."
        )
    path = make_file_path(file.study_id)

    def read_region(index: tabix.TabixIndex, region: Region) -> list[str]:
        if not (offsets := index.find_offsets(region)):
            return []
        request = Request(GWAS_CATALOG_FILES, path, byte_range=offsets.byte_range, is_recorded=False)
        return client.fetch_response(
            request, lambda response: index.read_rows(response.body, offsets, region)
        )

    def extract_rows() -> list[str]:
        index = client.fetch_response(_make_index_request(path), _parse_index)
        return list(chain(*map_concurrently(lambda region: read_region(index, region), merged_regions)))

    def parse(rows: Any, provenance: Provenance) -> FileSlice:
        return FileSlice(
            provenance=provenance, study_id=file.study_id, url=file.url, header=file.header, rows=rows
        )

    selector = ",".join(f"{chromosome}:{start}-{end}" for chromosome, start, end in merged_regions)
    return client.fetch_extract(Request(GWAS_CATALOG_FILES, path, selector=selector), extract_rows, parse)


def make_file_path(study_id: str) -> str:
    """Each directory spans 1,000 accessions, from one that ends in 001."""
    if not (match := ACCESSION_PATTERN.fullmatch(study_id)):
        raise InputError("study_id must be a GWAS Catalog accession, such as GCST90475929.")
    width = len(match[1])
    first = (int(match[1]) - 1) // 1000 * 1000 + 1
    return f"/GCST{first:0{width}}-GCST{first + 999:0{width}}/{study_id}/harmonised/{study_id}.h.tsv.gz"


def _merge_regions(regions: Sequence[Region]) -> list[Region]:
    merged: list[Region] = []
    for region in sorted(
        Region(normalise_chromosome(name), max(start, 1), end) for name, start, end in regions
    ):
        if region.end < region.start:
            raise InputError(f"A region's end ({region.end}) must not precede its start ({region.start}).")
        if merged and merged[-1].chromosome == region.chromosome and region.start <= merged[-1].end + 1:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, region.end))
        else:
            merged.append(region)
    return merged


def _make_index_request(path: str) -> Request:
    return Request(GWAS_CATALOG_FILES, f"{path}.tbi", accepts_not_found=True, is_recorded=False)


def _has_index(response: Response) -> bool:
    return response.status != 404 and bool(tabix.parse_index(response.body).window_offsets)


def _parse_index(response: Response) -> tabix.TabixIndex:
    if response.status == 404:
        raise make_error(GWAS_CATALOG_FILES, "not_found", "no longer has the file's index (HTTP 404)")
    return tabix.parse_index(response.body)


def _parse_header(response: Response) -> str | None:
    return None if response.status == 404 else tabix.read_header(response.body)
