"""Every MR estimate, and each instrument's Wald ratio."""

import math

from cards.figures.interval_plot import Interval, draw_intervals
from cards.figures.layout import new_page
from cards.figures.model import Figure, make_source
from cards.run_results import TwoSampleResults
from cards.sections.two_sample import phrases
from evidence.results.common import Z_95

MAX_VARIANT_ROWS = 12
CAPTION = (
    "MR estimates with 95% CIs. Estimators that agree, under different assumptions about pleiotropy, "
    "strengthen the result. Open circles are single variants."
)


def draw_figure(results: TwoSampleResults) -> Figure:
    studies, mr, instruments = results.evidence.studies, results.evidence.mr, results.evidence.instruments
    assert mr is not None and instruments is not None
    estimates = {phrases.METHOD_LABELS[mr.method]: mr.primary}
    estimates |= {
        label: getattr(mr, name) for name, label in phrases.ESTIMATOR_LABELS.items() if getattr(mr, name)
    }
    rows: list[Interval | str] = [
        Interval(label, estimate.beta, Z_95 * estimate.se, True) for label, estimate in estimates.items()
    ]
    if (count := len(instruments.variants)) > 1:
        rows.append(
            "Single variants"
            if count <= MAX_VARIANT_ROWS
            else f"Strongest {MAX_VARIANT_ROWS} of {count:,} variants"
        )
        for variant in instruments.variants[:MAX_VARIANT_ROWS]:
            ratio = variant.outcome_beta / variant.exposure_beta
            se = math.hypot(variant.outcome_se, ratio * variant.exposure_se) / abs(variant.exposure_beta)
            rows.append(Interval(variant.variant, ratio, Z_95 * se, False))
    with new_page("MR estimates", results.subtitle) as page:
        draw_intervals(
            page, rows, phrases.format_axis_label(studies), ratio=studies.outcome.scale == "log_odds"
        )
        png = page.to_png()
    alt_text = "; ".join(
        f"{label}: {phrases.format_estimate(e, studies.outcome)}" for label, e in estimates.items()
    )
    sources = (make_source(results, "mr", "primary"), make_source(results, "instruments", "variants"))
    return Figure(png, CAPTION, f"Forest plot. {alt_text}.", sources)
