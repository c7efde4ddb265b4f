"""Verdicts at real effect sizes, beside a Wald ratio with colocalisation on the same cohorts.

python -m benchmarks.realistic --base-seed N --worlds 12
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.verdict_metrics import VerdictMetrics
from bot.service.context import ServiceContext
from bot.service.registry import World
from bot.service.screen import ScreenedTarget, run_screen
from cards.classifiers.thresholds import NOMINAL_Z, SHARED_VARIANT_H4, get_bonferroni_z
from evidence.one_sample.store import Analysis
from worlds.model.realistic import ProteinTruth, RealisticSettings
from worlds.release.realistic import write_realistic_world

ODDS_RATIO_BINS = ((1.15, "1.08 to 1.15"), (1.23, "1.15 to 1.23"), (math.inf, "1.23 to 1.32"))


def compute_wald_z(analysis: Analysis) -> dict[str, float]:
    """A Wald ratio's first-order z-score is that of the lead variant on the outcome."""
    proteins = analysis.index.proteins
    return {
        name: float(analysis.arrays.variant_z[lead, 0]) if lead >= 0 else 0.0
        for name, lead in zip(proteins.names, proteins.loci.lead.variant, strict=True)
    }


def add_realistic_world(
    metrics: VerdictMetrics,
    world: str,
    truth: Mapping[str, ProteinTruth],
    targets: Sequence[ScreenedTarget],
    wald_z: Mapping[str, float],
) -> None:
    for target in targets:
        planted, classification, results = truth[target.protein], target.classification, target.results
        is_causal = planted.role == "causal"
        description = (
            f"{world} {target.protein} ({planted.role}) is {classification.verdict} ({classification.rule})"
        )
        colocalises = results.colocalisation is not None and results.colocalisation.h4 >= SHARED_VARIANT_H4
        is_called = {
            "`driver`": classification.verdict == "driver",
            "Wald with coloc": colocalises and abs(wald_z[target.protein]) >= get_bonferroni_z(len(targets)),
        }
        metrics.record_probability(classification.chance or 0, is_causal)
        odds_ratio = math.exp(abs(planted.log_odds_ratio))
        size = next(label for limit, label in ODDS_RATIO_BINS if odds_ratio < limit)
        for method, is_positive in is_called.items():
            if is_positive:
                metrics.record_trial(f"Calls that are right, {method}", is_causal, description)
            if is_causal:
                metrics.record_trial(f"Causes found, {method}", is_positive)
                metrics.record_trial(f"Causes found, {method}, odds ratio {size}", is_positive)
        if is_causal:
            is_kept = classification.verdict != "decoy"
            metrics.record_trial("Causes not called `decoy`", is_kept, description)
            if target.estimate and abs(target.estimate.z) >= NOMINAL_Z:
                metrics.record_trial("Causes with significant MR not called `decoy`", is_kept, description)


@click.command(help=__doc__)
@click.option("--base-seed", type=int, required=True)
@click.option("--worlds", "world_count", type=click.IntRange(1), default=12)
def main(base_seed: int, world_count: int) -> None:
    metrics = VerdictMetrics()
    for seed in range(base_seed, base_seed + world_count):
        with TemporaryDirectory() as directory:
            truth = write_realistic_world(RealisticSettings(seed=seed), Path(directory))
            context = ServiceContext(Path(directory, "home"))
            world = World(name=f"realistic-{seed}", release=Path(directory, "release"))
            targets = run_screen(context, world).ranked
            wald_z = compute_wald_z(context.open_analysis(world))
            add_realistic_world(metrics, world.name, truth.proteins, targets, wald_z)
    click.echo("\n".join([*metrics.misses, "", metrics.format_table(), "", metrics.format_calibration()]))


if __name__ == "__main__":
    main()
