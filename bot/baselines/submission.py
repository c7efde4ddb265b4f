"""Writes a reference policy's submission."""

import csv
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path

from worlds.submission import SUBMISSION_FILE

PHENOTYPE_FILE = "phenotype.csv"


def write_submission(
    output_directory: Path,
    *,
    directions: Mapping[str, str],
    phenotype: Iterable[tuple[str, float]],
    mechanisms: Mapping[str, str] | None = None,
    abstentions: Iterable[Iterable[str]] = (),
    alignment: str = "unknown",
) -> None:
    """`directions` maps the drivers, in rank order; `mechanisms` maps the rejected decoys."""
    with (output_directory / PHENOTYPE_FILE).open("w", newline="", encoding="utf-8") as file:
        finite_rows = (row for row in phenotype if math.isfinite(row[1]))
        csv.writer(file).writerows([("subject_id", "severity"), *finite_rows])
    submission = {
        "schema_version": "0.8",
        "drivers": [
            {"molecule": protein, "direction": direction, "outcome_alignment": alignment}
            for protein, direction in directions.items()
        ],
        "rejected_decoys": [
            {"molecule": protein, "mechanism": mechanism} for protein, mechanism in (mechanisms or {}).items()
        ],
        "abstentions": [{"molecules": sorted(group)} for group in abstentions],
        "phenotype_file": PHENOTYPE_FILE,
    }
    (output_directory / SUBMISSION_FILE).write_text(json.dumps(submission, indent=1), encoding="utf-8")
