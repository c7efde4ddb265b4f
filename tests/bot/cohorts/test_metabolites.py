"""Only a shared variant nominates a protein, and one protein's variants never make a metabolite a driver."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.cohort import GENES, VARIANTS_PER_GENE, make_cohort


def standardise_values(values):
    values = np.asarray(values, float)
    return np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))


@pytest.fixture(scope="module")
def registered(register_cohort):
    cohort, rng = make_cohort(sample_count=4000, background_count=60), np.random.default_rng(3)
    variants, proteins = cohort.variants, cohort.proteins.copy()
    dosages = [standardise_values(np.where(row < 0, np.nan, row)) for row in cohort.calls]
    distant = [dosages[row] for row in np.flatnonzero(variants.chrom.isin([4, 5, 9, 10]))[::8]]

    def draw_noise():
        return rng.normal(size=len(proteins))

    def get_cis_dosage(name):
        index = GENES.symbol.tolist().index(name) * VARIANTS_PER_GENE + VARIANTS_PER_GENE // 2
        return dosages[variants.id.tolist().index(f"rs{1_000_003 + 911 * index}")]

    latent = draw_noise()
    proteins["ACE"] = standardise_values(proteins.ACE) + latent
    proteins["CETP"] = standardise_values(proteins.CETP) + 0.5 * sum(distant[:3])
    lep = standardise_values(proteins.LEP)
    metabolites = {
        "follower": 0.6 * standardise_values(proteins.PCSK9) + 0.8 * draw_noise(),
        "correlate": latent + 0.4 * draw_noise() + 0.3 * distant[3],
        "no variant": lep
        - (lep @ get_cis_dosage("LEP") / len(lep)) * get_cis_dosage("LEP")
        + 0.3 * draw_noise(),
        "same variant": 0.4 * get_cis_dosage("APOB") + draw_noise(),
        "many loci, one protein": 0.6 * proteins.CETP + 0.6 * draw_noise(),
        "cause": 0.4 * sum(distant[4:8]) + draw_noise(),
    }
    samples = cohort.phenotypes.assign(
        ldl=cohort.phenotypes.ldl + 0.4 * proteins.CETP + 0.4 * metabolites["cause"]
    )
    table = pd.DataFrame(metabolites, proteins.index).reset_index()
    return register_cohort(
        replace(cohort, proteins=proteins, phenotypes=samples), files={"metabolites": table}
    )


def test_downstream_metabolite_nominates_its_protein(registered):
    card = registered.get_card("follower", "ldl")
    assert (card["nominated"], card["next_step"]["protein"]) == (["PCSK9"], "PCSK9")
    assert (card["verdict"], card["rule"]) == ("insufficient", "possible_bystander")


@pytest.mark.parametrize("name", ["correlate", "no variant", "same variant"])
def test_correlation_or_shared_variant_alone_nominates_nothing(registered, name):
    card = registered.get_card(name, "ldl")
    assert card["nominated"] == []
    assert any("No protein is nominated" in line["text"] for line in card["summary"])


def test_loci_acting_through_one_protein_count_as_one(registered):
    card = registered.get_card("many loci, one protein", "ldl")
    assert len(card["instrument"]["signals"]) >= 4
    assert (card["rule"], card["nominated"]) == ("possible_bystander", ["CETP"])


def test_independent_loci_support_a_driver(registered):
    card = registered.get_card("cause", "ldl")
    assert (card["verdict"], card["direction"], card["nominated"]) == ("driver", "inhibit", [])
