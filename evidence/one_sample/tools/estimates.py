"""A card's headline estimates, from the model for the outcome's type, and the sensitivity analyses."""

import numpy as np

from evidence import results
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.stats import mr
from evidence.stats.cox import fit_cox
from evidence.stats.estimate import Estimate
from evidence.stats.ld import clump_variants
from evidence.stats.logistic import fit_logistic
from evidence.stats.mr_suite import run_mr_suite
from evidence.stats.two_stage_least_squares import fit_two_stage
from evidence.typing import Floats

MAX_MEDIAN_R2 = 0.01
"""The weighted median assumes independent variants, so it gets only signals pruned to this r²."""


def estimate_effect(exposure: ExposureData) -> results.Effect:
    cohort, arrays, n = exposure.analysis.cohort, exposure.arrays, int(exposure.is_complete.sum())
    scale = cohort.outcomes[cohort.primary].scale
    if scale in ("log_odds", "log_hazard"):
        observational, genetic = _fit_event_models(
            exposure, cohort.primary, arrays.outcome, arrays.outcome_years
        )
        model = "logistic" if scale == "log_odds" else "Cox"
        return results.Effect(
            mr=genetic, observational=observational, method=f"{model} model on the genetic score"
        )
    method = "two-stage least squares"
    beta, se = _regress_columns(
        exposure,
        exposure.adjust_for_covariates(exposure.values)[:, None],
        exposure.adjust_for_covariates(arrays.outcome),
    )
    observational = exposure.make_estimate(Estimate(beta[0], se[0]), n)
    if not exposure.has_instrument:
        return results.Effect(mr=None, observational=observational, method=method)
    fit = fit_two_stage(
        outcome=arrays.outcome[exposure.is_complete],
        exposure=exposure.values[exposure.is_complete],
        instruments=exposure.dosages[exposure.is_complete],
        covariates=exposure.covariates,
    )
    return results.Effect(
        mr=exposure.make_estimate(fit.effect, n),
        observational=observational,
        method=method,
        wu_hausman_p=fit.wu_hausman.p,
    )


def estimate_mortality(exposure: ExposureData) -> results.Mortality | None:
    if not (info := exposure.analysis.cohort.outcomes.get("death")):
        return None
    observational, genetic = _fit_event_models(
        exposure, "death", exposure.arrays.died, exposure.arrays.death_years
    )
    return results.Mortality(observational=observational, genetic=genetic, deaths=info.events or 0)


def run_sensitivity_analyses(exposure: ExposureData) -> results.Sensitivity | None:
    """Summary-statistic MR on each signal's marginal effects, accounting for LD between signals."""
    if not exposure.has_instrument:
        return None
    n, signal_count = int(exposure.is_complete.sum()), len(exposure.signals)
    dosages = exposure.adjust_for_covariates(exposure.dosages)
    bx, se_x = _regress_columns(exposure, dosages, exposure.adjust_for_covariates(exposure.values))
    by, se_y = _regress_columns(
        exposure, dosages, exposure.adjust_for_covariates(exposure.arrays.traits[0].astype(float))
    )
    ld = np.atleast_2d(np.corrcoef(dosages.T))

    def rescale_estimate(estimate: Estimate) -> results.Estimate:
        return exposure.make_estimate(estimate, n, scale_factor=float(exposure.arrays.scale_factors[0]))

    def rescale_optional(estimate: Estimate | None) -> results.Estimate | None:
        return rescale_estimate(estimate) if estimate else None

    suite = run_mr_suite(bx=bx, se_x=se_x, by=by, se_y=se_y, ld=ld)
    pruned = clump_variants(ld=ld, strength=np.abs(bx / se_x), max_r2=MAX_MEDIAN_R2)
    independent = run_mr_suite(bx=bx[pruned], se_x=se_x[pruned], by=by[pruned], se_y=se_y[pruned])
    steiger = mr.run_steiger_test(bx=bx, se_x=se_x, n_x=n, by=by, se_y=se_y, n_y=n, ld=ld)
    labels, egger = exposure.index.variants.label[exposure.signals.variant], suite.egger
    return results.Sensitivity(
        variants=signal_count,
        ivw=rescale_estimate(suite.ivw.effect),
        egger=rescale_optional(egger.effect if egger else None),
        egger_intercept=rescale_optional(egger.intercept if egger else None),
        egger_intercept_p=egger.intercept.p if egger and egger.intercept else None,
        weighted_median=rescale_optional(independent.weighted_median),
        weighted_mode=rescale_optional(independent.weighted_mode),
        outliers=labels[pruned][independent.is_outlier].tolist(),
        q_p=suite.ivw.heterogeneity.p if suite.ivw.heterogeneity else None,
        leave_one_out={
            str(labels[row]): rescale_estimate(left_out)
            for row, left_out in enumerate(suite.leave_one_out or ())
        },
        steiger_correct=steiger.exposure_causes_outcome,
        steiger_p=steiger.p,
    )


def _regress_columns(exposure: ExposureData, x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The slope and standard error of `y` on each column of `x`. Both are covariate-adjusted."""
    squares = np.einsum("ij,ij->j", x, x)
    beta = y @ x / squares
    return beta, np.sqrt((y @ y / squares - beta**2) / (len(y) - exposure.covariates.shape[1] - 2))


def _fit_event_models(
    exposure: ExposureData, key: str, happened: Floats, years: Floats
) -> tuple[results.Estimate, results.Estimate | None]:
    """Fits a Cox or logistic model on the molecule, and on its genetic score.

    The covariates enter as one risk score and are regressed out of the exposure, so two columns suffice.
    """
    basis = exposure.index.design.basis
    risk = basis @ (np.nan_to_num(exposure.arrays.traits[exposure.arrays.keys.tolist().index(key)]) @ basis)

    def fit_model(values: Floats) -> results.Estimate:
        x = (values - basis @ (np.nan_to_num(values) @ basis))[:, None]
        x = np.column_stack([x, risk]) if risk.std() > 1e-6 else x
        fit = fit_cox(time=years, event=happened, x=x) if len(years) else fit_logistic(y=happened, x=x)
        return exposure.make_estimate(fit.coefficients[0], fit.n, key)

    return fit_model(exposure.values), fit_model(
        exposure.dosages @ exposure.signals.beta
    ) if exposure.has_instrument else None
