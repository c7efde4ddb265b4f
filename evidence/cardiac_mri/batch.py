"""Measurement of a cohort's scans in parallel."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from evidence.cardiac_mri.features.quality import compute_quality_features, find_failure_reasons
from evidence.cardiac_mri.features.shape import compute_shape_features
from evidence.cardiac_mri.features.tissue import compute_tissue_features
from evidence.cardiac_mri.features.unsegmented import compute_unsegmented_features
from evidence.cardiac_mri.segmentation.networks import MODEL_DIRECTORY
from evidence.cardiac_mri.segmentation.pipeline import segment_scans
from evidence.cardiac_mri.segmentation.t1 import T1Protocol, select_t1_protocol
from evidence.io.mri_scans import MIN_SIDE, Scan, ScanError, read_scan
from evidence.progress import Progress, ignore_progress
from evidence.typing import Bools, Floats

CHUNK_SIZE = 64
"""Scans per array call: enough to amortise Python's overhead, and few enough to stay in the CPU cache."""
CHUNK_BYTES = 128 * 2**20
MIN_SCANS_FOR_WORKERS = 1000
"""Starting worker processes costs about as much as they save on this many scans."""
PROTOCOL_SAMPLE_SIZE = 48

type BatchMeasurer = Callable[[list[Scan]], tuple[dict[str, Floats], list[str]]]
"""Returns each feature's values, and each scan's failure reason."""


@dataclass(frozen=True)
class Measurements:
    """`values` is (scans, features). Features named `t1_...` are NaN for a scan with no usable T1 map."""

    names: list[str]
    values: Floats
    failure_reasons: list[str]
    """An empty string for a usable scan. The other scans' rows of `values` are NaN."""

    @property
    def is_usable(self) -> Bools:
        return np.isfinite(self.values[:, 0])

    def get_column(self, name: str) -> Floats:
        return self.values[:, self.names.index(name)]

    def count_failures(self) -> Counter[str]:
        return Counter(sorted(filter(None, self.failure_reasons)))

    def format_summary(self) -> str:
        reasons = "; ".join(f"{reason}: {count:,}" for reason, count in self.count_failures().items())
        summary = f"{self.is_usable.sum():,} of {len(self.values):,} scans were measured."
        return f"{summary} Excluded ({reasons})." if reasons else summary


def measure_scans(
    paths: Sequence[Path], progress: Progress = ignore_progress, model_directory: Path = MODEL_DIRECTORY
) -> Measurements:
    """Segment and measure every scan. The result does not depend on the number of cores."""
    with threadpool_limits(1, "blas"):
        protocol = infer_protocol(paths, model_directory)
        measure_batch = partial(_measure_segmented, protocol=protocol, model_directory=model_directory)
        return _measure_in_parallel(paths, measure_batch, progress)


def measure_unsegmented_scans(paths: Sequence[Path], progress: Progress = ignore_progress) -> Measurements:
    """Compute the features that need no segmentation, for every readable scan."""
    return _measure_in_parallel(paths, _measure_unsegmented, progress)


def infer_protocol(paths: Sequence[Path], model_directory: Path) -> T1Protocol:
    """How the T1 maps relate to the cines, estimated from evenly spaced scans."""
    scans = next(_read_batches(paths[:: max(1, len(paths) // PROTOCOL_SAMPLE_SIZE)], {}), {})
    return select_t1_protocol(list(scans.values()), model_directory) if scans else T1Protocol()


def _measure_in_parallel(
    paths: Sequence[Path], measure_batch: BatchMeasurer, progress: Progress
) -> Measurements:
    # Measuring an empty image gives the names, so that each is written only beside its formula.
    empty = np.zeros((1, MIN_SIDE, MIN_SIDE), np.float32)
    names = list(measure_batch([Scan(empty, empty)])[0])
    values, reasons = np.empty((len(paths), len(names))), list[str]()
    worker_count = -1 if len(paths) >= MIN_SCANS_FOR_WORKERS else 1
    # Much of the work holds the GIL. Loky starts fresh interpreters, so it is safe beside a server's threads.
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        for rows, chunk_reasons in joblib.Parallel(worker_count, return_as="generator")(
            joblib.delayed(_measure_files)(paths[start : start + CHUNK_SIZE], measure_batch, len(names))
            for start in range(0, len(paths), CHUNK_SIZE)
        ):
            values[len(reasons) : len(reasons) + len(rows)] = rows
            reasons += chunk_reasons
            progress("Measuring scans", len(reasons) / len(paths))
    return Measurements(names, values, reasons)


def _read_batches(paths: Sequence[Path], reasons: dict[int, str]) -> Iterator[dict[int, Scan]]:
    """Batches of bounded size, by index in `paths`. Records in `reasons` why any file cannot be read."""
    batch: dict[int, Scan] = {}
    byte_count = 0
    for index, path in enumerate(paths):
        try:
            batch[index] = read_scan(path)
            byte_count += batch[index].cine.nbytes + batch[index].t1.nbytes
        except ScanError as error:
            reasons[index] = str(error)
        if batch and (byte_count > CHUNK_BYTES or index == len(paths) - 1):
            yield batch
            batch, byte_count = {}, 0


def _measure_files(
    paths: Sequence[Path], measure_batch: BatchMeasurer, feature_count: int
) -> tuple[Floats, list[str]]:
    cv2.setNumThreads(1)  # On images this small, OpenCV's threads cost more than they save.
    rows, reasons = np.empty((len(paths), feature_count)), dict[int, str]()
    for batch in _read_batches(paths, reasons):
        features, batch_reasons = measure_batch(list(batch.values()))
        rows[list(batch)] = np.array(list(features.values())).T
        reasons.update(zip(batch, batch_reasons, strict=True))
    rows[[index for index, reason in reasons.items() if reason]] = np.nan
    return rows, [reasons[index] for index in range(len(paths))]


def _measure_segmented(
    scans: list[Scan], protocol: T1Protocol, model_directory: Path
) -> tuple[dict[str, Floats], list[str]]:
    segmentation = segment_scans(scans, protocol, model_directory)
    cines, maps = segmentation.cines, segmentation.maps
    scan_index = maps.scan_index[maps.is_detected]
    slice_counts = np.bincount(scan_index, minlength=len(scans))
    divisor = np.where(slice_counts, slice_counts, np.nan)
    tissue = {
        name: np.bincount(scan_index, values[maps.is_detected], len(scans)) / divisor
        for name, values in compute_tissue_features(maps, segmentation.septum_angle[maps.scan_index]).items()
    }
    # Where scans come on several grids, this lets a fit distinguish a finer grid from a larger heart.
    grid = {"grid": np.log([max(scan.cine.shape[1:]) for scan in scans])}
    shape = compute_shape_features(cines, segmentation.septum_angle)
    return shape | grid | tissue | compute_quality_features(cines), find_failure_reasons(cines)


def _measure_unsegmented(scans: list[Scan]) -> tuple[dict[str, Floats], list[str]]:
    return compute_unsegmented_features(scans), [""] * len(scans)
