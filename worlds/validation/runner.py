"""Runs every check on one world."""

from pathlib import Path

from worlds.validation import bias_scenarios, data_leakage, effects
from worlds.validation.world_reader import CheckResult, WorldFiles

CHECKS = (
    bias_scenarios.check_decoys,
    bias_scenarios.check_pairs,
    bias_scenarios.check_centres,
    bias_scenarios.check_athletes,
    bias_scenarios.check_surrogate,
    data_leakage.check_protein_metadata,
    data_leakage.check_row_order,
    data_leakage.check_image_sizes,
    effects.check_lab_effects,
    effects.check_driver_power,
)


def audit_world(release: Path, sealed: Path) -> list[CheckResult]:
    """Run all checks. The results name planted proteins, so they are as sensitive as the answer key.

    The checks assume unmodified files, so only the content hash is checked if it does not match.
    """
    intact = data_leakage.check_content_hash(release, sealed)
    if not intact.passed:
        return [intact]
    world = WorldFiles(release, sealed)
    return [intact, *(result for check in CHECKS for result in check(world))]
