"""The benchmark suite of 20 named worlds, and equivalent suites for other seeds."""

from typing import Any

from worlds.errors import WorldError
from worlds.random_streams import RandomStreams
from worlds.settings import Tier, WorldSettings

PANEL_SEED = 2610

# name: tier, messy, minimal, drivers, traps
_LAYOUT: dict[str, tuple[Tier, bool, bool, int, str]] = {
    "dcm-01": ("standard", False, False, 4, "T1 T2 T4 T7 T8"),
    "dcm-02": ("standard", True, True, 3, "T1 T2 T3 T5 T6 T9"),
    "dcm-03": ("hard", False, False, 5, "T1 T2 T4 T6 T7 A9"),
    "dcm-04": ("hard", True, True, 6, "T1 T3 T4 T5 T7 T8 T9"),
    "dcm-05": ("rough", False, True, 4, "T1 T2 T4 T6 T7"),
    "dcm-06": ("rough", True, False, 5, "T1 T2 T3 T5 T7 T8 T9 A9"),
    "hcm-01": ("standard", False, True, 2, "T1 T2 T6 T7"),
    "hcm-02": ("standard", True, False, 5, "T2 T3 T4 T5 T8 T9 A9"),
    "hcm-03": ("hard", False, True, 4, "T1 T2 T3 T4 T7"),
    "hcm-04": ("hard", True, False, 3, "T1 T5 T6 T7 T8 T9"),
    "hcm-05": ("rough", False, False, 6, "T1 T2 T4 T5 T6 T7 T8 A9"),
    "hcm-06": ("standard", False, True, 0, "T1 T2 T3 T5 T7"),
    "hfpef-01": ("standard", False, False, 3, "T1 T2 T5 T7 A9"),
    "hfpef-02": ("standard", True, True, 4, "T1 T2 T4 T7 T8 T9"),
    "hfpef-03": ("hard", False, True, 5, "T2 T3 T4 T6 T7 A9"),
    "hfpef-04": ("hard", True, False, 2, "T1 T2 T3 T8 T9"),
    "hfpef-05": ("rough", False, False, 3, "T1 T2 T3 T4 T7 T8"),
    "hfpef-06": ("rough", True, True, 4, "T1 T2 T5 T6 T7 T9"),
    "ischaemic-01": ("standard", False, False, 6, "T1 T2 T3 T4 T5 T6 T7 T8 A9"),
    "ischaemic-02": ("hard", True, True, 3, "T1 T2 T4 T5 T7 T9"),
}
PANEL_NAMES = tuple(_LAYOUT)


def spread(base_seed: int, size: str = "full", **overrides: Any) -> dict[str, WorldSettings]:
    """Return 20 worlds with the panel's names, diseases, tiers and traps, seeded from `base_seed`.

    One is null and half are minimal. `overrides` apply to all of them, for example `proteins=100`.
    """
    return {name: _build_settings(name, base_seed, size, overrides) for name in PANEL_NAMES}


def get_panel_settings(name: str, size: str = "full", **overrides: Any) -> WorldSettings:
    if name not in _LAYOUT:
        raise WorldError(f"{name!r} is not a panel world. They are {', '.join(PANEL_NAMES)}.")
    return _build_settings(name, PANEL_SEED, size, overrides)


def _build_settings(name: str, base_seed: int, size: str, overrides: dict[str, Any]) -> WorldSettings:
    tier, messy, minimal, drivers, traps = _LAYOUT[name]
    layout = {
        "seed": int(RandomStreams(base_seed)("panel", name).integers(2**48)),
        "disease": name.partition("-")[0],
        "tier": tier,
        "messy": messy,
        "minimal": minimal,
        "drivers": drivers,
        "traps": traps.split(),
    }
    return WorldSettings.sized(size, **layout | overrides)
