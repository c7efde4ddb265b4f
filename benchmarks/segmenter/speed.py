"""The time to read, segment and measure a full cohort's scans, including the start of worker processes.

python -m benchmarks.segmenter.speed [--scans N] [--real DIRECTORY]
"""

import os
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import click
from joblib.externals.loky import get_reusable_executor

from evidence.cardiac_mri.batch import measure_scans
from evidence.io.mri_scans import read_scan
from evidence.io.scan_files import list_scan_files
from worlds.generate import generate
from worlds.settings import WorldSettings


def time_measurement(label: str, directory: Path, scan_count: int) -> None:
    """The files in `directory` are repeated to reach `scan_count`."""
    paths = list(islice(cycle(list_scan_files(directory)), scan_count))
    start = time.perf_counter()
    measure_scans(paths)
    seconds = time.perf_counter() - start
    get_reusable_executor(reuse=True).shutdown()
    print(f"| {label} | {read_scan(paths[0]).cine.shape} | {seconds:.1f} |", flush=True)


@click.command()
@click.option("--scans", default=10_800)
@click.option("--real", type=click.Path(exists=True, path_type=Path), help="A directory of real scans.")
def main(scans: int, real: Path | None) -> None:
    print(f"{scans:,} scans on {os.process_cpu_count()} cores\n\n| Scans | Cine | Seconds |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        # This seed draws the largest image size.
        generate(
            WorldSettings.sized("tiny", seed=1, people=600, small_scans=False, minimal=True), Path(directory)
        )
        time_measurement("Generated, with T1 maps", Path(directory, "release", "imaging"), scans)
    if real:
        time_measurement("Real", real, scans)


if __name__ == "__main__":
    main()
