"""BGEN, through the `bgen` library. The first allele is REF, as in UK Biobank."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from evidence.errors import InputError
from evidence.io.genotypes.dosage_encoding import MalformedCallError, convert_probabilities, encode_dosages
from evidence.io.genotypes.variants import (
    MAX_SAMPLES,
    GenotypeBlock,
    Site,
    VariantSelector,
    make_corruption_error,
)
from evidence.typing import Floats, Ints

BATCH_RECORDS = 4096


class BgenFile:
    """Sample ids come from the .sample file of the same name or, without one, from the BGEN header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = 0.0
        sample_path = path.with_suffix(".sample")
        with self._open_reader() as reader:
            header = reader.header
            self._record_count: int = header.nvariants
            if header.nsamples > MAX_SAMPLES:
                raise InputError(f"{path.name} exceeds the limit of {MAX_SAMPLES:,} people.")
            if not sample_path.is_file() and not header.has_sample_ids:
                raise InputError(f"{path.name} needs {sample_path.name} beside it. Copy that too.")
            self.samples = _read_sample_ids(sample_path) if sample_path.is_file() else list(reader.samples)
        if len(self.samples) != header.nsamples:
            raise InputError(
                f"{sample_path.name} lists {len(self.samples):,} samples, and {path.name} has "
                f"{header.nsamples:,}. Use the .sample file that was written with it."
            )

    def estimate_variant_count(self) -> int:
        return self._record_count

    def iter_blocks(self, columns: Ints, selector: VariantSelector) -> Iterator[GenotypeBlock]:
        read_count = 0
        with self._open_reader() as reader:
            while records := list(islice(reader, BATCH_RECORDS)):
                sites = [_make_site(record) for record in records]
                for selected in selector.select_variants(sites).split_blocks(len(self.samples)):
                    codes = np.empty((len(selected.site), len(columns)), np.uint8)
                    for site in np.unique(selected.site).tolist():
                        rows = selected.site == site
                        dosages = _read_dosages(records[site])[columns]
                        codes[rows] = encode_dosages(dosages.T[selected.allele[rows] - 1])
                    # A decoded record holds its decompressed probabilities until it is released.
                    records[: selected.site[-1]] = [None] * int(selected.site[-1])
                    self.progress = float(read_count + selected.site[-1]) / self._record_count
                    yield GenotypeBlock(selected.variants, codes)
                read_count += len(sites)

    @contextmanager
    def _open_reader(self) -> Iterator[Any]:
        try:
            from bgen import BgenReader
        except ImportError:
            raise InputError("Reading BGEN needs bgen. Install it with `pip install bgen`.") from None
        try:
            with BgenReader(self.path) as reader:
                yield reader
        except MalformedCallError as error:
            raise make_corruption_error(self.path, str(error)) from None
        except ValueError, RuntimeError, IndexError, MemoryError:
            raise make_corruption_error(self.path) from None


def _make_site(record: Any) -> Site:
    ref, *alts = record.alleles
    label = record.varid if record.rsid in ("", ".") else record.rsid
    return Site(record.chrom, record.pos, label, ref, alts)


def _read_dosages(record: Any) -> Floats:
    """Return (samples, alts) diploid dosages. A haploid call counts twice, and a polyploid one is NaN."""
    ploidy, allele_count = record.ploidy, len(record.alleles)
    if allele_count == 2 and np.all(ploidy == 2):
        return record.alt_dosage[:, None]
    probabilities = record.probabilities
    if record.is_phased:
        haplotypes = probabilities.reshape(len(ploidy), -1, allele_count)[:, :2, 1:]
        second = haplotypes[:, -1]
        dosages = haplotypes[:, 0] + np.where(ploidy[:, None] == 1, haplotypes[:, 0], second)
    else:
        dosages = convert_probabilities(probabilities, allele_count - 1)
    return np.where(np.isin(ploidy, (1, 2))[:, None], dosages, np.nan)


def _read_sample_ids(path: Path) -> list[str]:
    """Read the ID_2 column, which is PLINK's IID, or else the first. Line 2 holds the column types."""
    with path.open(encoding="utf-8-sig") as text:
        rows = [fields for line in islice(text, MAX_SAMPLES + 3) if (fields := line.split())]
    column = rows[0].index("ID_2") if "ID_2" in rows[0] else 0
    return [fields[column] for fields in rows[2:]]
