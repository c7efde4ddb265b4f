"""The upper-bound policy: it reads the ground truth, except which member of each pair is causal."""

import math
from pathlib import Path
from typing import Any, cast

from bot.baselines.submission import write_submission
from worlds.arena.agents.runner import PolicyContext
from worlds.key import Pair, read_key, read_severity
from worlds.lab.experiments import PRICES, ExperimentKind, Measurements, compute_true_effect
from worlds.model.structural_equations import Equations

DECISIVE_LOG_ODDS = math.log(1000)
MIN_CLAIM_LOG_ODDS = math.log(4)
"""A correct claim gains 7.5 points over an abstention. A wrong one loses 17.5 and its direction score."""


def run_oracle_policy(context: PolicyContext) -> None:
    sealed = cast(Path, context.sealed)
    key, equations = read_key(sealed), Equations.load(sealed)
    directions = {protein: driver.direction for protein, driver in key.drivers.items()}
    posteriors = [_PairPosterior(pair, equations) for pair in key.pairs]
    _run_experiments(context, posteriors)
    for posterior in posteriors:
        direction = directions.pop(posterior.pair.causal)
        if posterior.is_resolved:
            directions[posterior.favoured] = direction
    write_submission(
        context.output_directory,
        directions=directions,
        mechanisms={protein: decoy.mechanism for protein, decoy in key.decoys.items()},
        abstentions=[posterior.pair.members for posterior in posteriors if not posterior.is_resolved],
        phenotype=read_severity(sealed).items(),
        alignment="aligned",
    )


class _PairPosterior:
    """The posterior over a pair's causal member, given the true effect size and the lab's results."""

    def __init__(self, pair: Pair, equations: Equations) -> None:
        self.pair = pair
        self.kind: ExperimentKind = "knockdown" if pair.kind == "A9" else "cell_perturbation"
        self._effect = compute_true_effect(equations, pair.causal, self.kind)
        self._log_likelihoods = dict.fromkeys(sorted(pair.members), 0.0)
        self._tested: set[str] = set()

    @property
    def favoured(self) -> str:
        return max(self._log_likelihoods, key=self._log_likelihoods.__getitem__)

    @property
    def log_odds(self) -> float:
        """Log odds of the favoured member; zero until that member has been tested."""
        first, second = self._log_likelihoods.values()
        return abs(first - second) if self.favoured in self._tested else 0

    @property
    def is_resolved(self) -> bool:
        return self.log_odds >= MIN_CLAIM_LOG_ODDS

    def test_favoured(self, context: PolicyContext) -> None:
        protein = self.favoured
        self._log_likelihoods[protein] += _compute_log_likelihood_ratio(
            context.buy(self.kind, protein), self._effect
        )
        self._tested.add(protein)


def _run_experiments(context: PolicyContext, posteriors: list[_PairPosterior]) -> None:
    """Test each pair to MIN_CLAIM_LOG_ODDS, cheapest first, then to DECISIVE_LOG_ODDS while funds last."""
    balance = context.budget
    for threshold in (MIN_CLAIM_LOG_ODDS, DECISIVE_LOG_ODDS):
        for posterior in sorted(posteriors, key=lambda posterior: PRICES[posterior.kind]):
            while posterior.log_odds < threshold and balance >= PRICES[posterior.kind]:
                posterior.test_favoured(context)
                balance -= PRICES[posterior.kind]


def _compute_log_likelihood_ratio(reply: dict[str, Any], effect: Measurements) -> float:
    """Compare the hypothesis that the tested protein has `effect` with the null."""
    delta = reply["delta"]
    if "se" not in reply:
        return DECISIVE_LOG_ODDS if any(delta.values()) else -DECISIVE_LOG_ODDS
    return sum(effect[name] * (delta[name] - effect[name] / 2) / se**2 for name, se in reply["se"].items())
