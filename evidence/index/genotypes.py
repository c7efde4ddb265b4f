"""Stored genotypes, and their decoding."""

from dataclasses import dataclass

import numpy as np

from evidence.index.storage import DiskMatrix
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL, Variants
from evidence.parallel import split_rows
from evidence.typing import Bools, Floats, Ints

COMMON_FREQUENCY = 0.01
"""Rarer variants correlate by chance too often to say anything about ancestry or LD."""


@dataclass(frozen=True)
class GenotypeMatrix:
    """`codes` is (variants, samples), as in a `GenotypeBlock`; `frequency` is of ALT, among those called."""

    variants: Variants
    frequency: Floats
    codes: DiskMatrix

    def __len__(self) -> int:
        return len(self.frequency)

    @property
    def sample_count(self) -> int:
        return self.codes.width

    @property
    def is_common(self) -> Bools:
        return np.minimum(self.frequency, 1 - self.frequency) >= COMMON_FREQUENCY

    def read_centred(self, rows: Ints | slice) -> Floats:
        return centre_dosages(self.codes[rows], self.frequency[rows])

    def read_subsample(self, rows: Ints, min_samples: int) -> Floats:
        """Return centred dosages of at least `min_samples` evenly spaced samples, or of all if fewer."""
        selected = self.select_subsample(min_samples)
        codes = [self.codes[rows[block], selected] for block in split_rows(len(rows), self.sample_count)]
        return centre_dosages(np.concatenate(codes), self.frequency[rows])

    def select_subsample(self, min_samples: int) -> slice:
        return slice(None, None, max(1, self.sample_count // min_samples))

    def argsort_by_position(self) -> Ints:
        """Rows by chromosome and position, which a file need not follow."""
        return np.lexsort((self.variants.pos, self.variants.chrom))


def centre_dosages(codes: Ints, frequency: Floats) -> Floats:
    """Return mean-centred float32 dosages. A missing call is 0, which imputes the mean."""
    dosage = codes.astype(np.float32)
    dosage -= (2 * DOSAGE_SCALE * frequency[:, None]).astype(np.float32)
    dosage *= np.float32(1 / DOSAGE_SCALE)
    np.copyto(dosage, 0, where=codes == MISSING_CALL)
    return dosage


def compute_alt_frequency(codes: Ints) -> Floats:
    """Return each row's ALT frequency among called samples, or 0 if there are none."""
    missing = np.array([np.count_nonzero(row == MISSING_CALL) for row in codes], np.int64)
    total = codes.sum(axis=1, dtype=np.uint32) - MISSING_CALL * missing
    return total / (2 * DOSAGE_SCALE * np.maximum(codes.shape[1] - missing, 1))
