"""BCF, through htslib."""

import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

import cyvcf2
import numpy as np
from isal import igzip

from evidence.io.genotypes.dosage_encoding import (
    ABSENT_ALLELE,
    MISSING_ALLELE,
    MalformedCallError,
    convert_probabilities,
    encode_record,
)
from evidence.io.genotypes.variants import (
    BLOCK_CALLS,
    GenotypeBlock,
    Site,
    VariantSelector,
    make_corruption_error,
)
from evidence.io.genotypes.vcf import require_bgzf_end
from evidence.io.tables.csv_dialect import GZIP_MAGIC, open_decompressed
from evidence.typing import Floats, Ints

BATCH_RECORDS = 4096
SAMPLE_BYTES = 16 << 20
MAGIC_BYTES = 5


class BcfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = 0.0
        require_bgzf_end(path)
        cyvcf2.cyvcf2.set_htslib_log_level(0)  # its messages can name a sample
        with self._translate_errors(), open_decompressed(path) as stream:
            if stream.read(3) != b"BCF":
                raise OSError
            with closing(self._open_reader()) as reader:
                self.samples = list(reader.samples)

    def estimate_variant_count(self) -> int:
        """Extrapolate from the first SAMPLE_BYTES. A record starts with two uint32 lengths."""
        with self._translate_errors(), self.path.open("rb") as raw:
            data = igzip.IGzipFile(fileobj=raw) if raw.peek(2)[:2] == GZIP_MAGIC else raw
            data.read(MAGIC_BYTES)
            data.read(int.from_bytes(data.read(4), "little"))
            records = 0
            while data.tell() < SAMPLE_BYTES or not records:
                if not (lengths := data.read(8)):
                    return max(1, records)
                data.read(sum(struct.unpack("<II", lengths)))
                records += 1
            return round(records * self.path.stat().st_size / raw.tell())

    def iter_blocks(self, columns: Ints, selector: VariantSelector) -> Iterator[GenotypeBlock]:
        size = min(BATCH_RECORDS, max(1, BLOCK_CALLS // len(self.samples)))
        read_count, estimated_count = 0, self.estimate_variant_count()
        with closing(self._open_reader()) as reader:
            while True:
                with self._translate_errors():
                    records = list(islice(reader, size))
                    sites = [_make_site(record) for record in records]
                if not records:
                    return
                selected = selector.select_variants(sites)
                read_count += len(records)
                self.progress = min(0.99, read_count / estimated_count)
                if len(selected.site):
                    decoded = {site: self._decode_record(records[site]) for site in set(selected.site)}
                    rows = [
                        decoded[site][allele - 1]
                        for site, allele in zip(selected.site, selected.allele, strict=True)
                    ]
                    yield GenotypeBlock(selected.variants, np.stack(rows).take(columns, axis=1))

    def _open_reader(self) -> cyvcf2.VCF:
        return cyvcf2.VCF(str(self.path.resolve()))

    def _decode_record(self, record: cyvcf2.Variant) -> Ints:
        alt_count = max(1, len(record.ALT))
        with self._translate_errors():
            alleles = _read_alleles(record) if "GT" in record.FORMAT else None
            dosages = _read_floats(record, "DS") if "DS" in record.FORMAT else None
            if dosages is not None and dosages.shape[1] != alt_count:
                dosages = None
            if dosages is None and "GP" in record.FORMAT:
                dosages = convert_probabilities(_read_floats(record, "GP"), alt_count)
                return encode_record(alleles, dosages, len(self.samples), alt_count, is_diploid_scale=True)
            return encode_record(alleles, dosages, len(self.samples), alt_count)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except MalformedCallError as error:
            raise make_corruption_error(self.path, str(error)) from None
        except Exception:  # cyvcf2 raises the bare class
            raise make_corruption_error(self.path) from None


def _make_site(record: cyvcf2.Variant) -> Site:
    info = ";".join(f"{key}={','.join(map(str, np.atleast_1d(value)))}" for key, value in record.INFO)
    return Site(
        record.CHROM,
        record.POS,
        record.ID or ".",
        record.REF,
        record.ALT or ["."],
        record.FILTER or ".",
        info,
    )


def _read_alleles(record: cyvcf2.Variant) -> Ints:
    """Return (samples, 2) alleles. A polyploid call is missing."""
    alleles = np.pad(record.genotype.array()[:, :-1], ((0, 0), (0, 2)), constant_values=ABSENT_ALLELE)
    return np.where(alleles[:, 2:3] == ABSENT_ALLELE, alleles[:, :2], MISSING_ALLELE)


def _read_floats(record: cyvcf2.Variant, key: str) -> Floats:
    values = record.format(key)
    return np.where(np.isnan(values), np.nan, values)  # htslib's NaNs are signalling ones
