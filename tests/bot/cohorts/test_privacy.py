"""No output contains a participant id, or a count or plotted group below ten."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from bot.service.campaign.runner import run_campaign
from cards.build import build_card
from cards.render.html import to_html
from cards.render.terminal import to_text
from evidence.errors import InputError
from evidence.one_sample.outcomes import Phenotypes
from evidence.results import MIN_CELL_COUNT
from replays.bundle import write_bundle
from tests.support.cohort import GENES, make_cohort

BASE = make_cohort(sample_count=1500, background_count=20)
ROW = np.arange(1500)
COUNT_KEYS = {"n", "people", "events", "deaths", "scans_failed"}
SMALL_COUNT = re.compile(
    r"(?<![\d.,])\b[1-9] (people|participants?|samples?|persons?|events?|deaths?|cases?|carriers?|rows?)"
    r"|\bn [1-9]\b(?![.,]\d)"
)
RARE, UNCOMMON = (BASE.variants.index[BASE.variants.chrom == chrom][0] for chrom in (7, 17))
"""In the windows of LEP and ACE."""


def make_small_cell_cohort(deaths):
    """Four people share a variant, three are homozygous for another, and two make up a centre."""
    calls = BASE.calls.copy()
    calls[RARE], calls[UNCOMMON] = 2 * (ROW < 4), (ROW < 100).astype(int) + (ROW < 3)
    proteins = BASE.proteins.assign(
        LEP=BASE.proteins.LEP + 30 * calls[RARE],
        ACE=BASE.proteins.ACE + 6 * calls[UNCOMMON],
        CETP=BASE.proteins.CETP.where(ROW < 6),
    )
    samples = BASE.phenotypes.assign(
        site=BASE.phenotypes.site.where(ROW > 1, "Skye"),
        bmi=BASE.phenotypes.bmi.fillna(27).where(ROW > 2),
        died=(ROW % 37 == 0) & (37 * deaths > ROW),
    )
    return replace(BASE, calls=calls, proteins=proteins, phenotypes=samples)


def iter_counts(value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from [inner] if key in COUNT_KEYS and isinstance(inner, int) else iter_counts(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from iter_counts(inner)


def assert_no_id(text):
    assert set(re.findall(r"(?<![\w.])\d{7}\b", text)).isdisjoint(BASE.ids)


@pytest.fixture(scope="module")
def registered(register_cohort):
    outcomes = [{"name": "cad", "kind": "binary"}, {"name": "died", "kind": "binary"}]
    return register_cohort(make_small_cell_cohort(deaths=7), outcomes=outcomes)


def test_outputs_contain_no_id_or_small_count(registered, tmp_path):
    for name in set(GENES.symbol) - {"CETP"}:
        record = registered.record_card(name)
        write_bundle(record, bundle := tmp_path / f"{name}.json")
        counts = [count for call in record.calls for count in iter_counts(json.loads(call.result or "null"))]

        assert min(counts) >= MIN_CELL_COUNT
        assert not SMALL_COUNT.search(to_text(build_card(record)))
        assert_no_id(bundle.read_text())


def test_html_contains_no_id(registered, tmp_path):
    result = run_campaign(registered.context, registered.world, budget=0, output_directory=tmp_path / "out")
    for page in (to_html(registered.record_card("ACE")), result.report_path.read_text()):
        assert_no_id(re.sub(r"data:image/[^\"]+", "", page))


def test_rare_variant_is_neither_an_instrument_nor_plotted(registered):
    results = registered.get_results("LEP")
    assert results.instrument.signals
    assert BASE.variants.id[RARE] not in [*results.instrument.signals, *results.locus.variant]


def test_small_genotype_group_cannot_be_derived_by_subtraction(registered):
    results = registered.get_results("ACE")
    groups = results.by_genotype.groups

    assert results.instrument.variant == BASE.variants.id[UNCOMMON]
    assert [group.copies for group in groups] == [0, 1]
    assert all(group.n % MIN_CELL_COUNT == 0 for group in groups)
    is_observed = BASE.proteins.ACE.notna().to_numpy()
    sizes = [is_observed[100:].sum(), is_observed[3:100].sum()]
    assert np.dot(sizes, [group.outcome for group in groups]) == pytest.approx(0, abs=1e-6)


def test_small_death_count_is_suppressed(registered):
    results = registered.get_results("PCSK9")
    assert (results.mortality, results.survival_curves, results.survival.deaths) == (None, None, None)
    with pytest.raises(InputError, match="at least 20") as raised:
        registered.get_card("PCSK9", "died")
    assert "7" not in str(raised.value)


def test_survival_curve_steps_meet_the_minimum_cell_count(register_cohort):
    curves = register_cohort(BASE).get_results("PCSK9").survival_curves.curves
    assert min(-np.diff(curve.alive).max() * curve.n for curve in curves) > MIN_CELL_COUNT - 0.1


@pytest.mark.parametrize(("failed", "shown"), [(0, 0), (3, None), (10, 10)])
def test_small_failed_scan_count_is_suppressed(failed, shown):
    phenotypes = Phenotypes([], np.empty(0))
    phenotypes.record_failed_scans(failed)
    assert phenotypes.failed_scan_count == shown
    assert phenotypes.notes == (["Failed scans set aside: fewer than 10."] if shown is None else [])
