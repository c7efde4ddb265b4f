import pytest

from bot.service.campaign.expected_score import choose_submission_size
from bot.service.campaign.planner import rank_experiments, select_first_round
from bot.service.campaign.target_selection import select_targets
from bot.service.screen import ScreenedTarget
from cards.run_results import parse_run_results
from cards.verdict import classify_target
from evidence.results import SharedInstrument
from tests.support.runs import (
    COLLINEAR_PAIR,
    COLLINEAR_PROTEIN,
    PROTEIN,
    RESULTS_BY_KIND,
    make_driver_results,
    make_estimate,
    make_experiment,
    make_record,
    override_results,
    set_experiments,
    set_leading_model,
)

DELAYED = {"weighing": {"axis": "later"}, "confounding": {"joint": make_estimate(0.004, 0.01)}}


def make_target(results, name=PROTEIN):
    run_results = parse_run_results(make_record(override_results(results, question={"molecule": name})))
    return ScreenedTarget(run_results, classify_target(run_results))


def make_pair(first, second, results=COLLINEAR_PAIR):
    def make_collinear(other):
        return override_results(
            results, sharing=SharedInstrument(moved=[other], inseparable=[other], correlation=0.8)
        )

    return [make_target(make_collinear(second), first), make_target(make_collinear(first), second)]


def plan_orders(ranked, budget, tried=()):
    return [
        (order.protein, order.kind) for order in select_first_round(rank_experiments(ranked, tried), budget)
    ]


def test_order_is_pairs_then_delayed_pairs_then_uncertain_then_survival():
    uncertain = override_results(make_driver_results(), weighing={"causal": 0.6, "confounded": 0.4})
    ranked = [
        make_target(make_driver_results(), "UNKNOWN"),
        make_target(RESULTS_BY_KIND["aligned"], "SETTLED"),
        make_target(uncertain, "DOUBT"),
        *make_pair("LATE1", "LATE2", override_results(COLLINEAR_PAIR, **DELAYED)),
        *make_pair("A", "B"),
        make_target(RESULTS_BY_KIND["no_support"], "NOTHING"),
    ]
    assert plan_orders(ranked, 2_000_000) == [
        ("A", "cell_perturbation"),
        ("LATE1", "knockdown"),
        ("DOUBT", "cell_perturbation"),
        ("UNKNOWN", "knockdown"),
    ]
    assert plan_orders(ranked, 450_000) == [("A", "cell_perturbation"), ("DOUBT", "cell_perturbation")]


def test_member_favoured_by_elimination_stays_unresolved_until_tested():
    ranked = make_pair(
        PROTEIN,
        COLLINEAR_PROTEIN,
        set_experiments(COLLINEAR_PAIR, make_experiment(protein=COLLINEAR_PROTEIN, effect=0)),
    )
    selection = select_targets(ranked)
    assert plan_orders(ranked, 450_000, {(COLLINEAR_PROTEIN, "knockdown")}) == [
        (PROTEIN, "cell_perturbation")
    ]
    assert (selection.drivers, selection.rejected) == ([], [])
    assert [[target.protein for target in members] for members in selection.unresolved_sets] == [
        [PROTEIN, COLLINEAR_PROTEIN]
    ]


def test_protein_collinear_with_a_confirmed_driver_is_omitted():
    selection = select_targets(make_pair(PROTEIN, COLLINEAR_PROTEIN, RESULTS_BY_KIND["resolved"]))
    assert (
        [target.protein for target in selection.drivers],
        selection.rejected,
        selection.unresolved_sets,
    ) == (
        [PROTEIN],
        [],
        [],
    )


def test_surrogate_is_reported_but_not_claimed():
    selection = select_targets([make_target(RESULTS_BY_KIND["surrogate"])])
    assert (len(selection.surrogates), selection.drivers) == (1, [])


def test_only_confounding_above_background_is_rejected():
    sizes = [0.3, *(0.1 - 0.002 * index for index in range(15))]
    ranked = [
        make_target(set_leading_model(make_driver_results(0.01, size, 0.003), "none"), f"P{index}")
        for index, size in enumerate(sizes)
    ]
    assert {
        target.classification.mechanism or target.classification.leading_alternative for target in ranked
    } == {"confounding"}
    assert [target.protein for target in select_targets(ranked).rejected] == ["P0"]


def test_association_explained_by_drivers_is_not_rejected():
    def make_confounded(name, observational, conditional):
        results = set_leading_model(make_driver_results(0.01, observational, 0.003), "none")
        return make_target(
            override_results(results, confounding={"causes": make_estimate(conditional, 0.01)}), name
        )

    ranked = [make_confounded("BYSTANDER", 0.3, 0.01), make_confounded("OWN_CAUSE", 0.15, 0.14)]
    assert [target.protein for target in select_targets(ranked).rejected] == ["OWN_CAUSE"]


@pytest.mark.parametrize(
    ("probabilities", "expected_size"),
    [([], 0), ([0.2], 0), ([0.6], 1), ([1, 1, 0.5, 0.1], 3), ([1, 1, 0.2], 2)],
)
def test_submission_size_maximises_the_expected_score(probabilities, expected_size):
    size = choose_submission_size(probabilities, product_points=30, recall_points=20, empty_points=30)
    assert size == expected_size


def test_inconclusive_protein_is_claimed_rejected_or_listed_by_its_posterior():
    def make_ambiguous(name, causal, mr):
        weighing = {"causal": causal, "pleiotropic": 1 - causal, "confounded": 0.0}
        results = make_driver_results(mr, 0.02, 0.003)
        return make_target(override_results(results, weighing=weighing, instrument={"variant": name}), name)

    ranked = [
        make_ambiguous("LIKELY", 0.7, -0.3),
        make_ambiguous("UNLIKELY", 0.1, 0.3),
        make_ambiguous("OPEN", 0.1, 0.12),
    ]
    selection = select_targets(ranked)

    assert {target.classification.verdict for target in ranked} == {"insufficient"}
    assert [(target.protein, target.classification.direction) for target in selection.drivers] == [
        ("LIKELY", "activate")
    ]
    assert [(target.protein, target.classification.mechanism) for target in selection.rejected] == [
        ("UNLIKELY", "pleiotropy")
    ]
    assert [target.protein for target in selection.inconclusive] == ["OPEN"]


def test_weakly_supported_driver_gets_no_cell_perturbation():
    weak_driver = [
        make_target(
            override_results(RESULTS_BY_KIND["aligned"], weighing={"causal": 0.91, "confounded": 0.09})
        )
    ]
    assert (plan_orders(weak_driver, 300_000), plan_orders(weak_driver, 450_000)) == (
        [],
        [(PROTEIN, "knockdown")],
    )
