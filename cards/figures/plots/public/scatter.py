"""Each instrument's effect on the outcome against its effect on the exposure."""

from cards.figures.model import Figure
from cards.figures.plots.two_sample import scatter
from cards.public_results import PublicResults


def draw_figure(results: PublicResults) -> Figure:
    assert results.pair is not None
    return scatter.draw_figure(results.pair)
