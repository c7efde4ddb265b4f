"""Coverage of the 95% MR interval on a simulated cohort."""

from pathlib import Path

import numpy as np

from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.registry import World
from cards.run_results import parse_run_results
from ledger.runs import read_run
from tests.support.simulation import Simulation


def check_interval_coverage(
    seed: int, directory: Path, people: int = 10_000, proteins: int = 40
) -> list[bool]:
    """Return whether each protein's interval contains its true effect. Half of the effects are zero."""
    cohort = Simulation(seed, people, proteins)
    effects = cohort.rng.normal(0, 0.15, proteins) * (np.arange(proteins) % 2)
    cohort.outcome += effects @ cohort.proteins
    service = ServiceContext(directory / "home")
    world = service.registry.add_world(
        World(name="simulated", release=cohort.write_dataset(directory / "release"))
    )
    is_covered = []
    for protein, true_effect in enumerate(effects):
        effect = parse_run_results(
            read_run(service.ledger, create_card(service, world, cohort.get_protein_name(protein)).run)
        ).effect
        is_covered.append(bool(effect and effect.mr and effect.mr.ci_low <= true_effect <= effect.mr.ci_high))
    return is_covered
