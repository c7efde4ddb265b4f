import numpy as np
import pandas as pd
import pytest
from scipy import stats

from evidence.errors import InputError
from evidence.index.pqtl import prefilter
from evidence.index.pqtl_scan import ScanSummary, run_pqtl_scan
from tests.support import reference
from tests.support.memory_dataset import MemoryDataset, fit_least_squares, simulate_dosages

CASES = reference.load_cases("scan")


def run_scan(dataset, tmp_path, p=1.0) -> tuple[pd.DataFrame, ScanSummary]:
    summary = run_pqtl_scan(dataset, tmp_path / "pairs.parquet", tmp_path / "scratch", p)
    return pd.read_parquet(tmp_path / "pairs.parquet").set_index(["protein", "variant"]).sort_index(), summary


def make_reference_dataset(name):
    """Without the people who lack a covariate, as in the reference, though their calls set its means."""
    inputs = CASES[name]["inputs"]
    covariates = pd.DataFrame(inputs["covariates"], dtype=float)
    complete = covariates.notna().all(axis=1).to_numpy()
    proteins = {
        key: np.where(complete, np.array(values, float), np.nan) for key, values in inputs["proteins"].items()
    }
    return MemoryDataset(np.array(inputs["alt_counts"], float), proteins, dict(covariates.fillna(0).items()))


def load_reference_table(name, result):
    """Only the pairs that plink2 can test: `lm` also fits a variant whose only variation is imputed."""
    testable = pd.notna(reference.get_output(CASES[name], "plink2_glm")["b"])
    table = pd.DataFrame(reference.get_output(CASES[name], result))[testable].copy()
    table["variant"] = [f"v{int(label[1:]) - 1}" for label in table["variant"]]
    return table.set_index(["protein", "variant"]).sort_index()


@pytest.mark.parametrize(
    ("name", "result"), [("sim_missing_both", "lm_mean_imputed"), ("sim_missing_proteins", "plink2_glm")]
)
def test_estimates_match_the_reference_and_unusable_proteins_are_named(name, result, tmp_path):
    dataset, expected = make_reference_dataset(name), load_reference_table(name, result)
    sample_count = dataset.dosage.shape[1]
    dataset.proteins |= {"flat": np.full(sample_count, 0.1), "absent": np.full(sample_count, np.nan)}

    actual, summary = run_scan(dataset, tmp_path)

    assert list(actual.index) == list(expected.index)
    assert list(actual["n"]) == list(expected["n"])
    np.testing.assert_allclose(actual["beta"] / actual["se"], expected["b"] / expected["se"], 5e-5, 1e-5)
    np.testing.assert_allclose(actual["se"], expected["se"], rtol=5e-5)
    neg_log10_p = -np.log10(actual["p"].clip(lower=1e-300))
    np.testing.assert_allclose(neg_log10_p, expected["neg_log10_p"].clip(upper=300), rtol=5e-5, atol=1e-5)
    assert "Skipped proteins (constant): flat." in summary.notes
    assert "Skipped proteins (all values are missing): absent." in summary.notes


def test_a_redundant_covariate_is_named_and_changes_nothing(tmp_path):
    dataset = make_reference_dataset("sim_missing_proteins")
    before, _ = run_scan(dataset, tmp_path)
    dataset.covariate_columns["male"] = 1 - dataset.covariate_columns["sex"]

    after, summary = run_scan(dataset, tmp_path)

    pd.testing.assert_frame_equal(before, after, rtol=1e-6)
    assert "Dropped covariates that the others determine: male." in summary.notes


def test_a_variant_that_is_a_covariate_is_untestable(tmp_path):
    dataset = make_reference_dataset("sim_missing_proteins")
    dataset.covariate_columns["genotype"] = dataset.dosage[0]

    actual, summary = run_scan(dataset, tmp_path)

    variants = set(actual.index.get_level_values("variant"))
    assert "v0" not in variants and "v1" in variants
    assert any(note.startswith("Untestable") and "v0," in note for note in summary.notes)


def make_edge_case_dataset(rng, sample_count=1500):
    """Rare, ancestry-bound and imputed variants, against proteins that go missing in every way."""
    centre = rng.integers(4, size=sample_count)
    dosage = simulate_dosages(rng, sample_count, 6, 8)
    dosage[:8] = rng.binomial(2, np.geomspace(0.001, 0.03, 8)[:, None], (8, sample_count))
    dosage[8:12] = rng.binomial(2, np.where(centre == 0, 0.02, 0.5), (4, sample_count))
    dosage[12:16] = np.rint(np.clip(dosage[12:16] + rng.normal(0, 0.2, (4, sample_count)), 0, 2) * 127) / 127
    effects = rng.normal(0, 0.25, (32, 48)) * (rng.random((32, 48)) < 0.15)
    levels = effects @ (dosage / (dosage.std(axis=1, keepdims=True) + 0.2)) + rng.normal(
        size=(32, sample_count)
    )
    levels += 0.5 * centre
    missing = [
        lambda level: np.zeros(sample_count, bool),
        lambda level: rng.random(sample_count) < 0.1,
        lambda level: rng.random(sample_count) < 0.5,
        lambda level: rng.random(sample_count) < 0.9,
        lambda level: centre == 1,
        lambda level: centre != 0,
        lambda level: level < np.quantile(level, 0.4),
        lambda level: dosage[20] == 2,
    ]
    proteins = {}
    for row, level in enumerate(levels):
        level[row] += 40 * (row % 5 == 0)
        proteins[f"p{row}"] = np.float32(np.where(missing[row % 8](level), np.nan, 500 + 30 * level))
    dosage[rng.random(dosage.shape) < 0.02] = np.nan
    return MemoryDataset(dosage, proteins, {"age": rng.uniform(40, 70, sample_count)}, centre)


@pytest.mark.parametrize("seed", range(3))
def test_the_prefilter_loses_no_pair_at_any_threshold(seed, tmp_path):
    dataset = make_edge_case_dataset(np.random.default_rng(seed))
    all_pairs, _ = run_scan(dataset, tmp_path)

    for p in (1e-8, 1e-5, 1e-3, 0.05, 0.6):
        expected = all_pairs[all_pairs["p"] <= p]
        assert len(expected) > 20
        assert list(run_scan(dataset, tmp_path, p)[0].index) == list(expected.index)


def test_each_estimate_is_the_complete_case_fit_on_the_proteins_own_scale(tmp_path):
    dataset = make_edge_case_dataset(np.random.default_rng(7))
    actual, summary = run_scan(dataset, tmp_path)

    for (protein, variant), row in actual.iloc[::5].iterrows():
        y, dosage = dataset.proteins[protein].astype(float), dataset.dosage[int(variant[1:])]
        (beta,), (se,), n, df = fit_least_squares(y, summary.design.matrix, dosage)
        assert row["beta"] == pytest.approx(beta, rel=5e-5, abs=5e-5 * se)
        assert row["se"] == pytest.approx(se, rel=5e-5)
        assert row["p"] == pytest.approx(2 * stats.t.sf(abs(beta / se), df), rel=5e-3)
        assert row["n"] == n


def test_an_extreme_outlier_does_not_round_a_protein_away(tmp_path):
    rng = np.random.default_rng(1)
    dosage = simulate_dosages(rng, 60_000, 2, 1)
    protein = 0.25 * dosage[0] + rng.normal(size=60_000)
    protein[np.argmax(dosage[0] == 1)] = 900

    actual, _ = run_scan(MemoryDataset(dosage, {"spiked": protein}), tmp_path, 1e-8)

    assert list(actual.index) == [("spiked", "v0")]


def test_block_sizes_do_not_change_the_result(tmp_path, monkeypatch):
    dataset = make_edge_case_dataset(np.random.default_rng(3))
    expected, _ = run_scan(dataset, tmp_path, 0.01)
    for name, size in {
        "PANEL_MOLECULES": 7,
        "BATCH_VARIANTS": 20,
        "TILE_VARIANTS": 9,
        "TILE_SAMPLES": 400,
    }.items():
        monkeypatch.setattr(prefilter, name, size)

    pd.testing.assert_frame_equal(run_scan(dataset, tmp_path, 0.01)[0], expected, rtol=1e-4)


def test_no_pairs_is_an_empty_table_and_nothing_else_is_left(tmp_path):
    dataset = make_reference_dataset("sim_missing_proteins")
    del dataset.proteins["prot4"]

    actual, summary = run_scan(dataset, tmp_path, 1e-200)

    assert summary.pair_count == len(actual) == 0
    assert list(actual.columns) == ["beta", "se", "p", "n"]
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["pairs.parquet", "scratch"]


def test_a_failed_scan_preserves_the_previous_output(tmp_path):
    dataset = make_reference_dataset("sim_missing_proteins")
    before, _ = run_scan(dataset, tmp_path)
    dataset.proteins = {"flat": np.ones(dataset.dosage.shape[1])}

    with pytest.raises(InputError, match="No protein can be used"):
        run_scan(dataset, tmp_path)

    assert len(pd.read_parquet(tmp_path / "pairs.parquet")) == len(before)
