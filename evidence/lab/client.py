"""The client of the lab protocol: a command that runs paid experiments and reports its balance.

Each call redirects the lab's output to its own directory, so a later process can recover the result.
"""

import fcntl
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError, WrapValidator

from evidence.errors import InputError
from evidence.lab import supervisor
from evidence.results import ExperimentKind

ORDER_TIMEOUT_FACTOR = 5
"""An order's process is killed after this multiple of the timeout, since a late result is still paid for."""
MAX_REASON_LENGTH = 200
PRIVATE_ENV_PREFIXES = (
    "SLACK_",
    "TARGETCARD_",
    "OPENAI_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_API_KEY",
    "OPENROUTER_",
)
"""Environment variables with these prefixes hold settings and keys. The lab gets all others."""
SECRET_ENV_NAME = re.compile("KEY|TOKEN|SECRET|PASSW", re.IGNORECASE)
ARGUMENT_VALUE = re.compile(r"""(?<![^\s=:&?@,;/'"])[^-\s=:&?@,;/'"][^\s=:&?@,;/'"]{3,}""")
"""Four or more characters between delimiters, other than a flag: any of them may be a key."""
MIN_STANDARD_ERROR = 1e-12
"""A smaller standard error is treated as noise-free, and is never used as a divisor."""

Dollars = Annotated[float, Field(ge=0, le=1e15)]
SignedDollars = Annotated[float, Field(ge=-1e15, le=1e15)]
"""A lab that overcharges may report a negative balance."""
MeasurementName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_ -]{0,47}$")]


class LabError(InputError):
    """The lab returned no valid response."""


def _ignore_invalid(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Map an invalid value to None, so that an optional field cannot invalidate a paid result."""
    try:
        return validate(value)
    except ValidationError:
        return None


class LabResult(BaseModel, frozen=True, strict=True, allow_inf_nan=False, defer_build=True):
    """A lab's JSON output on success. The bounds keep malformed text and numbers off a card."""

    kind: ExperimentKind
    protein: str
    cost: Dollars | None = None
    balance: Annotated[SignedDollars | None, WrapValidator(_ignore_invalid)] = None
    delta: dict[MeasurementName, Annotated[float, Field(ge=-1e9, le=1e9)]] = Field(
        min_length=1, max_length=24
    )
    se: dict[MeasurementName, Annotated[float, Field(ge=0, le=1e9)]] | None = None

    @property
    def nonzero_se(self) -> dict[str, float]:
        return {
            name: se
            for name, se in (self.se or {}).items()
            if name in self.delta and se >= MIN_STANDARD_ERROR
        }


class _BalanceResponse(BaseModel, strict=True, allow_inf_nan=False, defer_build=True):
    balance: SignedDollars


@dataclass(frozen=True)
class LabResponse:
    """The files of one lab call: `stdout`, `stderr` and, after exit, `status`.

    A lab may echo its arguments, so those of `command` are redacted from error messages.
    """

    directory: Path
    command: str = field(default="", repr=False)

    @property
    def exit_status(self) -> int | None:
        """None while the lab runs, if it never started, or if its supervisor was killed."""
        text = self._read_file("status")
        return int(text) if text else None

    @property
    def has_exited(self) -> bool:
        """The lab inherits a lock on its stdout, so a free lock means that no lab process is running."""
        if self.exit_status is not None or not (self.directory / "stdout").exists():
            return True
        with (self.directory / "stdout").open("rb") as stdout:
            try:
                fcntl.flock(stdout, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return False
        return True

    @property
    def is_rejected(self) -> bool:
        return (self.exit_status or 0) > 0

    def read_result(self, kind: ExperimentKind, protein: str) -> LabResult:
        try:
            result = LabResult.model_validate_json(self._read_file("stdout"))
        except ValidationError as error:
            raise LabError(self._describe_failure()) from error
        if (result.kind, result.protein) != (kind, protein):
            raise LabError(f"The lab's result is not for the requested experiment ({kind}, {protein}).")
        return result

    def read_balance(self) -> int:
        try:
            return round(_BalanceResponse.model_validate_json(self._read_file("stdout")).balance)
        except ValidationError as error:
            raise LabError(f"The lab's balance cannot be read. {self._describe_failure()}") from error

    def _describe_failure(self) -> str:
        if self.is_rejected:
            lines = self._read_file("stderr").decode(errors="replace").strip().splitlines() or [
                "no reason given"
            ]
            return f"The lab declined: {_redact_secrets(lines[-1], self.command)[:MAX_REASON_LENGTH]!a}."
        if self.exit_status == 0:
            return "The lab's response does not match the protocol's schema."
        return "The lab was stopped before it answered."

    def _read_file(self, name: str) -> bytes:
        if not (self.directory / name).exists():
            return b""
        with (self.directory / name).open("rb") as file:
            return file.read(supervisor.MAX_OUTPUT_BYTES)


def _redact_secrets(text: str, command: str) -> str:
    """Replace the argument values of `command`, and the values of environment variables named as keys."""
    environment_values = [value for name, value in os.environ.items() if SECRET_ENV_NAME.search(name)]
    secrets = set(ARGUMENT_VALUE.findall(" ".join([command.partition(" ")[2], *environment_values])))
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "[hidden]", text)
    return text


def split_command(command: str) -> list[str]:
    try:
        arguments = shlex.split(command)
    except ValueError as error:
        raise LabError("The lab command has an unclosed quote or a stray backslash.") from error
    if not arguments:
        raise LabError("The lab command is empty.")
    return arguments


@dataclass(frozen=True)
class LabClient:
    """`timeout` is the caller's timeout for a response, in seconds."""

    command: str = field(repr=False)
    timeout: float

    @property
    def order_timeout(self) -> float:
        return ORDER_TIMEOUT_FACTOR * self.timeout

    def fetch_balance(self, parent_directory: Path) -> int:
        """In dollars. The raw response is kept in a new directory under `parent_directory`."""
        parent_directory.mkdir(parents=True, exist_ok=True)
        directory = Path(tempfile.mkdtemp(prefix="balance-", dir=parent_directory))
        self._start_process(["--balance"], directory, self.timeout).join()
        return LabResponse(directory, self.command).read_balance()

    def submit_order(self, kind: ExperimentKind, protein: str, directory: Path) -> LabResponse:
        """Places a paid order. Returns when the lab exits, or at the timeout with the lab still running."""
        self._start_process(["--kind", kind, "--protein", protein], directory, self.order_timeout).join(
            self.timeout
        )
        return LabResponse(directory, self.command)

    def _start_process(self, arguments: list[str], directory: Path, timeout: float) -> threading.Thread:
        """Starts the lab in a new session, so that Ctrl-C cannot reach it. The thread waits for exit."""
        supervisor_command = [
            sys.executable,
            "-I",
            "-S",
            supervisor.__file__,
            str(directory / "status"),
            str(timeout),
        ]
        command = [*supervisor_command, *split_command(self.command), *arguments]
        environment = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().startswith(PRIVATE_ENV_PREFIXES)
        }
        directory.mkdir(parents=True, exist_ok=True)
        with (directory / "stdout").open("xb") as stdout, (directory / "stderr").open("xb") as stderr:
            fcntl.flock(stdout, fcntl.LOCK_EX)
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                start_new_session=True,
            )
        waiter = threading.Thread(target=process.wait, daemon=True)
        waiter.start()
        return waiter
