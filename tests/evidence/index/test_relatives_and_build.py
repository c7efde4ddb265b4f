"""Estimated relatives, regional genotypes and gene positions on another build."""

import copy

import numpy as np
import pytest

from evidence.cohort.protocols import Gene
from evidence.errors import InputError
from evidence.index.build import build_index
from evidence.index.store import CohortIndex
from tests.support.memory_dataset import MemoryDataset, simulate_dosages

SAMPLE_COUNT = 1000


class SelectableDataset(MemoryDataset):
    def select_samples(self, sample_ids):
        subset, is_kept = copy.copy(self), np.isin(self.sample_ids, sample_ids)
        subset.dosage = self.dosage[:, is_kept]
        subset.proteins = {name: values[is_kept] for name, values in self.proteins.items()}
        return subset


@pytest.mark.parametrize(
    ("pair_count", "variant_count", "kept_count"), [(100, 2500, 900), (0, 2500, 1000), (100, 420, 1000)]
)
def test_one_of_each_sibling_pair_is_left_out_if_the_variants_can_tell(
    tmp_path, pair_count, variant_count, kept_count
):
    rng = np.random.default_rng(1)
    frequency = rng.uniform(0.2, 0.8, (variant_count, 1)) + rng.normal(0, 0.08, (variant_count, 2))
    alleles = rng.random((2, variant_count, SAMPLE_COUNT)) < frequency[:, np.arange(SAMPLE_COUNT) % 2]
    first, second = alleles[..., :pair_count], alleles[..., pair_count : 2 * pair_count]
    np.copyto(second, first, where=rng.random(first.shape) < 0.5)
    row_index = np.arange(variant_count) if variant_count > 1000 else np.arange(variant_count) // 4
    dataset = SelectableDataset(alleles.sum(axis=0)[row_index], {"protein": np.arange(SAMPLE_COUNT)})

    build_index(dataset, tmp_path, min_kinship=0.0884)

    index = CohortIndex.from_directory(tmp_path)
    assert index.proteins.n[0] == kept_count
    kept = np.rint(index.proteins.mean[0] + index.proteins.sd[0] * index.proteins.values[0])
    assert (
        not np.isin(kept[kept < pair_count] + pair_count, kept).any()
        or "too few independent" in index.notes[0]
    )


def test_a_pqtl_outside_its_window_flags_the_protein_and_several_reject_the_annotation(tmp_path):
    rng = np.random.default_rng(3)
    dosage = simulate_dosages(rng, SAMPLE_COUNT, 40, 1)
    proteins = {f"P{row}": dosage[row] + rng.normal(size=SAMPLE_COUNT) for row in range(0, 40, 10)}
    positions = 2_000_000 * np.arange(1, 41)

    def build_shifted(shifts, directory):
        starts = (positions[::10] + shifts).tolist()
        genes = {name: Gene((), "1", start, start) for name, start in zip(proteins, starts, strict=True)}
        build_index(MemoryDataset(dosage, proteins, annotation=genes, pos=positions), directory)
        return CohortIndex.from_directory(directory)

    lead = build_shifted([0, 2_000_000, 90_000_000, 0], tmp_path / "few").proteins.loci.lead
    assert lead.is_window_invalid.tolist() == [False, True, True, False]
    with pytest.raises(InputError, match="different genome builds"):
        build_shifted([0, *[2_000_000] * 3], tmp_path / "most")
