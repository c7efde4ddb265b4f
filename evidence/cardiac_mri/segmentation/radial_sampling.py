"""Sampling of many images along rays from a centre in each.

A point is the complex number x + iy, in pixels. A contour is a radius for each ray. Profiles have the same
shape whatever the image's size, so a whole batch of scans goes through each array call at once.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from evidence.typing import Floats, Ints

Points = NDArray[np.complexfloating[Any, Any]]
Images = Sequence[Floats]

RAY_COUNT = 32
ANGLES = np.arange(RAY_COUNT) * (2 * np.pi / RAY_COUNT)
DIRECTIONS = np.exp(1j * ANGLES)
MIN_LENGTH = 0.25
"""Pixels. Keeps the logarithms of radii and thicknesses finite."""


class Borders(NamedTuple):
    """A left ventricle per image. Papillary muscles count as cavity, and lengths are in pixels."""

    centre: Points
    contour: Floats
    """The endocardium's radius, (images, rays)."""
    wall: Floats
    """The myocardium's thickness, (images, rays)."""

    @property
    def radius(self) -> Floats:
        """The radius of a disc with the cavity's area."""
        return np.sqrt(np.square(self.contour).mean(axis=1))

    def truncate_harmonics(self, order: int) -> Borders:
        spectra = np.fft.rfft([self.contour, self.wall])[..., : order + 1]
        contour, wall = np.maximum(np.fft.irfft(spectra, RAY_COUNT), MIN_LENGTH)
        return Borders(self.centre, contour, wall)


def get_image_centres(sides: Ints) -> Points:
    """`sides` is (images, 2): height and width."""
    return np.dot(sides - 1, [0.5j, 0.5])


def make_steps(start: float, stop: float, count: int) -> Floats:
    return np.linspace(start, stop, count, dtype=np.float32)


def make_ray_points(centres: Points, starts: Floats, lengths: Floats, fractions: Floats) -> Floats:
    """x and y, (2, images, rays, samples), at the radii `starts + lengths * fractions`.

    `starts` and `lengths` broadcast to (images, rays).
    """
    ends = np.stack(
        np.broadcast_arrays(centres[:, None] + starts * DIRECTIONS, lengths * DIRECTIONS), axis=-1
    )
    origin_and_step = np.array([ends.real, ends.imag], np.float32)
    coordinates = origin_and_step.reshape(-1, 2) @ np.array([np.ones_like(fractions), fractions])
    return coordinates.reshape(2, len(centres), RAY_COUNT, len(fractions))


def sample_images(images: Images, points: Floats) -> Floats:
    """Interpolated values (images, rays, samples) at `points`."""
    values = np.empty(points.shape[1:], np.float32)
    for image, x, y, output in zip(images, points[0], points[1], values, strict=True):
        cv2.remap(image, x, y, cv2.INTER_LINEAR, output, cv2.BORDER_REPLICATE)
    return values


def sample_median(
    images: Images, centres: Points, starts: Floats, lengths: Floats, low: float, high: float
) -> Floats:
    """Each image's median between the fractions `low` and `high` of `lengths`, beyond `starts`."""
    points = make_ray_points(centres, starts, lengths, make_steps(low, high, 4))
    return compute_scan_medians(sample_images(images, points))


def measure_adjacent_blood(images: Images, borders: Borders, blood: Floats, contrast: Floats) -> Floats:
    """On each ray, the similarity to `blood`, from 0 to 1, of the tissue beyond the wall.

    The band lies where the right ventricle does, and a rim of fat has mostly ended.
    """
    outer, band = borders.contour + borders.wall, make_steps(0.15, 0.7, 4)
    values = sample_images(images, make_ray_points(borders.centre, outer, borders.radius[:, None], band))
    difference = np.abs(values - blood[:, None, None]) / (0.3 * contrast[:, None, None])
    squared = np.square(np.minimum(difference, 100))
    return (1 / (1 + np.square(squared))).mean(axis=2)


def compute_scan_medians(values: Floats) -> Floats:
    """Each scan's upper median, over all other axes. On short rows, sorting is faster than `np.median`."""
    rows = values.reshape(len(values), np.prod(values.shape[1:]))
    return np.sort(rows, axis=1)[:, rows.shape[1] // 2]


def take_per_row(values: NDArray[Any], index: Ints) -> NDArray[Any]:
    """One value from each row of the last axis."""
    return np.take_along_axis(values, index[..., None], axis=-1)[..., 0]


def make_gaussian_weights(distances: Floats | Ints, sd: float) -> Floats:
    """Rows sum to 1. The tails are truncated, because denormal numbers slow a product many times over."""
    weights = np.exp(-0.5 * (distances / sd) ** 2) * (np.abs(distances) < 5 * sd)
    return weights / weights.sum(axis=1, keepdims=True)


def compute_first_harmonic(values: Floats) -> Points:
    """The amplitude and direction of the first angular harmonic of a value per ray."""
    return np.dot(values, DIRECTIONS) * (2 / RAY_COUNT)
