"""Runs one lab command to completion, even if the calling process exits.

    python supervisor.py STATUS_FILE TIMEOUT_SECONDS COMMAND...

The lab inherits stdout and stderr, which are files, and is killed if it times out or exceeds their size
limit. Its exit status is written to STATUS_FILE. Only the standard library is imported, for a fast start.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

MAX_OUTPUT_BYTES = 1_000_000
"""Bytes per stream. A result takes about 300."""
EXIT_NOT_EXECUTABLE = 127
"""The exit status that shells give to a command that cannot be run."""
STREAMS = (1, 2)
POLL_SECONDS = 0.01


def run_lab(command: list[str], timeout: float) -> int:
    """Returns the exit status, which is negative after a signal. `timeout` is in seconds."""
    try:
        process = subprocess.Popen(command, process_group=0)
    except OSError as error:
        print(f"The lab command cannot be run: {error.strerror}.", file=sys.stderr, flush=True)
        return EXIT_NOT_EXECUTABLE
    deadline = time.monotonic() + timeout
    while process.poll() is None:
        if time.monotonic() > deadline or _find_oversized_streams():
            os.killpg(process.pid, signal.SIGKILL)
            break
        time.sleep(POLL_SECONDS)
    return process.wait()


def _find_oversized_streams() -> list[int]:
    return [stream for stream in STREAMS if os.fstat(stream).st_size > MAX_OUTPUT_BYTES]


def main(status_file: str, timeout: str, *command: str) -> None:
    status = run_lab(list(command), float(timeout))
    for stream in _find_oversized_streams():
        os.ftruncate(stream, MAX_OUTPUT_BYTES)
    os.fsync(sys.stdout.fileno())
    temporary_path = Path(status_file).with_suffix(".draft")
    temporary_path.write_text(str(status))
    temporary_path.replace(status_file)


if __name__ == "__main__":
    main(*sys.argv[1:])
