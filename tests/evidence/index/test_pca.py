import numpy as np
import pytest

from evidence.index.build import build_index
from evidence.index.store import CohortIndex
from tests.support.memory_dataset import MemoryDataset, simulate_dosages

SAMPLE_COUNT = 3000


def build_and_open(dosage, protein, directory) -> CohortIndex:
    build_index(MemoryDataset(dosage, {"protein": protein}), directory)
    return CohortIndex.from_directory(directory)


@pytest.mark.parametrize(("blocks", "size", "copying"), [(12, 25, 0.95), (40, 10, 0.6), (3, 150, 0.995)])
def test_ld_alone_gives_no_component(blocks, size, copying, tmp_path):
    rng = np.random.default_rng(blocks)
    dosage = simulate_dosages(rng, SAMPLE_COUNT, blocks, size, copying=copying)

    assert not build_and_open(dosage, rng.normal(size=SAMPLE_COUNT), tmp_path).design.is_ancestry.any()


def test_components_remove_stratification_and_preserve_the_instrument(tmp_path):
    rng = np.random.default_rng(2)
    group = rng.choice(3, SAMPLE_COUNT, p=[0.6, 0.25, 0.15])
    dosage = simulate_dosages(rng, SAMPLE_COUNT, 150, 5, group=group, drift=0.12)
    protein = 0.5 * dosage[42] + np.array([0, 1, -1])[group] + rng.normal(size=SAMPLE_COUNT)

    cohort_index = build_and_open(dosage, protein, tmp_path)

    proteins = cohort_index.proteins
    assert cohort_index.design.is_ancestry.sum() == 2
    assert set(proteins.hits.variant) <= set(range(40, 45))
    assert proteins.loci.lead.variant[0] == 42
    assert proteins.loci.lead.beta[0] * proteins.sd[0] == pytest.approx(0.5, abs=0.1)


def test_dense_variants_of_one_region_give_no_component(tmp_path):
    rng = np.random.default_rng(4)
    haplotypes = rng.random((600, 60)) < 0.4
    dosage = haplotypes[:, rng.integers(60, size=(2, 500))].sum(axis=1)
    dataset = MemoryDataset(dosage, {"protein": rng.normal(size=500)}, pos=100 * np.arange(1, 601))

    build_index(dataset, tmp_path)

    cohort_index = CohortIndex.from_directory(tmp_path)
    assert not cohort_index.design.is_ancestry.any()
    assert any("too few regions to estimate ancestry" in note for note in cohort_index.notes)
