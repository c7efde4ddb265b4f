"""The worlds registered under `TARGETCARD_HOME`."""

import hashlib
import os
import re
import secrets
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from filelock import FileLock
from pydantic import BaseModel, Field, ValidationError

from bot.errors import UserError
from bot.service.home import restrict_permissions
from bot.settings import Settings
from evidence.io.atomic_write import make_private_directory, write_atomically
from evidence.progress import Progress, ignore_progress

if TYPE_CHECKING:
    from worlds.settings import WorldSettings

FORMAT_VERSION = 1
DEFAULT_BUDGET = 2_000_000
COLLECTION_CONFIG_NAME = "studies.toml"
WORLD_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")


class World(BaseModel, frozen=True):
    """A registration, stored as world.json. `release` is the data directory, `description` its config.

    `id` is regenerated at each registration, so a reused name inherits no account. `sealed` is the ground
    truth of a synthetic world, read by its lab and the scorer. Non-empty `channels` restrict Slack access.
    """

    format_version: int = FORMAT_VERSION
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    name: str
    release: Path
    description: Path | None = None
    sealed: Path | None = None
    lab: str | None = None
    budget: int = Field(default=DEFAULT_BUDGET, ge=0)
    channels: tuple[str, ...] = ()
    design: Literal["one_sample", "two_sample", "public"] = "one_sample"

    @property
    def has_lab(self) -> bool:
        return self.lab is not None or self.sealed is not None


PUBLIC_WORLD = World(id="public", name="public", release=Path(os.devnull), budget=0, design="public")
"""The public sources. A registered world of the same name takes precedence."""


def normalise_name(name: str) -> str:
    """Return a comparison key that ignores letter case, separators and leading zeros."""
    parts = re.findall(r"[^\W\d_]+|[0-9]+", name.casefold())
    return "".join(f"#{part.lstrip('0')}" if part[0].isdigit() else part for part in parts)


def hash_value(value: str | bytes, length: int) -> str:
    """Return the first `length` hexadecimal digits of the SHA-256 digest of `value`."""
    return hashlib.sha256(value.encode() if isinstance(value, str) else value).hexdigest()[:length]


def find_cohort_directory(path: Path) -> Path:
    return path / "release" if (path / "release").is_dir() else path


class Registry:
    def __init__(self, home: Path | None = None) -> None:
        self.home = (home or Settings().home).expanduser().resolve()
        restrict_permissions(self.home)

    def get_world_directory(self, name: str) -> Path:
        """Return the directory of a world's registration and, by default, its generated data."""
        return self.home / "worlds" / name

    def get_index_directory(self, world: World) -> Path:
        return self.home / "indexes" / world.id

    def get_account_directory(self, account_id: str) -> Path:
        """Return the directory in which a simulated lab stores an account's balance and audit log."""
        return self.home / "labs" / account_id

    def get_lab_command(self, world: World, account_id: str, budget: int) -> str | None:
        """Return the lab command for `account_id`, or None if `world` has no lab."""
        if world.lab is not None or world.sealed is None:
            return world.lab
        flags = [
            "--sealed",
            world.sealed,
            "--account",
            self.get_account_directory(account_id),
            "--budget",
            budget,
        ]
        return shlex.join([sys.executable, "-P", "-m", "worlds.lab", *map(str, flags)])

    def list_worlds(self) -> list[World]:
        """Unreadable registrations are omitted; see `list_registration_errors`."""
        return _load_readable_worlds(self._list_registration_paths())

    def list_unregistered_worlds(self) -> list[World]:
        """Return the directories that have been opened by path."""
        return _load_readable_worlds(sorted(self.home.glob("directories/[!.]*.json")))

    def list_registration_errors(self) -> list[str]:
        errors = []
        for path in self._list_registration_paths():
            try:
                _load_world(path)
            except UserError as error:
                errors.append(str(error))
        return errors

    def find_registration_path(self, name: str) -> Path | None:
        """Look up a registration by normalised `name` (`DCM01` matches `dcm-01`), without reading it."""
        paths, key = self._list_registration_paths(), normalise_name(name)
        return next((path for path in paths if normalise_name(path.parent.name) == key), None)

    def find_world(self, name: str) -> World | None:
        """Raises a user error if the registration of `name` is unreadable. Paths are not accepted."""
        path = self.find_registration_path(name)
        return _load_world(path) if path else None

    def validate_new_name(self, name: str) -> None:
        if not WORLD_NAME.fullmatch(name):
            raise UserError(
                f"World name {name[:80]!r} is invalid: "
                "use up to 64 letters, digits, dots, dashes and underscores."
            )
        if existing := self.find_world(name):
            raise UserError(
                f"The world {existing.name} already exists. Choose another name, or `world remove` it."
            )

    def add_world(self, world: World) -> World:
        make_private_directory(self.home)
        with FileLock(self.home / "worlds.lock"):
            self.validate_new_name(world.name)
            path = self.get_world_directory(world.name) / "world.json"
            write_atomically(path, world.model_dump_json(indent=2))
        return world

    def remove_world(self, world: World) -> None:
        """Delete the registration, or the record of an opened directory, and nothing else."""
        if world in self.list_worlds():
            delete_registration(self.get_world_directory(world.name) / "world.json")
        self._get_directory_record_path(world).unlink(missing_ok=True)

    def resolve_world(self, text: str, progress: Progress = ignore_progress) -> World:
        """Resolve a WORLD argument: a registered name, a directory, or a panel world (made on demand)."""
        path = Path(text).expanduser()
        if WORLD_NAME.fullmatch(text) and (world := self.find_world(text)):
            return world
        if text.casefold() == PUBLIC_WORLD.name:
            return PUBLIC_WORLD
        if path.is_dir():
            world = self.resolve_directory(path.resolve())
            if world not in (*self.list_worlds(), *self.list_unregistered_worlds()):
                write_atomically(self._get_directory_record_path(world), world.model_dump_json(indent=2))
            return world
        from worlds.panel import PANEL_NAMES, get_panel_settings

        if name := next((name for name in PANEL_NAMES if normalise_name(name) == normalise_name(text)), None):
            return make_world(self, name, get_panel_settings(name), progress=progress)
        registered = ", ".join(world.name for world in self.list_worlds()) or "none yet"
        raise UserError(
            f"No world or cohort directory is called {text!r} (registered: {registered}). "
            "Make one with `targetcard world new`, or register one with `targetcard world add`."
        )

    def resolve_directory(self, directory: Path) -> World:
        """Return the world registered at `directory`, or else one whose id is derived from the path."""
        release = find_cohort_directory(directory)
        if world := next((world for world in self.list_worlds() if world.release == release), None):
            return world
        name = release.parent.name if release.name == "release" else release.name
        world = World(id=hash_value(bytes(release), 12), name=name, release=release)
        if (config_path := release / COLLECTION_CONFIG_NAME).is_file():
            return world.model_copy(update={"design": "two_sample", "description": config_path})
        return world

    def _list_registration_paths(self) -> list[Path]:
        return sorted(self.home.glob("worlds/*/world.json"))

    def _get_directory_record_path(self, world: World) -> Path:
        return self.home / "directories" / f"{world.id}.json"


def delete_registration(path: Path) -> None:
    """Delete the file at `path`, and its directory if that is then empty."""
    path.unlink()
    if not any(path.parent.iterdir()):
        path.parent.rmdir()


def make_world(
    registry: Registry,
    name: str,
    settings: WorldSettings,
    *,
    budget: int = DEFAULT_BUDGET,
    output_directory: Path | None = None,
    progress: Progress = ignore_progress,
) -> World:
    """Generate and register a synthetic world. `output_directory` defaults to one under the home."""
    from worlds.generate import generate

    registry.validate_new_name(name)
    directory = (output_directory or registry.get_world_directory(name)).expanduser().resolve()
    make_private_directory(directory if output_directory is None else registry.home)
    generate(settings, directory, progress)
    world = World(name=name, release=directory / "release", sealed=directory / "sealed", budget=budget)
    return registry.add_world(world)


def require_cohort(world: World) -> World:
    """Return `world`, or raise a user error if it has no participant-level data."""
    if world.design != "one_sample":
        raise UserError(f"That needs a cohort's participant-level data, and {world.name} has none.")
    return world


def _load_readable_worlds(paths: list[Path]) -> list[World]:
    worlds = []
    for path in paths:
        with suppress(UserError):
            worlds.append(_load_world(path))
    return worlds


def _load_world(path: Path) -> World:
    try:
        world = World.model_validate_json(path.read_bytes())
    except (ValidationError, OSError) as error:
        raise UserError(
            f"The registration {path} is corrupt. Restore it, or `world remove` the world and add it again."
        ) from error
    if world.format_version > FORMAT_VERSION:
        raise UserError(f"The world {world.name} was registered by a newer targetcard. Upgrade to open it.")
    return world
