"""Delimited text: detection of the separator, header and decimal mark, and block-wise parsing."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from evidence.errors import InputError

DecimalMark = Literal[".", ","]

SEPARATORS = ("\t", ";", ",", "|", " ")
"""In order of preference. A space stands for any run of spaces and tabs."""
SAMPLE_BYTES = 4 << 20
"""Two lines must fit: a row of 100,000 numbers takes about a megabyte."""
SAMPLE_LINES = 60
BLOCK_BYTES = 16 << 20
GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

NUMBER_PATTERN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
GROUPED_DIGITS = r"[-+]?[1-9]\d{{0,2}}(\{group}\d{{3}})+"
"""Thousands groups. With a single mark, as in 1,234, this also matches a decimal fraction."""


@dataclass(frozen=True)
class CsvDialect:
    """`offset` is the byte offset of the first data row. `decimal` is None if undetermined."""

    separator: str
    names: list[str]
    offset: int
    decimal: DecimalMark | None


def open_decompressed(path: Path) -> pa.NativeFile:
    """Open `path`, detecting gzip and zstd by magic number."""
    with path.open("rb") as file:
        magic = file.read(4)
    compression = "gzip" if magic.startswith(GZIP_MAGIC) else "zstd" if magic == ZSTD_MAGIC else None
    return pa.input_stream(str(path), compression=compression)


def detect_dialect(path: Path) -> CsvDialect:
    """The separator is the one that splits the most lines into the same number of cells."""
    lines = _read_sample_lines(path)
    splits = {separator: [_split_line(line, separator) for line, _ in lines] for separator in SEPARATORS}
    separator = max(SEPARATORS, key=lambda candidate: _find_modal_width(splits[candidate])[1])
    rows = splits[separator]
    width, row_count = _find_modal_width(rows)
    if not row_count:
        raise InputError(
            f"{path.name} has no detectable separator. Save it with a header and with commas, semicolons "
            "or tabs between the values."
        )
    index, names = _find_header(rows, width, path)
    cells = [cell for row in rows[index + 1 :] for cell in row[:200]]
    has_decimal_comma = separator == ";" and any(
        "," in cell and NUMBER_PATTERN.fullmatch(cell) for cell in cells
    )
    return CsvDialect(
        separator, names, lines[index][1], detect_decimal_mark(cells) or ("," if has_decimal_comma else None)
    )


def iter_text_batches(path: Path, dialect: CsvDialect) -> Iterator[pa.RecordBatch]:
    """Yield the data rows as strings, BLOCK_BYTES at a time.

    Arrow's streaming reader is not used: it reads far ahead on a thread that can outlive its caller.
    """
    with open_decompressed(path) as stream:
        stream.read(dialect.offset)
        for block in _iter_row_blocks(stream, path):
            if dialect.separator == " ":
                block = b"\n".join(b" ".join(line.split()) for line in block.splitlines())
            if block.strip():
                yield from _parse_block(block, dialect, path).to_batches()


def _iter_row_blocks(stream: pa.NativeFile, path: Path) -> Iterator[bytes]:
    """Blocks that end between rows, and not at a line break inside a quoted cell."""
    remainder = b""
    while chunk := stream.read(BLOCK_BYTES):
        block = remainder + chunk
        end = _find_last_line_end(block, len(block))
        if b'"' in block and block.count(b'"', 0, end) % 2:
            end = _find_last_line_end(block, block.rfind(b'"', 0, end)) or end
        if not end and len(block) > SAMPLE_BYTES:
            raise _make_line_length_error(path)
        end = len(block) if len(chunk) < BLOCK_BYTES else end
        yield block[:end]
        remainder = block[end:]
    yield remainder


def _find_last_line_end(block: bytes, before: int) -> int:
    return block.rfind(b"\n", 0, before) + 1 or block.rfind(b"\r", 0, before) + 1


def _parse_block(block: bytes, dialect: CsvDialect, path: Path) -> pa.Table:
    invalid_widths: list[int] = []

    def handle_invalid_row(row: arrow_csv.InvalidRow) -> str:
        if not row.text.strip(f' \t"{dialect.separator}') or row.text.startswith("#"):
            return "skip"
        invalid_widths.append(row.actual_columns)
        return "error"

    block.decode()  # Arrow would print, and not raise, a failure to decode a ragged row
    arrow_buffer = pa.BufferOutputStream()  # Arrow's threads must not be left holding a Python object at exit
    arrow_buffer.write(block)
    keys = [str(position) for position in range(len(dialect.names))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(arrow_buffer.getvalue()),
            arrow_csv.ReadOptions(column_names=keys, block_size=len(block) + 1, use_threads=False),
            arrow_csv.ParseOptions(
                delimiter=dialect.separator, newlines_in_values=True, invalid_row_handler=handle_invalid_row
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.string()), strings_can_be_null=True, check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        if not invalid_widths:
            raise
        raise InputError(
            f"{path.name} has a row of {invalid_widths[0]} values under a header of {len(keys)}. It may be "
            "truncated, end in a note, or have a separator inside an unquoted value: export it again."
        ) from None
    if b'"' in block and block.count(b'"') % 2 and pc.any(pc.match_substring(table[-1], "\n")).as_py():
        raise InputError(f"{path.name} has a quote that is never closed, and hides rows. Remove it.")
    return table


def _make_line_length_error(path: Path) -> InputError:
    return InputError(f"{path.name} has lines over the limit of 2 MB. Save it as Parquet.")


def detect_decimal_mark(cells: list[str]) -> DecimalMark | None:
    """Return the majority decimal mark of the unambiguous `cells`, or None."""
    marks: tuple[tuple[DecimalMark, str], ...] = ((".", ","), (",", "."))
    votes: Counter[DecimalMark] = Counter()
    for mark, other in marks:
        fraction = re.compile(rf"[-+]?[\d{other}]*\{mark}\d+([eE][-+]?\d+)?|\d{{1,3}}(\{other}\d{{3}}){{2,}}")
        ambiguous = re.compile(GROUPED_DIGITS.format(group=mark))
        votes[mark] = sum(bool(fraction.fullmatch(cell)) and not ambiguous.fullmatch(cell) for cell in cells)
    mark, count = votes.most_common(1)[0]
    return mark if count else None


def _read_sample_lines(path: Path) -> list[tuple[str, int]]:
    """Return the first non-empty, non-comment lines, with their end offsets."""
    with open_decompressed(path) as stream:
        sample = stream.read(SAMPLE_BYTES)
    raw = sample.splitlines(keepends=True)
    if len(sample) == SAMPLE_BYTES:
        raw.pop()
        if len(raw) < 2:
            raise _make_line_length_error(path)
    lines, end = [], 0
    for line in raw:
        end += len(line)
        text = line.decode("utf-8-sig").rstrip("\r\n")
        if text.strip(' \t,;|"') and not text.startswith(("##", "# ")):
            lines.append((text, end))
        if len(lines) == SAMPLE_LINES:
            break
    if len(lines) < 2:
        raise InputError(f"{path.name} has no rows. Export it again, with a header and its data.")
    return lines


def _split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = " ".join(line.split())
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])]
    except csv.Error:  # a long line split on the wrong separator makes an oversized cell
        return [line]


def _find_modal_width(rows: list[list[str]]) -> tuple[int, int]:
    """Return the modal row width (later rows win ties) and its frequency."""
    width, count = Counter(len(row) for row in reversed(rows)).most_common(1)[0]
    return width, count if width > 1 else 0


def _find_header(rows: list[list[str]], width: int, path: Path) -> tuple[int, list[str]]:
    """The header's position and names. A title above it is narrower, or padded with empty cells."""
    full_rows = [index for index, row in enumerate(rows) if len(row) == width]
    filled_columns = [column for column in range(1, width) if any(rows[index][column] for index in full_rows)]
    index = next(
        (
            index
            for index in full_rows
            if 2 * sum(bool(rows[index][column]) for column in filled_columns) > len(filled_columns)
        ),
        full_rows[0],
    )
    row = rows[index]
    if not (any(map(NUMBER_PATTERN.fullmatch, row)) and re.search(r"\d", row[0])):
        return index, row
    if index and len(previous_row := rows[index - 1]) == width - 1:
        # Either every row ends in a separator, or R wrote row names and no heading for them.
        return index - 1, ["", *previous_row] if width - 1 in filled_columns else [*previous_row, ""]
    raise InputError(
        f"{path.name} has no header with a name for each of its {width} columns. Add one as its first line."
    )
