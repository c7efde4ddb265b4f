"""The header, first rows and column batches of a file, before any column has a meaning.

Plain delimited text is parsed here, on several threads and only in the requested columns. Parquet and
spreadsheet exports (titles, semicolons, decimal commas) go through the general table reader.
"""

import csv
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from isal import igzip
from isal.igzip_lib import IsalError
from pyarrow import csv as arrow_csv

from evidence.errors import InputError

SAMPLE_ROW_COUNT = 100
MAX_LINE_BYTES = 1 << 20
MAX_METADATA_LINES = 20_000
CHUNK_BYTES = 4 << 20
MAX_PARSER_THREADS = 4
MISSING_VALUES = ("", ".", "-", "NA", "N/A", "na", "#NA", "#N/A", "NR", "NaN", "nan", "NULL", "null", "None")
BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")

type Columns = dict[str, pa.Array]


@dataclass(frozen=True)
class TableSource:
    """`delimiter` is None for a file that needs the general table reader."""

    path: Path
    names: list[str]
    sample_rows: list[list[str]]
    metadata_lines: list[str]
    delimiter: str | None
    data_offset: int = 0
    has_decimal_comma: bool = False

    def get_sample(self, name: str) -> list[str]:
        """Return the column's values in the first rows, with "" for a missing value."""
        index = self.names.index(name)
        cells = [row[index].strip() for row in self.sample_rows]
        return ["" if cell in MISSING_VALUES else cell for cell in cells]

    def map_batches[T](self, types: Mapping[str, Any], convert: Callable[[Columns], T]) -> Iterator[T]:
        """Apply `convert` to consecutive batches. A column may arrive as text whatever `types` requests."""
        if self.delimiter is None:
            from evidence.io.tables.reader import TableFile

            for rows in TableFile(self.path).iter_batches(list(types)):
                yield convert(dict(rows.columns))
            return

        def parse_and_convert(chunk: bytes) -> T:
            return convert(self.parse_chunk(chunk, types))

        chunks = self._read_chunks()
        if self.path.stat().st_size < CHUNK_BYTES // 4:
            yield from map(parse_and_convert, chunks)
            return
        thread_count = min(MAX_PARSER_THREADS, os.process_cpu_count() or 1)
        with ThreadPoolExecutor(thread_count) as executor:
            pending: deque[Future[T]] = deque()
            for chunk in chunks:
                pending.append(executor.submit(parse_and_convert, chunk))
                if len(pending) > 2 * thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def parse_chunk(self, chunk: bytes, types: Mapping[str, Any]) -> Columns:
        """Parse whole lines. Irregular ones (aligned columns, comments, text among numbers) cost a retry."""
        try:
            return self._parse_lines(chunk, types)
        except pa.ArrowInvalid:
            lines = [line for line in chunk.splitlines() if line.strip(b' \t,"') and line[:1] != b"#"]
        if self.delimiter == " ":
            lines = [b" ".join(line.split()) for line in lines]
        try:
            return self._parse_lines(b"\n".join([*lines, b""]) or b"\n", dict.fromkeys(types, pa.string()))
        except pa.ArrowInvalid:
            raise InputError(
                f"{self.path.name} has a row that does not fit its header of {len(self.names)} columns, or "
                "is not UTF-8 text. It may be truncated: download or export it again."
            ) from None

    def _parse_lines(self, chunk: bytes, types: Mapping[str, Any]) -> Columns:
        keys = {name: str(self.names.index(name)) for name in types}
        buffer = pa.allocate_buffer(len(chunk))  # Arrow's threads must not hold a Python object at exit
        memoryview(buffer).cast("B")[:] = chunk
        table = arrow_csv.read_csv(
            pa.BufferReader(buffer),
            arrow_csv.ReadOptions(
                column_names=list(map(str, range(len(self.names)))),
                block_size=len(chunk) + 1,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(delimiter=self.delimiter),
            arrow_csv.ConvertOptions(
                column_types={keys[name]: data_type for name, data_type in types.items()},
                include_columns=list(keys.values()),
                null_values=MISSING_VALUES,
                strings_can_be_null=True,
            ),
        )
        return {name: _combine_chunks(table[key]) for name, key in keys.items()}

    def _read_chunks(self) -> Iterator[bytes]:
        with open_decompressed(self.path) as stream:
            stream.read(self.data_offset)
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk + _read_line(stream, self.path)


def open_table_source(path: Path) -> TableSource:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check its name and directory.")
    return _open_plain_text(path) or _open_general_table(path)


@contextmanager
def open_decompressed(path: Path) -> Iterator[Any]:
    """Open a file for reading bytes, inflating it if it is gzipped."""
    with path.open("rb") as file:
        start = file.peek(len(BGZF_END))
        # BGZF truncated between two blocks inflates without error, so only its last block shows it whole.
        if start[:4] == BGZF_END[:4] and start[12:14] == b"BC":
            end_offset = max(0, path.stat().st_size - len(BGZF_END))
            if os.pread(file.fileno(), len(BGZF_END), end_offset)[-8:] != BGZF_END[-8:]:
                raise _make_truncation_error(path)
        try:
            yield igzip.IGzipFile(fileobj=file) if start[:2] == b"\x1f\x8b" else file
        except EOFError, igzip.BadGzipFile, IsalError:  # type: ignore[misc]
            raise _make_truncation_error(path) from None


def _make_truncation_error(path: Path) -> InputError:
    return InputError(f"{path.name} is truncated or damaged. Download or copy it again.")


def _combine_chunks(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _read_line(stream: Any, path: Path) -> bytes:
    line: bytes = stream.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise InputError(f"{path.name} has a line past the limit of {MAX_LINE_BYTES >> 20} MB.")
    return line


def _open_plain_text(path: Path) -> TableSource | None:
    """Return None unless the first line after any comments is a header that the first rows fit."""
    metadata_lines: list[bytes] = []
    with open_decompressed(path) as stream:
        if stream.peek(4)[:4] in (b"PAR1", b"PK\x03\x04", b"\x28\xb5\x2f\xfd", b"\xd0\xcf\x11\xe0"):
            return None
        header = _read_line(stream, path)
        while header.startswith((b"##", b"# ", b"#\n")) and len(metadata_lines) < MAX_METADATA_LINES:
            metadata_lines.append(header)
            header = _read_line(stream, path)
        raw_lines = [header, *(_read_line(stream, path) for _ in range(SAMPLE_ROW_COUNT))]
    try:
        lines = [header.decode("utf-8-sig")]
        lines += [line.decode() for line in raw_lines[1:] if line.strip() and line[:1] != b"#"]
        delimiter = next((candidate for candidate in "\t," if candidate in lines[0]), " ")
        if delimiter == " ":
            lines = [" ".join(line.split()) for line in lines]
        rows = list(csv.reader(lines, delimiter=delimiter))
    except UnicodeDecodeError, csv.Error:
        return None
    names, sample_rows = [name.strip() for name in rows[0]], rows[1:]
    is_regular = len(rows) == len(lines) and all(len(row) == len(names) for row in sample_rows)
    has_decimal_comma = any(
        "," in cell and cell.replace(",", "").lstrip("-").isdecimal()
        for row in sample_rows[:5]
        for cell in row
    )
    if len(set(names)) < max(len(names), 3) or not is_regular or has_decimal_comma:
        return None
    data_offset = sum(map(len, metadata_lines)) + len(header)
    metadata = [line.decode(errors="replace").strip() for line in metadata_lines]
    return TableSource(path, names, sample_rows, metadata, delimiter, data_offset)


def _open_general_table(path: Path) -> TableSource:
    from evidence.io.tables.reader import TableFile

    table = TableFile(path)
    first_batch = next(table.iter_batches(table.names), None)
    columns = (
        [column[:SAMPLE_ROW_COUNT].to_pylist() for column in first_batch.columns.values()]
        if first_batch
        else []
    )
    rows = [["" if cell is None else str(cell) for cell in row] for row in zip(*columns, strict=True)]
    return TableSource(path, table.names, rows, [], None, has_decimal_comma=table.decimal == ",")
