"""The molecule and the outcome by copies of the effect allele."""

import math

import numpy as np
from matplotlib.axes import Axes

from cards.figures.interval_plot import format_number
from cards.figures.layout import (
    BLUE,
    GREY,
    PALE,
    format_subtitle,
    get_outcome_label,
    new_page,
    shrink_to_fit,
    truncate_text,
)
from cards.figures.model import Figure, make_source
from cards.formatting import NEGATED_PREFIX, capitalise_first
from cards.run_results import RunResults
from evidence.results import MIN_CELL_COUNT, Z_95, GenotypeGroup

CAPTION = (
    "The exposure and the outcome by genotype. With a causal effect, both change with each copy of the "
    "allele. Points are covariate-adjusted, with 95% CIs; the two axes differ."
)
COPIES = (0, 1, 2)
MEAN_LABEL = "Mean (SD)"

Point = tuple[int, float, float]
"""The allele count, the value and its standard error."""


def draw_figure(results: RunResults) -> Figure:
    assert results.by_genotype is not None
    groups = results.by_genotype.groups
    molecule, outcome = results.question.molecule, get_outcome_label(results, results.cohort.primary)
    if outcome.startswith(NEGATED_PREFIX):
        outcome = outcome.removeprefix(NEGATED_PREFIX)
        groups = [group.model_copy(update={"outcome": -group.outcome}) for group in groups]
    points, axis_label, is_proportion = _get_outcome_points(results, groups)
    sizes = {group.copies: f"n {group.n:,}" for group in groups}
    sources = [
        make_source(results, "by_genotype", "groups", "suppressed"),
        make_source(results, "cohort", "outcomes"),
    ]
    allele = "the effect allele"
    if (instrument := results.instrument) and instrument.variant and instrument.effect_allele:
        allele = f"{truncate_text(instrument.effect_allele, 6)} at {truncate_text(instrument.variant, 24)}"
        sources.append(make_source(results, "instrument", "variant", "effect_allele"))
    with new_page("Outcome by genotype", format_subtitle(results)) as page:
        page.add_heading(molecule)
        upper = page.add_panel(1.15, left=0.75, below=0.08)
        _draw_panel(
            upper, [(group.copies, group.molecule, group.molecule_se) for group in groups], MEAN_LABEL
        )
        upper.set_xticks(COPIES, [""] * len(COPIES))
        page.add_heading(capitalise_first(outcome))
        lower = page.add_panel(1.15, left=0.75, below=0.6)
        _draw_panel(lower, points, axis_label, is_proportion=is_proportion)
        lower.set_xticks(COPIES, [f"{copies}\n{sizes.get(copies, 'not shown')}" for copies in COPIES])
        shrink_to_fit(lower.set_xlabel(f"Copies of {allele}"), 3.2)
        if results.by_genotype.suppressed:
            page.add_paragraph(
                f"A group of under {MIN_CELL_COUNT} is not shown; n is approximate.", color=GREY
            )
        png = page.to_png()
    format_outcome = "{:.1%}".format if is_proportion else format_number
    steps = "; ".join(
        f"{group.copies}: {molecule} {format_number(group.molecule)}, {outcome} {format_outcome(value)}"
        for group, (_, value, _) in zip(groups, points, strict=True)
    )
    summary = "Means in SD" + " and proportions" * is_proportion
    return Figure(png, CAPTION, f"{summary} by copies of {allele}. {steps}.", tuple(sources))


def _get_outcome_points(results: RunResults, groups: list[GenotypeGroup]) -> tuple[list[Point], str, bool]:
    """Return the outcome's points, their axis label, and whether they are proportions.

    A binary outcome with overall proportion p is recorded in units of its SD, sqrt(p (1 - p)), so the
    adjusted proportion is p plus the mean residual in those units.
    """
    info = results.cohort.outcomes[results.cohort.primary]
    if info.scale == "log_odds" and info.events:
        overall = info.events / info.n
        sd = math.sqrt(overall * (1 - overall))
        points = [
            (group.copies, min(max(overall + sd * group.outcome, 0), 1), sd * group.outcome_se)
            for group in groups
        ]
        return points, "Proportion", True
    label = "Excess events (SD)" if info.scale == "log_hazard" else MEAN_LABEL
    return [(group.copies, group.outcome, group.outcome_se) for group in groups], label, False


def _draw_panel(axes: Axes, points: list[Point], label: str, *, is_proportion: bool = False) -> None:
    copies, means, errors = zip(*points, strict=True)
    axes.errorbar(copies, means, [Z_95 * se for se in errors], fmt="s-", color=BLUE, ms=5, lw=1.2, capsize=3)
    if is_proportion:
        axes.yaxis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.3g}%")
    else:
        axes.axhline(0, color=PALE, linewidth=0.8)
    axes.set(xlim=(-0.4, 2.4), ylabel=label)
    axes.margins(y=0.12)
    if is_proportion:
        axes.set_ylim(np.clip(axes.get_ylim(), 0, 1).tolist())
