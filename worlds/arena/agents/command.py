"""A subprocess as an agent: one JSON line in each direction per turn."""

import json
import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, cast

from pydantic import BaseModel, ValidationError

from worlds.arena.agents.runner import Seat
from worlds.arena.errors import AgentError, HostError

MAX_LINE_BYTES = 4_000_000
EXIT_TIMEOUT_SECONDS = 5


class _AgentMessage(BaseModel):
    code: str


@dataclass(frozen=True)
class CommandAgent:
    """The program runs with the user's network and keys. Only the code that it sends is sandboxed."""

    argv: tuple[str, ...]

    def __call__(self, seat: Seat) -> None:
        try:
            process = subprocess.Popen(
                self.argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        except OSError as error:
            raise HostError(f"The agent's command cannot be started: {error.strerror}.") from error
        timeout_timer = threading.Timer(
            min(seat.seconds_left, threading.TIMEOUT_MAX), _kill_process_group, [process]
        )
        timeout_timer.start()
        stdin, stdout = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        try:
            _exchange_messages(seat, stdin, stdout)
            with suppress(BrokenPipeError):
                stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(EXIT_TIMEOUT_SECONDS)
            if process.returncode != 0 and not seat.done:
                raise AgentError(f"The agent's command stopped answering (exit status {process.returncode}).")
        finally:
            timeout_timer.cancel()
            _kill_process_group(process)
            with suppress(BrokenPipeError), process:
                process.wait()


def _exchange_messages(seat: Seat, stdin: IO[bytes], stdout: IO[bytes]) -> None:
    observation = seat.brief
    while not seat.done:
        with suppress(BrokenPipeError):  # the process may have replied and exited
            stdin.write(
                json.dumps({"observation": observation, "turns_left": seat.turns_left}).encode() + b"\n"
            )
            stdin.flush()
        if not (line := stdout.readline(MAX_LINE_BYTES)):
            return
        try:
            code = _AgentMessage.model_validate_json(line).code
        except ValidationError:
            raise AgentError(
                'The agent\'s command printed a line that is not {"code": "..."}. Log to standard error.'
            ) from None
        observation = seat.step(code)


def _kill_process_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
