"""Generates a world on disk."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from worlds.arrays import write_npz
from worlds.errors import WorldError
from worlds.ground_truth_writer import write_ground_truth
from worlds.key import AnswerKey, read_key
from worlds.model.simulation import WorldSimulation
from worlds.mri.scanner import Scanner
from worlds.release.tables import write_molecules, write_records
from worlds.release.vcf import write_vcf
from worlds.settings import WorldSettings

Progress = Callable[[str, float], None]
"""Receives a stage name and its completed fraction. It may be called from any thread."""

MAX_THREADS = 4  # the GIL is held between NumPy calls, so more threads gain nothing


def generate(
    settings: WorldSettings,
    directory: Path,
    progress: Progress = lambda stage, done: None,
    *,
    threads: int | None = None,
    scans: bool = True,
) -> AnswerKey:
    """Write `directory/release` and `directory/sealed`, and return the answer key.

    The world is built in a temporary directory and renamed when complete. Its bytes depend only on
    `settings`. `scans=False` omits the images and changes no other file of the dataset.
    """
    directory = Path(directory)
    _require_no_world(directory)
    directory.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".unfinished-", dir=directory) as temporary_directory,
        threadpool_limits(1),
    ):
        release, sealed = Path(temporary_directory, "release"), Path(temporary_directory, "sealed")
        release.mkdir()
        sealed.mkdir()
        progress("Drawing the cohort", 0)
        simulation = WorldSimulation(settings)
        scanners = [Scanner(simulation, visit) for visit in ((1,) if settings.minimal else (1, 2))]
        progress("Drawing the cohort", 1)
        _write_release(simulation, scanners if scans else [], release, progress, threads)
        write_ground_truth(simulation, scanners[0].myocardium.mean_t1, release, sealed)
        _require_no_world(directory)
        # Renaming onto a non-empty directory fails, so only one of two concurrent calls succeeds.
        sealed.rename(directory / "sealed")
        release.rename(directory / "release")
    return read_key(directory / "sealed")


def _require_no_world(directory: Path) -> None:
    for path in (directory / "release", directory / "sealed"):
        if os.path.lexists(path):
            raise WorldError(
                f"{path} already exists, and a world is never overwritten. Choose another directory."
            )


def _write_release(
    simulation: WorldSimulation,
    scanners: list[Scanner],
    release: Path,
    progress: Progress,
    threads: int | None,
) -> None:
    pool = ThreadPoolExecutor(threads or min(os.process_cpu_count() or 1, MAX_THREADS))
    try:
        tables = [
            pool.submit(write_molecules, simulation, release, partial(progress, "Writing assays")),
            pool.submit(write_vcf, simulation, release, partial(progress, "Writing genotypes")),
            pool.submit(write_records, simulation, release),
        ]
        batches = [batch for scanner in scanners for batch in _submit_scans(pool, scanner, release)]
        completed_count = 0
        for job in as_completed(tables + batches):
            job.result()
            if job not in tables:
                completed_count += 1
                progress("Rendering scans", completed_count / len(batches))
    finally:
        pool.shutdown(cancel_futures=True)


def _submit_scans(pool: ThreadPoolExecutor, scanner: Scanner, release: Path) -> list[Future[None]]:
    simulation, first_visit = scanner.simulation, scanner.visit == 1
    directory = release / ("imaging" if first_visit else "imaging_visit2")
    directory.mkdir()

    def write_batch(batch: np.ndarray) -> None:
        for name, arrays in zip(simulation.cohort.ids[batch], scanner.render_scans(batch), strict=True):
            write_npz(directory / f"{name}.npz", arrays, compress=scanner.protocol.compressed)

    sample_indices, size = (
        np.flatnonzero(simulation.imaged if first_visit else simulation.returned),
        scanner.batch_size,
    )
    return [
        pool.submit(write_batch, sample_indices[start : start + size])
        for start in range(0, len(sample_indices), size)
    ]
