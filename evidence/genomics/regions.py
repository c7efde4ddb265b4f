"""Genomic intervals, and loci packed into one sortable integer."""

import re
from dataclasses import dataclass

import numpy as np

from evidence.errors import InputError
from evidence.genomics.chromosomes import PRIMARY_CHROMOSOMES, normalise_chromosome
from evidence.typing import Ints, Strings

POSITION_BITS = 32
MAX_POSITION = (1 << POSITION_BITS) - 1
CHROMOSOME_CODES = {name: code for code, name in enumerate(PRIMARY_CHROMOSOMES, start=1)}
CHROMOSOMES_BY_CODE = np.array(["", *PRIMARY_CHROMOSOMES])


@dataclass(frozen=True)
class Region:
    """Bases `start` to `end` of a chromosome, 1-based and inclusive."""

    chromosome: str
    start: int
    end: int

    def __str__(self) -> str:
        return f"{self.chromosome}:{self.start}-{self.end}"

    def expand(self, flank_bases: int) -> Region:
        return Region(self.chromosome, max(1, self.start - flank_bases), self.end + flank_bases)

    def overlaps(self, other: Region) -> bool:
        return self.chromosome == other.chromosome and self.start <= other.end and other.start <= self.end

    def get_locus_range(self) -> tuple[int, int]:
        """Return the first and last packed locus. The range is empty off the primary chromosomes."""
        code = get_chromosome_code(self.chromosome)
        if not code:
            return 1, 0
        offset = code << POSITION_BITS
        return offset + min(max(self.start, 1), MAX_POSITION), offset + min(self.end, MAX_POSITION)


def parse_region(text: str) -> Region:
    parts = re.fullmatch(r"(\w+):(\d{1,12})-(\d{1,12})", re.sub(r"[,\s]", "", text))
    if not parts or int(parts[2]) > int(parts[3]):
        raise InputError(
            f"Invalid region {text[:60]!r}. Write it as CHROMOSOME:START-END, such as 1:55000000-56000000."
        )
    return Region(normalise_chromosome(parts[1]), int(parts[2]), int(parts[3]))


def get_chromosome_code(name: str) -> int:
    """Return 1 to 25 for any spelling of a primary chromosome, and otherwise 0."""
    return CHROMOSOME_CODES.get(normalise_chromosome(name.removesuffix(".0")), 0)


def pack_loci(chromosome: Strings, position: Ints) -> Ints:
    """Return integers that sort by chromosome and then position; 0 where either is unknown."""
    names, name_indices = np.unique(chromosome, return_inverse=True)
    codes = np.array([get_chromosome_code(name) for name in names.tolist()], np.int64)[name_indices]
    is_known = (codes > 0) & (position > 0) & (position <= MAX_POSITION)
    return np.where(is_known, (codes << POSITION_BITS) + position, 0)


def unpack_loci(loci: Ints) -> tuple[Strings, Ints]:
    return CHROMOSOMES_BY_CODE[loci >> POSITION_BITS], loci & MAX_POSITION


def get_spans(loci: Ints) -> list[Region]:
    """Return the smallest region on each chromosome that holds the known `loci`."""
    chromosome, position = unpack_loci(np.sort(loci[loci > 0]))
    return [
        Region(name, int(position[chromosome == name][0]), int(position[chromosome == name][-1]))
        for name in dict.fromkeys(chromosome.tolist())
    ]
