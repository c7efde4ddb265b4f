"""The names of cardiac MRI scan files."""

import re
from pathlib import Path

SCAN_SUFFIX = re.compile(r"\.(npz|nii|nii\.gz)$")


def list_scan_files(directory: Path) -> list[Path]:
    """The scan files directly in `directory`, sorted by name, without hidden files."""
    return sorted(path for path in directory.glob("[!.]*") if SCAN_SUFFIX.search(path.name))


def get_scan_id(path: Path) -> str:
    return SCAN_SUFFIX.sub("", path.name)
