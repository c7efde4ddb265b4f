"""Worker pools. Each kind of task has its own, so that a slow kind never blocks another."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue

from bot.slack.log_redaction import log

Job = Callable[[], None]
MAX_WAIT_SECONDS = 3


class PriorityLock:
    """Lets a burst of requests be acknowledged before workers compete for the ledger and the GIL."""

    def __init__(self) -> None:
        self._holder_count = 0
        self._changed = threading.Condition()
        self._lock = threading.Lock()

    @contextmanager
    def acquire(self) -> Iterator[None]:
        """Serialise holders in process, which is much faster than SQLite's busy-wait."""
        with self._changed:
            self._holder_count += 1
        try:
            with self._lock:
                yield
        finally:
            with self._changed:
                self._holder_count -= 1
                if not self._holder_count:
                    self._changed.notify_all()

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._holder_count, MAX_WAIT_SECONDS)


class WorkerPool:
    """Runs jobs on `thread_count` threads. Jobs with the same key run sequentially, in order.

    Unlike an executor's, the threads are daemons, so shutdown never waits for a lab or a model. Interrupted
    requests remain in the queue.
    """

    def __init__(self, name: str, thread_count: int) -> None:
        self._waiting: dict[Hashable, deque[Job]] = {}
        self._ready: SimpleQueue[Hashable] = SimpleQueue()
        self._changed = threading.Condition()
        self._closed = False
        self._thread_count = thread_count
        for _ in range(thread_count):
            threading.Thread(target=self._run_worker, name=name, daemon=True).start()

    def submit_job(self, key: Hashable, job: Job) -> None:
        with self._changed:
            if key not in self._waiting:
                self._waiting[key] = deque()
                self._ready.put(key)
            self._waiting[key].append(job)

    def wait_until_idle(self, timeout: float) -> None:
        """Block until all jobs have finished, or for `timeout` seconds."""
        with self._changed:
            self._changed.wait_for(lambda: not self._waiting, timeout)

    def close(self) -> None:
        """Stop starting jobs."""
        self._closed = True
        for _ in range(self._thread_count):
            self._ready.put(None)

    def _run_worker(self) -> None:
        while (key := self._ready.get()) is not None and not self._closed:
            with self._changed:
                job = self._waiting[key].popleft()
            try:
                job()
            except Exception:
                log.exception("Unhandled exception in a worker job")
            with self._changed:
                if self._waiting[key]:
                    self._ready.put(key)
                else:
                    del self._waiting[key]
                    self._changed.notify_all()
