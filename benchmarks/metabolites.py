"""How often a metabolite's card nominates the protein behind it, on generated worlds.

    python -m benchmarks.metabolites --base-seed N [--worlds 6] [--people 54000]

Instruments have their ordinary strengths. Few samples are imaged, since nomination ignores the outcome.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.verdict_metrics import VerdictMetrics
from bot.service.cohort_card import create_card
from bot.service.context import ServiceContext
from bot.service.registry import make_world
from cards.run_results import parse_run_results
from ledger.runs import read_run
from worlds.key import read_key
from worlds.settings import TIERS, WorldSettings

IMAGED_COUNT = 600


@click.command(help=__doc__)
@click.option("--base-seed", type=int, required=True)
@click.option("--worlds", type=click.IntRange(1), default=6)
@click.option("--people", type=int, default=54_000)
def main(base_seed: int, worlds: int, people: int) -> None:
    metrics = VerdictMetrics()
    for world_index in range(worlds):
        settings = WorldSettings(
            seed=base_seed + world_index,
            tier=TIERS[world_index % len(TIERS)],
            messy=world_index % 2 == 1,
            people=people,
            variants=384,
            proteins=138,
            metabolites=60,
            imaged_share=max(0.01, IMAGED_COUNT / people),
            small_scans=True,
            minimal=True,
        )
        with TemporaryDirectory() as home:
            _record_nominations(metrics, ServiceContext(Path(home)), settings)
    click.echo("\n".join([*metrics.misses, "", metrics.format_table()]))


def _record_nominations(metrics: VerdictMetrics, service: ServiceContext, settings: WorldSettings) -> None:
    world = make_world(service.registry, f"seed-{settings.seed}", settings)
    key, metabolites = (
        read_key(world.release.parent / "sealed"),
        service.open_analysis(world).index.get_molecules("metabolite"),
    )
    for name in metabolites.names if metabolites else []:
        card = create_card(service, world, name)
        nomination = parse_run_results(read_run(service.ledger, card.run)).nomination
        nominated = {nominee.protein for nominee in nomination.nominees} if nomination else set()
        planted = {key.metabolites[name].protein} if name in key.metabolites else set()
        allowed = planted.union(*(pair.members for pair in key.pairs if pair.members & planted))
        detail = f"{world.name} {name} follows {sorted(planted)}: {nomination!r}"
        metrics.record_trial("Metabolites with no wrong nomination", nominated <= allowed, detail)
        metrics.record_trial(
            "Metabolites not called `driver`", card.classification.verdict != "driver", detail
        )
        if planted:
            metrics.record_trial("Planted proteins nominated", planted <= nominated, detail)


if __name__ == "__main__":
    main()
