"""Lists and draws a run's figures. matplotlib is imported only for drawing."""

from importlib import import_module

from cards.designs.base import FigureInfo
from cards.designs.registry import load_design
from cards.figures.model import Figure
from ledger.errors import LedgerError
from ledger.models import RunRecord


def available(record: RunRecord) -> list[FigureInfo]:
    """Return the figures that `record` has data for, in reading order."""
    design, results = load_design(record)
    return [info for info, get_data in design.figures.items() if get_data(results)]


def draw(record: RunRecord, key: str) -> Figure:
    """Draw the figure `key`. The output is deterministic, and the call is thread-safe."""
    keys = [info.key for info in available(record)]
    if key not in keys:
        raise LedgerError(f"Run {record.run.id} has no figure {key!r}. It has: {', '.join(keys) or 'none'}.")
    load_matplotlib()
    design, results = load_design(record)
    return import_module(f"{design.plot_package}.{key}").draw_figure(results)


def load_matplotlib() -> None:
    """Import matplotlib. A server calls this at startup to cut the first figure's latency.

    matplotlib has circular imports, so all threads must import it through the same module.
    """
    import_module("cards.figures.layout")
