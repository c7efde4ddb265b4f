"""Columns of a table, converted to text or numbers on request."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidence.errors import InputError
from evidence.io.tables import type_conversion
from evidence.io.tables.csv_dialect import NUMBER_PATTERN, DecimalMark
from evidence.typing import Bools, Floats, Ints, Strings


class BatchSource(Protocol):
    """The file that a batch comes from."""

    @property
    def decimal(self) -> DecimalMark | None: ...

    def describe_column(self, name: str, /) -> str: ...

    def translate_errors(self) -> AbstractContextManager[None]: ...


class TableBatch[Source: BatchSource]:
    def __init__(self, file: Source, columns: dict[str, pa.Array]) -> None:
        self.file = file
        self.columns = columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def mask_missing_codes(
        self, missing: Sequence[float | str], exempt_column: str | None = None
    ) -> TableBatch[Source]:
        """Set cells that equal a `missing` code to null, except in `exempt_column`."""
        if not missing:
            return self
        patterns = [
            re.escape(code) if isinstance(code, str) else _make_number_pattern(code) for code in missing
        ]
        pattern = rf"(?i)^\s*({'|'.join(patterns)})\s*$"
        with self.file.translate_errors():
            masked = {
                name: type_conversion.mask_matches(column, pattern)
                for name, column in self.columns.items()
                if name != exempt_column
            }
        return TableBatch(self.file, self.columns | masked)

    def select_rows(self, rows: Ints) -> TableBatch[Source]:
        indices = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(rows.astype(np.int64))])
        return TableBatch(self.file, {name: column.take(indices) for name, column in self.columns.items()})

    def split_cells(self, name: str, pattern: str) -> tuple[TableBatch[Source], Ints]:
        """Split a column of lists, or of text at `pattern`. Return the items, and the row of each."""
        with self.file.translate_errors():
            lists = self.columns[name]
            if not pa.types.is_nested(lists.type):
                lists = pc.split_pattern_regex(lists.cast(pa.string()), pattern)
            rows = pc.list_parent_indices(lists)
            parents = type_conversion.to_integers(rows) if len(rows) else np.empty(0, np.int64)
            return TableBatch(self.file, {name: lists.flatten()}), parents

    def encode_levels(self, name: str) -> tuple[Strings, Ints]:
        """Return a column's distinct texts (empty for missing) and each row's index into them."""
        with self.file.translate_errors():
            return type_conversion.encode_levels(self.columns[name], self.file.describe_column(name))

    def read_text(self, name: str) -> Strings:
        levels, level_index = self.encode_levels(name)
        return levels[level_index]

    def read_cell(self, name: str, row: int) -> str:
        return str(TableBatch(self.file, {name: self.columns[name].slice(row, 1)}).read_text(name)[0])

    def match_rows(self, name: str | None, predicate: Callable[[str], bool]) -> Bools:
        """Apply `predicate` to each row's upper-cased text. All False if `name` is None."""
        if name is None:
            return np.zeros(len(self), bool)
        levels, level_index = self.encode_levels(name)
        return np.array([predicate(text.upper()) for text in levels.tolist()], bool)[level_index]

    def is_non_numeric(self, name: str) -> bool:
        """Whether the column holds text and no numeric cell."""
        if self.try_read_numbers(name) is not None:
            return False
        return not any(map(NUMBER_PATTERN.fullmatch, self.encode_levels(name)[0].tolist()))

    def try_read_numbers(self, name: str) -> Floats | None:
        """NaN where missing; None if the column holds anything but numbers."""
        return type_conversion.parse_numbers(
            self.columns[name], self.file.decimal, self.file.describe_column(name)
        )

    def read_numbers(self, name: str) -> Floats:
        values = self.try_read_numbers(name)
        if values is None:
            raise InputError(
                f"{self.file.describe_column(name)} must be numeric, but holds text. Empty the "
                "non-numeric cells, or list their text under this table's `missing` in the cohort's TOML."
            )
        return values


def _make_number_pattern(code: float) -> str:
    """A pattern for a number with either decimal mark and any trailing zeros."""
    text = f"{code:.15g}"
    return text.replace(".", "[.,]") + "0*" if "." in text else rf"{text}([.,]0*)?"
