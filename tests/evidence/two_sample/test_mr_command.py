import numpy as np
import pytest
from pytest import approx

from tests.support.reference import get_output, load_cases
from tests.support.sumstats import mr_columns, reasons, refusal, report, run, write, write_ld


@pytest.mark.parametrize("name", load_cases("mr"))
def test_a_table_matches_the_reference(name, tmp_path):
    case, result = load_cases("mr")[name], report("mr", write(tmp_path / "t.tsv", mr_columns(name)))
    for ours, theirs in {"ivw": "ivw_random", "egger": "egger", "weighted_median": "weighted_median"}.items():
        if expected := get_output(case, theirs):
            assert result[ours]["beta"] == approx(expected["b"], rel=1e-9)
        else:
            assert result[ours] is None


def test_the_floor_holds_and_the_model_is_named(tmp_path):
    table = write(tmp_path / "t.tsv", mr_columns("sim_underdispersed"))
    assert report("mr", table)["ivw"]["se"] == approx(0.0167, abs=5e-5)
    assert "IVW (random effects)" in run("mr", table).stdout


def test_a_p_column_of_zeros_is_not_used(tmp_path):
    table = write(tmp_path / "t.tsv", mr_columns("sim_dominant_instrument") | {"p": 0})
    assert report("mr", table)["steiger"]["r2_exposure"] == approx(0.0566, abs=5e-5)


def test_a_p_too_small_for_a_float_keeps_its_logarithm(tmp_path):
    result = report("mr", write(tmp_path / "t.tsv", mr_columns("sim_large_z") | {"p": 0}))
    expected = get_output(load_cases("mr")["sim_large_z"], "ivw_random")["neg_log10_p"]
    assert result["ivw"]["neg_log10_p"] == approx(expected) and not result["dropped"]


def test_one_instrument_at_z_60(tmp_path):
    table = write(tmp_path / "t.tsv", {"variant": ["rs1"], "bx": 1, "bxse": 0.01, "by": 0.6, "byse": 0.01})
    assert report("mr", table)["ivw"]["neg_log10_p"] == approx(783.6, abs=0.05)
    text = run("mr", table).stdout
    assert "2.5e-784" in text and "MR-Egger: not testable" in text


def test_twenty_copies_of_one_signal_count_once(tmp_path):
    names = [f"rs{at}" for at in range(20)]
    table = write(tmp_path / "t.tsv", {"variant": names, "bx": 0.6, "bxse": 0.01, "by": 0.06, "byse": 0.01})
    ld = write_ld(tmp_path / "ld.csv", names, 0.999 + 0.001 * np.eye(20))
    result = report("mr", table, "--ld", ld, "--n", 54000, 54000)
    assert result["steiger"]["r2_exposure"] == approx(0.0625, abs=1e-4)
    assert result["ivw"]["se"] == approx(0.01 / 0.6) and len(result["dropped"]) == 19
    assert "125% of a trait" in refusal("mr", table, "--n", 54000, 54000)


def test_ld_is_matched_by_name_and_r_squared_is_refused(tmp_path):
    case, columns = load_cases("mr_correlated")["sim_signed_ld"], mr_columns("sim_signed_ld", "mr_correlated")
    table, rho = write(tmp_path / "t.tsv", columns), np.array(case["inputs"]["rho"])
    result = report(
        "mr", table, "--ld", write_ld(tmp_path / "r.csv", columns["variant"][::-1], rho[::-1, ::-1])
    )
    assert result["ivw"]["se"] == approx(get_output(case, "ivw_random")["se"], rel=1e-8)
    assert result["egger"]["beta"] == approx(get_output(case, "egger")["b"], rel=1e-8)
    assert result["weighted_median"] is None
    squared = run("mr", table, "--ld", write_ld(tmp_path / "r2.csv", columns["variant"], rho**2))
    assert "r²" in squared.output


def test_unusable_and_repeated_rows_are_named(tmp_path):
    rows = [("a", 0.01), ("a", 0.01), ("b", 0.01), ("b", 0.02), ("c", 0), ("d", None), ("Total", 0.05)]
    columns = [{"variant": name, "bx": 0.2, "bxse": 0.01, "by": 0.1, "byse": se} for name, se in rows]
    result = report("mr", write(tmp_path / "t.tsv", columns))
    assert result["ivw"]["se"] == approx(0.05)
    assert reasons(result) == {
        "a": "copy of an earlier row of t.tsv",
        "b": "repeated with different values in t.tsv",
        "c": "standard error not positive in t.tsv",
        "d": "missing standard error in t.tsv",
        "Total": "a spreadsheet's summary row in t.tsv",
    }


def gwas(path, rows, **shared):
    """Rows are (variant, effect allele, other allele, frequency, beta)."""
    names = ["variant", "effect_allele", "other_allele", "eaf", "beta"]
    return write(path, dict(zip(names, zip(*rows, strict=True), strict=True)) | {"se": 0.01} | shared)


@pytest.mark.parametrize(
    ("exposure", "outcome", "strand_unknown", "same_strand"),
    [
        (("G", "C", 0.56), ("G", "C", 0.57), "palindromic", 1),
        (("G", "C", 0.2), ("G", "C", 0.8), -1, 1),
        (("G", "C", 0.2), ("C", "G", 0.2), 1, -1),
        (("A", "T", None), ("A", "T", None), "palindromic", 1),
        (("A", "G", 0.3), ("G", "A", 0.7), -1, -1),
        (("A", "G", 0.3), ("T", "C", 0.3), 1, "alleles"),
        (("A", "G", 0.3), ("c", "t", 0.7), -1, "alleles"),
        (("A", "G", 0.3), ("A", "C", 0.3), "alleles", "alleles"),
        (("AT", "A", 0.3), ("A", "AT", 0.7), -1, -1),
        (("A", "G", 0.3), ("A", None, 0.3), "alleles", "alleles"),
    ],
)
def test_alleles_are_harmonised(exposure, outcome, strand_unknown, same_strand, tmp_path):
    x = gwas(tmp_path / "x.tsv", [("rs1", *exposure, 0.2), ("rs2", "A", "C", 0.3, 0.2)])
    y = gwas(tmp_path / "y.tsv", [("rs1", *outcome, 0.1), ("rs2", "A", "C", 0.3, 0.0)])
    for expected, flags in [(strand_unknown, []), (same_strand, ["--same-strand"])]:
        result = report("mr", x, y, *flags)
        if isinstance(expected, str):
            assert reasons(result)["rs1"].startswith(expected) and result["ivw"]["beta"] == 0
        else:
            assert not result["dropped"] and result["ivw"]["beta"] == approx(expected * 0.25)


def test_each_allele_of_one_rs_id_joins_its_own_row(tmp_path):
    x = gwas(tmp_path / "x.tsv", [("rs1", "G", "A", 0.3, 0.2), ("rs1", "T", "A", 0.2, 0.4)])
    y = gwas(tmp_path / "y.tsv", [("rs1", "T", "A", 0.2, 0.2), ("rs1", "G", "A", 0.3, 0.1)])
    result = report("mr", x, y)
    assert len(result["instruments"]) == 2 and result["heterogeneity"]["q"] == approx(0)


def test_instruments_are_significant_and_far_apart(tmp_path):
    rows = [(f"rs{at}", "A", "G", 0.3, beta) for at, beta in enumerate([0.2, 0.3, 0.01, 0.2, 0.2])]
    x = gwas(tmp_path / "x.tsv", rows, chr=["1", "1", "2", "3", "4"], pos=[1000, 90_000, 5, 5, 5])
    result = report("mr", x, gwas(tmp_path / "y.tsv", rows[:-1]))
    assert [each["variant"] for each in result["instruments"]] == ["rs1", "rs3"]
    assert reasons(result) == {
        "rs0": "within 10,000 kb of a stronger instrument",
        "rs2": "p above 5e-08 for the exposure",
        "rs4": "not in y.tsv",
    }


def test_ld_headings_with_alleles_set_the_sign(tmp_path):
    x = gwas(tmp_path / "x.tsv", [("rs1", "A", "G", 0.3, 0.2), ("rs2", "C", "T", 0.3, 0.15)])
    plain = write_ld(tmp_path / "plain.csv", ["rs1", "rs2"], [[1, 0.5], [0.5, 1]])
    turned = write_ld(tmp_path / "turned.csv", ["rs1_A_G", "rs2_T_C"], [[1, -0.5], [-0.5, 1]])
    assert report("mr", x, x, "--ld", plain) == report("mr", x, x, "--ld", turned)


# One palindromic variant, so that each layout's frequency has to be tied to the right allele too.
# G has frequency 0.2, beta 0.1 and SE 0.01.
LAYOUTS = {
    "ssf": "chromosome\tbase_pair_location\teffect_allele\tother_allele\tbeta\tstandard_error\t"
    "effect_allele_frequency\tp_value\trsid\n1\t500\tG\tC\t0.1\t0.01\t0.2\t1.5e-23\trs1",
    "ssf, interval, no id": "chromosome\tbase_pair_location\teffect_allele\tother_allele\todds_ratio\t"
    "ci_lower\tci_upper\teffect_allele_frequency\nchr1\t500\tG\tC\t1.1051709\t1.0837207\t1.1270457\t0.2",
    "plink2": "#CHROM\tPOS\tID\tREF\tALT\tA1\tA1_FREQ\tTEST\tOBS_CT\tOR\tLOG(OR)_SE\tP\n"
    "1\t500\t.\tG\tC\tG\t0.2\tADD\t900\t1.1051709\t0.01\t1.5e-23\n1\t500\t.\tG\tC\tG\t0.2\tAGE\t900\t2\t0.5\t0.2",
    "regenie": "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ N TEST BETA SE CHISQ LOG10P EXTRA\n"
    "1 500 1:500:G:C G C 0.8 900 ADD -0.1 0.01 100 22.8 NA",
    "metal": "MarkerName\tAllele1\tAllele2\tFreq1\tEffect\tStdErr\tP-value\tDirection\n"
    "rs1\tg\tc\t0.2\t0.1\t0.01\t1.5e-23\t++",
    "saige": "CHR\tPOS\tMarkerID\tAllele1\tAllele2\tAC_Allele2\tAF_Allele2\tBETA\tSE\tp.value\n"
    "1\t500\trs1\tC\tG\t360\t0.2\t0.1\t0.01\t1.5e-23",
    "bolt": "SNP\tCHR\tBP\tGENPOS\tALLELE1\tALLELE0\tA1FREQ\tBETA\tSE\tP_BOLT_LMM_INF\n"
    "v\t1\t500\t0.004\tG\tC\t0.2\t0.1\t0.01\t1.5E-23",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_program_s_layout_is_read(layout, tmp_path):
    x = gwas(tmp_path / "x.tsv", [("rs1", "G", "C", 0.2, 0.2)], chr=1, pos=500)
    (tmp_path / "y.txt").write_text(LAYOUTS[layout] + "\n")
    result = report("mr", x, tmp_path / "y.txt")
    assert [result["ivw"]["beta"], result["ivw"]["se"]] == approx([0.5, 0.05], rel=1e-4)
    assert not result["warnings"] and not result["dropped"]


def test_files_whose_effect_allele_is_unknown_are_refused(tmp_path):
    bare = {"variant": ["rs1"], "beta": 0.2, "se": 0.01}
    x = gwas(tmp_path / "x.tsv", [("rs1", "G", "A", 0.2, 0.2)])
    assert "both alleles" in refusal("mr", x, write(tmp_path / "y.tsv", bare))
    assert "SAIGE" in refusal("mr", x, write(tmp_path / "y.tsv", bare | {"Allele1": "G", "Allele2": "A"}))


def test_several_exposures_give_multivariable_mr(tmp_path):
    case = load_cases("mr_multivariable")["sim_two_exposures"]
    inputs = case["inputs"]
    betas, ses = np.c_[inputs["bx"], inputs["by"]].T, np.c_[inputs["bxse"], inputs["byse"]].T
    files = []
    for at, (alleles, sign) in enumerate([("AG", 1), ("GA", -1), ("TC", 1)]):
        rows = [(f"rs{row}", *alleles, None, sign * beta) for row, beta in enumerate(betas[at])]
        files.append(gwas(tmp_path / f"{at}.tsv", rows, se=ses[at]))
    result = report("mr", *files, "--p", 1)
    assert [each["beta"] for each in result["multivariable"]] == approx(get_output(case, "ivw_random")["b"])
    assert [each["se"] for each in result["multivariable"]] == approx(get_output(case, "ivw_random")["se"])


def test_too_many_instruments_are_refused(tmp_path):
    columns = {"variant": [f"rs{at}" for at in range(3001)], "bx": 0.2, "bxse": 0.01, "by": 0.1, "byse": 0.01}
    assert "limit of 3,000" in refusal("mr", write(tmp_path / "t.tsv", columns))
