"""Updates a classification with experiment results."""

import math
from typing import Any

from cards.classifiers.experiment_scores import ExperimentScore, score_experiment
from cards.classifiers.predicates import ClassifierInputs
from cards.classifiers.thresholds import MIN_CAUSAL_POSTERIOR, MIN_PLAUSIBLE_POSTERIOR, SUGGESTIVE_Z
from cards.formatting import NEGATED_PREFIX
from cards.model import Alignment, Classification, Mechanism
from cards.run_results import RunResults

PRIOR_LIMITS = (0.002, 0.995)
"""Bounds on the cohort's posterior, so that a decisive experiment can always overturn it."""

MIN_DIRECT_SUPPORT_Z = 1.5
"""A member of a collinear set needs this z in its own experiment; elimination is not enough."""


def apply_experiments(results: RunResults, before: Classification) -> Classification:
    """Return `before` updated by experiments on the protein or its collinear set, if there are any."""
    protein = results.question.molecule
    members = [protein, *(results.sharing.inseparable if results.sharing else ())]
    experiments = [
        experiment for experiment in results.completed_experiments if experiment.protein in members
    ]
    if not experiments:
        return before
    scores = [score_experiment(experiment, _get_measurement_weights(results)) for experiment in experiments]
    update = _PosteriorUpdate(results, before, members, scores)
    fields = update.classify_confirmed() or update.classify_refuted() or update.classify_inconclusive()
    dated = {
        "read": (*before.read, "experiments"),
        "chance": update.posteriors[protein],
        "date": experiments[-1].date,
    }
    return Classification(**fields, **dated, delayed=before.delayed)


def _get_measurement_weights(results: RunResults) -> dict[str, float]:
    """Return each lab measurement's direction of harm. A lab may also report the outcome under its name."""
    label = results.cohort.outcomes[results.cohort.primary].label
    sign = -1.0 if label.startswith((NEGATED_PREFIX, "lack of ")) else 1.0
    return {results.question.outcome: sign} | results.cohort.worse_when


class _PosteriorUpdate:
    def __init__(
        self, results: RunResults, before: Classification, members: list[str], scores: list[ExperimentScore]
    ) -> None:
        self.before, self.protein, self.others = before, members[0], members[1:]
        self.inputs = ClassifierInputs.from_results(results)
        self.scores = {
            name: [score for score in scores if score.experiment.protein == name] for name in members
        }
        predicts = (
            self.inputs is not None
            and before.verdict != "decoy"
            and (before.chance or 0) >= MIN_PLAUSIBLE_POSTERIOR / 2
        )
        sign = self.inputs.sign_if_causal if self.inputs and predicts else None
        opposed = results.sharing.opposed if results.sharing else []
        self.expected_signs = {name: sign and (-sign if name in opposed else sign) for name in members}
        self.posteriors = self._compute_posteriors()

    def _compute_posteriors(self) -> dict[str, float]:
        """Assumes at most one causal member, unless noiseless experiments show several."""
        prior = min(max((self.before.chance or 0) * len(self.scores), PRIOR_LIMITS[0]), PRIOR_LIMITS[1])
        ratios = {name: self._compute_likelihood_ratio(name) for name in self.scores}
        if math.inf in ratios.values():
            return {name: float(ratio == math.inf) for name, ratio in ratios.items()}
        weights = {name: prior / len(ratios) * ratio for name, ratio in ratios.items()}
        return {name: weight / (1 - prior + sum(weights.values())) for name, weight in weights.items()}

    def _compute_likelihood_ratio(self, name: str) -> float:
        ratios = [
            score.get_likelihood_ratio(self.expected_signs[name], self.before.delayed)
            for score in self.scores[name]
        ]
        return math.inf if math.inf in ratios else math.prod(ratios)

    def _find_confirmation(self, name: str) -> ExperimentScore | None:
        """Return the most precise experiment supporting `name`, if it reaches MIN_CAUSAL_POSTERIOR."""
        supporting = [
            score
            for score in self.scores[name]
            if (
                score.has_effect
                if score.is_noiseless
                else score.get_support_z(self.expected_signs[name]) >= MIN_DIRECT_SUPPORT_Z
            )
        ]
        return (
            max(supporting, key=lambda score: score.is_noiseless)
            if supporting and self.posteriors[name] >= MIN_CAUSAL_POSTERIOR
            else None
        )

    def classify_confirmed(self) -> dict[str, Any] | None:
        if (confirmation := self._find_confirmation(self.protein)) is None:
            return None
        kind = _format_kind(confirmation)
        if confirmation.alignment == "misaligned":
            reason = f"In a {kind}, the direction that improves the outcome worsens survival."
            return _make_fields("surrogate", "experiment_opposes_survival", reason, alignment="misaligned")
        if self.before.verdict == "surrogate" and not (
            confirmation.is_noiseless and confirmation.alignment == "aligned"
        ):
            reason = f"A {kind} confirms that it affects the outcome. The cohort shows no matching benefit."
            return _make_fields("surrogate", "experiment_moves_scan", reason, alignment=self.before.alignment)
        alignment: Alignment = confirmation.alignment
        if alignment == "unknown" and self.inputs and self.inputs.direction == confirmation.direction:
            alignment = self.inputs.alignment
        reason = f"A {kind} of this protein changed the outcome."
        direction = confirmation.direction or self.before.direction
        return _make_fields(
            "driver", "confirmed_by_experiment", reason, direction=direction, alignment=alignment
        )

    def classify_refuted(self) -> dict[str, Any] | None:
        if causal_protein := next((name for name in self.others if self._find_confirmation(name)), None):
            reason = (
                f"An experiment shows that {causal_protein} accounts for the association that the two share."
            )
            return _make_fields("decoy", "twin_confirmed", reason, mechanism="pleiotropy")
        if not any(
            score.is_noiseless and score.experiment.kind == "knockdown" and not score.has_effect
            for score in self.scores[self.protein]
        ):
            return None
        reason = "A knockdown left the outcome unchanged over five years."
        if mechanism := self._infer_mechanism():
            return _make_fields("decoy", "null_knockdown", reason, mechanism=mechanism)
        return _make_fields("no_support", "null_knockdown", reason)

    def _infer_mechanism(self) -> Mechanism | None:
        mechanism = self.before.mechanism or self.before.leading_alternative
        if mechanism or self.inputs is None:
            return mechanism
        if self.before.verdict == "unresolved" or self.inputs.weighing.pleiotropic > max(
            self.inputs.weighing.confounded, self.inputs.weighing.none
        ):
            return "pleiotropy"
        return "confounding" if self.inputs.has_adjusted_association else None

    def classify_inconclusive(self) -> dict[str, Any]:
        before = self.before.model_dump(exclude={"read", "chance", "date", "delayed"})
        delay_caveat = " A cell perturbation cannot detect a delayed effect."
        own_scores = self.scores[self.protein]
        benefit_sign = 1 if self.before.direction == "inhibit" else -1
        if self.before.verdict == "driver" and any(
            not score.measures_disease and benefit_sign * score.survival_z <= -SUGGESTIVE_Z
            for score in own_scores
        ):
            reason = (
                "In an experiment, the direction that improves the outcome in the cohort worsens survival."
            )
            return _make_fields("surrogate", "experiment_opposes_survival", reason, alignment="misaligned")
        if not any(score.measures_disease for scores in self.scores.values() for score in scores):
            reason = f"{self.before.reason} The lab reported no measurement of the disease."
            return before | {"reason": reason}
        if self.before.verdict == "unresolved":
            leader = max(self.posteriors, key=lambda name: self.posteriors[name])
            if self.posteriors[leader] >= (1 - MIN_PLAUSIBLE_POSTERIOR) * sum(self.posteriors.values()) > 0:
                reason = f"Experiments favour {leader}, but no test of its own has confirmed it yet."
                return before | {"rule": "favoured_by_elimination", "reason": reason, "favoured": leader}
            reason = "The experiments so far do not separate these proteins." + (
                delay_caveat if self.before.delayed else ""
            )
            return before | {"rule": "experiment_inconclusive", "reason": reason}
        if self.before.verdict == "driver" and self.posteriors[self.protein] < MIN_CAUSAL_POSTERIOR:
            reason = "The cohort supports an effect, but a cell perturbation showed none." + delay_caveat
            return _make_fields("insufficient", "experiment_conflicts", reason)
        reason = f"{self.before.reason} An experiment showed no clear effect.{delay_caveat}"
        return before | {"rule": "experiment_inconclusive", "reason": reason}


def _format_kind(score: ExperimentScore) -> str:
    return score.experiment.kind.replace("_", " ")


def _make_fields(verdict: str, rule: str, reason: str, **more: Any) -> dict[str, Any]:
    return {"verdict": verdict, "rule": rule, "reason": reason, **more}
