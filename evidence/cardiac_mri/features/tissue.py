"""The level and pattern of T1 in the wall, in the map's own units.

Only `t1_level` keeps the scan's offset. It stays because blood and other tissue vary too, so the best
estimate of the muscle's own T1 is a blend that the cohort has to choose.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from evidence.cardiac_mri.segmentation import radial_sampling
from evidence.cardiac_mri.segmentation.radial_sampling import RAY_COUNT
from evidence.cardiac_mri.segmentation.t1 import T1Segmentation
from evidence.typing import Floats

SPOKE_COUNT, SECTOR_COUNT = 96, 12
DEPTHS = radial_sampling.make_steps(1 / 12, 11 / 12, 6)
LAYERS = ("inner", "middle", "outer")
PERCENTILES = (10, 30, 70, 90, 97)
PARTIAL_VOLUME_MARGIN = 1.5
"""Pixels nearer than this to a border mix muscle with blood or fat, and count for less."""
_RAY_DISTANCES = np.arange(SPOKE_COUNT)[:, None] * RAY_COUNT / SPOKE_COUNT - np.arange(RAY_COUNT)
_TO_SPOKES = radial_sampling.make_gaussian_weights(
    (_RAY_DISTANCES + RAY_COUNT / 2) % RAY_COUNT - RAY_COUNT / 2, 0.5
).T
"""Interpolates a value per ray at each spoke."""
_SPOKE_ANGLES = np.arange(SPOKE_COUNT, dtype=np.float32) * np.float32(2 * np.pi / SPOKE_COUNT)


@dataclass(frozen=True)
class WallPixels:
    """(slices, depths, spokes), starting at the right ventricle. Each slice's weights sum to 1."""

    values: Floats
    weight: Floats


def compute_tissue_features(maps: T1Segmentation, septum_angle: Floats) -> dict[str, Floats]:
    """A value per row of `maps`. `septum_angle` has an angle for each."""
    pixels = _sample_wall_pixels(maps, septum_angle)
    weight = pixels.weight
    median, *percentiles = _compute_percentiles(pixels, (50, *PERCENTILES))
    # Beyond these limits a pixel is fat, air or blood rather than scar.
    contrast = maps.fit.contrast[:, None, None]
    excess = np.clip(pixels.values - median[:, None, None], -0.3 * contrast, 0.8 * contrast)
    skew = _sum_per_slice(excess * weight)
    excess -= skew[:, None, None]
    level = median + skew

    def compute_region_means(layers: int, sectors: int) -> Floats:
        """By (layers, sectors), shrunk towards zero in a group with almost no weight."""
        shape = (-1, layers, len(DEPTHS) // layers, sectors, SPOKE_COUNT // sectors)
        total, mass = (part.reshape(shape).sum(axis=2).sum(axis=-1) for part in (excess * weight, weight))
        return total / (mass + 0.02 / (layers * sectors))

    sectors, layers = (
        compute_region_means(1, SECTOR_COUNT)[:, 0],
        compute_region_means(len(LAYERS), 1)[:, :, 0],
    )
    borders = maps.fit.borders
    surroundings = radial_sampling.sample_median(
        maps.images, borders.centre, borders.contour + borders.wall, borders.radius[:, None], 0.5, 1.3
    )
    harmonics = np.fft.rfft(sectors, norm="forward")
    return {
        "t1_level": level,
        "t1_over_blood": level - maps.polarity * maps.fit.blood,
        "t1_over_surroundings": level - surroundings,
        **{f"t1_over_{name}": level - value for name, value in _compute_reference_levels(maps).items()},
        "t1_skew": skew,
        "t1_spread": np.sqrt(_sum_per_slice(np.square(excess) * weight)),
        "t1_patchiness": np.sqrt(np.square(sectors).mean(axis=1)),
        "t1_worst_sector": sectors.max(axis=1),
        "t1_worst_patch": compute_region_means(len(LAYERS), SECTOR_COUNT).max(axis=(1, 2)),
        "t1_lopsidedness": np.abs(harmonics[:, 1]),
        **{
            f"t1_percentile_{percentile}": value - level
            for percentile, value in zip(PERCENTILES, percentiles, strict=True)
        },
        **{f"t1_{name}_layer": value for name, value in zip(LAYERS, layers.T, strict=True)},
        **{f"t1_cosine_{k}": harmonics[:, k].real for k in (1, 2, 3, 4)},
        **{f"t1_sine_{k}": harmonics[:, k].imag for k in (1, 2)},
    }


def _sample_wall_pixels(maps: T1Segmentation, septum_angle: Floats) -> WallPixels:
    """Whole pixels, weighted by how far each lies inside the wall. Interpolating would mix in blood."""
    first_spoke = (
        np.rint(septum_angle * SPOKE_COUNT / (2 * np.pi)).astype(int) - SPOKE_COUNT // SECTOR_COUNT // 2
    )
    spokes = (first_spoke[:, None] + np.arange(SPOKE_COUNT)) % SPOKE_COUNT
    inner, wall = (
        np.take_along_axis((lengths @ _TO_SPOKES).astype(np.float32), spokes, axis=1)[:, None, :]
        for lengths in (maps.fit.borders.contour, maps.fit.borders.wall)
    )
    angles, centre = (
        _SPOKE_ANGLES[spokes][:, None, :],
        maps.fit.borders.centre.astype(np.complex64)[:, None, None],
    )
    radii = inner + wall * DEPTHS[:, None]
    x, y = np.rint(centre.real + radii * np.cos(angles)), np.rint(centre.imag + radii * np.sin(angles))
    depth = np.sqrt(np.square(x - centre.real) + np.square(y - centre.imag)) - inner
    purity = np.clip(np.minimum(depth, wall - depth) / PARTIAL_VOLUME_MARGIN, 0.01, 1)
    weight = np.square(np.square(purity))
    return WallPixels(
        radial_sampling.sample_images(maps.images, np.array([x, y])),
        weight / _sum_per_slice(weight)[:, None, None],
    )


def _compute_percentiles(pixels: WallPixels, percentiles: tuple[int, ...]) -> list[Floats]:
    values, weight = (part.reshape(-1, len(DEPTHS) * SPOKE_COUNT) for part in (pixels.values, pixels.weight))
    order = np.argsort(values, axis=1)
    cumulative_weight = np.cumsum(np.take_along_axis(weight, order, axis=1), axis=1)
    return [
        radial_sampling.take_per_row(
            values,
            radial_sampling.take_per_row(order, np.argmax(cumulative_weight >= percentile / 100, axis=1)),
        )
        for percentile in percentiles
    ]


def _compute_reference_levels(maps: T1Segmentation) -> dict[str, Floats]:
    """Levels far from the heart's muscle, which show the offset if it covers the whole map."""
    side = 16
    thumbnails = np.empty((len(maps.images), side, side), np.float32)
    for image, thumbnail in zip(maps.images, thumbnails, strict=True):
        cv2.resize(image, (side, side), thumbnail, interpolation=cv2.INTER_NEAREST)
    ranked = np.sort(thumbnails.reshape(-1, side * side), axis=1)
    return {"map_low": ranked[:, side * side // 10], "map_middle": ranked[:, side * side // 2]}


def _sum_per_slice(values: Floats) -> Floats:
    return values.sum(axis=(1, 2))
