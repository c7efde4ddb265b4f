"""Formats the measurements of an experiment, for cards and receipts."""

from evidence.results import Experiment


def format_measurements(experiment: Experiment) -> str:
    """Format each change with its standard error, such as `cavity radius -0.52 (SE 0.16)`."""
    return ", ".join(
        f"{name.replace('_', ' ')} {change:+z.3g}"
        + (f" (SE {experiment.se[name]:.2g})" if name in experiment.se else "")
        for name, change in experiment.delta.items()
    )
