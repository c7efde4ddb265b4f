"""Every MR estimate, computed or retrieved, with a separate axis for each scale."""

from dataclasses import dataclass

from cards.figures.interval_plot import Interval, draw_intervals, format_number
from cards.figures.layout import new_page
from cards.figures.model import Figure, make_source
from cards.model import Source
from cards.public_results import PublicResults
from cards.run_results import TwoSampleResults
from cards.sections.public.phrases import format_source, list_distinct_estimates
from cards.sections.two_sample import phrases
from evidence.results.common import Z_95, Estimate

MAX_SIGNAL_ROWS = 6
MAX_PUBLISHED_PANELS = 6
CAPTION = (
    "MR estimates with 95% CIs. Each pair of studies has its own axis, because units differ: compare signs "
    "across panels, not sizes. Open circles are other cis signals, which are not pooled."
)


@dataclass(frozen=True)
class Panel:
    heading: str
    rows: list[Interval]
    axis_label: str
    source: Source
    is_ratio: bool = False


def draw_figure(results: PublicResults) -> Figure:
    panels = [_make_computed_panel(results, results.pair)] if results.pair and results.mr else []
    if (replication := results.replication) and replication.study and replication.estimate:
        panels.append(
            Panel(
                "Computed here, on OpenGWAS",
                [_make_interval(replication.study.id, replication.estimate)],
                f"{replication.study.unit or 'Units not stated'} per SD",
                make_source(results, "replication", "estimate"),
            )
        )
    published_panels = _list_published_panels(results)
    panels += published_panels[:MAX_PUBLISHED_PANELS]
    with new_page("MR estimates", results.subtitle) as page:
        for index, panel in enumerate(panels):
            if index == 0 or panel.heading != panels[index - 1].heading:
                page.add_heading(panel.heading)
            draw_intervals(page, list(panel.rows), panel.axis_label, ratio=panel.is_ratio)
            page.y += 0.08
        if (omitted_count := len(published_panels) - MAX_PUBLISHED_PANELS) > 0:
            page.add_paragraph(f"Not drawn: {omitted_count:,} pairs of studies with larger p-values.")
        png = page.to_png()
    alt_text = " ".join(
        f"{panel.heading}, {panel.rows[0].label}: {format_number(panel.rows[0].value, ratio=panel.is_ratio)}."
        for panel in panels
    )
    return Figure(png, CAPTION, f"Forest plot. {alt_text}", tuple(dict.fromkeys(p.source for p in panels)))


def _make_interval(label: str, estimate: Estimate, *, is_filled: bool = True) -> Interval:
    return Interval(label, estimate.beta, Z_95 * estimate.se, is_filled)


def _make_computed_panel(results: PublicResults, pair: TwoSampleResults) -> Panel:
    assert pair.mr is not None
    rows = [_make_interval(phrases.METHOD_LABELS[pair.mr.method], pair.mr.primary)]
    rows += [
        _make_interval(label, estimate)
        for name, label in phrases.ESTIMATOR_LABELS.items()
        if (estimate := getattr(pair.mr, name))
    ]
    rows += [
        _make_interval(signal.variant, signal.wald_ratio, is_filled=False)
        for signal in (results.signals.signals if results.signals else [])
        if signal.wald_ratio and not signal.is_instrument
    ][:MAX_SIGNAL_ROWS]
    return Panel(
        f"Computed here, on {pair.studies.outcome.file}",
        rows,
        phrases.format_axis_label(pair.studies),
        make_source(results, "mr", "primary"),
        pair.studies.outcome.scale == "log_odds",
    )


def _list_published_panels(results: PublicResults) -> list[Panel]:
    if results.published_mr is None:
        return []
    heading = f"Retrieved: {format_source(results.published_mr.provenance)}"
    source = make_source(results, "published_mr", "estimates")
    rows_by_pair: dict[str, list[Interval]] = {}
    for row in list_distinct_estimates(results):
        label = f"{row.exposure_study_id or row.exposure} on {row.outcome_study_id}, units not stated"
        name = ", ".join(filter(None, [row.method, row.cis_or_trans]))
        rows_by_pair.setdefault(label, []).append(Interval(name, row.beta or 0, Z_95 * (row.se or 0), True))
    return [Panel(heading, rows[:MAX_SIGNAL_ROWS], label, source) for label, rows in rows_by_pair.items()]
