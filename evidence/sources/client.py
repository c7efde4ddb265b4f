"""The client through which every request to a public source is limited, cached and recorded."""

import base64
import json
import struct
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from evidence.results.public import Provenance, RecordedResponse, SourceId
from evidence.sources.cache import ResponseCache
from evidence.sources.errors import SourceError, make_error, restore_error
from evidence.sources.registry import Source
from evidence.sources.settings import SourceSettings
from evidence.sources.transport import MAX_RESPONSE_BYTES, MEBIBYTE, Request, send_request

MAX_RECORDED_BYTES = 5 * MEBIBYTE
"""The limit on one client's recorded bodies, which leaves room for results in a bundle of 8 MiB."""

REQUEST_TIMEOUT_FRACTION = 0.55
"""The part of the overall timeout that one request may use, so that later requests still have time."""

PARSE_ERRORS = (
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    struct.error,
    zlib.error,
)


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes
    provenance: Provenance


class SourceClient:
    """The requests of one card. It is thread-safe, and its deadline runs from its construction.

    Identical requests are sent and recorded once. A response is cached only after it has been parsed, so
    no failure is cached. With `cache_directory` None, nothing is read from or written to disk.
    """

    def __init__(self, cache_directory: Path | None, settings: SourceSettings | None = None) -> None:
        self._settings = settings or SourceSettings.read_environment()
        self._settings.require_enabled()
        self._cache = ResponseCache(cache_directory) if cache_directory else None
        self._deadline = time.monotonic() + self._settings.targetcard_sources_timeout
        self._is_offline = False
        self._lock = threading.Lock()
        self._request_locks: dict[str, threading.Lock] = {}
        self._responses: dict[str, RecordedResponse] = {}
        self._new_recordings: list[RecordedResponse] = []
        self._recorded_bytes = 0

    @classmethod
    def from_recordings(cls, recordings: Iterable[RecordedResponse]) -> Self:
        """Return an offline client that repeats `recordings`, failures included, and sends no request."""
        client = cls(None, SourceSettings.model_construct())
        client._is_offline = True
        client._responses = {recording.key: recording for recording in recordings}
        return client

    def has_key(self, source_id: SourceId) -> bool:
        """Return whether the source's API key is set or, offline, whether the recorded run used it."""
        if self._is_offline:
            return any(response.source == source_id for response in self._responses.values())
        return bool(self._settings.get_key(source_id))

    def drain_recordings(self) -> list[RecordedResponse]:
        """Return the responses and failures that no earlier call returned, for the ledger."""
        with self._lock:
            recordings, self._new_recordings = self._new_recordings, []
        return sorted(recordings, key=lambda recording: (recording.source, recording.key))

    def fetch_response[T](self, request: Request, parse: Callable[[Response], T]) -> T:
        """Return `parse` of the response. Any of `PARSE_ERRORS` becomes `MalformedResponseError`."""
        return self._fetch(request, parse, lambda: self._send(request))

    def fetch_json[T](self, request: Request, parse: Callable[[Any, Provenance], T]) -> T:
        return self.fetch_response(
            request, lambda response: parse(json.loads(response.body), response.provenance)
        )

    def fetch_extract[T](
        self, request: Request, extract: Callable[[], Any], parse: Callable[[Any, Provenance], T]
    ) -> T:
        """Cache and record the part of a large file that `request.selector` names, in place of the file.

        `extract` returns that part as JSON data. It reads the file with requests whose `is_recorded` is
        false, and is not called offline or after a cache hit.
        """
        return self._fetch(
            request,
            lambda response: parse(json.loads(response.body), response.provenance),
            lambda: (200, json.dumps(extract()).encode()),
        )

    def _send(self, request: Request) -> tuple[int, bytes]:
        request_timeout = REQUEST_TIMEOUT_FRACTION * self._settings.targetcard_sources_timeout
        return send_request(request, self._settings, min(self._deadline, time.monotonic() + request_timeout))

    def _fetch[T](
        self, request: Request, parse: Callable[[Response], T], load: Callable[[], tuple[int, bytes]]
    ) -> T:
        key = request.compute_key()
        with self._request_locks.setdefault(key, threading.Lock()):
            if key not in self._responses:
                if self._is_offline:
                    raise make_error(
                        request.source, "not_recorded", "has no recorded response to this request"
                    )
                try:
                    return self._load_response(request, parse, load)
                except SourceError as error:
                    self._keep_response(request, self._make_recording(request, failure=error.failure))
                    raise
        return _parse_recording(request.source, self._responses[key], parse)

    def _load_response[T](
        self, request: Request, parse: Callable[[Response], T], load: Callable[[], tuple[int, bytes]]
    ) -> T:
        source = request.source
        # The mirror's address is in the cache key, so that its data are never taken for the source's own.
        cache_key = request.compute_key(self._settings.targetcard_sources_url)
        cached = self._cache.read_response(source, cache_key) if self._cache else None
        if cached:
            recording = cached
        else:
            status, body = _guard_parsing(source, load)
            compressed_body = base64.b64encode(zlib.compress(body, 6 if request.is_recorded else 1)).decode()
            recording = self._make_recording(request, status=status, compressed_body=compressed_body)
        result = _parse_recording(source, recording, parse)
        if self._cache and not cached:
            self._cache.write_response(source, cache_key, recording)
        self._keep_response(request, recording)
        return result

    def _make_recording(self, request: Request, **outcome: Any) -> RecordedResponse:
        return RecordedResponse(
            key=request.compute_key(),
            source=request.source.id,
            url=request.url,
            request_body=request.body,
            selector=request.selector,
            via_mirror=bool(self._settings.targetcard_sources_url),
            retrieved_at=datetime.now(UTC).replace(microsecond=0),
            **outcome,
        )

    def _keep_response(self, request: Request, recording: RecordedResponse) -> None:
        with self._lock:
            if request.is_recorded:
                if self._recorded_bytes + len(recording.compressed_body) > MAX_RECORDED_BYTES:
                    limit = MAX_RECORDED_BYTES // MEBIBYTE
                    raise make_error(
                        request.source, "too_large", f"exceeded the {limit} MiB that a card may record"
                    )
                self._recorded_bytes += len(recording.compressed_body)
                self._new_recordings.append(recording)
            self._responses[recording.key] = recording


def decode_body(recording: RecordedResponse) -> bytes:
    """Return the recorded body. The size is bounded, because a recording may come from anyone's bundle."""
    decompressor = zlib.decompressobj()
    body = decompressor.decompress(base64.b64decode(recording.compressed_body), MAX_RESPONSE_BYTES + 1)
    if not decompressor.eof:
        raise ValueError(f"compressed_body is truncated or exceeds {MAX_RESPONSE_BYTES} bytes")
    return body


def _parse_recording[T](source: Source, recording: RecordedResponse, parse: Callable[[Response], T]) -> T:
    if recording.failure:
        raise restore_error(recording.failure)
    provenance = Provenance(
        source=source.id,
        source_name=source.name,
        attribution=source.attribution,
        retrieved_at=recording.retrieved_at,
        via_mirror=recording.via_mirror,
    )
    return _guard_parsing(
        source, lambda: parse(Response(recording.status or 0, decode_body(recording), provenance))
    )


def _guard_parsing[T](source: Source, parse: Callable[[], T]) -> T:
    try:
        return parse()
    except PARSE_ERRORS as error:
        raise make_error(source, "malformed", "sent a response that is not in the expected format") from error
