"""Local and Dask executors. Each yields once per completed task."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import psutil

from worlds.arena.evaluation.tasks import EpisodeOutput, ReportCallback, Task
from worlds.arena.limits import GIGABYTE
from worlds.arena.sandbox.resource_monitor import remove_tree
from worlds.errors import WorldError

BYTES_PER_ASSAY = 32
"""Approximate memory per sample x protein while a world is generated or analysed."""
CONNECT_TIMEOUT_SECONDS, WORKER_TIMEOUT_SECONDS, POLL_SECONDS = 10, 60, 0.5


def run_locally(tasks: list[Task], report: ReportCallback, workers: int | None) -> Iterator[None]:
    """`report` is called in the worker processes. If one dies, all are stopped."""
    temporary_directory = Path(tempfile.mkdtemp(prefix="targetcard-evaluate-"))
    worker_count = min(workers or _choose_worker_count(tasks), len(tasks))
    try:
        with suppress(BrokenExecutor):
            pool = joblib.Parallel(worker_count, return_as="generator_unordered", batch_size=1)
            yield from pool(joblib.delayed(task.run_episodes)(report, temporary_directory) for task in tasks)
    finally:
        remove_tree(temporary_directory)


def _choose_worker_count(tasks: list[Task]) -> int:
    assays = max(task.venue.settings.people * task.venue.settings.proteins for task in tasks)
    memory_bound = psutil.virtual_memory().available // (GIGABYTE + BYTES_PER_ASSAY * assays)
    return max(min(joblib.cpu_count(), memory_bound), 1)


def run_on_dask(tasks: list[Task], report: ReportCallback, address: str) -> Iterator[None]:
    """`report` is called in this process. Dask reassigns the task of a dead worker."""
    try:
        from distributed import Client, Queue, wait
    except ImportError:
        raise WorldError("A cluster needs Dask. Install it with `pip install 'targetcard[dask]'`.") from None
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorldError(f"No Dask scheduler answers at {address}. Check the address.") from error
    with client, client.as_current():
        _check_workers(client)
        queue = Queue(client=client)
        remote_tasks = (replace(task, venue=replace(task.venue, paths=None)) for task in tasks)
        running = {client.submit(_run_on_worker, task, queue.name, pure=False) for task in remote_tasks}
        while running:
            with suppress(TimeoutError):
                wait(running, timeout=POLL_SECONDS, return_when="FIRST_COMPLETED")
            completed = {future for future in running if future.done()}
            for message in queue.get(batch=True):
                report(EpisodeOutput.model_validate_json(message))
            running -= completed
            yield from [None] * len(completed)
        queue.close()


def _check_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise WorldError(
            f"No worker joined the cluster in {WORKER_TIMEOUT_SECONDS} seconds. Start one."
        ) from None
    local_version = version("targetcard")
    if set(client.run(version, "targetcard", on_error="return").values()) - {local_version}:
        raise WorldError(f"Every worker needs targetcard {local_version}, as here. Install it there.")


def _run_on_worker(task: Task, queue_name: str) -> None:
    """Use the worker's local directory, which Dask deletes if the worker is killed."""
    from distributed import Queue, get_client, get_worker

    queue = Queue(queue_name, client=get_client())
    task.run_episodes(lambda output: queue.put(output.model_dump_json()), Path(get_worker().local_directory))
