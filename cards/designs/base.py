"""The interface that each kind of card implements."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cards.model import Classification, EstimateStatus, Line, NextStep, SectionKey
from cards.run_results import RecordedResults
from evidence.results import Estimate, compute_neg_log10_p


@dataclass(frozen=True)
class FirstScreen:
    """`observational` is the classification before any experiment, if one has changed it."""

    title: str
    headline: str
    summary: Iterable[Line]
    next_step: NextStep
    status: EstimateStatus
    classification: Classification
    observational: Classification | None = None


@dataclass(frozen=True)
class FigureInfo:
    """`key` names the module that draws the figure. `title` is a button label."""

    key: str
    title: str


@dataclass(frozen=True)
class Design[Results: RecordedResults]:
    """`figures` maps each figure, drawn by a module in `plot_package`, to a function that finds its data.

    `serialise` returns the design's keys of the card's JSON.
    """

    results_type: type[Results]
    build_first_screen: Callable[[Results], FirstScreen]
    sections: Mapping[SectionKey, tuple[str, Callable[[Results], Iterable[Line]]]]
    figures: Mapping[FigureInfo, Callable[[Results], object]]
    plot_package: str
    serialise: Callable[[Results], dict[str, Any]]


def serialise_estimate(estimate: Estimate) -> dict[str, Any]:
    derived = {"ci_low": estimate.ci_low, "ci_high": estimate.ci_high, "p": estimate.p}
    return estimate.model_dump() | derived | {"neg_log10_p": compute_neg_log10_p(estimate.z)}
