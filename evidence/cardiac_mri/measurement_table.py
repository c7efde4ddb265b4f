"""The CSV file of each scan's main measurements."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evidence.cardiac_mri.batch import Measurements

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def write_measurement_table(path: Path, ids: Sequence[str], scans: Measurements) -> None:
    """A row per scan, with lengths in pixels. An excluded scan has a `failure_reason` and no measurements."""
    columns = {
        "cavity_radius": np.exp(scans.get_column("cavity_radius")),
        "wall_thickness": np.exp(scans.get_column("wall_thickness")),
        "ejection_fraction": scans.get_column("ejection_fraction"),
    }
    with path.open("w", newline="", encoding="utf-8", errors="replace") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "usable", *columns, "failure_reason"])
        for scan_id, reason, *values in zip(ids, scans.failure_reasons, *columns.values(), strict=True):
            # The apostrophe stops a spreadsheet from evaluating a file name as a formula.
            text_id = f"'{scan_id}" if scan_id.startswith(FORMULA_PREFIXES) else scan_id
            writer.writerow(
                [text_id, not reason, *("" if reason else f"{value:.4f}" for value in values), reason]
            )
