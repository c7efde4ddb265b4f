"""Converts lab measurements to z-scores and likelihood ratios. Every experiment lowers the protein."""

import math
from dataclasses import dataclass

from cards.classifiers.thresholds import SUGGESTIVE_Z
from cards.model import Alignment, Direction
from evidence.results import Experiment

SURVIVAL_MEASUREMENT = "survival_5y"
RESOLUTIONS = {"cavity_radius": 0.01, "wall_thickness": 0.01}
DEFAULT_RESOLUTION = 0.0005
"""A change with no standard error counts as zero up to its resolution: in mm for lengths, otherwise as a
fraction. Nothing smaller is measurable.
"""

TYPICAL_Z = (1.5, 2.5, 4.0, 6.0)
"""Equally weighted expected z-scores of a noisy experiment on a causal protein."""

EARLY_DETECTION_PROBABILITY = 0.1
"""The probability that a cell perturbation detects an effect that is delayed in the cohort."""


@dataclass(frozen=True)
class ExperimentScore:
    """`benefit_z` and `survival_z` are the improvements in the disease and in survival.

    A noiseless change has infinite z. If no measurement has a known direction of harm,
    `measures_disease` is False and the experiment says nothing about causation.
    """

    experiment: Experiment
    measures_disease: bool
    is_noiseless: bool
    has_effect: bool
    benefit_z: float
    survival_z: float

    @property
    def direction(self) -> Direction | None:
        lead = self.benefit_z or self.survival_z
        return None if lead == 0 else "inhibit" if lead > 0 else "activate"

    @property
    def alignment(self) -> Alignment:
        if self.benefit_z == 0 or abs(self.survival_z) < SUGGESTIVE_Z:
            return "unknown"
        return "aligned" if self.benefit_z * self.survival_z > 0 else "misaligned"

    def get_support_z(self, sign: float | None) -> float:
        """Return the z-score in the direction `sign`, or its magnitude if `sign` is None."""
        return abs(self.benefit_z) if sign is None else sign * self.benefit_z

    def get_likelihood_ratio(self, sign: float | None, delayed: bool) -> float:
        """Return the likelihood ratio of a causal against a non-causal protein."""
        if not self.measures_disease:
            return 1.0
        if self.is_noiseless and self.has_effect:
            return math.inf
        signs = (1.0, -1.0) if sign is None else (sign,)
        ratio = (
            0.0
            if self.is_noiseless
            else sum(_compute_likelihood_ratio(candidate * self.benefit_z) for candidate in signs)
            / len(signs)
        )
        if delayed and self.experiment.kind == "cell_perturbation":
            return 1 - EARLY_DETECTION_PROBABILITY + EARLY_DETECTION_PROBABILITY * ratio
        return ratio


def _compute_likelihood_ratio(z: float) -> float:
    return sum(math.exp(min(z * mean - mean**2 / 2, 50)) for mean in TYPICAL_Z) / len(TYPICAL_Z)


def score_experiment(experiment: Experiment, worse_when: dict[str, float]) -> ExperimentScore:
    """Combine the measurements, weighted by `worse_when`: their correlations with the disease."""
    z = {name: _compute_z(experiment, name) for name in experiment.delta}
    survival = z.pop(SURVIVAL_MEASUREMENT, 0.0)
    weights = {name: worse_when[name] for name in z if worse_when.get(name)}
    if not weights:
        return ExperimentScore(experiment, False, False, False, 0.0, survival)
    if noisy := {name: weight for name, weight in weights.items() if experiment.se.get(name)}:
        benefit = -sum(weight * z[name] for name, weight in noisy.items()) / math.hypot(*noisy.values())
        return ExperimentScore(experiment, True, False, abs(benefit) >= SUGGESTIVE_Z, benefit, survival)
    vote = sum(
        -weight * abs(weight) * math.copysign(1, z[name]) for name, weight in weights.items() if z[name]
    )
    benefit = math.copysign(math.inf, vote) if vote else 0.0
    return ExperimentScore(experiment, True, True, any(z[name] for name in weights), benefit, survival)


def _compute_z(experiment: Experiment, name: str) -> float:
    change = experiment.delta[name]
    if se := experiment.se.get(name):
        return change / se
    return math.copysign(math.inf, change) if abs(change) > RESOLUTIONS.get(name, DEFAULT_RESOLUTION) else 0.0
