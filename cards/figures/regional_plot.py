"""Stacked regional association plots, with an optional gene track."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from cards.figures.layout import BLUE, INK, ORANGE, PALE, RED, SKY, Page, shrink_to_fit, truncate_text
from evidence.results.two_sample import GeneSpan

CAPTION = (
    "Regional association plots. With a shared causal variant, both peaks coincide and decay with LD (r²) "
    "to the lead variant (star). A flat lower panel may only mean that the outcome is underpowered."
)
LD_BANDS = (("r² < 0.2", "o", PALE), ("0.2+", "v", SKY), ("0.5+", "s", ORANGE), ("0.8+", "^", RED))
LD_EDGES = (0.2, 0.5, 0.8)
MIN_Y_LIMIT = 5
"""In -log10 p. An axis scaled to noise would make it look like a peak."""
MAX_GENE_ROWS = 5
GENE_ROW_HEIGHT = 0.22
GENE_CHARACTER_WIDTH = 0.022
"""As a fraction of the panel's width."""


def draw_regional_panels(
    page: Page,
    traits: Sequence[tuple[str, list[float]]],
    *,
    chromosome: str,
    position: list[int],
    r2: Sequence[float | None],
    lead_index: int | None,
    genes: Sequence[GeneSpan] = (),
) -> None:
    """Add a panel for each trait's label and -log10 p. An `r2` of None is drawn as unknown LD."""
    megabases = np.array(position) / 1e6
    padding = 0.04 * np.ptp(megabases) or 0.01
    limits = (megabases.min() - padding, megabases.max() + padding)
    gene_rows = _stack_genes(genes, *limits)
    panels = []
    for index, (label, values) in enumerate(traits):
        page.add_heading(label)
        is_last = index == len(traits) - 1 and not gene_rows
        panels.append(page.add_panel(1.3, below=0.72 if is_last else 0.06))
        draw_points(panels[-1], megabases, np.array(values), r2, lead_index)
        ceiling = max(*values, MIN_Y_LIMIT)
        panels[-1].set(ylim=(-0.05 * ceiling, 1.12 * ceiling), ylabel="\N{MINUS SIGN}log₁₀ p")
    if gene_rows:
        panels.append(page.add_panel(GENE_ROW_HEIGHT * len(gene_rows), below=0.72))
        _draw_genes(panels[-1], gene_rows, *limits)
    for axes in panels:
        axes.set_xlim(*limits)
        axes.locator_params(axis="x", nbins=4)
        axes.tick_params(labelbottom=axes is panels[-1])
        if lead_index is not None:
            axes.axvline(megabases[lead_index], color=PALE, linewidth=0.8, zorder=0)
    shrink_to_fit(panels[-1].set_xlabel(f"Chromosome {truncate_text(chromosome, 30)} (Mb)"), 3.1)
    add_ld_legend(page, panels[0])


def draw_points(
    axes: Axes, x: np.ndarray, y: np.ndarray, r2: Sequence[float | None], lead_index: int | None
) -> None:
    """Plot variants, with marker and colour by their r² with the lead."""
    values = np.array(r2, dtype=float)
    is_lead, is_unknown = np.arange(len(x)) == lead_index, np.isnan(values)
    if (is_shown := is_unknown & ~is_lead).any():
        axes.plot(x[is_shown], y[is_shown], ".", color="#8a929b", ms=4, label="LD unknown")
    bands = np.digitize(values, LD_EDGES)
    for band, (label, marker, colour) in enumerate(() if is_unknown.all() else LD_BANDS):
        is_shown = (bands == band) & ~is_lead & ~is_unknown
        axes.plot(x[is_shown], y[is_shown], marker, mfc=colour, mec=INK, mew=0.4, ms=5, label=label)
    axes.plot(x[is_lead], y[is_lead], "*", mfc=BLUE, mec=INK, mew=0.5, ms=12, label="lead")


def add_ld_legend(page: Page, axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    page.figure.legend(
        handles, labels, loc="lower center", ncols=6, handlelength=1, fontsize=8, borderaxespad=0.8
    )


def _stack_genes(genes: Sequence[GeneSpan], low: float, high: float) -> list[list[GeneSpan]]:
    """Assign genes to rows in which neither they nor their labels overlap.

    Those that fit no row are omitted.
    """
    rows: list[list[GeneSpan]] = []
    row_ends: list[float] = []
    for gene in sorted(genes, key=lambda gene: gene.start):
        start, end = max(gene.start / 1e6, low), min(gene.end / 1e6, high)
        half_width = max(end - start, (len(gene.symbol) + 1) * GENE_CHARACTER_WIDTH * (high - low)) / 2
        centre = (start + end) / 2
        row = next((row for row, row_end in enumerate(row_ends) if row_end < centre - half_width), len(rows))
        if start > end or row >= MAX_GENE_ROWS:
            continue
        if row == len(rows):
            rows.append([])
            row_ends.append(0)
        rows[row].append(gene)
        row_ends[row] = centre + half_width
    return rows


def _draw_genes(axes: Axes, rows: list[list[GeneSpan]], low: float, high: float) -> None:
    for index, row in enumerate(rows):
        for gene in row:
            start, end = max(gene.start / 1e6, low), min(gene.end / 1e6, high)
            axes.plot([start, end], [index + 0.25] * 2, color=BLUE, linewidth=2.5, solid_capstyle="butt")
            label = truncate_text(gene.symbol, 12)
            axes.text(
                (start + end) / 2, index + 0.12, label, ha="center", va="bottom", size=7, style="italic"
            )
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
