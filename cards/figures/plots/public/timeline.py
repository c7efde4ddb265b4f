"""When the genetic evidence was published, against when trials started or a drug was approved."""

import math

from matplotlib.ticker import MaxNLocator

from cards.figures.layout import BLUE, GREY, INK, MARGIN, PALE, RED, new_page, truncate_text
from cards.figures.model import Figure, make_source
from cards.public_results import PublicResults
from cards.sections.public.timeline import GENETICS_LABEL, EventKind, list_timeline_rows

MAX_ROWS = 12
ROW_HEIGHT = 0.24
STYLES: dict[EventKind, tuple[str, str, str, str]] = {
    "published": ("GWAS published", "D", BLUE, BLUE),
    "started": ("Trial started", "o", GREY, "white"),
    "stopped": ("Started, later stopped", "X", RED, RED),
    "approved": ("Approved", "*", INK, INK),
}
"""The label, marker, edge colour and fill colour of each kind of event."""
CAPTION = (
    "Retrieved from Open Targets: GWAS that assign a disease locus to the gene, and trials and approvals for "
    "this disease. The dotted line is the earliest such GWAS retrieved. Stop dates are not available."
)


def draw_figure(results: PublicResults) -> Figure:
    all_rows = list_timeline_rows(results)
    rows = dict(list(all_rows.items())[:MAX_ROWS])
    years = [event.year for events in rows.values() for event in events]
    with new_page("Genetics and trials", results.subtitle) as page:
        top = page.y
        axes = page.add_panel(ROW_HEIGHT * len(rows), left=1.25, below=0.72)
        for index, label in enumerate(rows):
            page.add_text(MARGIN, top + ROW_HEIGHT * (index + 0.68), truncate_text(label, 20), max_width=1.1)
            axes.axhline(index, color=PALE, linewidth=0.6)
        for kind, (label, marker, colour, fill) in STYLES.items():
            points = [(e.year, y) for y, events in enumerate(rows.values()) for e in events if e.kind == kind]
            if points:
                size = 9 if kind == "approved" else 5.5
                axes.plot(*zip(*points, strict=True), marker, color=colour, mfc=fill, ms=size, label=label)
        if GENETICS_LABEL in rows:
            axes.axvline(rows[GENETICS_LABEL][0].year, color=BLUE, linewidth=0.8, linestyle=":")
        limits = (math.floor(min(years)) - 1, math.ceil(max(years)) + 1)
        axes.set(xlim=limits, ylim=(len(rows) - 0.5, -0.5), yticks=[])
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.spines["left"].set_visible(False)
        legend_y = -0.3 / (ROW_HEIGHT * len(rows))
        axes.legend(loc="upper right", bbox_to_anchor=(1, legend_y), ncols=2, fontsize=8)
        if len(all_rows) > MAX_ROWS:
            page.add_paragraph(f"Not drawn: {len(all_rows) - MAX_ROWS:,} less advanced drugs.")
        png = page.to_png()
    alt_text = "; ".join(
        f"{label}, from {math.floor(min(event.year for event in events))}" for label, events in rows.items()
    )
    fields = {"pair_evidence": "gwas", "drugs": "drugs"}
    sources = tuple(
        make_source(results, tool, name) for tool, name in fields.items() if getattr(results, tool)
    )
    return Figure(png, CAPTION, f"Timeline. {alt_text}.", sources)
