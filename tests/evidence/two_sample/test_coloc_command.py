import numpy as np
import pytest
from pytest import approx

from evidence.stats.p_values import compute_normal_p
from tests.support.reference import get_output, load_cases
from tests.support.sumstats import reasons, refusal, report, trait_columns, write, write_ld

SHARED = load_cases("coloc_abf")["sim_shared_quant"]["inputs"]
SDY = ["--sdy", SHARED["d1"]["sdY"], SHARED["d2"]["sdY"]]


def files(folder, first, second):
    return write(folder / "a.tsv", first), write(folder / "b.tsv", second)


def hypotheses(result):
    return [result[f"h{number}"] for number in range(5)]


@pytest.mark.parametrize("name", load_cases("coloc_abf"))
def test_tables_match_the_reference(name, tmp_path):
    case = load_cases("coloc_abf")[name]
    traits = [case["inputs"]["d1"], case["inputs"]["d2"]]
    columns = [trait_columns(each) | {"MAF": each["MAF"], "N": each["N"]} for each in traits]
    binary = {("quant", "cc"): "second", ("cc", "cc"): "both"}.get(tuple(each["type"] for each in traits))
    command = ["coloc", *files(tmp_path, *columns), *(["--case-control", binary] if binary else [])]
    given = [*command, "--sdy", *(each.get("sdY", 1) for each in traits)]
    runs = {
        "abf": given,
        "abf_other_priors": [*given, "--p1", 2e-4, "--p2", 5e-5, "--p12", 1e-6],
        "abf_sdy_estimated": command,
    }
    for result, arguments in runs.items():
        if expected := get_output(case, result):
            assert hypotheses(report(*arguments)) == approx(expected["pp"], abs=1e-9)


def test_odds_ratios_mean_case_control(tmp_path):
    case = load_cases("coloc_abf")["sim_cc_cc"]
    columns = [trait_columns(case["inputs"][key]) for key in ["d1", "d2"]]
    for each in columns:
        each["OR"] = np.exp(each.pop("beta"))
    assert hypotheses(report("coloc", *files(tmp_path, *columns))) == approx(
        get_output(case, "abf")["pp"], abs=1e-9
    )


@pytest.mark.parametrize("se", [0, np.nan])
@pytest.mark.parametrize("side", [0, 1])
def test_a_variant_without_a_standard_error_is_named_and_excluded(se, side, tmp_path):
    columns = [trait_columns(SHARED["d1"]), trait_columns(SHARED["d2"])]
    columns[side]["se"][2] = se
    result = report("coloc", *files(tmp_path, *columns), *SDY)
    assert "standard error" in result["dropped"][0]["reason"] and list(reasons(result)) == ["v003"]
    assert result["variants"] == 79 and sum(hypotheses(result)) == approx(1)


def test_a_variance_in_the_se_column_is_noticed(tmp_path):
    first, second = trait_columns(SHARED["d1"]), trait_columns(SHARED["d2"])
    for each in first, second:
        each["p"] = compute_normal_p(each["beta"] / each["se"])
    result = report("coloc", *files(tmp_path, first, second), *SDY)
    assert result["h4"] == approx(0.5976, abs=5e-5) and not result["warnings"]
    second["se"] **= 2
    assert "p and beta / SE disagree" in report("coloc", *files(tmp_path, first, second), *SDY)["warnings"][0]


def test_palindromes_are_kept_where_the_sign_does_not_matter(tmp_path):
    alleles = {"A1": "A", "A2": "T"}
    paths = files(tmp_path, trait_columns(SHARED["d1"]) | alleles, trait_columns(SHARED["d2"]) | alleles)
    assert report("coloc", *paths, *SDY)["h4"] == approx(0.5976, abs=5e-5)


def test_more_than_one_locus_needs_a_region(tmp_path):
    places = {"chr": [1] * 50 + [2] * 30, "pos": np.arange(1, 81) * 1000}
    paths = files(tmp_path, trait_columns(SHARED["d1"]) | places, trait_columns(SHARED["d2"]))
    assert "--region" in refusal("coloc", *paths)
    assert report("coloc", *paths, "--region", "chr1:1-40,000")["variants"] == 40
    assert "no usable variant" in refusal("coloc", *paths, "--region", "3:1-2")


def fine_mapped(folder, name, change=lambda first, second, ld: None):
    inputs = load_cases("coloc_susie")[name]["inputs"]
    first, second = (trait_columns(inputs[key]) | {"n": inputs[key]["N"]} for key in ["d1", "d2"])
    ld = np.array(inputs["LD"])
    change(first, second, ld)
    return report(
        "coloc", *files(folder, first, second), "--ld", write_ld(folder / "r.csv", first["variant"], ld)
    )


@pytest.mark.parametrize("name", load_cases("coloc_susie"))
def test_fine_mapping_matches_the_reference_whichever_allele_is_reported(name, tmp_path):
    def swap_alternate_alleles(first, second, ld):
        swapped = np.arange(len(ld)) % 2 == 1
        first.update(EA="A", NEA="G")
        second.update(EA=np.where(swapped, "G", "A"), NEA=np.where(swapped, "A", "G"))
        second["beta"][swapped] *= -1

    pairs = fine_mapped(tmp_path, name, swap_alternate_alleles)["fine_mapped"]["pairs"]
    expected = (get_output(load_cases("coloc_susie")[name], "coloc_susie_tight") or {}).get("pairs") or []
    assert {(each["first"], each["second"]): hypotheses(each) for each in pairs} == {
        (each["hit1"], each["hit2"]): approx(each["pp"], abs=5e-3) for each in expected
    }


def negate_v015(first, second, ld):
    first["beta"][14] *= -1


def square(first, second, ld):
    ld **= 2


@pytest.mark.parametrize(("change", "message"), [(negate_v015, "sign of v015"), (square, "r²")])
def test_a_mismatch_with_ld_is_reported_in_place_of_credible_sets(change, message, tmp_path):
    result = fine_mapped(tmp_path, "sim_large_z", change)
    assert message in result["fine_mapped"]["error"] and result["fine_mapped"]["credible_sets"] is None
    assert result["h4"] == approx(
        get_output(load_cases("coloc_susie")["sim_large_z"], "abf")["pp"][4], abs=1e-6
    )


def test_a_mismatch_at_one_locus_leaves_another_to_finish(tmp_path):
    inputs = load_cases("coloc_susie")["sim_large_z"]["inputs"]
    size = len(inputs["LD"])
    names = [f"v{at:03}" for at in range(1, 2 * size + 1)]
    shared = {"variant": names, "chr": np.repeat([1, 2], size), "pos": np.arange(1, 2 * size + 1)}
    first, second = (
        {key: np.tile(values, 2) for key, values in trait_columns(trait).items()} | shared | {"n": trait["N"]}
        for trait in (inputs["d1"], inputs["d2"])
    )
    negate_v015(first, second, None)
    ld = write_ld(tmp_path / "r.csv", names, np.kron(np.eye(2), inputs["LD"]))
    spoilt, sound = (
        report("coloc", *files(tmp_path, first, second), "--ld", ld, "--region", region)["fine_mapped"]
        for region in ("1:1-1000", "2:1-1000")
    )
    assert "sign of v015" in spoilt["error"]
    assert sound["credible_sets"] and not sound.get("error")
