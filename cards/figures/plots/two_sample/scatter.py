"""Each instrument's effect on the outcome against its effect on the exposure."""

import numpy as np

from cards.figures.layout import BLUE, GREY, INK, ORANGE, PALE, RED, new_page, shrink_to_fit, truncate_text
from cards.figures.model import Figure, make_source
from cards.run_results import TwoSampleResults
from cards.sections.two_sample import phrases
from evidence.results.common import Z_95

CAPTION = (
    "Variant effects with 95% CIs, for the allele that raises the exposure. Each line's slope is an MR "
    "estimate. Points off the lines suggest pleiotropy."
)


def draw_figure(results: TwoSampleResults) -> Figure:
    studies, mr, instruments = results.evidence.studies, results.evidence.mr, results.evidence.instruments
    assert mr is not None and instruments is not None
    effects = [(v.exposure_beta, v.exposure_se, v.outcome_beta, v.outcome_se) for v in instruments.variants]
    bx, se_x, by, se_y = np.array(effects).T
    x, y = np.abs(bx), by * np.sign(bx)
    lines = [
        (phrases.METHOD_LABELS[mr.method], mr.primary, 0.0, BLUE, "-"),
        ("Weighted median", mr.weighted_median, 0.0, ORANGE, "--"),
        ("MR-Egger", mr.egger, mr.egger_intercept.beta if mr.egger_intercept else 0.0, RED, ":"),
    ]
    outcome_unit = (
        "log odds" if studies.outcome.scale == "log_odds" else phrases.format_outcome_unit(studies.outcome)
    )
    with new_page("Variant effects", results.subtitle) as page:
        axes = page.add_panel(2.4, below=0.75)
        axes.axhline(0, color=GREY, linewidth=0.6)
        axes.errorbar(x, y, Z_95 * se_y, Z_95 * se_x, "o", ms=3, color=INK, ecolor=PALE, elinewidth=0.7)
        ends = np.array([0, 1.05 * (x + Z_95 * se_x).max()])
        for label, estimate, intercept, colour, dash in lines:
            if estimate:
                axes.plot(ends, intercept + estimate.beta * ends, dash, color=colour, label=label, zorder=3)
        axes.set_xlim(*ends)
        shrink_to_fit(axes.set_xlabel(truncate_text(f"Effect on {studies.exposure.label}", 50)), 3.1)
        axes.set_ylabel(truncate_text(f"Effect on the outcome ({outcome_unit})", 40))
        axes.legend(loc="upper center", bbox_to_anchor=(0.4, -0.21), ncols=3, handlelength=1.5, fontsize=8)
        png = page.to_png()
    alt_text = (
        f"Scatter plot of {len(x)} variants. The slope is "
        f"{phrases.format_estimate(mr.primary, studies.outcome)}."
    )
    sources = (make_source(results, "instruments", "variants"), make_source(results, "mr", "primary"))
    return Figure(png, CAPTION, alt_text, sources)
