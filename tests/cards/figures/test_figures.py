import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
from PIL import Image

from cards.figures.catalogue import available, draw
from cards.figures.layout import Page
from cards.figures.plots.one_sample.proteome import draw_screen
from cards.run_results import parse_run_results
from evidence.results import Estimate, OutcomeInfo
from ledger.errors import LedgerError
from tests.support.runs import (
    COLLINEAR_PROTEIN,
    RESULTS_BY_KIND,
    make_driver_results,
    make_estimate,
    make_experiment,
    make_record,
    override_results,
    set_experiments,
)

FULL = set_experiments(
    RESULTS_BY_KIND["unresolved"],
    make_experiment("cell_perturbation", COLLINEAR_PROTEIN, effect=0),
    make_experiment(),
)
KEYS = ["forest", "locus", "genotype", "survival", "experiments", "proteome"]


@pytest.fixture
def drawn_figures(monkeypatch):
    """The matplotlib figure of every page saved during the test."""
    figures, png = [], Page.to_png
    monkeypatch.setattr(Page, "to_png", lambda page: figures.append(page.figure) or png(page))
    return figures


def get_figure_keys(results):
    return [info.key for info in available(make_record(results))]


def has_blank_margins(figure):
    pixels = np.asarray(Image.open(io.BytesIO(figure.png)))
    return all((edge == 255).all() for edge in (pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]))


def test_only_figures_with_data_are_offered():
    assert get_figure_keys(FULL) == KEYS
    assert get_figure_keys("insufficient") == ["forest", "survival", "proteome"]
    with pytest.raises(LedgerError, match="It has: forest, survival, proteome"):
        draw(make_record("insufficient"), "locus")


def test_the_catalogue_and_html_need_no_matplotlib():
    code = "import sys, cards.figures.catalogue, cards.render.html; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("results", [FULL, "insufficient", "metabolite"], ids=["full", "bare", "metabolite"])
def test_every_figure_is_uncropped_described_and_traceable(results):
    record = make_record(results)
    run_results = parse_run_results(record)
    for info in available(record):
        figure = draw(record, info.key)
        assert has_blank_margins(figure), info.key
        assert figure.caption and figure.sources and run_results.question.molecule in figure.alt_text
        for source in figure.sources:
            assert record.calls[source.call - 1].tool == source.tool
            assert all(
                hasattr(getattr(run_results, source.tool), name.split(".")[0]) for name in source.fields
            )


def test_bytes_depend_on_neither_threads_nor_the_users_settings():
    record = make_record(FULL)
    expected = [draw(record, key).png for key in KEYS]
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}), ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda key: draw(record, key).png, KEYS)) == expected
        assert matplotlib.rcParams["font.size"] == 30


@pytest.mark.parametrize("key", KEYS)
def test_long_names_with_markup_stay_text_on_the_page(key):
    name = r"$\nosuch{WM$_" + "WMNO" * 15
    results = override_results(
        FULL, question={"molecule": name, "world": name}, locus={"lead": name, "chrom": name}
    )
    assert has_blank_margins(draw(make_record(override_results(results, instrument={"variant": name})), key))


def test_each_scale_has_its_own_axis(drawn_figures):
    outcomes = {
        "stroke": Estimate(beta=0.7, se=0.1, n=900, outcome="stroke", scale="log_odds"),
        "mass": Estimate(beta=14, se=2, n=900, outcome="mass", scale="unit"),
        "volume": Estimate(beta=-40, se=9, n=900, outcome="volume", scale="unit"),
    }
    draw(
        make_record(
            override_results(make_driver_results(), outcomes={"genetic": outcomes, "within_genotype": {}})
        ),
        "forest",
    )
    squares = [
        {x for line in axes.lines if line.get_marker() == "s" for x in line.get_xdata()}
        for axes in drawn_figures[0].axes
    ]
    assert sorted(squares, key=min) == [{-40}, {0.1}, {0.31}, {0.7}, {14}]


@pytest.mark.parametrize(("beta", "se"), [(0, 1e-9), (0.02, 0.01), (1.5, 0.6), (-4, 30), (900, 5000)])
def test_a_ratio_axis_is_labelled_correctly_at_any_size(drawn_figures, beta, se):
    mortality = {"genetic": make_estimate(beta, se, "death")}
    assert has_blank_margins(
        draw(make_record(override_results(make_driver_results(), mortality=mortality)), "forest")
    )
    axes = drawn_figures[0].axes[-1]
    ratios = [float(label.get_text()) for label in axes.get_xticklabels()]
    assert 1 in ratios and len(ratios) <= 6
    assert np.log(ratios) == pytest.approx(axes.get_xticks(), abs=1e-4)


def test_the_locus_names_the_outcomes_that_it_tests():
    figure = draw(make_record(override_results(make_driver_results(), weighing={"axis": "later"})), "locus")
    assert "after the first visit" in figure.alt_text and "MRI" not in figure.alt_text


def test_a_binary_outcome_is_plotted_as_a_proportion(drawn_figures):
    outcome = OutcomeInfo(label="stroke", scale="log_odds", n=10_000, events=2000)
    groups = [
        group.model_copy(update={"outcome": mean})
        for group, mean in zip(make_driver_results()["by_genotype"].groups, (-0.05, 0, 0.25), strict=True)
    ]
    results = override_results(
        make_driver_results(), cohort={"outcomes": {"severity": outcome}}, by_genotype={"groups": groups}
    )

    figure = draw(make_record(results), "genotype")

    assert list(drawn_figures[0].axes[1].lines[0].get_ydata()) == pytest.approx([0.18, 0.2, 0.3])
    assert "stroke 30.0%" in figure.alt_text and has_blank_margins(figure)


def test_a_null_knockdown_can_be_drawn():
    figure = draw(
        make_record(set_experiments(make_driver_results(), make_experiment(effect=0))), "experiments"
    )
    assert "cavity radius 0," in figure.alt_text


def test_a_screen_names_the_marked_proteins_without_overlap(drawn_figures):
    names = [f"PROT_{number:04}" for number in range(20)]
    kinds = [RESULTS_BY_KIND["insufficient"], *[make_driver_results()] * 19]
    screen_results = [
        parse_run_results(make_record(override_results(kind, question={"molecule": name})))
        for kind, name in zip(kinds, names, strict=True)
    ]
    figure = draw_screen(screen_results, names)
    assert "(no instrument): PROT_0000" in figure.alt_text and has_blank_margins(figure)
    boxes = [label.get_window_extent() for label in drawn_figures[0].axes[0].texts]
    assert len(boxes) == 16 and all(box.count_overlaps(boxes) == 1 for box in boxes)
