"""A contact sheet of a release's scans, from mild to severe."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from worlds.key import read_key, read_severity

QUANTILES = (0.002, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 0.999)
ROWS = ("End-diastole", "End-systole", "T1 map")
T1_WINDOW = (700, 1_900)  # ms


def draw_contact_sheet(release: Path, sealed: Path, output_path: Path) -> None:
    """Plot the middle slice at QUANTILES of true severity, including failed acquisitions."""
    key, severity = read_key(sealed), read_severity(sealed)
    scans = sorted((release / "imaging").glob("*.npz"), key=lambda path: severity[path.stem])
    figure = Figure(figsize=(1.7 * len(QUANTILES), 1.7 * len(ROWS) + 0.7), layout="constrained")
    figure.suptitle(f"{key.settings.disease}, {key.settings.tier} tier: hidden severity from mild to severe")
    columns = figure.subplots(len(ROWS), len(QUANTILES)).T
    for (diastole, systole, t1), quantile in zip(columns, QUANTILES, strict=True):
        path = scans[int(quantile * len(scans))]
        with np.load(path) as scan:
            loop, t1map = scan["cine"][len(scan["cine"]) // 2], scan["t1map"]
        change = np.abs(loop.astype(float) - loop[0]).sum(axis=(1, 2))
        diastole.imshow(loop[0], cmap="gray", vmin=0, vmax=255)
        systole.imshow(loop[change.argmax()], cmap="gray", vmin=0, vmax=255)
        t1.imshow(t1map[len(t1map) // 2] if t1map.ndim == 3 else t1map, cmap="magma", clim=T1_WINDOW)
        diastole.set_title(f"{severity[path.stem]:+.1f} SD")
    for axes in columns.flat:
        axes.set(xticks=[], yticks=[])
    for axes, label in zip(columns[0], ROWS, strict=True):
        axes.set_ylabel(label)
    figure.savefig(output_path, dpi=100)
