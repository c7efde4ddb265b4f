"""Reads versioned JSON files and writes files atomically."""

import json
import os
from pathlib import Path

from pydantic import BaseModel

from worlds.errors import WorldError


def check_version(path: Path, version: int, max_version: int) -> None:
    if version > max_version:
        raise WorldError(f"{path} was written by a newer targetcard (format {version}). Upgrade to open it.")


def read_versioned_json[Model: BaseModel](path: Path, model: type[Model], remedy: str) -> Model:
    """Parse `path` as `model`, whose default `version` is the newest supported. `remedy` ends the error."""
    try:
        document = json.loads(path.read_bytes())
        check_version(path, document["version"], model.model_fields["version"].default)
        return model.model_validate(document)
    except ValueError, KeyError, TypeError:
        raise WorldError(f"{path} is corrupt. {remedy}") from None


def write_atomically(path: Path, text: str, mode: int = 0o666) -> None:
    """Write, sync and rename. The caller must be the only writer of `path`."""
    temporary_path = path.with_name(f".{path.name}.tmp")
    with os.fdopen(os.open(temporary_path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode), "wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(path)
