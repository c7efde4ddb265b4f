"""Sends one HTTP request, within a rate limit, a size limit and a deadline."""

import hashlib
import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from evidence.sources.concurrency import start_task
from evidence.sources.errors import SourceError, make_error
from evidence.sources.rate_limiter import get_rate_limiter
from evidence.sources.registry import Source
from evidence.sources.settings import KEY_VARIABLES, SourceSettings

if TYPE_CHECKING:
    import httpx2

MEBIBYTE = 2**20
MAX_RESPONSE_BYTES = 32 * MEBIBYTE
MAX_RETRY_AFTER_SECONDS = 3600
TRANSIENT_STATUSES = (502, 503, 504)
TRANSIENT_RETRY_SECONDS = 0.2

_pool_lock = Lock()


@dataclass(frozen=True)
class Request:
    """A GET request, or a POST request if `json_body` is set.

    `byte_range` is inclusive; an end of None means the end of the file. `accepts_not_found` makes a 404
    response an answer rather than a failure. `selector` names a part of a file; see `fetch_extract`.
    """

    source: Source
    path: str
    params: Mapping[str, str | int] = field(default_factory=dict)
    json_body: Any = None
    byte_range: tuple[int, int | None] | None = None
    selector: str | None = None
    accepts_not_found: bool = False
    is_recorded: bool = True
    max_bytes: int = 8 * MEBIBYTE

    @property
    def url(self) -> str:
        query = urlencode(self.params, quote_via=quote)
        return self.source.base_url + self.path + (f"?{query}" if query else "")

    @property
    def body(self) -> str | None:
        return None if self.json_body is None else json.dumps(self.json_body, separators=(",", ":"))

    def compute_key(self, mirror_url: str | None = None) -> str:
        identity = json.dumps([self.url, self.body, self.byte_range, self.selector, mirror_url])
        return hashlib.sha256(identity.encode()).hexdigest()


@dataclass(frozen=True)
class _Reply:
    status: int
    body: bytes = b""
    retry_after: str = ""
    is_accepted: bool = True


def send_request(request: Request, settings: SourceSettings, deadline: float) -> tuple[int, bytes]:
    """Return the status and body, or raise `SourceError`, by the monotonic time `deadline`.

    A 429, 502, 503 or 504 response is retried once, if its `Retry-After` delay ends before `deadline`.
    """
    source = request.source
    headers = _make_headers(request, settings)
    limiter = get_rate_limiter(source, settings.get_url(source.base_url))
    error = make_error(source, "rate_limit", "was not asked, because its rate limit had been reached")
    for _ in range(2):
        if time.monotonic() >= deadline:
            raise make_error(source, "timeout", "was not asked, because the overall timeout had passed")
        if not limiter.acquire_slot(deadline):
            break
        # Socket timeouts restart with each byte and omit name resolution, so they cannot enforce a deadline.
        future = start_task(_exchange, request, settings.get_url(request.url), headers, deadline)
        try:
            reply = future.result(timeout=deadline - time.monotonic())
        except TimeoutError:
            raise make_error(source, "timeout", "did not answer before the timeout") from None
        if reply.is_accepted:
            return reply.status, reply.body
        error = _make_status_error(source, reply.status)
        if reply.status != 429 and reply.status not in TRANSIENT_STATUSES:
            break
        default_seconds = source.default_retry_seconds if reply.status == 429 else TRANSIENT_RETRY_SECONDS
        limiter.pause_requests(parse_retry_after(reply.retry_after, default_seconds))
    raise error


def parse_retry_after(header: str, default_seconds: float) -> float:
    """Return the delay in seconds that a `Retry-After` header gives as a number or as a date."""
    try:
        is_number = header.replace(".", "", 1).isdecimal()
        seconds = float(header) if is_number else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError, OverflowError:
        return default_seconds
    return min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)


def _make_headers(request: Request, settings: SourceSettings) -> dict[str, str]:
    source = request.source
    headers = {"User-Agent": "targetcard"}
    if request.json_body is not None:
        headers["Content-Type"] = "application/json"
    if request.byte_range:
        start, end = request.byte_range
        headers |= {"Range": f"bytes={start}-{'' if end is None else end}", "Accept-Encoding": "identity"}
    if variable := KEY_VARIABLES.get(source.id):
        key = settings.get_key(source.id)
        if not (key and key.isascii() and key.isprintable()):
            raise make_error(source, "authentication", f"needs a valid key in {variable}")
        headers |= {"Authorization": f"Bearer {key}"} if source.id == "opengwas" else {"x-api-key": key}
    return headers


@cache
def _get_connection_pool() -> httpx2.Client:
    import httpx2

    # Redirects are not followed, because they could carry an API key to another host.
    return httpx2.Client(follow_redirects=False, limits=httpx2.Limits(max_keepalive_connections=40))


def _exchange(request: Request, url: str, headers: dict[str, str], deadline: float) -> _Reply:
    with _pool_lock:
        import httpx2  # Slow to import, and a card from the cache has no use for it.

        pool = _get_connection_pool()
    method = "GET" if request.json_body is None else "POST"
    timeout = max(deadline - time.monotonic(), 0.001)
    try:
        with pool.stream(method, url, content=request.body, headers=headers, timeout=timeout) as response:
            return _read_reply(request, response, deadline)
    except httpx2.TimeoutException:
        raise TimeoutError from None
    except httpx2.DecodingError:
        raise make_error(request.source, "malformed", "sent a body that cannot be decompressed") from None
    except httpx2.HTTPError, httpx2.InvalidURL:
        raise make_error(
            request.source, "connection", "could not be reached, or closed the connection"
        ) from None


def _read_reply(request: Request, response: httpx2.Response, deadline: float) -> _Reply:
    status = response.status_code
    if not (status in (200, 206) or (status == 404 and request.accepts_not_found)):
        return _Reply(status, retry_after=response.headers.get("Retry-After", ""), is_accepted=False)
    if request.byte_range and status != 404:
        expected_prefix = f"bytes {request.byte_range[0]}-"
        if not response.headers.get("Content-Range", "").startswith(expected_prefix):
            raise make_error(request.source, "malformed", "did not return the requested byte range")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > request.max_bytes:
            limit = math.ceil(request.max_bytes / MEBIBYTE)
            raise make_error(request.source, "too_large", f"sent more than the limit of {limit} MiB")
        if time.monotonic() > deadline:
            raise TimeoutError
    return _Reply(status, bytes(body))


def _make_status_error(source: Source, status: int) -> SourceError:
    if status == 404:
        return make_error(source, "not_found", "has no such resource (HTTP 404)")
    if status == 429:
        return make_error(source, "rate_limit", "is rate-limiting requests (HTTP 429)")
    if status in (401, 403):
        variable = KEY_VARIABLES.get(source.id)
        remedy = f"; the key in {variable} may have expired" if variable else ""
        return make_error(source, "authentication", f"denied access (HTTP {status}){remedy}")
    if status >= 500:
        return make_error(source, "server", f"had a server error (HTTP {status})")
    return make_error(source, "rejected", f"rejected the request (HTTP {status}); its API may have changed")
