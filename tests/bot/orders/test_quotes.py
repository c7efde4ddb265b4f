import pytest

from bot.errors import UserError
from bot.service.orders.purchase import confirm_order
from bot.service.orders.quotes import create_quote, parse_experiment_kind
from bot.service.orders.value_of_information import predict_verdict_impact
from cards.build import build_card
from cards.run_results import parse_run_results
from cards.sections.headline import get_verdict_label
from tests.support.runs import COLLINEAR_PROTEIN, PROTEIN, make_record


def get_label(card_kind):
    return get_verdict_label(build_card(make_record(card_kind)).classification)


@pytest.fixture
def request_quote(empty_context, external_world, account):
    def request_quote(kind, card_kind="unresolved"):
        card = build_card(make_record(card_kind, empty_context.ledger))
        return create_quote(empty_context, external_world, account, PROTEIN, kind, "ana", card=card)

    return request_quote


@pytest.mark.parametrize("text", ["knockdown", "KD", "Knock-down", " knock down "])
def test_spellings_of_a_knockdown(text):
    assert parse_experiment_kind(text) == "knockdown"


@pytest.mark.parametrize("text", ["cell", "cell-perturbation", "cell_perturbation", "Cell Perturbation"])
def test_spellings_of_a_cell_perturbation(text):
    assert parse_experiment_kind(text) == "cell_perturbation"


@pytest.mark.parametrize("text", ["", "knockout", "cell knockdown"])
def test_unknown_kind_is_rejected(text):
    with pytest.raises(UserError, match="knockdown"):
        parse_experiment_kind(text)


def test_quote_states_price_limitation_and_impact(request_quote):
    text = " ".join(request_quote("cell").lines)
    assert "Price $150,000. Balance afterwards $850,000" in text
    assert "cannot detect a delayed effect" in text
    assert f"could change the verdict on {PROTEIN} from unresolved" in text


def test_completed_experiment_is_quoted_free(empty_context, request_quote):
    bought = confirm_order(empty_context, request_quote("KD").order.id, "ana")
    repeated = request_quote("KD")
    assert (repeated.existing_result, repeated.order.price, repeated.balance_after) == (
        bought.result,
        0,
        600_000,
    )
    assert repeated.lines[0].startswith("Free")


def test_quote_warns_of_an_earlier_charge_without_result(empty_context, lab, request_quote):
    lab.set_mode("junk")
    lost = confirm_order(empty_context, request_quote("KD").order.id, "ana")
    assert any(lost.id in line and "pays again" in line for line in request_quote("KD").lines)


def test_knockdown_can_confirm_or_overturn_a_driver():
    alternatives = predict_verdict_impact(
        parse_run_results(make_record("driver")), PROTEIN, "knockdown"
    ).alternatives
    assert {decision.partition(" (")[0] for decision in alternatives} == {
        get_label(kind) for kind in ("driver", "surrogate", "confounding")
    }


def test_cell_perturbation_cannot_override_a_knockdown():
    assert not predict_verdict_impact(
        parse_run_results(make_record("confirmed")), PROTEIN, "cell_perturbation"
    ).alternatives


def test_experiment_on_a_collinear_protein_can_change_the_verdict():
    alternatives = predict_verdict_impact(
        parse_run_results(make_record("unresolved")), COLLINEAR_PROTEIN, "cell_perturbation"
    ).alternatives
    assert get_label("confounding") in alternatives and f"unresolved ({PROTEIN} favoured)" in alternatives
