"""The reference policies by name."""

from bot.baselines import naive, oracle, statistical
from worlds.arena.agents.runner import Player, Policy

POLICIES: dict[str, Player] = {
    "random": Policy(naive.run_random_policy),
    "association": Policy(statistical.run_association_policy),
    "textbook": Policy(statistical.run_textbook_policy),
    "campaign": Policy(statistical.run_campaign_policy),
    "ceiling": Policy(oracle.run_oracle_policy, uses_ground_truth=True),
    "control": naive.run_control_policy,
}
