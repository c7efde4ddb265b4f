"""A parsed file on disk, from which any region or list of rsIDs is read without a scan.

The cache is one file: Arrow record batches of BLOCK_ROWS rows, pages of a sorted rsID index, a table of
contents, and a footer. Each part has a CRC-32 that is checked whenever the part is read, so the file needs
no fsync. Rows are sorted by locus within each parsed chunk, which bounds the blocks that a region touches
even if the source is unsorted.
"""

import hashlib
import json
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from isal.isal_zlib import crc32

from evidence.io.summary_statistics.arrow_arrays import from_numpy
from evidence.io.summary_statistics.query import FileSummary, RowQuery
from evidence.io.summary_statistics.rows import get_absolute_z, get_keys
from evidence.typing import Bools, Ints

FORMAT_VERSION = 1
BLOCK_ROWS = 2048
BLOCKS_PER_BATCH = 64
INDEX_PAGE_ENTRIES = 2048
BLOCK_NUMBER_BITS = 24
PART_FIELDS = [("offset", "<i8"), ("size", "<i8"), ("checksum", "<i8")]
LOCUS_COLUMNS = ("locus", "grch37_locus")
BLOCK_TYPE = np.dtype([*PART_FIELDS, *((name, "<i8", (2,)) for name in LOCUS_COLUMNS), ("max_z", "<f8")])
PAGE_TYPE = np.dtype([*PART_FIELDS, ("first_entry", "<i8")])
FOOTER = struct.Struct("<12q")
"""Offset, size and checksum of the schema, the summary, the block table and the page table."""

type Part = tuple[int, int, int]


class CorruptCacheError(Exception):
    """The cache file is missing or fails a checksum."""


def get_cache_path(cache_directory: Path, source_path: Path, settings: Any) -> Path:
    """Name the cache by the source and `settings`, then by the version of the source's content."""
    status = source_path.stat()
    identity = [FORMAT_VERSION, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]
    digests = [
        hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:24]
        for value in ([str(source_path.resolve()), settings], identity)
    ]
    return cache_directory / f"{digests[0]}-{digests[1]}.rows"


class RowCache:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self.inode = os.fstat(file.fileno()).st_ino
                self._size = file.seek(-FOOTER.size, os.SEEK_END)
                footer = FOOTER.unpack(file.read())
                schema, summary, blocks, pages = (
                    self._read_part(file, footer[i : i + 3]) for i in range(0, 12, 3)
                )
        except OSError as error:
            raise CorruptCacheError(path) from error
        if not summary:  # a footer of zeros has valid checksums
            raise CorruptCacheError(path)
        self._schema = pa.ipc.read_schema(pa.py_buffer(schema))
        self.summary = FileSummary(**json.loads(summary))
        self._blocks = np.frombuffer(blocks, BLOCK_TYPE)
        self._pages = np.frombuffer(pages, PAGE_TYPE)

    def read_batches(self, query: RowQuery, trait: str | None) -> Iterator[pa.RecordBatch]:
        """Yield the blocks that may hold rows of `query` for `trait`, where None is every trait."""
        try:
            with self.path.open("rb") as file:
                is_needed = self._select_blocks(file, query)
                if trait is not None:
                    is_needed &= self._overlap_ranges(self.summary.locus_ranges[trait].values())
                parts = self._blocks[is_needed][["offset", "size", "checksum"]].tolist()
                for start in range(0, len(parts), BLOCKS_PER_BATCH):
                    buffers = [
                        pa.py_buffer(self._read_part(file, part))
                        for part in parts[start : start + BLOCKS_PER_BATCH]
                    ]
                    yield pa.concat_batches(
                        [pa.ipc.read_record_batch(buffer, self._schema) for buffer in buffers]
                    )
        except FileNotFoundError as error:
            raise CorruptCacheError(self.path) from error

    def _select_blocks(self, file: BinaryIO, query: RowQuery) -> Bools:
        is_needed = self._overlap_ranges(query.locus_ranges) | (query.selects_all or bool(query.names))
        for column, keys in zip(LOCUS_COLUMNS, (query.loci, query.grch37_loci), strict=True):
            low, high = self._blocks[column].T
            is_needed |= np.searchsorted(keys, low) < np.searchsorted(keys, high, side="right")
        if query.min_z is not None:
            is_needed |= self._blocks["max_z"] >= query.min_z
        if len(query.rsids) and len(self._pages):
            is_needed[self._find_rsid_blocks(file, query.rsids)] = True
        return is_needed

    def _overlap_ranges(self, locus_ranges: Iterable[Any]) -> Bools:
        low, high = self._blocks["locus"].T
        overlaps = np.zeros(len(self._blocks), bool)
        for first_locus, last_locus in locus_ranges:
            overlaps |= (low <= last_locus) & (high >= first_locus)
        return overlaps

    def _find_rsid_blocks(self, file: BinaryIO, rsids: Ints) -> Ints:
        lows, highs = rsids << BLOCK_NUMBER_BITS, (rsids + 1) << BLOCK_NUMBER_BITS
        first_pages = np.maximum(np.searchsorted(self._pages["first_entry"], lows) - 1, 0)
        page_numbers = np.unique(
            _expand_ranges(first_pages, np.searchsorted(self._pages["first_entry"], highs))
        )
        parts: list[Any] = self._pages[page_numbers][["offset", "size", "checksum"]].tolist()
        entries = np.frombuffer(b"".join(self._read_part(file, part) for part in parts), np.int64)
        matches = entries[_expand_ranges(np.searchsorted(entries, lows), np.searchsorted(entries, highs))]
        return matches & ((1 << BLOCK_NUMBER_BITS) - 1)

    def _read_part(self, file: BinaryIO, part: tuple[int, ...]) -> bytes:
        offset, size, checksum = part
        if min(offset, size) < 0 or offset + size > self._size:
            raise CorruptCacheError(self.path)
        content = os.pread(file.fileno(), size, offset)
        if crc32(content) != checksum:
            raise CorruptCacheError(self.path)
        return content


def build_cache(path: Path, batches: Iterable[pa.RecordBatch], corrupt_inode: int | None) -> RowCache:
    """Write the cache, unless another thread or process has written a valid one while this one waited."""
    from filelock import FileLock  # slow to import, and not needed once the cache exists

    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    source_key = path.name.partition("-")[0]
    with FileLock(path.with_name(f"{source_key}.lock"), mode=0o600):
        try:
            if (cache := RowCache(path)).inode != corrupt_inode:
                return cache
        except CorruptCacheError:
            pass
        temporary_path = path.with_name(f"{source_key}.tmp")
        try:
            with open(
                temporary_path, "wb", 1 << 20, opener=lambda name, flags: os.open(name, flags, 0o600)
            ) as file:
                _write_cache(file, batches)
            for outdated_path in path.parent.glob(f"{source_key}-*.rows"):
                if outdated_path != path:
                    outdated_path.unlink()
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
        return RowCache(path)


def _write_cache(file: BinaryIO, batches: Iterable[pa.RecordBatch]) -> None:
    def write_part(content: Any) -> Part:
        offset = file.tell()
        return offset, file.write(content), crc32(content)

    summary, schema = FileSummary(), pa.schema([])
    blocks: list[tuple[Any, ...]] = []
    index_parts: list[Ints] = [np.zeros(0, np.int64)]
    for batch in filter(len, batches):
        summary.add_batch(batch)
        loci = get_keys(batch, "locus")
        if np.any(loci[1:] < loci[:-1]):
            batch = batch.take(from_numpy(np.argsort(loci, kind="stable")))
        schema = batch.schema
        rsids = get_keys(batch, "rsid")
        rows = np.flatnonzero(rsids)
        index_parts.append((rsids[rows] << BLOCK_NUMBER_BITS) + (len(blocks) + rows // BLOCK_ROWS))
        starts = np.arange(0, len(batch), BLOCK_ROWS)
        ranges = [
            zip(
                np.minimum.reduceat(keys, starts).tolist(),
                np.maximum.reduceat(keys, starts).tolist(),
                strict=True,
            )
            for keys in (get_keys(batch, name) for name in LOCUS_COLUMNS)
        ]
        max_z = np.fmax.reduceat(get_absolute_z(batch), starts).tolist()
        for start, *statistics in zip(starts.tolist(), *ranges, max_z, strict=True):
            blocks.append((*write_part(batch.slice(start, BLOCK_ROWS).serialize()), *statistics))
    entries = np.concatenate(index_parts)
    entries.sort()
    pages = [
        (*write_part(entries[start : start + INDEX_PAGE_ENTRIES].tobytes()), entries[start])
        for start in range(0, len(entries), INDEX_PAGE_ENTRIES)
    ]
    contents = (
        schema.serialize(),
        json.dumps(asdict(summary)).encode(),
        np.array(blocks, BLOCK_TYPE).tobytes(),
        np.array(pages, PAGE_TYPE).tobytes(),
    )
    file.write(FOOTER.pack(*[number for content in contents for number in write_part(content)]))


def _expand_ranges(starts: Ints, stops: Ints) -> Ints:
    """Return the concatenation of range(start, stop) for each pair."""
    counts = np.maximum(stops - starts, 0)
    first_outputs = np.cumsum(counts) - counts
    return np.repeat(starts - first_outputs, counts) + np.arange(counts.sum())
