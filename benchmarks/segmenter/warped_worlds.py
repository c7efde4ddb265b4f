"""Severity and campaign scores on worlds warped from patients that the segmenter was not trained on.

python -m benchmarks.segmenter.warped_worlds SCANS MODELS [--worlds N] [--base-seed N] [--campaign]

MODELS holds the folds of `train`. World i is warped from the patients held out of fold i, and is measured by
that fold's networks. It is compared with the same scans and their true borders, and with drawn hearts.
"""

import shutil
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np

from benchmarks.segmenter import FOLD_COUNT
from bot.service.campaign.runner import run_campaign
from bot.service.context import ServiceContext
from bot.service.registry import DEFAULT_BUDGET, World, make_world
from evidence.cardiac_mri import batch, outcomes
from evidence.cardiac_mri.phenotype.severity import estimate_severity
from evidence.cardiac_mri.segmentation import networks
from evidence.cardiac_mri.segmentation.radial_sampling import RAY_COUNT, Borders, Images
from evidence.cohort.loader import open_dataset
from evidence.typing import Floats, Ints
from worlds.key import read_severity
from worlds.model.simulation import WorldSimulation
from worlds.mri.anatomy import STATES, compute_coverage
from worlds.mri.scanner import Scanner
from worlds.mri.templates import trace_border
from worlds.scoring import score_folder
from worlds.settings import DISEASES, WorldSettings
from worlds.submission import read_submission

type TrueBorders = dict[bytes, list[tuple[complex, Floats, Floats]]]
"""The fields of `Borders` at end-diastole and end-systole, by the pixels of a cine's first frame."""


def trace_true_borders(settings: WorldSettings) -> TrueBorders:
    scanner = Scanner(WorldSimulation(settings), visit=1)
    imaged, middle = np.flatnonzero(scanner.simulation.imaged), scanner.protocol.slices // 2
    borders: TrueBorders = {}
    for indices in np.split(imaged, range(scanner.batch_size, len(imaged), scanner.batch_size)):
        anatomy = scanner.sample_anatomy(indices)
        radii = anatomy.compute_borders(STATES[:, :, [0, -1]])
        cavities, epicardia = (compute_coverage(radius - anatomy.distance)[:, middle] for radius in radii)
        for arrays, *masks in zip(scanner.render_scans(indices), cavities, epicardia, strict=True):
            key = arrays["cine"][middle, 0].astype(np.float32).tobytes()
            borders[key] = list(map(trace_masks, *masks))
    return borders


def trace_masks(cavity: Floats, epicardium: Floats) -> tuple[complex, Floats, Floats]:
    centre = (np.indices(cavity.shape)[::-1] * cavity).sum(axis=(1, 2)) / cavity.sum()
    inner, outer = (trace_border(mask, centre).reshape(RAY_COUNT, -1)[:, 0] for mask in (cavity, epicardium))
    return complex(*centre), inner, outer - inner


def correlate_severity(world: World, model_directory: Path) -> tuple[float, float]:
    """The correlation of estimated with true severity, and the fraction of scans that were measured."""
    dataset, truth = open_dataset(world.release), read_severity(world.release.parent / "sealed")
    paths, covariates = dataset.find_mri_images(1), dataset.read_covariates()
    scans = batch.measure_scans(list(paths.values()), model_directory=model_directory)
    severity = estimate_severity(
        scans,
        np.array(list(paths)),
        None,
        None,
        design=covariates.matrix,
        centre=covariates.centre,
        exercise=dataset.read_exercise(),
        diagnoses=dataset.read_diagnoses(),
        medications=dataset.read_medications(),
    ).overall
    pairs = np.array([severity, [truth[sample_id] for sample_id in dataset.sample_ids]])
    return np.corrcoef(pairs[:, np.isfinite(severity)])[0, 1], scans.is_usable.mean()


def correlate_with_true_borders(world: World, settings: WorldSettings, model_directory: Path) -> float:
    """The networks still decide which scans are usable, so both correlations cover the same scans."""
    truth, segment_ventricles = trace_true_borders(settings), networks.segment_ventricles

    def substitute_borders(
        cines: Images, frames: Ints, candidates: networks.Candidates, directory: Path
    ) -> tuple[Borders, Borders, Floats]:
        diastole, systole, confidence = segment_ventricles(cines, frames, candidates, directory)
        for row, cine in enumerate(cines):
            for borders, values in zip((diastole, systole), truth.get(cine[0].tobytes(), ()), strict=False):
                borders.centre[row], borders.contour[row], borders.wall[row] = values
        return diastole, systole, confidence

    with (
        patch.object(networks, "segment_ventricles", substitute_borders),
        patch.object(batch, "MIN_SCANS_FOR_WORKERS", np.inf),
    ):
        return correlate_severity(world, model_directory)[0]


def score_campaign(context: ServiceContext, world: World, model_directory: Path) -> float:
    directory = context.home / f"campaign-{world.name}"
    with patch.object(
        outcomes, "measure_scans", partial(batch.measure_scans, model_directory=model_directory)
    ):
        run_campaign(context, world, budget=DEFAULT_BUDGET, output_directory=directory)
    account = context.registry.get_account_directory(str(read_submission(directory).account))
    return score_folder(directory, world.release.parent / "sealed", account).TOTAL


@click.command()
@click.argument("scan_directory", type=click.Path(exists=True, path_type=Path))
@click.argument("models", type=click.Path(exists=True, path_type=Path))
@click.option("--worlds", default=4)
@click.option("--base-seed", default=8100)
@click.option("--people", default=13_000, help="Half of them are imaged.")
@click.option("--campaign", is_flag=True, help="Also score a campaign on warped and on drawn hearts.")
def main(
    scan_directory: Path, models: Path, worlds: int, base_seed: int, people: int, campaign: bool
) -> None:
    print("| World | Measured | r | r, true borders | r, drawn | Score | Score, drawn |" + "\n|" + "---|" * 7)
    for index in range(worlds):
        fold, disease = index % FOLD_COUNT, DISEASES[index % len(DISEASES)]
        model_directory = models / f"fold-{fold}"
        with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as anatomy:
            for path in sorted(scan_directory.glob("*.npz"))[fold::FOLD_COUNT]:
                shutil.copy(path, anatomy)
            context = ServiceContext(Path(home))
            drawn_settings = WorldSettings.sized(
                "small", seed=base_seed + index, disease=disease, people=people, small_scans=False
            )
            settings = drawn_settings.model_copy(update={"anatomy": Path(anatomy)})
            warped = make_world(context.registry, "warped", settings)
            drawn = make_world(context.registry, "drawn", drawn_settings)
            correlation, measured = correlate_severity(warped, model_directory)
            cells = [
                f"{disease}, fold {fold}",
                f"{measured:.1%}",
                f"{correlation:.3f}",
                f"{correlate_with_true_borders(warped, settings, model_directory):.3f}",
                f"{correlate_severity(drawn, model_directory)[0]:.3f}",
                *(
                    f"{score_campaign(context, world, model_directory):.1f}" if campaign else ""
                    for world in (warped, drawn)
                ),
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
