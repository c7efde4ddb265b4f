"""Simulates interventions by clamping a protein in the structural equations."""

from typing import Literal

import numpy as np

from worlds.model.structural_equations import Equations
from worlds.random_streams import RandomStreams

ExperimentKind = Literal["cell_perturbation", "knockdown"]
Measurements = dict[str, float]

PRICES: dict[ExperimentKind, int] = {"cell_perturbation": 150_000, "knockdown": 400_000}
CELL_STANDARD_ERRORS = {
    "cavity_radius": 0.16,
    "wall_thickness": 0.08,
    "ejection_fraction": 0.004,
    "survival_5y": 0.012,
}
CLAMP_PERCENTILE = 5
YEARS = 5


def compute_true_effect(equations: Equations, protein: str, kind: ExperimentKind) -> Measurements:
    """Return the cohort's mean changes, in mm or as fractions; exactly zero for a non-causal protein.

    A knockdown is measured at year five. A cell perturbation is measured immediately, without late effects.
    """
    natural, clamped = equations.levels, equations.levels.copy()
    for row in np.flatnonzero(equations.proteins == protein):
        clamped[row] = np.percentile(natural[row], CLAMP_PERCENTILE)

    def measure_cohort(levels: np.ndarray) -> Measurements:
        severity = equations.compute_severity(levels)
        late = equations.compute_late_severity(severity, levels if kind == "knockdown" else natural)
        hearts = equations.compute_hearts(late if kind == "knockdown" else severity, levels)
        return {
            "cavity_radius": hearts.cavity_radius.mean(),
            "wall_thickness": hearts.wall_thickness.mean(),
            "ejection_fraction": hearts.ejection_fraction.mean(),
            "survival_5y": np.exp(-YEARS * equations.compute_death_rate(severity, late, levels)).mean(),
        }

    before, after = measure_cohort(natural), measure_cohort(clamped)
    return {name: float(after[name] - before[name]) for name in before}


def run_experiment(
    equations: Equations, seed: int, protein: str, kind: ExperimentKind, repeat: int
) -> dict[str, Measurements]:
    """Return `delta`, and `se` for a noisy experiment.

    The noise is seeded by `seed`, `protein` and `repeat`, the number of identical earlier orders. Episodes
    are therefore reproducible, and repeats are independent.
    """
    delta = compute_true_effect(equations, protein, kind)
    if kind == "knockdown":
        return {"delta": _round_measurements(delta)}
    rng = RandomStreams(seed)("cell noise", protein, repeat)
    noisy = {name: value + rng.normal(0, CELL_STANDARD_ERRORS[name]) for name, value in delta.items()}
    return {"delta": _round_measurements(noisy), "se": CELL_STANDARD_ERRORS}


def _round_measurements(measurements: Measurements) -> Measurements:
    return {name: round(value, 6) for name, value in measurements.items()}
