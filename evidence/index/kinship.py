"""Estimates relatives with KING-robust (Manichaikul et al. 2010), which population structure cannot inflate.

A random subset of samples is first compared with all the others. That measures the estimator's noise, and
spares a cohort without relatives the comparison of all pairs.
"""

import numpy as np
from scipy.special import ndtri

from evidence.cohort.relatives import format_exclusion_note, select_unrelated
from evidence.errors import InputError
from evidence.index.genotypes import GenotypeMatrix
from evidence.index.pqtl.int8_matmul import multiply_int8
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from evidence.parallel import map_in_threads, split_ranges, split_rows
from evidence.progress import Progress
from evidence.typing import Bools, Floats, Ints

MIN_VARIANTS, MAX_VARIANTS = 400, 4096
MIN_FREQUENCY = 0.1
PROBE_COUNT = 256
"""If 2% of the samples have a relative, one of this many does with probability 0.99."""
FALSE_PAIR_RATE = 1e-3
"""The expected number of unrelated pairs above the threshold, in a whole cohort."""
MAX_THRESHOLD = 0.2
"""Above this, many first-degree pairs (kinship 0.25) would be missed."""
MAX_SAMPLES = 150_000
"""The limit for comparing all pairs."""
TILE_SAMPLES = 1024

NOT_ESTIMABLE_NOTE = (
    "The genotypes have too few independent variants to find relatives, so everyone is taken as unrelated. "
    "If some are related, set `relatives.file`."
)
NO_RELATIVES_NOTE = "No close relatives were found from the genotypes, so everyone is taken as unrelated."


def estimate_relatives(
    genotypes: GenotypeMatrix, eligible: Bools, min_kinship: float, progress: Progress
) -> tuple[Bools, str]:
    """Return a mask of a maximal unrelated set of samples, and a note. Uses only `eligible` variants."""
    sample_count = genotypes.sample_count
    everyone = np.ones(sample_count, bool)
    rows = _select_variants(genotypes, eligible)
    if len(rows) < MIN_VARIANTS:
        return everyone, NOT_ESTIMABLE_NOTE
    estimator = _KinshipEstimator(genotypes, rows)
    tiles = split_ranges(sample_count, TILE_SAMPLES)
    probes = np.random.default_rng(0).permutation(sample_count)[:PROBE_COUNT]
    probe_calls = estimator.read_samples(probes)
    kinship = np.hstack(
        list(map_in_threads(lambda tile: estimator.compute_kinship(probes, probe_calls, tile), tiles))
    )
    kinship[np.arange(len(probes)), probes] = 0
    threshold = max(min_kinship, _compute_noise_threshold(kinship))
    if threshold > max(min_kinship, MAX_THRESHOLD):
        return everyone, NOT_ESTIMABLE_NOTE
    if kinship.max() < threshold:
        return everyone, NO_RELATIVES_NOTE
    if sample_count > MAX_SAMPLES:
        raise InputError(
            f"The cohort has relatives, and exceeds the limit of {MAX_SAMPLES:,} samples for estimating "
            "their kinship. Set `relatives.file` in the cohort's TOML."
        )

    def find_pairs(index: int) -> Ints:
        samples = np.arange(sample_count)[tiles[index]]
        calls = estimator.read_samples(samples)
        pairs = [
            np.argwhere(estimator.compute_kinship(samples, calls, tile) >= threshold)
            + np.array([samples[0], tile.start])
            for tile in tiles[index:]
        ]
        return np.concatenate(pairs)

    pairs = np.concatenate(list(map_in_threads(find_pairs, range(len(tiles)), progress, "Finding relatives")))
    is_kept = select_unrelated(pairs, sample_count)
    return is_kept, format_exclusion_note(is_kept, threshold, "by the genotypes")


def _select_variants(genotypes: GenotypeMatrix, eligible: Bools) -> Ints:
    """Return up to MAX_VARIANTS evenly spaced, common, autosomal variants."""
    is_common = np.minimum(genotypes.frequency, 1 - genotypes.frequency) >= MIN_FREQUENCY
    is_usable = eligible & is_common & ~np.isin(genotypes.variants.chrom, ["X", "Y", "MT"])
    order = genotypes.argsort_by_position()
    rows = order[is_usable[order]]
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), MAX_VARIANTS)).astype(int)]


def _compute_noise_threshold(kinship: Floats) -> float:
    """Return the kinship that FALSE_PAIR_RATE unrelated pairs would reach. `kinship` is (probes, samples).

    Pairs of different ancestry have negative estimates, so the SD is taken from the upper tail alone.
    """
    positive = kinship[kinship > 0]
    if not len(positive):
        return np.inf
    sd = np.quantile(positive, 0.98) / ndtri(0.99)
    pair_count = kinship.shape[1] ** 2 / 2
    return float(-ndtri(FALSE_PAIR_RATE / pair_count) * sd)


class _KinshipEstimator:
    """Holds hard calls (variants, samples) as -1, 0 and 1. A missing call is 0, but no heterozygote."""

    def __init__(self, genotypes: GenotypeMatrix, rows: Ints) -> None:
        sample_count = genotypes.sample_count
        self._calls = np.empty((len(rows), sample_count), np.int8)
        self._homozygote_counts, missing_counts = np.zeros((2, sample_count), np.float32)
        self._sums = np.zeros(sample_count, np.int32)
        for block in split_rows(len(rows), sample_count):
            codes = genotypes.codes[rows[block]]
            is_missing = codes == MISSING_CALL
            is_alt, is_ref = (codes > 3 * DOSAGE_SCALE // 2) & ~is_missing, codes <= DOSAGE_SCALE // 2
            self._calls[block] = is_alt.view(np.int8) - is_ref.view(np.int8)
            self._homozygote_counts += (is_alt | is_ref).sum(axis=0, dtype=np.uint16)
            self._sums += self._calls[block].sum(axis=0, dtype=np.int16)
            missing_counts += is_missing.sum(axis=0, dtype=np.uint16)
        self._heterozygote_counts = len(rows) - self._homozygote_counts - missing_counts

    def read_samples(self, samples: Ints) -> Ints:
        """Return uint8 (samples, variants) allele counts, for `compute_kinship`."""
        return np.ascontiguousarray(self._calls.take(samples, axis=1).T + np.int8(1)).view(np.uint8)

    def compute_kinship(self, samples: Ints, allele_counts: Ints, tile: slice) -> Floats:
        """Return (samples, tile) kinship coefficients, given the `allele_counts` of `samples`."""
        products = multiply_int8(allele_counts, np.ascontiguousarray(self._calls[:, tile])) - self._sums[tile]
        distances = self._homozygote_counts[samples, None] + self._homozygote_counts[tile]
        distances -= 2 * products.astype(np.float32)
        heterozygotes = np.minimum(self._heterozygote_counts[samples, None], self._heterozygote_counts[tile])
        return np.where(heterozygotes > 0, 0.5 - distances / (4 * np.maximum(heterozygotes, 1)), 0)
