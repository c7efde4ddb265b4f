"""On-disk arrays: small records (dataclasses of arrays) and large matrices."""

import io
import mmap
from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from evidence.index.checksums import BLOCK_BYTES, ChecksummedDirectory
from evidence.typing import Ints


def save_record(directory: Path, record: Any) -> None:
    """Store a dataclass of arrays as a directory with one `.npy` file for each field."""
    directory.mkdir(parents=True)
    for field in fields(record):
        np.save(directory / f"{field.name}.npy", getattr(record, field.name), allow_pickle=False)


def load_record[Record](directory: ChecksummedDirectory, name: str, record_type: type[Record]) -> Record:
    paths = [path for path in directory.files if path.startswith(f"{name}/")]
    return record_type(**{Path(path).stem: load_array(directory, path) for path in paths})


def load_array(directory: ChecksummedDirectory, name: str) -> NDArray[Any]:
    """Read the `.npy` file `name` as a read-only array. `np.load` would copy the verified bytes."""
    content = directory.read_range(name)
    header = io.BytesIO(content[:BLOCK_BYTES])
    np.lib.format.read_magic(header)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    return np.ndarray(shape, dtype, content[header.tell() :], order="F" if is_fortran else "C")


def concatenate_records[Record](parts: list[Record]) -> Record:
    """Concatenate records field by field."""
    first: Any = parts[0]
    return type(first)(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(first)))


def index_record[Record](record: Record, indexer: Any) -> Record:
    """Apply `indexer` to every field of `record`."""
    instance: Any = record
    return type(instance)(*(getattr(instance, field.name)[indexer] for field in fields(instance)))


@dataclass(frozen=True)
class ChecksummedMatrix:
    """The file of a finished `DiskMatrix`. Indexing reads and verifies only the selected rows."""

    directory: ChecksummedDirectory
    name: str
    dtype: DTypeLike
    width: int

    def __len__(self) -> int:
        return self.directory.get_size(self.name) // self._row_bytes

    def __getitem__(self, index: int | slice | Ints | list[int]) -> NDArray[Any]:
        rows = np.arange(len(self))[index]
        flat_rows = np.ravel(rows)
        values = np.empty((len(flat_rows), self.width), self.dtype)
        run_starts = np.flatnonzero(np.diff(flat_rows, prepend=-2) != 1).tolist()
        for start, stop in pairwise([*run_starts, len(flat_rows)]):
            offset = int(flat_rows[start]) * self._row_bytes
            content = self.directory.read_range(self.name, offset, offset + (stop - start) * self._row_bytes)
            values[start:stop] = np.frombuffer(content, self.dtype).reshape(-1, self.width)
        return values.reshape(*np.shape(rows), self.width)

    @property
    def _row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class DiskMatrix:
    """A row-major matrix in a file with no header, so that it can grow row by row.

    Mapped pages count as the process's memory for as long as their map lives. Each read therefore makes a
    map of its own, which lets a build pass over a matrix far larger than memory. Safe in several threads.
    """

    path: Path
    dtype: DTypeLike
    width: int

    def __len__(self) -> int:
        return self.path.stat().st_size // self._row_bytes

    def __getitem__(self, index: slice | Ints | tuple[slice | Ints, slice | Ints]) -> NDArray[Any]:
        """As in NumPy: a slice is a read-only view, which keeps its map alive, and a list of rows a copy."""
        with self.path.open("rb", buffering=0) as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(mapped, self.dtype).reshape(-1, self.width)[index]

    def read_row(self, row: int) -> NDArray[Any]:
        """Read one row, which is faster than mapping it."""
        with self.path.open("rb", buffering=0) as file:
            file.seek(int(row) * self._row_bytes)
            return np.frombuffer(file.read(self._row_bytes), self.dtype)

    def read_submatrix(self, rows: Ints, columns: Ints) -> NDArray[Any]:
        """A few columns of some rows, without copying the rest of them."""
        return self[:].reshape(-1).take(rows[:, None] * self.width + columns)

    def create_file(self) -> DiskMatrix:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.touch()
        return self

    def write_rows(self, start: int, rows: NDArray[Any]) -> None:
        with self.path.open("r+b") as file:
            file.seek(start * self._row_bytes)
            file.write(np.ascontiguousarray(rows, self.dtype).data)

    @property
    def _row_bytes(self) -> int:
        return self.width * np.dtype(self.dtype).itemsize
