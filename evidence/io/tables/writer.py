"""Writes rows of results as CSV, TSV or Parquet."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evidence.errors import InputError
from evidence.io.atomic_write import write_atomically

DELIMITERS = {".csv": ",", ".tsv": "\t"}
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def validate_table_path(path: Path) -> None:
    if path.suffix.lower() not in (*DELIMITERS, ".parquet"):
        raise InputError(f"Cannot write a table to {path.name}: the name must end in .csv, .tsv or .parquet.")


def escape_formula(text: str) -> str:
    """Prefix text that a spreadsheet would evaluate with an apostrophe."""
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) else text


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write `rows`, which share their keys, in the format that the suffix of `path` names."""
    validate_table_path(path)
    if delimiter := DELIMITERS.get(path.suffix.lower()):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter)
        writer.writerow(rows[0])
        writer.writerows([_format_cell(value) for value in row.values()] for row in rows)
        write_atomically(path, text.getvalue().encode())
        return
    import pyarrow as pa
    import pyarrow.parquet as pq

    content = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), content)
    write_atomically(path, content.getvalue())


def _format_cell(value: Any) -> Any:
    value = "; ".join(value) if isinstance(value, list) else value
    return escape_formula(value) if isinstance(value, str) else value
