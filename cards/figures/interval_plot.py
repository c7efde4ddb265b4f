"""Rows of estimates with their intervals on one axis, for the forest plot and experiment results."""

import math
from dataclasses import dataclass
from statistics import median

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from cards.figures.layout import BLUE, GREY, INK, MARGIN, WIDTH, Page, truncate_text

ROW_HEIGHT = 0.19
MAX_LABEL_LENGTH = 23
MAX_LOG_RATIO = 9.0
"""A larger log ratio indicates that the model did not converge."""


@dataclass(frozen=True)
class Interval:
    """`is_filled` selects a filled square; otherwise the marker is an open circle."""

    label: str
    value: float
    half_width: float
    is_filled: bool


def draw_intervals(page: Page, rows: list[Interval | str], axis_label: str, *, ratio: bool = False) -> None:
    """Add a panel. Strings in `rows` are headings. With `ratio`, values are log ratios."""
    top = page.y
    axes = page.add_panel(ROW_HEIGHT * len(rows), left=1.42, right=1.27, below=0.42)
    intervals = {index: row for index, row in enumerate(rows) if isinstance(row, Interval)}
    for index, row in enumerate(rows):
        baseline = top + ROW_HEIGHT * (index + 0.72)
        if isinstance(row, str):
            backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            page.add_text(MARGIN, baseline, truncate_text(row, 48), weight="bold", bbox=backing)
        else:
            page.add_text(MARGIN + 0.06, baseline, truncate_text(row.label, MAX_LABEL_LENGTH), max_width=1.22)
            page.add_text(
                WIDTH - MARGIN, baseline, _format_interval(row, ratio), max_width=1.1, ha="right", size=8
            )
    page.add_text(WIDTH - MARGIN, page.y - 0.06, truncate_text(axis_label, 58), ha="right", color=GREY)
    low, high = _compute_limits(list(intervals.values()))
    axes.set(xlim=(low, high), ylim=(len(rows) - 0.5, -0.5), yticks=[])
    axes.spines["left"].set_visible(False)
    axes.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    _draw_markers(axes, intervals, low, high)
    _set_ticks(axes, low, high, ratio=ratio)


def _format_interval(row: Interval, ratio: bool) -> str:
    value, low, high = (format_number(row.value + side * row.half_width, ratio=ratio) for side in (0, -1, 1))
    return f"{value} ({low}, {high})".replace("+", "") if row.half_width else value


def format_number(value: float, *, ratio: bool = False) -> str:
    """Format `value` in about six characters, never rounding a nonzero value to zero."""
    if ratio:
        return f"{_to_ratio(value):.2f}" if -4 < value < 4 else f"{_to_ratio(value):.0e}"
    size = abs(value)
    if size == 0:
        return "0"
    digits = ".0e" if not 0.0005 <= size < 10_000 else ".3f" if size < 0.1 else ".2f" if size < 100 else ".0f"
    return f"{value:+{digits}}".replace("-", "\N{MINUS SIGN}")


def _to_ratio(value: float) -> float:
    return math.exp(max(-MAX_LOG_RATIO, min(value, MAX_LOG_RATIO)))


def _compute_limits(rows: list[Interval]) -> tuple[float, float]:
    """Return limits that include zero and every estimate, truncating outlying intervals."""
    typical = median([row.half_width for row in rows if row.half_width] or [0])
    max_half_width = max(4 * typical, *(abs(row.value) for row in rows))
    low = min(0, *(row.value - min(row.half_width, max_half_width) for row in rows))
    high = max(0, *(row.value + min(row.half_width, max_half_width) for row in rows))
    padding = 0.07 * (high - low) or 1
    return low - padding, high + padding


def _draw_markers(axes: Axes, intervals: dict[int, Interval], low: float, high: float) -> None:
    for solid, colour, marker, fill in ((True, BLUE, "s", BLUE), (False, INK, "o", "white")):
        rows = {index: row for index, row in intervals.items() if row.is_filled == solid}
        starts = [row.value - row.half_width for row in rows.values()]
        ends = [row.value + row.half_width for row in rows.values()]
        axes.hlines(list(rows), starts, ends, color=colour, linewidth=1.3)
        axes.plot([row.value for row in rows.values()], list(rows), marker, color=colour, mfc=fill, ms=4.5)
    for edge, side, marker in ((low, -1, "<"), (high, 1, ">")):
        cut = [index for index, row in intervals.items() if side * (row.value - edge) + row.half_width > 0]
        axes.plot([edge] * len(cut), cut, marker, color=INK, ms=4, clip_on=False)


def _set_ticks(axes: Axes, low: float, high: float, *, ratio: bool) -> None:
    locator = MaxNLocator(4 if high - low > 0.2 else 3, steps=[1, 2, 5, 10])
    if not ratio:
        ticks = {tick: round(tick, 12) + 0.0 for tick in locator.tick_values(low, high)}
    elif high - low < 1:
        ticks = {
            math.log(tick): tick for tick in locator.tick_values(_to_ratio(low), _to_ratio(high)) if tick > 0
        }
    else:
        base, steps = (2, 4 * math.log(2)) if high - low < 4 else (10, 3 * math.log(10))
        powers = range(-3 * (step := math.ceil((high - low) / steps)), 4 * step, step)
        ticks = {power * math.log(base): float(base) ** power for power in powers if abs(power) < 100}
    shown = {index: value for index, value in ticks.items() if low <= index <= high}
    axes.set_xticks(list(shown), [f"{value:g}".replace("-", "\N{MINUS SIGN}") for value in shown.values()])
