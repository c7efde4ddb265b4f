"""A hash that changes when a dataset does. Standard library only, and no data file is opened."""

import hashlib
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evidence.cohort import file_discovery
from evidence.io.scan_files import SCAN_SUFFIX

_IMAGE_STAT_LOCK = threading.Lock()
"""Each `stat` releases the GIL, so concurrent passes over thousands of images would contend for it."""


def compute_fingerprint(directory: Path, config_path: Path | None = None) -> str:
    """Hash the TOML's settings and each used file's name and metadata. TOML comments are ignored.

    A writer can preserve a file's size and mtime, but not its ctime.
    """
    settings = file_discovery.read_settings(file_discovery.find_config(directory, config_path))
    digest = hashlib.sha256(repr(settings).encode())
    for path in _iter_data_files(directory, settings):
        for part in (path, *map(path.with_suffix, file_discovery.COMPANION_SUFFIXES.get(path.suffix, ()))):
            if part.is_file():
                digest.update(os.fsencode(_describe_file(part.name, part.stat())))
    scans = settings.get("scans")
    for setting, default in file_discovery.BENCHMARK_SCANS.items():
        name = scans.get(setting, default) if isinstance(scans, dict) else default
        digest.update(
            os.fsencode(setting + _describe_images(file_discovery.resolve_paths(directory, str(name))[0]))
        )
    return digest.hexdigest()[:16]


def _iter_data_files(directory: Path, settings: dict[str, Any]) -> Iterator[Path]:
    configured_sections = set()
    for section, value in settings.items():
        for table in value if isinstance(value, list) else [value]:
            if isinstance(table, dict) and "file" in table:
                configured_sections.add(section)
                yield from file_discovery.resolve_paths(directory, str(table["file"]))
    for section in file_discovery.BENCHMARK_NAMES:
        if section not in configured_sections and (
            path := file_discovery.find_benchmark_file(directory, section)
        ):
            yield path


def _describe_images(directory: Path) -> str:
    if not directory.is_dir():
        return ""
    descriptions = []
    with _IMAGE_STAT_LOCK, os.scandir(directory) as entries:
        for entry in entries:
            if SCAN_SUFFIX.search(entry.name):
                try:
                    descriptions.append(_describe_file(entry.name, entry.stat()))
                except FileNotFoundError:  # a dangling symlink
                    descriptions.append(entry.name)
    return "".join(sorted(descriptions))


def _describe_file(name: str, status: os.stat_result) -> str:
    return f"{name}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}/{status.st_ino}\n"
