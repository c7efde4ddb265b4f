"""Figures for the visual review of segmentations. They show participants, so they are only saved to disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evidence.cardiac_mri.batch import Measurements, infer_protocol
from evidence.cardiac_mri.features.quality import find_failure_reasons
from evidence.cardiac_mri.segmentation.networks import MODEL_DIRECTORY
from evidence.cardiac_mri.segmentation.pipeline import segment_scans
from evidence.cardiac_mri.segmentation.radial_sampling import DIRECTIONS, Borders
from evidence.cardiac_mri.segmentation.t1 import T1Protocol
from evidence.io.mri_scans import Scan, ScanError, read_scan
from evidence.io.scan_files import get_scan_id
from evidence.typing import Floats

MAX_OVERLAY_COUNT, SCANS_PER_ROW = 12, 3
VIEWS = ("end-diastole", "end-systole", "T1 map")
INNER_COLOUR, OUTER_COLOUR, SEPTUM_COLOUR = "#ff6b4a", "#35d0ff", "#ffe14d"
MAX_VIEW_HALF_WIDTH = 3
"""In epicardial radii. An overlay of a whole chest is cropped to this."""
HISTOGRAMS = {
    "cavity_radius": "Cavity radius (pixels)",
    "wall_thickness": "Wall thickness (pixels)",
    "ejection_fraction": "Ejection fraction (by area)",
    "t1_over_blood": "Myocardial T1 minus blood T1",
    "t1_spread": "SD of T1 within the wall",
    "confidence": "Probability of a left ventricle",
    "cycle_amplitude": "Cyclic change in blood pool area (fraction)",
    "displacement": "Displacement between frames (cavity radii)",
}
LOG_FEATURES = ("cavity_radius", "wall_thickness")


def plot_review_figures(paths: Sequence[Path], scans: Measurements) -> Iterator[tuple[str, Figure]]:
    """Named figures: the cohort's distributions, then overlays of typical, outlying and excluded scans."""
    yield "quality", plot_quality_histograms(scans)
    usable = np.flatnonzero(scans.is_usable)
    sizes = np.column_stack([scans.get_column(name)[usable] for name in (*LOG_FEATURES, "ejection_fraction")])
    deviation = np.abs(sizes - np.median(sizes, axis=0)).max(axis=1) if usable.size else np.empty(0)
    protocol = infer_protocol(paths, MODEL_DIRECTORY)
    for name, title, indices in (
        ("overlays", "The first scans that were measured", usable),
        ("unusual", "The measured scans furthest from the median", usable[np.argsort(-deviation)]),
        ("set-aside", "The first scans that were excluded", np.flatnonzero(~scans.is_usable)),
    ):
        if indices.size:
            yield (
                name,
                plot_overlays(
                    [paths[index] for index in indices[:MAX_OVERLAY_COUNT].tolist()], protocol, title
                ),
            )


def plot_overlays(paths: Sequence[Path], protocol: T1Protocol, title: str) -> Figure:
    """Three views of each scan, with its borders."""
    row_count = -(-len(paths) // SCANS_PER_ROW)
    figure = Figure(figsize=(5.4 * SCANS_PER_ROW, 2.2 * row_count + 0.7), layout="constrained")
    figure.suptitle(
        f"{title}\nOrange: endocardium. Blue: epicardium. Yellow dot: towards the right ventricle."
    )
    widths = ([1] * len(VIEWS) + [0.12]) * SCANS_PER_ROW  # The narrow column is a gap between scans.
    panels = figure.subplots(row_count, len(widths), squeeze=False, width_ratios=widths)
    for axes in panels.flat:
        axes.set_axis_off()
    for path, views in zip(paths, panels.reshape(-1, len(VIEWS) + 1), strict=False):
        views[0].set_title(f"{get_scan_id(path)}\n{VIEWS[0]}", fontsize=9, parse_math=False)
        try:
            _draw_scan(list(views), read_scan(path), protocol)
        except ScanError as error:
            views[1].text(0, 0.5, f"Excluded: {error}", fontsize=9, in_layout=False)
    return figure


def _draw_scan(views: Sequence[Axes], scan: Scan, protocol: T1Protocol) -> None:
    segmentation = segment_scans([scan], protocol, MODEL_DIRECTORY)
    cines, maps, septum_angle = segmentation.cines, segmentation.maps, segmentation.septum_angle[0]
    if reason := find_failure_reasons(cines)[0]:
        views[0].imshow(scan.cine[0], cmap="gray")
        raise ScanError(reason)
    half_width = MAX_VIEW_HALF_WIDTH * (cines.diastole.contour + cines.diastole.wall).mean()
    for axes, frame, borders in zip(views, cines.frames[0], (cines.diastole, cines.systole), strict=False):
        _draw_borders(axes, scan.cine[frame], borders, 0, septum_angle)
        x, y = cines.diastole.centre[0].real, cines.diastole.centre[0].imag
        axes.set_xlim(np.clip([x - half_width, x + half_width], *axes.get_xlim()).tolist())
        axes.set_ylim(np.clip([y + half_width, y - half_width], *axes.get_ylim()[::-1]).tolist())
    for axes, name in zip(views[1:], VIEWS[1:], strict=False):
        axes.set_title(name, fontsize=9)
    if maps.is_detected.any():
        row = int(np.argmax(maps.is_detected * maps.fit.support))
        _draw_borders(views[2], maps.images[row], maps.fit.borders, row, septum_angle)
    else:
        views[2].set_aspect("equal")
        views[2].text(0.5, 0.5, "None usable", fontsize=9, ha="center")


def _draw_borders(axes: Axes, image: Floats, borders: Borders, row: int, septum_angle: float) -> None:
    centre, inner, wall = borders.centre[row], borders.contour[row], borders.wall[row]
    # Chest fat beside the coil can be many times brighter than the heart.
    y, x = np.indices(image.shape)
    distance = np.abs(x + 1j * y - centre)
    axes.imshow(
        image, cmap="gray", vmax=image[distance <= distance.min() + 1.5 * (inner + wall).mean()].max()
    )
    axes.set_autoscale_on(False)
    for radii, colour in ((inner, INNER_COLOUR), (inner + wall, OUTER_COLOUR)):
        points = centre + radii * DIRECTIONS
        axes.fill(points.real, points.imag, fill=False, edgecolor=colour, linewidth=0.8)
    marker = centre + (1.3 * inner + wall).mean() * np.exp(1j * septum_angle)
    axes.plot(marker.real, marker.imag, "o", color=SEPTUM_COLOUR, markersize=3)


def plot_quality_histograms(scans: Measurements) -> Figure:
    """Distributions of the main measurements, in which a second mode or a long tail indicates an error."""
    figure = Figure(figsize=(14, 6.5), layout="constrained")
    figure.suptitle(scans.format_summary())
    for axes, (name, label) in zip(figure.subplots(2, 4).flat, HISTOGRAMS.items(), strict=True):
        values = scans.get_column(name)
        values = values[np.isfinite(values)]
        bounds = (0.5, 1) if name == "confidence" else None
        axes.hist(np.exp(values) if name in LOG_FEATURES else values, bins=40, range=bounds, color="#3b6ea5")
        axes.set(xlabel=label, ylabel="Scans")
        axes.spines[["top", "right"]].set_visible(False)
    return figure
