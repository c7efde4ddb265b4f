"""LD computed from a reference panel of genotypes, reading only the requested variants."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from evidence.errors import InputError
from evidence.genomics.associations import Associations, ExclusionLog, create_associations
from evidence.genomics.liftover import Chain, project_positions
from evidence.genomics.regions import MAX_POSITION, POSITION_BITS, get_chromosome_code, unpack_loci
from evidence.io.genotypes.variants import make_corruption_error
from evidence.io.ld.alignment import LdMatrix, align_ld_variants, check_ld_size
from evidence.io.summary_statistics.arrow_arrays import from_numpy, to_numpy
from evidence.io.summary_statistics.query import RowQuery, merge_keys
from evidence.io.summary_statistics.rows import pack_text_loci, parse_rsids
from evidence.io.summary_statistics.tabix import find_tabix_index, merge_loci
from evidence.io.summary_statistics.table_source import Columns, TableSource, open_table_source
from evidence.typing import Floats, Ints

MAX_PANEL_SAMPLES = 20_000
"""A larger panel is thinned evenly, to bound memory. The standard error of r is then under 0.01."""
MIN_PANEL_SAMPLES = 50
MAX_MISSING_FRACTION = 0.2
BIM_COLUMNS = ["#CHROM", "ID", "CM", "POS", "ALT", "REF"]
SITE_COLUMNS = ("#CHROM", "POS", "ID", "REF", "ALT")


class LdPanel(ABC):
    has_alleles = True

    def __init__(self, path: Path, sample_count: int) -> None:
        if sample_count < MIN_PANEL_SAMPLES:
            raise InputError(
                f"{path.name} has {sample_count} samples. LD needs at least {MIN_PANEL_SAMPLES}."
            )
        self.path = path
        self.sample_count = sample_count
        self._samples = (
            np.linspace(0, sample_count - 1, min(sample_count, MAX_PANEL_SAMPLES)).round().astype(np.intp)
        )

    def get_ld(self, associations: Associations, log: ExclusionLog, chain: Chain | None = None) -> LdMatrix:
        """Return the correlation of allele counts. A missing call counts as the variant's mean."""
        check_ld_size(len(associations), self.path.name)
        loci = merge_keys(projection.locus for projection in project_positions(associations, None, chain))
        query = RowQuery(loci=loci, rsids=merge_keys([associations.rsid]))
        variants, dosages = self._read_dosages(query, is_placed=bool(associations.position.all()))
        is_called = ~np.isnan(dosages)
        call_counts = is_called.sum(axis=1)
        means = np.nansum(dosages, axis=1, dtype=float) / np.maximum(call_counts, 1)
        variants = replace(variants, frequency=means / 2, source=self.path.name)
        indices, rows, signs = align_ld_variants(associations, variants, chain)
        log.exclude(np.delete(associations.variant, indices), f"not in the LD panel {self.path.name}")
        centred = np.nan_to_num(dosages[rows] - means[rows, None], copy=False)
        norms = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        is_usable = (norms > 1e-3) & (call_counts[rows] >= (1 - MAX_MISSING_FRACTION) * len(self._samples))
        log.exclude(
            associations.variant[indices[~is_usable]], f"monomorphic or mostly missing in {self.path.name}"
        )
        standardised = centred[is_usable]
        standardised *= (signs[is_usable] / norms[is_usable])[:, None]
        r = np.clip(standardised @ standardised.T, -1, 1)
        np.fill_diagonal(r, 1)
        return LdMatrix(indices[is_usable], r, associations.has_alleles)

    @abstractmethod
    def _read_dosages(self, query: RowQuery, is_placed: bool) -> tuple[Associations, Floats]:
        """Return the variants of `query`, and counts (variants, samples) of their effect alleles, or NaN.

        `is_placed` says that every requested variant has a position, so that an index finds them all.
        """


class PlinkPanel(LdPanel):
    """BED or PGEN. The list of variants is parsed once, and genotypes are read by random access."""

    def __init__(self, path: Path) -> None:
        self._is_bed = path.suffix.lower() == ".bed"
        samples_path = _find_companion(path, ".fam" if self._is_bed else ".psam")
        self._sites_path = _find_companion(path, *([".bim"] if self._is_bed else [".pvar", ".pvar.zst"]))
        lines = samples_path.read_bytes().splitlines()
        super().__init__(path, sum(bool(line.strip()) and line[:1] != b"#" for line in lines))

    @cached_property
    def _sites(self) -> pa.RecordBatch:
        if self._is_bed:
            with self._sites_path.open("rb") as file:
                delimiter = "\t" if b"\t" in file.readline(1 << 16) else " "
            source = TableSource(self._sites_path, BIM_COLUMNS, [], [], delimiter)
        else:
            source = open_table_source(self._sites_path)
        if not set(SITE_COLUMNS) <= set(source.names):
            raise make_corruption_error(
                self._sites_path, f"its header lacks one of {', '.join(SITE_COLUMNS)}"
            )
        try:
            return pa.concat_batches(
                list(source.map_batches(dict.fromkeys(SITE_COLUMNS, pa.string()), _index_sites))
            )
        except pa.ArrowInvalid:
            raise make_corruption_error(self._sites_path, "a position is not a number") from None

    def _read_dosages(self, query: RowQuery, is_placed: bool) -> tuple[Associations, Floats]:
        records = np.flatnonzero(query.select_rows(self._sites))
        sites = self._sites.take(from_numpy(records)).to_pylist()
        alts = [(site["ALT"] or "").split(",") for site in sites]
        pairs = [(index, number) for index, alleles in enumerate(alts) for number in range(len(alleles))]
        chromosome, position = unpack_loci(np.array([sites[index]["locus"] for index, _ in pairs], np.int64))
        references = [sites[index]["REF"] or "" for index, _ in pairs]
        variants = create_associations(
            len(pairs),
            rsid=[sites[index]["rsid"] for index, _ in pairs],
            chromosome=chromosome,
            position=position,
            effect_allele=[alts[index][number] for index, number in pairs],
            other_allele=references,
            reference_allele="" if self._is_bed else references,  # PLINK 1 orders alleles by frequency
        )
        try:
            calls = [(int(records[index]), number + 1) for index, number in pairs]
            return variants, self._read_bed(calls) if self._is_bed else self._read_pgen(calls)
        except RuntimeError, ValueError:
            raise make_corruption_error(
                self.path, "it does not match its lists of samples and variants"
            ) from None

    def _read_bed(self, calls: list[tuple[int, int]]) -> Floats:
        from bed_reader import open_bed

        records = np.array([record for record, _ in calls], np.intp)
        with open_bed(
            self.path, iid_count=self.sample_count, sid_count=len(self._sites), num_threads=1
        ) as bed:
            dosages: Floats = bed.read(np.s_[self._samples, records], dtype="float32", order="F")
        return dosages.T

    def _read_pgen(self, calls: list[tuple[int, int]]) -> Floats:
        try:
            from pgenlib import PgenReader
        except ImportError:
            raise InputError("Reading PGEN needs pgenlib. Install it with `pip install pgenlib`.") from None
        dosages, buffer = (
            np.empty((len(calls), len(self._samples)), np.float32),
            np.empty(self.sample_count, np.float32),
        )
        with PgenReader(
            bytes(self.path), self.sample_count, len(self._sites), allele_idx_offsets=self._allele_offsets
        ) as reader:
            for row, (record, allele) in enumerate(calls):
                reader.read_dosages(record, buffer, allele)
                dosages[row] = buffer[self._samples]
        return np.where(dosages < 0, np.nan, dosages)

    @cached_property
    def _allele_offsets(self) -> Ints:
        import pyarrow.compute as pc

        allele_counts = 2 + to_numpy(pc.count_substring(self._sites["ALT"], ","), np.int64)
        return np.append(0, np.cumsum(allele_counts)).astype(np.uintp)


class VcfPanel(LdPanel):
    """VCF or BCF. Without an index, or for variants without positions, each request scans the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        vcf = self._open()
        sample_count = len(vcf.samples)
        vcf.close()
        super().__init__(path, sample_count)

    def _open(self) -> Any:
        from cyvcf2 import VCF

        try:
            return VCF(str(self.path.absolute()))
        except Exception:  # cyvcf2 raises the base class for a header that it cannot parse
            raise make_corruption_error(self.path, "it has no valid VCF header") from None

    def _read_dosages(self, query: RowQuery, is_placed: bool) -> tuple[Associations, Floats]:
        loci, rsids = set(query.loci.tolist()), {f"rs{rsid}" for rsid in query.rsids.tolist()}
        fields: dict[str, list[Any]] = {
            name: [] for name in ("locus", "rsid", "effect_allele", "other_allele")
        }
        dosages = []
        for locus, record in self._iter_records(query.loci if is_placed else None):
            name = (record.ID or "").partition(";")[0]
            if locus in loci or name in rsids:
                rsid = int(name[2:]) if name[:2] == "rs" and name[2:].isdecimal() and len(name) < 14 else 0
                for allele, alt in enumerate(record.ALT, start=1):
                    for values, value in zip(fields.values(), (locus, rsid, alt, record.REF), strict=True):
                        values.append(value)
                    dosages.append(self._count_allele(record, allele))
        chromosome, position = unpack_loci(np.array(fields.pop("locus"), np.int64))
        variants = create_associations(
            len(dosages),
            chromosome=chromosome,
            position=position,
            reference_allele=fields["other_allele"],
            **fields,
        )
        return variants, np.array(dosages, np.float32).reshape(len(dosages), len(self._samples))

    def _iter_records(self, loci: Ints | None) -> Iterator[tuple[int, Any]]:
        vcf = self._open()
        try:
            offsets: dict[str, int] = {}
            if loci is None or not find_tabix_index(self.path):
                for record in vcf:
                    if record.CHROM not in offsets:
                        offsets[record.CHROM] = get_chromosome_code(record.CHROM) << POSITION_BITS
                    yield offsets[record.CHROM] and offsets[record.CHROM] + record.POS, record
                return
            contigs = {get_chromosome_code(name): name for name in vcf.seqnames}
            for first_locus, last_locus in merge_loci(loci):
                start, end = first_locus & MAX_POSITION, last_locus & MAX_POSITION
                if contig := contigs.get(first_locus >> POSITION_BITS):
                    records = vcf(f"{contig}:{start}-{end}")
                    yield from (
                        (first_locus - start + each.POS, each) for each in records if start <= each.POS
                    )
        except Exception as error:  # as in `_open`
            raise make_corruption_error(self.path, "a record cannot be parsed") from error
        finally:
            vcf.close()

    def _count_allele(self, record: Any, allele: int) -> Floats:
        """A haploid call counts 0 or 2."""
        if "GT" not in record.FORMAT:
            if "DS" not in record.FORMAT:
                raise InputError(f"{self.path.name} has neither GT nor DS, so it is not a genotype panel.")
            dosages: Floats = record.format("DS")[self._samples, allele - 1]
            return dosages
        calls = record.genotype.array()[self._samples, :-1]
        ploidy = np.maximum((calls >= 0).sum(axis=1), 1)
        counts = 2 * (calls == allele).sum(axis=1) / ploidy
        return np.where((calls == -1).any(axis=1), np.nan, counts).astype(np.float32)


def _find_companion(path: Path, *suffixes: str) -> Path:
    for candidate in map(path.with_suffix, suffixes):
        if candidate.is_file():
            return candidate
    raise InputError(f"{path.name} needs {path.stem}{suffixes[0]} beside it. Copy that too.")


def _index_sites(columns: Columns) -> pa.RecordBatch:
    loci = pack_text_loci(columns["#CHROM"], to_numpy(columns["POS"], np.float64))
    arrays = [from_numpy(loci), from_numpy(parse_rsids(columns["ID"])), columns["REF"], columns["ALT"]]
    return pa.RecordBatch.from_arrays(arrays, names=["locus", "rsid", "REF", "ALT"])
