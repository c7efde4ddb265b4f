"""The on-disk cache of successful responses."""

import time
from contextlib import suppress
from pathlib import Path

from evidence.io.atomic_write import write_atomically
from evidence.results.public import RecordedResponse
from evidence.sources.registry import Source


class ResponseCache:
    """A file for each response, readable by its owner alone. An I/O error is treated as a cache miss."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._pruned_sources: set[Source] = set()

    def read_response(self, source: Source, key: str) -> RecordedResponse | None:
        path = self._directory / source.id / key
        with suppress(OSError, ValueError):
            if not _is_expired(path, source):
                return RecordedResponse.model_validate_json(path.read_bytes())
        return None

    def write_response(self, source: Source, key: str, response: RecordedResponse) -> None:
        path = self._directory / source.id / key
        with suppress(OSError):
            self._directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            write_atomically(path, response.model_dump_json())
            path.chmod(0o600)
            if source not in self._pruned_sources:
                self._pruned_sources.add(source)
                for other_path in path.parent.iterdir():
                    if _is_expired(other_path, source):
                        other_path.unlink()


def _is_expired(path: Path, source: Source) -> bool:
    return time.time() - path.stat().st_mtime > source.cache_seconds
