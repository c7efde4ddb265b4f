"""One exposure's MR estimate on every outcome, with a panel for each scale."""

from collections import defaultdict

from cards.figures.interval_plot import Interval, draw_intervals
from cards.figures.layout import new_page
from cards.figures.model import Figure, make_source
from cards.ranking import rank_pairs
from cards.run_results import OutcomeScanResults
from cards.sections.two_sample import phrases
from evidence.results.common import Z_95

MAX_ROWS = 40
CAPTION = "MR estimates with 95% CIs, by outcome. A filled square marks a likely causal effect."


def draw_figure(results: OutcomeScanResults) -> Figure:
    ranked = [row for row in rank_pairs(results.outcome_scan.pairs) if row.evidence.mr]
    panels: dict[tuple[str, bool], list[Interval | str]] = defaultdict(list)
    for row in ranked[:MAX_ROWS]:
        studies, mr = row.evidence.studies, row.evidence.mr
        assert mr is not None
        is_causal = row.classification.verdict == "driver"
        interval = Interval(studies.outcome.label, mr.primary.beta, Z_95 * mr.primary.se, is_causal)
        panels[phrases.format_axis_label(studies), studies.outcome.scale == "log_odds"].append(interval)
    with new_page("Every outcome", results.subtitle) as page:
        if len(ranked) > MAX_ROWS:
            page.add_paragraph(f"The first {MAX_ROWS} of {len(ranked):,} outcomes")
        for (axis_label, is_ratio), rows in panels.items():
            page.y += 0.1
            draw_intervals(page, rows, axis_label, ratio=is_ratio)
        png = page.to_png()
    alt_text = (
        f"Forest plot of the effect of {results.question.molecule} on {min(len(ranked), MAX_ROWS)} outcomes."
    )
    return Figure(png, CAPTION, alt_text, (make_source(results, "outcome_scan", "pairs"),))
