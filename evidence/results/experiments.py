"""The results of a lab's experiments."""

from typing import Literal

from evidence.results.common import Result

ExperimentKind = Literal["cell_perturbation", "knockdown"]
PRICES: dict[ExperimentKind, int] = {"cell_perturbation": 150_000, "knockdown": 400_000}


class Experiment(Result, frozen=True):
    """The change when the protein is clamped low. `se` is empty where the lab adds no noise."""

    order: str
    kind: ExperimentKind
    protein: str
    date: str
    cost: int
    delta: dict[str, float]
    se: dict[str, float] = {}


class Experiments(Result, frozen=True):
    """The account's completed experiments on this protein and its collinear set, oldest first."""

    bought: list[Experiment]
    lab: bool
    """Whether the cohort has a lab."""
