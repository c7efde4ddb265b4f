"""An episode's event log, as JSON lines. It contains neither the seed nor the answer key."""

import json
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, TypeAdapter

from worlds.arena.limits import Limits
from worlds.lab.account import Purchase
from worlds.scoring import Score
from worlds.storage import check_version

TRAJECTORY_VERSION = 1

Status = Literal["scored", "no_submission", "crashed", "timed_out", "fault"]
Flag = Literal[
    "unsupported_credit",
    "unread_experiment",
    "both_members",
    "wide_abstention",
    "padded_claims",
    "partial_phenotype",
]


class StartEvent(BaseModel, frozen=True):
    event: Literal["start"] = "start"
    version: int = TRAJECTORY_VERSION
    content_hash: str
    budget: int
    limits: Limits
    brief: str


class TurnEvent(BaseModel, frozen=True):
    event: Literal["turn"] = "turn"
    number: int
    message: str
    observation: str
    opened: list[str]
    """The dataset's files and directories that the code opened."""
    seconds: float


class PurchaseEvent(BaseModel, frozen=True):
    event: Literal["purchase"] = "purchase"
    turn: int | None
    """None for a policy, which takes no turns."""
    purchase: Purchase


class EndEvent(BaseModel, frozen=True):
    """`score` and `training_reward` are None only after a host error. `flags` maps flags to reasons."""

    event: Literal["end"] = "end"
    status: Status
    reason: str | None = None
    score: Score | None = None
    training_reward: float | None = None
    flags: dict[Flag, str] = {}
    turns: int = 0
    spent: int = 0


Event = StartEvent | TurnEvent | PurchaseEvent | EndEvent


def append_event(path: Path, event: Event) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(event.model_dump(mode="json")) + "\n")


def read_trajectory(path: Path) -> list[Event]:
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    if lines:
        check_version(path, lines[0].get("version", 0), TRAJECTORY_VERSION)
    return TypeAdapter(list[Annotated[Event, Field(discriminator="event")]]).validate_python(lines)
