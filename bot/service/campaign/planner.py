"""Ranks experiments by the probability of changing a decision, per dollar."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bot.service.campaign.target_selection import select_targets
from bot.service.screen import ScreenedTarget
from cards.classifiers.experiment_scores import EARLY_DETECTION_PROBABILITY
from cards.formatting import format_list
from evidence.results import PRICES, ExperimentKind

POWER: dict[ExperimentKind, float] = {"cell_perturbation": 0.75, "knockdown": 1.0}
"""Probability that the experiment detects a causal protein. Assay noise masks some in cell perturbations."""
SURVIVAL_POWER: dict[ExperimentKind, float] = {"cell_perturbation": 0.2, "knockdown": 1.0}
SURROGATE_PRIOR = 0.15
"""P(surrogate) for a driver with an inconclusive mortality effect and concordant diagnoses."""
MIN_CHANGE_PROBABILITY = 0.05
"""Experiments less likely than this to change a decision are not ordered."""

UNRESOLVED_TIER, UNCERTAIN_TIER = 0, 1
"""An unresolved set almost surely contains a driver, so its tier sorts first."""


@dataclass(frozen=True)
class PlannedOrder:
    """A candidate experiment, and its probability of changing a decision on `affected_proteins`."""

    protein: str
    kind: ExperimentKind
    rationale: str
    affected_proteins: frozenset[str]
    change_probability: float
    tier: int

    @property
    def price(self) -> int:
        return PRICES[self.kind]


def rank_experiments(
    ranked: Sequence[ScreenedTarget], attempted: Collection[tuple[str, str]]
) -> list[PlannedOrder]:
    """Return candidate experiments, best first, excluding the (protein, kind) pairs in `attempted`."""
    claimed = {target.protein for target in select_targets(ranked).drivers}
    candidates = [
        candidate
        for target in ranked
        for kind in PRICES
        if (target.protein, kind) not in attempted
        and (candidate := _plan_order(target, kind, target.protein in claimed))
        and candidate.change_probability >= MIN_CHANGE_PROBABILITY
    ]
    return sorted(
        candidates,
        key=lambda candidate: (
            candidate.tier,
            -round(candidate.change_probability * 1e7 / candidate.price, 1),
        ),
    )


def select_first_round(candidates: Sequence[PlannedOrder], budget: int) -> Iterator[PlannedOrder]:
    """Yield one order per set of affected proteins within `budget`. Later rounds depend on results."""
    covered: set[frozenset[str]] = set()
    for candidate in candidates:
        if candidate.affected_proteins not in covered and candidate.price <= budget:
            covered.add(candidate.affected_proteins)
            budget -= candidate.price
            yield candidate


def _plan_order(target: ScreenedTarget, kind: ExperimentKind, is_claimed: bool) -> PlannedOrder | None:
    classification, posterior = target.classification, target.classification.chance or 0.0
    power = POWER[kind] * (
        EARLY_DETECTION_PROBABILITY / 2 if classification.delayed and kind == "cell_perturbation" else 1
    )
    delay_note = (
        " Its effect is delayed, which only a knockdown can detect." if classification.delayed else ""
    )
    if classification.verdict == "unresolved":
        rationale = (
            "The cohort cannot distinguish it from "
            f"{format_list(classification.unresolved_with)}.{delay_note}"
        )
        if classification.favoured == target.protein:
            rationale = "The other results favour it, but only a direct experiment can confirm it."
        if power < POWER[kind]:
            return None
        return PlannedOrder(
            target.protein,
            kind,
            rationale,
            frozenset([target.protein, *classification.unresolved_with]),
            posterior * power,
            UNRESOLVED_TIER,
        )
    if classification.verdict == "driver":
        if kind != "knockdown":
            return None  # Assay noise would reject more true drivers than false ones.
        false_positive, surrogate_probability = 1 - posterior, _estimate_surrogate_probability(target)
        rationale = (
            "Its mortality effect is inconclusive, so it may be a surrogate."
            if surrogate_probability > false_positive
            else "The evidence for it is weak."
        )
        change_probability = false_positive + surrogate_probability
    elif classification.rule == "driver_or_surrogate":
        rationale, change_probability = (
            "It may be causal or a surrogate; its effect on survival would decide.",
            posterior / 2 * SURVIVAL_POWER[kind],
        )
    elif classification.verdict == "insufficient":
        rationale, change_probability = (
            f"It may be causal, but the cohort cannot confirm it.{delay_note}",
            (1 - posterior if is_claimed else posterior) * power,
        )
    else:
        return None
    return PlannedOrder(
        target.protein, kind, rationale, frozenset([target.protein]), change_probability, UNCERTAIN_TIER
    )


def _estimate_surrogate_probability(target: ScreenedTarget) -> float:
    """Scale the prior up as the effect on diagnoses falls short of the effect on imaging."""
    if target.classification.alignment != "unknown":
        return 0.0
    records = target.results.consistency.records if target.results.consistency else None
    return SURROGATE_PRIOR * (2 - min(max(records.share, 0), 1.25) if records else 1.5)
