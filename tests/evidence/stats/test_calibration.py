"""Seeded simulations with a known truth. Tolerances come from sampling theory."""

import numpy as np
import pytest
from scipy import special, stats

from evidence.stats import coloc, mr, susie
from evidence.stats.cox import fit_cox
from evidence.stats.ld import LdMismatchError
from evidence.stats.logistic import fit_logistic
from evidence.stats.two_stage_least_squares import fit_two_stage

EFFECT = 0.3
BX, SE = np.linspace(0.1, 0.4, 12), np.linspace(0.05, 0.01, 12)


def decaying_ld(size, rho):
    signs = np.resize([1, 1, -1], size)
    return rho ** np.abs(np.subtract.outer(np.arange(size), np.arange(size))) * np.outer(signs, signs)


def draw_noise(rng, ld):
    return np.linalg.cholesky(ld) @ rng.standard_normal(len(ld))


def independent_ivw(rng):
    return mr.estimate_ivw(bx=BX, by=rng.normal(EFFECT * BX, SE), se_y=SE, model="fixed").effect


def correlated_ivw(rng):
    ld = decaying_ld(12, 0.7)
    return mr.estimate_ivw(
        bx=BX, by=EFFECT * BX + SE * draw_noise(rng, ld), se_y=SE, ld=ld, model="fixed"
    ).effect


def egger_under_directional_pleiotropy(rng):
    return mr.estimate_egger(bx=BX, by=rng.normal(0.05 + EFFECT * BX, SE), se_y=SE).effect


def confounded_two_stage(rng):
    genotypes, hidden = rng.binomial(2, 0.3, (500, 2)), rng.standard_normal(500)
    exposure = genotypes @ [0.8, 0.5] + hidden + rng.standard_normal(500)
    outcome = EFFECT * exposure - hidden + rng.standard_normal(500)
    return fit_two_stage(outcome=outcome, exposure=exposure, instruments=genotypes).effect


def cox_with_ties(rng):
    x = rng.standard_normal(300)
    time = np.ceil(10 * rng.exponential(np.exp(-EFFECT * x)))
    return fit_cox(time=np.minimum(time, 10), event=time <= 10, x=x).coefficients[0]


def logistic_regression(rng):
    x = rng.standard_normal(300)
    return fit_logistic(y=rng.binomial(1, special.expit(EFFECT * x - 1)), x=x).coefficients[0]


@pytest.mark.parametrize(
    "simulate",
    [
        independent_ivw,
        correlated_ivw,
        egger_under_directional_pleiotropy,
        confounded_two_stage,
        cox_with_ties,
        logistic_regression,
    ],
)
def test_intervals_cover_the_planted_effect(simulate):
    rng, trials = np.random.default_rng(11), 1000
    covered = sum(fit.ci_low < EFFECT < fit.ci_high for fit in (simulate(rng) for _ in range(trials)))
    low, high = stats.binom.interval(0.999, trials, 0.95)
    assert low <= covered <= high


def test_h4_is_calibrated_when_regions_are_drawn_from_the_prior():
    rng, regions, size, prior_sd = np.random.default_rng(3), 4000, 20, 4.0
    ld, priors = decaying_ld(size, 0.8), coloc.Priors(p1=0.05, p2=0.05, p12=0.05)
    chances = np.exp(priors.log_weights) * [1, size, size, size * (size - 1), size]
    truth = rng.choice(5, regions, p=chances / chances.sum())
    one = rng.integers(size, size=regions)
    two = np.where(truth == 4, one, (one + rng.integers(1, size, size=regions)) % size)
    factors = []
    for causal, present in [(one, [1, 3, 4]), (two, [2, 3, 4])]:
        effect = rng.normal(0, prior_sd, regions) * np.isin(truth, present)
        z = ld[causal] * effect[:, None] + rng.multivariate_normal(np.zeros(size), ld, regions)
        factors.append(coloc.compute_log_bayes_factors(beta=z, se=np.ones(size), prior_sd=prior_sd))
    h4 = coloc.compute_posteriors(*factors, priors)[:, 4]
    for band in [h4 < 0.2, (h4 >= 0.2) & (h4 < 0.8), h4 >= 0.8]:
        assert abs(np.sum((truth[band] == 4) - h4[band])) < 3.3 * np.sqrt(h4[band] @ (1 - h4[band]))


def sound_locus(rng):
    """Three signals, one very strong, among 40 variants in tight LD."""
    ld, causal = decaying_ld(40, rng.uniform(0.6, 0.97)), rng.choice(40, 3, replace=False)
    effects = rng.choice([-1, 1], 3) * [rng.uniform(10, 60), rng.uniform(6, 15), rng.uniform(0, 8)]
    return ld[:, causal] @ effects + draw_noise(rng, ld), ld, causal


def test_credible_sets_hold_a_causal_variant_and_sound_loci_are_never_refused():
    rng, hits = np.random.default_rng(5), []
    for _ in range(60):
        z, ld, causal = sound_locus(rng)
        result = susie.fit_susie_rss(z=z, ld=ld, n=1e7).credible_sets
        hits += [bool(set(item.variants) & set(causal)) for item in result]
    assert len(hits) > 60 and sum(hits) >= stats.binom.ppf(0.001, len(hits), 0.95)


def test_a_swapped_allele_beside_a_signal_is_caught():
    rng = np.random.default_rng(6)
    for _ in range(10):
        z, ld, causal = sound_locus(rng)
        z[abs(causal[0] - 1)] *= -1
        with pytest.raises(LdMismatchError):
            susie.fit_susie_rss(z=z, ld=ld, n=1e7)
