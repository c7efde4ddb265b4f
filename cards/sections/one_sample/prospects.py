"""The sections on survival, experiments and tractability."""

from collections.abc import Iterator

from cards.formatting import capitalise_first, format_estimate
from cards.measurements import format_measurements
from cards.model import Line
from cards.run_results import RunResults
from cards.sections.citations import cite_line, describe_failure


def describe_survival(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "survival", "Survival check")
    yield from describe_failure(results, "mortality", "Mortality")
    if mortality := results.mortality:
        text = (
            f"Mortality: {format_estimate(mortality.observational, results.cohort)} per SD, "
            f"{mortality.deaths:,} deaths."
        )
        yield cite_line(results, text, "mortality.observational", "mortality.deaths")
        if mortality.genetic:
            yield cite_line(
                results,
                f"Mortality by MR: {format_estimate(mortality.genetic, results.cohort)}.",
                "mortality.genetic",
            )
    if results.survival and results.survival.adjusted:
        estimate = format_estimate(results.survival.adjusted, results.cohort)
        text = f"Fully adjusted mortality, which sets the alignment: {estimate}."
        yield cite_line(results, text, "survival.adjusted")
    elif results.survival:
        yield cite_line(
            results, "Deaths: not available, so survival could not be checked.", "survival.deaths"
        )


def describe_experiments(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "experiments", "Experiments")
    for experiment in results.completed_experiments:
        changes = format_measurements(experiment)
        kind = capitalise_first(experiment.kind.replace("_", " "))
        yield cite_line(
            results,
            f"{kind} of {experiment.protein}, {experiment.date[:10]}: {changes}.",
            "experiments.bought",
        )


def describe_tractability(results: RunResults) -> Iterator[Line]:
    yield from describe_failure(results, "targetability", "Tractability")
    if results.targetability:
        properties = ", ".join(
            f"{name.replace('_', ' ')} {value if isinstance(value, str) else format(value, '.2g')}"
            for name, value in results.targetability.properties.items()
        )
        yield cite_line(
            results,
            f"Tractability, not used in the verdict: {properties}.",
            "targetability.properties",
        )
    yield Line(text="Precedence and safety were not assessed.")
