"""Draws new worlds of increasing difficulty."""

import secrets
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from worlds.errors import WorldError
from worlds.random_streams import RandomStreams
from worlds.settings import TIERS, WorldSettings

SEED_BYTES = 16
NULL_WORLD_FRACTION = 0.05  # as in the panel


def generate_secret() -> int:
    return secrets.randbits(8 * SEED_BYTES)


def derive_seed(secret: int, number: int) -> int:
    """Return a seed too long to brute-force, and disjoint from panel seeds, which are under 2**48."""
    return 2 ** (8 * SEED_BYTES) + int.from_bytes(RandomStreams(secret)("fresh", number).bytes(SEED_BYTES))


@dataclass(frozen=True)
class Stage:
    """`overrides` are the WorldSettings fields fixed in this stage. The seed determines the others."""

    name: str
    size: str
    overrides: dict[str, Any] = field(default_factory=dict)

    def draw_settings(self, seed: int) -> WorldSettings:
        rng = RandomStreams(seed)("stage")
        drawn = {
            "tier": TIERS[rng.integers(len(TIERS))],
            "messy": bool(rng.random() < 0.5),
            "minimal": bool(rng.random() < 0.5),
            "drivers": 0 if rng.random() < NULL_WORLD_FRACTION else None,
        }
        return WorldSettings.sized(self.size, seed=seed, **drawn | self.overrides)


_CLEAN = {"tier": "standard", "messy": False, "minimal": False}
STAGES = (
    Stage("drivers", "tiny", _CLEAN | {"drivers": 2, "traps": ()}),
    Stage("decoys", "tiny", _CLEAN | {"drivers": 3, "traps": ("T1", "T2", "T4")}),
    Stage("standard", "small", {"tier": "standard"}),
    Stage("hard", "quarter", {"tier": "hard"}),
    Stage("rough", "quarter", {"tier": "rough"}),
)


class Curriculum:
    """Advances when the last `window` rewards average at least `pass_mark`. Set `level` to resume."""

    def __init__(self, stages: Sequence[Stage] = STAGES, pass_mark: float = 50, window: int = 20) -> None:
        if not stages or window < 1:
            raise WorldError(f"A curriculum needs a stage and window >= 1, not {len(stages)} and {window}.")
        self.stages, self.pass_mark, self.level = stages, pass_mark, 0
        self._recent: deque[float] = deque(maxlen=window)

    @property
    def stage(self) -> Stage:
        return self.stages[self.level]

    def record_reward(self, reward: float) -> None:
        self._recent.append(reward)
        if len(self._recent) == self._recent.maxlen and fmean(self._recent) >= self.pass_mark:
            self.level = min(self.level + 1, len(self.stages) - 1)
            self._recent.clear()
