"""Keeps `TARGETCARD_HOME` private to its owner, and free of what killed processes left."""

import stat
from contextlib import suppress
from pathlib import Path

from bot.errors import UserError
from evidence.io.atomic_write import remove_abandoned_directories

GROUP_AND_OTHER_BITS = 0o077
STATE_PATTERNS = (
    "ledger.*",
    "worlds",
    "worlds/*/world.json",
    *(f"{name}/**" for name in ("indexes", "studies", "cohorts", "collections", "labs", "orders", "scratch")),
)
"""What version 0.1.0 stored with the umask's permissions. The home may also hold the user's own files."""
DRAFT_PATTERNS = ("indexes/*/.*.draft/", "indexes/*/*/outcomes/.*.draft/", "scratch/*/")


def restrict_permissions(home: Path) -> None:
    """Remove group and other access from an existing `home`. Its mode protects whatever is added later."""
    if not home.is_dir() or not (mode := home.stat().st_mode) & GROUP_AND_OTHER_BITS:
        return
    if mode & stat.S_ISVTX:
        raise UserError(f"TARGETCARD_HOME is {home}, which all users share. Set it to a subdirectory.")
    paths = [path for pattern in STATE_PATTERNS for path in home.glob(pattern) if not path.is_symlink()]
    try:
        for path in (*paths, home):  # `home` is last, so that an interrupted pass is repeated
            with suppress(FileNotFoundError):
                path.chmod(stat.S_IMODE(path.stat().st_mode) & ~GROUP_AND_OTHER_BITS)
    except PermissionError as error:
        raise UserError(
            f"{error.filename} cannot be made private. Set TARGETCARD_HOME to a directory that you own."
        ) from error


def remove_abandoned_drafts(home: Path) -> None:
    for pattern in DRAFT_PATTERNS:
        remove_abandoned_directories(list(home.glob(pattern)))
