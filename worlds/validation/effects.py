"""Checks that the lab agrees with the answer key and that each driver is detectable."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from worlds.lab.experiments import CLAMP_PERCENTILE, PRICES, Measurements, compute_true_effect
from worlds.model.structural_equations import LATE_GAIN, PERSISTENCE
from worlds.validation.world_reader import MIN_SIGNAL_Z, CheckResult, WorldFiles, compute_z_score

MIN_F_STATISTIC = 10
TOLERANCE = 0.45  # saturation can reduce the linear prediction by 44% at the clamp


def infer_severity_shift(world: WorldFiles, delta: Measurements) -> float:
    """Return the change in apparent severity, in SD, that explains the wall thickness in `delta`."""
    equations = world.equations
    wall = equations.compute_hearts(world.late_severity, equations.levels).wall_thickness.mean()
    return float(np.log1p(delta["wall_thickness"] / wall) / equations.heart_slopes[1])


def check_lab_effects(world: WorldFiles) -> Iterator[CheckResult]:
    equations, key = world.equations, world.key
    yield CheckResult(
        check="lab agrees",
        subject="severity",
        passed=bool(np.allclose(equations.compute_severity(equations.levels), world.severity)),
        detail="the lab's equations, unclamped, against the sealed severity",
    )
    clamp = stats.norm.ppf(CLAMP_PERCENTILE / 100)
    for protein, driver in key.drivers.items():
        expected = clamp * (PERSISTENCE * driver.weight + LATE_GAIN * driver.late_weight)
        delta = compute_true_effect(equations, protein, "knockdown")
        shift = infer_severity_shift(world, delta)
        shows_early = any(compute_true_effect(equations, protein, "cell_perturbation").values())
        yield CheckResult(
            check="lab agrees",
            subject=protein,
            passed=abs(shift / expected - 1) < TOLERANCE
            and (delta["survival_5y"] > 0) == (driver.direction == "inhibit")
            and shows_early == bool(driver.weight),
            detail=f"knockdown moves severity {shift:+.2f} SD; the key's weights predict {expected:+.2f}",
        )
    inert = [*key.decoys, *(pair.twin for pair in key.pairs)]
    affected = [
        p for p in inert if any(any(compute_true_effect(equations, p, kind).values()) for kind in PRICES)
    ]
    yield CheckResult(
        check="lab agrees",
        subject="decoys and twins",
        passed=not affected,
        detail=f"{len(affected)} of {len(inert)} change anything when clamped",
    )


def check_driver_power(world: WorldFiles) -> Iterator[CheckResult]:
    """Check that each driver is significant by MR or by association, which would justify an experiment.

    The outcome is true severity in all samples, adjusted for centre as T5 requires.
    """
    centre = world.covariates["p54_i0"].to_numpy()
    for protein, driver in world.key.drivers.items():
        severity = pd.Series(world.severity if driver.weight else world.late_severity)
        outcome = (severity - severity.groupby(centre).transform("mean")).to_numpy()
        instrument, level = world.get_cis_dosage(protein), world.read_column(protein)
        relevance = compute_z_score(instrument, level)
        sign = 1 if driver.direction == "inhibit" else -1
        mr = sign * float(np.sign(relevance)) * compute_z_score(instrument, outcome)
        association = sign * compute_z_score(level, outcome)
        yield CheckResult(
            check="driver is detectable",
            subject=protein,
            passed=(relevance**2 >= MIN_F_STATISTIC and mr >= MIN_SIGNAL_Z) or association >= MIN_SIGNAL_Z,
            detail=f"F = {relevance**2:.0f}, cis-MR z = {mr:.1f}, association z = {association:.1f}",
        )
