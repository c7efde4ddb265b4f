"""Sliding-window rate limits, shared by all clients in the process."""

import math
import threading
import time
from collections import deque

from evidence.sources.registry import Source


class RateLimiter:
    def __init__(self, rate_limits: tuple[tuple[int, float], ...]) -> None:
        self._rate_limits = rate_limits
        self._start_times: deque[float] = deque(maxlen=max(count for count, _ in rate_limits))
        self._resume_time = -math.inf
        self._lock = threading.Lock()

    def acquire_slot(self, deadline: float) -> bool:
        """Wait until a request may start. Return False at once if that is after the monotonic `deadline`."""
        while True:
            with self._lock:
                now = time.monotonic()
                start_time = self._get_next_start_time()
                if start_time <= now:
                    self._start_times.append(now)
                    return True
            if start_time >= deadline:
                return False
            time.sleep(start_time - now)

    def pause_requests(self, seconds: float) -> None:
        with self._lock:
            self._resume_time = max(self._resume_time, time.monotonic() + seconds)

    def _get_next_start_time(self) -> float:
        window_ends = [
            self._start_times[-count] + period
            for count, period in self._rate_limits
            if len(self._start_times) >= count
        ]
        return max([self._resume_time, *window_ends])


_limiters: dict[str, RateLimiter] = {}


def get_rate_limiter(source: Source, base_url: str) -> RateLimiter:
    """Return the limiter for `source` at `base_url`. A mirror has a limiter of its own."""
    return _limiters.setdefault(base_url, RateLimiter(source.rate_limits))
