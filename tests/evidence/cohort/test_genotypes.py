"""Awkward genotype records, as VCF through our decoder and as BCF through htslib."""

import gzip

import numpy as np
import pgenlib
import pytest
from bgen import BgenWriter
from numpy.testing import assert_allclose, assert_array_equal

from evidence.errors import InputError
from evidence.io.genotypes.dosage_encoding import encode_fixed_width
from evidence.io.genotypes.quality import QualityThresholds
from evidence.io.genotypes.reader import GenotypeReader
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL, Site, VariantSelector
from tests.support.cohort import format_vcf, make_cohort, write_bcf, write_genotypes

NAN = np.nan


def read_dosages(path, keep=None):
    genotypes = GenotypeReader([path], lambda note: None)
    blocks = list(genotypes.iter_blocks(genotypes.samples, keep))
    codes = np.concatenate([block.codes for block in blocks])
    labels = [label for block in blocks for label in block.variants.label]
    return labels, np.where(codes == MISSING_CALL, NAN, codes / DOSAGE_SCALE)


@pytest.fixture(params=["vcf", "bcf"])
def decode(request, tmp_path):
    def decode_lines(*lines, keep=None):
        text = format_vcf([f"S{index:03}" for index in range(len(lines[0].split()) - 9)], lines)
        path = tmp_path / f"calls.{request.param}"
        write_bcf(text, path) if request.param == "bcf" else path.write_text(text)
        return read_dosages(path, keep)

    return decode_lines


def test_each_alt_allele_is_a_variant_of_its_own(decode):
    line = "1 10 rs1 A G,T . . . GT 0/0 0/1 0/2 1/2 2/2 1/1"
    labels, dosages = decode(line)
    assert labels == ["rs1", "rs1:T"]
    assert dosages.tolist() == [[0, 1, 0, 1, 0, 2], [0, 0, 1, 1, 2, 0]]

    labels, dosages = decode(line, keep=lambda variants: variants.alt == "T")
    assert (labels, dosages.tolist()) == (["rs1:T"], [[0, 0, 1, 1, 2, 0]])


def test_partial_calls_are_missing_and_haploid_calls_count_twice(decode):
    _, dosages = decode(
        "1 10 rs1 A G . . . GT 0/0 0/1 1/1 ./. ./1 0/. .",
        "1 11 rs2 A G . . . GT 0|0 1|0 1/1 ./. ./1 0/. .|.",
        "X 10 rs3 A G . . . GT 1 0/1 0 . 1/1 0/0 1",
        "Y 10 rs4 A G . . . GT 1 0 0 . 1 0 1",
    )
    expected = [[0, 1, 2, NAN, NAN, NAN, NAN]] * 2 + [[2, 1, 0, NAN, 2, 0, 2], [2, 0, 0, NAN, 2, 0, 2]]
    assert_array_equal(dosages, expected)


def test_dosages_override_hard_calls(decode):
    _, dosages = decode(
        "1 10 rs1 A G . . . GT:DP:DS 0/0:5:0.21 0/1:7:. ./.:1:1.5 1/1",
        "1 11 rs2 A G . . . DS 0.5 . 2.001 1e-3",
        "1 12 rs3 A G,T . . . GT:DS 0/1:0.9,0.1 2/2:. 1/2:1,1 .:.",
        "X 13 rs4 A G . . . GT:DS 1:0.9 0/1:0.9 0:0.1 1/1:2",
    )
    expected = [[0.21, 1, 1.5, 2], [0.5, NAN, 2, 0], [0.9, 0, 1, NAN], [0.1, 2, 1, NAN], [1.8, 0.9, 0.2, 2]]
    assert_allclose(dosages, expected, atol=0.004)


def test_uncertain_haploid_dosages_count_twice(decode):
    _, dosages = decode("X 5 rs1 A G . . . GT:DS 1:1 1:0.97 .:0.85 .:0.3 0/1:1 ./.:1.7")
    assert_allclose(dosages, [[2, 1.94, 1.7, 0.6, 1, 1.7]], atol=0.004)


def test_probabilities_give_dosages(decode):
    _, dosages = decode(
        "1 10 rs1 A G . . . GP 1,0,0 0,0.2,0.8 0,0,0",
        "X 11 rs2 A G . . . GT:GP ./.:0.5,0.5,0 1:0.2,0.8 0/1:.",
        "1 12 rs3 A G . . . GP 0,40,90 40,0,40 90,40,0",
    )
    assert_allclose(dosages, [[0, 1.8, NAN], [0.5, 1.6, 1], [0, 1, 2]], atol=0.004)


def test_a_valid_record_without_usable_dosages_falls_back_to_calls_or_is_missing(decode):
    _, dosages = decode(
        "1 10 rs1 A G,T . . . GT:DS 0|1:1.0 2|2:2.0",
        "1 11 rs2 A G . . . DP 7 9",
        "1 12 rs3 A G . . . GT 0/0/1 0/1",
    )
    assert_array_equal(dosages, [[1, 0], [0, 2], [NAN, NAN], [NAN, 1]])


def test_bgen_dosages_count_the_second_allele(tmp_path):
    path = tmp_path / "calls.bgen"
    with BgenWriter(path, n_samples=3) as writer:
        diploid = np.array([[1, 0, 0], [0, 0.2, 0.8], [NAN] * 3])
        writer.add_variant("v1", "rs1", "01", 5, ["A", "G"], diploid)
        mixed = np.array([[0.15, 0.85, NAN], [0, 1, 0], [1, 0, NAN]])
        writer.add_variant("v2", "rs2", "X", 5, ["A", "G"], mixed, ploidy=np.array([1, 2, 1], np.uint8))
    with pytest.raises(InputError, match=r"needs calls\.sample"):
        read_dosages(path)

    path.with_suffix(".sample").write_text("ID_1 ID_2 missing\n0 0 0\n0 a 0\n0 b 0\n0 c 0\n")
    labels, dosages = read_dosages(path)
    assert labels == ["rs1", "rs2"]
    assert_allclose(dosages, [[0, 1.8, NAN], [1.7, 1, 0]], atol=0.01)

    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="truncated"):
        read_dosages(path)


@pytest.mark.parametrize("suffix", ["vcf", "bcf"])
def test_variants_are_filtered_on_quality(tmp_path, suffix):
    lines = [
        "1 1 kept A G . PASS R2=0.9 GT 0/0 0/1 1/1 0/1",
        "1 2 failed A G . LowQual . GT 0/0 0/1 1/1 0/1",
        "1 3 declared A G . . R2=0.1 GT 0/0 0/1 1/1 0/1",
        "1 4 implied A G . . . DS 0.9 1 1.1 1",
        "1 5 uncalled A G . . . GT 0/0 ./. 1/1 0/1",
    ]
    text, path, notes = format_vcf(list("abcd"), lines), tmp_path / f"calls.{suffix}", []
    write_bcf(text, path) if suffix == "bcf" else path.write_text(text)
    reader = GenotypeReader([path], notes.append, QualityThresholds(True, 0.3, 0.9))

    assert [block.variants.label.tolist() for block in reader.iter_blocks(reader.samples, None)] == [["kept"]]
    assert "1 failed FILTER; 2 with imputation quality below 0.3; 1 with a call rate below 90%" in notes[0]


def test_variants_with_no_id_are_never_merged(decode):
    labels, _ = decode(*(f"chr1 10 . A {alt} . . . GT 0/0 0/1" for alt in "GTGG"))
    assert labels[:2] == ["1:10:A:G", "1:10:A:T"]
    assert len(set(labels)) == 4


def test_a_duplicate_id_is_detected_across_many_variants():
    selector = VariantSelector(None)
    selector.select_variants([Site("1", index, f"rs{index}", "A", "G") for index in range(200_001)])
    again = selector.select_variants([Site("2", 1, "rs7", "A", "T"), Site("2", 2, "new", "A", "T")])
    assert again.variants.label.tolist() == ["rs7:T", "new"]


def test_the_fast_decoder_accepts_only_what_it_decodes_correctly():
    calls = [bytes([9, first, 47, second]) for first in range(256) for second in b"01.2/"]
    calls += [bytes([9, 48, mark, 49]) for mark in range(256)]
    codes, valid = encode_fixed_width([memoryview(call) for call in calls])
    accepted = {call: code for call, (code,), ok in zip(calls, codes, valid, strict=True) if ok}
    expected = {b"\t0|1": DOSAGE_SCALE} | {
        f"\t{a}/{b}".encode(): MISSING_CALL if "." in a + b else DOSAGE_SCALE * (int(a) + int(b))
        for a in "01."
        for b in "01."
    }
    assert accepted == expected


def test_pgen_dosages_and_further_alleles(tmp_path):
    path = tmp_path / "calls.pgen"
    path.with_suffix(".psam").write_text("#FID IID SEX\n0 a 1\n0 b 2\n0 c 1\n")
    path.with_suffix(".pvar").write_text("##note\n#CHROM POS ID REF ALT\n1 5 rs1 A G\n")
    with pgenlib.PgenWriter(bytes(path), 3, 1, False, dosage_present=True) as writer:
        writer.append_dosages(np.array([0.3, -9, 1.75], np.float32))
    assert_allclose(read_dosages(path)[1], [[0.3, NAN, 1.75]], atol=0.004)

    path.with_suffix(".pvar").write_text("#CHROM POS ID REF ALT\n1 5 rs1 A G,T\n")
    with pgenlib.PgenWriter(bytes(path), 3, 1, False, allele_ct_limit=3) as writer:
        writer.append_alleles(np.array([0, 1, 1, 2, 2, 2], np.int32), False, 3)
    assert read_dosages(path)[1].tolist() == [[1, 1, 0], [0, 1, 2]]


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ("GT 0/0 0/2", "allele that ALT does not list"),
        ("DS 0.1 7", "outside 0 to 2"),
    ],
)
def test_malformed_calls_are_rejected(decode, calls, cause):
    with pytest.raises(InputError, match=cause):
        decode(f"1 10 rs1 A G . . . {calls}")


@pytest.mark.parametrize("style", ["vcf.gz", "vcf", "bcf", "bed", "pgen"])
def test_a_truncated_file_is_rejected(tmp_path, style):
    path = tmp_path / write_genotypes(make_cohort(sample_count=40, background_count=0), tmp_path, style)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        read_dosages(path)


def test_a_vcf_saved_on_windows(tmp_path):
    text = format_vcf(["b", "a"], ["1 10 rs1 A G . . . GT 0/0 1/1"]) + "\n"
    (tmp_path / "calls.vcf").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_dosages(tmp_path / "calls.vcf")[1].tolist() == [[2, 0]]


def test_limits_are_rejected(tmp_path, monkeypatch):
    path = tmp_path / write_genotypes(make_cohort(sample_count=12, background_count=0), tmp_path, "bed")
    monkeypatch.setattr("evidence.io.genotypes.variants.MAX_VARIANTS", 100)
    with pytest.raises(InputError, match="limit of 100 variants"):
        read_dosages(path)
    monkeypatch.setattr("evidence.io.genotypes.reader.MAX_SAMPLES", 11)
    with pytest.raises(InputError, match="limit of 11 people"):
        read_dosages(path)
    monkeypatch.setattr("evidence.io.genotypes.vcf.MAX_LINE_BYTES", 1000)
    (tmp_path / "endless.vcf.gz").write_bytes(gzip.compress(b"#" * 5000))
    with pytest.raises(InputError, match="line over the limit"):
        read_dosages(tmp_path / "endless.vcf.gz")
