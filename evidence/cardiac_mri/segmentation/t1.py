"""Segmentation of T1 maps, which may be shifted against the cine and lie on another grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from evidence.cardiac_mri.segmentation.cine import segment_cines
from evidence.cardiac_mri.segmentation.edge_fitting import EdgeFit, estimate_wall_scales, fit_endocardium
from evidence.cardiac_mri.segmentation.radial_sampling import (
    Borders,
    Images,
    Points,
    get_image_centres,
    measure_adjacent_blood,
    sample_median,
)
from evidence.io.mri_scans import Scan
from evidence.typing import Bools, Floats, Ints

MIN_SUPPORT = 0.5
MIN_EDGE_TO_NOISE = 1.5
WALL_SCALE_TOLERANCE = 0.2
"""A measured `wall_scale` this near 1 is taken as 1: blur alone moves it so far."""
DISC, RING, MAX_SHIFT = 6, 7.6, 7
"""For registration, a map is resampled so that the cavity has radius DISC, in a ring out to RING."""
WINDOW = 2 * (int(RING) + MAX_SHIFT) + 1


@dataclass(frozen=True)
class T1Protocol:
    """How a cohort's T1 maps relate to its cines."""

    polarity: int = 1
    """1 where blood has the longer T1; -1 after contrast, or where all but the muscle is blanked."""
    same_field: bool = True
    """Whether a map on another grid covers the cine's field of view; if not, it has the cine's pixel size."""
    wall_scale: float = 1.0
    """The map's wall over the cine's at end-diastole; more than 1 if maps are taken during contraction."""


@dataclass(frozen=True)
class T1Segmentation:
    """A row per T1 slice, in the map's own pixels. `scan_index` is the row's scan in the batch."""

    scan_index: Ints
    is_detected: Bools
    images: Images
    fit: EdgeFit
    """Fitted to the map times `polarity`."""
    adjacent_blood: Floats
    polarity: int


def segment_t1_maps(scans: Sequence[Scan], diastole: Borders, protocol: T1Protocol) -> T1Segmentation:
    """Transfer the cine's borders to each slice, then correct their position and size."""
    images = [image for scan in scans for image in scan.t1]
    scan_index = np.repeat(np.arange(len(scans)), [len(scan.t1) for scan in scans])
    sides: Ints = np.array([image.shape for image in images], int).reshape(-1, 2)
    cine_sides: Ints = np.array([scan.cine.shape[1:] for scan in scans], int)[scan_index]
    zoom = sides.max(axis=1) / cine_sides.max(axis=1) if protocol.same_field else np.ones(len(images))
    offsets = zoom * np.subtract(diastole.centre[scan_index], get_image_centres(cine_sides))
    contours, walls = (zoom[:, None] * lengths[scan_index] for lengths in (diastole.contour, diastole.wall))
    bright_blood = images if protocol.polarity > 0 else [-image for image in images]
    centres = _register_centres(bright_blood, get_image_centres(sides) + offsets, contours.mean(axis=1))
    borders = Borders(centres, contours, walls * protocol.wall_scale)
    # The step from muscle down to fat or lung is often steeper than that from blood to muscle: clip it.
    clipped = list(map(np.maximum, bright_blood, sample_median(bright_blood, *borders, 0.4, 0.6)))
    fit = fit_endocardium(clipped, fit_endocardium(clipped, borders, order=1).borders, order=1)
    is_detected = (
        (fit.support >= MIN_SUPPORT)
        & (fit.gradient > MIN_EDGE_TO_NOISE * fit.noise)
        & (fit.contrast > np.maximum(0.5 * fit.gradient, 1e-4 * np.abs(fit.blood) + 1e-8))
    )
    adjacent_blood = measure_adjacent_blood(bright_blood, fit.borders, fit.blood, fit.contrast)
    return T1Segmentation(scan_index, is_detected, images, fit, adjacent_blood, protocol.polarity)


def select_t1_protocol(scans: Sequence[Scan], model_directory: Path) -> T1Protocol:
    """The protocol under which the cines' borders fit the maps best."""
    cines = segment_cines([scan.cine for scan in scans], model_directory)
    protocols = [T1Protocol(polarity, same_field) for polarity in (1, -1) for same_field in (True, False)]
    results = [segment_t1_maps(scans, cines.diastole, protocol) for protocol in protocols]
    supports = [maps.fit.support * maps.is_detected * cines.is_detected[maps.scan_index] for maps in results]
    best = int(np.argmax(np.sum(supports, axis=1)))
    if not supports[best].any():
        return T1Protocol()
    scales = estimate_wall_scales(results[best].images, results[best].fit.borders)
    scale = float(np.median(scales[supports[best] > 0]))
    return replace(protocols[best], wall_scale=1.0 if abs(scale - 1) < WALL_SCALE_TOLERANCE else scale)


def _register_centres(images: Images, expected: Points, radii: Floats) -> Points:
    """Where each image best matches a bright disc in a darker ring; by correlation, so in any units."""
    pixels = radii / DISC
    corners = expected - pixels * (WINDOW // 2) * (1 + 1j)
    windows = np.empty((len(images), WINDOW, WINDOW), np.float32)
    for image, pixel, corner, window in zip(images, pixels.tolist(), corners.tolist(), windows, strict=True):
        transform = np.array([[pixel, 0, corner.real], [0, pixel, corner.imag]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(image, transform, (WINDOW, WINDOW), window, flags, cv2.BORDER_REPLICATE)
    values = windows.reshape(-1, WINDOW**2)
    values -= values.mean(axis=1, keepdims=True)
    shifts, average, pattern = _build_templates()
    variance = np.maximum(np.square(values) @ average - np.square(values @ average), 0)
    match = values @ pattern / np.sqrt(variance + 0.01 * variance.max(axis=1, keepdims=True) + 1e-20)
    shift_prior = 1 - 0.15 * np.abs(shifts / MAX_SHIFT) ** 2
    return expected + pixels * shifts[np.argmax(match * shift_prior, axis=1)]


@cache
def _build_templates() -> tuple[Points, Floats, Floats]:
    """Every shift, and for each the weights (pixels, shifts) of a local mean and of a centred disc."""
    offsets = np.arange(WINDOW) - WINDOW // 2
    grid = (offsets + 1j * offsets[:, None]).ravel()
    shifts = grid[np.abs(grid) <= MAX_SHIFT]
    distance = np.abs(np.subtract.outer(grid, shifts))
    average = (distance <= RING) / (distance <= RING).sum(axis=0)
    disc = np.clip(DISC + 0.5 - distance, 0, 1)
    return shifts, average.astype(np.float32), (disc - average * disc.sum(axis=0)).astype(np.float32)
