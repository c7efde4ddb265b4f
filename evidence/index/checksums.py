"""Block checksums of a built directory, verified on every read.

Files are read, never memory-mapped, so truncation raises an exception instead of SIGBUS.
"""

import errno
import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Self

import numpy as np
from isal.isal_zlib import crc32

from evidence.errors import CorruptIndexError

CHECKSUMS_NAME = "checksums"
BLOCK_BYTES = 2**14
CHUNK_BYTES = 2**24
HEX_DIGITS = 8


@dataclass(frozen=True)
class ChecksummedDirectory:
    """`files` maps a relative path to its size and the CRC-32 of each block, in hexadecimal.

    `header` is the first line of the checksums file: the CRC-32 of the rest, which identifies the build.
    """

    path: Path
    files: dict[str, tuple[int, str]]
    header: bytes = b""

    @classmethod
    def compute_checksums(cls, path: Path) -> Self:
        files = {}
        for file_path in sorted(filter(Path.is_file, path.rglob("*"))):
            with file_path.open("rb") as file:
                checksums = "".join(map(_checksum_blocks, iter(lambda: file.read(CHUNK_BYTES), b"")))
                files[file_path.relative_to(path).as_posix()] = (file.tell(), checksums)
        return cls(path, files)

    @classmethod
    def load_checksums(cls, path: Path) -> Self:
        with cls(path, {})._discard_if_corrupt(CHECKSUMS_NAME):
            header, _, body = (path / CHECKSUMS_NAME).read_bytes().partition(b"\n")
            if header != b"%08x" % crc32(body):
                raise CorruptIndexError(CHECKSUMS_NAME)
        return cls(path, json.loads(body), header)

    def write_checksums(self) -> None:
        body = json.dumps(self.files).encode()
        (self.path / CHECKSUMS_NAME).write_bytes(b"%08x\n%s" % (crc32(body), body))

    def is_current(self) -> bool:
        """Whether the directory still holds the build from which these checksums were loaded."""
        with suppress(FileNotFoundError), (self.path / CHECKSUMS_NAME).open("rb") as file:
            return file.read(HEX_DIGITS) == self.header
        return False

    def get_size(self, name: str) -> int:
        return self.files[name][0]

    def read_range(self, name: str, start: int = 0, stop: int | None = None) -> memoryview:
        """Return bytes `start` to `stop` of the file `name`, after verifying the blocks that hold them."""
        size, checksums = self.files[name]
        stop = size if stop is None else min(stop, size)
        first_block, end_block = start // BLOCK_BYTES, -(-stop // BLOCK_BYTES)
        offset = first_block * BLOCK_BYTES
        buffer = np.empty(min(end_block * BLOCK_BYTES, size) - offset, np.uint8).data
        with self._discard_if_corrupt(name), (self.path / name).open("rb") as file:
            file.seek(offset)
            expected = checksums[first_block * HEX_DIGITS : end_block * HEX_DIGITS]
            if file.readinto(buffer) != len(buffer) or _checksum_blocks(buffer) != expected:
                raise CorruptIndexError(name)
        return buffer[start - offset : stop - offset].toreadonly()

    def verify_files(self) -> None:
        for name, (size, _) in self.files.items():
            for start in range(0, size, CHUNK_BYTES):
                self.read_range(name, start, start + CHUNK_BYTES)

    @contextmanager
    def _discard_if_corrupt(self, name: str) -> Iterator[None]:
        """Delete a corrupt directory so that it is rebuilt, unless another process has already rebuilt it."""
        try:
            yield
        except (CorruptIndexError, OSError) as error:
            if isinstance(error, OSError) and error.errno not in (errno.ENOENT, errno.EIO):
                raise
            if not self.header or self.is_current():
                shutil.rmtree(self.path, ignore_errors=True)
            raise CorruptIndexError(
                f"The index file {name} was corrupt, so the index was discarded. Ask again to rebuild it."
            ) from error


def retry_if_corrupt[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Call `function` again after it discards a corrupt index. It must open the index itself."""

    @wraps(function)
    def call_with_retry(*args: P.args, **kwargs: P.kwargs) -> R:
        with suppress(CorruptIndexError):
            return function(*args, **kwargs)
        return function(*args, **kwargs)

    return call_with_retry


def _checksum_blocks(content: bytes | memoryview) -> str:
    view = memoryview(content)
    return "".join(f"{crc32(view[i : i + BLOCK_BYTES]):08x}" for i in range(0, len(view), BLOCK_BYTES))
