import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from evidence.cohort.protocols import Gene
from evidence.errors import InputError
from evidence.index import build
from evidence.index.ingest import cis_windows, variant_filter
from evidence.index.model import NO_LEAD
from evidence.index.store import CohortIndex
from tests.support.memory_dataset import SPACING, MemoryDataset, fit_least_squares, simulate_dosages

SAMPLE_COUNT, LD_BLOCK_SIZE = 4000, 20
HOTSPOT = 310


@pytest.fixture(scope="module")
def dataset():
    rng = np.random.default_rng(5)
    g = simulate_dosages(rng, SAMPLE_COUNT, 20, LD_BLOCK_SIZE)
    age, centre = rng.uniform(40, 70, SAMPLE_COUNT), rng.integers(3, size=SAMPLE_COUNT)

    def simulate_assay(level):
        value = 10 + 3 * (level + 0.02 * age + 0.3 * centre + rng.normal(size=SAMPLE_COUNT))
        return np.where(rng.random(SAMPLE_COUNT) < 0.1, np.nan, np.float32(value)).astype(float)

    upstream = g[205] + rng.normal(0, 1.5, SAMPLE_COUNT)
    proteins = {
        "PROT_1": simulate_assay(0.8 * g[23] - 0.45 * g[36] + 0.3 * g[130]),
        "null": simulate_assay(0),
        "flat": np.ones(SAMPLE_COUNT),
        "upstream": simulate_assay(3 * upstream),
        "downstream": simulate_assay(0.35 * upstream + 0.2 * g[250]),
        "passenger": simulate_assay(0.5 * g[HOTSPOT] + 0.3 * g[70]),
        **{f"crowd{index}": simulate_assay(0.4 * g[HOTSPOT]) for index in range(4)},
        **{f"own{index}": simulate_assay(0.4 * g[HOTSPOT] + 0.6 * g[160 + index]) for index in range(8)},
        **{f"cluster{index}": simulate_assay(0.5 * g[350]) for index in range(12)},
    }
    transcripts = {
        "TRANS_1": simulate_assay(0.4 * g[23]),
        "NULL": simulate_assay(0),
        "TRANS_99": simulate_assay(0),
    }
    metabolites = {"MET_0": simulate_assay(0.5 * g[130] + 0.3 * g[23])}
    g[rng.random(g.shape) < 0.01] = np.nan
    return MemoryDataset(g, proteins, {"age": age}, centre, metabolites, transcripts)


def build_and_open(dataset, directory, outcomes=None) -> CohortIndex:
    build.build_index(dataset, directory, outcomes=outcomes)
    return CohortIndex.from_directory(directory)


@pytest.fixture(scope="module")
def cohort_index(dataset, tmp_path_factory):
    return build_and_open(dataset, tmp_path_factory.mktemp("index"))


def get_lead(cohort_index: CohortIndex, name):
    return cohort_index.proteins.loci.lead.variant[cohort_index.proteins.names.index(name)]


def residualise_values(cohort_index: CohortIndex, values):
    is_observed, design = ~np.isnan(values), cohort_index.design.matrix
    return values - design @ np.linalg.lstsq(design[is_observed], values[is_observed])[0]


def test_genotypes_and_proteins_round_trip(dataset, cohort_index: CohortIndex):
    proteins, calls = cohort_index.proteins, dataset.dosage[7]

    np.testing.assert_array_equal(cohort_index.read_calls(7), calls)
    np.testing.assert_allclose(
        cohort_index.read_dosages([7])[0], np.nan_to_num(calls, nan=np.nanmean(calls)), rtol=1e-6
    )
    restored = proteins.mean[0] + proteins.sd[0] * proteins.values[0]
    np.testing.assert_allclose(restored, dataset.proteins["PROT_1"], rtol=1e-6)
    assert proteins.skipped == {"flat": "constant"}
    assert list(cohort_index.design.names) == ["intercept", "age", "centre_1", "centre_2"]
    np.testing.assert_array_equal(cohort_index.ld_block, np.arange(400) // LD_BLOCK_SIZE)


def test_a_region_is_the_leads_ld_block_with_exact_effects(dataset, cohort_index: CohortIndex):
    regional = cohort_index.proteins.loci.regional.select_molecule(0)

    assert list(regional.variant) == list(range(20, 40))
    for variant, beta, se in zip(regional.variant, regional.beta, regional.se, strict=True):
        fit = fit_least_squares(
            cohort_index.proteins.values[0], cohort_index.design.matrix, dataset.dosage[variant]
        )
        assert (beta, se) == pytest.approx((fit[0][0], fit[1][0]), rel=1e-4)


def test_signals_carry_their_joint_effects(dataset, cohort_index: CohortIndex):
    loci, y = cohort_index.proteins.loci, cohort_index.proteins.values[0]
    cis, trans = loci.cis.select_molecule(0), loci.trans.select_molecule(0)

    assert (list(cis.variant), list(trans.variant)) == ([23, 36], [130])
    beta, se, *_ = fit_least_squares(y, cohort_index.design.matrix, *dataset.dosage[[23, 36]])
    np.testing.assert_allclose([cis.beta, cis.se], [beta, se], rtol=1e-4)
    beta, se, *_ = fit_least_squares(y, cohort_index.design.matrix, *dataset.dosage[[23, 36, 130]])
    np.testing.assert_allclose([trans.beta, trans.se], [beta[2:], se[2:]], rtol=1e-4)


def test_a_stronger_trans_signal_is_not_taken_for_the_cis_locus(cohort_index: CohortIndex):
    assert get_lead(cohort_index, "passenger") == 70
    assert get_lead(cohort_index, "downstream") == 250
    assert get_lead(cohort_index, "upstream") == 205
    assert {get_lead(cohort_index, f"cluster{index}") for index in range(12)} == {350}
    assert get_lead(cohort_index, "crowd3") == get_lead(cohort_index, "null") == NO_LEAD
    assert list(
        cohort_index.proteins.loci.trans.select_molecule(cohort_index.proteins.names.index("crowd3")).variant
    ) == [HOTSPOT]


def test_a_metabolites_lead_is_its_strongest_variant(cohort_index: CohortIndex):
    loci = cohort_index.get_molecules("metabolite").loci

    assert (list(loci.lead.variant), list(loci.trans.variant)) == ([130], [23])


def test_transcripts_are_summarised_by_protein(dataset, cohort_index: CohortIndex):
    transcripts, values = cohort_index.transcripts, dataset.transcripts["TRANS_1"]
    beta, se, n, _ = fit_least_squares(
        values / np.nanstd(values, ddof=1), cohort_index.design.matrix, dataset.dosage[23]
    )
    pair = np.array(
        [
            residualise_values(cohort_index, values),
            residualise_values(cohort_index, dataset.proteins["PROT_1"]),
        ]
    )
    pair = pair[:, ~np.isnan(pair).any(axis=0)]

    assert list(transcripts.name[:3]) == ["TRANS_1", "NULL", ""]
    assert (transcripts.beta[0], transcripts.se[0]) == pytest.approx((beta[0], se[0]), rel=1e-4)
    assert (transcripts.n[0], transcripts.n_both[0]) == (n, pair.shape[1])
    assert transcripts.correlation[0] == pytest.approx(np.corrcoef(pair)[0, 1], abs=1e-3)
    assert np.isnan(transcripts.beta[1:]).all()


def test_a_build_repeats_byte_for_byte(dataset, cohort_index: CohortIndex, tmp_path):
    def read_files(directory):
        return {
            path.relative_to(directory): path.read_bytes() for path in directory.rglob("*") if path.is_file()
        }

    assert read_files(build_and_open(dataset, tmp_path).directory) == read_files(cohort_index.directory)


def test_the_order_of_variants_in_the_file_does_not_matter(dataset, cohort_index: CohortIndex, tmp_path):
    order = np.random.default_rng(0).permutation(400)
    shuffled = build_and_open(
        replace(dataset, dosage=dataset.dosage[order], pos=SPACING * (order + 1)), tmp_path
    )

    assert list(order[shuffled.proteins.loci.regional.variant]) == list(
        cohort_index.proteins.loci.regional.variant
    )


@pytest.fixture
def annotated(dataset, monkeypatch):
    monkeypatch.setattr(cis_windows, "CIS_BASES", 5 * SPACING)
    genes = {
        "PROT_1": Gene(("P1",), "chr1", 131 * SPACING, 132 * SPACING),
        "null": Gene((), "1", 390 * SPACING, 390 * SPACING),
        "crowd0": Gene((), "X", 1, 2),
    }
    return replace(dataset, annotation=genes)


def test_gene_positions_decide_the_locus(annotated, tmp_path):
    cohort_index = build_and_open(annotated, tmp_path)
    loci = cohort_index.proteins.loci

    assert list(loci.regional.select_molecule(0).variant) == list(range(125, 137))
    assert (get_lead(cohort_index, "PROT_1"), list(loci.trans.select_molecule(0).variant)) == (130, [23])
    assert get_lead(cohort_index, "null") == NO_LEAD
    assert (get_lead(cohort_index, "crowd0"), get_lead(cohort_index, "upstream")) == (NO_LEAD, 205)
    assert list(loci.lead.from_positions[:3]) == [True, True, False]
    assert cohort_index.genes == annotated.annotation
    assert "Proteins with no variant in their cis window: crowd0." in cohort_index.notes


def test_a_large_file_keeps_windows_a_thinned_set_and_the_outcomes_variants(annotated, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MAX_VARIANTS", 50)
    monkeypatch.setattr(variant_filter, "THINNED_VARIANTS", 40)
    risk = 0.1 + 0.1 * np.nan_to_num(annotated.dosage[285])
    outcome = (np.random.default_rng(0).random(SAMPLE_COUNT) < risk).astype(float)
    outcome[::7] = np.nan

    cohort_index = build_and_open(annotated, tmp_path, outcome[None])

    labels = cohort_index.variants.label
    assert {f"v{row}" for row in [*range(125, 137), 285]} <= set(labels) and 50 < len(labels) < 90
    assert labels[get_lead(cohort_index, "PROT_1")] == "v130"
    assert {"v130", "v285"} <= set(labels[cohort_index.scanned]) and not cohort_index.scanned.all()
    assert get_lead(cohort_index, "upstream") == NO_LEAD


def test_too_many_variants_without_positions_are_rejected_with_the_remedy(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(build, "MAX_VARIANTS", 50)

    with pytest.raises(InputError, match=r"about 400 variants.*Add an annotation"):
        build_and_open(dataset, tmp_path)


def test_positions_that_match_no_variant_are_rejected(dataset, tmp_path):
    with pytest.raises(InputError, match="genome build"):
        build_and_open(replace(dataset, annotation={"null": Gene((), "NC_01", 5, 9)}), tmp_path)


def test_too_little_disk_is_rejected_before_anything_is_written(dataset, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)

    with pytest.raises(InputError, match=r"needs about .* GB of disk.*TARGETCARD_HOME"):
        build_and_open(dataset, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_cohort_with_no_signal_is_indexed(dataset, tmp_path):
    cohort_index = build_and_open(
        MemoryDataset(dataset.dosage[:3], {"null": dataset.proteins["null"]}), tmp_path
    )

    assert (len(cohort_index.proteins.hits), get_lead(cohort_index, "null")) == (0, NO_LEAD)
    assert cohort_index.get_molecules("metabolite") is None and cohort_index.transcripts is None


def test_an_index_of_another_version_is_rejected(tmp_path):
    (tmp_path / "manifest.json").write_text(json.dumps({"method_version": build.METHOD_VERSION + 1}))

    with pytest.raises(InputError, match="another version"):
        CohortIndex.from_directory(tmp_path)
