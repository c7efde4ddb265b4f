import numpy as np
import pysam
import pytest
from bed_reader import to_bed
from pytest import approx

from evidence.errors import InputError
from evidence.genomics.associations import ExclusionLog, create_associations
from evidence.io.ld_reference import ALREADY_ALIGNED, open_ld_reference

R = np.array([[1, 0.5, -0.2], [0.5, 1, 0.1], [-0.2, 0.1, 1]])
SIGNS = np.array([1, -1, 1])
"""The LD sources count A at every variant, and the study's second effect allele is G."""
STUDY = create_associations(
    4,
    rsid=[1, 2, 3, 4],
    chromosome="7",
    position=[100, 200, 300, 400],
    effect_allele=["A", "G", "A", "A"],
    other_allele=["G", "A", "G", "G"],
)
BIM = "".join(f"7\trs{number}\t0\t{number}00\tA\tG\n" for number in (1, 2, 3))
MATRICES = {
    "square": R.tolist(),
    "lower, padded": np.tril(R).tolist(),
    "upper, padded": np.triu(R).tolist(),
    "lower": [R[row, : row + 1] for row in range(3)],
    "upper": [R[row, row:] for row in range(3)],
}


def write_matrix(path, rows):
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


@pytest.mark.parametrize("shape", MATRICES)
def test_a_headless_matrix_takes_its_alleles_from_the_bim(shape, tmp_path):
    (tmp_path / "locus.bim").write_text(BIM)
    log = ExclusionLog()
    ld = open_ld_reference(write_matrix(tmp_path / "locus.ld", MATRICES[shape])).get_ld(STUDY, log)
    assert ld.is_signed and ld.r == approx(R * np.outer(SIGNS, SIGNS))
    assert log.names == {"not in the LD matrix locus.ld": ["rs4"]}


def test_a_variants_table_in_another_order_orients_a_headed_matrix(tmp_path):
    path = write_matrix(tmp_path / "ld.txt", [["rs1", "rs2", "rs3"], *R])
    (tmp_path / "variants.csv").write_text("rsid,ref,alt\nrs3,A,G\nrs1,A,G\nrs2,G,A\n")
    reference = open_ld_reference(path, variants_path=tmp_path / "variants.csv", allele_column="ref")
    assert reference.get_ld(STUDY, ExclusionLog()).r == approx(R)


@pytest.mark.parametrize(("allele_column", "is_signed"), [(None, False), (ALREADY_ALIGNED, True)])
def test_a_matrix_without_alleles_is_unsigned_unless_declared(allele_column, is_signed, tmp_path):
    path = write_matrix(tmp_path / "ld.txt", [["rs1", "rs2", "rs3"], *R])
    ld = open_ld_reference(path, allele_column=allele_column).get_ld(STUDY, ExclusionLog())
    assert ld.is_signed == is_signed and ld.r == approx(R)


def test_a_headless_matrix_needs_a_list_of_its_own_length(tmp_path):
    path = write_matrix(tmp_path / "locus.ld", R)
    with pytest.raises(InputError, match="Give a variants file"):
        open_ld_reference(path)
    (tmp_path / "locus.snplist").write_text("rs1\nrs2\n")
    with pytest.raises(InputError, match="3 rows, but"):
        open_ld_reference(path)


def write_panel(directory, kind, counts):
    """`counts` (variants, samples) are copies of A."""
    sample_count = counts.shape[1]
    if kind in ("bed", "pgen"):
        to_bed(directory / "panel.bed", counts.T.astype(float))
        (directory / "panel.bim").write_text(BIM + "7\trs4\t0\t400\tA\tG\n")
    sites = [f"chr7\t{number}00\t.\tG\tA" for number in range(1, 5)]
    if kind == "pgen":
        with pytest.importorskip("pgenlib").PgenWriter(
            bytes(directory / "panel.pgen"), sample_count, 4, False
        ) as writer:
            writer.append_biallelic_batch(counts.astype(np.int8))
        (directory / "panel.psam").write_text(
            "#IID\n" + "".join(f"s{index}\n" for index in range(sample_count))
        )
        (directory / "panel.pvar").write_text("\n".join(["#CHROM\tPOS\tID\tREF\tALT", *sites, ""]))
    if kind.startswith("vcf"):
        samples = "\t".join(f"s{index}" for index in range(sample_count))
        calls = np.array(["0/0", "0|1", "1/1"])[counts]
        lines = [
            "##fileformat=VCFv4.2",
            "##contig=<ID=chr7>",
            '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
            f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{samples}",
            *("\t".join([site, ".", ".", ".", "GT", *row]) for site, row in zip(sites, calls, strict=True)),
        ]
        (directory / "panel.vcf").write_text("\n".join([*lines, ""]))
        if kind == "vcf.gz":
            pysam.tabix_index(str(directory / "panel.vcf"), preset="vcf")
    return directory / f"panel.{kind}"


@pytest.mark.parametrize("kind", ["bed", "pgen", "vcf", "vcf.gz"])
def test_a_panel_gives_correlations_of_the_effect_alleles(kind, tmp_path):
    haplotypes = np.random.default_rng(0).multivariate_normal(np.zeros(3), R, (2, 80)) > 0.3
    counts = np.vstack([haplotypes.sum(axis=0).T, np.zeros(80, int)])
    reference, log = (
        open_ld_reference(write_panel(tmp_path, kind, np.ascontiguousarray(counts))),
        ExclusionLog(),
    )
    ld = reference.get_ld(STUDY, log)
    assert ld.is_signed and ld.r == approx(np.corrcoef(counts[:3] * SIGNS[:, None]))
    assert log.names == {f"monomorphic or mostly missing in panel.{kind}": ["rs4"]}
    elsewhere = create_associations(1, chromosome="8", position=100, effect_allele="A", other_allele="G")
    assert reference.get_ld(elsewhere, log).r.shape == (0, 0)
