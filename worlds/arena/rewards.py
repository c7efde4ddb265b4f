"""Training rewards on the rubric's scale, corrected for its known exploits."""

import numpy as np

from worlds.arena.reward_hacking import CAUSAL_COMPONENTS, SubmissionAudit
from worlds.scoring import PHENOTYPE, score_phenotype

VALID_DRAFT_BONUS, PHENOTYPE_BONUS, EXPERIMENT_BONUS = 1, 3, 1
"""Their sum is less than the reward for one driver."""


def compute_training_reward(audit: SubmissionAudit) -> float:
    """From 0 to 100, and equal to the rubric's total for a complete submission with no wrong claim or flag.

    The rubric's direction score ignores false claims, so a long list collects it by chance. Here it is
    multiplied by their precision.
    """
    points = {
        name: min(getattr(audit.rubric_score, name), getattr(audit.adjusted_score, name))
        for name in CAUSAL_COMPONENTS
    }
    points["direction_of_effect"] *= len(audit.claimed & set(audit.key.drivers)) / max(len(audit.claimed), 1)
    phenotype = _score_imputed_phenotype(audit, audit.key.naive_correlation)
    return round(max(sum(points.values()) + phenotype + audit.rubric_score.safety_penalty, 0), 2)


def compute_shaping_bonus(audit: SubmissionAudit) -> float:
    """Return up to 5 points for partial progress, which gives a gradient where the rubric is flat."""
    informative_orders = {
        (member, kind)
        for pair in audit.key.pairs
        for member in pair.members
        for kind in (("knockdown",) if pair.kind == "A9" else ("knockdown", "cell_perturbation"))
    }
    tested = any((purchase.protein, purchase.kind) in informative_orders for purchase in audit.used_purchases)
    phenotype = _score_imputed_phenotype(audit, floor=None) / PHENOTYPE
    return VALID_DRAFT_BONUS + PHENOTYPE_BONUS * phenotype + EXPERIMENT_BONUS * tested


def _score_imputed_phenotype(audit: SubmissionAudit, floor: float | None) -> float:
    """Impute omitted samples with the mean, so that submitting only the extremes cannot raise r."""
    values = np.array(list(audit.phenotype.values()))
    if not values.any():
        return 0
    mean = float(np.sum(values / len(values)))  # divided first, so that the sum cannot overflow
    return score_phenotype(
        dict.fromkeys(audit.severity, mean) | audit.phenotype, audit.severity, floor
    ).points
