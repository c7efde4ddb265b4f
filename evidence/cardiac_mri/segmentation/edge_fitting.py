"""Adjustment of known borders to the edges in a batch of images."""

from functools import cache
from typing import NamedTuple

import numpy as np

from evidence.cardiac_mri.segmentation.radial_sampling import (
    ANGLES,
    DIRECTIONS,
    RAY_COUNT,
    Borders,
    Images,
    compute_first_harmonic,
    compute_scan_medians,
    make_gaussian_weights,
    make_ray_points,
    make_steps,
    sample_images,
    take_per_row,
)
from evidence.typing import Floats, Ints

EDGE_FRACTIONS = make_steps(0.5, 1.5, 24)
EDGE_PRIOR = np.exp(-0.5 * ((EDGE_FRACTIONS - 1) / 0.25) ** 2)
WALL_FRACTIONS = make_steps(0.3, 1.8, 24)
WALL_PRIOR = np.exp(-0.5 * ((WALL_FRACTIONS - 1) / 0.35) ** 2)
STIFFNESS = 0.02
"""The penalty on a correction's harmonics, in rays. It matters only across an arc with no visible edge."""


class EdgeFit(NamedTuple):
    """A row per image."""

    borders: Borders
    blood: Floats
    contrast: Floats
    """Blood minus muscle, in the image's units."""
    gradient: Floats
    """At the endocardium, per pixel."""
    noise: Floats
    """SD of the gradient within the blood."""
    support: Floats
    """The fraction of rays with a clear edge on the contour."""


def fit_endocardium(images: Images, expected: Borders, order: int) -> EdgeFit:
    """Move each cavity in `expected` onto the nearest bright-to-dark edge, by up to `order` harmonics."""
    radius, step = expected.radius, EDGE_FRACTIONS[1] - EDGE_FRACTIONS[0]
    points = make_ray_points(expected.centre, np.zeros(1), expected.contour, EDGE_FRACTIONS)
    profiles = sample_images(images, points)
    descent = -_compute_slopes(profiles, 1.0)
    peaks = np.argmax(descent * EDGE_PRIOR, axis=2)
    strength = np.maximum(take_per_row(descent, peaks), 1e-9)
    median_strength = compute_scan_medians(strength)
    clarity = np.minimum(strength / median_strength[:, None], 1)
    offsets = (EDGE_FRACTIONS[0] - 1 + step * _refine_peaks(descent, peaks)) * expected.contour
    tolerance = (0.3 + 0.05 * radius)[:, None]
    is_on_papillary = offsets < compute_scan_medians(offsets)[:, None] - 2 * tolerance
    correction = _fit_harmonics(offsets, clarity * np.where(is_on_papillary, 0.25, 1), tolerance, order)
    is_inlier = (np.abs(offsets - correction) < 1.5 * tolerance) & (clarity > 0.4)
    shift = compute_first_harmonic(expected.contour + correction)
    contour = expected.contour + correction - (DIRECTIONS * shift.conj()[:, None]).real
    # Papillary muscles darken the first estimate, and blur the second.
    beside_edge = take_per_row(profiles, np.maximum(peaks - 6, 0))
    blood = np.maximum(compute_scan_medians(profiles[:, :, :3]), compute_scan_medians(beside_edge))
    return EdgeFit(
        borders=Borders(expected.centre + shift, np.maximum(contour, 0.5), expected.wall),
        blood=blood,
        contrast=np.maximum(2 * (blood - compute_scan_medians(take_per_row(profiles, peaks))), 1e-9),
        gradient=median_strength / (step * radius),
        noise=1.48 * compute_scan_medians(np.abs(descent[:, :, 1:3])) / (step * radius),
        support=is_inlier.mean(axis=1),
    )


def refine_borders(images: Images, expected: Borders) -> Borders:
    """Move both borders onto the nearest edges. Beyond the wall, tissue may be brighter or darker."""
    fit = fit_endocardium(images, expected.truncate_harmonics(2), order=2)
    centre, contour, wall = fit.borders
    profiles = sample_images(images, make_ray_points(centre, contour, wall, WALL_FRACTIONS))
    step = WALL_FRACTIONS[1] - WALL_FRACTIONS[0]
    edges = np.abs(_compute_slopes(profiles, 1.5))
    maxima = _keep_local_maxima(edges)
    peaks = np.argmax(maxima * WALL_PRIOR, axis=2)
    gradients = take_per_row(maxima, peaks) / (step * wall)
    weights = np.square(np.minimum(gradients / (3 * fit.noise + 0.3 * fit.gradient)[:, None], 1)) + 1e-6
    offsets = (WALL_FRACTIONS[0] - 1 + step * _refine_peaks(edges, peaks)) * wall
    correction = _fit_harmonics(offsets, weights, 0.4 + 0.15 * wall.mean(axis=1, keepdims=True), order=2)
    return Borders(centre, contour, np.maximum(wall + correction, 0.5))


def estimate_wall_scales(images: Images, borders: Borders) -> Floats:
    """The factor, per image, on the wall's thickness that puts the epicardium on the first strong edge."""
    scales = make_steps(0.5, 2.0, 31)
    profiles = sample_images(images, make_ray_points(*borders, scales))
    edges = np.sqrt(np.abs(_compute_slopes(profiles, 1.5))).sum(axis=1)
    peaks = _keep_local_maxima(edges)
    return scales[np.argmax(peaks >= 0.7 * peaks.max(axis=1, keepdims=True), axis=1)]


def _fit_harmonics(offsets: Floats, weights: Floats, tolerance: Floats, order: int) -> Floats:
    """Smooth `offsets` (images, rays) up to harmonic `order`, ignoring those far beyond `tolerance`."""
    harmonics = np.repeat(np.arange(1, order + 1), 2)
    phases = np.tile([0, np.pi / 2], order)
    basis = np.vstack([np.ones(RAY_COUNT), np.cos(harmonics[:, None] * ANGLES - phases[:, None])])
    penalty = np.diag([1e-9, *(STIFFNESS * harmonics**4)])
    fitted = compute_scan_medians(offsets)[:, None]
    for scale in (3, 1.5, 1):  # Iteratively reweighted least squares, with a shrinking outlier threshold.
        robust_weights = weights / (1 + ((offsets - fitted) / (scale * tolerance)) ** 2) ** 2
        weighted = basis * robust_weights[:, None, :]
        fitted = (
            np.linalg.solve(weighted @ basis.T + penalty, weighted @ offsets[:, :, None])[:, :, 0] @ basis
        )
    return fitted


def _keep_local_maxima(values: Floats) -> Floats:
    """Zero, except at interior local maxima along the last axis."""
    interior, maxima = values[..., 1:-1], np.zeros_like(values)
    maxima[..., 1:-1] = interior * ((interior > values[..., :-2]) & (interior >= values[..., 2:]))
    return maxima


def _compute_slopes(profiles: Floats, sd: float) -> Floats:
    """The slope per sample along the last axis, after a Gaussian blur of `sd` samples."""
    sample_count = profiles.shape[-1]
    return (profiles.reshape(-1, sample_count) @ _build_slope_operator(sample_count, sd)).reshape(
        profiles.shape
    )


@cache
def _build_slope_operator(sample_count: int, sd: float) -> Floats:
    positions = np.arange(sample_count)
    smoothing = make_gaussian_weights(positions[:, None] - positions, sd)
    return np.gradient(smoothing, axis=0).T.astype(np.float32, order="C")


def _refine_peaks(values: Floats, peaks: Ints) -> Floats:
    """Each row's peak position to a fraction of a sample, from a parabola through three samples."""
    peaks = np.clip(peaks, 1, values.shape[-1] - 2)
    before, peak, after = (take_per_row(values, peaks + offset) for offset in (-1, 0, 1))
    difference = after - before
    return peaks + difference / np.maximum(2 * (2 * peak - before - after), np.abs(difference) + 1e-12)
