"""Checks that each scenario biases the naive analysis that it targets.

The naive analysis uses the true severity of imaged participants, so no images are read.
"""

from collections.abc import Iterator

import numpy as np
from scipy import stats

from worlds.key import Pair
from worlds.lab.experiments import compute_true_effect
from worlds.validation.effects import infer_severity_shift
from worlds.validation.world_reader import MAX_NULL_Z, MIN_SIGNAL_Z, CheckResult, WorldFiles, compute_z_score

ATHLETE_FRACTION = 0.03  # the most active fraction of the cohort
BATCH_PROTEINS = 16


def check_decoys(world: WorldFiles) -> Iterator[CheckResult]:
    for protein, decoy in world.key.decoys.items():
        pleiotropic = decoy.trap == "T7"
        exposure = world.get_cis_dosage(protein) if pleiotropic else world.read_column(protein)
        z = world.compute_imaged_z(exposure, world.severity)
        passed, detail = (
            abs(z) >= MIN_SIGNAL_Z,
            f"naive {'cis-MR' if pleiotropic else 'association'} z = {z:.1f}",
        )
        if decoy.trap == "T3":
            selection = compute_z_score(exposure, world.imaged)
            passed &= abs(selection) >= MIN_SIGNAL_Z
            detail += f", association with being imaged z = {selection:.1f}"
        yield CheckResult(check=f"{decoy.trap} misleads", subject=protein, passed=passed, detail=detail)


def check_pairs(world: WorldFiles) -> Iterator[CheckResult]:
    for pair in world.key.pairs:
        subject = f"{pair.causal} and {pair.twin}"
        outcome = world.late_severity if pair.kind == "A9" else world.severity
        z = world.compute_imaged_z(world.read_column(pair.twin), outcome)
        detail = f"the twin's association z = {z:.1f}"
        yield CheckResult(
            check=f"{pair.kind} misleads", subject=subject, passed=abs(z) >= MIN_SIGNAL_Z, detail=detail
        )
        contrasts = _compute_contrasts(world, pair)
        worst = max(contrasts, key=lambda name: abs(contrasts[name]))
        yield CheckResult(
            check=f"{pair.kind} is inseparable",
            subject=subject,
            passed=abs(contrasts[worst]) < MAX_NULL_Z,
            detail=f"the largest of {len(contrasts)} contrasts is {worst}, z = {contrasts[worst]:.1f}",
        )


def _compute_contrasts(world: WorldFiles, pair: Pair) -> dict[str, float]:
    """Return z-scores of the members' difference. A regression favours one member only if it is nonzero."""
    members = (pair.causal, pair.twin)
    causal, twin = (world.read_column(member) for member in members)
    transcripts = [
        world.read_column(member.replace("PROT", "TRANS"), "transcriptomics") for member in members
    ]
    difference, missingness = causal - twin, np.isnan(causal).astype(float) - np.isnan(twin)
    contrasts = {
        "severity": compute_z_score(difference, world.severity),
        "late severity": compute_z_score(difference, world.late_severity),
        "the cis variant": compute_z_score(difference, world.get_cis_dosage(pair.causal)),
        "transcripts": compute_z_score(difference, transcripts[0] + transcripts[1]),
        "transcripts on severity": compute_z_score(transcripts[0] - transcripts[1], world.severity),
        "missing count": float(missingness.sum() / np.sqrt(max(np.abs(missingness).sum(), 1))),
        "missingness on severity": compute_z_score(missingness, world.severity),
    }
    if world.has_table("proteomics_visit2"):
        later = [world.read_column(member, "proteomics_visit2") for member in members]
        contrasts["the second visit"] = compute_z_score(later[0] - later[1], world.late_severity)
    return contrasts


def check_centres(world: WorldFiles) -> Iterator[CheckResult]:
    if not world.key.settings.has_trap("T5"):
        return
    centre = world.covariates["p54_i0"].to_numpy()

    def differs_by_centre(values: np.ndarray) -> bool:
        groups = [values[(centre == code) & np.isfinite(values)] for code in np.unique(centre)]
        return bool(stats.f_oneway(*groups).pvalue < 2 * stats.norm.sf(MIN_SIGNAL_Z))

    variants = np.mean([differs_by_centre(values) for values in world.genotypes.values()])
    assays = np.mean(
        [differs_by_centre(world.read_column(name)) for name in list(world.key.cis_variants)[:BATCH_PROTEINS]]
    )
    yield CheckResult(
        check="T5 misleads",
        subject="centres",
        passed=differs_by_centre(world.severity) and min(variants, assays) > 0.1,  # 0.003 under the null
        detail=f"{variants:.0%} of variants and {assays:.0%} of assays differ between centres",
    )


def check_athletes(world: WorldFiles) -> Iterator[CheckResult]:
    if not world.key.settings.has_trap("T6"):
        return
    exercise = world.covariates["p22040_i0"].to_numpy()
    active = exercise > np.quantile(exercise, 1 - ATHLETE_FRACTION)
    hearts = world.equations.compute_hearts(world.severity, world.equations.levels)
    size = min(world.compute_imaged_z(active, part) for part in (hearts.cavity_radius, hearts.wall_thickness))
    health = compute_z_score(active, world.severity)
    yield CheckResult(
        check="T6 misleads",
        subject="athletes",
        passed=size >= MIN_SIGNAL_Z and health < 0,
        detail=f"heart size z = {size:.1f}, severity z = {health:.1f}",
    )


def check_surrogate(world: WorldFiles) -> Iterator[CheckResult]:
    if world.key.surrogate is None:
        return
    protein = world.key.surrogate.protein
    hearts = world.equations.compute_hearts(world.severity, world.equations.levels)
    z = world.compute_imaged_z(world.read_column(protein), hearts.remodelling)
    delta = compute_true_effect(world.equations, protein, "knockdown")
    shift, survival = infer_severity_shift(world, delta), delta["survival_5y"]
    yield CheckResult(
        check="T8 misleads",
        subject=protein,
        passed=abs(z) >= MIN_SIGNAL_Z
        and shift * survival > 0,  # a worse scan with more survival, or the reverse
        detail=f"association z = {z:.1f}; knockdown moves shape {shift:+.2f} SD and survival {survival:+.3f}",
    )
