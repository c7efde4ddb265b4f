"""Serialises one run's ledger rows as a JSON file. Released format versions stay readable."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from cards.designs.registry import load_design
from ledger.hash_chain import find_chain_error
from ledger.models import Call, RunRecord, RunRow
from replays.errors import BundleError

FORMAT_VERSION = 1
MAX_BUNDLE_BYTES = 8 * 2**20
"""About 100 times the size of a card's bundle."""
MAX_CALL_COUNT = 1000
MAX_OBJECT_COUNT = 50_000
MAX_VALUE_COUNT = 500_000
"""Validation allocates an error per invalid field, so the byte limit alone does not bound its memory."""


class BundleHeader(BaseModel, frozen=True):
    """The fields common to all format versions."""

    format: Literal["targetcard-replay"]
    format_version: int


class Bundle(BundleHeader, frozen=True, extra="forbid"):
    """`seal` is the head hash of the chain. Without it, removal of the last call is undetectable."""

    seal: str
    run: RunRow
    calls: Annotated[list[Call], Field(max_length=MAX_CALL_COUNT, fail_fast=True)]


def write_bundle(record: RunRecord, path: Path) -> str:
    """Returns the head hash. `record` must be a card's run with a valid hash chain."""
    load_design(record)
    seal = record.calls[-1].hash
    if chain_error := find_chain_error(record, seal):
        raise BundleError(
            f"Run {record.run.id} was altered in the ledger and cannot be exported: {chain_error}."
        )
    bundle = Bundle(
        format="targetcard-replay",
        format_version=FORMAT_VERSION,
        seal=seal,
        run=record.run,
        calls=record.calls,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(bundle.model_dump_json(indent=1) + "\n", encoding="utf-8")
    return seal


def read_bundle(path: Path) -> RunRecord:
    """Reads the run at `path` and verifies its hash chain."""
    with path.open("rb") as file:
        content = file.read(MAX_BUNDLE_BYTES + 1).removeprefix(b"\xef\xbb\xbf")
    if len(content) > MAX_BUNDLE_BYTES:
        raise BundleError(f"{path} is over {MAX_BUNDLE_BYTES // 2**20} MiB, the size limit of a bundle.")
    _check_value_counts(content, path)
    bundle = _parse_bundle(content, path)
    _check_value_counts("".join(call.result or "" for call in bundle.calls).encode(), path)  # now unescaped
    record = RunRecord(run=bundle.run, calls=bundle.calls)
    if chain_error := find_chain_error(record, bundle.seal):
        raise BundleError(f"{path} was changed after it was exported: {chain_error}. Ask for a fresh export.")
    return record


def _check_value_counts(content: bytes, path: Path) -> None:
    if content.count(b"{") > MAX_OBJECT_COUNT or content.count(b",") + content.count(b"[") > MAX_VALUE_COUNT:
        raise BundleError(
            f"{path} is over the limit of {MAX_OBJECT_COUNT:,} objects or {MAX_VALUE_COUNT:,} values."
        )


def _parse_bundle(content: bytes, path: Path) -> Bundle:
    try:
        header = BundleHeader.model_validate_json(content)
    except ValidationError as error:
        is_invalid_json = error.errors()[0]["type"] == "json_invalid"
        reason = (
            "it is not valid JSON, and may be truncated"
            if is_invalid_json
            else "it lacks the format's name or version"
        )
        raise BundleError(
            f"{path} is not a replay bundle: {reason}. `targetcard export RUN` writes one."
        ) from error
    if header.format_version > FORMAT_VERSION:
        raise BundleError(
            f"{path} is in bundle format {header.format_version}, and this targetcard reads up to "
            f"{FORMAT_VERSION}. Upgrade to open it."
        )
    try:
        return Bundle.model_validate_json(content)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = ".".join(map(str, first_error["loc"]))[:80]
        raise BundleError(
            f"{path} is invalid at {location!a}: {first_error['msg'].lower()}. Ask for a fresh export."
        ) from error
