"""Locates and decodes the rows of a bgzipped, tabix-indexed table, given its bytes.

htslib would open its own connections, which could not be limited, cached or recorded. Only tables with one
position for each row are supported; for those, the linear index alone bounds a region.
Format: https://samtools.github.io/hts-specs/tabix.pdf
"""

import struct
import zlib
from array import array
from dataclasses import dataclass
from typing import NamedTuple

from evidence.genomics.chromosomes import normalise_chromosome

MAX_BLOCK_BYTES = 2**16
MAX_DECOMPRESSED_BYTES = 64 * 2**20
WINDOW_SHIFT = 14
BLOCK_MAGIC = b"\x1f\x8b\x08\x04"
BLOCK_HEADER_BYTES = 18


class Region(NamedTuple):
    """One-based and inclusive at both ends."""

    chromosome: str
    start: int
    end: int


class OffsetRange(NamedTuple):
    """Virtual offsets: a block's file offset shifted left by 16 bits, plus an offset within the block.

    `end` is exclusive, and None for the end of the file.
    """

    start: int
    end: int | None

    @property
    def byte_range(self) -> tuple[int, int | None]:
        return self.start >> 16, None if self.end is None else (self.end >> 16) + MAX_BLOCK_BYTES - 1


@dataclass(frozen=True)
class TabixIndex:
    """Columns are zero-based. `window_offsets` holds the first virtual offset of each 16 kb window."""

    chromosome_column: int
    position_column: int
    window_offsets: dict[str, array[int]]

    def find_offsets(self, region: Region) -> OffsetRange | None:
        """Return a range that contains every row of `region`, or None if the index shows that it has none."""
        offsets = self.window_offsets.get(region.chromosome, array("Q"))
        first_window, last_window = (region.start - 1) >> WINDOW_SHIFT, (region.end - 1) >> WINDOW_SHIFT
        # An empty window holds zero, or repeats the offset of a neighbouring window.
        start = next(filter(None, offsets[first_window:]), None)
        if start is None:
            return None
        last_offset = max(start, offsets[min(last_window, len(offsets) - 1)])
        end = next((offset for offset in offsets[last_window + 1 :] if offset > last_offset), None)
        if end is None:
            chromosome_starts = (next(filter(None, other), 0) for other in self.window_offsets.values())
            end = min((offset for offset in chromosome_starts if offset > last_offset), default=None)
        return OffsetRange(start, end)

    def read_rows(self, content: bytes, offsets: OffsetRange, region: Region) -> list[str]:
        """Return the rows of `region`, given the file's `content` over `offsets.byte_range`."""
        first_block = offsets.start >> 16
        end = None if offsets.end is None else offsets.end - (first_block << 16)
        text = decompress_blocks(content, end)[offsets.start & 0xFFFF :].decode()
        split_count = max(self.chromosome_column, self.position_column) + 1
        rows = []
        for line in text.removesuffix("\n").split("\n"):
            row = line.removesuffix("\r")
            fields = row.split("\t", split_count)
            if normalise_chromosome(fields[self.chromosome_column]) != region.chromosome:
                raise ValueError(f"the index points outside chromosome {region.chromosome}")
            if region.start <= int(fields[self.position_column]) <= region.end:
                rows.append(row)
        return rows


def parse_index(content: bytes) -> TabixIndex:
    data = decompress_blocks(content)
    magic, _, file_format, chromosome_column, start_column, end_column, _, _, names_length = (
        struct.unpack_from("<4s8i", data)
    )
    if magic != b"TBI\x01" or file_format != 0 or end_column not in (0, start_column):
        raise ValueError("content is not the tabix index of a table with one position for each row")
    offset = 36 + names_length
    window_offsets = {}
    for name in data[36:offset].decode().split("\0")[:-1]:
        (bin_count,) = struct.unpack_from("<I", data, offset)
        offset += 4
        for _ in range(bin_count):
            offset += 8 + 16 * struct.unpack_from("<I", data, offset + 4)[0]
        (window_count,) = struct.unpack_from("<I", data, offset)
        window_offsets[normalise_chromosome(name)] = array(
            "Q", struct.unpack_from(f"<{window_count}Q", data, offset + 4)
        )
        offset += 4 + 8 * window_count
    return TabixIndex(chromosome_column - 1, start_column - 1, window_offsets)


def read_header(content: bytes) -> str:
    """Return the first line of a file that starts with `content`."""
    header, _ = _decompress_block(content, 0)[0].split(b"\n", 1)
    return header.decode().removesuffix("\r")


def decompress_blocks(content: bytes, end: int | None = None) -> bytes:
    """Decompress BGZF blocks up to the virtual offset `end`, or all of them. Raises if any is truncated."""
    output = bytearray()
    offset = 0
    while offset < len(content) if end is None else offset << 16 < end:
        block, next_offset = _decompress_block(content, offset)
        output += block[: end & 0xFFFF] if end is not None and offset == end >> 16 else block
        if len(output) > MAX_DECOMPRESSED_BYTES:
            raise ValueError(f"content decompresses to more than {MAX_DECOMPRESSED_BYTES} bytes")
        offset = next_offset
    return bytes(output)


def _decompress_block(content: bytes, offset: int) -> tuple[bytes, int]:
    if content[offset : offset + 4] != BLOCK_MAGIC:
        raise ValueError(f"no BGZF block starts at offset {offset}")
    next_offset = offset + struct.unpack_from("<H", content, offset + BLOCK_HEADER_BYTES - 2)[0] + 1
    return zlib.decompress(content[offset:next_offset], wbits=31), next_offset
