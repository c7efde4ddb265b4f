import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from bot.cli.main import main
from tests.support.cohort import make_cohort, write_cohort


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    cohort = make_cohort(sample_count=800, background_count=40)
    cohort.calls[cohort.calls < 0] = 0
    return write_cohort(cohort, tmp_path_factory.mktemp("release")), cohort


@pytest.fixture
def scan(dataset, tmp_path):
    def run_scan(*arguments):
        home = {"TARGETCARD_HOME": str(tmp_path / "home")}
        return CliRunner().invoke(main, ["scan", str(dataset[0]), *map(str, arguments)], env=home)

    return run_scan


def test_scan_writes_pairs_and_builds_no_index(scan, dataset, tmp_path):
    result = scan("--out", tmp_path / "new" / "pairs.parquet")

    pairs = pd.read_parquet(tmp_path / "new" / "pairs.parquet")
    assert result.exit_code == 0 and f"{len(pairs)} pairs" in result.stdout
    assert list(pairs.columns) == ["protein", "variant", "beta", "se", "p", "n"]
    assert set(pairs["protein"]) == set(dataset[1].proteins) and pairs["p"].max() <= 1e-5
    assert not [*tmp_path.glob("home/indexes/*"), *tmp_path.glob("home/scratch/*")]


@pytest.mark.parametrize("p", ["0", "1.5", "nan"])
def test_an_impossible_threshold_is_rejected(scan, p, tmp_path):
    result = scan("--out", tmp_path / "pairs.parquet", "--p", p)

    assert result.exit_code == 1 and "--p must be" in result.stderr


def test_a_dataset_is_never_written_to(scan, dataset):
    result = scan("--out", dataset[0] / "npx.parquet")

    assert result.exit_code == 1 and "never written to" in result.stderr


@pytest.mark.skipif(shutil.which("plink2") is None, reason="needs plink2")
def test_plink2_agrees_to_four_digits_given_the_same_covariates(scan, dataset, tmp_path):
    directory, cohort = dataset
    scan("--out", tmp_path / "pairs.parquet", "--p", 0.01, "--covariates-out", tmp_path / "covariates.tsv")
    cohort.proteins.to_csv(tmp_path / "proteins.tsv", sep="\t", na_rep="NA", index_label="#IID")
    options = (
        "--pheno proteins.tsv --covar covariates.tsv --covar-variance-standardize --threads 1 --memory 1000"
    )
    test = "--glm omit-ref hide-covar --pfilter 0.01 --out glm"
    command = ["plink2", "--vcf", directory / "array.vcf.gz", *options.split(), *test.split()]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    actual = pd.read_parquet(tmp_path / "pairs.parquet").set_index(["protein", "variant"]).sort_index()
    tables = {
        name: pd.read_table(tmp_path / f"glm.{name}.glm.linear", index_col="ID") for name in cohort.proteins
    }
    expected = pd.concat(tables).sort_index()
    assert list(actual.index) == list(expected.index)
    np.testing.assert_allclose(actual[["beta", "se", "n"]], expected[["BETA", "SE", "OBS_CT"]], rtol=5e-5)
