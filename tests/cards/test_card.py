import json
import re

import pytest

from cards.build import build_card
from cards.formatting import format_p_value
from cards.render.json import to_dict
from cards.render.markdown import to_markdown
from cards.render.terminal import to_text
from evidence.errors import InputError
from evidence.results import ReverseTest
from tests.support.runs import (
    COHORT,
    RESULTS_BY_KIND,
    make_driver_results,
    make_estimate,
    make_record,
    override_results,
)

NUMBER = re.compile(r"(?<![\w-])\d")


def render_summary(results):
    return " ".join(line.text for line in build_card(make_record(results)).summary)


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_every_number_names_a_call_and_a_field_that_exist(kind):
    record = make_record(kind)
    card = build_card(record)
    for line in [*card.summary, *(line for section in card.sections for line in section.lines)]:
        assert line.sources or not NUMBER.search(re.sub("2027-01-04|F of 10", "", line.text)), line.text
        for source in line.sources:
            call = record.calls[source.call - 1]
            assert call.tool == source.tool
            for field in source.fields:
                value = json.loads(call.result) if call.result else {"error": call.error}
                for part in field.split("."):
                    value = value[part]


def test_a_clear_reverse_test_is_never_said_to_lack_power():
    results = override_results(
        make_driver_results(), reverse={"genetic_risk": ReverseTest(z=19.7, expected_z=2.3, instruments=7)}
    )
    assert "at other loci: associated, but not as predicted (z +19.7" in to_text(
        build_card(make_record(results))
    )


def test_the_first_screen_is_self_contained():
    assert to_text(build_card(make_record("driver")), sections=()).splitlines() == [
        "PROT_0123 · dcm-01 (synthetic)",
        "LIKELY CAUSAL: INHIBIT",
        "MR and the adjusted association agree on the effect.",
        "MR: MRI severity +0.31 SD per SD of protein (95% CI 0.22 to 0.40), p 1.6e-11.",
        "1 cis variant, F 412, PP.H4 0.96, n 10,800.",
        "Mortality effect inconclusive (1,900 deaths). No experiment yet.",
        "Next: Knockdown ($400,000). Stop if lowering the protein does not improve the outcome, or shortens",
        "  survival.",
        "",
        "Run 7f3a9c01 · MR estimate available · 25 ledger entries",
    ]


def test_the_stop_rule_of_an_activator_expects_a_knockdown_to_harm():
    text = build_card(make_record("activate")).next_step.text
    assert text.endswith("does not worsen the outcome, or lengthens survival.")


def test_a_causal_verdict_explains_a_weak_headline_estimate_and_a_low_h4():
    text = render_summary(
        override_results(
            make_driver_results(), effect={"mr": make_estimate(0.05, 0.046)}, colocalisation={"h4": 0.3}
        )
    )
    assert "p 0.28." in text and "PP.H4 0.30 (colocalisation not established)" in text
    assert "a fully adjusted test that combines all outcomes, not that estimate alone: MR p 3.4e-16." in text


def test_a_confounding_verdict_explains_a_significant_headline_estimate():
    assert "MR p" not in render_summary("confounding")
    results = override_results(RESULTS_BY_KIND["confounding"], effect={"mr": make_estimate(0.12, 0.046)})
    assert "not that estimate alone: MR p 0.6." in render_summary(results)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        ({"label": "fall in eGFR"}, "MR: eGFR -0.31 SD per SD of protein (95% CI -0.40 to -0.22)"),
        ({"scale": "log_odds", "events": 950}, "n 10,800 (950 cases)."),
        ({"scale": "log_hazard", "events": 950, "n": 12_000}, "n 10,800 (950 events among all 12,000)."),
    ],
)
def test_the_summary_describes_the_outcome(outcome, expected):
    outcomes = COHORT.outcomes | {"severity": COHORT.outcomes["severity"].model_copy(update=outcome)}
    assert expected in render_summary(override_results(make_driver_results(), cohort={"outcomes": outcomes}))


def test_missing_mortality_data_is_not_called_inconclusive():
    survival = {"adjusted": None, "genetic": None, "deaths": None}
    assert "No mortality data." in render_summary(override_results(make_driver_results(), survival=survival))


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_the_first_screen_names_no_organ_or_rule_id(kind):
    card = build_card(make_record(kind))
    text = to_text(card, sections=())
    assert "heart" not in text and card.classification.rule not in text


def test_both_classifications_stay_visible_after_an_experiment():
    text = to_text(build_card(make_record("resolved")), sections=())
    assert "LIKELY CAUSAL: INHIBIT" in text
    assert "Before any experiment: UNRESOLVED WITH PROT_0456" in text


def test_opposed_survival_is_in_the_headline():
    assert "SURVIVAL OPPOSED" in build_card(make_record("surrogate")).headline


@pytest.mark.parametrize(
    ("mr", "expected"),
    [(0.02, "-0.06 to 0.10."), (0.09, "0.01 to 0.17, not significant at the Bonferroni threshold.")],
)
def test_no_support_reports_the_adjusted_interval(mr, expected):
    results = override_results(
        RESULTS_BY_KIND["no_support"], outcomes={"genetic": {"severity": make_estimate(mr, 0.042)}}
    )
    assert f"Fully adjusted MR: 95% CI {expected}" in render_summary(results)


def test_reverse_causation_is_not_called_detected_where_the_other_test_contradicts_it():
    follows = ReverseTest(z=5.0, expected_z=6.0, instruments=3)
    text = to_text(
        build_card(make_record(override_results(make_driver_results(), reverse={"other_causes": follows})))
    )
    assert "LIKELY CAUSAL" in text
    assert "by other causal proteins: suggested, but the other test contradicts it" in text
    assert "by genetic risk at other loci: detected" in to_text(build_card(make_record("reverse_causation")))


def test_a_failed_check_prints_as_failed_and_never_quotes_a_library():
    results = override_results(
        make_driver_results(), reverse=ValueError("row SUBJ_00012"), mortality=InputError("too few deaths")
    )
    text = to_text(build_card(make_record(results)))
    assert "Reverse causation: FAILED, an internal error (ValueError)." in text
    assert "Mortality: FAILED, too few deaths." in text
    assert "SUBJ_" not in text
    assert "not detected" not in text


def test_one_instrument_makes_egger_not_testable():
    assert "Egger: not testable (1 variant)." in to_text(build_card(make_record("driver")))


def test_names_from_files_stay_text():
    card = build_card(
        make_record(
            override_results(make_driver_results(), question={"molecule": "<b>*[x](https://y)\x1b[2J"})
        )
    )
    assert "\x1b" not in to_text(card)
    assert r"\<b\>\*\[x\](https\://y)" in to_markdown(card)


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_json_always_has_the_fixed_keys(kind):
    data = json.loads(json.dumps(to_dict(make_record(kind)), allow_nan=False))
    keys = (
        "run world protein state verdict observational_verdict mechanism unresolved_with direction alignment"
    )
    assert {*keys.split(), "instrument", "mr", "observational", "coloc"} <= data.keys()


@pytest.mark.parametrize(("z", "text"), [(0, "1"), (1.96, "0.05"), (6.74, "1.6e-11"), (60, "2.5e-784")])
def test_p_values_hold_past_the_smallest_float(z, text):
    assert format_p_value(z) == text
