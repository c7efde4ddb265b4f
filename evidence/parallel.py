"""Block-wise multithreading.

Block sizes depend on the data alone and BLAS runs single-threaded, so results do not depend on the number
of cores or on timing.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

from evidence.progress import Progress, ignore_progress

MAX_WORKERS = 8
"""More threads mostly wait for the GIL and memory bandwidth."""

BLOCK_VALUES = 1 << 22
"""16 MB of float32: small enough for the allocator to reuse, where larger blocks get fresh pages."""


def map_in_threads[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    progress: Progress = ignore_progress,
    stage: str = "",
) -> Iterator[Result]:
    """Map `function` over `items` in threads. An exception cancels the items not yet started."""
    pool = ThreadPoolExecutor(min(os.process_cpu_count() or 1, MAX_WORKERS))
    try:
        for completed_count, result in enumerate(pool.map(function, items), start=1):
            progress(stage, completed_count / len(items))
            yield result
    finally:
        pool.shutdown(cancel_futures=True)


def split_ranges(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def split_rows(row_count: int, width: int) -> list[slice]:
    """Return slices of about BLOCK_VALUES values, with enough rows for an efficient matrix product."""
    return split_ranges(row_count, max(32, BLOCK_VALUES // width))
