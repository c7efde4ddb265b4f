"""Conversions between Arrow and NumPy through buffers, since `pa.array` and `to_numpy` import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evidence.typing import Bools, Ints


def to_numpy(array: pa.Array, dtype: Any, null_value: float = 0) -> NDArray[Any]:
    """Return a numeric or boolean array as `dtype`, with `null_value` for nulls. It may be read-only."""
    if not len(array):
        return np.zeros(0, dtype)
    array = array.cast(pa.from_numpy_dtype(dtype))
    validity, data = array.buffers()
    values: NDArray[Any]
    if dtype is bool:
        values = _unpack_bits(data, array)
    else:
        values = np.frombuffer(data, dtype, array.offset + len(array))[array.offset :]
    if array.null_count:
        return np.where(_unpack_bits(validity, array), values, dtype(null_value))
    return values


def from_numpy(values: NDArray[Any], is_valid: Bools | None = None) -> pa.Array:
    data = _pack_bits(values) if values.dtype == bool else pa.py_buffer(np.ascontiguousarray(values))
    validity = None if is_valid is None else _pack_bits(is_valid)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def encode_text(array: pa.Array) -> tuple[list[str], Ints]:
    """Return the distinct values, stripped and with "" for null, and each row's index among them."""
    encoded = pc.dictionary_encode(array)
    values = [value.strip() for value in encoded.dictionary.to_pylist()]
    return [*values, ""], to_numpy(encoded.indices, np.int32, len(values))


def take_list_elements(lists: pa.Array, element_indices: Ints | int) -> pa.Array:
    """Return one element of each list, null where the list is too short or the index is negative."""
    offsets = to_numpy(lists.offsets, np.int32)
    indices = offsets[:-1] + element_indices
    is_valid = (indices >= offsets[:-1]) & (indices < offsets[1:])
    return lists.values.take(from_numpy(np.where(is_valid, indices, 0), is_valid))


def _pack_bits(values: Bools) -> pa.Buffer:
    return pa.py_buffer(np.packbits(values, bitorder="little"))


def _unpack_bits(buffer: pa.Buffer, array: pa.Array) -> Bools:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(bool)
