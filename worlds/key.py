"""A world's ground truth: the answer key and true severity."""

from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from worlds.errors import WorldError
from worlds.settings import PairKind, Trap, WorldSettings
from worlds.storage import read_versioned_json

KEY_VERSION = 1
KEY_FILE = "key.json"
SEVERITY_FILE = "severity.npz"

Direction = Literal["inhibit", "activate"]
Mechanism = Literal["confounding", "reverse_causation", "selection", "pleiotropy", "measurement_artifact"]
MECHANISMS: dict[Trap, Mechanism] = {
    "T1": "confounding",
    "T2": "reverse_causation",
    "T3": "selection",
    "T7": "pleiotropy",
    "T9": "measurement_artifact",
}


class PlantedProtein(BaseModel, frozen=True):
    protein: str
    cis_variant: str
    instrument_r2: float
    """The fraction of the true level's variance that the cis variant explains."""


class Driver(PlantedProtein, frozen=True):
    weight: float
    """SD of severity per SD of true level, at the mean. Zero for the causal member of an A9 pair."""
    late_weight: float
    direction: Direction
    masked: bool
    """Whether a confounder cancels its association with severity."""


class Decoy(PlantedProtein, frozen=True):
    trap: Trap
    mechanism: Mechanism
    route: str
    """How the trap was planted, such as `bmi`, `shared_factor` or `linked_variant`."""
    strength: float


class Surrogate(PlantedProtein, frozen=True):
    reach: Literal["shape", "whole_scan"]
    scan_effect: float
    """SD of apparent severity per SD of true level."""
    log_hazard: float
    """Of death, per SD of true level. Its sign is opposite to that of `scan_effect`."""


class Pair(BaseModel, frozen=True):
    kind: PairKind
    causal: str
    twin: str

    @property
    def members(self) -> frozenset[str]:
        return frozenset((self.causal, self.twin))


class MetaboliteSource(BaseModel, frozen=True):
    protein: str
    role: Literal["carrier", "bystander"]


class AnswerKey(BaseModel, frozen=True):
    version: int = KEY_VERSION
    software_version: str
    content_hash: str
    """SHA-256 over the names and bytes of the release's files."""
    settings: WorldSettings
    """With no field left as None."""
    drivers: dict[str, Driver]
    """By protein, with the causal member of each pair."""
    pairs: list[Pair]
    decoys: dict[str, Decoy]
    surrogate: Surrogate | None
    metabolites: dict[str, MetaboliteSource]
    cis_variants: dict[str, str]
    """The cis variant of every protein."""
    naive_correlation: float | None
    """The rubric's b: |r| between mean myocardial T1 and severity among the scored participants."""


def read_key(sealed: Path) -> AnswerKey:
    path = Path(sealed) / KEY_FILE
    try:
        return read_versioned_json(path, AnswerKey, "Generate the world again.")
    except FileNotFoundError:
        raise WorldError(f"There is no answer key at {path}. Only a generated world has one.") from None


def read_severity(sealed: Path, *, late: bool = False, scored_only: bool = False) -> dict[str, float]:
    """Return true severity in SD by participant id, at the first visit or, if `late`, at year five.

    `scored_only` selects the held-out subset of imaged participants on which a phenotype is scored.
    """
    with np.load(Path(sealed) / SEVERITY_FILE) as stored:
        keep = stored["scored"] if scored_only else slice(None)
        values = stored["late_severity" if late else "severity"][keep]
        return dict(zip(stored["ids"][keep].tolist(), values.tolist(), strict=True))
