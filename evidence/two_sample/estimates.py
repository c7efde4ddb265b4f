"""MR estimates from chosen instruments."""

import numpy as np

from evidence.results import two_sample as results
from evidence.results.common import Estimate
from evidence.stats import estimate, mr
from evidence.stats.mr_suite import run_mr_suite
from evidence.typing import Floats


def get_effects(instruments: results.Instruments) -> dict[str, Floats]:
    """Return the estimators' arguments `bx`, `se_x`, `by` and `se_y`, each of shape (variants,)."""
    rows = [(v.exposure_beta, v.exposure_se, v.outcome_beta, v.outcome_se) for v in instruments.variants]
    return dict(zip(("bx", "se_x", "by", "se_y"), np.array(rows).T, strict=True))


def estimate_effect(
    instruments: results.Instruments, outcome: results.OutcomeStudy, ld: Floats | None = None
) -> results.MrEstimates:
    """Run every estimator that `instruments` allow. `ld` (variants, variants) holds signed correlations.

    One variant gives a Wald ratio whose standard error includes the exposure's error.
    """

    def store_estimate(value: estimate.Estimate) -> Estimate:
        return Estimate(
            beta=value.beta, se=value.se, n=outcome.n or 0, outcome=outcome.name, scale=outcome.scale
        )

    effects = get_effects(instruments)
    suite = run_mr_suite(
        bx=effects["bx"], se_x=effects["se_x"], by=effects["by"], se_y=effects["se_y"], ld=ld
    )
    names = [variant.variant for variant in instruments.variants]
    lead = {name: float(values[0]) for name, values in effects.items()}
    heterogeneity = suite.ivw.heterogeneity
    optional = {
        "egger": suite.egger and suite.egger.effect,
        "egger_intercept": suite.egger and suite.egger.intercept,
        "weighted_median": suite.weighted_median,
        "weighted_mode": suite.weighted_mode,
        "outlier_corrected": suite.outlier_corrected,
    }
    return results.MrEstimates.model_validate(
        {name: store_estimate(value) for name, value in optional.items() if value}
        | {
            "primary": store_estimate(
                mr.estimate_wald_ratio(**lead) if len(names) == 1 else suite.ivw.effect
            ),
            "method": "wald_ratio" if len(names) == 1 else "ivw" if ld is None else "correlated_ivw",
            "lead_wald_ratio": store_estimate(mr.estimate_wald_ratio(**lead | {"se_x": 0.0})),
            "outliers": [names[index] for index in np.flatnonzero(suite.is_outlier)],
            "heterogeneity": heterogeneity
            and results.Heterogeneity(q=heterogeneity.value, df=heterogeneity.df, p=heterogeneity.p),
            "leave_one_out": dict(zip(names, map(store_estimate, suite.leave_one_out or ()), strict=False)),
            "not_testable": suite.not_testable,
        }
    )


def assess_directionality(
    instruments: results.Instruments, studies: results.StudyPair, ld: Floats | None = None
) -> results.Directionality | None:
    """Run Steiger's test, or return None if either sample size is unknown."""
    if not (studies.exposure.n and studies.outcome.n):
        return None
    test = mr.run_steiger_test(
        **get_effects(instruments), n_x=studies.exposure.n, n_y=studies.outcome.n, ld=ld
    )
    return results.Directionality(r2_exposure=test.r2_exposure, r2_outcome=test.r2_outcome, p=test.p)
