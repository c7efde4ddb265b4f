"""The IVW estimate without each variant in turn."""

from cards.figures.interval_plot import Interval, draw_intervals
from cards.figures.layout import new_page
from cards.figures.model import Figure, make_source
from cards.run_results import TwoSampleResults
from cards.sections.two_sample import phrases
from evidence.results.common import Z_95

MAX_ROWS = 15
CAPTION = (
    "The IVW estimate without each variant in turn. A row far from the first shows "
    "a variant that it rests on."
)


def draw_figure(results: TwoSampleResults) -> Figure:
    studies, mr = results.evidence.studies, results.evidence.mr
    assert mr is not None
    by_influence = sorted(mr.leave_one_out.items(), key=lambda item: -abs(item[1].beta - mr.primary.beta))
    shown = sorted(by_influence[:MAX_ROWS], key=lambda item: item[1].beta)
    rows: list[Interval | str] = [
        Interval("All variants", mr.primary.beta, Z_95 * mr.primary.se, True),
        "Without"
        if len(by_influence) <= MAX_ROWS
        else f"Without ({MAX_ROWS} most influential of {len(by_influence):,})",
        *(Interval(variant, estimate.beta, Z_95 * estimate.se, False) for variant, estimate in shown),
    ]
    with new_page("Leave-one-out", results.subtitle) as page:
        draw_intervals(
            page, rows, phrases.format_axis_label(studies), ratio=studies.outcome.scale == "log_odds"
        )
        png = page.to_png()
    low, high = (phrases.format_effect(estimate, studies.outcome) for _, estimate in (shown[0], shown[-1]))
    alt_text = f"Leave-one-out estimates run from {low} to {high}."
    return Figure(png, CAPTION, alt_text, (make_source(results, "mr", "primary", "leave_one_out"),))
