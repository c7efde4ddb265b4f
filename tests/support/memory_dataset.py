"""A dataset held in arrays, and simulated genotypes to put in it."""

from dataclasses import dataclass, field

import numpy as np

from evidence.cohort.protocols import Covariates
from evidence.index.storage import index_record
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL, GenotypeBlock, Variants

BLOCK_SIZE = 100
SPACING = 10_000


class MemoryAssays:
    def __init__(self, columns):
        self.names = list(columns)
        self._values = np.array(list(columns.values()), np.float32)

    def read_block(self, start, stop):
        return self._values[start:stop].copy()


@dataclass
class MemoryDataset:
    """The part of `CohortDataset` that an index reads. `dosage` is (variants, samples), NaN where missing.

    Variant i is labelled `v{i}`, and lies on chromosome 1 at (i + 1) x SPACING unless `pos` is given.
    """

    dosage: np.ndarray
    proteins: dict
    covariate_columns: dict = field(default_factory=dict)
    centre: np.ndarray | None = None
    metabolites: dict | None = None
    transcripts: dict | None = None
    annotation: dict = field(default_factory=dict)
    pos: np.ndarray | None = None
    notes: list = field(default_factory=list)

    @property
    def sample_ids(self):
        return np.array([f"P{sample_index:07}" for sample_index in range(self.dosage.shape[1])])

    def iter_genotypes(self, keep=None):
        count = len(self.dosage)
        variants = Variants(
            label=np.array([f"v{row}" for row in range(count)]),
            chrom=np.full(count, "1"),
            pos=SPACING * np.arange(1, count + 1) if self.pos is None else self.pos,
            ref=np.full(count, "A"),
            alt=np.full(count, "G"),
        )
        for start in range(0, count, BLOCK_SIZE):
            rows = np.arange(start, min(start + BLOCK_SIZE, count))
            if keep is not None:
                rows = rows[keep(index_record(variants, rows))]
            codes = np.nan_to_num(np.rint(self.dosage[rows] * DOSAGE_SCALE), nan=MISSING_CALL)
            yield GenotypeBlock(index_record(variants, rows), codes.astype(np.uint8))

    def get_genotype_progress(self):
        return 0.5

    def estimate_variant_count(self):
        return len(self.dosage)

    def read_covariates(self):
        sample_count = self.dosage.shape[1]
        matrix = np.array(list(self.covariate_columns.values()), float).reshape(-1, sample_count).T
        centre = np.zeros(sample_count, int) if self.centre is None else self.centre
        return Covariates(list(self.covariate_columns), matrix, centre)

    def open_assays(self, kind):
        columns = {"protein": self.proteins, "metabolite": self.metabolites, "transcript": self.transcripts}
        return None if columns[kind] is None else MemoryAssays(columns[kind])

    def read_genes(self):
        return self.annotation

    def read_targetability(self):
        return {}


def simulate_dosages(rng, sample_count, blocks, size, *, group=None, drift=0.0, copying=0.85):
    """(blocks x size, samples) hard calls. In a block, an allele copies the one before it with that chance.

    Allele frequencies differ between the values of `group`, with an SD of `drift`.
    """
    group = np.zeros(sample_count, int) if group is None else group
    dosage = np.empty((blocks * size, sample_count))
    for row in range(len(dosage)):
        fresh = rng.random((2, sample_count))
        if row % size == 0:
            draw, base = fresh, rng.uniform(0.2, 0.8)
        draw = np.where(rng.random((2, sample_count)) < copying, draw, fresh)
        frequency = base + drift * rng.standard_normal(group.max() + 1)
        dosage[row] = (draw < frequency[group]).sum(axis=0)
    return dosage


def fit_least_squares(y, design, *variants):
    """Complete-case (beta, se, n, df) of the variants fitted jointly, with missing calls set to the mean."""
    filled = [np.where(np.isnan(dosage), np.nanmean(dosage), dosage) for dosage in variants]
    is_observed = ~np.isnan(y)
    x = np.column_stack([design, *filled])[is_observed]
    inverse = np.linalg.pinv(x, rcond=1e-10)
    beta = inverse @ y[is_observed]
    df = is_observed.sum() - round(np.trace(inverse @ x))
    se = np.sqrt(np.sum((y[is_observed] - x @ beta) ** 2) / df * np.sum(inverse**2, axis=1))
    return beta[-len(variants) :], se[-len(variants) :], is_observed.sum(), df
