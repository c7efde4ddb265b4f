from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from evidence.genomics.associations import ExclusionLog, create_associations
from evidence.genomics.harmonisation import AlleleMismatchError, BuildMismatchError, harmonise_associations
from evidence.genomics.liftover import read_chain
from evidence.genomics.regions import Region

PAIRS = np.array([list(pair) for pair in ("AG", "CT", "AC", "GT")])


def simulate_study(count=200, **fields):
    rng = np.random.default_rng(0)
    effect, other = PAIRS[rng.integers(4, size=count)].T
    defaults = {
        "rsid": np.arange(1, count + 1),
        "chromosome": "1",
        "position": np.arange(1, count + 1) * 100,
        "effect_allele": effect,
        "other_allele": other,
        "beta": rng.normal(size=count),
        "se": 0.1,
        "frequency": rng.uniform(0.02, 0.98, count),
    }
    return create_associations(count, **(defaults | fields))


def harmonise(reference, other, **options):
    return harmonise_associations(reference, other, ExclusionLog(), **options)


@pytest.mark.parametrize("mislabelled_count", [40, 200])
def test_mislabelled_alleles_are_refused(mislabelled_count):
    study, is_wrong = simulate_study(), np.arange(200) < mislabelled_count
    mislabelled = replace(
        study,
        effect_allele=np.where(is_wrong, study.other_allele, study.effect_allele),
        other_allele=np.where(is_wrong, study.effect_allele, study.other_allele),
    )
    with pytest.raises(AlleleMismatchError, match="effect_allele"):
        harmonise(study, mislabelled)


@pytest.mark.parametrize("count", [5, 30, 500])
def test_another_ancestry_is_not_a_mismatch(count):
    """Balding-Nichols frequencies at an Fst of 0.15, as between continents."""
    rng, concentration = np.random.default_rng(count), 0.85 / 0.15
    for _ in range(40):
        ancestral = rng.uniform(0.05, 0.95, count)
        first, second = rng.beta(ancestral * concentration, (1 - ancestral) * concentration, (2, count))
        result = harmonise(simulate_study(count, frequency=first), simulate_study(count, frequency=second))
        assert len(result.other) == count


def test_one_discordant_frequency_is_not_a_mismatch():
    study = simulate_study(4, frequency=[0.1, 0.2, 0.3, 0.07])
    result = harmonise(study, simulate_study(4, frequency=[0.1, 0.2, 0.3, 0.93]))
    assert result.frequency_concordance.reversed_count == 1 and len(result.other) == 4


@pytest.mark.parametrize(("count", "is_sign_known"), [(5, False), (50, True)])
def test_many_variants_on_one_strand_resolve_a_palindrome(count, is_sign_known):
    study = simulate_study(count)
    study.effect_allele[0], study.other_allele[0], study.frequency[0] = "A", "T", 0.5
    assert harmonise(study, study, keep_ambiguous=True).is_sign_known[0] == is_sign_known
    assert len(harmonise(study, study).other) == count - (not is_sign_known)


@pytest.mark.parametrize(
    ("reference_alleles", "frequencies", "is_matched"),
    [
        (("A", "AT"), (0.3, 0.7), False),
        (("A", "A"), (np.nan, np.nan), True),
        (("", ""), (0.3, 0.7), True),
        (("", ""), (0.3, 0.02), False),
        (("", ""), (np.nan, np.nan), False),
    ],
)
def test_indels_at_one_position(reference_alleles, frequencies, is_matched):
    first, second = (
        simulate_study(
            1, rsid=0, effect_allele=effect, other_allele=other, reference_allele=ref, frequency=frequency
        )
        for (effect, other), ref, frequency in zip(
            [("AT", "A"), ("A", "AT")], reference_alleles, frequencies, strict=True
        )
    )
    assert harmonise(first, second).other.beta.tolist() == ([-second.beta[0]] if is_matched else [])


def test_rsids_at_different_positions_disable_matching_by_position():
    first = simulate_study(4, rsid=[1, 2, 3, 0], effect_allele="A", other_allele="G", frequency=0.3)
    second = replace(first, position=first.position + 100, rsid=np.array([1, 2, 0, 0]))
    assert harmonise(first, second).matched_by.tolist() == ["rsid", "rsid"]


@pytest.fixture
def chain(tmp_path):
    """Chromosome 1 moves 100 bases, and the first 1,000 bases of chromosome 2 are inverted."""
    (tmp_path / "lift.chain").write_text(
        "chain 1 chr1 249250621 + 0 30000 chr1 248956422 + 100 30150 1\n25000 0 50\n5000\n\n"
        "chain 1 chr2 5000 + 0 1000 chr2 5000 - 4000 5000 2\n1000\n"
    )
    return read_chain(tmp_path / "lift.chain")


@pytest.mark.parametrize("builds", [("GRCh37", "GRCh38"), (None, None), (None, "GRCh38")])
def test_different_builds_match_only_through_a_chain(builds, chain):
    old = simulate_study(rsid=0, build=builds[0])
    new = replace(old, position=old.position + 100, build=builds[1])
    for first, second in (old, new), (new, old):
        with pytest.raises(BuildMismatchError, match="chain file"):
            harmonise(first, second)
        assert harmonise(first, second, chain=chain).other.beta == approx(old.beta)


def test_liftover_follows_gaps_and_inversions(chain):
    variants = simulate_study(
        4,
        chromosome=["1", "1", "2", "2"],
        position=[25001, 40000, 1, 2],
        effect_allele=["A", "A", "A", "AT"],
        other_allele="G",
    )
    lifted = chain.lift_associations(variants)
    assert lifted.position.tolist() == [25151, 0, 1000, 0] and lifted.build == "GRCh38"
    assert (lifted.effect_allele[2], lifted.other_allele[2]) == ("T", "C")
    assert chain.inverse.lift_region(Region("1", 201, 301)) == Region("1", 101, 201)
