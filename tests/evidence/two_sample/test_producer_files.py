"""`mr` and `coloc` on simulated files whose layout can silently change a result."""

from pathlib import Path

import pytest
from pytest import approx

from tests.support.sumstats import reasons, refusal, report, run

CASES = Path(__file__).parents[2] / "data" / "summary_statistics"


@pytest.fixture
def enter_case(monkeypatch):
    return lambda name: monkeypatch.chdir(CASES / name)


@pytest.mark.parametrize(
    ("case", "command", "expected_beta"),
    [
        ("tested-allele", "exposure.tsv outcome.tsv", 0.4),
        ("gwas-vcf", "protein.tsv disease.vcf", 0.5),
        ("gwas-vcf", "protein.tsv disease_snptest.txt", 0.5),
        ("ld-allele-true", "protein.tsv disease.tsv --ld ld.csv", 0.5),
        ("mungesumstats-a2", "protein.tsv disease_munged.tsv", 0.5),
        ("several-genes", "region.tsv region_outcome.tsv --trait GENE_A", 0.5),
        ("several-genes", "exposure.tsv outcome.tsv --trait 1:gene_b", -0.3),
        ("gwas-vcf", "protein.tsv disease.vcf --case-fraction 0.5", 2.0),
    ],
)
def test_estimate(case, command, expected_beta, enter_case):
    enter_case(case)
    assert report("mr", *command.split())["ivw"]["beta"] == approx(expected_beta)


def test_traits_are_not_pooled(enter_case):
    enter_case("several-genes")
    command = ["mr", "region.tsv", "region_outcome.tsv"]
    assert "molecular_trait_id: GENE_A, NEIGHBOUR" in refusal(*command)
    assert "no trait 'GENE_Z'" in refusal(*command, "--trait", "GENE_Z")
    assert "names no file" in refusal(*command, "--trait", "3:GENE_A")


def test_an_insertion_does_not_match_the_mirrored_deletion(enter_case):
    enter_case("indel")
    assert "1 alleles missing or different" in refusal("mr", "exposure.tsv", "outcome.tsv")


def test_mungesumstats_effect_allele_is_named_and_checked(enter_case):
    enter_case("mungesumstats-a2")
    command = ["mr", "protein.tsv", "disease_munged.tsv"]
    assert "MungeSumstats format, effect allele in A2" in run(*command).stdout
    assert "4 of 4 informative variants" in refusal(*command, "--column", "2:effect_allele=A1")
    assert "do not confirm A2" in refusal(*command, "--column", "frequency=")
    mapped = report(*command, "--column", "frequency=", "--column", "2:effect_allele=A2")
    assert mapped["ivw"]["beta"] == approx(0.5) and not mapped["warnings"]


def test_positions_come_from_marker_names(enter_case):
    enter_case("position-in-marker-name")
    result = report("mr", "protein.tbl", "disease.tbl")
    assert result["instruments"] == [{"variant": "1:1000000:SNP", "effect_allele": "A"}]
    assert result["ivw"]["se"] == approx(0.075) and not result["warnings"]
    assert report("coloc", "protein.tbl", "disease.tbl", "--region", "1:900000-1100000")["variants"] == 10


@pytest.mark.parametrize("matrix", ["ld.tsv", "ld_labelled.csv"])
def test_a_nan_row_of_ld_excludes_one_variant(matrix, enter_case):
    enter_case("ld-nan-row")
    result = report("coloc", "protein.tsv", "disease.tsv", "--ld", matrix, "--n", 5000, 20000, "--sdy", 1, 1)
    assert result["h4"] == approx(0.9991, abs=5e-5) and result["fine_mapped"]["variants"] == 39
    assert reasons(result["fine_mapped"]) == {"rs2002": f"missing values in {matrix}"}


@pytest.mark.parametrize(
    "arguments",
    [
        "disease.regenie",
        "disease.finngen.tsv --n 35000 400000",
        "disease.bolt.tsv --case-control second --case-fraction 0.01",
    ],
)
def test_binary_traits_get_the_case_control_prior(arguments, enter_case):
    enter_case("coloc-binary")
    result = report("coloc", "protein.regenie", *arguments.split())
    assert result["h4"] == approx(0.937, abs=5e-4) and result["traits"][1]["scale"] == "log odds"


def test_linear_effects_on_a_binary_trait_need_the_case_fraction(enter_case):
    enter_case("coloc-binary")
    assert "--case-fraction" in refusal(
        "coloc", "protein.regenie", "disease.bolt.tsv", "--case-control", "second"
    )
