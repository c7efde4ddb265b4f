"""Writes commands' output files: never into a release, and never over a file from elsewhere."""

import hashlib
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bot.errors import UserError
from bot.service.registry import Registry, World, hash_value
from evidence.io.atomic_write import replace_atomically, write_atomically

RECORDS_DIRECTORY = "outputs"


class OutputRecord(BaseModel, frozen=True):
    """`digests` are the SHA-256 of the last two versions, since a record is written before its file."""

    path: Path
    digests: list[str]
    world_id: str | None
    is_private: bool


@dataclass(frozen=True)
class OutputWriter:
    """`world` is the source of the outputs. `force` allows replacing any file outside a release."""

    registry: Registry
    world: World | None = None
    force: bool = False

    def validate_location(self, path: Path) -> None:
        """Raise a user error if `path` is inside the release of any known world."""
        worlds = [*self.registry.list_worlds(), *self.registry.list_unregistered_worlds(), self.world]
        for world in filter(None, worlds):
            if world.design != "public" and path.resolve().is_relative_to(world.release.resolve()):
                raise UserError(
                    f"A cohort directory is never written to. Choose a path outside {world.release}."
                )

    def validate_file(self, path: Path) -> None:
        """Raise a user error if `path` may not be written. Call it before slow or paid work."""
        self.validate_location(path)
        if self.force or not path.is_file() or not path.stat().st_size:
            return
        if _hash_file(path) not in self._read_digests(path):
            raise UserError(
                f"{path} exists, and is not a file that targetcard wrote, or was edited since. "
                "Choose another path, or pass --force to replace it."
            )

    @contextmanager
    def open_output(self, path: Path, *, is_private: bool = False) -> Iterator[Path]:
        """Yield a temporary path that replaces `path` on exit. Participant-level data must be private."""
        self.validate_file(path)
        if path.is_char_device() or path.is_fifo():  # such as /dev/stdout
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(target, is_private=is_private) as temporary_path:
            mode = stat.S_IMODE(temporary_path.stat().st_mode)
            yield temporary_path
            self.validate_file(path)
            temporary_path.chmod(mode)  # the caller may have replaced the file
            record = OutputRecord(
                path=target,
                digests=[_hash_file(version) for version in (target, temporary_path) if version.is_file()],
                world_id=self.world.id if self.world else None,
                is_private=is_private,
            )
            write_atomically(get_record_path(self.registry, target), record.model_dump_json())

    def write_file(self, path: Path, content: bytes | str, *, is_private: bool = False) -> None:
        with self.open_output(path, is_private=is_private) as temporary_path:
            temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)

    def _read_digests(self, path: Path) -> list[str]:
        record = _read_record(get_record_path(self.registry, path.resolve()))
        return record.digests if record else []


def get_record_path(registry: Registry, output_path: Path) -> Path:
    return registry.home / RECORDS_DIRECTORY / f"{hash_value(bytes(output_path), 32)}.json"


def list_output_records(registry: Registry) -> list[OutputRecord]:
    paths = sorted(registry.home.glob(f"{RECORDS_DIRECTORY}/[!.]*.json"))
    return [record for path in paths if (record := _read_record(path))]


def _read_record(path: Path) -> OutputRecord | None:
    with suppress(FileNotFoundError, ValidationError):
        return OutputRecord.model_validate_json(path.read_bytes())
    return None


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
