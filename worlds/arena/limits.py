"""Resource limits of an episode."""

from pydantic import BaseModel, PositiveFloat, PositiveInt

BUDGETS = (0, 450_000, 2_000_000)
MEGABYTE, GIGABYTE = 2**20, 2**30


class Limits(BaseModel, frozen=True, extra="forbid"):
    """`memory` and `disk` are in bytes. The default `memory` is six times a full world's protein matrix."""

    turns: PositiveInt = 30
    turn_seconds: PositiveFloat = 600
    episode_seconds: PositiveFloat | None = 4 * 3600
    """Wall-clock time, including the agent's own computation."""
    memory: PositiveInt = 8 * GIGABYTE
    disk: PositiveInt = 4 * GIGABYTE
    processes: PositiveInt = 64
    shown_characters: PositiveInt = 10_000
