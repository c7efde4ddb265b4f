"""Predicts whether an experiment can change a verdict, by classifying simulated results."""

from dataclasses import dataclass, replace

from cards.classifiers.experiment_scores import SURVIVAL_MEASUREMENT
from cards.model import Classification
from cards.run_results import RunResults
from cards.sections.headline import get_verdict_label
from cards.verdict import classify_target
from evidence.results import Experiment, ExperimentKind, Experiments

DECISIVE_EFFECTS = {
    "cavity_radius": 1.0,
    "wall_thickness": 0.5,
    "ejection_fraction": 0.025,
    SURVIVAL_MEASUREMENT: 0.05,
}
"""Unambiguous effect sizes for each measurement of the protocol. Never stored or displayed."""
SIMULATED_Z = 8
SCENARIOS: dict[ExperimentKind, list[tuple[int, int]]] = {
    "cell_perturbation": [(1, 0), (0, 0), (-1, 0)],
    "knockdown": [(1, 1), (1, -1), (0, 0), (-1, -1), (-1, 1)],
}
"""(disease, survival) effects: 1 is better, 0 unchanged and -1 worse."""


@dataclass(frozen=True)
class VerdictImpact:
    """`alternatives` lists the decisions, other than `current`, that a decisive result can produce."""

    protein: str
    current: str
    alternatives: tuple[str, ...]

    @property
    def text(self) -> str:
        if not self.alternatives:
            return f"No clear result would change the verdict on {self.protein}: {self.current}."
        others = "; ".join(self.alternatives)
        return f"It could change the verdict on {self.protein} from {self.current} to: {others}."


def predict_verdict_impact(results: RunResults, protein: str, kind: ExperimentKind) -> VerdictImpact:
    """`results` belong to the tested `protein` or to a protein collinear with it."""
    experiments = results.experiments.bought if results.experiments else []
    current = _format_decision(classify_target(results))
    decisions = []
    for disease, survival in SCENARIOS[kind]:
        result = _simulate_result(results, protein, kind, disease, survival)
        decisions.append(
            _format_decision(
                classify_target(
                    replace(results, experiments=Experiments(bought=[*experiments, result], lab=True))
                )
            )
        )
    alternatives = tuple(decision for decision in dict.fromkeys(decisions) if decision != current)
    return VerdictImpact(results.question.molecule, current, alternatives)


def _simulate_result(
    results: RunResults, protein: str, kind: ExperimentKind, disease: int, survival: int
) -> Experiment:
    worse_when = results.cohort.worse_when
    delta = {
        name: disease * size * (-1 if worse_when.get(name, 1) > 0 else 1)
        for name, size in DECISIVE_EFFECTS.items()
    }
    delta[SURVIVAL_MEASUREMENT] = survival * DECISIVE_EFFECTS[SURVIVAL_MEASUREMENT]
    se = (
        {name: size / SIMULATED_Z for name, size in DECISIVE_EFFECTS.items()}
        if kind == "cell_perturbation"
        else {}
    )
    return Experiment(order="", kind=kind, protein=protein, date="", cost=0, delta=delta, se=se)


def _format_decision(classification: Classification) -> str:
    """Format the fields of a classification that determine a decision."""
    details: list[str | None] = [classification.direction if classification.verdict == "driver" else None]
    if classification.alignment in ("aligned", "misaligned"):
        details.append("survival agrees" if classification.alignment == "aligned" else "survival opposed")
    if classification.favoured:
        details.append(f"{classification.favoured} favoured")
    verdict = get_verdict_label(classification)
    return f"{verdict} ({', '.join(filter(None, details))})" if any(details) else verdict
