"""Every estimator against what the field's R packages return for the same input."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from evidence.errors import InputError
from evidence.stats import coloc, mr, susie
from evidence.stats.cox import fit_cox
from evidence.stats.logistic import fit_logistic
from evidence.stats.two_stage_least_squares import fit_two_stage
from tests.support.reference import get_output, load_cases


def parametrize_cases(family):
    result = load_cases(family)
    return pytest.mark.parametrize("case", result.values(), ids=result)


def approx_relative(expected, tolerance):
    return approx(expected, rel=tolerance, abs=1e-300)


def mr_inputs(case):
    inputs = case["inputs"]
    names = {"bx": "bx", "by": "by", "se_y": "byse", "ld": "rho"}
    return {actual: np.array(inputs[reference]) for actual, reference in names.items() if reference in inputs}


def get_columns(case, names):
    return np.array([case["inputs"]["data"][name] for name in names], float).T


def assert_fit(fit, expected, tolerance):
    effect = fit.effect
    assert [effect.beta, effect.se] == approx_relative([expected["b"], expected["se"]], tolerance)
    assert effect.neg_log10_p == approx_relative(expected["neg_log10_p"], tolerance)
    assert [effect.ci_low, effect.ci_high] == approx_relative(
        [expected["ci_low"], expected["ci_high"]], tolerance
    )
    if expected["q"] is None:
        assert fit.heterogeneity is None
    else:
        assert fit.heterogeneity.value == approx_relative(expected["q"], tolerance)
        assert fit.heterogeneity.p == approx(expected["q_p"], abs=tolerance)


def assert_coefficients(estimates, expected, tolerance):
    for actual, reference in {"beta": "b", "se": "se", "z": "stat"}.items():
        assert [getattr(item, actual) for item in estimates] == approx_relative(
            expected[reference], tolerance
        )
    assert [item.p for item in estimates] == approx(expected["p"], abs=tolerance)


@pytest.mark.parametrize(("family", "tolerance"), [("mr", 1e-9), ("mr_correlated", 1e-8)])
def test_ivw_and_egger(family, tolerance):
    for case in load_cases(family).values():
        inputs = mr_inputs(case)
        for model in ["fixed", "random"]:
            expected = get_output(case, f"ivw_{model}") or get_output(case, "ivw_default")
            assert_fit(mr.estimate_ivw(**inputs, model=model), expected, tolerance)
        if expected := get_output(case, "egger"):
            fit = mr.estimate_egger(**inputs)
            assert_fit(fit, expected, tolerance)
            assert fit.intercept.beta == approx_relative(expected["intercept"], tolerance)
            assert fit.intercept.se == approx_relative(expected["intercept_se"], tolerance)
        else:
            with pytest.raises(InputError, match="at least 3"):
                mr.estimate_egger(**inputs)
        if len(inputs["bx"]) > 2 and (expected := get_output(case, "tsmr_egger")):
            assert replace(fit.effect, df=fit.heterogeneity.df).p == approx_relative(expected["p"], 1e-8)


@parametrize_cases("mr")
def test_wald_median_and_steiger(case):
    inputs, se_x = mr_inputs(case), np.array(case["inputs"]["bxse"])
    ratios = [mr.estimate_wald_ratio(bx=x, by=y, se_y=se) for x, y, se in zip(*inputs.values(), strict=True)]
    for actual, reference in {"beta": "b", "se": "se"}.items():
        assert [getattr(item, actual) for item in ratios] == approx_relative(
            get_output(case, "wald_per_variant")[reference], 1e-9
        )
    if expected := get_output(case, "wald_second_order"):
        single = {name: values.item() for name, values in inputs.items()}
        assert mr.estimate_wald_ratio(**single, se_x=se_x.item()).se == approx_relative(expected["se"], 1e-9)
    if expected := get_output(case, "weighted_median"):
        median = mr.estimate_weighted_median(**inputs, se_x=se_x)
        assert median.beta == approx_relative(expected["b"], 1e-9)
        assert median.se == approx_relative(expected["se_bootstrap"], 0.15)
    if expected := get_output(case, "steiger"):
        n_x, n_y = np.array(case["inputs"]["nx"]), np.array(case["inputs"]["ny"])
        direction = mr.run_steiger_test(**inputs, se_x=se_x, n_x=n_x, n_y=n_y)
        assert {name: getattr(direction, name) for name in expected} == approx_relative(expected, 1e-9)


@parametrize_cases("mr_multivariable")
@pytest.mark.parametrize("model", ["fixed", "random"])
def test_multivariable(case, model):
    fit, expected = (
        mr.estimate_multivariable(**mr_inputs(case), model=model),
        get_output(case, f"ivw_{model}"),
    )
    assert [effect.beta for effect in fit.effects] == approx_relative(expected["b"], 1e-9)
    assert [effect.se for effect in fit.effects] == approx_relative(expected["se"], 1e-9)
    assert fit.heterogeneity.value == approx_relative(expected["q"], 1e-9)


def bayes_factors(trait, variants, estimate_sd=False):
    beta, se = np.array(trait["beta"]), np.sqrt(trait["varbeta"])
    if trait["type"] == "cc":
        prior_sd = coloc.CASE_CONTROL_PRIOR_SD
    elif estimate_sd:
        sd = coloc.estimate_trait_sd(se=se, frequency=np.array(trait["MAF"]), n=trait["N"])
        prior_sd = coloc.QUANTITATIVE_PRIOR_SD * sd
    else:
        prior_sd = coloc.QUANTITATIVE_PRIOR_SD * trait["sdY"]
    rows = [trait["snp"].index(variant) for variant in variants]
    return coloc.compute_log_bayes_factors(beta=beta[rows], se=se[rows], prior_sd=prior_sd)


def get_hypotheses(result):
    return [result.h0, result.h1, result.h2, result.h3, result.h4]


@parametrize_cases("coloc_abf")
def test_colocalisation(case):
    per_variant = get_output(case, "abf")["per_snp"]
    for name in ["abf_sdy_estimated", "abf_other_priors", "abf"]:
        if expected := get_output(case, name):
            first, second = (
                bayes_factors(case["inputs"][trait], per_variant["snp"], name == "abf_sdy_estimated")
                for trait in ["d1", "d2"]
            )
            result = coloc.colocalise_traits(first, second, coloc.Priors(**expected["priors"]))
            assert get_hypotheses(result) == approx(expected["pp"], abs=1e-9)
    assert first == approx(per_variant["labf1"], rel=1e-9)
    assert second == approx(per_variant["labf2"], rel=1e-9)
    assert result.shared == approx(per_variant["pp_h4"], abs=1e-9)


@parametrize_cases("coloc_susie")
def test_fine_mapped_colocalisation(case):
    names, maps = case["inputs"]["d1"]["snp"], []
    for key in ["d1", "d2"]:
        trait, expected = case["inputs"][key], get_output(case, f"susie_{key}_tight")
        z = trait["beta"] / np.sqrt(trait["varbeta"])
        maps.append(susie.fit_susie_rss(z=z, ld=np.array(case["inputs"]["LD"]), n=trait["N"]))
        actual = {frozenset(names[at] for at in result.variants) for result in maps[-1].credible_sets}
        assert actual == {frozenset(result["snps"]) for result in expected["credible_sets"]}
        assert maps[-1].pip == approx(expected["pip"], abs=5e-3)
    pairs = {
        (names[pair.first.lead], names[pair.second.lead]): get_hypotheses(pair.colocalisation)
        for pair in susie.colocalise_signals(*maps)
    }
    expected_pairs = (get_output(case, "coloc_susie_tight") or {}).get("pairs") or []
    assert pairs == {(pair["hit1"], pair["hit2"]): approx(pair["pp"], abs=5e-3) for pair in expected_pairs}


@parametrize_cases("two_stage")
@pytest.mark.parametrize("result", ["ivreg", "ivreg_hc0"])
def test_two_stage(case, result):
    inputs, expected = case["inputs"], get_output(case, result)
    outcome, exposure = get_columns(case, [inputs["outcome"], inputs["exposure"]]).T
    fit = fit_two_stage(
        outcome=outcome,
        exposure=exposure,
        instruments=get_columns(case, inputs["instruments"]),
        covariates=get_columns(case, inputs["covariates"]),
        robust=result == "ivreg_hc0",
    )
    at = expected["coefficients"]["term"].index(inputs["exposure"])
    assert_coefficients([fit.effect], {key: [row[at]] for key, row in expected["coefficients"].items()}, 1e-8)
    assert [fit.n, fit.residual_sd] == approx_relative([expected["n"], expected["sigma"]], 1e-8)
    for name in ["first_stage_f", "wu_hausman", "sargan"]:
        actual, reference = getattr(fit, name), expected[name]
        if reference is None or reference["stat"] is None:
            assert actual is None
        else:
            assert [actual.value, actual.df, actual.p] == approx_relative(
                [reference["stat"], reference["df1"], reference["p"]], 1e-8
            )


@parametrize_cases("cox")
@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox(case, ties):
    time, event = get_columns(case, ["time", "event"]).T
    fit = fit_cox(time=time, event=event, x=get_columns(case, case["inputs"]["covariates"]), ties=ties)
    expected = get_output(case, ties)
    assert_coefficients(fit.coefficients, expected["coefficients"], 1e-6)
    assert [
        fit.n,
        fit.events,
        fit.log_likelihood,
        fit.null_log_likelihood,
        fit.score_test.value,
    ] == approx_relative(
        [expected[key] for key in ["n", "events", "loglik", "loglik_null", "score_test"]], 1e-6
    )


@parametrize_cases("logistic")
def test_logistic(case):
    fit = fit_logistic(y=get_columns(case, ["y"])[:, 0], x=get_columns(case, case["inputs"]["covariates"]))
    expected = get_output(case, "glm_tight")
    assert_coefficients([fit.intercept, *fit.coefficients], expected["coefficients"], 1e-6)
    assert [fit.n, fit.deviance, fit.null_deviance] == approx_relative(
        [expected[key] for key in ["n", "deviance", "null_deviance"]], 1e-6
    )
