"""How often verdicts are right, on generated worlds whose keys the analysis never sees.

python -m benchmarks.verdicts panel --base-seed N    20 worlds of 54,000 people, across all tiers
python -m benchmarks.verdicts nulls --base-seed N    100 small worlds with no driver
"""

from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import joblib
import numpy as np

from benchmarks.verdict_metrics import VerdictMetrics
from bot.service.context import ServiceContext
from bot.service.registry import make_world
from bot.service.screen import run_screen
from cards.model import Classification
from worlds.key import AnswerKey, read_key, read_severity
from worlds.panel import spread
from worlds.settings import DISEASES, TIERS, WorldSettings

NULL_WORLDS = 100

seed_option = click.option("--base-seed", type=int, required=True)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@seed_option
@click.option("--home", type=Path, help="Keep the worlds here, and reuse any that it already holds.")
def panel(base_seed: int, home: Path | None) -> None:
    metrics, severity = VerdictMetrics(), {}
    for name, (key, verdicts, r) in _screen_worlds(spread(base_seed, "quarter"), home).items():
        metrics.add_world(name, key, verdicts)
        severity[name] = (key.settings.tier == "rough", r)
    click.echo("\n".join([*metrics.misses, "", metrics.format_table(), "", metrics.format_calibration(), ""]))
    for rough, label in ((False, "ordinary"), (True, "rough")):
        values = [r for is_rough, r in severity.values() if is_rough == rough]
        click.echo(
            f"Scan severity against the hidden one, {label}: "
            f"r {min(values):.2f} to {max(values):.2f}, mean {np.mean(values):.2f}"
        )


@main.command()
@seed_option
def nulls(base_seed: int) -> None:
    worlds = {
        f"null-{world_index}": WorldSettings.sized(
            "small",
            seed=base_seed + world_index,
            drivers=0,
            disease=DISEASES[world_index % len(DISEASES)],
            tier=TIERS[world_index % len(TIERS)],
            messy=world_index % 5 == 0,
            minimal=world_index // len(DISEASES) % 2 == 0,
            imaged_share=0.25,
        )
        for world_index in range(NULL_WORLDS)
    }
    metrics = VerdictMetrics()
    for name, (key, verdicts, _) in _screen_worlds(worlds, None).items():
        metrics.add_world(name, key, verdicts)
        metrics.record_trial(
            "Null worlds with no `driver`",
            all(classification.verdict != "driver" for classification in verdicts.values()),
        )
    click.echo("\n".join([*metrics.misses, "", metrics.format_table()]))


ScreenResult = tuple[AnswerKey, dict[str, Classification], float]


def _screen_worlds(worlds: Mapping[str, WorldSettings], home: Path | None) -> dict[str, ScreenResult]:
    jobs = (joblib.delayed(_screen_world)(name, settings, home) for name, settings in worlds.items())
    return dict(zip(worlds, joblib.Parallel(n_jobs=-1)(jobs), strict=True))


def _screen_world(name: str, settings: WorldSettings, home: Path | None) -> ScreenResult:
    with nullcontext(home) if home else TemporaryDirectory() as directory:
        service = ServiceContext(Path(directory))
        world = service.registry.find_world(name) or make_world(service.registry, name, settings)
        key = read_key(sealed := world.release.parent / "sealed")
        if key.settings.seed != settings.seed:
            raise click.ClickException(f"{directory} contains {name} with a seed other than {settings.seed}.")
        verdicts = {entry.protein: entry.classification for entry in run_screen(service, world).ranked}
        analysis, true_severity = service.open_analysis(world), read_severity(sealed)
        measured = analysis.arrays.traits[0]
        is_observed = np.isfinite(measured)
        r = np.corrcoef(
            measured[is_observed],
            [true_severity[sample_id] for sample_id in analysis.index.sample_ids[is_observed]],
        )[0, 1]
        return key, verdicts, float(r)


if __name__ == "__main__":
    main()
