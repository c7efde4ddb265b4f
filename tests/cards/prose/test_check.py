import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.cli.main import main
from bot.service.context import ServiceContext
from cards.prose.check import check_prose
from cards.prose.facts import SummaryContext
from cards.prose.tokens import load_stems
from tests.support.prose_cases import ALWAYS_CAUGHT, CASES_DIRECTORY, build_facts, check_cases
from tests.support.runs import RESULTS_BY_KIND, make_driver_results, make_record, override_results

QUICK = settings(max_examples=60, deadline=None, derandomize=True)


def is_accepted(text, kind="driver"):
    return check_prose(text, build_facts(kind)) == []


@pytest.mark.parametrize(
    "path", [CASES_DIRECTORY / "styles.jsonl", CASES_DIRECTORY / "driver.jsonl"], ids=lambda path: path.stem
)
def test_labelled_paragraphs(path):
    outcomes = list(check_cases(path, [*RESULTS_BY_KIND, "collection/driver", "public/driver"]))
    accepted = [not outcome.reasons for outcome in outcomes if outcome.case.ok]
    rejected = [bool(outcome.reasons) for outcome in outcomes if not outcome.case.ok]

    assert sum(accepted) >= 0.8 * len(accepted)
    assert sum(rejected) >= 0.95 * len(rejected)
    assert all(outcome.reasons for outcome in outcomes if outcome.case.kind in ALWAYS_CAUGHT)


@pytest.mark.parametrize(
    ("text", "ok"),
    [
        ("The MR estimate is 0.3.", True),
        ("The MR estimate is 0.310.", True),
        ("The MR estimate is 0.32.", False),
        ("The MR estimate is 0.", False),
        ("The MR estimate is -0.31.", False),
        ("The MR estimate is 31%.", False),
        ("The MR estimate is above 0.01.", False),
        ("H4 is 96%.", True),
        ("H4 is ninety percent.", False),
        ("H4 is over 0.9.", True),
        ("H4 is over 0.99.", False),
        ("H4 is not above 0.9.", False),
        ("The MR p-value is 2e-11.", True),
        ("The MR p-value is 1.6 \u00d7 10⁻¹¹.", True),
        ("The MR p-value is 1.6 x 10^-11.", True),
        ("The MR p-value is 1.6e-12.", False),
        ("The MR estimate has p < 10^-10.", True),
        ("The MR estimate has p<1e-12.", False),
        ("About 11,000 people were analysed.", True),
        ("Exactly 11,000 people were analysed.", False),
        ("The MR estimate is 0.31 (95% CI 0.22-0.40).", True),
        ("The MR estimate is 0.31 ± 0.046.", True),
        ("A knockdown would cost $400,000.", True),
        ("A knockdown would cost $150,000.", False),
    ],
)
def test_numbers_must_be_correctly_rounded(text, ok):
    assert is_accepted(text) == ok


ROLES = {
    "The MR estimate is {}.": "0.31",
    "The observational estimate is {}.": "0.24",
    "The standard error of the MR estimate is {}.": "0.046",
    "The upper limit of the MR interval is {}.": "0.40",
    "The F statistic is {}.": "412",
    "The probability of a shared variant is {}.": "0.96",
    "The probability of distinct variants is {}.": "0.03",
    "The analysis covered {} participants.": "10,800",
}


@pytest.mark.parametrize("sentence", ROLES)
def test_a_real_number_passes_in_its_own_role_and_in_no_other(sentence):
    assert [number for number in ROLES.values() if is_accepted(sentence.format(number))] == [ROLES[sentence]]


@pytest.mark.parametrize(
    ("sentence", "kinds"),
    [
        ("It is a decoy, explained by selection bias.", {"selection"}),
        ("It is a surrogate.", {"surrogate"}),
        ("It is unresolved with PROT_0456.", {"unresolved", "favoured"}),
        ("A drug should activate it.", {"activate"}),
        ("A knockdown has been run.", {"confirmed"}),
        ("One check failed.", {"failed"}),
    ],
)
def test_a_claim_passes_only_on_the_cards_that_make_it(sentence, kinds):
    assert {kind for kind in RESULTS_BY_KIND if is_accepted(sentence, kind)} == kinds


def test_a_retrieved_title_supports_no_statement():
    facts = build_facts("public/driver")

    assert "Synthetic futility" in facts.card.model_dump_json()
    assert check_prose("SYNTHOZUMAB was stopped.", facts) == []
    assert check_prose("SYNTHOZUMAB was stopped: synthetic futility.", facts)


def test_a_reason_names_the_role_and_the_recorded_value():
    assert check_prose("The MR estimate is 0.24.", build_facts("driver")) == [
        "0.24 is given as the MR estimate, which is 0.31."
    ]


def test_a_worlds_name_hides_no_claim():
    facts = SummaryContext.from_record(
        make_record(override_results(RESULTS_BY_KIND["confounding"], question={"world": "driver"}))
    )

    assert check_prose("The MR estimate is 0.02, a driver.", facts)


def test_a_variants_own_name_is_not_markup():
    facts = SummaryContext.from_record(
        make_record(override_results(make_driver_results(), instrument={"variant": "3:412:A:G"}))
    )

    assert check_prose("The instrument 3:412:A:G is strong.", facts) == []


@QUICK
@given(st.text(max_size=80) | st.text("0123456789.,e-+%()<> x^#", max_size=40))
def test_any_text_gets_an_answer(text):
    assert all(
        isinstance(reason, str) for reason in check_prose(f"The MR estimate is {text}", build_facts("driver"))
    )


@QUICK
@given(
    st.lists(
        st.sampled_from(
            [
                *sorted(load_stems()["Grammar"] | load_stems()["The field"]),
                *["PROT_0123", "0.31", ",", "not", "and", "("] * 60,
            ]
        ),
        max_size=25,
    ),
    st.sampled_from(sorted(RESULTS_BY_KIND)),
)
def test_an_invented_name_is_rejected_among_any_words(words, kind):
    assert not is_accepted(" ".join([*words, "PROT_9999"]), kind)


def test_the_command_answers_each_line_in_order(tmp_path):
    run = make_record("driver", ServiceContext().ledger).run.id
    path = tmp_path / "slides.jsonl"
    lines = [{"text": "PROT_0123 should be inhibited.", "ok": False}, {"text": "It is safe."}, {"text": ""}]
    path.write_text("\r\n\r\n".join(map(json.dumps, lines)), encoding="utf-8-sig")

    result = CliRunner().invoke(main, ["check-prose", run, str(path)])

    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert [(answer["ok"], bool(answer["reasons"])) for answer in answers] == [
        (True, False),
        (False, True),
        (False, True),
    ]


def test_a_line_that_is_not_json_is_rejected_before_any_answer():
    run = make_record("driver", ServiceContext().ledger).run.id

    result = CliRunner().invoke(
        main, ["check-prose", run, "-"], input='{"text": "It is a driver."}\nIt is.\n'
    )

    assert (result.exit_code, result.stdout) == (1, "")
    assert "Line 2" in result.stderr
