"""Atomic creation of files and directories, which by default only their owner can read."""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def make_private_directory(directory: Path) -> None:
    """Create `directory` and any missing parents with mode 0700."""
    for path in (*reversed(directory.parents), directory):
        if not path.is_dir():
            path.mkdir(mode=0o700, exist_ok=True)


def build_directory_once(directory: Path, build: Callable[[Path], None]) -> Path:
    """Return `directory`, first calling `build` to populate it if it does not exist.

    `build` fills a temporary sibling, which is synced and renamed. Other threads and processes block on a
    file lock. The OS releases a killed process's lock, and the next build removes its partial output.
    """
    if directory.is_dir():
        return directory
    from filelock import FileLock  # slow to import, and a finished directory has no use for it

    make_private_directory(directory.parent)
    temporary_path = directory.with_name(f".{directory.name}.draft")
    with FileLock(directory.with_name(f".{directory.name}.lock")):
        if directory.is_dir():
            return directory
        shutil.rmtree(temporary_path, ignore_errors=True)
        temporary_path.mkdir(mode=0o700)
        try:
            build(temporary_path)
            for path in temporary_path.rglob("*"):
                path.chmod(0o700 if path.is_dir() else 0o600)
                if path.is_file():
                    _sync_file(path)
            temporary_path.rename(directory)
        finally:
            shutil.rmtree(temporary_path, ignore_errors=True)
    return directory


def remove_abandoned_directories(directories: Iterable[Path]) -> None:
    """Remove each directory whose sibling with the suffix `.lock` is not locked by a live process."""
    from filelock import FileLock, Timeout

    for directory in directories:
        with suppress(Timeout), FileLock(directory.with_suffix(".lock"), blocking=False):
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def replace_atomically(path: Path, *, is_private: bool = True) -> Iterator[Path]:
    """Yield an empty file with the suffix of `path`, then rename it to `path`.

    Missing parent directories are created. Unless `is_private`, the umask sets the file's mode.
    """
    make_private_directory(path.parent)
    temporary_path = path.with_name(f".{os.urandom(8).hex()}.tmp{path.suffix}")
    try:
        temporary_path.touch(mode=0o600 if is_private else 0o666)
        yield temporary_path
        _sync_file(temporary_path)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` with `content` (UTF-8 if text). Of concurrent writers, the last wins."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(content.encode() if isinstance(content, str) else content)


def _sync_file(path: Path) -> None:
    """Without fsync, a power failure could persist the rename and lose the contents."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
