"""Calls tools and converts each call to a ledger entry."""

import json
import time
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel

from bot.errors import format_error
from cards.run_results import NOT_APPLICABLE
from evidence.errors import CorruptIndexError
from evidence.one_sample.result_cache import CachedCall
from ledger.models import CallEntry, get_timestamp


@cache
def get_software_version() -> str:
    return version("targetcard")


def call_tool(tool: str, args: dict[str, Any], function: Callable[[], BaseModel | None]) -> CallEntry:
    """Run `function` and return its entry. An exception is recorded, redacted, instead of raised."""
    started, start_time = get_timestamp(), time.perf_counter()
    result = error = None
    try:
        value = function()
        result = NOT_APPLICABLE if value is None else value.model_dump_json()
    except CorruptIndexError:  # not a failure of the tool: the whole card must be recomputed
        raise
    except Exception as exception:
        error = format_error(exception)
    return _make_entry(tool, args, result, error, started, time.perf_counter() - start_time)


def make_cached_entry(tool: str, args: dict[str, Any], cached: CachedCall) -> CallEntry:
    """Return the entry of a call made during indexing. Its duration covers all proteins."""
    return _make_entry(tool, args, cached.result, cached.error, cached.started, cached.seconds)


def _make_entry(
    tool: str, args: dict[str, Any], result: str | None, error: str | None, started: str, seconds: float
) -> CallEntry:
    return CallEntry(
        tool=tool,
        args=json.dumps(args),
        result=result,
        error=error,
        started=started,
        seconds=round(seconds, 6),
        version=get_software_version(),
    )
