"""Reruns a recorded card's tools on a world and compares the results. It writes nothing to the ledger."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bot.errors import UserError
from bot.service.backends.registry import open_backend
from bot.service.context import ServiceContext
from bot.service.registry import World
from cards.run_results import parse_question
from evidence.progress import Progress, ignore_progress
from ledger.models import CallEntry, RunRecord

RELATIVE_TOLERANCE = 2e-3
ABSOLUTE_TOLERANCE = 2e-5
"""float32 sums vary this much across machines and libraries, below a card's displayed precision."""
MAX_DIFFERENCES_PER_TOOL = 5


@dataclass(frozen=True)
class Difference:
    """`field` is a path such as `effect.mr.beta`."""

    field: str
    recorded: Any
    recomputed: Any


@dataclass(frozen=True)
class RecomputeResult:
    """`differences` is truncated per call. A copy of a cohort has a different fingerprint."""

    calls: int
    differences: list[Difference]
    same_fingerprint: bool


def recompute_run(
    context: ServiceContext, world: World, record: RunRecord, progress: Progress = ignore_progress
) -> RecomputeResult:
    """Compare the calls that depend only on the world's files: not experiments, the verdict or prose."""
    question, backend = parse_question(record), open_backend(context, world)
    if question.design.replace("outcome_scan", "two_sample") != world.design:
        raise UserError(f"The bundle was not made from a world of the same kind as {world.name}.")
    entries = backend.recompute_calls(record, progress)
    recorded = {call.tool: call for call in record.calls}
    differences = []
    for entry in entries:
        tool_differences = compare_values(
            entry.tool, _decode_result(recorded.get(entry.tool)), _decode_result(entry)
        )
        differences += list(tool_differences)[:MAX_DIFFERENCES_PER_TOOL]
    return RecomputeResult(len(entries), differences, backend.fingerprint == record.run.fingerprint)


def compare_values(field: str, recorded_value: Any, new_value: Any) -> Iterator[Difference]:
    if isinstance(recorded_value, dict) and isinstance(new_value, dict):
        for key in {**recorded_value, **new_value}:
            yield from compare_values(f"{field}.{key}", recorded_value.get(key), new_value.get(key))
    elif (
        isinstance(recorded_value, list)
        and isinstance(new_value, list)
        and len(recorded_value) == len(new_value)
    ):
        for index, pair in enumerate(zip(recorded_value, new_value, strict=True)):
            yield from compare_values(f"{field}[{index}]", *pair)
    elif isinstance(recorded_value, float) and isinstance(new_value, float):
        if not math.isclose(
            recorded_value, new_value, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE
        ):
            yield Difference(field, recorded_value, new_value)
    elif recorded_value != new_value:
        yield Difference(field, recorded_value, new_value)


def _decode_result(entry: CallEntry | None) -> Any:
    """All failures compare equal, since their messages may be reworded or contain other paths."""
    if entry is None:
        return "not run"
    return "failed" if entry.result is None else json.loads(entry.result)
