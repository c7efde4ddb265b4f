"""A SQLite cache of the checks' results, from which cards and screens record their tool calls."""

import json
import sqlite3
import threading
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evidence.results import Result

CHECKS = (
    "instrument",
    "confounding",
    "outcomes",
    "weighing",
    "colocalisation",
    "sharing",
    "pleiotropy",
    "reverse",
    "selection",
    "consistency",
    "measurement",
    "survival",
)
COHORT_KEY = ""


@dataclass(frozen=True)
class CachedCall:
    """A tool's JSON result or its error, with the call's start time and duration."""

    result: str | None
    error: str | None
    started: str
    seconds: float


@dataclass(frozen=True)
class CheckCache:
    """Written once during the index build, and read through `CachedChecks`."""

    path: Path

    def write_results(
        self, tool: str, results: Mapping[str, Result | None], error: str | None, started: str, seconds: float
    ) -> None:
        rows = [
            (tool, name, result.model_dump_json() if result else "null") for name, result in results.items()
        ]
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("pragma synchronous = off")  # the directory is synced before it is renamed
            db.execute("create table if not exists calls (tool primary key, error, started, seconds)")
            db.execute(
                "create table if not exists results (tool, molecule, json, primary key (tool, molecule))"
            )
            db.execute("insert into calls values (?, ?, ?, ?)", (tool, error, started, seconds))
            db.executemany("insert into results values (?, ?, ?)", rows)


class _Connection(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()


class CachedChecks:
    """An in-memory copy of a `CheckCache`, whose file holds `content`. Thread-safe."""

    def __init__(self, content: memoryview) -> None:
        self._db = sqlite3.connect(":memory:", factory=_Connection, check_same_thread=False)
        self._db.deserialize(content)
        self._lock = threading.Lock()

    def read_cohort(self) -> CachedCall:
        return self.read_result("cohort", COHORT_KEY)

    def read_result(self, tool: str, molecule: str) -> CachedCall:
        rows = self._fetch_rows("select json from results where tool = ? and molecule = ?", tool, molecule)
        return self._read_call(tool, rows[0][0] if rows else "null")

    def read_all_results(self, tool: str) -> CachedCall:
        """The result is one JSON object, keyed by protein."""
        rows = self._fetch_rows("select molecule, json from results where tool = ?", tool)
        return self._read_call(
            tool, "{" + ",".join(f"{json.dumps(name)}:{result}" for name, result in rows) + "}"
        )

    def _read_call(self, tool: str, result: str) -> CachedCall:
        [(error, started, seconds)] = self._fetch_rows(
            "select error, started, seconds from calls where tool = ?", tool
        )
        return CachedCall(None if error else result, error, started, seconds)

    def _fetch_rows(self, sql: str, *parameters: str) -> list[Any]:
        with self._lock:
            return self._db.execute(sql, parameters).fetchall()
