"""One cohort, written in each supported format, reads back as the same arrays."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evidence.cohort.loader import open_dataset
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from tests.support.cohort import GENOTYPE_FORMATS, TABLE_FORMATS, make_cohort, write_cohort

COHORT = make_cohort(sample_count=203, background_count=30)
CODES = np.where(COHORT.calls < 0, MISSING_CALL, COHORT.calls.astype(int) * DOSAGE_SCALE)


def concatenate_field(blocks, field):
    return np.concatenate([getattr(block.variants, field) for block in blocks]).tolist()


@pytest.mark.parametrize("style", GENOTYPE_FORMATS)
def test_genotypes_are_the_same_in_every_format(tmp_path, monkeypatch, style):
    monkeypatch.setattr("evidence.io.genotypes.plink.BATCH_SITES", 50)
    monkeypatch.setattr("evidence.io.genotypes.bcf.BATCH_RECORDS", 50)
    dataset = open_dataset(write_cohort(COHORT, tmp_path, genotypes=style))
    assert dataset.estimate_variant_count() == len(CODES)
    monkeypatch.setattr("evidence.io.genotypes.vcf.CHUNK_BYTES", 20_000)

    blocks = list(dataset.iter_genotypes())

    assert len(blocks) > 1
    assert dataset.sample_ids.tolist() == COHORT.ids
    assert_array_equal(np.concatenate([block.codes for block in blocks]), CODES)
    assert {block.codes.dtype.name for block in blocks} == {"uint8"}
    assert concatenate_field(blocks, "label") == COHORT.variants.id.tolist()
    assert concatenate_field(blocks, "chrom") == COHORT.variants.chrom.astype(str).tolist()
    for field in ("pos", "ref", "alt"):
        assert concatenate_field(blocks, field) == COHORT.variants[field].tolist()
    assert dataset.get_genotype_progress() == 1

    kept = list(dataset.iter_genotypes(lambda variants: np.isin(variants.chrom, ["2", "16"])))
    assert_array_equal(
        np.concatenate([block.codes for block in kept]), CODES[COHORT.variants.chrom.isin([2, 16])]
    )


@pytest.mark.parametrize("style", TABLE_FORMATS)
def test_tables_are_the_same_in_every_format(tmp_path, style):
    dataset = open_dataset(write_cohort(COHORT, tmp_path, tables=style))
    phenotypes, proteins = COHORT.phenotypes, dataset.open_assays("protein")

    assert sorted(proteins.names) == sorted(COHORT.proteins)
    assert_array_equal(proteins.read_block(0, 99), COHORT.proteins[proteins.names].to_numpy(np.float32).T)
    assert_array_equal(proteins.read_block(3, 5), proteins.read_block(0, 99)[3:5])

    covariates = dataset.read_covariates()
    assert covariates.names == ["age", "bmi", "sex", "smoking=1", "smoking=2"]
    assert_allclose(covariates.matrix[:, 1], phenotypes.bmi.fillna(phenotypes.bmi.mean()))
    assert_array_equal(covariates.matrix[:, 2], phenotypes.sex == "Male")
    assert_array_equal(covariates.centre, phenotypes.site.astype("category").cat.codes)

    cad, ldl, survival, ischaemia = dataset.outcomes
    assert_array_equal(dataset.read_outcome(cad), phenotypes.cad)
    assert_array_equal(dataset.read_outcome(ldl), phenotypes.ldl)
    assert_array_equal(dataset.read_outcome(survival).years, phenotypes.followup_years)
    assert_array_equal(dataset.read_events("death").event, phenotypes.died)
    assert ischaemia.codes == ("I21", "I25")

    diagnoses = dataset.read_diagnoses()
    rows = zip(dataset.sample_ids[diagnoses.sample_index], diagnoses.code, diagnoses.incident, strict=True)
    planted = [
        (sample_id, code.replace(".", ""), day.year >= 2015)
        for sample_id, code, day in COHORT.diagnoses.to_numpy()
    ]
    assert list(rows) == sorted(planted)

    gene = dataset.read_genes()["PCSK9"]
    assert (gene.chrom, gene.start, gene.end) == ("1", 55_039_000, 55_064_000)
    assert {"Q8NBP7", "NARC1", "FH3"} <= set(gene.aliases)


def test_the_scan_path_needs_no_pandas_and_the_fingerprint_no_numpy(tmp_path):
    script = """
import pathlib, sys
from evidence.cohort.fingerprint import compute_fingerprint
directory = pathlib.Path(sys.argv[1])
compute_fingerprint(directory)
assert "numpy" not in sys.modules and "pydantic" not in sys.modules
from evidence.cohort.loader import open_dataset
dataset = open_dataset(directory)
list(dataset.iter_genotypes()), dataset.read_covariates(), dataset.read_genes()
dataset.open_assays("protein").read_block(0, 5)
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, write_cohort(COHORT, tmp_path)], check=True)
