"""Tables as UK Biobank, Olink and SomaScan export them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evidence.cohort.config_inference.draft import infer_config
from evidence.cohort.loader import open_dataset
from evidence.errors import InputError
from tests.support.cohort import format_vcf

IDS = [str(1_000_001 + index) for index in range(200)]
LEVELS = np.random.default_rng(0).normal(size=200).round(3)
FLAGS = np.arange(200) % 2
PEOPLE = {"eid": IDS, "age": 40 + np.arange(200) % 30, "cad": FLAGS}


@pytest.fixture
def open_cohort(tmp_path):
    """Write `files` (columns or text, by name), draft a TOML, and add `setting` under `section`."""

    def write_and_open(files, section="[proteins]", setting=""):
        (tmp_path / "calls.vcf").write_text(format_vcf(IDS, ["1 5 rs1 A G . . . GT" + " 0/1 0/0" * 100]))
        proteins = {} if "soma.adat" in files else {"olink.csv": {"eid": IDS, "IL6": LEVELS}}
        for name, content in (proteins | {"people.csv": PEOPLE} | files).items():
            text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
            (tmp_path / name).write_text(text)
        config = infer_config(tmp_path).replace(f"\n{section}", f"\n{section}\n{setting}")
        (tmp_path / "cohort.toml").write_text(config)
        return open_dataset(tmp_path)

    return write_and_open


@pytest.mark.parametrize(
    "cell", ["Z864|I251", "Z86.4; i25.1", "Z864 I251", '["Z864","I251"]', "Z86.4 Low B12, past|I25.1 Heart"]
)
def test_every_code_in_a_cell_counts(open_cohort, cell):
    dataset = open_cohort({"hospital.csv": {"eid": IDS[:3], "icd10": [cell, "", "J45"]}})
    diagnoses = dataset.read_diagnoses()
    assert (diagnoses.sample_index.tolist(), diagnoses.code.tolist()) == ([0, 0, 2], ["I251", "Z864", "J45"])


@pytest.mark.parametrize("code", [-9, 999])
def test_an_isolated_code_among_proteins_must_be_declared(open_cohort, code):
    files = {"olink.csv": {"eid": IDS, "IL6": [code] * 5 + list(LEVELS[5:])}}
    with pytest.raises(InputError, match=f"column IL6 of olink.csv holds {code},"):
        open_cohort(files).proteins.read_block(0, 1)
    assert np.isnan(open_cohort(files, setting=f"missing = [{code}]").proteins.read_block(0, 1)).sum() == 5
    assert open_cohort(files, setting=f"valid = [{code}]").proteins.read_block(0, 1)[0, 0] == code


def test_an_isolated_code_among_phenotypes_is_rejected(open_cohort):
    with pytest.raises(InputError, match=r"column age of people\.csv holds 999,"):
        open_cohort({"people.csv": PEOPLE | {"age": [999, *PEOPLE["age"][1:]]}}).read_covariates()


def test_only_raw_scale_proteins_are_transformed(open_cohort):
    dataset = open_cohort({"olink.csv": {"eid": IDS, "RAW": 2 ** (LEVELS + 8), "NPX1": LEVELS + 8}})
    assert_allclose(dataset.proteins.read_block(0, 2), [LEVELS + 8] * 2, rtol=1e-5)
    assert any("log2-transformed" in note for note in dataset.notes)


def test_the_draft_reads_prefixed_fields(open_cohort):
    fields = {"eid": IDS, "p21022": PEOPLE["age"], "p20160_i0": FLAGS, "p31": FLAGS, "p22001": FLAGS}
    fields |= {"p22009_a1": LEVELS, "p131306": np.where(FLAGS, "2015-03-01", "")}
    dataset = open_cohort(
        {
            "people.csv": {f"participant.{name}": values for name, values in fields.items()},
            "olink.csv": {"olink_instance_0.eid": IDS, "olink_instance_0.il6": LEVELS},
        }
    )
    covariates, (outcome,) = dataset.read_covariates(), dataset.outcomes
    assert (dataset.proteins.names, covariates.names, outcome.name) == (["IL6"], ["p21022", "p31"], "p131306")
    assert_array_equal(covariates.ancestry[:, 0], LEVELS)
    assert_array_equal(dataset.read_outcome(outcome), FLAGS)


def test_first_occurrence_dates_give_incident_events(open_cohort):
    people = PEOPLE | {"onset": ["2005-01-01", "2012-01-01", "2030-01-01", ""] * 50, "seen": "2010-01-01"}
    outcome = 'name = "onset"\nkind = "time_to_event"\nbaseline = "seen"\nend = 2020-01-01\n[[outcomes]]'
    dataset = open_cohort({"people.csv": people}, "[[outcomes]]", outcome)
    events = dataset.read_outcome(dataset.outcomes[0])
    assert_allclose([events.event[:4], events.years[:4]], [[np.nan, 1, 0, 0], [np.nan, 2, 10, 10]], atol=0.01)


def test_olink_wide_export_drops_controls_and_flagged_values(open_cohort):
    header = (
        "project,1.0,,\nNPX data,,,\nPanel,A,A,A\nAssay,IL6,Inc Ctrl 1,QC Warning\nOlinkID,OID1,OID2,\n,,,\n"
    )
    rows = [
        f"{name},{level},0,{'Warning' if name == IDS[0] else 'Pass'}\n"
        for name, level in zip(IDS, LEVELS, strict=True)
    ]
    text = header + "".join(rows) + ",,,\nMissing Data freq.,5%,,\n"
    proteins = open_cohort({"olink.csv": text}, setting="drop_warnings = true").proteins
    assert proteins.names == ["IL6"]
    assert_allclose(proteins.read_block(0, 1)[0], [np.nan, *LEVELS[1:]], rtol=1e-6)


def test_a_long_table_gives_the_first_visit_without_control_assays(open_cohort):
    parts = [("IL6", "V10", -LEVELS), ("IL6", "V2", LEVELS), ("Incubation control 1", "V2", LEVELS)]
    tables = [
        pd.DataFrame({"SampleID": IDS, "Assay": assay, "Visit": visit, "NPX": values})
        for assay, visit, values in parts
    ]
    files = {"olink.csv": pd.concat(tables)}
    assert_allclose(open_cohort(files).proteins.read_block(0, 9), [LEVELS], rtol=1e-6)
    assert_allclose(
        open_cohort(files, setting='visit = "V10"').proteins.read_block(0, 9), [-LEVELS], rtol=1e-6
    )


def test_adat_gives_the_logarithm_of_human_proteins(open_cohort):
    lines = ["^HEADER", "!Version 1.2", "^TABLE_BEGIN", "  SeqId 1-1 2-2", "  EntrezGeneSymbol IL6 "]
    lines += ["  Type Protein Spuriomer", "SampleId SampleType", f"{IDS[0]} Calibrator  1 1"]
    lines += [f"{name} Sample  {2 ** (level + 8)} 5" for name, level in zip(IDS, LEVELS, strict=True)]
    dataset = open_cohort({"soma.adat": "\n".join(lines).replace(" ", "\t")})
    assert_allclose(dataset.proteins.read_block(0, 9), [LEVELS + 8], rtol=1e-5)
    assert dataset.read_genes()["IL6"].aliases == ("1-1",)


@pytest.mark.parametrize("spelling", ["\N{FULLWIDTH DIGIT SEVEN}", "NC_000007.14", "7p15.3"])
def test_a_gene_is_placed_on_its_primary_chromosome(open_cohort, spelling):
    genes = {"symbol": "IL6", "chrom": [spelling, "HSCHR7_1_CTG3"], "start": [900, 20]}
    gene = open_cohort({"genes.csv": genes}).read_genes()["IL6"]
    assert (gene.chrom, gene.start) == ("7", 900)


def test_a_kinship_file_leaves_a_maximal_unrelated_set(open_cohort):
    pairs = {"ID1": [IDS[0], IDS[0], IDS[3]], "ID2": [IDS[1], IDS[2], IDS[4]], "Kinship": [0.25, 0.25, 0.05]}
    dataset = open_cohort({"king.kin0": pairs})
    assert (dataset.sample_ids.tolist(), dataset.min_estimated_kinship) == (IDS[1:], None)
