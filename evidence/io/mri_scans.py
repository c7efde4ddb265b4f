"""Reading cardiac MRI scans from `.npz` and NIfTI files."""

import io
import math
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evidence.typing import Floats

MAX_BYTES = 512 * 2**20
"""Per array. A clinical stack of 14 x 50 x 512 x 512 in 16 bits takes 350 MiB."""
MIN_SIDE, MAX_SIDE = 16, 1024
MAX_FRAMES = 25
"""More frames than this add time and no precision, so longer cines are subsampled."""
MAX_T1_SLICES = 3
MAX_PIXEL = 1e9
"""Anything larger is a marker for a missing value, and would overflow when squared."""
UNREADABLE, TOO_LARGE = "unreadable file", "too large"


class ScanError(Exception):
    """A scan that cannot be measured. The message is a short reason, under which failures are counted."""


@dataclass(frozen=True)
class Scan:
    """float32 pixels: the middle slice's `cine` (frames, height, width), and `t1` (slices, height, width).

    `t1` has no slices if the file holds no map.
    """

    cine: Floats
    t1: Floats


def read_scan(path: Path) -> Scan:
    """Read the slices that are measured. Missing pixels become zero."""
    try:
        arrays = _read_npz(path) if path.suffix == ".npz" else _read_nifti(path)
    except (OSError, EOFError, ValueError, RuntimeError, MemoryError, zlib.error) as error:
        raise ScanError(UNREADABLE) from error
    cine, t1 = arrays.get("cine"), arrays.get("t1map")
    if cine is None or not _is_image_stack(cine, dimensions=(4,)):
        raise ScanError("no four-dimensional cine")
    frames = _to_float32(cine[len(cine) // 2, :: math.ceil(cine.shape[1] / MAX_FRAMES)])
    if frames.min() == frames.max():
        raise ScanError("blank")
    if t1 is None or not _is_image_stack(t1, dimensions=(2, 3)):
        return Scan(frames, frames[:0])
    slices = t1.reshape(-1, *t1.shape[-2:])
    first = max(0, len(slices) // 2 - MAX_T1_SLICES // 2)
    return Scan(frames, _to_float32(slices[first : first + MAX_T1_SLICES]))


def _read_npz(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename in ("cine.npy", "t1map.npy")]
            if any(entry.file_size > MAX_BYTES for entry in entries):
                raise ScanError(TOO_LARGE)
            # Reading an entry to its end verifies the checksum, which `np.load` skips if a header is corrupt.
            return {
                entry.filename.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(entry)))
                for entry in entries
            }
    except (zipfile.BadZipFile, TokenError) as error:
        raise ScanError(UNREADABLE) from error


def _read_nifti(path: Path) -> dict[str, NDArray[Any]]:
    """NIfTI's axes are (x, y, slices, frames)."""
    import nibabel  # Its import would otherwise delay every worker process.

    try:
        image: Any = nibabel.load(path, mmap=False)
    except (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError) as error:
        raise ScanError(UNREADABLE) from error
    if math.prod(image.shape) * image.get_data_dtype().itemsize > MAX_BYTES:
        raise ScanError(TOO_LARGE)
    return {"cine": np.asarray(image.dataobj).transpose(2, 3, 1, 0)} if image.ndim == 4 else {}


def _is_image_stack(array: NDArray[Any], dimensions: tuple[int, ...]) -> bool:
    return (
        array.ndim in dimensions
        and array.dtype.kind in "uif"
        and array.size > 0
        and all(MIN_SIDE <= side <= MAX_SIDE for side in array.shape[-2:])
    )


def _to_float32(array: NDArray[Any]) -> Floats:
    if array.dtype.itemsize > 1:
        array = np.where(np.abs(array) < np.float32(MAX_PIXEL), array, 0)
    return array.astype(np.float32, order="C")
