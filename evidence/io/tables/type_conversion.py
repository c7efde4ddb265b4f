"""Conversion of Arrow columns to NumPy text and numbers."""

from contextlib import suppress
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evidence.errors import InputError
from evidence.io.tables.csv_dialect import GROUPED_DIGITS, DecimalMark, detect_decimal_mark
from evidence.typing import Floats, Ints, Strings

MISSING_PATTERN = r"(?i)^(|\.|-+|\?|n/?a|n\.a\.|<na>|-?nan|nat|null|none|missing|#n/a|#num!|#value!|#div/0!)$"
THOUSANDS_SEPARATOR = r"[ '\x{a0}\x{202f}\x{2019}]"
"""Besides a point or a comma."""
MAX_TEXT_LENGTH = 1000
"""A NumPy string array is as wide as its longest element."""


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view())


def _normalise_text(column: pa.Array) -> pa.Array:
    """Cast to trimmed text, with missing markers empty. Integral floats lose their `.0`."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), pa.nulls(len(column), column.type), column)
        with suppress(pa.ArrowInvalid):
            column = column.cast(pa.int64())
    trimmed = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return pc.replace_substring_regex(trimmed, MISSING_PATTERN, "")


def mask_matches(column: pa.Array, pattern: str) -> pa.Array:
    """Set cells whose text matches `pattern` to null."""
    column = _decode_dictionary(column)
    matched = pc.match_substring_regex(column.cast(pa.string()), pattern)
    return pc.if_else(matched, pa.nulls(len(column), column.type), column)


def encode_levels(column: pa.Array, context: str) -> tuple[Strings, Ints]:
    """Return the distinct normalised texts and each cell's index into them."""
    if not len(column) or pa.types.is_null(column.type):
        return np.array([""]), np.zeros(len(column), np.intp)
    encoded = _decode_dictionary(column).dictionary_encode(null_encoding="encode")
    texts = [text or "" for text in _normalise_text(encoded.dictionary).to_pylist()]
    if max(map(len, texts)) > MAX_TEXT_LENGTH:
        raise InputError(
            f"{context} has text over the limit of {MAX_TEXT_LENGTH} characters. Check its quotes."
        )
    return np.array(texts, dtype=np.str_), to_integers(encoded.indices)


def to_integers(column: pa.Array) -> Ints:
    """View an integer column that has no nulls."""
    return cast(Ints, np.from_dlpack(column))


def to_floats(column: pa.Array) -> Floats:
    """Convert to floats, NaN where null. `Array.to_numpy` is avoided because it imports pandas."""
    if column.type not in (pa.float32(), pa.float64()):
        column = column.cast(pa.float64(), safe=False)
    return pa.RecordBatch.from_arrays([column], [""]).to_tensor(null_to_nan=True).to_numpy()[:, 0]


def parse_numbers(column: pa.Array, decimal: DecimalMark | None, context: str) -> Floats | None:
    """Return floats, NaN where missing, or None if any cell is non-numeric."""
    column = _decode_dictionary(column)
    if not is_text(column):
        return None if pa.types.is_temporal(column.type) else _try_cast(column)
    if decimal != "," and (values := _try_cast(column)) is not None:
        return values
    if (
        decimal == ","
        and not _has_match(column, r"\.")
        and (values := _try_cast(pc.replace_substring(column, ",", "."))) is not None
    ):
        return values
    text = pc.replace_substring(_normalise_text(column), "\N{MINUS SIGN}", "-")
    spaced = pc.match_substring_regex(text, rf"^[-+]?\d{{1,3}}({THOUSANDS_SEPARATOR}\d{{3}})+([.,]\d*)?$")
    text = pc.if_else(spaced, pc.replace_substring_regex(text, THOUSANDS_SEPARATOR, ""), text)
    if _has_match(text, r"[^-+.,\deEinfINFty]"):
        return None
    return _try_cast(
        pc.replace_substring_regex(_normalise_decimal_marks(text, decimal, context), "^$", "nan")
    )


def _normalise_decimal_marks(text: pa.Array, decimal: DecimalMark | None, context: str) -> pa.Array:
    """Use a decimal point and no thousands marks. The column's own cells override `decimal`."""
    if not _has_match(text, "[,.]" if decimal == "," else ","):
        return text
    marked = text.filter(pc.match_substring_regex(text, "[,.]"))
    decimal = detect_decimal_mark(marked[:200].to_pylist()) or decimal
    if decimal is None and _has_match(marked, r"^[-+]?\d{1,3},\d{3}$") and not _has_match(marked, ",.*,"):
        raise InputError(
            f"{context} has numbers such as 1,234, where the comma could mark thousands or a fraction. "
            "Save it with decimal points and no thousands marks."
        )
    mark, group = (",", ".") if decimal == "," else (".", ",")
    grouped = pc.match_substring_regex(text, rf"^{GROUPED_DIGITS.format(group=group)}(\{mark}\d*)?$")
    text = pc.if_else(grouped, pc.replace_substring(text, group, ""), text)
    return pc.replace_substring(text, mark, ".")


def _decode_dictionary(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    return column.cast(pa.string()) if pa.types.is_string_view(column.type) else column


def _has_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())


def _try_cast(column: pa.Array) -> Floats | None:
    try:
        return to_floats(column)
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None
