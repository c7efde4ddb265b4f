"""Disk space checks and scratch directories."""

import errno
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from evidence.errors import InputError

HEADROOM = 1.1
"""For the small files, and because the number of variants is an estimate."""

_REMEDY = "Free some space, or set TARGETCARD_HOME to a directory on a larger disk."


@contextmanager
def check_disk_space(
    directory: Path, sample_count: int, variant_count: int, molecule_count: int
) -> Iterator[None]:
    """Raise InputError if `directory` has too little free space, or fills up inside the block.

    A genotype takes one byte. An assay value takes four, and four more for its temporary residual.
    """
    required_gb = HEADROOM * sample_count * (variant_count + 8 * molecule_count) / 1e9
    free_gb = shutil.disk_usage(directory).free / 1e9
    if required_gb > free_gb:
        raise InputError(
            f"This needs about {required_gb:,.2f} GB of disk, and {free_gb:,.2f} GB is free. {_REMEDY}"
        )
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise InputError(
            f"The disk filled up. This needs {required_gb:,.2f} GB or more. {_REMEDY}"
        ) from error


@contextmanager
def make_scratch_directory(parent: Path) -> Iterator[Path]:
    """Yield an empty directory under `parent`, and remove it afterwards.

    A killed process leaves participant data behind, but the OS releases its lock, so the next call can
    identify and remove that directory.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for abandoned in parent.glob("*/"):
        with suppress(Timeout), FileLock(abandoned.with_suffix(".lock"), blocking=False):
            _remove_scratch(abandoned)
    directory = parent / secrets.token_hex(8)
    with FileLock(directory.with_suffix(".lock")):
        directory.mkdir(mode=0o700)
        try:
            yield directory
        finally:
            _remove_scratch(directory)


def _remove_scratch(directory: Path) -> None:
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError):  # Windows will not delete a held lock, and deletes it on release instead
        directory.with_suffix(".lock").unlink()
