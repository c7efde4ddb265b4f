"""Time what the scan is compared with: the bare matrix product, tensorQTL and plink2.

    python -m benchmarks.reference_tools RELEASE COVARIATES

RELEASE has the benchmark's layout, and COVARIATES is what `targetcard scan --covariates-out` wrote for it, so
every program adjusts for the same columns. Their timings exclude the ancestry PCA.
docs/validation.md says how to install them under `$PEERS`.
"""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from evidence.cohort.loader import open_dataset
from evidence.index.model import HIT_P

ID_COLUMN = "subject_id"
PRODUCT_VARIANTS = 2048
PLINK_PROTEINS = 10
THREADS = str(os.cpu_count())


class MissingToolError(Exception):
    """A reference tool is not installed."""


@dataclass(frozen=True)
class Timing:
    """Wall-clock seconds in total and by step. `pairs` is None if the total is extrapolated."""

    program: str
    seconds: float
    steps: dict[str, float]
    extrapolated: bool = False
    pairs: int | None = None


def time_bare_product(sample_count: int, variant_count: int, proteins: int) -> Timing:
    """Time NumPy's in-memory float32 product: the faster of two runs on one block, extrapolated."""
    rng, block = np.random.default_rng(0), min(variant_count, PRODUCT_VARIANTS)
    left, right = (
        rng.random((block, sample_count), np.float32),
        rng.random((sample_count, proteins), np.float32),
    )
    seconds = min(_time_call(lambda: left @ right) for _ in range(2))
    return Timing(
        f"numpy {np.__version__}", seconds * variant_count / block, {"block": seconds}, block < variant_count
    )


def time_tensorqtl(release: Path, covariates: Path) -> Timing:
    """End to end: converting the VCF, filling and transposing the tables, and the trans scan."""
    python = _get_tools_directory() / "venv" / "bin" / "python"
    if not python.exists():
        raise MissingToolError(f"There is no {python}. Install tensorQTL as docs/validation.md says.")
    options = f"--mode trans --maf_threshold 0 --pval_threshold {HIT_P} --batch_size 2048"
    inputs = "geno proteins.parquet out --covariates covariates.tsv"
    with TemporaryDirectory() as name:
        work_directory = Path(name)
        steps = {
            "convert": _time_call(lambda: _convert_vcf(release, work_directory)),
            "prepare": _time_call(lambda: _prepare_tensorqtl(release, covariates, work_directory)),
            "run": _time_call(
                lambda: _run_command(
                    [python, "-m", "tensorqtl", *inputs.split(), *options.split()], work_directory
                )
            ),
        }
        pairs = pq.read_metadata(work_directory / "out.trans_qtl_pairs.parquet").num_rows
        version = _run_command(
            [python, "-c", "import importlib.metadata as m; print(m.version('tensorqtl'))"], work_directory
        )
    return Timing(f"tensorQTL {version}", sum(steps.values()), steps, pairs=pairs)


def time_plink2(release: Path, covariates: Path) -> Timing:
    """Time `--glm` on PLINK_PROTEINS proteins and extrapolate: it runs once per missingness pattern."""
    proteins = _read_proteins(release)
    sample = proteins.iloc[:, :PLINK_PROTEINS]
    inputs = ["--pfile", "geno", "--pheno", "proteins.tsv", "--covar", str(covariates.resolve())]
    options = f"--covar-variance-standardize --glm omit-ref hide-covar --pfilter {HIT_P} --out glm"
    with TemporaryDirectory() as name:
        work_directory = Path(name)
        sample.to_csv(work_directory / "proteins.tsv", sep="\t", na_rep="NA", index_label="#IID")
        convert = _time_call(lambda: _convert_vcf(release, work_directory))
        run = _time_call(lambda: _run_plink2([*inputs, *options.split()], work_directory))
        version = _run_plink2(["--version"], work_directory)
    scale = proteins.shape[1] / sample.shape[1]
    return Timing(version, convert + run * scale, {"convert": convert, "sample": run}, scale > 1)


def _read_proteins(release: Path) -> pd.DataFrame:
    table = pd.read_parquet(release / "proteomics.parquet")
    return table.set_index(ID_COLUMN) if ID_COLUMN in table else table


def _prepare_tensorqtl(release: Path, covariates: Path, work_directory: Path) -> None:
    """tensorQTL requires samples as columns, identically ordered in both tables, with no missing values."""
    design = pd.read_table(covariates, index_col="#IID", dtype={"#IID": str})
    design.T.to_csv(work_directory / "covariates.tsv", sep="\t")
    proteins = _read_proteins(release).loc[design.index]
    values = proteins.to_numpy(np.float32).T
    imputed = np.where(np.isnan(values), np.nanmean(values, axis=1, keepdims=True), values)
    pd.DataFrame(imputed, proteins.columns, design.index).to_parquet(work_directory / "proteins.parquet")


def _convert_vcf(release: Path, work_directory: Path) -> None:
    vcf = str(release.resolve() / "genotypes.vcf.gz")
    _run_plink2(["--vcf", vcf, "--vcf-half-call", "missing", "--make-pgen", "--out", "geno"], work_directory)


def _run_plink2(arguments: list[str], work_directory: Path) -> str:
    """With OpenBLAS, since the system's BLAS may be the unoptimised one."""
    libraries = sorted(_get_tools_directory().glob("openblas/usr/lib/*/openblas-pthread"))
    if shutil.which("plink2") is None or not libraries:
        raise MissingToolError("plink2 or its OpenBLAS is missing. Install them as docs/validation.md says.")
    return _run_command(
        ["plink2", *arguments, "--threads", THREADS], work_directory, LD_LIBRARY_PATH=str(libraries[0])
    )


def _get_tools_directory() -> Path:
    if not os.environ.get("PEERS"):
        raise MissingToolError("Set PEERS to the directory that the reference tools are installed in.")
    return Path(os.environ["PEERS"]).resolve()


def _run_command(command: list[str | Path], work_directory: Path, **environment: str) -> str:
    process = subprocess.run(
        command, cwd=work_directory, env=os.environ | environment, capture_output=True, text=True
    )
    if process.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{process.stderr[-2000:]}")
    return process.stdout.strip()


def _time_call(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


@click.command(help=__doc__)
@click.argument("release", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("covariates", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(release: Path, covariates: Path) -> None:
    dataset = open_dataset(release)
    variant_count = sum(len(block.codes) for block in dataset.iter_genotypes())
    try:
        timings = [time_tensorqtl(release, covariates), time_plink2(release, covariates)]
    except MissingToolError as error:
        raise click.ClickException(str(error)) from error
    product = time_bare_product(len(dataset.sample_ids), variant_count, _read_proteins(release).shape[1])
    click.echo(json.dumps([asdict(timing) for timing in [product, *timings]], indent=2))


if __name__ == "__main__":
    main()
