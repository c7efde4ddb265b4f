"""The structural equations from protein levels to severity, heart and survival.

The generator evaluates them once, and the lab again with one protein clamped. They include only proteins with
an effect, so they load quickly at any world size.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from worlds.arrays import write_npz

EQUATIONS_FILE = "equations.npz"
PERSISTENCE, LATE_GAIN = 0.75, 0.35  # year five = PERSISTENCE x severity + LATE_GAIN x the late effects


class Hearts(NamedTuple):
    """Each array has shape (samples,)."""

    cavity_radius: np.ndarray
    """In mm, at end-diastole."""
    wall_thickness: np.ndarray
    """In mm, at end-diastole."""
    ejection_fraction: np.ndarray
    stiffness: np.ndarray
    """In SD. A stiff heart refills slowly."""
    remodelling: np.ndarray
    """The severity that the shape suggests, in SD."""
    tissue: np.ndarray
    """The severity that the muscle's T1 suggests, in SD."""


@dataclass(frozen=True)
class Equations:
    """Effects have shape (proteins,), and are per SD of true level."""

    proteins: np.ndarray
    levels: np.ndarray
    """(proteins, samples)."""
    weights: np.ndarray
    late_weights: np.ndarray
    curvature: np.ndarray
    """One over the level at which an effect saturates; zero if it is linear."""
    synergy: np.ndarray
    """(proteins, proteins): the effect of each product of two levels."""
    shape_effects: np.ndarray
    tissue_effects: np.ndarray
    harms: np.ndarray
    """Log hazard ratios that bypass severity."""
    rest: np.ndarray
    """(samples,): the part of severity that is independent of the proteins."""
    heart_baseline: np.ndarray
    """(4, samples): log radius, log wall, ejection fraction and stiffness at zero severity."""
    heart_slopes: np.ndarray
    """(4,): the change in each for one SD of severity."""
    log_death_rate: np.ndarray
    """(samples,): the log of the annual hazard at zero severity."""
    severity_log_hazard: np.ndarray

    def compute_severity(self, levels: np.ndarray) -> np.ndarray:
        total = self.rest.copy()
        for level, weight, curve in zip(levels, self.weights, self.curvature, strict=True):
            total += weight * (np.tanh(curve * level) / curve if curve else level)
        for first, second in zip(*np.nonzero(self.synergy), strict=True):
            total += self.synergy[first, second] * levels[first] * levels[second]
        return total

    def compute_late_severity(self, severity: np.ndarray, levels: np.ndarray) -> np.ndarray:
        return PERSISTENCE * severity + LATE_GAIN * _sum_effects(self.late_weights, levels)

    def compute_hearts(self, severity: np.ndarray, levels: np.ndarray) -> Hearts:
        remodelling = severity + _sum_effects(self.shape_effects, levels)
        radius, wall, ejection, stiffness = self.heart_baseline + self.heart_slopes[:, None] * remodelling
        tissue = severity + _sum_effects(self.tissue_effects, levels)
        return Hearts(np.exp(radius), np.exp(wall), ejection.clip(0.12, 0.85), stiffness, remodelling, tissue)

    def compute_death_rate(self, severity: np.ndarray, late: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return each sample's constant annual hazard, given severity at both visits."""
        burden = self.severity_log_hazard * (severity + late) / (1 + PERSISTENCE)
        return np.exp(self.log_death_rate + burden + _sum_effects(self.harms, levels))

    def save(self, sealed: Path) -> None:
        write_npz(sealed / EQUATIONS_FILE, vars(self))

    @classmethod
    def load(cls, sealed: Path) -> Self:
        with np.load(sealed / EQUATIONS_FILE) as stored:
            return cls(**stored)


def _sum_effects(effects: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A matrix product without BLAS, whose rounding can depend on its thread count."""
    return (effects[:, None] * levels).sum(axis=0)
