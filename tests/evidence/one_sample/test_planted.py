"""End-to-end classification of hand-simulated causal effects and biases."""

import numpy as np
import pytest
from scipy import stats

from bot.service.context import ServiceContext
from bot.service.registry import World
from bot.service.screen import run_screen
from tests.support.interval_coverage import check_interval_coverage
from tests.support.simulation import Simulation

(
    HARMFUL,
    PROTECTIVE,
    MASKED,
    PRIVATE,
    SHARED,
    EFFECT,
    DIRECT,
    LINKED,
    BYSTANDER,
    MEMBER,
    COLLINEAR,
    UNINSTRUMENTED,
) = range(12)
SCENARIO_COUNT = 12


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    cohort = Simulation(seed=5, sample_count=20_000, protein_count=80)
    proteins, latent, confounder = cohort.proteins, cohort.latent_factors.sum(axis=0) / 2, cohort.draw_noise()
    proteins[MASKED] = 0.35 * cohort.get_dosage(MASKED) - 0.6 * latent + 0.7 * cohort.draw_noise()
    proteins[PRIVATE] += 0.6 * confounder
    proteins[SHARED] = 0.35 * cohort.get_dosage(SHARED) + 0.6 * latent + 0.7 * cohort.draw_noise()
    proteins[BYSTANDER] = 0.35 * cohort.get_dosage(HARMFUL) + cohort.draw_noise()
    proteins[UNINSTRUMENTED] = cohort.draw_noise()
    level = proteins[MEMBER].copy()
    proteins[MEMBER], proteins[COLLINEAR] = (
        level + 0.4 * cohort.draw_noise(),
        level + 0.4 * cohort.draw_noise(),
    )
    cohort.outcome += (
        0.3 * proteins[HARMFUL]
        - 0.25 * proteins[PROTECTIVE]
        + 0.24 * proteins[MASKED]
        + 0.3 * level
        + 0.35 * confounder
    )
    cohort.outcome += 0.12 * cohort.get_dosage(DIRECT) + 0.15 * cohort.get_dosage(LINKED, offset=3)
    proteins[EFFECT] += 0.5 * cohort.outcome
    proteins[cohort.rng.random(proteins.shape) < 0.02] = np.nan
    directory = tmp_path_factory.mktemp("planted")
    study = ServiceContext(directory / "home")
    result = run_screen(study, World(name="planted", release=cohort.write_dataset(directory / "release")))
    return {int(target.protein[-4:]): target for target in result.ranked}


@pytest.mark.parametrize(
    ("protein", "direction"), [(HARMFUL, "inhibit"), (PROTECTIVE, "activate"), (MASKED, "inhibit")]
)
def test_drivers_are_found_with_their_direction(targets, protein, direction):
    classification = targets[protein].classification
    assert (classification.verdict, classification.direction, classification.alignment) == (
        "driver",
        direction,
        "unknown",
    )


def test_masked_effect_appears_after_latent_factor_adjustment(targets):
    steps = targets[MASKED].results.confounding
    assert abs(steps.covariates.beta) < 0.05
    assert steps.joint.beta == pytest.approx(0.24, abs=0.06)


@pytest.mark.parametrize(
    ("protein", "mechanism", "rule"),
    [
        (PRIVATE, "confounding", "refuted_by_genetics"),
        (SHARED, "confounding", "adjusted_away"),
        (EFFECT, "reverse_causation", "moved_by_genetic_risk"),
        (LINKED, "pleiotropy", "linked_variant"),
        (BYSTANDER, "pleiotropy", "through_another_protein"),
    ],
)
def test_decoys_get_their_mechanism(targets, protein, mechanism, rule):
    classification = targets[protein].classification
    assert (classification.verdict, classification.mechanism, classification.rule) == (
        "decoy",
        mechanism,
        rule,
    )


def test_direct_effect_of_a_single_instrument_is_inconclusive(targets):
    classification = targets[DIRECT].classification
    assert (classification.verdict, classification.leading_alternative) == ("insufficient", "pleiotropy")


def test_screen_gives_estimates_with_fdr_and_records_the_priors(targets):
    row, priors = targets[HARMFUL].to_json(), targets[HARMFUL].results.cohort.priors
    assert row["ci_low"] < 0.3 < row["ci_high"]
    assert row["p"] < row["fdr"] < 1e-4
    assert np.argmax(priors.effect_weights) == 2


def test_collinear_proteins_are_unresolved_and_classified_identically(targets):
    member, collinear = targets[MEMBER], targets[COLLINEAR]
    assert member.classification.unresolved_with == (collinear.protein,)
    assert collinear.classification.unresolved_with == (member.protein,)
    assert member.results.weighing == collinear.results.weighing


def test_a_shared_variant_alone_is_not_collinearity(targets):
    sharing = targets[HARMFUL].results.sharing
    assert targets[BYSTANDER].protein in sharing.moved
    assert sharing.inseparable == []


def test_a_linked_variant_does_not_colocalise(targets):
    assert targets[LINKED].results.colocalisation.h3 > 0.9
    assert targets[DIRECT].results.colocalisation.h4 > 0.9


def test_no_instrument_is_inconclusive(targets):
    assert targets[UNINSTRUMENTED].classification.rule == "weak_instrument"


def test_the_other_proteins_are_never_causal_and_their_tests_are_calibrated(targets):
    null_targets = [target for protein, target in targets.items() if protein >= SCENARIO_COUNT]
    assert not {target.classification.verdict for target in null_targets} & {
        "driver",
        "unresolved",
        "surrogate",
    }
    assert np.mean([target.classification.chance for target in null_targets]) < 0.05
    for statistic in ("genetic_z", "association_z"):
        assert (
            stats.kstest(
                [getattr(target.results.weighing, statistic) for target in null_targets], "norm"
            ).pvalue
            > 0.001
        )


def classify_first_protein(directory, add_effects):
    cohort = Simulation(seed=8, sample_count=10_000, protein_count=80)
    add_effects(cohort)
    world = World(name="alone", release=cohort.write_dataset(directory / "release"))
    ranked = run_screen(ServiceContext(directory / "home"), world).ranked
    return next(target.classification for target in ranked if target.protein == cohort.get_protein_name(0))


def test_a_lone_bystander_that_is_pleiotropic_and_confounded_is_no_driver(tmp_path):
    def add_effects(cohort):
        confounder = cohort.draw_noise()
        cohort.proteins[0] += 0.5 * confounder
        cohort.outcome += 0.22 * confounder + 0.05 * cohort.get_dosage(0)

    assert classify_first_protein(tmp_path, add_effects).rule == "cause_or_mimic"


def test_a_lone_cause_of_ordinary_size_is_a_driver(tmp_path):
    def add_effects(cohort):
        cohort.outcome += 0.25 * cohort.proteins[0]

    assert classify_first_protein(tmp_path, add_effects).verdict == "driver"


def test_mr_intervals_cover_the_planted_effects(tmp_path):
    result = check_interval_coverage(3, tmp_path, 4000, 60)
    assert sum(result) >= stats.binom.interval(0.999, len(result), 0.95)[0]
