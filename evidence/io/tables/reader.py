"""The table reader: Parquet or delimited text, optionally compressed."""

import json
import re
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from evidence.errors import InputError
from evidence.io.tables.batch import TableBatch
from evidence.io.tables.csv_dialect import DecimalMark, detect_dialect, iter_text_batches, open_decompressed
from evidence.io.tables.vendor_layouts import detect_vendor_layout

MAX_COLUMNS = 100_000
BATCH_CELLS = 1 << 22
UNNAMED = "(unnamed)"
"""The name of a first column with no heading, which is how pandas and R save their row labels."""
ENTITY_PREFIX = re.compile(r"^(participant|hesin(_[a-z]+)?|(?P<olink>olink_instance_\d))\.(?=\w)")
"""The table name that UK Biobank's `dx extract_dataset` writes before each field."""


def normalise_column_name(name: str) -> str:
    """Case-fold `name` and strip spaces, punctuation and an ENTITY_PREFIX."""
    return re.sub(r"[\W_]+", "", ENTITY_PREFIX.sub("", name.casefold()))


class TableFile:
    """A table with a parsed header. Rows are read lazily. Thread-safe."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._local = threading.local()
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path.")
        with self.translate_errors():
            with open_decompressed(path) as stream:
                magic = stream.read(4)
            if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                raise InputError(f"{path.name} is a workbook or an archive. Save the table as CSV.")
            self.vendor_layout = None if magic == b"PAR1" else detect_vendor_layout(path)
            self._dialect = self.vendor_layout.dialect if self.vendor_layout else None
            if self._dialect is None and magic != b"PAR1":
                self._dialect = detect_dialect(path)
            stored_names = self._dialect.names if self._dialect else self._schema.names
        self.decimal: DecimalMark | None = self._dialect.decimal if self._dialect else None
        self._stored_names = stored_names
        self._positions = self._index_columns(stored_names)
        self.names = list(self._positions)

    @property
    def is_parquet(self) -> bool:
        return self._dialect is None

    def find_column(self, *candidates: str) -> str | None:
        """Return the first candidate present, ignoring case and punctuation."""
        for candidate in candidates:
            matches = (
                [candidate]
                if candidate in self._positions
                else self._names_by_key.get(normalise_column_name(candidate), [])
            )
            if len(matches) > 1:
                raise InputError(f"{self.path.name} has both {' and '.join(matches)}. Rename one of them.")
            if matches:
                return matches[0]
        return None

    def require_column(self, *candidates: str, setting: str) -> str:
        """Return the first candidate present, or raise an error that names the TOML `setting`."""
        if (name := self.find_column(*candidates)) is None:
            raise InputError(
                f"{self.path.name} has no column {candidates[0]}: {self._format_column_names()}. "
                f"Set `{setting}` in the cohort's TOML."
            )
        return name

    def resolve_column(self, configured: str | None, *defaults: str, setting: str) -> str | None:
        """Return the `configured` column, which must exist, or else the first of `defaults` present."""
        return self.require_column(configured, setting=setting) if configured else self.find_column(*defaults)

    def is_numeric(self, name: str) -> bool:
        """Whether the Parquet schema types the column as floating point."""
        return self.is_parquet and pa.types.is_floating(self._schema.field(self._positions[name]).type)

    def find_index_column(self) -> str | None:
        """The column that pandas or R wrote the row labels to."""
        if self._dialect:
            return self.find_column(UNNAMED)
        metadata = json.loads((self._schema.metadata or {}).get(b"pandas", "{}"))
        return next((name for name in metadata.get("index_columns", []) if name in self.names), None)

    def read_columns(self, names: Sequence[str] | None = None) -> TableBatch[TableFile]:
        names = self.names if names is None else list(dict.fromkeys(names))
        if self._dialect:
            parts = [part.columns for part in self.iter_batches(names)]
            return TableBatch(
                self, {name: pa.concat_arrays([part[name] for part in parts]) for name in names}
            )
        with self.translate_errors():
            stored_names = [self._stored_names[self._positions[name]] for name in names]
            table = self._get_parquet_reader().read(stored_names, use_threads=False)
            return TableBatch(
                self,
                {name: _combine_chunks(table[key]) for name, key in zip(names, stored_names, strict=True)},
            )

    def iter_batches(self, names: Sequence[str]) -> Iterator[TableBatch[TableFile]]:
        """Yield consecutive non-empty rows in bounded memory."""
        positions = {name: self._positions[name] for name in names}
        with self.translate_errors():
            if self._dialect is None:
                stored_names = {name: self._stored_names[index] for name, index in positions.items()}
                size = max(1, BATCH_CELLS // len(stored_names))
                for batch in self._get_parquet_reader().iter_batches(
                    size, columns=list(stored_names.values())
                ):
                    yield TableBatch(self, {name: batch[key] for name, key in stored_names.items()})
                return
            count = 0
            for batch in map(_drop_empty_rows, iter_text_batches(self.path, self._dialect)):
                count += len(batch)
                yield TableBatch(self, {name: batch.column(index) for name, index in positions.items()})
        if not count:
            raise InputError(f"{self.path.name} has no rows. Export it again, with a header and its data.")

    def describe_column(self, name: str) -> str:
        return f"The column {name} of {self.path.name}"

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert library errors, which may quote a row, to InputError."""
        try:
            yield
        except PermissionError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            if isinstance(error, UnicodeError):
                raise InputError(f"{self.path.name} is not UTF-8 text. Save it as CSV UTF-8.") from None
            raise InputError(
                f"{self.path.name} is truncated, corrupt or not a table. Copy or export it again."
            ) from None

    def _get_parquet_reader(self) -> pq.ParquetFile:
        """Cached per thread: construction takes milliseconds with thousands of columns."""
        if not hasattr(self._local, "reader"):
            self._local.reader = pq.ParquetFile(
                self._open_seekable(), metadata=self._metadata, pre_buffer=False
            )
        return self._local.reader

    @cached_property
    def _schema(self) -> pa.Schema:
        return self._get_parquet_reader().schema_arrow

    def _open_seekable(self) -> pa.NativeFile:
        stream = open_decompressed(self.path)
        return stream if stream.seekable() else pa.BufferReader(stream.read_buffer())

    @cached_property
    def _metadata(self) -> pq.FileMetaData:
        return pq.read_metadata(self._open_seekable())

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        keys: dict[str, list[str]] = {}
        for name in self.names:
            keys.setdefault(normalise_column_name(name), []).append(name)
        return keys

    def _index_columns(self, stored_names: list[str]) -> dict[str, int]:
        if len(stored_names) > MAX_COLUMNS:
            raise InputError(f"{self.path.name} exceeds the limit of {MAX_COLUMNS:,} columns. Drop some.")
        names = [name.strip() or ("" if index else UNNAMED) for index, name in enumerate(stored_names)]
        counts = Counter(names)
        if repeated := [index for index, name in enumerate(names) if name and counts[name] > 1]:
            raise InputError(
                f"{self.path.name} gives column {repeated[0] + 1} the same name as a later one. "
                "Rename or remove one of them."
            )
        positions: dict[str, int] = {}
        for index, name in enumerate(names):
            field = _strip_entity_prefix(name)
            positions[name if field in positions or field in counts else field] = index
        return {name: index for name, index in positions.items() if name}

    def _format_column_names(self) -> str:
        """Omit numbered columns: in a transposed table, those are sample ids."""
        safe_names = [
            name for name in self.names if not re.search(r"\d{2}", name) or re.match(r"p\d+_i\d", name)
        ]
        listing = ", ".join(name[:40] for name in safe_names[:12])
        if not listing or len(self.names) > 40:
            return f"it has {len(self.names):,} others"
        return f"it has {listing}" + (" and others" if len(safe_names[:12]) < len(self.names) else "")


def _strip_entity_prefix(name: str) -> str:
    """Also restore the case of gene symbols, which UK Biobank's Olink tables write in lower case."""
    if (match := ENTITY_PREFIX.match(name)) is None:
        return name
    field = name[match.end() :]
    return field.upper() if match["olink"] and field != "eid" else field


def _combine_chunks(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _drop_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    empty = None
    for column in batch.columns:
        blank = pc.or_kleene(column.is_null(), pc.match_substring_regex(column, r"^\s*$"))
        empty = blank if empty is None else pc.and_(empty, blank)
        if not pc.any(empty).as_py():
            return batch
    return batch.filter(pc.invert(empty))
