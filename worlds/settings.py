"""The generator's settings."""

from pathlib import Path
from typing import Any, Literal, Self, get_args

from pydantic import BaseModel, Field, field_serializer, model_validator

from worlds import parameter_ranges
from worlds.errors import WorldError
from worlds.random_streams import RandomStreams

Disease = Literal["dcm", "hcm", "hfpef", "ischaemic"]
Tier = Literal["standard", "hard", "rough"]
Trap = Literal["T1", "T2", "T3", "T4", "T5", "T6", "T7", "T8", "T9", "A9"]
PairKind = Literal["T4", "A9"]

DISEASES: tuple[Disease, ...] = get_args(Disease)
TIERS: tuple[Tier, ...] = get_args(Tier)
TRAPS: tuple[Trap, ...] = get_args(Trap)
PAIR_TRAPS: tuple[PairKind, ...] = get_args(PairKind)
DEFAULT_TRAPS: tuple[Trap, ...] = ("T1", "T2", "T4", "T7")
OPTIONAL_TRAPS: tuple[Trap, ...] = ("T3", "T5", "T6", "T8", "A9")

# The minimum counts allow every trap at once, each in its own LD block.
LIMITS = {
    "people": (500, 1_000_000),
    "variants": (64, 1_000_000),
    "proteins": (16, 10_000),
    "metabolites": (0, 10_000),
    "drivers": (0, 6),
    "imaged_share": (0.01, 0.9),
}
MAX_ASSAYS = 1_600_000_000  # samples x molecules: ten times a full world, or 13 GB at peak

_SMALL_WORLD_OPTIONS = {"strong_instruments": True, "small_scans": True, "imaged_share": 0.5}
SIZES: dict[str, dict[str, Any]] = {
    "tiny": {"people": 2_000, "variants": 96, "proteins": 24, "metabolites": 8, **_SMALL_WORLD_OPTIONS},
    "small": {"people": 13_000, "variants": 384, "proteins": 100, "metabolites": 20, **_SMALL_WORLD_OPTIONS},
    "quarter": {"people": 54_000, "variants": 2_048, "proteins": 735, "metabolites": 40},
    "full": {"people": 54_000, "variants": 8_192, "proteins": 2_941, "metabolites": 150},
}


class WorldSettings(BaseModel, frozen=True, extra="forbid"):
    """All inputs that determine a world's bytes. A field left as None is drawn from `seed`."""

    seed: int
    disease: Disease | None = None
    tier: Tier = "standard"
    messy: bool = False
    people: int = SIZES["full"]["people"]
    variants: int = SIZES["full"]["variants"]
    proteins: int = SIZES["full"]["proteins"]
    metabolites: int = SIZES["full"]["metabolites"]
    drivers: int | None = None
    """Counts the causal member of each pair. Zero makes a null world."""
    traps: frozenset[Trap] | None = None
    minimal: bool = False
    """Leave out outcomes, the second visit, the ECG and the coronary score."""
    imaged_share: float | None = None
    strong_instruments: bool = False
    """Draw every cis effect from the top of its range, to make up for a small cohort."""
    small_scans: bool = False
    """One slice at the minimum size and frame count, which renders fastest."""
    anatomy: Path | None = Field(default=None, exclude_if=lambda directory: directory is None)
    """A directory of annotated real cines, which are warped in place of the drawn hearts."""

    @classmethod
    def sized(cls, size: str, **overrides: Any) -> Self:
        """Return the preset `size`, updated with `overrides`."""
        if size not in SIZES:
            raise WorldError(f"There is no size {size!r}. Choose from {', '.join(SIZES)}.")
        return cls(**SIZES[size] | overrides)

    def resolve_defaults(self) -> Self:
        """Return a copy with every None field drawn from the seed."""
        streams = RandomStreams(self.seed)
        traps = self._draw_traps(streams) if self.traps is None else self.traps
        minimum = max(2, len(traps & set(PAIR_TRAPS)) + 1)  # at least one driver is unpaired
        drawn = {
            "disease": DISEASES[
                streams("disease").choice(len(DISEASES), p=parameter_ranges.DISEASE_PROBABILITIES)
            ],
            "drivers": parameter_ranges.UniformRange(minimum, LIMITS["drivers"][1]).draw_integer(
                streams("driver count")
            ),
            "traps": traps,
            "imaged_share": parameter_ranges.IMAGED_FRACTION.draw(streams("imaged share")),
        }
        return self.model_copy(update={name: drawn[name] for name in drawn if getattr(self, name) is None})

    def has_trap(self, trap: Trap) -> bool:
        return trap in (self.traps or ())

    def _draw_traps(self, streams: RandomStreams) -> frozenset[Trap]:
        traps = {*DEFAULT_TRAPS, *(trap for trap in OPTIONAL_TRAPS if streams("trap", trap).random() < 0.5)}
        if self.messy:
            traps.add("T9")
        if self.drivers is not None:
            traps -= set(PAIR_TRAPS[max(self.drivers - 1, 0) :])
        return frozenset(traps)

    @field_serializer("traps")
    def _serialise_traps(self, traps: frozenset[Trap] | None) -> list[Trap] | None:
        return None if traps is None else [trap for trap in TRAPS if trap in traps]

    @model_validator(mode="after")
    def _validate_settings(self) -> Self:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not low <= value <= high:
                raise WorldError(f"A world's {name} must be from {low:,} to {high:,}, not {value:,}.")
        if self.people * max(self.proteins, self.metabolites, self.variants // 16) > MAX_ASSAYS:
            raise WorldError(
                "That world is over ten times the full size and would not fit in memory. "
                "Ask for fewer people, molecules or variants."
            )
        if self.has_trap("T9") and not self.messy:
            raise WorldError("Trap T9 (mixed units) needs a messy world. Make it messy, or leave T9 out.")
        pairs = [trap for trap in PAIR_TRAPS if self.has_trap(trap)]
        if self.drivers is not None and self.drivers < len(pairs):
            raise WorldError(
                f"Each pair ({', '.join(pairs)}) holds a driver, so {self.drivers} drivers are too few. "
                "Ask for more drivers, or leave a pair out."
            )
        return self
