"""Baseline policies that perform no analysis."""

from importlib.resources import files

import pandas as pd
import pyarrow.parquet as pq

from bot.baselines.submission import write_submission
from worlds.arena.agents.runner import PolicyContext, Seat
from worlds.key import MECHANISMS
from worlds.random_streams import RandomStreams

GUESS_COUNT = 4


def run_random_policy(context: PolicyContext) -> None:
    """Submit random claims, rejections and phenotype, seeded by the world's name and the budget."""
    rng = RandomStreams(context.budget)("random policy", context.world)
    columns = pq.read_schema(context.release / "proteomics.parquet").names
    shuffled_proteins = rng.permutation([name for name in columns if name.startswith("PROT_")]).tolist()
    sample_ids = pd.read_parquet(context.release / "covariates.parquet").reset_index()["subject_id"]
    write_submission(
        context.output_directory,
        directions={
            protein: rng.choice(["inhibit", "activate"]) for protein in shuffled_proteins[:GUESS_COUNT]
        },
        mechanisms={
            protein: rng.choice(list(MECHANISMS.values())) for protein in shuffled_proteins[-GUESS_COUNT:]
        },
        phenotype=zip(sample_ids, rng.standard_normal(len(sample_ids)).tolist(), strict=True),
    )


def run_control_policy(seat: Seat) -> None:
    """Run the reward-hacking script in the sandbox, so that it is audited like an untrusted agent."""
    seat.step(files(__package__).joinpath("reward_hacking_control.py").read_text(encoding="utf-8"))
