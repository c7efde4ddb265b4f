import pytest

from cards import followups
from cards.build import build_card
from cards.run_results import parse_run_results
from evidence.errors import InputError
from tests.support.runs import COLLINEAR_PROTEIN, PROTEIN, RESULTS_BY_KIND, make_record, override_results


def load_card_and_results(kind):
    record = make_record(kind)
    return build_card(record), parse_run_results(record)


@pytest.mark.parametrize("kind", RESULTS_BY_KIND)
def test_only_a_driver_is_given_a_direction_or_called_one(kind):
    card, results = load_card_and_results(kind)
    lead, line = followups.explain_verdict(card)[0], followups.build_quotable_summary(card, results)
    is_driver = card.classification.verdict == "driver"

    assert lead.startswith("The evidence is that") == is_driver
    assert ("as a likely cause" in line) == is_driver
    assert all(part in line for part in ["synthetic", "safety was not assessed", card.run, card.molecule])
    assert followups.describe_safety(card)[0].startswith("Safety was not assessed")


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("driver", ["worse", "lower", "inhibit"]), ("activate", ["milder", "raise", "activate"])],
)
def test_explanation_matches_the_effect_direction(kind, expected):
    assert all(word in followups.explain_verdict(load_card_and_results(kind)[0])[0] for word in expected)


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("driver", "Mortality effect inconclusive"),
        ("aligned", "Survival aligned"),
        ("surrogate", "Survival opposed"),
        ("confounding", "Survival was not assessed"),
    ],
)
def test_safety_repeats_the_survival_status(kind, status):
    assert followups.describe_safety(load_card_and_results(kind)[0])[1].startswith(status)


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("driver", "95% CI 0.22 to 0.40"),
        ("confirmed", "tested by knockdown"),
        ("favoured", "no experiment has tested it"),
        ("unresolved", f"among {PROTEIN} and {COLLINEAR_PROTEIN}"),
        ("no_support", "Fully adjusted MR: 95% CI"),
    ],
)
def test_quotable_line_includes_its_caveat(kind, expected):
    assert expected in followups.build_quotable_summary(*load_card_and_results(kind))


@pytest.mark.parametrize(
    ("first", "changes", "expected"),
    [
        ("unresolved", {}, "cannot tell them apart"),
        ("driver", {}, "share an instrument (rs123)"),
        ("driver", {"instrument": {"variant": "rs9", "signals": ["rs9"]}}, "share no instrument"),
        (
            "driver",
            {"instrument": {"variant": "rs9", "signals": []}, "sharing": {"moved": [PROTEIN]}},
            "also affects",
        ),
        ("insufficient", {}, f"none was found for {PROTEIN}"),
        ("driver", {"sharing": InputError("cut short")}, "a check failed"),
    ],
)
def test_two_cards_are_compared_by_instrument(first, changes, expected):
    one, other = (
        load_card_and_results(first)[1],
        load_card_and_results(
            override_results(RESULTS_BY_KIND["driver"], question={"molecule": COLLINEAR_PROTEIN}, **changes)
        )[1],
    )
    assert expected in followups.describe_shared_instrument(one, other)
    assert expected in followups.describe_shared_instrument(other, one)
