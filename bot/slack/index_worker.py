"""Builds indexes in a subprocess, so that they compete with cards for neither the GIL nor memory.

Run as a module, this file is that subprocess. It writes one JSON line per progress event.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from bot.errors import UserError, format_error
from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from bot.service.registry import World
from evidence.progress import Progress

UPDATE_INTERVAL_SECONDS = 2.0
"""Slack allows about 50 message updates a minute."""
NICENESS = 10


@dataclass(frozen=True, eq=False)
class IndexRequest:
    world: World
    outcome: str | None
    progress: Progress


class IndexWorker:
    """Progress updates rotate among the requests that are waiting for the same world."""

    def __init__(self, context: ServiceContext) -> None:
        self._context = context
        self._requests: deque[IndexRequest] = deque()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def add_request(self, request: IndexRequest) -> None:
        with self._lock:
            self._requests.append(request)

    def has_other_requests(self, world: World) -> bool:
        with self._lock:
            return any(other.world != world for other in self._requests)

    def build_index(self, request: IndexRequest) -> None:
        """Block until the index for `request` exists. Call it from one thread only."""
        world, outcome = request.world, request.outcome
        try:
            if not open_backend(self._context, world).is_built(outcome):
                self._run_subprocess(world, outcome)
            if not open_backend(self._context, world).is_built(outcome):
                raise UserError(f"The files of {world.name} changed while it was indexed. Ask again.")
        finally:
            with self._lock:
                self._requests.remove(request)

    def stop(self) -> None:
        """Terminate the subprocess. Builds are atomic, so no partial index remains."""
        if self._process:
            self._process.terminate()

    def _run_subprocess(self, world: World, outcome: str | None) -> None:
        command = [sys.executable, "-P", "-m", __name__, str(self._context.home), world.name, outcome or ""]
        error_message, next_update = "the process was killed, perhaps for lack of memory", 0.0
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        ) as process:
            self._process = process
            for event in (json.loads(line) for line in process.stdout or () if line.startswith("{")):
                if "error" in event:
                    error_message = event["error"].rstrip(".")
                elif time.monotonic() >= next_update:
                    self._rotate_requests(world).progress(event["stage"], event["done"])
                    next_update = time.monotonic() + UPDATE_INTERVAL_SECONDS
        if process.returncode:
            raise UserError(f"{world.name} could not be indexed: {error_message}.")

    def _rotate_requests(self, world: World) -> IndexRequest:
        with self._lock:
            request = next(other for other in self._requests if other.world == world)
            self._requests.remove(request)
            self._requests.append(request)
        return request


def _write_event(**fields: object) -> None:
    """Raises if the parent process has exited, which ends the build."""
    print(json.dumps(fields), flush=True)


def _main(home: str, name: str, outcome: str) -> None:
    if hasattr(os, "nice"):
        os.nice(NICENESS)
    try:
        context = ServiceContext(Path(home))
        world = context.registry.resolve_world(name)
        open_backend(context, world).build_index(
            outcome or None, lambda stage, done: _write_event(stage=stage, done=float(done))
        )
    except Exception as error:
        _write_event(error=format_error(error))
        sys.exit(1)


if __name__ == "__main__":
    _main(*sys.argv[1:])
