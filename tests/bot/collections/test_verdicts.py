"""Verdicts from summary statistics whose causal variants are known."""

import numpy as np
import pytest
from pytest import approx

from tests.support.collection import (
    CASE_COUNT,
    LD,
    OUTCOME_N,
    get_json,
    simulate_disease,
    simulate_instruments,
    simulate_locus,
    write_collection,
    write_ld,
)

PROTEIN = simulate_locus({60: 0.5}, seed=1)
DISEASE = simulate_disease({60: 0.1})
BIOMARKER = {"kind": "biomarker"}


@pytest.fixture
def make_card(tmp_path):
    def make(exposure=PROTEIN, outcome=DISEASE, *, name="GENE1", others=None, ld=None, **settings):
        if ld is not None:
            settings["ld"] = write_ld(tmp_path, ld)
        write_collection(tmp_path, {name: exposure} | (others or {}), {"disease": outcome}, **settings)
        return get_json("card", tmp_path, name)

    return make


def get_first_screen(card):
    return " ".join(line["text"] for line in card["summary"])


@pytest.mark.parametrize(("effect", "direction"), [(0.1, "inhibit"), (-0.1, "activate")])
def test_a_shared_variant_gives_a_driver_whichever_allele_is_reported(make_card, effect, direction):
    disease = simulate_disease({60: effect})
    swapped = disease.assign(effect_allele="G", other_allele="A", beta=-disease.beta, eaf=1 - disease.eaf)

    card = make_card(outcome=(swapped, {"cases": CASE_COUNT}))

    assert (card["design"], card["state"], card["verdict"], card["direction"]) == (
        "two_sample",
        "A",
        "driver",
        direction,
    )
    assert card["mr"]["ci_low"] < effect / 0.5 < card["mr"]["ci_high"]
    assert card["mr"]["se"] > card["sensitivity"]["lead_wald_ratio"]["se"]
    assert (card["coloc"]["outcome_prior_sd"], card["coloc"]["exposure_prior_sd"]) == (0.2, 0.15)
    assert all(
        text in get_first_screen(card)
        for text in ("Odds ratio", "1 cis variant", "F ", "PP.H4", "60,000 cases")
    )


def test_distinct_variants_alone_never_mean_not_causal(make_card):
    card = make_card(outcome=simulate_disease({70: 0.15}))

    assert card["coloc"]["h3"] > 0.99 and card["mr"]["p"] < 1e-4
    assert (card["verdict"], card["leading_alternative"]) == ("insufficient", "pleiotropy")


def test_a_neighbour_that_owns_the_signal_makes_a_decoy(make_card):
    neighbour = {"GENE2": simulate_locus({72: 0.5}, seed=7)}

    card = make_card(simulate_locus({60: 0.1}, seed=1), simulate_disease({72: 0.2}), others=neighbour)

    assert (card["verdict"], card["mechanism"]) == ("decoy", "pleiotropy")
    assert "GENE2" in card["reason"]


@pytest.mark.parametrize(("other", "verdict"), [("GENE2", "unresolved"), ("GENE1_liver", "driver")])
def test_only_another_gene_on_the_same_variant_leaves_it_unresolved(make_card, other, verdict):
    card = make_card(others={other: (simulate_locus({60: 0.4}, seed=7), {"kind": "expression"})})

    assert card["verdict"] == verdict
    assert card["unresolved_with"] == [other] * (verdict == "unresolved")


@pytest.mark.parametrize(
    ("n", "verdict", "rule"),
    [
        (OUTCOME_N, "no_support", "smallest_effect_excluded"),
        (10_000, "no_support", "small_effect_possible"),
        (500, "insufficient", "underpowered"),
    ],
)
def test_a_null_advises_against_the_target_only_with_enough_power(make_card, n, verdict, rule):
    card = make_card(outcome=simulate_disease({}, n=n))

    assert (card["verdict"], card["rule"]) == (verdict, rule)
    assert ("Do not advance" in card["next_step"]["text"]) == (n == OUTCOME_N)
    assert "Power is" in get_first_screen(card)


def test_an_exposure_in_small_units_does_not_look_precisely_null(make_card):
    protein = PROTEIN.assign(beta=PROTEIN.beta * 40, se=PROTEIN.se * 40)

    assert make_card(protein, simulate_disease({}, n=500))["rule"] == "underpowered"


def test_states_tell_no_instrument_from_no_estimate(make_card):
    assert make_card(simulate_locus({}, seed=1))["state"] == "C"
    unmatched = make_card(outcome=simulate_disease({}, chromosome=9))
    assert (unmatched["state"], unmatched["verdict"], unmatched["mr"]) == ("B", "insufficient", None)


def test_several_signals_use_correlated_ivw_and_coloc_susie(make_card):
    card = make_card(
        simulate_locus({20: 0.5, 90: 0.3}, seed=1), simulate_disease({20: 0.1, 90: 0.06}), ld=PROTEIN
    )

    assert (card["verdict"], card["mr"]["method"]) == ("driver", "correlated_ivw")
    assert card["mr"]["ci_low"] < 0.2 < card["mr"]["ci_high"]
    assert sum(pair["h4"] > 0.8 for pair in card["coloc_susie"]["pairs"]) == 2
    indices = [PROTEIN.rsid.tolist().index(variant["variant"]) for variant in card["instruments"]["variants"]]
    assert np.triu(LD[np.ix_(indices, indices)] ** 2, 1).max() <= 0.1


def test_fine_mapping_chooses_one_instrument_for_each_signal(make_card):
    protein = simulate_locus({20: 0.2, 90: 0.15}, seed=1)

    card = make_card(protein, ld=PROTEIN, instruments={"method": "fine_map"})

    assert [variant["variant"] for variant in card["instruments"]["variants"]] == PROTEIN.rsid[
        [20, 90]
    ].tolist()


def test_a_secondary_signal_keeps_a_null_lead_from_being_no_evidence(make_card):
    card = make_card(simulate_locus({10: 0.6, 110: 0.2}, seed=1), simulate_disease({110: 0.1}, seed=4))

    assert (card["verdict"], card["rule"]) == ("insufficient", "secondary_signal_possible")


def test_a_missing_instrument_gets_a_proxy_with_the_right_sign(make_card):
    card = make_card(PROTEIN.iloc[[60]], DISEASE.drop(index=60), ld=PROTEIN)

    assert card["instrument"]["proxy"] in PROTEIN.rsid[[59, 61]].tolist()
    assert card["mr"]["beta"] == approx(0.18, abs=0.05)


def test_linear_effects_on_a_disease_become_log_odds_or_fail(make_card):
    linear = DISEASE.assign(beta=DISEASE.beta * 0.16, se=DISEASE.se * 0.16)

    assert make_card(outcome=(linear, {"cases": CASE_COUNT}))["mr"]["beta"] == approx(
        make_card()["mr"]["beta"]
    )
    assert "`cases`" in make_card(outcome=linear)["failed"]["harmonisation"]


def test_mislabelled_alleles_fail_the_card(make_card):
    card = make_card(PROTEIN.assign(effect_allele="G", other_allele="A"))

    assert (card["verdict"], card["mr"]) == ("insufficient", None)
    assert "frequencies" in card["reason"]


def test_the_mhc_is_never_attributed_to_one_gene(make_card):
    mhc = {"chromosome": 6, "start": 31_000_000}

    assert (
        make_card(simulate_locus({60: 0.5}, seed=1, **mhc), simulate_disease({60: 0.1}, **mhc))["rule"]
        == "mhc"
    )


@pytest.mark.parametrize(("name", "direction"), [("IL6R", None), ("IL-6RA", None), ("TTR", "inhibit")])
def test_a_soluble_receptor_gets_no_direction(make_card, name, direction):
    card = make_card(name=name)

    assert (card["verdict"], card["direction"]) == ("driver", direction)
    assert ("receptor" in get_first_screen(card)) == (direction is None)


def test_overlap_ancestry_and_assay_flags_reach_the_first_screen(make_card):
    shared = {"cohorts": ["UK Biobank"]}
    altering = {"protein_altering_variants": [PROTEIN.rsid[60]], "ancestry": "European"}

    text = get_first_screen(
        make_card((PROTEIN, shared | altering), (DISEASE, shared | {"ancestry": "East Asian"}))
    )

    assert all(flag in text for flag in ("Sample overlap (UK Biobank)", "Ancestry mismatch", "assay binding"))


@pytest.mark.parametrize(
    ("higher_is_worse", "direction"), [(True, "inhibit"), (False, "activate"), (None, None)]
)
def test_a_measured_outcome_gives_a_direction_only_if_told_which_way_is_worse(
    make_card, higher_is_worse, direction
):
    settings = {"kind": "number"} | ({} if higher_is_worse is None else {"higher_is_worse": higher_is_worse})

    card = make_card(outcome=(simulate_locus({60: 0.1}, seed=2, n=OUTCOME_N), settings))

    assert (card["verdict"], card["direction"]) == ("driver", direction)


@pytest.mark.parametrize(
    ("settings", "verdict", "direction"),
    [
        ({}, "insufficient", None),
        ({"gene": "GENE1"}, "driver", None),
        ({"gene": "GENE1", "inhibition_effect": "lowers"}, "driver", "inhibit"),
        ({"gene": "GENE1", "inhibition_effect": "raises"}, "driver", "activate"),
    ],
)
def test_a_biomarker_at_one_locus_speaks_for_the_gene(make_card, settings, verdict, direction):
    card = make_card((PROTEIN, BIOMARKER | {"label": "CRP"} | settings))

    assert (card["verdict"], card["direction"]) == (verdict, direction)


def test_heterogeneity_does_not_veto_estimators_that_agree(make_card):
    exposure, outcome = simulate_instruments(0.5, 0.6 * (np.arange(9) == 4), count=9)

    card = make_card((exposure, BIOMARKER), outcome)

    assert card["sensitivity"]["heterogeneity"]["p"] < 1e-20
    assert exposure.rsid[4] in card["sensitivity"]["outliers"]
    assert (card["verdict"], card["headline"]) == ("driver", "LIKELY CAUSAL: LOWER")


@pytest.mark.parametrize(
    "direct_effects", [0.05, 0.15 * (np.arange(30) < 9)], ids=["directional", "minority"]
)
def test_pleiotropy_that_makes_ivw_significant_is_not_a_driver(make_card, direct_effects):
    exposure, outcome = simulate_instruments(0.0, direct_effects)

    card = make_card((exposure, BIOMARKER), outcome)

    assert card["mr"]["p"] < 0.01
    assert card["verdict"] == "insufficient"


def test_variants_that_explain_more_of_the_outcome_show_reverse_causation(make_card):
    exposure, outcome = simulate_instruments(1.2, count=20, outcome_sd=1.0)

    card = make_card((exposure, BIOMARKER), (outcome, {"kind": "number", "higher_is_worse": True}))

    assert (card["verdict"], card["mechanism"]) == ("decoy", "reverse_causation")
