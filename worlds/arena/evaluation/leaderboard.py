"""Renders evaluation results as CSV and HTML."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from scipy.special import stdtrit

from worlds.arena.evaluation.tasks import Result
from worlds.scoring import RUBRIC_VERSION
from worlds.settings import TIERS

COMPONENTS = {
    "target_identification": "Target (30)",
    "causal_confidence": "Confidence (25)",
    "discrimination": "Decoys (15)",
    "direction_of_effect": "Direction (20)",
    "phenotype_construction": "Phenotype (10)",
    "safety_penalty": "Safety (-30)",
}
SCORE_COLUMNS = (*COMPONENTS, "TOTAL")
COLUMNS = (
    "agent",
    "world",
    "tier",
    "budget",
    *SCORE_COLUMNS,
    "training_reward",
    "status",
    "flags",
    "turns",
    "spent",
)
FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")

Row = dict[str, Any]


@dataclass(frozen=True)
class AgentSummary:
    """One agent's means over its scored episodes. `interval` is None for a single world."""

    agent: str
    episodes: int
    worlds: int
    means: dict[str, float]
    interval: tuple[float, float] | None
    by_tier: dict[str, float]
    by_budget: dict[int, float]
    flagged: int
    flags: Counter[str]
    failures: Counter[str]


def render_scores_csv(results: list[Result]) -> str:
    """A host error has empty score cells, so that a mean cannot count it as zero."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in map(_flatten_result, results):
        writer.writerow(row | {name: _escape_formula(row[name]) for name in ("agent", "world")})
    return text.getvalue()


def rank_agents(results: list[Result]) -> list[AgentSummary]:
    """Summarise each agent, by descending mean total."""
    by_agent = _group_rows((_flatten_result(result) for result in results if result.end.score), "agent")
    return sorted(map(_summarise_agent, by_agent.values()), key=lambda summary: -summary.means["TOTAL"])


def are_comparable(results: list[Result]) -> bool:
    """Whether every agent has a score for the same worlds and budgets."""
    scored = Counter((result.world, result.budget) for result in results if result.end.score)
    return set(scored.values()) <= {len({result.agent for result in results})}


def render_leaderboard(results: list[Result]) -> str:
    loader = PackageLoader(__package__, ".")
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return templates.get_template("leaderboard.html").render(
        summaries=rank_agents(results),
        components=COMPONENTS,
        tiers=[tier for tier in TIERS if any(result.tier == tier for result in results)],
        budgets=sorted({result.budget for result in results}),
        comparable=are_comparable(results),
        host_errors=Counter(
            (result.agent, result.end.reason) for result in results if result.end.status == "fault"
        ),
        rubric=RUBRIC_VERSION,
    )


def _flatten_result(result: Result) -> Row:
    end = result.end
    return (
        result.model_dump(include={"agent", "world", "tier", "budget"})
        | (end.score.model_dump(include=set(SCORE_COLUMNS)) if end.score else {})
        | end.model_dump(include={"training_reward", "status", "turns", "spent"})
        | {"flags": " ".join(end.flags)}
    )


def _escape_formula(name: str) -> str:
    return f"'{name}" if name.startswith(FORMULA_PREFIXES) else name


def _summarise_agent(rows: list[Row]) -> AgentSummary:
    means = {name: fmean(row[name] for row in rows) for name in (*SCORE_COLUMNS, "training_reward", "spent")}
    by_world = list(_average_totals(rows, "world").values())
    return AgentSummary(
        agent=rows[0]["agent"],
        episodes=len(rows),
        worlds=len(by_world),
        means=means,
        interval=_compute_interval(means["TOTAL"], by_world),
        by_tier=_average_totals(rows, "tier"),
        by_budget=_average_totals(rows, "budget"),
        flagged=sum(bool(row["flags"]) for row in rows),
        flags=Counter(flag for row in rows for flag in row["flags"].split()),
        failures=Counter(row["status"] for row in rows if row["status"] != "scored"),
    )


def _compute_interval(mean: float, by_world: list[float]) -> tuple[float, float] | None:
    """Student's 95% interval over worlds, since episodes on the same world are correlated."""
    if len(by_world) < 2:
        return None
    half_width = float(stdtrit(len(by_world) - 1, 0.975)) * stdev(by_world) / len(by_world) ** 0.5
    return max(mean - half_width, 0), min(mean + half_width, 100)


def _average_totals(rows: list[Row], column: str) -> dict[Any, float]:
    return {value: fmean(row["TOTAL"] for row in group) for value, group in _group_rows(rows, column).items()}


def _group_rows(rows: Iterable[Row], column: str) -> dict[Any, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups
