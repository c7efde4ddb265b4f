"""`mr` and `coloc` on published files, against independently computed and published values."""

import pytest
from pytest import approx

from evidence.genomics.associations import ExclusionLog
from evidence.genomics.liftover import read_chain
from evidence.genomics.regions import Region
from evidence.io.gene_table import read_gene_table
from evidence.io.ld_reference import open_ld_reference
from evidence.io.summary_statistics import open_summary_statistics
from tests.support.external_data import DATA_DIRECTORY, requires_external_data
from tests.support.sumstats import refusal, report

pytestmark = requires_external_data


@pytest.fixture
def directory(monkeypatch):
    monkeypatch.chdir(DATA_DIRECTORY / "real-data")
    return DATA_DIRECTORY / "real-data"


@pytest.mark.parametrize(
    ("command", "variant_count", "h4"),
    [
        ("pcsk9/pqtl.tsv.gz pcsk9/cad.tsv.gz --case-control second", 600, 1.0),
        ("pcsk9/eqtl_gtex_liver.tsv.gz pcsk9/cad.tsv.gz --case-control second", 557, 0.04902),
        ("il6r/crp_koskeridis2022.tsv.gz il6r/cad_nikpay2015.csv.gz", 430, 0.6699),
        ("sost/pqtl_ukbppp.tsv.gz sost/outcomes.tsv.gz --trait 2:GCST006979", 456, 0.6726),
        ("sort1/eqtl_gtex_salivary_gland.tsv.gz sort1/vldl_cholesterol_GCST90269602.tsv.gz", 2487, 0.9975),
        (
            "hmgcr/eqtl_fusion_muscle.tsv.gz hmgcr/ldl_ukb.vcf.gz --trait ENSG00000113161",
            2823,
            0.9762,
        ),
        ("gpnmb/pqtl_ukbppp.regenie.gz gpnmb/parkinson_ieu-b-7.vcf.gz", 4222, 1.18e-5),
    ],
)
def test_colocalisation(command, variant_count, h4, directory):
    result = report("coloc", *command.split(), "--sdy", 1, 1)
    assert (result["variants"], result["h4"]) == (variant_count, approx(h4, rel=5e-3))


@pytest.mark.parametrize(
    ("command", "beta", "se"),
    [
        ("instruments/urate_gout.tsv.gz", 0.9641, 0.1335),
        ("instruments/ldl_cad_2022.tsv.gz --trait ldl --trait 2:cad", 0.462434, 0.0306049),
        ("instruments/lipids_chd_do2013.tsv.gz --trait hdlc --trait 2:chd", -0.2559, 0.0681),
        ("il6r/infection_harmonised.tsv.gz --trait 2:COVID-vsevere-vs-pop.txt.gz", -0.3714, 0.1010),
        (
            "pcsk9/instruments_pqtl_ldl_cad.tsv.gz --trait pqtl --trait 2:cad "
            "--ld pcsk9/instruments_ld.txt.gz",
            0.234943,
            0.024195,
        ),
        ("pcsk9/pqtl.tsv.gz pcsk9/ldl_glgc2021.tsv.gz", 0.37605, 0.0047),
    ],
)
def test_estimate(command, beta, se, directory):
    result = report("mr", *command.split())["ivw"]
    assert (result["beta"], result["se"]) == approx((beta, se), abs=1e-4)


def test_mislabelled_rows_are_refused(directory):
    assert "236 of 553" in refusal("coloc", "pcsk9/pqtl_mislabelled_alleles.tsv.gz", "pcsk9/cad.tsv.gz")


def test_builds_without_rsids_need_a_chain(directory):
    command = ["coloc", "hmgcr/ldl_glgc2013.tsv.gz", "hmgcr/ldl_ukb.vcf.gz", "--build", "GRCh37"]
    assert "chain file" in refusal(*command)
    assert report(*command, "--chain", "annotation/GRCh37_to_GRCh38.chain.gz")["variants"] > 900


@pytest.mark.parametrize(
    ("study", "matrix", "variants", "variant_count", "is_signed"),
    [
        ("sost/pqtl_ukbppp.tsv.gz", "sost/ld_1000g_eur.tsv.gz", "sost/ld_variants.tsv.gz", 577, True),
        ("gpnmb/pqtl_ukbppp.regenie.gz", "gpnmb/ld.csv.gz", "gpnmb/ld_variants.csv.gz", 335, True),
        ("il6r/crp_koskeridis2022.tsv.gz", "il6r/ld_1000g_eur_no_alleles.tsv.gz", None, 507, False),
    ],
)
def test_ld_matrices(study, matrix, variants, variant_count, is_signed, directory):
    associations = open_summary_statistics(directory / study).read_all(ExclusionLog())
    reference = open_ld_reference(directory / matrix, variants_path=variants and directory / variants)
    ld = reference.get_ld(associations, ExclusionLog())
    assert (len(ld.indices), ld.is_signed) == (variant_count, is_signed)


def test_annotation(directory):
    chain = read_chain(directory / "annotation/GRCh37_to_GRCh38.chain.gz")
    assert chain.lift_region(Region("1", 55505647, 55505647)) == Region("1", 55039974, 55039974)
    assert (
        read_gene_table(directory / "annotation/olink_protein_map.tsv.gz").find_gene("Q8NBP7").symbol
        == "PCSK9"
    )
