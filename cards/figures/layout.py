"""The shared style and a phone-width page, filled from the top. Lengths are in inches.

Panels are positioned explicitly, because a layout engine draws the figure twice.
"""

import io
import textwrap
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator
from PIL import Image

from cards.run_results import RunResults

WIDTH = 4.0
"""On a 360-pixel screen, 9-point text is then 11 pixels high."""
DPI = 180
MARGIN = 0.1
LINE_HEIGHT = 0.17
MAX_TITLE_LENGTH = 38
MAX_NOTE_LENGTH = 58
INK, GREY, PALE = "#1b1f24", "#5c6570", "#c9ced4"
BLUE, SKY, ORANGE, RED = "#005a9c", "#56b4e9", "#e69f00", "#b83c00"
"""Distinct to colour-blind readers. Shape, fill or dash always repeats what a colour says."""
STYLE = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "legend.columnspacing": 1.0,
    "legend.borderaxespad": 0.0,
    "legend.borderpad": 0.0,
}
_STYLE_LOCK = threading.Lock()
"""matplotlib's rcParams are global. Drawing holds the GIL, so this lock costs no throughput."""


class Page:
    """`y` is the offset of the next element from the top. `to_png` sets the page height."""

    def __init__(self) -> None:
        self.figure = Figure(dpi=DPI)
        self.canvas = FigureCanvasAgg(self.figure)
        self.y = MARGIN
        self._panels: list[tuple[Axes, tuple[float, float, float, float]]] = []
        self._texts: list[tuple[Text, float, float]] = []

    def add_text(
        self, x: float, y: float, text: str, *, max_width: float = WIDTH - 2 * MARGIN, **style: Any
    ) -> None:
        """Add `text` with its baseline `y` inches from the top."""
        artist = self.figure.text(0, 0, text, **style)
        shrink_to_fit(artist, max_width)
        self._texts.append((artist, x, y))

    def add_paragraph(
        self, text: str, *, characters: int = MAX_NOTE_LENGTH, line_height: float = LINE_HEIGHT, **style: Any
    ) -> None:
        for part in textwrap.wrap(text, characters, max_lines=4, placeholder="…"):
            self.y += line_height
            self.add_text(MARGIN, self.y - line_height / 4, part, **style)

    def add_heading(self, text: str) -> None:
        self.y += 0.08
        self.add_paragraph(text, characters=48, weight="bold")
        self.y += 0.06

    def add_panel(
        self, height: float, *, left: float = 0.72, right: float = 0.18, below: float = 0.45
    ) -> Axes:
        """Append axes, with `below` inches reserved for their ticks and label."""
        axes = self.figure.add_axes((0, 0, 1, 1))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        self._panels.append((axes, (left, self.y, WIDTH - left - right, height)))
        self.y += height + below
        return axes

    def to_png(self) -> bytes:
        total = self.y + MARGIN
        self.figure.set_size_inches(WIDTH, total)
        for axes, (left, top, width, height) in self._panels:
            axes.set_position((left / WIDTH, 1 - (top + height) / total, width / WIDTH, height / total))
        for artist, x, y in self._texts:
            artist.set_position((x / WIDTH, 1 - y / total))
        self.canvas.draw()
        image = Image.fromarray(np.asarray(self.canvas.buffer_rgba()))
        file = io.BytesIO()
        image.convert("RGB").save(file, format="png", compress_level=3)
        return file.getvalue()


@contextmanager
def new_page(title: str, subtitle: str) -> Iterator[Page]:
    """Yield a page in STYLE, ignoring the user's matplotlibrc. Call `to_png` inside the block."""
    with _STYLE_LOCK, matplotlib.style.context(["default", STYLE]):
        page = Page()
        page.add_paragraph(title, characters=MAX_TITLE_LENGTH, line_height=0.21, size=11, weight="bold")
        page.add_paragraph(subtitle, color=GREY)
        page.y += 0.06
        yield page


def shrink_to_fit(text: Text, max_width: float) -> None:
    """Scale `text` down to `max_width` inches. A character limit is not enough for upper-case names."""
    width = text.get_window_extent().width / DPI
    if width > max_width:
        text.set_fontsize(float(text.get_fontsize()) * max_width / width)


def format_subtitle(results: RunResults) -> str:
    """Name the exposure and the cohort, since figures are often shared without their card."""
    return f"{results.question.molecule} · {results.cohort_label}"


def get_outcome_label(results: RunResults, outcome: str) -> str:
    info = results.cohort.outcomes.get(outcome)
    return info.label if info else outcome


def truncate_text(text: str, characters: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= characters else text[: characters - 1] + "…"
