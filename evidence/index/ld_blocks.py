"""LD blocks, found from the genotypes."""

from dataclasses import dataclass

import numpy as np

from evidence.index.genotypes import GenotypeMatrix
from evidence.parallel import map_in_threads, split_ranges
from evidence.progress import Progress
from evidence.typing import Floats, Ints

SUBSAMPLE_SIZE = 4000
BAND_WIDTH = 64
"""Each variant is compared with this many that follow it."""

LINKED_R2, LINKED_CHI2 = 0.01, 35
"""Two variants are linked above this r^2, and in a small cohort only above what chance could give."""

NEIGHBOURHOOD_RADIUS = 100
"""In variants. Bounds a neighbourhood inside a long LD block."""

TILE_VARIANTS = 256


@dataclass(frozen=True)
class LdBlocks:
    """`order` sorts rows by position, `rank` is its inverse, and `block` is the LD block at each rank."""

    order: Ints
    rank: Ints
    block: Ints

    def get_neighbourhood(self, row: int) -> range:
        """Return the ranks near `row` in its LD block."""
        rank = int(self.rank[row])
        start, stop = self.block.searchsorted([self.block[rank], self.block[rank] + 1])
        return clip_range(rank, range(start, stop), NEIGHBOURHOOD_RADIUS)


def clip_range(rank: int, bounds: range, radius: int) -> range:
    return range(max(bounds.start, rank - radius), min(bounds.stop, rank + radius + 1))


def find_ld_blocks(genotypes: GenotypeMatrix, basis: Floats, progress: Progress) -> LdBlocks:
    """End a block where no linked pair spans the gap, after adjusting for the design `basis`."""
    order, common = genotypes.argsort_by_position(), genotypes.is_common
    chrom = np.unique(genotypes.variants.chrom, return_inverse=True)[1]
    design = np.linalg.qr(basis[genotypes.select_subsample(SUBSAMPLE_SIZE)]).Q.astype(np.float32)
    linked_r = np.sqrt(max(LINKED_R2, LINKED_CHI2 / len(design)))

    def find_furthest_links(tile: slice) -> Ints:
        rows = order[tile.start : tile.stop + BAND_WIDTH]
        sample = genotypes.read_subsample(rows, SUBSAMPLE_SIZE)
        sample -= (sample @ design) @ design.T
        scale = common[rows] / np.maximum(np.sqrt(np.vecdot(sample, sample)), 0.1)
        sample *= scale[:, None].astype(np.float32)
        left, right = np.ogrid[: tile.stop - tile.start, : len(rows)]
        linked = np.abs(sample[: len(left)] @ sample.T) > linked_r
        linked &= (right - left <= BAND_WIDTH) & (chrom[rows[left]] == chrom[rows[right]])
        return tile.start + np.where(linked, right, left).max(axis=1)

    tiles = split_ranges(len(order), TILE_VARIANTS)
    furthest = np.concatenate(list(map_in_threads(find_furthest_links, tiles, progress, "Finding LD blocks")))
    ends_block = np.maximum.accumulate(furthest) <= np.arange(len(order))
    return LdBlocks(order, np.argsort(order), np.cumsum(ends_block) - ends_block)
