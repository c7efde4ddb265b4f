"""Cis windows, from gene positions."""

from dataclasses import dataclass

import numpy as np

from evidence.cohort.protocols import Gene
from evidence.genomics.chromosomes import normalise_chromosome
from evidence.io.genotypes.variants import Variants
from evidence.typing import Bools, Ints, Strings

CIS_BASES = 500_000
"""A window reaches this far beyond each end of the gene."""


@dataclass(frozen=True)
class CisWindow:
    """Both ends are included."""

    chrom: str
    start: int
    end: int


def make_cis_windows(genes: dict[str, Gene], proteins: list[str]) -> dict[str, CisWindow]:
    """For each of these proteins whose gene has a position."""
    windows = {}
    for name in proteins:
        gene = genes.get(name)
        if gene is not None and gene.chrom is not None and gene.start is not None:
            first, last = sorted([gene.start, gene.start if gene.end is None else gene.end])
            windows[name] = CisWindow(normalise_chromosome(gene.chrom), first - CIS_BASES, last + CIS_BASES)
    return windows


class WindowCoverage:
    """The union of some cis windows."""

    def __init__(self, windows: list[CisWindow]) -> None:
        self._edges = {
            chrom: (
                np.sort([window.start for window in windows if window.chrom == chrom]),
                np.sort([window.end for window in windows if window.chrom == chrom]),
            )
            for chrom in {window.chrom for window in windows}
        }

    def contains_variants(self, variants: Variants) -> Bools:
        inside = np.zeros(len(variants.pos), bool)
        for chrom, rows in _group_by_chromosome(variants.chrom).items():
            if chrom in self._edges:
                (starts, ends), pos = self._edges[chrom], variants.pos[rows]
                inside[rows] = starts.searchsorted(pos, "right") > ends.searchsorted(pos, "left")
        return inside

    def count_bases(self) -> int:
        """The length of the windows' union."""
        return sum(
            int(np.sum(ends - np.maximum(starts, np.r_[starts[0], ends[:-1]])))
            for starts, ends in self._edges.values()
        )


def locate_windows(windows: dict[int, CisWindow], variants: Variants, order: Ints) -> dict[int, range]:
    """Each window as a range of `order`, which lists the variants by chromosome and position."""
    pos, chromosomes = variants.pos[order], _group_by_chromosome(variants.chrom[order])
    ranks = dict.fromkeys(windows, range(0))
    for key, window in windows.items():
        if (rows := chromosomes.get(window.chrom)) is not None:
            start, stop = pos[rows[0] : rows[-1] + 1].searchsorted([window.start, window.end + 1])
            ranks[key] = range(rows[0] + start, rows[0] + stop)
    return ranks


def _group_by_chromosome(chrom: Strings) -> dict[str, Ints]:
    names, code = np.unique(chrom, return_inverse=True)
    return {normalise_chromosome(name): np.flatnonzero(code == index) for index, name in enumerate(names)}
