import numpy as np
import pytest
import statsmodels.api as sm

from evidence.cohort.protocols import Events
from evidence.errors import InputError
from evidence.one_sample.models.batch_effects import compare_centres, flag_mixed_units
from evidence.one_sample.models.covariate_adjustment import CovariateModel
from evidence.one_sample.models.multi_outcome_gls import MultiOutcomeTest
from evidence.one_sample.models.traits import make_binary_trait, make_survival_trait

SAMPLE_COUNT = 6000


@pytest.fixture
def rng():
    return np.random.default_rng(8)


def centre_rows(values):
    return (values - values.mean(axis=-1, keepdims=True)).astype(np.float32)


def test_slopes_match_complete_case_least_squares(rng):
    columns = sm.add_constant(rng.standard_normal((SAMPLE_COUNT, 3)))
    x = centre_rows(rng.standard_normal((1, SAMPLE_COUNT)) + columns[:, 1])
    y = 0.1 * x[0] + columns @ [1, 0.5, -1, 2] + rng.standard_normal(SAMPLE_COUNT)
    partially_observed = np.where(rng.random(SAMPLE_COUNT) < 0.4, y, np.nan)

    slopes = CovariateModel(np.array([y, partially_observed]), columns).adjust_outcomes().regress_block(x)

    for column, outcome in enumerate([y, partially_observed]):
        fit = sm.OLS(outcome, np.column_stack([x[0], columns]), missing="drop").fit()
        assert slopes.beta[0, column] == pytest.approx(fit.params[0], rel=0.03)
        assert slopes.se[0, column] == pytest.approx(fit.bse[0], rel=0.03)


def test_combined_z_is_calibrated_under_sample_overlap(rng):
    disease = rng.standard_normal(SAMPLE_COUNT)
    outcomes = disease + 0.5 * rng.standard_normal((3, SAMPLE_COUNT))
    outcomes[0, SAMPLE_COUNT // 3 :] = np.nan
    adjustment = CovariateModel(outcomes, np.ones((SAMPLE_COUNT, 1))).adjust_outcomes()
    outcome_test = MultiOutcomeTest(["severity", "prevalent", "incident"], adjustment)
    assert outcome_test.response.all()

    z = outcome_test.combine_genetic(
        adjustment.regress_block(centre_rows(rng.standard_normal((2000, SAMPLE_COUNT))))
    ).z

    assert outcome_test.group_names == ["overall", "scan", "later"]
    assert z.std(axis=0) == pytest.approx(1, abs=3.3 / np.sqrt(2 * 2000))


def test_slopes_on_events_approach_the_log_odds_and_log_hazard_ratios(rng):
    x = centre_rows(rng.standard_normal((1, 10 * SAMPLE_COUNT)))
    years = rng.exponential(40 * np.exp(-0.2 * x[0]))
    cases = (rng.logistic(size=x.size) < 0.2 * x[0] - 2).astype(float)
    traits = [
        make_binary_trait("a", "a", cases),
        make_survival_trait("b", "b", Events((years < 10) * 1.0, np.minimum(years, 10))),
    ]

    slopes = (
        CovariateModel(np.array([trait.values for trait in traits]), np.ones((x.size, 1)))
        .adjust_outcomes()
        .regress_block(x)
    )

    for trait, beta, se in zip(traits, slopes.beta[0], slopes.se[0], strict=True):
        estimate = trait.make_estimate(beta, se, x.size)
        assert estimate.beta == pytest.approx(0.2, abs=3.3 * estimate.se)


def test_too_few_cases_raises():
    with pytest.raises(InputError, match="at least 20 people"):
        make_binary_trait("rare", "rare", (np.arange(SAMPLE_COUNT) < 5).astype(float))


def test_only_assays_with_mixed_units_are_flagged(rng):
    centre = rng.integers(5, size=SAMPLE_COUNT)
    values = rng.standard_normal((30, SAMPLE_COUNT)) + rng.normal(0, 0.1, (30, 5))[:, centre]
    values[7, centre == 2] *= 3
    values[11, centre == 4] += 4
    values[3, centre == 1] = np.nan

    assert np.flatnonzero(flag_mixed_units(compare_centres(values, centre))).tolist() == [7, 11]
