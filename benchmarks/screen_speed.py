"""Times a two-sample screen from files, beside R with data.table, MendelianRandomization and coloc.

    python -m benchmarks.screen_speed [--proteins 1000] [--outcomes 20] [--directory DIR]

R is timed, on both cores, if `$PEERS/r/bin/Rscript` exists. Files in DIR are reused.
"""

import json
import os
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import tomli_w
from pyarrow import csv as arrow_csv

from benchmarks.speed import CommandTimer, print_row

VARIANT_COUNT = 2000
LD_DECAY = 0.97
CAUSAL_FRACTION = 0.02
R_SCRIPT = """
suppressMessages({library(data.table); library(coloc); library(MendelianRandomization); library(parallel)})
outcomes <- lapply(Sys.glob("gwas/*.tsv"), fread, key = "rsid")
names(outcomes) <- sub(".tsv", "", basename(Sys.glob("gwas/*.tsv")))
setDTthreads(1)
rows <- mclapply(Sys.glob("pqtl/*.tsv"), mc.cores = 2, function(path) {
  x <- fread(path)
  rbindlist(lapply(names(outcomes), function(name) {
    m <- outcomes[[name]][x, on = "rsid", nomatch = NULL]
    m[effect_allele != i.effect_allele, beta := -beta]
    lead <- m[which.max(abs(i.beta / i.se))]
    fit <- mr_ivw(mr_input(bx = lead$i.beta, bxse = lead$i.se, by = lead$beta, byse = lead$se))
    capture.output(result <- suppressWarnings(coloc.abf(
      list(beta = m$i.beta, varbeta = m$i.se^2, snp = m$rsid, type = "quant", sdY = 1),
      list(beta = m$beta, varbeta = m$se^2, snp = m$rsid, type = "cc"))))
    list(protein = sub(".tsv", "", basename(path)), outcome = name,
         beta = fit@Estimate, h4 = result$summary[[6]])
  }))
})
fwrite(rbindlist(rows), commandArgs(TRUE)[1])
"""


def simulate_loci(loci: np.ndarray, causal_z: np.ndarray, n: int, rng: np.random.Generator) -> pa.Table:
    """Return `VARIANT_COUNT` rows for each of `loci`, with a signal of `causal_z` at its centre."""
    offsets = np.tile(np.arange(VARIANT_COUNT), len(loci))
    locus = np.repeat(loci, VARIANT_COUNT)
    frequency = 0.5 + 0.4 * np.sin(offsets + locus)
    se = 1 / np.sqrt(2 * n * frequency * (1 - frequency))
    z = np.repeat(causal_z, VARIANT_COUNT) * LD_DECAY ** np.abs(offsets - VARIANT_COUNT // 2)
    return pa.table(
        {
            "rsid": np.char.add("rs", (locus * VARIANT_COUNT + offsets + 1).astype(str)),
            "chr": locus // 46 % 22 + 1,
            "pos": (locus % 46 + 8) * 5_000_000 + offsets * 400,
            "effect_allele": np.where(offsets % 2, "A", "C"),
            "other_allele": np.where(offsets % 2, "G", "T"),
            "eaf": frequency.round(4),
            "beta": ((z + rng.standard_normal(len(z))) * se).round(6),
            "se": se.round(6),
            "n": np.full(len(z), n),
        }
    )


def write_collection(directory: Path, protein_count: int, outcome_count: int) -> None:
    rng, loci = np.random.default_rng(0), np.arange(protein_count)
    options = arrow_csv.WriteOptions(delimiter="\t", quoting_style="none", quoting_header="none")
    for name in ("pqtl", "gwas"):
        (directory / name).mkdir()
    for locus in loci:
        table = simulate_loci(loci[[locus]], rng.uniform(10, 40, 1), 35_000, rng)
        arrow_csv.write_csv(table, directory / f"pqtl/GENE{locus}.tsv", options)
    for index in range(outcome_count):
        table = simulate_loci(loci, 7.0 * (rng.random(protein_count) < CAUSAL_FRACTION), 40_000, rng)
        arrow_csv.write_csv(table.drop_columns("n"), directory / f"gwas/disease{index}.tsv", options)
    exposures = [{"kind": "protein", "file": "pqtl/{name}.tsv"}]
    outcomes = [{"kind": "binary", "file": "gwas/{name}.tsv"}]
    (directory / "studies.toml").write_text(tomli_w.dumps({"exposures": exposures, "outcomes": outcomes}))


def compare_with_r(rscript: Path, directory: Path, output_path: Path, rows: pd.DataFrame) -> None:
    started = time.perf_counter()
    subprocess.run([rscript, "-", output_path], input=R_SCRIPT, text=True, cwd=directory, check=True)
    print_row("R, on two cores", time.perf_counter() - started)
    merged = rows.merge(pd.read_csv(output_path), on=["protein", "outcome"], suffixes=("", "_r"))
    beta, h4 = ((merged[name] - merged[f"{name}_r"]).abs().max() for name in ("beta", "h4"))
    click.echo(
        f"\nOver {len(merged):,} pairs, estimates differ by at most {beta:.1g}, and PP.H4 by {h4:.1g}."
    )


@click.command(help=__doc__)
@click.option("--proteins", "protein_count", default=1000)
@click.option("--outcomes", "outcome_count", default=20)
@click.option("--directory", type=click.Path(file_okay=False, exists=True, path_type=Path))
def main(protein_count: int, outcome_count: int, directory: Path | None) -> None:
    with TemporaryDirectory() as home, TemporaryDirectory() as temporary_directory:
        timer, directory = CommandTimer(Path(home)), directory or Path(temporary_directory)
        if not (directory / "studies.toml").exists():
            write_collection(directory, protein_count, outcome_count)
        click.echo(f"| Job, {protein_count:,} x {outcome_count} | Seconds | Peak GB |\n|---|---|---|")
        output = timer.time_command("`screen`, from files", "screen", directory, "--outcome", "all", "--json")
        if (rscript := Path(os.environ.get("PEERS", home), "r/bin/Rscript")).exists():
            compare_with_r(rscript, directory, timer.home / "r.csv", pd.DataFrame(json.loads(output)))


if __name__ == "__main__":
    main()
