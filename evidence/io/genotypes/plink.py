"""PLINK 1 (BED) and PLINK 2 (PGEN). Both allow random access, so skipped variants are not decoded."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.io.genotypes.dosage_encoding import encode_dosages
from evidence.io.genotypes.variants import (
    DOSAGE_SCALE,
    MAX_SAMPLES,
    GenotypeBlock,
    Site,
    VariantSelector,
    make_corruption_error,
)
from evidence.io.tables.csv_dialect import open_decompressed
from evidence.typing import Ints

BATCH_SITES = 20_000
MAX_LINE_LENGTH = 1 << 24
BIM_COLUMNS = ["CHROM", "ID", "CM", "POS", "ALT", "REF"]
FAM_COLUMNS = ["FID", "IID"]
OPTIONAL_COLUMNS = ("FILTER", "INFO")
BED_MAGIC = b"\x6c\x1b\x01"


class PlinkFileset(ABC):
    """A genotype file with its sample and variant files."""

    def __init__(self, path: Path, sample_suffix: str, *variant_suffixes: str) -> None:
        self.path = path
        self.progress = 0.0
        self._variants_path = self._find_companion(*variant_suffixes)
        rows = _iter_fields(self._find_companion(sample_suffix), FAM_COLUMNS, ["IID"])
        self.samples = [sample for (sample,) in islice(rows, MAX_SAMPLES + 1)]

    def estimate_variant_count(self) -> int:
        return self._record_count

    def iter_blocks(self, columns: Ints, selector: VariantSelector) -> Iterator[GenotypeBlock]:
        sites, start = self._iter_sites(), 0
        while batch := list(islice(sites, BATCH_SITES)):
            if start + len(batch) > self._record_count:
                break
            for selected in selector.select_variants(batch).split_blocks(len(self.samples)):
                self.progress = float(start + selected.site[-1]) / self._record_count
                try:
                    codes = self._read_codes(start + selected.site, selected.allele)
                except RuntimeError, ValueError:
                    raise make_corruption_error(self.path) from None
                yield GenotypeBlock(selected.variants, codes.take(columns, axis=1, mode="wrap"))
            start += len(batch)
            self.progress = start / self._record_count
        if batch or start != self._record_count:
            raise self._make_mismatch_error()

    @cached_property
    @abstractmethod
    def _record_count(self) -> int:
        """The number of records in the genotype file."""

    @abstractmethod
    def _read_codes(self, records: Ints, alleles: Ints) -> Ints:
        """Codes (records, samples)."""

    def _iter_sites(self) -> Iterator[Site]:
        requested = ["CHROM", "POS", "ID", "REF", "ALT", *OPTIONAL_COLUMNS]
        for chrom, pos, label, ref, alt, filters, info in _iter_fields(
            self._variants_path, BIM_COLUMNS, requested
        ):
            if not pos.isdecimal() or len(pos) > 12:
                raise make_corruption_error(self._variants_path, "a position is not a whole number")
            yield Site(chrom, int(pos), label, ref, alt.split(","), filters, info)

    def _find_companion(self, *suffixes: str) -> Path:
        for path in map(self.path.with_suffix, suffixes):
            if path.is_file():
                return path
        raise InputError(f"{self.path.name} needs {self.path.stem}{suffixes[0]} beside it. Copy that too.")

    def _make_mismatch_error(self) -> InputError:
        return make_corruption_error(
            self.path, "it does not match the lists of samples and variants beside it"
        )


class BedFileset(PlinkFileset):
    """The first allele of the .bim is counted, which is where plink2 writes ALT."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, ".fam", ".bim")
        with path.open("rb") as file:
            if file.read(len(BED_MAGIC)) != BED_MAGIC:
                raise InputError(f"{path.name} is not a PLINK BED file. Write it with `plink2 --make-bed`.")

    @cached_property
    def _record_count(self) -> int:
        count, remainder = divmod(self.path.stat().st_size - len(BED_MAGIC), (len(self.samples) + 3) // 4)
        if remainder:
            raise self._make_mismatch_error()
        return count

    def _read_codes(self, records: Ints, alleles: Ints) -> Ints:
        from bed_reader import open_bed

        if alleles.max() > 1:
            raise make_corruption_error(self._variants_path, "a variant has more than two alleles")
        with open_bed(
            self.path, iid_count=len(self.samples), sid_count=self._record_count, num_threads=1
        ) as bed:
            counts = bed.read(np.s_[:, records], dtype="int8", order="F").T
        return counts.view(np.uint8) * np.uint8(DOSAGE_SCALE)  # missing (-127) wraps to MISSING_CALL


class PgenFileset(PlinkFileset):
    def __init__(self, path: Path) -> None:
        super().__init__(path, ".psam", ".pvar", ".pvar.zst")

    @cached_property
    def _record_count(self) -> int:
        return len(self._allele_counts)

    @cached_property
    def _allele_counts(self) -> Ints:
        alts = _iter_fields(self._variants_path, BIM_COLUMNS, ["ALT"])
        return np.fromiter((2 + alt.count(",") for (alt,) in alts), np.int32)

    @cached_property
    def _reader(self) -> Any:
        try:
            from pgenlib import PgenReader
        except ImportError:
            raise InputError("Reading PGEN needs pgenlib. Install it with `pip install pgenlib`.") from None
        offsets = np.append(0, np.cumsum(self._allele_counts)).astype(np.uintp)
        try:
            return PgenReader(
                bytes(self.path), len(self.samples), self._record_count, allele_idx_offsets=offsets
            )
        except RuntimeError:
            raise self._make_mismatch_error() from None

    def _read_codes(self, records: Ints, alleles: Ints) -> Ints:
        codes = np.empty((len(records), len(self.samples)), np.uint8)
        dosages = np.empty(len(self.samples), np.float32)
        for row, (record, allele) in enumerate(zip(records.tolist(), alleles.tolist(), strict=True)):
            self._reader.read_dosages(record, dosages, allele)
            dosages[dosages < 0] = np.nan
            codes[row] = encode_dosages(dosages)
        return codes


def _iter_fields(path: Path, default_columns: list[str], requested: list[str]) -> Iterator[list[str]]:
    """Yield the `requested` fields of each line. The header is optional and starts with `#`."""

    def locate_columns(header: list[str]) -> list[int | None]:
        return [
            None if name in OPTIONAL_COLUMNS and name not in header else header.index(name)
            for name in requested
        ]

    positions = locate_columns(default_columns)
    try:
        with io.TextIOWrapper(io.BufferedReader(open_decompressed(path)), encoding="utf-8-sig") as text:
            while line := text.readline(MAX_LINE_LENGTH):
                fields = line.split()
                if line.startswith(("#CHROM", "#FID", "#IID")):
                    positions = locate_columns(line[1:].split())
                elif fields and not line.startswith("#"):
                    yield ["." if index is None else fields[index] for index in positions]
    except IndexError, ValueError, OSError:
        required = ", ".join(name for name in requested if name not in OPTIONAL_COLUMNS)
        raise make_corruption_error(path, f"its lines do not all give {required}") from None
