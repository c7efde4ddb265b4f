import gzip
import random

import pytest

from evidence.errors import InputError
from evidence.sources import errors, tabix
from evidence.sources.client import SourceClient
from evidence.sources.gwas_catalog_files import (
    fetch_indexed_file,
    fetch_regions,
    find_indexed_file,
    make_file_path,
)
from evidence.sources.open_targets.genetics import fetch_studies
from evidence.sources.tabix import Region
from tests.support import synthetic_world as world
from tests.support.external_data import requires_external_data
from tests.support.sources_server import RECORDINGS_DIRECTORY


@pytest.mark.parametrize(
    ("study_id", "directory"),
    [
        ("GCST90475929", "GCST90475001-GCST90476000"),
        ("GCST005000", "GCST004001-GCST005000"),
        ("GCST005001", "GCST005001-GCST006000"),
    ],
)
def test_a_file_path_has_the_directory_of_its_thousand(study_id, directory):
    assert make_file_path(study_id) == f"/{directory}/{study_id}/harmonised/{study_id}.h.tsv.gz"


def test_regions_equal_a_scan_of_the_table():
    rng = random.Random(3)
    sites = []
    for chromosome in ("1", "2", "23"):
        position = rng.randrange(200_000)
        for _ in range(3000):
            position += rng.choices([0, 1, 90, 16_384, 300_000], [20, 20, 200, 3, 1])[0]
            sites.append((chromosome, position))
    rows = [f"{chromosome}\t{position}\t{rng.randbytes(30).hex()}" for chromosome, position in sites]
    content, index_content = world.compress_and_index("chromosome\tposition\tvalue", rows)
    index = tabix.parse_index(index_content)
    anchors = [
        *rng.sample(sites, 120),
        sites[0],
        sites[2999],
        sites[3000],
        sites[-1],
        ("2", 1),
        ("2", 10**8),
        ("7", 5),
    ]

    for chromosome, position in anchors:
        start, end = max(position - rng.choice([0, 0, 50_000]), 1), position + rng.choice([0, 0, 50_000])
        region = Region(chromosome.replace("23", "X"), start, end)
        actual = []
        if offsets := index.find_offsets(region):
            first_byte, last_byte = offsets.byte_range
            actual = index.read_rows(content[first_byte : last_byte and last_byte + 1], offsets, region)
        expected = [
            row
            for row, site in zip(rows, sites, strict=True)
            if site[0] == chromosome and start <= site[1] <= end
        ]
        assert actual == expected


def test_the_largest_single_trait_study_with_an_index_is_used(client):
    search = find_indexed_file(client, fetch_studies(client, world.ARTERY_DISEASE.id).studies)
    assert (search.file.study_id, search.file.header) == (world.INDEXED_STUDY_ID, world.OUTCOME_HEADER)
    assert search.unindexed_study_ids == [world.UNINDEXED_STUDY_ID]


def test_a_failure_on_a_larger_study_does_not_select_a_smaller_one(server, client):
    server.add_fault("gwas_catalog_files", "fail", match=world.UNINDEXED_STUDY_ID)
    with pytest.raises(errors.ServerError):
        find_indexed_file(client, fetch_studies(client, world.ARTERY_DISEASE.id).studies)


def test_overlapping_regions_give_each_row_once_and_only_rows_are_recorded(client):
    file = fetch_indexed_file(client, world.INDEXED_STUDY_ID)
    regions = [
        Region("chr2", 20_000_000, 20_001_000),
        Region("2", 20_000_500, 20_001_500),
        Region("21", 1, 9),
    ]
    rows = fetch_regions(client, file, regions).rows
    assert [row.split("\t")[1] for row in rows] == ["20000000", "20000500", "20001000", "20001500"]
    assert {recording.selector for recording in client.drain_recordings()} == {
        "header",
        "2:20000000-20001500,21:1-9",
    }


def test_a_truncated_file_is_an_error_and_not_fewer_rows(server, client):
    file = fetch_indexed_file(client, world.INDEXED_STUDY_ID)
    server.add_reply("gwas_catalog_files", world.build_outcome_file()[0][:3000])
    with pytest.raises(errors.MalformedResponseError):
        fetch_regions(SourceClient(None, server.make_settings()), file, [Region("1", 40_000_000, 40_000_000)])


def test_oversized_regions_are_refused(client):
    file = fetch_indexed_file(client, world.INDEXED_STUDY_ID)
    with pytest.raises(InputError, match="3,000,000 bases"):
        fetch_regions(client, file, [Region("1", 1, 3_000_001)])


@requires_external_data
@pytest.mark.parametrize(("study_id", "row_count"), [("GCST90475416", 149), ("GCST90475929", 150)])
def test_a_recorded_file_is_read_whole(client, study_id, row_count):
    expected = gzip.decompress(
        (RECORDINGS_DIRECTORY / "tabix" / f"{study_id}.h.tsv.gz").read_bytes()
    ).decode()
    result = fetch_regions(
        client, fetch_indexed_file(client, study_id), [Region("1", 109_000_000, 110_000_000)]
    )
    assert len(result.rows) == row_count
    assert result.text == expected.replace("\r\n", "\n")
