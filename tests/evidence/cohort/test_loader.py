"""The benchmark layout: joining by id, missing codes, default outcomes, errors and the fingerprint."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evidence import results
from evidence.cohort.fingerprint import compute_fingerprint
from evidence.cohort.loader import FileDataset, open_dataset
from evidence.cohort.missing_codes import find_negative_codes
from evidence.cohort.samples import MIN_CELL_COUNT, UNMATCHED, SampleIndex
from evidence.errors import InputError
from tests.support.cohort import format_vcf, make_cohort, write_cohort

IDS = [f"SUBJ_{at:05}" for at in range(24)]
VALUES = np.arange(24.0)


def write_parquet(directory, name, columns, ids=IDS):
    table = pd.DataFrame({"subject_id": ids} | columns)
    table.sample(frac=1, random_state=len(name)).to_parquet(directory / f"{name}.parquet")


@pytest.fixture
def directory(tmp_path):
    (tmp_path / "genotypes.vcf").write_text(format_vcf(IDS[::-1], ["1 5 rs1 A G . . . GT 1/1" + " 0/0" * 23]))
    pd.DataFrame({"PROT_0000": VALUES, "PROT_0001": -VALUES}, IDS)[1:].to_parquet(
        tmp_path / "proteomics.parquet"
    )
    fields = {"p21003_i0": 40 + VALUES, "p31_i0": VALUES % 2, "p54_i0": 11_000 + VALUES // 12, "imaged": True}
    write_parquet(
        tmp_path, "covariates", fields | {"p20116_i0": [0, 1, 2, -3] * 6, "p22040_i0": [5, -1, 900] * 8}
    )
    phases = {"icd10": ["i50.1", "E11"], "disease_phase": ["Incident", "prevalent"]}
    write_parquet(tmp_path, "ehr_diagnoses", phases, [IDS[3], IDS[0]])
    (tmp_path / "imaging").mkdir()
    (tmp_path / "imaging" / f"{IDS[5]}.npz").write_bytes(b"scan")
    return tmp_path


def open_with_config(directory, text) -> FileDataset:
    (directory / "cohort.toml").write_text(text)
    return open_dataset(directory)


def test_cohort_reports_and_results_suppress_the_same_counts():
    assert MIN_CELL_COUNT == results.MIN_CELL_COUNT


def test_files_are_joined_by_id(directory):
    write_parquet(directory, "metabolomics", {"MET_0000": VALUES[:3]}, IDS[:3])
    write_parquet(directory, "ecg", {"qrs": VALUES, "rhythm": "sinus"})
    write_parquet(directory, "ehr_medications", {"atc": ["c07ab02"]}, [IDS[2]])
    write_parquet(directory, "outcomes", {"death": VALUES > 20, "death_years": VALUES})
    pd.DataFrame({"molecule": ["PROT_0000"], "pocket": [0.5], "where": ["membrane"]}).to_csv(
        directory / "targetability.csv"
    )
    dataset = open_dataset(directory)

    assert dataset.sample_ids.tolist() == IDS[1:]
    assert next(dataset.iter_genotypes()).codes.tolist() == [[0] * 22 + [254]]
    assert_array_equal(dataset.open_assays("protein").read_block(0, 2), [VALUES[1:], -VALUES[1:]])
    assert_array_equal(dataset.open_assays("metabolite").read_block(0, 1), [[1, 2] + [np.nan] * 21])
    assert dataset.find_mri_images(1) == {4: directory / "imaging" / f"{IDS[5]}.npz"}
    assert [values.tolist() for values in vars(dataset.read_diagnoses()).values()] == [[2], ["I501"], [True]]
    assert [values.tolist() for values in vars(dataset.read_medications()).values()] == [[1], ["C07AB02"]]
    assert {name: values.tolist() for name, values in dataset.read_other_measures().items()} == {
        "qrs": list(VALUES[1:])
    }
    assert_array_equal(dataset.read_events("death").event, VALUES[1:] > 20)
    assert dataset.read_targetability() == {"PROT_0000": {"pocket": 0.5, "where": "membrane"}}
    assert (dataset.open_assays("transcript"), dataset.read_events("mace"), dataset.find_mri_images(2)) == (
        None,
        None,
        {},
    )
    assert "Genotyped people left out for want of proteins or covariates: fewer than 10." in dataset.notes


def test_proteins_can_be_read_from_several_threads(directory):
    proteins = open_dataset(directory).open_assays("protein")
    with ThreadPoolExecutor(4) as pool:
        blocks = list(pool.map(lambda index: proteins.read_block(index % 2, index % 2 + 1), range(40)))
    assert_array_equal(np.concatenate(blocks), np.tile(proteins.read_block(0, 2), (20, 1)))


def test_negative_codes_are_missing_and_smoking_is_a_category(directory):
    dataset = open_dataset(directory)
    covariates = dataset.read_covariates()
    assert covariates.names == ["age", "exercise", "sex", "smoking=1", "smoking=2"]
    assert_array_equal(dataset.read_exercise()[:3], [np.nan, 900, 5])
    assert_allclose(covariates.matrix[:3, 3], [1, 0, 6 / 17])
    assert covariates.centre.tolist() == [0] * 11 + [1] * 12


@pytest.mark.parametrize("scale", [[-1, 1], [-1, 0, 1], [-3, -2, -1, 0, 5], [-1, -0.4, 2.5]])
def test_a_scale_that_is_signed_has_no_missing_codes(scale):
    assert find_negative_codes(np.array(scale, float), "score") == []
    assert find_negative_codes(np.array([*scale, -999], float), "score")[-1] == -999


def test_negative_integers_in_an_unsigned_biobank_field_are_codes():
    assert find_negative_codes(np.array([-1.0, 0, 1]), "p31_i0") == [-1]
    assert find_negative_codes(np.array([-5, 0.2, 900]), "p22040_i0") == [-5]
    assert find_negative_codes(np.arange(-40.0, 90), "p22336_i2") == []


def test_an_id_matches_in_another_spelling_only_if_that_is_unambiguous():
    sample_lookup = SampleIndex(np.array(["0012", "07", "7", "Ab_Ab", "S1"]))
    indices = sample_lookup.locate_ids(np.array(["12", "12.0", "7", "007", "ab", "s1", "S01", ""]))
    assert indices.tolist() == [0, 0, 2, UNMATCHED, 3, 4, UNMATCHED, UNMATCHED]


@pytest.mark.parametrize(
    "written",
    [
        ["7", "7000", "1e+05", "1234567"],
        ["\N{FULLWIDTH DIGIT SEVEN}", "\N{FULLWIDTH DIGIT SEVEN}000", "100000", "1234567"],
        ["7.00", "7000.00", "100000.00", "1234567.00"],
        ["7.000", "7000.000", "100000.000", "1234567.000"],
        ["7.0E+00", "7.0E+03", "1.000000E+05", "1,234567E+06"],
        *(["7", f"7{gap}000", f"100{gap}000", f"1{gap}234{gap}567"] for gap in ",.' \N{NO-BREAK SPACE}"),
    ],
)
def test_ids_saved_in_a_number_format_are_matched(written):
    sample_lookup = SampleIndex(np.array(["7", "7000", "100000", "1234567"]))
    assert sample_lookup.locate_ids(np.array(written)).tolist() == [0, 1, 2, 3]


def test_an_id_that_lost_digits_or_only_looks_like_a_number_is_unmatched():
    sample_lookup = SampleIndex(np.array(["1234567", "100000", "15", "1"]))
    assert set(sample_lookup.locate_ids(np.array(["1.23E+06", "1E5", "1.5", "1.5e+00"]))) == {UNMATCHED}


def test_a_diagnosis_with_no_date_is_prevalent_and_noted(tmp_path):
    cohort = make_cohort(sample_count=100, background_count=5)
    cohort.diagnoses["date"] = pd.NaT
    dataset = open_dataset(write_cohort(cohort, tmp_path, tables="csv"))
    assert not dataset.read_diagnoses().incident.any()
    assert any("empty dates" in note for note in dataset.notes)


def test_the_default_outcome_depends_on_the_available_files(directory):
    assert [outcome.kind for outcome in open_dataset(directory).outcomes] == ["scan_severity"]
    shutil.rmtree(directory / "imaging")
    assert "I50" in open_dataset(directory).outcomes[0].codes
    (directory / "ehr_diagnoses.parquet").unlink()
    with pytest.raises(InputError, match="no outcome"):
        _ = open_dataset(directory).outcomes


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (
            lambda directory: (directory / "proteomics.parquet").unlink(),
            "no proteomics.parquet.*proteins.file",
        ),
        (lambda directory: (directory / "genotypes.vcf").unlink(), "no genotypes.vcf.gz.*genotypes.file"),
        (
            lambda directory: os.truncate(directory / "covariates.parquet", 900),
            "covariates.parquet is truncated",
        ),
        (
            lambda directory: write_parquet(
                directory, "proteomics", {"P": VALUES}, [f"X{name}" for name in IDS]
            ),
            "no ids in common.*proteins.id",
        ),
        (
            lambda directory: write_parquet(directory, "proteomics", {"P": VALUES}, IDS[:12] * 2),
            "duplicate ids",
        ),
        (
            lambda directory: write_parquet(directory, "proteomics", {"P": VALUES[:5]}, IDS[:5]),
            "fewer than 10 ids in common",
        ),
        (
            lambda directory: write_parquet(directory, "covariates", {"height": VALUES}),
            "no column known as a covariate.*covariates.numbers",
        ),
        (
            lambda directory: pd.DataFrame({name: [1.0] for name in IDS}).to_parquet(
                directory / "proteomics.parquet"
            ),
            "proteins.id",
        ),
    ],
)
def test_a_broken_dataset_raises_without_sample_ids(directory, corrupt, message):
    corrupt(directory)
    with pytest.raises(InputError, match=message) as error:
        open_dataset(directory)
    assert "SUBJ" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "Upgrade targetcard"),
        ("[covariates]\ncenter = 'x'", "`covariates.center`: there is no such setting"),
        ("[proteins]\nfile = 'sealed/truth.csv'", "may not read"),
        ("[proteins]\nfile = 'npx.csv'", "no file.*proteins.file"),
        ("[[outcomes]]\nname = 'egfr'\nkind = 'number'", "needs `higher_is_worse`"),
        ("id = ", "not valid TOML"),
    ],
)
def test_a_wrong_config_names_its_setting(directory, text, message):
    with pytest.raises(InputError, match=message):
        open_with_config(directory, text)


def test_cases_coded_one_and_two_are_never_guessed(directory):
    write_parquet(directory, "disease", {"cad": [1, 2, -9, 9] * 6})
    outcome = "missing = [9]\n[[outcomes]]\nname = 'cad'\nkind = 'binary'\nfile = 'disease.parquet'\n"
    dataset = open_with_config(directory, outcome)
    with pytest.raises(InputError, match="Set `case`"):
        dataset.read_outcome(dataset.outcomes[0])
    dataset = open_with_config(directory, outcome + "case = 2")
    assert_array_equal(dataset.read_outcome(dataset.outcomes[0])[:4], [1, np.nan, np.nan, 0])


def test_text_among_measurements_is_rejected_until_it_is_called_missing(directory):
    write_parquet(directory, "proteomics", {"plate": "A", "P": ["1.5", "<LOD", "-999"] * 8})
    with pytest.raises(InputError, match=r"column P .* holds text"):
        open_dataset(directory).open_assays("protein").read_block(0, 1)
    proteins = open_with_config(directory, "[proteins]\nmissing = ['<lod']").open_assays("protein")
    assert proteins.names == ["P"]
    assert_array_equal(proteins.read_block(0, 1)[0, :3], [1.5, np.nan, np.nan])


def test_olink_panels_controls_and_failures(directory):
    assays = [("IL6", "OID1", "assay"), ("IL6", "OID2", "assay"), ("Extension", "OID3", "ext_ctrl")]
    rows = [
        (sample_id, *assay, 2.0, "FAIL" if sample_id == IDS[0] else "WARN")
        for sample_id in IDS
        for assay in assays
    ]
    long = pd.DataFrame(rows, columns=["SampleID", "Assay", "OlinkID", "AssayType", "NPX", "SampleQC"])
    long.to_parquet(directory / "proteomics.parquet")
    dataset = open_dataset(directory)
    assert dataset.open_assays("protein").names == ["IL6_OID1", "IL6_OID2"]
    assert_array_equal(dataset.open_assays("protein").read_block(0, 2)[:, :2], [[np.nan, 2]] * 2)
    assert dataset.read_genes()["IL6_OID2"].aliases == ("IL6", "OID2")

    pd.concat([long, long[:1]]).to_parquet(directory / "proteomics.parquet")
    with pytest.raises(InputError, match="two values"):
        open_dataset(directory)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("covariates.parquet", True),
        ("outcomes.csv", True),
        (f"imaging/{IDS[5]}.npz", True),
        (f"imaging/{IDS[6]}.npz", True),
        ("cohort.toml", True),
        ("notes.txt", False),
    ],
)
def test_the_fingerprint_follows_the_files_that_are_used(directory, name, changes):
    before = compute_fingerprint(directory)
    (directory / name).write_text("id = 'eid'")
    assert (compute_fingerprint(directory) != before) == changes


def test_images_named_with_a_prefix_match_ids_that_are_bare_numbers(tmp_path):
    ids = [str(index) for index in range(24)]
    (tmp_path / "genotypes.vcf").write_text(format_vcf(ids, ["1 5 rs1 A G . . . GT 1/1" + " 0/0" * 23]))
    write_parquet(tmp_path, "proteomics", {"PROT_0000": VALUES}, ids)
    write_parquet(tmp_path, "covariates", {"p21003_i0": 40 + VALUES}, ids)
    (tmp_path / "imaging").mkdir()
    (scan := tmp_path / "imaging" / "SUBJ_00012.npz").write_bytes(b"scan")

    dataset = open_dataset(tmp_path)

    assert {dataset.sample_ids[index]: path for index, path in dataset.find_mri_images(1).items()} == {
        "12": scan
    }
