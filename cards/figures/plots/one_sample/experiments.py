"""Experiment results, with one panel per measurement because their units differ."""

from cards.classifiers.experiment_scores import SURVIVAL_MEASUREMENT
from cards.figures.interval_plot import Interval, draw_intervals, format_number
from cards.figures.layout import GREY, format_subtitle, new_page, truncate_text
from cards.figures.model import Figure, make_source
from cards.formatting import capitalise_first
from cards.run_results import RunResults
from evidence.results import Z_95, Experiment

CAPTION = (
    "The effect of lowering the protein. Filled squares are knockdowns, followed for five years. "
    "Open circles are cell perturbations, which cannot detect a delayed effect. Bars are 95% CIs where "
    "the lab reports noise. The direction of harm is estimated from this cohort."
)
MAX_PANEL_COUNT = 8
MAX_ALT_TEXT_LENGTH = 900
"""Slack's limit is 1,000 characters."""


def draw_figure(results: RunResults) -> Figure:
    experiments = results.completed_experiments
    measurements = list(dict.fromkeys(name for experiment in experiments for name in experiment.delta))
    with new_page("Experiment results", format_subtitle(results)) as page:
        page.add_paragraph("■ knockdown (KD)    ○ cell perturbation", color=GREY)
        for measurement in measurements[:MAX_PANEL_COUNT]:
            page.y += 0.04
            rows = [
                _make_row(experiment, measurement)
                for experiment in experiments
                if measurement in experiment.delta
            ]
            draw_intervals(
                page,
                [capitalise_first(_format_name(measurement)), *rows],
                _format_axis_label(results, measurement),
            )
        if len(measurements) > MAX_PANEL_COUNT:
            page.add_paragraph(
                f"{len(measurements) - MAX_PANEL_COUNT} more measurements are in the ledger.", color=GREY
            )
        png = page.to_png()
    alt_text = truncate_text(" ".join(map(_describe_experiment, experiments)), MAX_ALT_TEXT_LENGTH)
    sources = (make_source(results, "experiments", "bought"), make_source(results, "cohort", "worse_when"))
    return Figure(png, CAPTION, alt_text, sources)


def _make_row(experiment: Experiment, measurement: str) -> Interval:
    knockdown = experiment.kind == "knockdown"
    label = f"{truncate_text(experiment.protein, 14)} {'KD' if knockdown else 'cell'}"
    return Interval(label, experiment.delta[measurement], Z_95 * experiment.se.get(measurement, 0), knockdown)


def _format_name(measurement: str) -> str:
    return "five-year survival" if measurement == SURVIVAL_MEASUREMENT else measurement.replace("_", " ")


def _format_axis_label(results: RunResults, measurement: str) -> str:
    correlation = -1 if measurement == SURVIVAL_MEASUREMENT else results.cohort.worse_when.get(measurement, 0)
    if not correlation:
        return "Change when lowered"
    return f"Change when lowered; {'right' if correlation > 0 else 'left'} is worse"


def _describe_experiment(experiment: Experiment) -> str:
    changes = ", ".join(
        f"{_format_name(measurement)} {format_number(change)}"
        for measurement, change in experiment.delta.items()
    )
    return f"{capitalise_first(_format_name(experiment.kind))} of {experiment.protein}: {changes}."
