"""`targetcard scan`."""

from pathlib import Path

import click

from bot.cli.console import OUTPUT_FILE, force_option, show_progress, world_argument
from bot.errors import UserError


@click.command("scan")
@world_argument
@click.option("--out", type=OUTPUT_FILE, required=True, help="The Parquet file to write.")
@click.option("--p", type=float, default=1e-5, show_default=True, help="Keep pairs at or under this p-value.")
@click.option(
    "--covariates-out",
    type=OUTPUT_FILE,
    help="Also write each participant's covariates and ancestry components, as plink2's --covar reads them.",
)
@force_option
def run_pqtl_scan(world_name: str, out: Path, p: float, covariates_out: Path | None, force: bool) -> None:
    """Test all variants against all proteins.

    Needs no index and reads no images. Effects are in the protein's own units for each ALT allele.
    """
    from bot.service.outputs import OutputWriter
    from bot.service.registry import Registry, require_cohort
    from evidence.cohort.loader import open_dataset
    from evidence.index.pqtl_scan import run_pqtl_scan, write_covariates

    if not 0 < p <= 1:
        raise UserError(f"--p must be above 0 and at most 1, such as 5e-8, got {p:g}.")
    if covariates_out and covariates_out.resolve() == out.resolve():
        raise UserError(f"--out and --covariates-out name the same file, {out}. They must differ.")
    registry = Registry()
    with show_progress() as progress:
        world = registry.resolve_world(world_name, progress)
        writer = OutputWriter(registry, world, force)
        for path in filter(None, (out, covariates_out)):
            writer.validate_file(path)
            path.parent.mkdir(parents=True, exist_ok=True)
        dataset = open_dataset(require_cohort(world).release, world.description)
        with writer.open_output(out) as temporary_path:
            summary = run_pqtl_scan(dataset, temporary_path, registry.home / "scratch", p, progress)
    if covariates_out is not None:
        with writer.open_output(covariates_out, is_private=True) as temporary_path:
            write_covariates(summary.design, dataset.sample_ids, temporary_path)
    for note in summary.notes:
        click.echo(note, err=True)
    click.echo(
        f"{summary.pair_count:,} pairs at p <= {p:g}, from {summary.variant_count:,} variants x "
        f"{summary.protein_count:,} proteins, are in {out}."
    )
