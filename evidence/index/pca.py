"""Ancestry principal components.

A component that followed one LD block would adjust away that block's instruments. So variants are pruned
first, and a component is kept only if distant variants support it.
"""

import numpy as np

from evidence.index.genotypes import GenotypeMatrix
from evidence.parallel import map_in_threads, split_rows
from evidence.typing import Bools, Floats, Ints

MAX_COMPONENTS = 10
SUBSAMPLE_SIZE = 8000
MIN_CANDIDATES, MAX_CANDIDATES = 2048, 8192
"""Between these, every fourth common variant is a candidate; its neighbours would mostly be pruned."""

PRUNE_R2 = 0.1
NEAR_VARIANTS = 64
NEAR_BASES = 1_000_000
"""Variants on one chromosome may be in LD if they are within either distance."""

NOISE_MARGIN = 1.3
"""The minimum ratio to the largest noise eigenvalue (Marchenko-Pastur)."""

MIN_REGIONS = 8
"""With fewer regions, the absence of a component is no evidence of a homogeneous cohort."""

MIN_EFFECTIVE_VARIANTS = 8
ITERATIONS = 24


def compute_ancestry_pcs(genotypes: GenotypeMatrix, eligible: Bools) -> Floats:
    """(samples, components) scores with unit variance; no columns in a cohort without structure.

    Loadings come from a sample of samples, and from variants that are `eligible`.
    """
    order = genotypes.argsort_by_position()
    usable = np.flatnonzero((eligible & genotypes.is_common)[order])
    count = min(len(usable), int(np.clip(len(usable) // 4, MIN_CANDIDATES, MAX_CANDIDATES)))
    if count < MIN_EFFECTIVE_VARIANTS:
        return np.empty((genotypes.sample_count, 0))
    rank = usable[np.linspace(0, len(usable) - 1, count).astype(int)]
    rows = order[rank]

    sample = genotypes.read_subsample(rows, SUBSAMPLE_SIZE)
    sample -= sample.mean(axis=1, keepdims=True)
    norm = np.sqrt(np.vecdot(sample, sample))
    scale = (norm > 0.1) / np.maximum(norm, 0.1)
    sample *= scale[:, None]
    correlation = sample @ sample.T

    chrom = np.unique(genotypes.variants.chrom[rows], return_inverse=True)[1]
    offset = (rank + chrom * (NEAR_VARIANTS + 1)).astype(np.int32)
    near = np.abs(offset[:, None] - offset) <= NEAR_VARIANTS
    position = genotypes.variants.pos[rows] + chrom * (genotypes.variants.pos.max() + NEAR_BASES + 1)
    first, last = position.searchsorted([position - NEAR_BASES, position + NEAR_BASES + 1])
    near |= (first[:, None] <= np.arange(count)) & (np.arange(count) < last[:, None])
    kept = _prune_variants(correlation, near)
    loadings = _compute_loadings(correlation[np.ix_(kept, kept)], near[np.ix_(kept, kept)], sample.shape[1])
    return _project_samples(genotypes, rows[kept], loadings * scale[kept, None])


def count_regions(genotypes: GenotypeMatrix) -> int:
    """Return the number of NEAR_BASES-wide bins that hold a variant."""
    chrom = np.unique(genotypes.variants.chrom, return_inverse=True)[1]
    return np.unique([chrom, genotypes.variants.pos // NEAR_BASES], axis=1).shape[1]


def _prune_variants(correlation: Floats, near: Bools) -> Ints:
    """Far variants are pruned only at an r^2 that ancestry alone does not reach, as in a long inversion."""
    is_kept = correlation.diagonal() > 0
    for index in range(len(is_kept)):
        if is_kept[index]:
            later = slice(index + 1, None)
            max_r2 = np.where(near[index, later], PRUNE_R2, 3 * PRUNE_R2)
            is_kept[later] &= correlation[index, later] ** 2 < max_r2
    return np.flatnonzero(is_kept)


def _compute_loadings(correlation: Floats, near: Bools, sample_count: int) -> Floats:
    """Return (variants, components) top eigenvectors explained by correlations of distant variants."""
    vectors = _compute_top_eigenvectors(correlation)
    distant = np.sum(vectors * (np.where(near, 0, correlation) @ vectors), axis=0)
    noise = (1 + np.sqrt(len(correlation) / sample_count)) ** 2 - 1
    effective_count = 1 / np.sum(vectors**4, axis=0)
    is_ancestral = (distant > NOISE_MARGIN * noise) & (effective_count >= MIN_EFFECTIVE_VARIANTS)
    return vectors[:, is_ancestral][:, :MAX_COMPONENTS]


def _compute_top_eigenvectors(matrix: Floats) -> Floats:
    """Subspace iteration: it converges quickly on well-separated eigenvalues, the only ones used."""
    vectors = np.random.default_rng(0).standard_normal((len(matrix), 2 * MAX_COMPONENTS), np.float32)
    for _ in range(ITERATIONS):
        vectors = np.linalg.qr(matrix @ vectors).Q
    return vectors @ np.linalg.eigh(vectors.T @ matrix @ vectors).eigenvectors[:, ::-1]


def _project_samples(genotypes: GenotypeMatrix, rows: Ints, weights: Floats) -> Floats:
    scores = np.zeros((weights.shape[1], genotypes.sample_count))
    blocks = split_rows(len(rows), genotypes.sample_count) if weights.size else []
    for part in map_in_threads(lambda block: weights[block].T @ genotypes.read_centred(rows[block]), blocks):
        scores += part
    return (scores / scores.std(axis=1, keepdims=True)).T
