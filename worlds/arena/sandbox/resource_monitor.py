"""Enforces a turn's resource limits from outside the sandbox."""

import os
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from worlds.arena.limits import MEGABYTE, Limits

POLL_SECONDS = 0.1
POLLS_PER_DISK_CHECK = 10
MAX_OUTPUT_BYTES = 16 * MEGABYTE
MIN_FILE_BYTES = 16_384
"""The minimum size charged per file, which also bounds the file count."""
DISK_LIMIT_MESSAGE = "the working directory exceeded its limit or could not be read, and was emptied"


def wait_within_limits(
    process: subprocess.Popen[bytes],
    limits: Limits,
    seconds: float,
    work_directory: Path,
    outputs: list[IO[bytes]],
) -> str | None:
    """Return None when `process` exits, or a description of the limit that it exceeds while running."""
    deadline, root, poll_count = time.monotonic() + seconds, psutil.Process(process.pid), 0
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
            return None
        poll_count += 1
        processes = root.children(recursive=True)
        if time.monotonic() > deadline:
            return f"it ran for over {seconds:.0f} seconds"
        if len(processes) > limits.processes:
            return f"it started over {limits.processes} processes"
        if _exceeds_memory(processes, limits.memory):
            return f"it used over {limits.memory // MEGABYTE:,} MB of memory"
        if any(os.fstat(file.fileno()).st_size > MAX_OUTPUT_BYTES for file in outputs):
            return f"it printed over {MAX_OUTPUT_BYTES // MEGABYTE} MB"
        if poll_count % POLLS_PER_DISK_CHECK == 0 and exceeds_disk_limit(work_directory, limits.disk):
            return DISK_LIMIT_MESSAGE


def _exceeds_memory(processes: list[psutil.Process], limit: int) -> bool:
    """RSS is cheap to read but double-counts shared pages, so PSS confirms an excess."""
    resident = {}
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            resident[process] = process.memory_info().rss
    if sum(resident.values()) <= limit:
        return False
    for process in list(resident):
        with suppress(psutil.Error):
            resident[process] = process.memory_full_info().pss
    return sum(resident.values()) > limit


def exceeds_disk_limit(directory: Path, limit: int) -> bool:
    """`limit` is in bytes. An unreadable directory counts as exceeding it."""
    used, pending = 0, [str(directory)]
    try:
        while pending:
            with suppress(FileNotFoundError, NotADirectoryError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    used += max(entry.stat(follow_symlinks=False).st_size, MIN_FILE_BYTES)
                    if used > limit:
                        return True
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
    except OSError:
        return True
    return False


def remove_tree(directory: Path) -> None:
    """`shutil.rmtree` fails on unreadable or very deep directories, which an agent can create."""
    subprocess.run(["chmod", "-Rf", "u+rwX", directory], check=False)
    subprocess.run(["rm", "-rf", directory], check=True)


@contextmanager
def track_opened_files(release: Path) -> Iterator[list[str]]:
    """Yield a list that, on exit, names the entries of `release` in which a file was opened.

    Directory listings are ignored. Directories use a separate inotify queue, since thousands of images can
    overflow it.
    """
    from inotify_simple import INotify, flags

    opened: list[str] = []
    with INotify() as files, INotify() as directories:
        names = {}
        for entry in release.iterdir():
            queue, mask = (directories, flags.OPEN) if entry.is_dir() else (files, flags.OPEN | flags.ONESHOT)
            names[queue, queue.add_watch(entry, mask)] = entry.name
        yield opened
        events = [(queue, event) for queue in (files, directories) for event in queue.read(timeout=0)]
        opened += sorted({names[queue, event.wd] for queue, event in events if event.mask == flags.OPEN})
