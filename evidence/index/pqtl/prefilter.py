"""An int8 prefilter that selects the variant-molecule pairs worth an exact fit.

A pair is significant if its cross-product is large relative to the variant's complete-case sum of squares.
The prefilter bounds the first from above and the second from below, so its errors are false positives.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from evidence.index.model import PairEffects
from evidence.index.pqtl.int8_matmul import multiply_int8
from evidence.index.pqtl.moments import MIN_SUM_SQUARES, Moments
from evidence.index.pqtl.ols import AssociationTester
from evidence.index.pqtl.residuals import Residuals
from evidence.index.storage import index_record
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from evidence.parallel import map_in_threads, split_ranges, split_rows
from evidence.progress import Progress
from evidence.typing import Floats, Ints

LEVELS = 126
"""Residuals are quantised to integers within LEVELS + 1 of 0."""

MARGIN_SDS = 6
"""Exceeded by chance once in a billion pairs."""

T_SCALE, T_MARGIN = 0.97, 0.1
"""These lower the critical t, to cover 7-bit dosages and refitting the design."""

INFORMATIVE_MISSINGNESS = 0.5
"""The fraction of expected variance assumed to remain, since missingness may depend on genotype."""

PANEL_BYTES, PANEL_MOLECULES = 1 << 31, 4096
BATCH_VARIANTS = 8192
"""With the panel size, this bounds the pairs in memory at any threshold."""

TILE_VARIANTS, TILE_SAMPLES = 512, 16384


@dataclass(frozen=True)
class QuantisedPanel:
    """Consecutive molecules as int8 (samples, molecules) `levels`, with their `sums` and `step` sizes."""

    molecules: slice
    levels: Ints
    sums: Floats
    step: Floats


def iter_significant_pairs(
    tester: AssociationTester, rows: Ints, p_threshold: float, progress: Progress, stage: str
) -> Iterator[PairEffects]:
    """Yield exact estimates for the pairs of any molecule and variant in `rows` with p <= `p_threshold`."""
    table = tester.residuals
    t = np.maximum(T_SCALE * tester.compute_critical_t(p_threshold) - T_MARGIN, 0)
    threshold = np.sqrt(table.squares * t**2 / (t**2 + table.df - 1))
    panels = split_ranges(len(table), min(PANEL_MOLECULES, PANEL_BYTES // table.matrix.width))
    done, pair_count = 0, len(rows) * len(table)
    for molecules in panels:
        panel = _quantise_residuals(table, molecules)
        find_candidates = partial(_find_candidates, tester, panel, threshold[molecules])
        for batch in split_ranges(len(rows), BATCH_VARIANTS):
            blocks = [rows[batch][block] for block in split_ranges(len(rows[batch]), TILE_VARIANTS)]
            candidate_blocks = []
            for block, candidates in zip(blocks, map_in_threads(find_candidates, blocks), strict=True):
                candidate_blocks.append(candidates)
                done += len(block) * len(panel.step)
                progress(stage, done / pair_count)
            molecule, variant = np.concatenate(candidate_blocks, axis=1)
            pairs = tester.estimate_pairs(molecule, variant)
            yield index_record(pairs, tester.compute_p_values(pairs) <= p_threshold)
        del panel, find_candidates  # or two panels would be in memory while the next is made


def _quantise_residuals(table: Residuals, molecules: slice) -> QuantisedPanel:
    """Use stochastic rounding, which is unbiased even when an outlier makes the step coarse."""
    count, sample_count = molecules.stop - molecules.start, table.matrix.width
    levels, sums, step = np.empty((sample_count, count), np.int8), np.empty(count), np.empty(count)
    dither = np.random.default_rng(0).random(sample_count, np.float32)

    def quantise_block(block: slice) -> None:
        residuals = table.matrix[molecules][block]
        rounded = np.empty(residuals.shape, np.int8)
        for index, row in enumerate(residuals):
            size = (max(row.max(), -row.min()) or 1) / LEVELS
            quantised = np.floor(row * np.float32(1 / size) + dither)
            rounded[index], sums[block][index], step[block][index] = quantised, quantised.sum(), size
        for tile in split_ranges(sample_count, 512):  # a transpose in pieces stays in cache
            levels[tile, block] = rounded[:, tile].T

    list(map_in_threads(quantise_block, split_rows(count, sample_count)))
    return QuantisedPanel(molecules, levels, sums, step)


def _find_candidates(tester: AssociationTester, panel: QuantisedPanel, threshold: Floats, rows: Ints) -> Ints:
    """Return (2, pairs) molecules and variants. `threshold` is the cross-product at unit sum of squares."""
    moments, table = index_record(tester.moments, rows), tester.residuals
    rounding = np.outer(np.sqrt(moments.squares), MARGIN_SDS * panel.step / 2)
    upper_bound = np.abs(_approximate_products(tester, panel, rows)) + rounding
    lower_bound = _bound_sum_squares(moments, table, panel.molecules)
    passes = upper_bound >= threshold * np.sqrt(lower_bound)
    passes &= moments.testable[:, None] & (table.squares[panel.molecules] > 0)
    variant, molecule = np.nonzero(passes)
    return np.array([molecule + panel.molecules.start, rows[variant]])


def _approximate_products(tester: AssociationTester, panel: QuantisedPanel, rows: Ints) -> Floats:
    genotypes = tester.genotypes
    mean = DOSAGE_SCALE * genotypes.frequency[rows, None]  # in the half-codes that are multiplied
    filler = np.rint(mean).astype(np.uint8)
    stored = genotypes.codes[:]
    cross = -mean * panel.sums
    for samples in split_ranges(genotypes.sample_count, TILE_SAMPLES):
        codes = stored[rows, samples]
        missing = codes == MISSING_CALL
        codes //= 2
        np.copyto(codes, filler, where=missing)
        cross += multiply_int8(codes, panel.levels[samples])
    return cross * (panel.step * 2 / DOSAGE_SCALE)


def _bound_sum_squares(moments: Moments, table: Residuals, molecules: slice) -> Floats:
    """Return a (variants, molecules) lower bound on the complete-case residual sum of squares.

    It is the larger of two. Cauchy-Schwarz holds for any missingness, and is tight when little is missing.
    Otherwise the design predicts missingness (a centre or ancestry was not assayed), and the expected
    variance is discounted for chance and for informative missingness.
    """
    sample_count, n = table.matrix.width, table.n[molecules]
    presence = table.presence[molecules].T.astype(np.float32)
    squares, root_fourths = moments.squares[:, None], np.sqrt(moments.fourths)[:, None]
    worst_case = squares - root_fourths * np.sqrt(sample_count - n)
    expected = moments.squares_projection @ presence - (moments.projection @ presence) ** 2 / n
    probable = expected - root_fourths * (MARGIN_SDS * np.sqrt(n * (sample_count - n)) / sample_count)
    bound = np.maximum(worst_case, INFORMATIVE_MISSINGNESS * probable)
    return np.maximum(bound * moments.residual_fraction[:, None], MIN_SUM_SQUARES)
