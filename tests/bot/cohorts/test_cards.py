"""Cards on external cohorts, across file formats, outcome kinds and missing data."""

import re
from dataclasses import replace

import numpy as np
import pytest

from bot.service.accounts import open_account
from bot.service.campaign.runner import run_campaign
from bot.service.cohort_card import create_card
from bot.service.orders.quotes import create_quote
from cards.build import build_card
from cards.figures.catalogue import available, draw
from cards.render.terminal import to_text
from evidence.errors import InputError
from replays.bundle import write_bundle
from replays.replay import open_replay
from tests.support.cohort import CONFOUNDED, CONSEQUENCE, GENES, make_cohort

COHORT, SMALL = make_cohort(), make_cohort(sample_count=600, background_count=20)
PLANTED = {"PCSK9": "inhibit", "LPL": "activate"}
CARDIAC_TERMS = re.compile(r"(?i)\b(hearts?|cardiac|scans?|MRI|severity|imaging)\b")


@pytest.fixture(scope="module")
def registered(register_cohort):
    return register_cohort(COHORT)


def get_driver_directions(verdicts):
    return {name: verdict.direction for name, verdict in verdicts.items() if verdict.verdict == "driver"}


def normalise_card(card):
    """Remove run ids, timestamps, file names and insignificant digits."""
    text = repr({key: value for key, value in card.items() if key not in ("run", "created")}).casefold()
    text = re.sub(r"people\.[\w.]*\w", "people", text)
    return re.sub(r"\d\.\d{7,}(e-?\d+)?", lambda number: f"{float(number[0]):.3g}", text)


@pytest.fixture(scope="module")
def reference_card(register_cohort):
    return normalise_card(register_cohort(SMALL).get_card("PCSK9"))


@pytest.mark.parametrize(
    ("genotypes", "tables"),
    [
        ("vcf.gz", "csv"),
        ("vcf", "tsv.gz"),
        ("dosage.vcf.gz", "spreadsheet"),
        ("bcf", "olink"),
        ("pgen", "parquet"),
        ("chromosomes", "parquet"),
    ],
)
def test_every_format_gives_the_same_card(register_cohort, reference_card, genotypes, tables):
    assert normalise_card(register_cohort(SMALL, genotypes, tables).get_card("PCSK9")) == reference_card


@pytest.mark.parametrize(
    ("outcome", "scale", "wording"),
    [
        ("cad", "log_odds", "coronary artery disease odds ratio 1."),
        ("LDL", "unit", "mmol/L per SD"),
        ("survival", "log_hazard", "death hazard ratio 1."),
        ("ischaemia", "log_odds", "ischaemic heart disease odds ratio 1."),
    ],
)
def test_each_outcome_kind_recovers_the_simulated_drivers(registered, outcome, scale, wording):
    verdicts, card = registered.get_verdicts(outcome), registered.get_card("PCSK9", outcome)

    assert get_driver_directions(verdicts) == PLANTED
    assert (verdicts[CONFOUNDED].mechanism or verdicts[CONFOUNDED].leading_alternative) == "confounding"
    assert verdicts[CONSEQUENCE].verdict == "decoy"
    assert (card["mr"]["scale"], card["failed"]) == (scale, {})
    assert any(wording in line["text"] for line in card["summary"])


def test_effect_uses_the_outcome_unit_and_direction(registered, register_cohort):
    mr = registered.get_card("PCSK9", "ldl")["mr"]
    assert mr["ci_low"] < 0.8 * 0.5 < mr["ci_high"]

    inverted = register_cohort(
        COHORT, outcomes=[{"name": "ldl", "kind": "number", "higher_is_worse": False}], death=None
    )
    assert get_driver_directions(inverted.get_verdicts()) == {"PCSK9": "activate", "LPL": "inhibit"}


def test_unknown_outcome_error_lists_the_outcomes(registered):
    with pytest.raises(InputError, match="cad, ldl, survival, ischaemia"):
        registered.get_card("PCSK9", "gout")


def test_non_cardiac_cohort_has_no_cardiac_terms(registered, tmp_path):
    records = [registered.record_card(name, "ldl") for name in GENES.symbol]
    figures = [draw(records[0], info.key) for info in available(records[0])]
    result = run_campaign(
        registered.context, registered.world, budget=0, output_directory=tmp_path / "out", outcome="ldl"
    )
    report = re.sub(r"data:image/[^\"]+", "", result.report_path.read_text())

    assert len(figures) == 5
    assert "PCSK9 (inhibit)" in result.summary[1]
    for text in (
        *(to_text(build_card(item)) for item in records),
        *(item.caption for item in figures),
        report,
    ):
        assert not CARDIAC_TERMS.search(text)


def test_card_describes_a_single_outcome(registered):
    record = registered.record_card("PCSK9", "cad")
    text = " ".join(to_text(build_card(record)).split())

    assert not re.search("(?i)(all|across) outcomes|higher is worse", text)
    assert f"{COHORT.phenotypes.cad.sum():,} cases" in text
    assert "coronary artery disease, peak" in draw(record, "locus").alt_text


@pytest.mark.parametrize(("protein", "expected"), [("PCSK9", "improve"), ("LPL", "worsen")])
def test_knockdown_stop_criterion_follows_the_direction(registered, protein, expected):
    assert (
        f"Stop if lowering the protein does not {expected} the outcome,"
        in registered.get_card(protein)["next_step"]["text"]
    )


def test_palindromic_variant_is_a_valid_one_sample_instrument(register_cohort):
    palindromic = replace(SMALL, variants=SMALL.variants.assign(ref="A", alt="T"))
    assert (
        register_cohort(palindromic, "vcf").get_card("PCSK9")["mr"]
        == register_cohort(SMALL, "vcf").get_card("PCSK9")["mr"]
        is not None
    )


def test_bundle_replays_as_the_same_card(registered, tmp_path):
    record = registered.record_card("LPL", "survival")
    write_bundle(record, tmp_path / "card.json")
    assert open_replay(tmp_path / "card.json").card == build_card(record)


def test_quote_indexes_no_other_outcome(register_cohort):
    registered = register_cohort(SMALL)
    context, world = registered.context, registered.world
    card = create_card(context, world, "PCSK9", outcome="ldl")
    account = open_account(context, world, "trial", 500_000, "a-lab")

    assert create_quote(context, world, account, "narc1", "kd", "me", card=card).order.protein == "PCSK9"
    assert not context.get_index_store(world).is_built("cad")


def test_cohort_without_covariates_or_gene_positions(register_cohort):
    minimal = replace(COHORT, proteins=COHORT.proteins.drop(columns=["ACE", "LEP"]))
    registered = register_cohort(
        minimal, covariates={"file": "people.parquet", "numbers": []}, annotation=None, death=None
    )
    text = to_text(build_card(registered.record_card("PCSK9")))

    assert get_driver_directions(registered.get_verdicts()) == PLANTED
    assert "Adjusted for nothing" in text
    assert "locus inferred" in text
    assert "FAILED" not in text


def test_small_sample_is_inconclusive_not_negative(register_cohort):
    verdicts = register_cohort(make_cohort(sample_count=120)).get_verdicts()
    assert {verdicts[name].verdict for name in PLANTED} == {"insufficient"}


def test_cohort_with_missing_data(register_cohort):
    row = np.arange(len(COHORT.ids))
    proteins = COHORT.proteins.assign(
        APOB=COHORT.proteins.APOB.where(row % 10 == 0), CETP=COHORT.proteins.CETP.where(row % 3 == 1)
    )
    samples = COHORT.phenotypes.assign(site="Leeds", ldl=COHORT.phenotypes.ldl.where(row % 3 == 0))
    genes = GENES.assign(chrom=GENES.chrom.mask(GENES.symbol == "LEP", "22"))
    registered = register_cohort(
        replace(COHORT, proteins=proteins, phenotypes=samples), files={"annotation": genes}
    )

    assert get_driver_directions(registered.get_verdicts("ldl")) == PLANTED
    sparse, unmapped, disjoint = (registered.get_card(name, "ldl") for name in ("APOB", "LEP", "CETP"))
    assert (sparse["verdict"], sparse["failed"]) == ("no_support", {})
    assert (unmapped["verdict"], unmapped["state"], unmapped["failed"]) == ("insufficient", "C", {})
    assert disjoint["mr"] is None
    assert "Fewer than 50 people have both" in disjoint["failed"]["effect"]
