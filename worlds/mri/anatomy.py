"""Parametric cardiac anatomy for a batch of scans.

Arrays broadcast to (scans, slices, states, height, width), where a state is a degree of contraction. A
region is a signed distance in pixels, positive inside. In the heart's own axes the septum, and the right
ventricle beyond it, lie at angle zero.
"""

from typing import NamedTuple

import numpy as np

from worlds.model.diseases import Presentation
from worlds.model.structural_equations import Hearts
from worlds.mri.protocol import Protocol

F32 = np.float32
# Frames are blends of five drawn states. The wall moves about a pixel between states, so a blend is as sharp.
STATES = np.linspace(0, 1, 5, dtype=F32).reshape(1, 1, -1, 1, 1)
END_DIASTOLE = STATES[:, :, :1]


def broadcast_per_scan(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, F32).reshape(-1, 1, 1, 1, 1)


def compute_coverage(region: np.ndarray) -> np.ndarray:
    """The fraction of each pixel that a region covers."""
    fraction = region + F32(0.5)
    return np.clip(fraction, 0, 1, out=fraction)


def paint_region(image: np.ndarray, region: np.ndarray, value: float | np.ndarray) -> None:
    change = value - image
    change *= compute_coverage(region)
    image += change


class Tissues(NamedTuple):
    """The value that each tissue takes in an image."""

    body: float | np.ndarray
    lung: float
    liver: float
    fat: float
    muscle: float | np.ndarray
    left_blood: float | np.ndarray
    right_blood: float | np.ndarray


class Anatomy:
    def __init__(
        self, hearts: Hearts, presentation: Presentation, protocol: Protocol, rng: np.random.Generator
    ):
        self.scan_count, self.rng, self.pixels_per_mm = len(hearts.cavity_radius), rng, 1 / protocol.spacing
        self._sample_coordinates(protocol)
        self.lesion = self.sample_sector(protocol.fibrosis_angle, protocol.fibrosis_arc, jitter=0.25)
        disease = broadcast_per_scan(np.clip(hearts.remodelling + 0.5, 0, 3.5))
        scar = presentation.infarct * disease * self.lesion
        # From base to apex the cavity narrows. The middle slice has the modelled radius.
        taper = np.interp(np.linspace(-1, 1, protocol.slices + 2)[1:-1], [-1, 0, 1], [1.1, 1, 0.6])
        self.taper = taper.astype(F32).reshape(1, -1, 1, 1, 1)
        self.radius = broadcast_per_scan(hearts.cavity_radius * self.pixels_per_mm) * self.taper
        wall = broadcast_per_scan(hearts.wall_thickness * self.pixels_per_mm) * (
            1 + (0.06 + presentation.septal_bulge * disease) * self.cos
        )
        self.wall = wall * (1 - 0.45 * scar)
        motion = 1 - scar
        motion /= compute_slice_mean(motion, self.distance < self.radius[:, :1])
        self.shortening = broadcast_per_scan(1 - np.sqrt(1 - hearts.ejection_fraction)) * motion
        self._sample_adjacent_tissues()

    def sample_normal(self, mean: float, sd: float) -> np.ndarray:
        """One normal variate per scan, truncated at 2.5 SD."""
        return broadcast_per_scan(mean + sd * self.rng.standard_normal(self.scan_count).clip(-2.5, 2.5))

    def sample_sector(self, angle: float, arc: float, jitter: float) -> np.ndarray:
        """A von Mises profile around the wall: 1 at `angle`, with an SD of `arc`."""
        middle = self.sample_normal(angle, jitter)
        return np.exp((self.cos * np.cos(middle) + self.sin * np.sin(middle) - 1) / F32(arc**2))

    def compute_borders(self, contraction: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inner and outer radius of the wall. Muscle keeps its area, so it thickens as it contracts."""
        inner = self.radius * (1 - self.shortening * contraction)
        outer = inner * inner
        outer += self.wall * (2 * self.radius + self.wall)
        return inner, np.sqrt(outer, out=outer)

    def render_cine_states(self, tissues: Tissues) -> np.ndarray:
        return self._paint_tissues(tissues, STATES)

    def render_t1_maps(self, tissues: Tissues) -> np.ndarray:
        return self._paint_tissues(tissues, END_DIASTOLE)

    def _paint_tissues(self, tissues: Tissues, contraction: np.ndarray) -> np.ndarray:
        """The image at each state of `contraction`, which runs from 0 (relaxed) to 1."""
        chest = np.full_like(self.distance, 0) + tissues.body
        paint_region(chest, self.lung, tissues.lung)
        paint_region(chest, self.liver, tissues.liver)
        image = np.tile(chest, (1, self.taper.size, contraction.size, 1, 1))
        inner, outer = self.compute_borders(contraction)
        epicardium = outer - self.distance
        fat = np.minimum(epicardium + self.fat_thickness, self.fat_thickness - F32(2 * self.pixels_per_mm))
        paint_region(image, fat, tissues.fat)
        right = self.right_radius * (1 - 0.2 * contraction) - self.right_distance
        paint_region(
            image, right + F32(2.5 * self.pixels_per_mm), np.mean(tissues.muscle, keepdims=True).astype(F32)
        )
        paint_region(image, right, tissues.right_blood)
        paint_region(image, epicardium, tissues.muscle)
        paint_region(
            image,
            np.minimum(inner - self.distance, self._compute_papillary_distance(contraction)),
            tissues.left_blood,
        )
        return image

    def _sample_coordinates(self, protocol: Protocol) -> None:
        """Each pixel's coordinates in the heart's axes, and its distance from the elliptical LV's centre."""
        rows = np.arange(protocol.height, dtype=F32)[:, None] - F32(protocol.height / 2)
        columns = np.arange(protocol.width, dtype=F32) - F32(protocol.width / 2)
        y = rows - self.sample_normal(
            protocol.offset[0] * self.pixels_per_mm, protocol.drift * self.pixels_per_mm
        )
        x = columns - self.sample_normal(
            protocol.offset[1] * self.pixels_per_mm, protocol.drift * self.pixels_per_mm
        )
        rotation = self.sample_normal(protocol.rotation, protocol.rotation_sd)
        # The offset centres the two ventricles.
        self.u = x * np.cos(rotation) + (y * np.sin(rotation) + F32(10 * self.pixels_per_mm))
        self.v = (y * np.cos(rotation) - x * np.sin(rotation)) * (-1 if protocol.mirrored else 1)
        radius = np.sqrt(self.u * self.u + self.v * self.v) + F32(1e-3)
        self.cos, self.sin = self.u / radius, self.v / radius
        oval = (
            self.sample_normal(0.02, 0.025) * (2 * self.cos * self.cos - 1)
            + self.sample_normal(0, 0.05) * self.cos * self.sin
        )
        self.distance = radius * (1 + oval)

    def _sample_adjacent_tissues(self) -> None:
        mm, outer = self.pixels_per_mm, self.radius + self.wall
        reach = self.radius[:, :1] / self.taper[:, :1] + F32(7 * mm)
        along, across = (
            self.u - reach * self.sample_normal(0.62, 0.05),
            self.v - self.sample_normal(3 * mm, 2.5 * mm),
        )
        along -= self.wall.max(axis=(-2, -1), keepdims=True) - F32(8 * mm)  # a thick septum pushes it away
        self.right_distance = np.sqrt(along * along + self.sample_normal(0.8, 0.07) * across * across)
        self.right_radius = (0.55 * reach + self.sample_normal(14 * mm, 2 * mm)) * self.taper
        self.fat_thickness = self.sample_normal(6.5 * mm, 2 * mm) * self.sample_sector(2.2, 0.9, jitter=0.4)
        beyond = self.distance - (outer[:, :1] + F32(8 * mm))
        self.lung = np.minimum(beyond, 0.5 * self.v - self.u - self.sample_normal(8 * mm, 5 * mm))
        dome = self.u - self.sample_normal(20 * mm, 8 * mm)
        self.liver = -self.v - reach - self.sample_normal(8 * mm, 3 * mm) - dome * dome * F32(0.006 / mm)
        self.papillary_radius = self.sample_normal(3.3 * mm, 0.5 * mm) * self.taper
        self.papillary_angle = self.sample_normal(2.25, 0.12)

    def _compute_papillary_distance(self, contraction: np.ndarray) -> np.ndarray:
        """Two muscles, mirrored about the septal axis, that move inwards with the free wall."""
        radius_ratio = 1 - self.shortening.mean(axis=(-2, -1), keepdims=True) * contraction
        centre_distance = 0.72 * self.radius * radius_ratio
        along = self.u - centre_distance * np.cos(self.papillary_angle)
        across = np.abs(self.v) - centre_distance * np.sin(self.papillary_angle)
        along *= along
        along += np.square(across, out=across)
        return np.sqrt(along, out=along) - self.papillary_radius


def compute_slice_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted mean over each slice."""
    total = weights.sum(axis=(-2, -1), keepdims=True, dtype=F32)
    return (values * weights).sum(axis=(-2, -1), keepdims=True) / total
