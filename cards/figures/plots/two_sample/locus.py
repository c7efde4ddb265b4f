"""The two traits across the locus: by position or, without positions, one against the other."""

import numpy as np

from cards.figures import regional_plot
from cards.figures.layout import new_page, shrink_to_fit, truncate_text
from cards.figures.model import Figure, make_source
from cards.formatting import capitalise_first
from cards.run_results import TwoSampleResults
from evidence.results.two_sample import RegionalPlotData

UNLOCATED_CAPTION = (
    "Each variant's association with the two traits; the files give no positions. With a shared causal "
    "variant, the points rise together towards the lead variant (star)."
)


def draw_figure(results: TwoSampleResults) -> Figure:
    data, studies = results.regional_plot, results.evidence.studies
    assert data is not None
    traits = [
        (capitalise_first(studies.exposure.label), data.exposure),
        (capitalise_first(studies.outcome.label), data.outcome),
    ]
    lead_index = data.variant.index(data.lead) if data.lead in data.variant else None
    with new_page("Colocalisation", results.subtitle) as page:
        page.add_paragraph(f"Lead variant {truncate_text(data.lead, 40)}")
        if data.position:
            regional_plot.draw_regional_panels(
                page,
                traits,
                chromosome=", ".join(filter(None, [data.chromosome, data.build])),
                position=data.position,
                r2=data.r2,
                lead_index=lead_index,
                genes=data.genes,
            )
        else:
            page.y += 0.1
            axes = page.add_panel(2.4, below=0.72)
            regional_plot.draw_points(
                axes, np.array(data.exposure), np.array(data.outcome), data.r2, lead_index
            )
            shrink_to_fit(axes.set_xlabel(f"{truncate_text(traits[0][0], 40)}, \N{MINUS SIGN}log₁₀ p"), 3.1)
            axes.set_ylabel(f"{truncate_text(traits[1][0], 26)}, \N{MINUS SIGN}log₁₀ p")
            axes.set_ylim(top=1.1 * max(*data.outcome, regional_plot.MIN_Y_LIMIT))
            regional_plot.add_ld_legend(page, axes)
        png = page.to_png()
    peaks = "; ".join(
        f"{label}, peak at {data.variant[int(np.argmax(values))]} (-log10 p {max(values):.1f})"
        for label, values in traits
    )
    caption = regional_plot.CAPTION if data.position else UNLOCATED_CAPTION
    source = make_source(results, "regional_plot", *RegionalPlotData.model_fields)
    return Figure(
        png, caption, f"Plots of {len(data.variant)} variants around {data.lead}: {peaks}.", (source,)
    )
