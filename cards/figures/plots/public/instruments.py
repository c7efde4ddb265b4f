"""The effect of each credible set's lead variant on the exposure, grouped by study."""

from cards.figures.interval_plot import Interval, draw_intervals
from cards.figures.layout import new_page
from cards.figures.model import Figure, make_source
from cards.public_results import PublicResults
from cards.sections.public.phrases import format_source
from evidence.results.common import Z_95

MAX_ROWS = 24
CAPTION = (
    "Each credible set's effect on the exposure, with its 95% CI. Filled squares are the sets that our MR "
    "used. A variant should have one sign in every study."
)


def draw_figure(results: PublicResults) -> Figure:
    loci = results.exposure_loci
    assert loci is not None
    used_ids = {signal.credible_set_id for signal in results.instrument_signals}
    intervals: list[tuple[str, Interval]] = []
    for each in loci.credible_sets:
        variants = sorted(each.variants, key=lambda variant: not variant.is_lead)
        if variant := next((v for v in variants if v.rescaled_beta and v.rescaled_se), None):
            name = each.lead_rsids[0] if variant.is_lead and each.lead_rsids else variant.id
            label = f"{name} {variant.alternate_allele}" if name != variant.id else name
            half_width = Z_95 * (variant.rescaled_se or 0)
            intervals.append(
                (each.study_id, Interval(label, variant.rescaled_beta or 0, half_width, each.id in used_ids))
            )
    shown = sorted(intervals, key=lambda pair: not pair[1].is_filled)[:MAX_ROWS]
    rows: list[Interval | str] = []
    for study_id in dict.fromkeys(study_id for study_id, _ in shown):
        rows += [study_id, *(interval for other_id, interval in shown if other_id == study_id)]
    count = f"{len(shown):,} of {loci.total_count:,} credible sets"
    with new_page("Instruments by study", results.subtitle) as page:
        page.add_paragraph(f"Retrieved: {format_source(loci.provenance)}, {count}")
        page.y += 0.06
        draw_intervals(page, rows, f"SD of {results.question.molecule} per allele")
        png = page.to_png()
    alt_text = f"Effects on {results.question.molecule} of {count}; our MR used {len(used_ids):,}."
    return Figure(png, CAPTION, alt_text, (make_source(results, "exposure_loci", "credible_sets"),))
