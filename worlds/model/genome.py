"""Genotypes in LD blocks, with ancestry strata.

Each block has a haplotype pool per stratum, from which each sample draws two. Only pools and indices are
stored, at a sixteenth of the size of the genotype matrix.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import compute_correlation, standardise_values
from worlds.random_streams import RandomStreams

POOL_SIZE = 2_048  # haplotypes per stratum: enough for a block's variants to be linearly independent
MIN_BLOCKS = 24  # one per planted protein, plus a margin
MIN_COMMON_MAF = 0.05  # for a variant with an effect


@dataclass(frozen=True)
class Genome:
    block: np.ndarray
    """(variants,), ascending."""
    pools: np.ndarray
    """(variants, strata x POOL_SIZE) of ALT alleles, 0 or 1."""
    haplotype_indices: np.ndarray
    """(blocks, 2, samples): the columns of `pools` that each sample carries."""
    names: np.ndarray

    @property
    def block_count(self) -> int:
        return len(self.haplotype_indices)

    def get_block_variants(self, block: int) -> range:
        return range(*np.searchsorted(self.block, [block, block + 1]))

    def get_common_variants(self, block: int) -> np.ndarray:
        """The block's common variants, or its commonest if it has none."""
        members = np.array(self.get_block_variants(block))
        minor = self._minor_frequency[members]
        return members[minor >= min(MIN_COMMON_MAF, minor.max())]

    def compute_linkage(self, first: int, second: int) -> float:
        """The correlation between two variants of one block, over its pools."""
        return compute_correlation(self.pools[first], self.pools[second])

    def standardise_dosage(self, variant: int) -> np.ndarray:
        """Return the standardised ALT allele count: float32, (samples,)."""
        first, second = self.pools[variant].take(self.haplotype_indices[self.block[variant]])
        return standardise_values((first + second).astype(np.float32))

    @cached_property
    def _minor_frequency(self) -> np.ndarray:
        frequency = self.pools.mean(axis=1)
        return np.minimum(frequency, 1 - frequency)


def draw_genome(variants: int, stratum: np.ndarray, streams: RandomStreams) -> Genome:
    rng = streams("genome")
    blocks = max(MIN_BLOCKS, variants // parameter_ranges.BLOCK_VARIANTS.draw_integer(rng))
    sizes = 2 + rng.multinomial(variants - 2 * blocks, rng.dirichlet([4] * blocks))
    fst, ld_break = parameter_ranges.FST.draw(rng), parameter_ranges.LD_BREAK.draw(rng)
    strata = int(stratum.max()) + 1
    pools = [
        _draw_haplotype_pool(streams("pool", b), size, strata, fst, ld_break)
        for b, size in enumerate(sizes.tolist())
    ]
    haplotype_indices = streams("haplotypes").integers(
        POOL_SIZE, size=(blocks, 2, len(stratum)), dtype=np.uint16
    )
    haplotype_indices += (stratum * POOL_SIZE).astype(np.uint16)
    numbers = 1_000 + streams("variant names").choice(90_000_000, variants, replace=False)
    return Genome(
        block=np.repeat(np.arange(blocks), sizes),
        pools=np.concatenate(pools),
        haplotype_indices=haplotype_indices,
        names=np.array([f"rs{number}" for number in numbers]),
    )


def _draw_haplotype_pool(
    rng: np.random.Generator, size: int, strata: int, fst: float, ld_break: float
) -> np.ndarray:
    """Draw one block's haplotypes: (size, strata x POOL_SIZE).

    A haplotype has a uniform variate, redrawn at each breakpoint, and carries the minor allele where it is
    below the allele frequency. Adjacent variants often share a frequency, which lets r2 approach 1.
    """
    minor = parameter_ranges.MINOR_FREQUENCY.draw_array(rng, size)
    concentration = (1 - fst) / fst  # Balding and Nichols
    by_stratum = rng.beta(
        minor[:, None] * concentration, (1 - minor[:, None]) * concentration, (size, strata)
    )
    by_stratum = by_stratum[_forward_fill_indices(rng.random(size) < 0.35)].clip(0.01, 0.99)
    numbers = rng.random((size, strata * POOL_SIZE), dtype=np.float32)
    breaks = rng.random(numbers.shape, dtype=np.float32) < ld_break * rng.uniform(0.4, 1.6, (size, 1))
    numbers = np.take_along_axis(numbers, _forward_fill_indices(breaks), axis=0)
    carries_minor = numbers < np.repeat(by_stratum, POOL_SIZE, axis=1)
    alt_is_major = rng.random((size, 1)) < 0.25
    return (carries_minor ^ alt_is_major).astype(np.uint8)


def _forward_fill_indices(is_breakpoint: np.ndarray) -> np.ndarray:
    """Return, per row, the index of the last breakpoint at or before it, or 0."""
    return np.maximum.accumulate((is_breakpoint.T * np.arange(len(is_breakpoint))).T, axis=0)
