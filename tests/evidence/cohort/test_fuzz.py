"""Seeded corruption of each file type gives data or an InputError that names no participant."""

import random

import pytest

from evidence.cohort.fingerprint import compute_fingerprint
from evidence.cohort.loader import FileDataset, open_dataset
from evidence.errors import InputError
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL
from evidence.io.tables.reader import TableFile
from tests.support.cohort import SimulatedCohort, make_cohort, write_cohort

ROUNDS = 60
FRAGMENTS = [*(bytes([byte]) for byte in b'\t\n\r ,;:|/."#-=[]*09e\0\xff'), b"NA", b"1e999", b"9" * 25, b""]
FULL_COHORT = make_cohort(sample_count=14, background_count=0)
COHORT = SimulatedCohort(
    FULL_COHORT.variants[:5],
    FULL_COHORT.calls[:5],
    FULL_COHORT.proteins.iloc[:, :2],
    FULL_COHORT.phenotypes,
    FULL_COHORT.diagnoses,
)


def corrupt_bytes(data, rng):
    for _ in range(rng.randint(1, 3)):
        offset = rng.randrange(len(data) + 1)
        fragment = rng.choice([rng.choice(FRAGMENTS)] * 3 + [data[rng.randrange(len(data) + 1) :][:30]])
        data = data[:offset] + fragment + data[offset + rng.choice([0, 1, 1, 1, 1, 4, 40, len(data)]) :]
    return data


def read_genotypes(dataset: FileDataset):
    for block in dataset.iter_genotypes():
        assert block.codes.shape == (len(block.variants.label), len(dataset.sample_ids))
        assert block.codes[block.codes != MISSING_CALL].max(initial=0) <= 2 * DOSAGE_SCALE


def read_phenotypes(dataset: FileDataset):
    assert len(dataset.read_covariates().matrix) == len(dataset.sample_ids)
    for outcome in dataset.outcomes:
        if outcome.kind in ("binary", "number", "time_to_event"):
            dataset.read_outcome(outcome)


def read_every_column(dataset: FileDataset):
    rows = TableFile(dataset.files.directory / "people.csv").read_columns()
    for name in rows.columns:
        assert rows.try_read_numbers(name) is not None or len(rows.read_text(name)) == len(rows)


def read_proteins(dataset: FileDataset):
    assert dataset.open_assays("protein").read_block(0, 1).shape == (1, len(dataset.sample_ids))


@pytest.mark.parametrize(
    ("name", "genotypes", "tables", "read"),
    [
        ("array.vcf", "vcf", "parquet", read_genotypes),
        ("array.dosage.vcf", "dosage.vcf", "parquet", read_genotypes),
        ("array.vcf.gz", "vcf.gz", "parquet", read_genotypes),
        ("array.bim", "bed", "parquet", read_genotypes),
        ("array.fam", "bed", "parquet", read_genotypes),
        ("array.pvar", "pgen", "parquet", read_genotypes),
        ("array.psam", "pgen", "parquet", read_genotypes),
        ("people.csv", "vcf", "spreadsheet", read_phenotypes),
        ("people.csv", "vcf", "csv", read_every_column),
        ("npx.csv", "vcf", "csv", read_proteins),
        ("npx.csv", "vcf", "olink", read_proteins),
        ("genes.csv", "vcf", "csv", FileDataset.read_genes),
        ("hospital.csv", "vcf", "spreadsheet", FileDataset.read_diagnoses),
        ("cohort.toml", "vcf", "parquet", read_phenotypes),
    ],
)
def test_a_corrupt_file_is_read_or_rejected(tmp_path, name, genotypes, tables, read):
    path = write_cohort(COHORT, tmp_path, genotypes, tables) / name
    original, rng, error_count = path.read_bytes(), random.Random(name + tables), 0
    read(open_dataset(tmp_path))
    for _ in range(ROUNDS):
        path.write_bytes(corrupt_bytes(original, rng))
        try:
            compute_fingerprint(tmp_path)
            read(open_dataset(tmp_path))
        except InputError as error:
            error_count += 1
            assert not any(sample_id in str(error) for sample_id in COHORT.ids)
    assert error_count
