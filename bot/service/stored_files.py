"""Lists and deletes what worlds have left under `TARGETCARD_HOME`."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from bot.errors import UserError
from bot.service import lab_commands
from bot.service.campaign.cleanup import remove_slack_phenotypes
from bot.service.outputs import get_record_path, list_output_records
from bot.service.registry import Registry, World

CONFIG_KIND = "drafted configuration"
DATA_KIND = "generated data"
EXTERNAL_KIND = "participant-level output"
RETAINED_KINDS = (CONFIG_KIND, EXTERNAL_KIND)
"""Not deleted with their world: a configuration may hold the user's edits, and an output is the user's."""
ORPHAN_PATTERNS = {
    "indexes/*": "index",
    "studies/*": "Slack campaign",
    "cohorts/*": CONFIG_KIND,
    "collections/*": CONFIG_KIND,
    "worlds/*/.unfinished-*": DATA_KIND,
}


@dataclass(frozen=True)
class StoredFile:
    """A file or a directory tree."""

    kind: str
    path: Path

    def count_bytes(self) -> int:
        return sum(path.stat().st_size for path in (self.path, *self.path.rglob("*")) if path.is_file())

    def delete(self) -> None:
        if self.path.is_dir() and not self.path.is_symlink():
            shutil.rmtree(self.path)
        else:
            self.path.unlink()


def list_world_files(registry: Registry, world: World) -> list[StoredFile]:
    files = [
        StoredFile("index", registry.get_index_directory(world)),
        StoredFile("lab commands", registry.home / lab_commands.DIRECTORY_NAME / world.id),
    ]
    directory = registry.get_world_directory(world.name).resolve()
    is_shared = any(
        other.id != world.id and other.release.resolve().is_relative_to(directory)
        for other in registry.list_worlds()
    )
    if world.sealed is not None and world.release.parent == directory and not is_shared:
        files += [StoredFile(DATA_KIND, directory / name) for name in ("release", "sealed")]
    if world.description and world.description.is_relative_to(registry.home):
        files.append(StoredFile(CONFIG_KIND, world.description))
    for record in list_output_records(registry):
        if record.world_id == world.id and record.is_private:
            files.append(StoredFile(EXTERNAL_KIND, record.path))
    return [file for file in dict.fromkeys(files) if file.path.exists()]


def list_orphaned_files(registry: Registry) -> list[StoredFile]:
    """Return what belongs to no readable registration or opened directory."""
    worlds = [*registry.list_worlds(), *registry.list_unregistered_worlds()]
    used_paths = [file.path for world in worlds for file in list_world_files(registry, world)]
    used_paths += [world.release for world in worlds]
    return [
        StoredFile(kind, path)
        for pattern, kind in ORPHAN_PATTERNS.items()
        for path in sorted(registry.home.glob(pattern))
        if not any(used_path.is_relative_to(path) for used_path in used_paths)
    ]


def delete_world(registry: Registry, world: World) -> list[StoredFile]:
    """Unregister `world` and delete its files, except `RETAINED_KINDS`. Returns all of its files."""
    files = list_world_files(registry, world)
    for file in files:
        if file.kind not in RETAINED_KINDS:
            file.delete()
    for record in list_output_records(registry):
        if record.world_id == world.id and not record.path.exists():
            get_record_path(registry, record.path).unlink()
    remove_slack_phenotypes(registry.home)
    registry.remove_world(world)  # last, so that an interrupted removal can be repeated
    return files


def delete_orphaned_files(registry: Registry) -> list[StoredFile]:
    if errors := registry.list_registration_errors():
        raise UserError(f"Nothing was deleted, because some files may belong to this world. {errors[0]}")
    files = list_orphaned_files(registry)
    for file in files:
        file.delete()
    return files
