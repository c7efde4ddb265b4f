"""A cohort's genotypes, in one file or in one for each chromosome."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from evidence.errors import InputError
from evidence.io.genotypes.bgen import BgenFile
from evidence.io.genotypes.plink import BedFileset, PgenFileset
from evidence.io.genotypes.quality import QualityFilter, QualityThresholds
from evidence.io.genotypes.variants import (
    MAX_SAMPLES,
    GenotypeBlock,
    GenotypeFile,
    Variants,
    VariantSelector,
    check_variant_count,
)
from evidence.io.genotypes.vcf import VcfFile
from evidence.typing import Bools, Strings

MAX_SAMPLE_ID_LENGTH = 200


class GenotypeReader:
    """`samples` is sorted."""

    def __init__(
        self, paths: list[Path], add_note: Callable[[str], None], thresholds: QualityThresholds | None = None
    ) -> None:
        self._thresholds = thresholds or QualityThresholds()
        self._files = [_open_file(path) for path in paths]
        self._sizes = [path.stat().st_size for path in paths]
        self._add_note = add_note
        self.name = paths[0].name
        self.samples = _sort_sample_ids(self._files[0])
        for file in self._files[1:]:
            if not np.array_equal(_sort_sample_ids(file), self.samples):
                raise InputError(
                    f"{file.path.name} and {self.name} hold different samples. Export every chromosome "
                    "for the same samples, or narrow `genotypes.file` in the cohort's TOML."
                )

    def estimate_variant_count(self) -> int:
        return sum(file.estimate_variant_count() for file in self._files)

    def get_progress(self) -> float:
        return float(np.average([file.progress for file in self._files], weights=self._sizes))

    def iter_blocks(
        self, sample_ids: Strings, keep: Callable[[Variants], Bools] | None
    ) -> Iterator[GenotypeBlock]:
        quality_filter = QualityFilter(self._thresholds)
        selector = VariantSelector(keep, quality_filter.accept_site)
        kept_count = 0
        for file in self._files:
            file.progress = 0.0
        for file in self._files:
            if isinstance(file, BedFileset):
                check_variant_count(file.estimate_variant_count())
            columns = np.argsort(file.samples)[np.searchsorted(self.samples, sample_ids)]
            for block in map(quality_filter.filter_block, file.iter_blocks(columns, selector)):
                if len(block.codes):
                    kept_count += len(block.codes)
                    yield block
            file.progress = 1.0
        if not selector.variant_count:
            raise InputError(f"{self.name} holds no variants. Copy or export it again.")
        if exclusions := quality_filter.format_exclusions():
            if not kept_count:
                raise InputError(
                    f"No variant of {self.name} passes quality control: {exclusions}. Export it again, or "
                    "lower the thresholds under `[genotypes]` in the cohort's TOML."
                )
            self._add_note(f"Variants left out by quality control: {exclusions}.")
        if count := selector.relabelled_count:
            self._add_note(f"Variants that repeat an id, and have their ALT allele added to it: {count:,}.")


def _open_file(path: Path) -> GenotypeFile:
    match path.suffix.lower():
        case ".bed":
            return BedFileset(path)
        case ".pgen":
            return PgenFileset(path)
        case ".bgen":
            return BgenFile(path)
        case ".bcf":
            from evidence.io.genotypes.bcf import BcfFile

            return BcfFile(path)
    return VcfFile(path)


def _sort_sample_ids(file: GenotypeFile) -> Strings:
    name = file.path.name
    if not file.samples:
        raise InputError(f"{name} lists no samples. Export it again with its genotypes.")
    if len(file.samples) > MAX_SAMPLES:
        raise InputError(f"{name} exceeds the limit of {MAX_SAMPLES:,} people. Keep those with proteins.")
    if max(map(len, file.samples)) > MAX_SAMPLE_ID_LENGTH:
        raise InputError(
            f"{name} has a sample id over the limit of {MAX_SAMPLE_ID_LENGTH} characters. Shorten it."
        )
    samples = np.sort(np.array(file.samples, np.str_))
    if np.any(samples[1:] == samples[:-1]):
        raise InputError(f"{name} has duplicate sample ids. Keep one sample per participant.")
    return samples
