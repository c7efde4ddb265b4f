"""Contig names, as genotype files and gene annotations spell them."""

import re
from unicodedata import normalize

from evidence.genomics.chromosomes import normalise_chromosome

CONTIG_PATTERN = re.compile(
    r"(?i)(?:chr(?:om(?:osome)?)?[ _.]?)?(\d{1,2}|X|Y)(?:[.,]0+|[pq][\d.pq-]*)?|NC_0000(\d\d)(?:\.\d+)?"
)
"""Matches `Chromosome 7`, `7.0`, the cytoband `7p15.3` and the RefSeq accession `NC_000007.14`."""


def normalise_contig(name: str) -> str:
    """Return the canonical chromosome name, or the upper-cased `name` of any other contig."""
    name = normalize("NFKC", name).strip()
    match = CONTIG_PATTERN.fullmatch(name)
    return normalise_chromosome(match[1] or match[2] if match else name)
