"""Name resolution: alternative spellings resolve; typos and ambiguous names return suggestions."""

from dataclasses import replace

import pandas as pd
import pytest

from bot.errors import UserError
from bot.service.name_resolver import AmbiguousNameError, get_name_index
from tests.support.cohort import GENES, make_cohort

EXTRA_GENES = pd.DataFrame(
    [
        ("IL6", "P05231", "IFNB2"),
        ("IL16", "Q14005", "LCF"),
        ("NTproBNP", "", "BNP"),
        ("NPPB", "P16860", "BNP"),
        ("GH1", "P01241", "somatotropin"),
        ("GGH", "Q92820", "GH1"),
    ],
    columns=["symbol", "uniprot", "synonyms"],
)


@pytest.fixture(scope="module")
def names(register_cohort):
    cohort = make_cohort(sample_count=300, background_count=5)
    extra_assays = {
        name: cohort.proteins.LEP.sample(frac=1, random_state=seed).array
        for seed, name in enumerate(EXTRA_GENES.symbol)
    }
    proteins = cohort.proteins.assign(**extra_assays | {"GH1": 1.0})
    registered = register_cohort(
        replace(cohort, proteins=proteins), files={"annotation": pd.concat([GENES, EXTRA_GENES])}
    )
    return get_name_index(registered.context.open_analysis(registered.world).index)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("IL6", "IL6"),
        ("IL-6", "IL6"),
        ("il 6", "IL6"),
        ("IL\N{NON-BREAKING HYPHEN}6", "IL6"),
        ("IL-6R", "IL6R"),
        ("il-16", "IL16"),
        ("NT-proBNP", "NTproBNP"),
        ("p05231", "IL6"),
        ("CD126", "IL6R"),
    ],
)
def test_spelling_or_synonym_resolves_and_is_reported(names, text, name):
    molecule = names.resolve_name(text)
    assert molecule.name == name
    assert molecule.substitution is None if text == name else name in molecule.substitution


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("BNP", {"NPPB", "NTproBNP"}),
        ("apoa", {"APOA1", "LPA"}),
        ("PSCK9", {"PCSK9"}),
        ("IL6RA", {"IL6R"}),
        ("IL6S", {"IL6", "IL6R"}),
    ],
)
def test_ambiguous_name_or_typo_returns_suggestions(names, text, expected):
    with pytest.raises(AmbiguousNameError) as raised:
        names.resolve_name(text)
    assert set(raised.value.suggestions) == expected


@pytest.mark.parametrize("text", ["IL7", "PCSK7", "TP53", ""])
def test_different_number_gets_no_suggestion(names, text):
    with pytest.raises(UserError, match="There is no molecule") as raised:
        names.resolve_name(text)
    assert not isinstance(raised.value, AmbiguousNameError)


@pytest.mark.parametrize("text", ["GH1", "P01241"])
def test_skipped_protein_takes_precedence_over_a_synonym(names, text):
    with pytest.raises(UserError, match="GH1 was skipped"):
        names.resolve_name(text)
