"""Identities, independent implementations, and input that must be refused."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, stats

from evidence.errors import InputError
from evidence.stats import coloc, mr, p_values
from evidence.stats.cox import fit_cox
from evidence.stats.ld import validate_signed_ld
from evidence.stats.logistic import fit_logistic
from evidence.stats.mr_suite import run_mr_suite
from evidence.stats.two_stage_least_squares import fit_two_stage


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize(("t", "df"), [(0, 5), (2, 5), (37, 54000), (60, 54000), (60, 1000), (300, 400)])
def test_the_t_tail_matches_integration_on_the_log_scale(t, df):
    peak = stats.t.logpdf(t, df)
    area, _ = integrate.quad(lambda x: np.exp(stats.t.logpdf(x, df) - peak), t, np.inf)
    assert p_values.compute_t_neg_log10_p(-t, df) == approx(-(peak + np.log(2 * area)) / np.log(10), abs=1e-6)


def test_tails_are_elementwise_and_keep_nan():
    z = np.array([[0, -60], [np.nan, np.inf]])
    assert p_values.compute_normal_neg_log10_p(z) == approx(
        np.array([[0, 783.6], [np.nan, np.inf]]), 1e-4, nan_ok=True
    )
    assert p_values.compute_t_neg_log10_p(z, 1e12) == approx(
        p_values.compute_normal_neg_log10_p(z), nan_ok=True
    )


@pytest.mark.parametrize("correlated", [False, True])
@pytest.mark.parametrize("size", [2, 7])
def test_leaving_one_out_equals_refitting(rng, correlated, size):
    data = {
        "bx": rng.normal(0, 0.2, size),
        "by": rng.normal(0, 0.1, size),
        "se_y": rng.uniform(0.01, 0.03, size),
    }
    ld = np.corrcoef(rng.standard_normal((size, 20))) if correlated else None
    for at, fast in enumerate(mr.estimate_leave_one_out(**data, ld=ld)):
        rest = np.arange(size) != at
        slow = mr.estimate_ivw(
            **{key: row[rest] for key, row in data.items()}, ld=ld[rest][:, rest] if correlated else None
        )
        assert [fast.beta, fast.se] == approx([slow.effect.beta, slow.effect.se])


def test_the_median_ignores_row_order_and_allele_coding(rng):
    bx, by = rng.normal(0, 0.2, (2, 9))
    se, signs = np.full(9, 0.02), rng.choice([-1, 1], 9)
    turned = mr.estimate_weighted_median(bx=(bx * signs)[::-1], by=(by * signs)[::-1], se_x=se, se_y=se)
    plain = mr.estimate_weighted_median(bx=bx, by=by, se_x=se, se_y=se)
    assert [turned.beta, turned.se] == approx([plain.beta, plain.se])


def test_exposures_that_differ_only_by_noise_have_conditional_f_near_one(rng):
    shared, se = rng.normal(0, 0.3, (400, 1)), np.full((400, 2), 0.01)
    assert mr.compute_conditional_f(bx=rng.normal(shared, se), se_x=se) == approx([1, 1], abs=0.25)
    with pytest.raises(InputError, match="proportional"):
        mr.estimate_multivariable(bx=shared * [1, 2], by=shared[:, 0], se_y=se[:, 0])


def test_steiger_allows_for_near_perfect_ld():
    se, ld = np.full(20, 0.01), 0.999 + 0.001 * np.eye(20)
    result = mr.run_steiger_test(bx=60 * se, se_x=se, n_x=54000, by=6 * se, se_y=se, n_y=54000, ld=ld)
    assert result.r2_exposure == approx(0.0625, abs=1e-4)
    with pytest.raises(InputError, match="perfect LD"):
        mr.estimate_ivw(bx=se, by=se, se_y=se, ld=np.ones((20, 20)))


def test_a_few_positively_linked_tags_are_not_taken_for_r_squared():
    with_causal = 0.7
    ld = with_causal**2 + (1 - with_causal**2) * np.eye(6)
    assert validate_signed_ld(ld, np.full(6, 30.0)) is None
    with pytest.raises(InputError, match="r²"):
        validate_signed_ld(ld**0.5, np.resize([30.0, -30.0], 6))


def test_posteriors_broadcast_and_ignore_padding(rng):
    proteins, outcome = rng.normal(3, 4, (5, 30)), rng.normal(3, 4, 30)
    padded = [np.concatenate([item, np.full_like(item, -np.inf)], axis=-1) for item in (proteins, outcome)]
    one_by_one = np.array([coloc.compute_posteriors(protein, outcome) for protein in proteins])
    assert coloc.compute_posteriors(*padded) == approx(one_by_one)


@pytest.mark.parametrize("strength", [5.0, 10.0])
def test_the_conclusion_turns_where_sensitivity_says(strength):
    first, second = np.array([30.0, 0, 0]), np.array([strength / 2, 0, 0])
    held = coloc.compute_prior_sensitivity(first, second)

    def h4(p12):
        return coloc.colocalise_traits(first, second, replace(coloc.DEFAULT_PRIORS, p12=p12)).h4

    assert held.colocalised == (h4(1e-5) >= 0.8) and held.holds_from <= 1e-5 <= held.holds_to
    assert h4(held.holds_from if held.colocalised else held.holds_to) == approx(0.8)
    assert held.h4 == approx([h4(p12) for p12 in held.p12])


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_matches_statsmodels_on_badly_scaled_columns(rng, ties):
    from statsmodels.duration.hazard_regression import PHReg

    x = rng.standard_normal((400, 2))
    time, event = np.ceil(5 * rng.exponential(np.exp(-2 * x[:, 0]))), rng.random(400) < 0.7
    reference = PHReg(time, x, event, ties=ties).fit()
    actual = fit_cox(time=time, event=event, x=x * 1e6 + 1e9, ties=ties).coefficients
    assert [item.beta * 1e6 for item in actual] == approx(reference.params, rel=1e-6)
    assert [item.se * 1e6 for item in actual] == approx(reference.bse, rel=1e-6)


MODELS = {
    "logistic": lambda y, x: fit_logistic(y=y, x=x, names=["age", "extra"]),
    "cox": lambda y, x: fit_cox(time=np.arange(len(y)) % 17, event=y, x=x, names=["age", "extra"]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_models_without_an_answer_are_refused_by_name(rng, model):
    age, y = rng.normal(55, 8, 300), rng.binomial(1, 0.3, 300)
    extras = [
        (100 - age, "extra is collinear"),
        (np.full(300, 0.1), "extra is the same"),
        (y, "extra separates"),
        ((y == 0) & (np.arange(300) < 10), "extra separates"),
        (np.full(300, np.nan), "Too few participants"),
    ]
    for extra, message in extras:
        with pytest.raises(InputError, match=message):
            model(y, np.column_stack([age, extra]))
    for miscoded in [y * 0, y + 1]:
        with pytest.raises(InputError, match="coded"):
            model(miscoded, np.column_stack([age, age**2]))


def test_an_instrument_that_is_also_a_covariate_is_refused(rng):
    genotype, exposure, outcome = rng.standard_normal((3, 100))
    with pytest.raises(InputError, match="Instrument 1 is collinear"):
        fit_two_stage(outcome=outcome, exposure=exposure, instruments=genotype, covariates=genotype)


def test_the_estimators_import_nothing_heavy():
    code = "from evidence.stats import coloc, cox, logistic, mr, susie, two_stage_least_squares"
    code += "; import sys; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"pandas", "pyarrow", "scipy.stats", "statsmodels"} & set(loaded.split())


def test_the_weighted_mode_follows_the_largest_group_when_most_instruments_are_invalid():
    rng = np.random.default_rng(5)
    bx, se = rng.uniform(0.1, 0.3, 40), np.full(40, 0.002)
    ratios = np.concatenate([np.full(16, 0.3), rng.uniform(0.5, 1.5, 24)])
    effects = {"bx": bx, "by": rng.normal(ratios * bx, se), "se_x": se, "se_y": se}

    assert mr.estimate_weighted_mode(**effects).beta == approx(0.3, abs=0.05)
    assert mr.estimate_weighted_median(**effects).beta > 0.4


def test_the_suite_flags_an_outlier_and_estimates_without_it():
    bx, se = np.linspace(0.1, 0.3, 9), np.full(9, 0.005)
    by = 0.5 * bx + 0.2 * (np.arange(9) == 3)

    suite = run_mr_suite(bx=bx, se_x=se, by=by, se_y=se)

    assert np.flatnonzero(suite.is_outlier).tolist() == [3]
    assert suite.outlier_corrected.beta == approx(0.5)


@pytest.mark.parametrize(("variant_count", "expected"), [(9_999, 1e-4), (20_000, 1 / 20_001)])
def test_priors_are_lowered_past_ten_thousand_variants_as_in_r(variant_count, expected):
    assert coloc.Priors().adjust_for_variant_count(variant_count) == coloc.Priors(expected, expected, 1e-5)
