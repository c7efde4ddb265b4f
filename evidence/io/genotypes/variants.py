"""Variant types, unique labels and variant selection."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from evidence.errors import InputError
from evidence.io.genotypes.contigs import normalise_contig
from evidence.typing import Bools, Ints, Strings

MAX_SAMPLES = 2_000_000
MAX_VARIANTS = 100_000_000
BLOCK_CALLS = 1 << 23
"""Amortises Python overhead, and bounds a block to a few megabytes."""
MAX_NAME_LENGTH = 60
"""Ids and alleles are truncated, since one long insertion would widen the whole string array."""
MISSING_CALL = 255
DOSAGE_SCALE = 127
"""One byte per dosage, in units of 1/127: hard calls are exact, others are within 0.004."""


@dataclass(frozen=True)
class Variants:
    """Labels are distinct. `alt` is the counted allele."""

    label: Strings
    chrom: Strings
    pos: Ints
    ref: Strings
    alt: Strings


@dataclass(frozen=True)
class GenotypeBlock:
    """`codes` is uint8 (variants, samples): dosage x DOSAGE_SCALE, or MISSING_CALL."""

    variants: Variants
    codes: Ints


class Site(NamedTuple):
    """One record of a file. It becomes a variant for each of its `alts`."""

    chrom: str
    pos: int
    id: str
    ref: str
    alts: Sequence[str]
    filter: str = "."
    info: str = "."


@dataclass(frozen=True)
class SelectedVariants:
    """Variants to decode. `site` indexes the batch, and `allele` is 1 for the first ALT."""

    variants: Variants
    site: Ints
    allele: Ints

    def split_blocks(self, sample_count: int) -> Iterator[SelectedVariants]:
        size = max(1, BLOCK_CALLS // sample_count)
        for start in range(0, len(self.site), size):
            part = slice(start, start + size)
            yield SelectedVariants(subset_variants(self.variants, part), self.site[part], self.allele[part])


class GenotypeFile(Protocol):
    path: Path
    samples: list[str]
    progress: float

    def estimate_variant_count(self) -> int: ...

    def iter_blocks(self, columns: Ints, selector: VariantSelector) -> Iterator[GenotypeBlock]:
        """Yield the selected variants for the samples at `columns`."""


class VariantSelector:
    """Labels the variants of one pass and applies `keep`, then `accept_site`. Labels depend on neither."""

    def __init__(
        self,
        keep: Callable[[Variants], Bools] | None,
        accept_site: Callable[[Site, int], bool] = lambda site, allele: True,
    ) -> None:
        self.variant_count = 0
        self.relabelled_count = 0
        self._keep = keep
        self._accept_site = accept_site
        # Hashes of the labels so far: eight bytes a variant, once moved to the sorted array.
        self._recent_hashes: set[int] = set()
        self._sorted_hashes = np.zeros(1, np.int64)

    def select_variants(self, sites: Sequence[Site]) -> SelectedVariants:
        pairs = [
            (index, allele) for index, site in enumerate(sites) for allele in range(1, len(site.alts) + 1)
        ]
        self.variant_count += len(pairs)
        check_variant_count(self.variant_count)
        rows = [sites[index] for index, _ in pairs]
        normalised = {name: normalise_contig(name[:MAX_NAME_LENGTH]) for name in {row.chrom for row in rows}}
        chrom = [normalised[row.chrom] for row in rows]
        ref = [row.ref[:MAX_NAME_LENGTH].upper() for row in rows]
        alt = [sites[index].alts[allele - 1][:MAX_NAME_LENGTH].upper() for index, allele in pairs]
        ids = [
            row.id[:MAX_NAME_LENGTH]
            if row.id not in (".", "")
            else f"{chrom[index]}:{row.pos}:{ref[index]}:{alt[index]}"
            for index, row in enumerate(rows)
        ]
        variants = Variants(
            label=np.array(self._deduplicate_labels(ids, alt), np.str_),
            chrom=np.array(chrom, np.str_),
            pos=np.array([row.pos for row in rows], np.int64),
            ref=np.array(ref, np.str_),
            alt=np.array(alt, np.str_),
        )
        kept = np.array(self._keep(variants), bool) if self._keep and pairs else np.ones(len(pairs), bool)
        for row in np.flatnonzero(kept).tolist():
            kept[row] = self._accept_site(rows[row], pairs[row][1])
        site, allele = np.array(pairs, np.intp).reshape(-1, 2)[kept].T
        return SelectedVariants(subset_variants(variants, kept), site, allele)

    def _deduplicate_labels(self, ids: list[str], alts: list[str]) -> list[str]:
        """Suffix a repeated id with its ALT allele and, if still repeated, a counter."""
        labels = []
        for label, alt, is_repeated in zip(ids, alts, self._is_in_sorted_hashes(ids), strict=True):
            if is_repeated or hash(label) in self._recent_hashes:
                self.relabelled_count += 1
                label = f"{label}:{alt}"
                if hash(label) in self._recent_hashes or self._is_in_sorted_hashes([label])[0]:
                    label = f"{label}#{self.relabelled_count}"
            self._recent_hashes.add(hash(label))
            labels.append(label)
        if len(self._recent_hashes) > max(200_000, len(self._sorted_hashes) // 16):
            recent = np.sort(np.fromiter(self._recent_hashes, np.int64))
            self._sorted_hashes = np.insert(
                self._sorted_hashes, np.searchsorted(self._sorted_hashes, recent), recent
            )
            self._recent_hashes.clear()
        return labels

    def _is_in_sorted_hashes(self, labels: list[str]) -> list[bool]:
        hashes = np.fromiter(map(hash, labels), np.int64)
        return (
            self._sorted_hashes.take(np.searchsorted(self._sorted_hashes, hashes), mode="clip") == hashes
        ).tolist()


def check_variant_count(variant_count: int) -> None:
    if variant_count > MAX_VARIANTS:
        raise InputError(f"The genotypes exceed the limit of {MAX_VARIANTS:,} variants. Drop the rare ones.")


def make_corruption_error(path: Path, detail: str = "") -> InputError:
    return InputError(
        f"{path.name} is truncated or corrupt{detail and ': '}{detail}. Copy or export it again."
    )


def subset_variants(variants: Variants, indexer: slice | Bools) -> Variants:
    return Variants(**{field: values[indexer] for field, values in vars(variants).items()})
