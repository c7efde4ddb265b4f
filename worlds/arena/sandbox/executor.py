"""Runs one turn in a new interpreter and new namespaces. Only the working directory persists."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

import psutil

from worlds.arena.errors import HostError
from worlds.arena.limits import Limits
from worlds.arena.sandbox import mounts, resource_monitor
from worlds.errors import WorldError

MAX_REQUEST_BYTES = 16_384
MAX_THREADS = 4096  # bounds a fork bomb between polls of the process count
REMEDY = (
    "It needs Linux with bubblewrap 0.8 or later (`apt install bubblewrap`) and unprivileged user "
    "namespaces, which a container or AppArmor may forbid."
)


@dataclass(frozen=True)
class ExecutionResult:
    """`stop_reason` describes the limit exceeded, if any. `requests` are unvalidated JSON lines."""

    output: str
    succeeded: bool
    stop_reason: str | None
    requests: list[bytes]
    opened: list[str]


def require_isolation() -> None:
    if error := find_isolation_error():
        raise WorldError(f"An agent's code runs only in a sandbox, and {error}. {REMEDY}")


@cache
def find_isolation_error() -> str | None:
    """Run a trial turn, and return the reason that it failed, or None."""
    with tempfile.TemporaryDirectory() as empty:
        try:
            execution = run_code("import numpy", Path(empty), Path(empty), Limits())
        except HostError as error:
            return str(error)
    return None if execution.succeeded else f"Python failed in the sandbox: {execution.output.strip()[-300:]}"


def run_code(
    code: str, release: Path, work_directory: Path, limits: Limits, seconds: float | None = None
) -> ExecutionResult:
    """Run `code` for at most `seconds` (default `limits.turn_seconds`), then kill all its processes."""
    if not (bubblewrap := shutil.which("bwrap")):
        raise HostError("bubblewrap is not installed")
    with ExitStack() as stack:
        source, output, requests, status = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(4))
        source.write(code.encode(errors="replace"))
        source.seek(0)
        opened = stack.enter_context(resource_monitor.track_opened_files(release))
        options = [
            *mounts.build_bubblewrap_options(release, work_directory),
            "--json-status-fd",
            str(status.fileno()),
        ]
        process = subprocess.Popen(
            [bubblewrap, *options, mounts.PYTHON, mounts.ENTRYPOINT],
            stdin=source,
            stdout=output,
            stderr=output,
            pass_fds=(requests.fileno(), status.fileno()),
            env=_build_environment(limits, requests.fileno()),
        )
        try:
            timeout = seconds or limits.turn_seconds
            stopped = resource_monitor.wait_within_limits(
                process, limits, timeout, work_directory, [output, requests]
            )
        finally:
            reported = _terminate_sandbox(process, status)
        printed = _read_excerpt(output, limits.shown_characters)
        if not stopped and "exit-code" not in reported:
            raise HostError(f"the sandbox did not start ({printed.strip()[-300:]})")
        lines = os.pread(requests.fileno(), MAX_REQUEST_BYTES, 0).splitlines()
    work_directory.chmod(0o700)
    if stopped == resource_monitor.DISK_LIMIT_MESSAGE or resource_monitor.exceeds_disk_limit(
        work_directory, limits.disk
    ):
        stopped = resource_monitor.DISK_LIMIT_MESSAGE
        resource_monitor.remove_tree(work_directory)
        work_directory.mkdir()
    return ExecutionResult(printed, process.returncode == 0 and not stopped, stopped, lines, opened)


def _build_environment(limits: Limits, requests: int) -> dict[str, str]:
    """This is also bubblewrap's whole environment, since the code can read its parent's."""
    rlimits = {
        "RLIMIT_DATA": limits.memory,
        "RLIMIT_FSIZE": limits.disk,
        "RLIMIT_NPROC": MAX_THREADS,
        "RLIMIT_CORE": 0,
    }
    return mounts.ENVIRONMENT | {"ARENA_REQUESTS": str(requests), "ARENA_RLIMITS": json.dumps(rlimits)}


def _terminate_sandbox(process: subprocess.Popen[bytes], status: IO[bytes]) -> dict[str, int]:
    """Kill the sandbox and return bubblewrap's status report.

    A PID namespace's init process exits last. Waiting for it ensures that no process can replace a file with
    a symlink while the host reads the working directory.
    """
    process.kill()
    process.wait()
    status.seek(0)
    reported = {name: value for line in status for name, value in json.loads(line).items()}
    with suppress(psutil.NoSuchProcess, OSError, KeyError):
        init_process = psutil.Process(reported["child-pid"])
        in_namespace = Path(f"/proc/{init_process.pid}/ns/pid").stat().st_ino == reported["pid-namespace"]
        while in_namespace and init_process.status() != psutil.STATUS_ZOMBIE:
            init_process.kill()
            time.sleep(0.002)
    return reported


def _read_excerpt(output: IO[bytes], limit: int) -> str:
    """Return up to `limit` bytes: the head, and the tail, which holds any traceback."""
    file, half = output.fileno(), limit // 2
    size = os.fstat(file).st_size
    if size <= limit:
        return os.pread(file, limit, 0).decode(errors="replace")
    marker = f"\n[{size - 2 * half:,} bytes left out]\n".encode()
    return (os.pread(file, half, 0) + marker + os.pread(file, half, size - half)).decode(errors="replace")
