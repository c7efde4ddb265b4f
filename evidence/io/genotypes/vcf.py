"""VCF text, plain or gzipped. Most lines are hard calls of four bytes each, and are decoded in bulk."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np
from isal import igzip
from isal.igzip_lib import IsalError

from evidence.errors import InputError
from evidence.io.genotypes.dosage_encoding import MalformedCallError, encode_fixed_width, encode_text_calls
from evidence.io.genotypes.variants import (
    MAX_SAMPLES,
    GenotypeBlock,
    SelectedVariants,
    Site,
    VariantSelector,
    make_corruption_error,
)
from evidence.io.tables.csv_dialect import GZIP_MAGIC
from evidence.typing import Ints

CHUNK_BYTES = 24 << 20
CACHE_BYTES = 1 << 20
"""Bytes decoded at once, sized for the CPU cache."""
MAX_LINE_BYTES = 256 << 20
MAX_ALTS = 255
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

FIXED_COLUMNS = re.compile(
    rb"([^\t]+)\t(\d{1,12})\t([^\t]*)\t([^\t]+)\t([^\t]+)\t[^\t]*\t([^\t]*)\t([^\t]*)\t([^\t]+)(?=\t)"
)


class VcfRecord(NamedTuple):
    """`number` counts lines from the header, and `calls` starts at the tab before the first sample."""

    number: int
    site: Site
    format: bytes
    calls: memoryview


class VcfFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.progress = 0.0
        require_bgzf_end(path)
        with self._open_streams() as (text, _):
            self.samples = self._read_header(text)

    def estimate_variant_count(self) -> int:
        """Extrapolate from the first chunk."""
        with self._open_streams() as (text, raw):
            self._read_header(text)
            start = raw.tell()
            chunk = text.read(CHUNK_BYTES)
            lines = max(1, chunk.count(b"\n"))
            if len(chunk) < CHUNK_BYTES:
                return lines
            return round(lines * self.path.stat().st_size / max(raw.tell() - start, raw.tell() // 2))

    def iter_blocks(self, columns: Ints, selector: VariantSelector) -> Iterator[GenotypeBlock]:
        size = self.path.stat().st_size
        in_order = np.array_equal(columns, np.arange(len(self.samples)))
        with self._open_streams() as (text, raw):
            self._read_header(text)
            for records in self._iter_batches(text):
                selected = selector.select_variants([record.site for record in records])
                self.progress = raw.tell() / size
                if len(selected.site):
                    codes = self._decode_records(records, selected)
                    yield GenotypeBlock(
                        selected.variants, codes if in_order else codes.take(columns, 1, mode="wrap")
                    )

    @contextmanager
    def _open_streams(self) -> Iterator[tuple[BinaryIO, BinaryIO]]:
        """Yield the decompressed stream and the raw file."""
        with self.path.open("rb") as raw:
            gzipped = raw.peek(2)[:2] == GZIP_MAGIC
            try:
                yield cast(BinaryIO, igzip.IGzipFile(fileobj=raw)) if gzipped else raw, raw
            except EOFError, igzip.BadGzipFile, IsalError, UnicodeDecodeError:  # type: ignore[misc]
                raise make_corruption_error(self.path) from None

    def _read_header(self, text: BinaryIO) -> list[str]:
        line = self._read_line(text).removeprefix(BOM_UTF8)
        while line.startswith(b"##") or line.isspace():
            line = self._read_line(text)
        names = line.decode().rstrip().split("\t", 9 + MAX_SAMPLES)
        if names[0].upper() != "#CHROM" or len(names) < 10:
            raise InputError(
                f"{self.path.name} has no #CHROM line that names its samples between tabs. "
                "Export it as a VCF with genotypes, or set `genotypes.file` in the cohort's TOML."
            )
        return names[9:]

    def _read_line(self, text: BinaryIO) -> bytes:
        line = text.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise InputError(f"{self.path.name} has a line over the limit of 256 MB. Keep only GT or DS.")
        return line

    def _iter_batches(self, text: BinaryIO) -> Iterator[list[VcfRecord]]:
        """Records point into their chunk, so that the calls of a skipped variant are never copied."""
        chunk_bytes = min(CHUNK_BYTES, 40_000 * len(self.samples))
        numbers = count(1)
        while chunk := text.read(chunk_bytes):
            lines, start = [], 0
            while (end := chunk.find(b"\n", start)) >= 0:
                lines.append((chunk, start, end))
                start = end + 1
            last = chunk[start:] + self._read_line(text)
            if last:
                lines.append((last, 0, len(last)))
            yield [record for line in lines if (record := self._parse_record(next(numbers), *line))]

    def _parse_record(self, number: int, chunk: bytes, start: int, end: int) -> VcfRecord | None:
        while end > start and chunk[end - 1] in b"\r\n\t ":
            end -= 1
        if end == start:
            return None
        match = FIXED_COLUMNS.match(chunk, start, end)
        if match is None:
            raise make_corruption_error(
                self.path, f"variant {number:,} does not start with the nine fixed columns"
            )
        chrom, pos, label, ref, alt, filters, info, keys = match.groups()
        site = Site(
            chrom.decode(),
            int(pos),
            label.decode(),
            ref.decode(),
            alt.decode().split(","),
            filters.decode(),
            info.decode(errors="replace"),
        )
        if len(site.alts) > MAX_ALTS:
            raise InputError(f"{self.path.name} has a site over the limit of {MAX_ALTS} alleles. Split it.")
        record = VcfRecord(number, site, keys, memoryview(chunk)[match.end() : end])
        if len(record.calls) < 2 * len(self.samples) or (
            end == len(chunk) and not self._is_fixed_width(record)
        ):
            self._decode_variable_width(
                record
            )  # detects a truncated last line even if the variant is skipped
        return record

    def _is_fixed_width(self, record: VcfRecord) -> bool:
        return (
            record.format == b"GT"
            and len(record.site.alts) == 1
            and len(record.calls) == 4 * len(self.samples)
        )

    def _decode_records(self, records: list[VcfRecord], selected: SelectedVariants) -> Ints:
        sites = selected.site.tolist()
        codes = np.empty((len(sites), len(self.samples)), np.uint8)
        is_decoded = np.zeros(len(sites), bool)
        fixed = [row for row, site in enumerate(sites) if self._is_fixed_width(records[site])]
        step = max(1, CACHE_BYTES // (4 * len(self.samples)))
        for start in range(0, len(fixed), step):
            rows = fixed[start : start + step]
            codes[rows], is_decoded[rows] = encode_fixed_width([records[sites[row]].calls for row in rows])
        for site in np.unique(selected.site[~is_decoded]):
            site_rows = slice(*np.searchsorted(selected.site, [site, site + 1]))
            codes[site_rows] = self._decode_variable_width(records[site])[selected.allele[site_rows] - 1]
        return codes

    def _decode_variable_width(self, record: VcfRecord) -> Ints:
        try:
            return encode_text_calls(
                record.calls, record.format.split(b":"), len(self.samples), len(record.site.alts)
            )
        except MalformedCallError as error:
            raise make_corruption_error(self.path, f"at variant {record.number:,}, {error}") from None


def require_bgzf_end(path: Path) -> None:
    """BGZF truncated at a block boundary decompresses without error, so check its EOF marker."""
    with path.open("rb") as file:
        start = file.read(len(BGZF_END))
        if start[:4] == BGZF_END[:4] and start[12:14] == b"BC":
            file.seek(max(0, path.stat().st_size - len(BGZF_END)))
            if file.read()[-8:] != BGZF_END[-8:]:
                raise make_corruption_error(path, "it lacks the block that closes a BGZF file")
