import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cards.build import build_card
from cards.classifiers.predicates import CHECKS, ESTIMATE_TOOLS
from cards.run_results import parse_run_results
from cards.verdict import classify_before_experiments, classify_target, get_estimate_status
from evidence.errors import InputError
from evidence.results import EffectRatio, FineMapping, Instrument, Sensitivity, SignalPair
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

DELAYED = override_results(
    COLLINEAR_PAIR, weighing={"axis": "later"}, confounding={"joint": make_estimate(0.004, 0.01)}
)
CELL = "cell_perturbation"


def classify_results(results):
    return classify_target(parse_run_results(make_record(results)))


@pytest.mark.parametrize(
    ("kind", "verdict", "detail"),
    [
        ("driver", "driver", {"direction": "inhibit", "alignment": "unknown"}),
        ("activate", "driver", {"direction": "activate"}),
        ("aligned", "driver", {"alignment": "aligned"}),
        ("surrogate", "surrogate", {"alignment": "misaligned", "direction": None}),
        ("unresolved", "unresolved", {"unresolved_with": (COLLINEAR_PROTEIN,), "favoured": None}),
        *(
            (m, "decoy", {"mechanism": m})
            for m in ("confounding", "reverse_causation", "selection", "pleiotropy")
        ),
        ("measurement_artifact", "decoy", {"mechanism": "measurement_artifact"}),
        ("no_support", "no_support", {"direction": None}),
        ("insufficient", "insufficient", {"rule": "weak_instrument"}),
        ("metabolite", "insufficient", {"rule": "possible_bystander"}),
    ],
)
def test_each_kind_of_evidence_gets_its_verdict(kind, verdict, detail):
    classification = classify_results(kind)
    assert classification.verdict == verdict
    assert classification.model_dump(include=set(detail)) == detail


@pytest.mark.parametrize("check", [*CHECKS, *ESTIMATE_TOOLS])
def test_no_verdict_is_based_on_a_failed_check(check):
    classification = classify_results(
        override_results(make_driver_results(), **{check: InputError("it broke")})
    )
    assert (classification.verdict, classification.rule) == ("insufficient", "failed_check")
    assert check in classification.reason


@pytest.mark.parametrize("outcome", ["tissue", "records", "deaths"])
def test_a_protein_that_affects_only_imaging_is_a_surrogate(outcome):
    assert (
        classify_results(
            override_results(make_driver_results(), consistency={outcome: EffectRatio(share=0.05, se=0.1)})
        ).verdict
        == "surrogate"
    )


def test_suggestive_surrogacy_withholds_driver():
    assert (
        classify_results(
            override_results(make_driver_results(), consistency={"tissue": EffectRatio(share=0.2, se=0.3)})
        ).rule
        == "driver_or_surrogate"
    )


@pytest.mark.parametrize("change", [{"weighing": {"genetic_z": 1.5}}, {"instrument": {"f": 8.0}}])
def test_driver_needs_genetic_support_whatever_the_priors(change):
    assert classify_results(override_results(make_driver_results(), **change)).verdict == "insufficient"


def test_significant_colocalising_mr_without_an_association_is_not_a_decoy():
    classification = classify_results(
        set_leading_model(make_driver_results(0.31, 0.02, 0.003), "pleiotropic")
    )
    assert (classification.verdict, classification.leading_alternative) == ("insufficient", "pleiotropy")


@pytest.mark.parametrize(("mr", "association"), [(0.1, 0.4), (-0.1, 0.4), (0.05, 0.1)])
def test_confounding_is_no_decoy_if_mr_is_significant_or_imprecise(mr, association):
    results = set_leading_model(make_driver_results(mr, association, association), "confounded")
    classification = classify_results(results)
    assert (classification.verdict, classification.leading_alternative) == ("insufficient", "confounding")


def test_reversed_association_sets_neither_direction_nor_alignment():
    results = override_results(
        make_driver_results(0.31, -0.1, -0.1), survival={"adjusted": make_estimate(-0.2, 0.025, "death")}
    )
    classification = classify_results(results)
    assert (classification.verdict, classification.direction, classification.alignment) == (
        "driver",
        "inhibit",
        "unknown",
    )


def make_fine_mapping(h4):
    pair = SignalPair(protein_variant="rs123", outcome_variant="rs130", h3=1 - h4, h4=h4)
    return FineMapping(protein_signals=2, outcome_signals=1, pairs=[pair])


DISTINCT_VARIANTS = {"colocalisation": {"h3": 0.99, "h4": 0.0}, "instrument": {"signals": ["rs123", "rs130"]}}
LEAVE_ONE_OUT = {"rs123": make_estimate(-0.02, 0.06), "rs130": make_estimate(0.4, 0.05)}


@pytest.mark.parametrize(
    ("change", "expected_rule"),
    [
        (DISTINCT_VARIANTS, "different_variants"),
        (DISTINCT_VARIANTS | {"fine_mapping": make_fine_mapping(0.97)}, "lines_agree"),
        ({"fine_mapping": make_fine_mapping(0.01)}, "different_variants"),
        ({"sensitivity": {"q_p": 1e-7, "leave_one_out": LEAVE_ONE_OUT}}, "instruments_disagree"),
        ({"sensitivity": {"steiger_correct": False}}, "steiger_failed"),
        ({"instrument": {"min_lead_f": 500.0}}, "associated_without_instrument"),
    ],
)
def test_genetic_sensitivity_analyses_decide_a_driver(change, expected_rule):
    classification = classify_results(override_results(make_driver_results(), **change))
    assert classification.rule == expected_rule
    assert (classification.verdict == "driver") == (expected_rule == "lines_agree")


def test_reverse_causation_is_not_concluded_without_a_cis_locus():
    results = override_results(
        RESULTS_BY_KIND["reverse_causation"], instrument=Instrument(), pleiotropy=None, colocalisation=None
    )
    classification = classify_results(results)
    assert (classification.verdict, classification.leading_alternative) == ("insufficient", None)


@pytest.mark.parametrize(
    ("smallest_effect", "power", "next_step"),
    [(None, "22%", "Test it in a larger sample"), (0.15, "95%", "Do not advance")],
)
def test_null_advises_against_a_target_only_if_the_smallest_effect_is_excluded(
    smallest_effect, power, next_step
):
    results = override_results(RESULTS_BY_KIND["no_support"], cohort={"smallest_effect": smallest_effect})
    card = build_card(make_record(results))
    assert card.next_step.text.startswith(next_step)
    assert any(line.text.startswith(f"Power is {power}") for line in card.summary)


def test_one_outlier_does_not_veto_a_metabolite():
    estimate = make_estimate(0.31, 0.03)
    sensitivity = Sensitivity(
        variants=9,
        ivw=make_estimate(0.26, 0.08),
        weighted_median=estimate,
        weighted_mode=estimate,
        q_p=1e-12,
        steiger_correct=True,
    )
    results = override_results(RESULTS_BY_KIND["metabolite"], sensitivity=sensitivity, nomination={"loci": 9})
    classification = classify_results(results)
    assert (classification.verdict, classification.direction) == ("driver", "inhibit")


@pytest.mark.parametrize(
    ("kind", "delta", "expected_verdict"),
    [
        ("no_support", {"cavity_radius": 0.0, "protein_level": -0.9}, "no_support"),
        ("no_support", {"protein_level": -0.9}, "no_support"),
        ("no_support", {"cavity_radius": -0.0001, "ejection_fraction": -0.0001}, "no_support"),
        ("no_support", {"severity": -0.4}, "driver"),
        ("driver", {"survival_5y": 0.0}, "driver"),
        ("driver", {"survival_5y": 0.01}, "driver"),
        ("driver", {"survival_5y": -0.02}, "surrogate"),
    ],
)
def test_only_a_measurable_change_in_the_disease_decides_causation(kind, delta, expected_verdict):
    experiment = make_experiment().model_copy(update={"delta": delta})
    assert classify_results(set_experiments(RESULTS_BY_KIND[kind], experiment)).verdict == expected_verdict


def test_selection_does_not_explain_a_variant_that_acts_the_other_way():
    opposed = {"association_z": 12.0, "genetic_z": -7.5, "causal": 0.3, "pleiotropic": 0.7, "confounded": 0.0}
    assert (
        classify_results(override_results(RESULTS_BY_KIND["selection"], weighing=opposed)).verdict
        == "insufficient"
    )
    assert (
        classify_results(
            override_results(RESULTS_BY_KIND["selection"], weighing=opposed | {"genetic_z": 7.5})
        ).mechanism
        == "selection"
    )


def test_a_wide_interval_is_not_no_effect():
    wide = override_results(RESULTS_BY_KIND["no_support"], pleiotropy={"implied": make_estimate(0.02, 0.3)})
    assert classify_results(wide).rule == "too_little_power"


def test_tractability_does_not_affect_the_verdict():
    assert classify_results(
        override_results(make_driver_results(), targetability={"properties": {"constraint": 1.0}})
    ) == classify_results(make_driver_results())


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (override_results(make_driver_results(), colocalisation=InputError("it broke")), "A"),
        (override_results(make_driver_results(), effect=InputError("it broke")), "B"),
        (RESULTS_BY_KIND["insufficient"], "C"),
    ],
)
def test_the_state_ignores_colocalisation(results, expected):
    assert get_estimate_status(parse_run_results(make_record(results))).state == expected


@pytest.mark.parametrize(
    ("results", "verdict", "detail"),
    [
        (
            set_experiments(make_driver_results(), make_experiment()),
            "driver",
            {"alignment": "aligned", "direction": "inhibit"},
        ),
        (
            set_experiments(make_driver_results(), make_experiment(survival=-0.01)),
            "surrogate",
            {"alignment": "misaligned"},
        ),
        (
            set_experiments(make_driver_results(), make_experiment(effect=0)),
            "decoy",
            {"rule": "null_knockdown"},
        ),
        (set_experiments(make_driver_results(), make_experiment(CELL)), "driver", {"alignment": "unknown"}),
        (
            set_experiments(RESULTS_BY_KIND["surrogate"], make_experiment(CELL)),
            "surrogate",
            {"alignment": "misaligned"},
        ),
        (
            set_experiments(RESULTS_BY_KIND["pleiotropy"], make_experiment(effect=-1, survival=-0.01)),
            "driver",
            {"direction": "activate"},
        ),
        (set_experiments(COLLINEAR_PAIR, make_experiment(CELL)), "driver", {"unresolved_with": ()}),
        (
            set_experiments(COLLINEAR_PAIR, make_experiment(CELL, COLLINEAR_PROTEIN)),
            "decoy",
            {"rule": "twin_confirmed"},
        ),
        (
            set_experiments(COLLINEAR_PAIR, make_experiment(CELL, COLLINEAR_PROTEIN, effect=0)),
            "unresolved",
            {"favoured": PROTEIN},
        ),
        (
            set_experiments(COLLINEAR_PAIR, make_experiment(protein=COLLINEAR_PROTEIN, effect=0)),
            "unresolved",
            {"favoured": PROTEIN},
        ),
        (
            set_experiments(DELAYED, make_experiment(CELL, effect=0)),
            "unresolved",
            {"favoured": None, "delayed": True},
        ),
        (set_experiments(DELAYED, make_experiment()), "driver", {"delayed": True}),
    ],
)
def test_experiments_add_a_dated_classification(results, verdict, detail):
    run_results = parse_run_results(make_record(results))
    classification = classify_target(run_results)
    assert (classification.verdict, classification.date[:10]) == (verdict, "2027-01-04")
    assert classification.model_dump(include=set(detail)) == detail
    assert classify_before_experiments(run_results) == classify_results(set_experiments(results))


def test_the_direction_of_benefit_comes_from_the_cohort():
    thick = {"cavity_radius": -0.5, "wall_thickness": 0.8, "ejection_fraction": 0.3}
    assert (
        classify_results(
            set_experiments(
                override_results(make_driver_results(), cohort={"worse_when": thick}), make_experiment()
            )
        ).verdict
        == "surrogate"
    )


def test_an_experiment_confirms_a_driver_whose_association_has_the_opposite_sign():
    ambiguous = {"genetic_z": -5.0, "causal": 0.45, "pleiotropic": 0.55, "confounded": 0.0, "none": 0.0}
    masked = override_results(make_driver_results(), weighing=ambiguous)
    assert classify_results(masked).verdict == "insufficient"

    confirmed = classify_results(set_experiments(masked, make_experiment(CELL, effect=-1)))
    assert (confirmed.verdict, confirmed.direction) == ("driver", "activate")
    assert classify_results(set_experiments(masked, make_experiment(CELL))).verdict == "insufficient"


def test_an_experiment_on_an_unrelated_protein_changes_nothing():
    assert classify_results(
        set_experiments(make_driver_results(), make_experiment(protein=COLLINEAR_PROTEIN, effect=0))
    ) == classify_results(make_driver_results())


EFFECT = st.floats(-0.6, 0.6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(EFFECT, EFFECT, EFFECT, EFFECT, st.sampled_from(["causal", "confounded", "pleiotropic", "none"]))
def test_a_driver_has_concordant_mr_and_is_not_misaligned(mr, observational, adjusted, death, explanation):
    results = override_results(
        set_leading_model(make_driver_results(mr, observational, adjusted), explanation),
        survival={"adjusted": make_estimate(death, 0.03, "death")},
    )
    classification = classify_results(results)
    assert (classification.mechanism is not None) == (classification.verdict == "decoy")
    if classification.verdict == "driver":
        assert explanation == "causal"
        assert classification.direction == ("inhibit" if mr > 0 else "activate")
        assert classification.alignment != "misaligned"
    if classification.alignment == "aligned":
        assert death * mr > 0


@pytest.mark.parametrize("rival", [{}, {"through": COLLINEAR_PROTEIN}, {"neighbour": "rs124"}])
def test_a_significant_primary_mr_is_never_called_no_support(rival):
    results = override_results(
        RESULTS_BY_KIND["no_support"], pleiotropy={"implied": make_estimate(0.2, 0.042), **rival}
    )
    assert (classify_results(results).verdict, classify_results(results).rule) == (
        "insufficient",
        "no_explanation_leads",
    )
