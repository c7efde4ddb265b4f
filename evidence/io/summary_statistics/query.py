"""Which rows a read selects, and the totals of a whole file."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from evidence.genomics.regions import POSITION_BITS
from evidence.io.summary_statistics.arrow_arrays import encode_text
from evidence.io.summary_statistics.rows import get_absolute_z, get_keys
from evidence.typing import Bools, Ints


def _create_empty_keys() -> Ints:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class RowQuery:
    """Selects the rows that meet any one condition. Key arrays are sorted and hold no 0."""

    selects_all: bool = False
    locus_ranges: tuple[tuple[int, int], ...] = ()
    loci: Ints = field(default_factory=_create_empty_keys)
    grch37_loci: Ints = field(default_factory=_create_empty_keys)
    rsids: Ints = field(default_factory=_create_empty_keys)
    names: frozenset[str] = frozenset()
    """Lower-case ids other than rsIDs. Finding them takes a scan of the whole file."""
    min_z: float | None = None

    def select_rows(self, batch: pa.RecordBatch) -> Bools:
        is_selected = np.full(len(batch), self.selects_all)
        for first_locus, last_locus in self.locus_ranges:
            loci = get_keys(batch, "locus")
            is_selected |= (loci >= first_locus) & (loci <= last_locus)
        for column, keys in (("locus", self.loci), ("grch37_locus", self.grch37_loci), ("rsid", self.rsids)):
            if len(keys):
                values = get_keys(batch, column)
                is_selected |= keys.take(np.searchsorted(keys, values), mode="clip") == values
        if self.names and "variant" in batch.schema.names:
            names, indices = encode_text(batch["variant"])
            is_selected |= np.array([name.lower() in self.names for name in names])[indices]
        if self.min_z is not None:
            is_selected |= get_absolute_z(batch) >= self.min_z
        return is_selected


@dataclass
class FileSummary:
    """For each trait, in order of appearance: the row count, and the lowest and highest locus by chromosome.

    A file with no trait column has the one trait "". Chromosome codes are strings, as JSON keys are.
    """

    row_counts: dict[str, int] = field(default_factory=dict)
    locus_ranges: dict[str, dict[str, list[int]]] = field(default_factory=dict)

    def add_batch(self, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        loci = get_keys(batch, "locus")
        traits, groups = [""], loci >> POSITION_BITS
        if "trait" in batch.schema.names:
            traits, trait_indices = encode_text(batch["trait"])
            groups = groups + (trait_indices.astype(np.int64) << 8)
        order = np.argsort(groups, kind="stable")
        groups, loci = groups[order], loci[order]
        starts = np.flatnonzero(np.diff(groups, prepend=-1))
        counts = np.diff(starts, append=len(groups))
        lows, highs = np.minimum.reduceat(loci, starts), np.maximum.reduceat(loci, starts)
        for group, count, low, high in zip(
            *(values.tolist() for values in (groups[starts], counts, lows, highs)), strict=True
        ):
            trait = traits[group >> 8]
            self.row_counts[trait] = self.row_counts.get(trait, 0) + count
            span = self.locus_ranges.setdefault(trait, {}).setdefault(str(group & 0xFF), [low, high])
            span[:] = min(span[0], low), max(span[1], high)


def merge_keys(arrays: Iterable[Ints]) -> Ints:
    """Return the distinct keys of `arrays`, sorted and without 0."""
    keys = np.sort(np.concatenate([np.zeros(0, np.int64), *arrays]))
    return keys[np.diff(keys, prepend=0) > 0]
