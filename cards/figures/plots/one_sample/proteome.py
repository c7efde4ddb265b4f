"""The observational z against the MR z of every instrumented protein."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from cards.figures.interval_plot import format_number
from cards.figures.layout import (
    GREY,
    INK,
    PALE,
    RED,
    format_subtitle,
    new_page,
    shrink_to_fit,
    truncate_text,
)
from cards.figures.model import Figure, make_source
from cards.run_results import RunResults

CAPTION = (
    "Each point is a protein with an instrument. Causal proteins lie towards the upper right or lower left, "
    "where the association and MR agree; points along the horizontal axis have no MR support. "
    "Position alone is not a verdict."
)
MAX_LABEL_COUNT = 16
LABEL_GAP = 0.062
"""The minimum distance between two labels, as a fraction of the panel's height."""

Point = tuple[float, float]


def draw_figure(results: RunResults) -> Figure:
    proteome = results.proteome
    assert proteome is not None
    points = list(zip(proteome.association_z, proteome.genetic_z, strict=True))
    name = results.question.molecule
    marked = {} if proteome.marked is None else {name: points[proteome.marked]}
    png, alt_text = _draw_scatter(format_subtitle(results), points, marked, [] if marked else [name])
    return Figure(
        png, CAPTION, alt_text, (make_source(results, "proteome", "association_z", "genetic_z", "marked"),)
    )


def draw_screen(screen_results: Sequence[RunResults], marked: Sequence[str]) -> Figure:
    """Plot a whole screen, labelling the first MAX_LABEL_COUNT proteins in `marked`."""
    points = {
        results.question.molecule: (results.weighing.association_z, results.weighing.genetic_z)
        for results in screen_results
        if results.weighing and results.weighing.genetic_z is not None
    }
    png, alt_text = _draw_scatter(
        screen_results[0].cohort_label,
        list(points.values()),
        {name: points[name] for name in marked if name in points},
        [name for name in marked if name not in points],
    )
    sources = (make_source(screen_results[0], "weighing", "association_z", "genetic_z"),)
    return Figure(png, CAPTION, alt_text, sources)


def _draw_scatter(
    subtitle: str, points: list[Point], marked: dict[str, Point], absent: list[str]
) -> tuple[bytes, str]:
    """Return the PNG and its alt text."""
    named = dict(list(marked.items())[:MAX_LABEL_COUNT])
    note = f"Not shown (no instrument): {truncate_text(', '.join(absent), 100)}." if absent else ""
    with new_page(f"{len(points):,} instrumented proteins", subtitle) as page:
        axes = page.add_panel(2.9, right=1.02 if named else 0.18)
        axes.axhline(0, color=PALE, linewidth=0.8)
        axes.axvline(0, color=PALE, linewidth=0.8)
        axes.plot([x for x, _ in points], [y for _, y in points], "o", color=GREY, ms=2.6, mew=0, alpha=0.55)
        selected = marked.values()
        axes.plot([x for x, _ in selected], [y for _, y in selected], "D", mfc=RED, mec=INK, mew=0.6, ms=6)
        axes.set(xlabel="Adjusted association (z)", ylabel="MR (z)")
        _label_points(axes, named)
        page.add_paragraph(note, color=GREY)
        png = page.to_png()
    descriptions = [
        f"{name} is at {format_number(x)} and {format_number(y)}." for name, (x, y) in named.items()
    ]
    opening = f"Scatter plot of association z against MR z for {len(points):,} proteins."
    return png, " ".join([opening, *descriptions, note]).strip()


def _label_points(axes: Axes, named: dict[str, Point]) -> None:
    """Put labels in the right margin, as near their points' heights as LABEL_GAP allows."""
    low, high = axes.get_ylim()
    names = sorted(named, key=lambda name: named[name][1])
    height = -LABEL_GAP
    for index, name in enumerate(names):
        ceiling = 1 - LABEL_GAP * (len(names) - 1 - index)
        height = min(max((named[name][1] - low) / (high - low), height + LABEL_GAP), ceiling)
        x, y = named[name]
        shrink_to_fit(
            axes.text(1.03, height, truncate_text(name, 14), transform=axes.transAxes, va="center"), 0.86
        )
        edge = axes.get_xlim()[1]
        ends = [x, edge], [y, low + height * (high - low)]
        axes.plot(*ends, color=INK, linewidth=0.5, zorder=1.9, scalex=False, scaley=False, clip_on=False)
