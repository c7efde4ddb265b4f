"""Fetch the lines of some regions from a bgzipped file with a tabix index."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from evidence.errors import InputError
from evidence.genomics.regions import MAX_POSITION, POSITION_BITS, get_chromosome_code
from evidence.typing import Ints

MAX_TABIX_POSITION = (1 << 31) - 2
# Loci closer than this share a compressed block, so one fetch is cheaper than two.
MERGE_DISTANCE = 20_000
# Copying a directory can leave an index slightly older than its file.
MAX_INDEX_AGE_SECONDS = 600


def find_tabix_index(path: Path) -> Path | None:
    """Return the index beside `path`, unless the file was modified after it."""
    for suffix in (".tbi", ".csi"):
        index_path = path.with_name(path.name + suffix)
        if (
            index_path.is_file()
            and index_path.stat().st_mtime >= path.stat().st_mtime - MAX_INDEX_AGE_SECONDS
        ):
            return index_path
    return None


def merge_loci(loci: Ints) -> list[tuple[int, int]]:
    """Return locus ranges that cover the sorted `loci`."""
    groups = np.split(loci, np.flatnonzero(np.diff(loci) > MERGE_DISTANCE) + 1)
    return [(int(group[0]), int(group[-1])) for group in groups if len(group)]


def fetch_lines(path: Path, index_path: Path, locus_ranges: Iterable[tuple[int, int]]) -> Iterator[str]:
    from pysam import TabixFile

    try:
        with TabixFile(str(path.absolute()), index=str(index_path.absolute()), encoding="utf-8") as file:
            contigs = [(get_chromosome_code(contig), contig) for contig in file.contigs]
            for first_locus, last_locus in locus_ranges:
                start, end = first_locus & MAX_POSITION, min(last_locus & MAX_POSITION, MAX_TABIX_POSITION)
                for code, contig in contigs:
                    if code == first_locus >> POSITION_BITS and 0 < start <= end:
                        yield from file.fetch(contig, start - 1, end)
    except OSError, ValueError:
        raise InputError(
            f"{path.name} cannot be read through {index_path.name}. Index it again, or delete the index."
        ) from None
