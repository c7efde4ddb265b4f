"""`targetcard scans`: measurements and quality-control figures for cardiac MRI."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.console import OUTPUT_DIRECTORY, force_option, show_progress, world_argument
from bot.errors import UserError

if TYPE_CHECKING:
    from bot.service.registry import Registry, World
    from evidence.progress import Progress


@click.command("scans")
@world_argument
@click.option("--out", required=True, type=OUTPUT_DIRECTORY, help="Output directory.")
@force_option
def draw_imaging_qc(world_name: str, out: Path, force: bool) -> None:
    """Write measurements.csv, segmentation overlays and quality plots for WORLD's first-visit scans.

    WORLD may also be a directory of .npz or NIfTI cines. The output shows participants' scans and ids: store
    it as securely as the cohort's data.
    """
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry
    from evidence.cardiac_mri.batch import measure_scans
    from evidence.cardiac_mri.figures import plot_review_figures
    from evidence.cardiac_mri.measurement_table import write_measurement_table

    registry = Registry()
    with show_progress() as progress:
        world, ids, paths = _find_scans(registry, world_name, progress)
        writer = OutputWriter(registry, world, force)
        writer.validate_location(out)
        out.mkdir(parents=True, exist_ok=True)
        measurements = measure_scans(paths, progress)
    click.echo(measurements.format_summary())
    with writer.open_output(out / "measurements.csv", is_private=True) as temporary_path:
        write_measurement_table(temporary_path, ids, measurements)
    click.echo(out / "measurements.csv")
    for name, figure in plot_review_figures(paths, measurements):
        with writer.open_output(out / f"{name}.png", is_private=True) as temporary_path:
            figure.savefig(temporary_path, dpi=110)
        click.echo(out / f"{name}.png")


def _find_scans(
    registry: Registry, world_name: str, progress: Progress
) -> tuple[World | None, list[str], list[Path]]:
    """The world, or None for a plain directory of scans, and each scan's id and path."""
    from bot.service.registry import WORLD_NAME
    from evidence.cohort.loader import open_dataset
    from evidence.io.scan_files import get_scan_id, list_scan_files

    directory = Path(world_name).expanduser()
    is_registered = WORLD_NAME.fullmatch(world_name) and registry.find_world(world_name)
    if not (is_registered or (directory / "cohort.toml").exists()) and (paths := list_scan_files(directory)):
        return None, list(map(get_scan_id, paths)), paths
    world = registry.resolve_world(world_name, progress)
    dataset = open_dataset(world.release)
    if not (scans := dataset.find_mri_images(1)):
        raise UserError(
            f"{world_name} has no scans. They belong in the cohort's imaging directory, as ID.npz."
        )
    return world, [str(dataset.sample_ids[index]) for index in scans], list(scans.values())
