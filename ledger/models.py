"""The stored rows of a run, and the hash chain over them."""

import hashlib
from datetime import UTC, datetime

from pydantic import BaseModel
from pydantic_core import to_json

RUN_HASH_FIELDS = ("id", "kind", "world", "subject", "created", "fingerprint")
CALL_HASH_FIELDS = ("tool", "args", "result", "error", "started", "seconds", "version")
"""The hashed fields of format version 1, in order. Any change invalidates every stored hash."""


def get_timestamp() -> str:
    """The current UTC time in ISO 8601, to the millisecond."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class RunRow(BaseModel, frozen=True, extra="forbid"):
    """`fingerprint` identifies the dataset, and `subject` the query."""

    id: str
    kind: str
    world: str
    subject: str
    created: str
    fingerprint: str

    def digest(self) -> str:
        """The first hash of the run's chain."""
        return _hash_fields(self, RUN_HASH_FIELDS)


class CallEntry(BaseModel, frozen=True, extra="forbid"):
    """One tool call. `args` and `result` are JSON; a failed call has an `error` instead of a result."""

    tool: str
    args: str
    result: str | None
    error: str | None
    started: str
    seconds: float
    version: str


class Call(CallEntry, frozen=True):
    """A stored tool call. `number` is its 1-based position in the run."""

    number: int
    hash: str


class RunRecord(BaseModel, frozen=True):
    """A run and all of its calls."""

    run: RunRow
    calls: list[Call]


def compute_call_hash(previous_hash: str, number: int, entry: CallEntry) -> str:
    """The hash of call `number`, which covers its content, its position and all earlier rows."""
    return _hash_fields(entry, CALL_HASH_FIELDS, prefix=f"{previous_hash}\n{number}\n")


def _hash_fields(row: BaseModel, fields: tuple[str, ...], prefix: str = "") -> str:
    content = to_json({field: getattr(row, field) for field in fields}, inf_nan_mode="null")
    return hashlib.sha256(prefix.encode() + content).hexdigest()
