"""Stores lab commands, which may contain a key, in owner-only files. The ledger stores only their digests."""

from pathlib import Path

from bot.errors import UserError
from bot.service.registry import hash_value
from evidence.io.atomic_write import replace_atomically

DIRECTORY_NAME = "lab-commands"
REFERENCE_PREFIX = "sha256-"


def get_lab_reference(command: str) -> str:
    """Return the value that the ledger stores in place of `command`."""
    return REFERENCE_PREFIX + hash_value(command, 64)


def list_stored_values(command: str) -> tuple[str, str]:
    """Return the values that identify `command` in a ledger. Rows written by 0.1.0 hold it verbatim."""
    return get_lab_reference(command), command


def save_lab_command(home: Path, world_id: str, command: str) -> str:
    """Store `command` for other processes, and return its reference."""
    reference = get_lab_reference(command)
    with replace_atomically(home / DIRECTORY_NAME / world_id / reference) as temporary_path:
        temporary_path.touch(mode=0o600)
        temporary_path.write_text(command, encoding="utf-8")
    return reference


def load_lab_command(home: Path, world_id: str, stored_value: str) -> str:
    """Return the command for `stored_value`, which is one of `list_stored_values`."""
    if not stored_value.startswith(REFERENCE_PREFIX):
        return stored_value
    path = home / DIRECTORY_NAME / world_id / stored_value
    command = path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
    if get_lab_reference(command) != stored_value:
        raise UserError(
            "The lab command of this order is missing or corrupt. "
            "Ask for a new quote, or run the campaign again, which stores it again."
        )
    return command
