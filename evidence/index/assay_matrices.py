"""Standardised assay matrices on disk."""

from dataclasses import dataclass
from pathlib import Path
from threading import Event

import numpy as np

from evidence.cohort.protocols import Assays
from evidence.index.model import Scales
from evidence.index.storage import DiskMatrix, concatenate_records, index_record
from evidence.parallel import split_rows
from evidence.progress import Progress
from evidence.typing import Floats


@dataclass(frozen=True)
class AssayMatrix:
    """The usable molecules, as standardised (molecules, samples) `values`, and why others were skipped."""

    names: list[str]
    values: DiskMatrix
    scales: Scales
    skipped: dict[str, str]


def standardise_rows(values: Floats) -> tuple[Floats, Scales]:
    """Rows with mean 0 and SD 1. An infinite value counts as missing; a constant row has `sd` 0."""
    standardised = np.empty(values.shape, np.float32)
    mean, sd = np.zeros((2, len(values)))
    n = np.zeros(len(values), np.int64)
    for index, (row, output) in enumerate(zip(values, standardised, strict=True)):
        missing = ~np.isfinite(row)
        n[index] = len(row) - np.count_nonzero(missing)
        origin = row[missing.argmin()] if n[index] else 0  # makes a constant row exactly 0
        centred = np.subtract(row, origin, dtype=np.float64)
        np.copyto(centred, 0, where=missing)
        shift = centred.sum() / max(n[index], 1)
        mean[index] = origin + shift
        sd[index] = np.sqrt(max(centred @ centred - n[index] * shift**2, 0) / max(int(n[index]) - 1, 1))
        centred -= shift
        np.multiply(centred, 1 / (sd[index] or 1), out=output, casting="same_kind")
        np.copyto(output, np.nan, where=missing)
    return standardised, Scales(mean, sd, n)


def find_skip_reasons(scales: Scales, min_samples: int) -> list[str]:
    """For each molecule, why it cannot be used, or ""."""
    reasons = np.select(
        [scales.n == 0, scales.n < min_samples, scales.sd == 0],
        ["all values are missing", f"fewer than {min_samples} people have a value", "constant"],
        default="",
    )
    return reasons.tolist()


def store_assays(
    assays: Assays,
    kind: str,
    directory: Path,
    sample_count: int,
    min_samples: int,
    stop: Event,
    progress: Progress,
) -> AssayMatrix:
    """Write `kind/values.bin` under `directory`. Returns a partial matrix once `stop` is set."""
    matrix = DiskMatrix(directory / kind / "values.bin", np.float32, sample_count).create_file()
    names: list[str] = []
    skipped: dict[str, str] = {}
    kept_scales = [Scales(np.empty(0), np.empty(0), np.empty(0, np.int64))]
    for block in split_rows(len(assays.names), sample_count):
        if stop.is_set():
            break
        standardised, scales = standardise_rows(assays.read_block(block.start, block.stop))
        reasons = dict(zip(assays.names[block], find_skip_reasons(scales, min_samples), strict=True))
        usable = np.array([not reason for reason in reasons.values()])
        matrix.write_rows(len(names), standardised if usable.all() else standardised[usable])
        kept_scales.append(index_record(scales, usable))
        names += [name for name, reason in reasons.items() if not reason]
        skipped |= {name: reason for name, reason in reasons.items() if reason}
        progress(f"Reading {kind}s", block.stop / len(assays.names))
    return AssayMatrix(names, matrix, concatenate_records(kept_scales), skipped)
