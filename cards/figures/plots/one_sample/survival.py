"""Survival by level of the molecule."""

from itertools import cycle

from cards.figures.layout import BLUE, GREY, RED, format_subtitle, new_page, truncate_text
from cards.figures.model import Figure, make_source
from cards.formatting import capitalise_first
from cards.run_results import RunResults

CAPTION = (
    "Kaplan-Meier survival by tertile of the covariate-adjusted level. This is an association: "
    "disease can affect the level too. The axis does not start at zero."
)
LINES = ((BLUE, "--", "v"), (GREY, ":", "o"), (RED, "-", "^"))


def draw_figure(results: RunResults) -> Figure:
    survival = results.survival_curves
    assert survival is not None
    with new_page(f"Survival by {results.question.kind} level", format_subtitle(results)) as page:
        page.y += 0.06
        axes = page.add_panel(2.2, left=0.78, below=0.5 + 0.19 * len(survival.curves))
        for curve, (colour, dash, marker) in zip(survival.curves, cycle(LINES)):
            label = f"{truncate_text(capitalise_first(curve.label), 30)} (n {curve.n:,})"
            axes.plot(survival.years, curve.alive, color=colour, ls=dash, marker=marker, ms=3.5, label=label)
        axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.5g}%")
        axes.set(xlabel="Years of follow-up", ylabel="Alive")
        axes.legend(loc="upper left", bbox_to_anchor=(0, -0.23), handlelength=3, labelspacing=0.35)
        png = page.to_png()
    ends = "; ".join(f"{curve.label} {curve.alive[-1]:.1%}" for curve in survival.curves)
    alt_text = f"Survival by level of {results.question.molecule}. At {survival.years[-1]:.1f} years: {ends}."
    return Figure(png, CAPTION, alt_text, (make_source(results, "survival_curves", "years", "curves"),))
