"""Deletes the participant-level files that the Slack campaigns of 0.1.0 wrote under the home."""

from pathlib import Path


def remove_slack_phenotypes(home: Path) -> None:
    """Nothing reads these files, and their paths do not identify their worlds, so all are deleted."""
    for path in home.glob("studies/*/phenotype.csv"):
        path.unlink(missing_ok=True)
