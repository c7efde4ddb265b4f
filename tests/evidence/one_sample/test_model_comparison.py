"""The model comparison on summary statistics, the instrument threshold, and the realistic regime."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from bot.service.context import ServiceContext
from bot.service.registry import World
from bot.service.screen import run_screen
from evidence.one_sample.models.bayesian_model_comparison import ComponentEstimates, compute_model_posteriors
from evidence.one_sample.models.covariate_adjustment import RegressionEstimates
from evidence.one_sample.models.instrument_selection import compute_min_lead_z
from evidence.one_sample.models.linked_variants import LinkedCandidates
from evidence.one_sample.tools.exposure_data import ExposureData
from evidence.one_sample.tools.fine_mapping import run_fine_mapping
from worlds.model.realistic import RealisticSettings, simulate_cohort
from worlds.release.realistic import write_realistic_world

PROTEIN_COUNT, CAUSE_COUNT = 200, 12
STANDARD_ERRORS = (0.008, 0.02, 0.025)


def fit_proteome(effect, confounding, first_locus=None):
    """The first CAUSE_COUNT proteins have `effect`, and their associations also have `confounding`."""
    rng = np.random.default_rng(4)
    is_causal = (np.arange(PROTEIN_COUNT) < CAUSE_COUNT)[:, None]
    means = (0.85 * effect + confounding, effect, effect)
    parts = [
        RegressionEstimates(rng.normal(mean * is_causal, se), np.full(is_causal.shape, se))
        for mean, se in zip(means, STANDARD_ERRORS, strict=True)
    ]
    ones, loci = np.ones(PROTEIN_COUNT), [first_locus, *[None] * (PROTEIN_COUNT - 1)]
    return compute_model_posteriors(
        0 * ones.astype(int), ComponentEstimates(*parts), 0.1 * ones, loci, ones, 1
    )


@pytest.mark.parametrize(("effect", "expected_scale"), [(0.06, 0), (0.3, 2)])
def test_priors_learn_the_effect_size(effect, expected_scale):
    assert fit_proteome(effect, 0).priors.effect[0, 1:].argmax() == expected_scale


def test_causes_with_reversed_associations_are_found_and_raise_that_prior():
    confounded, plain = fit_proteome(0.11, -0.2), fit_proteome(0.11, 0)
    assert np.median(confounded.causal_probability[:CAUSE_COUNT]) > 0.95
    assert confounded.causal_probability[CAUSE_COUNT:].max() < 0.5
    assert confounded.priors.confounding[0, 1, 0] < 0.3 < 0.7 < plain.priors.confounding[0, 1, 0]


def test_a_variant_that_explains_both_signals_lowers_the_posterior():
    locus = LinkedCandidates(np.array([[0.6, 0.5, 0.62]]), np.array([6.0]), np.zeros(20))
    unlinked, linked = (
        fit_proteome(0.11, -0.2, candidates).causal_probability[0] for candidates in (None, locus)
    )
    assert linked < 0.9 < unlinked


def test_instrument_threshold_depends_on_the_variants_searched():
    lead = SimpleNamespace(variant=np.zeros(24), from_positions=np.arange(24) == 0)
    loci = SimpleNamespace(lead=lead, regional=SimpleNamespace(molecule=np.zeros(200, int)))
    window_f, genome_f = compute_min_lead_z(loci, 100_000)[:2] ** 2
    assert (window_f, genome_f) == pytest.approx((19.4, 31.4), abs=0.1)


def test_realistic_cohort_depends_only_on_its_settings():
    first, second = (simulate_cohort(RealisticSettings(seed=1, people=2000, proteins=16)) for _ in range(2))
    assert np.array_equal(first.assays, second.assays)
    assert 0.05 < first.is_case.mean() < 0.15


@pytest.fixture(scope="module")
def incomplete_world(tmp_path_factory):
    """Half of the assays are missing. PROT_0000 follows the disease, and has no cis variant."""
    directory = tmp_path_factory.mktemp("realistic")
    settings = RealisticSettings(seed=2, people=6000, proteins=16)
    write_realistic_world(settings, directory)
    cohort, rng = simulate_cohort(settings), np.random.default_rng(0)
    assays = pd.read_parquet(path := directory / "release" / "proteins.parquet")
    assays = assays.mask(rng.random(assays.shape) < 0.5)
    assays["PROT_0000"] = 2.0 * cohort.is_case + rng.standard_normal(settings.people)
    assays.to_parquet(path)
    return ServiceContext(directory / "home"), World(name="realistic", release=directory / "release")


def test_fine_mapping_succeeds_with_haplotype_ld_and_missing_assays(incomplete_world):
    context, world = incomplete_world
    analysis = context.open_analysis(world)
    results = [
        run_fine_mapping(ExposureData(analysis, "protein", name)) for name in analysis.index.proteins.names
    ]
    signal_counts = [result.protein_signals for result in results if result]
    assert len(signal_counts) >= 4
    assert min(signal_counts) >= 1


def test_protein_without_a_cis_variant_gets_no_conclusion(incomplete_world):
    target = next(target for target in run_screen(*incomplete_world).ranked if target.protein == "PROT_0000")
    assert target.classification.rule == "associated_without_instrument"
    assert target.results.reverse.genetic_risk is None
