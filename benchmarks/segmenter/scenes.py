"""Random training images with exact labels.

A scene is a heart and its surroundings in four frames: end-diastole, end-systole and two other phases. Its
pixels come from a real cine, warped to a new cavity size, wall thickness and contraction, or are painted from
random shapes. Neither uses the renderers of `worlds` or of the test phantoms, which stay held out.

Scene coordinates are in end-diastolic cavity radii, about the cavity's centre. Images have shape
(scenes, frames, height, width), and blood has an intensity of about 1.
"""

import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from worlds.mri.templates import RAY_COUNT, read_template

FRAME_COUNT = 4
THUMBNAIL_SIZE, CROP_SIZE = 64, 48
CROP_HALF_WIDTH = 1.55
"""In end-diastolic epicardial radii."""
DISTRACTOR_COUNT = 512


def sample_uniform(count: int, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(count, channels, 1, 1).uniform_(low, high)


def sample_normal(count: int, sd: float, channels: int = 1) -> Tensor:
    return torch.empty(count, channels, 1, 1).normal_(0, sd)


def sample_log_uniform(count: int, low: float, high: float) -> Tensor:
    return sample_uniform(count, math.log(low), math.log(high)).exp()


def sample_bernoulli(count: int, probability: float) -> Tensor:
    return (sample_uniform(count, 0, 1) < probability).float()


def sample_field(count: int, knot_count: int, size: int, channels: int = 1) -> Tensor:
    """A smooth Gaussian field with an SD of about 1."""
    return functional.interpolate(torch.randn(count, channels, knot_count, knot_count), size, mode="bicubic")


def sample_harmonics(count: int, sd: float, order: int) -> Tensor:
    """A smooth periodic function (count, 1, 1, rays). Harmonic k has an SD of `sd` / k."""
    orders = torch.arange(1, order + 1).view(1, -1, 1, 1)
    angles = torch.arange(RAY_COUNT) * (2 * math.pi / RAY_COUNT)
    waves = torch.cos(orders * angles + sample_uniform(count, 0, 2 * math.pi, order))
    return (sample_normal(count, sd, order) / orders * waves).sum(dim=1, keepdim=True)


def make_grid(size: int) -> tuple[Tensor, Tensor]:
    """The x and y of pixel centres, in an image that spans -1 to 1."""
    positions = (torch.arange(size) + 0.5) * (2 / size) - 1
    return positions.expand(size, size), positions[:, None].expand(size, size)


@dataclass
class Geometry:
    """Centres (scenes, frames, 1, 1) and border radii (scenes, frames, 1, rays)."""

    centre_x: Tensor
    centre_y: Tensor
    inner: Tensor
    outer: Tensor

    def get_outer_radius(self) -> Tensor:
        return self.outer[:, :1].mean(dim=3, keepdim=True)


class PolarGrid:
    """Scene coordinates about each frame's cavity centre, and the border radii along each pixel's ray."""

    def __init__(self, geometry: Geometry, x: Tensor, y: Tensor) -> None:
        self.x, self.y = x - geometry.centre_x, y - geometry.centre_y
        self.radius, self.angle = torch.hypot(self.x, self.y) + 1e-6, torch.atan2(self.y, self.x)
        position = self.angle.flatten(2) * (RAY_COUNT / (2 * math.pi)) + RAY_COUNT
        self._index, self._fraction = position.long() % RAY_COUNT, position.frac()
        self.inner, self.outer = self.interpolate(geometry.inner), self.interpolate(geometry.outer)

    def interpolate(self, radii: Tensor) -> Tensor:
        before, after = (values[:, :, 0].gather(2, self._index) for values in (radii, radii.roll(-1, 3)))
        return torch.lerp(before, after, self._fraction).view_as(self.radius)


def sample_contraction(count: int) -> Tensor:
    """From 0 at end-diastole to 1 at end-systole, for each frame."""
    contraction = sample_uniform(count, 0, 1, FRAME_COUNT)
    contraction[:, 0], contraction[:, 1] = 0, 1
    return contraction


def load_patient(path: Path) -> dict[str, np.ndarray]:
    """One annotated cine in scene coordinates, with the positions of other bright, moving structures."""
    cine, frames, centres, inner, outer = read_template(path)
    unit, size = inner[0].mean(), cine.shape[-1]
    positions = np.indices(cine.shape[1:])[::-1].reshape(2, -1).T - centres[0]
    salience = cv2.GaussianBlur(cine.mean(axis=0) * cine.std(axis=0), (0, 0), 2).ravel().astype(float) ** 1.5
    salience *= np.hypot(*positions.T) > 1.15 * outer[0].mean()
    rng = np.random.default_rng(0)
    return {
        "cine": cine,
        "frames": frames,
        "origin": (centres[0] + 0.5) * 2 / size - 1,
        "unit": np.array([unit * 2 / size]),
        "shift": (centres[1] - centres[0]) / unit,
        "inner": inner / unit,
        "outer": outer / unit,
        "distractors": rng.choice(positions, DISTRACTOR_COUNT, p=salience / salience.sum()) / unit,
    }


class RealScenes:
    """The cines of `patient_indices`, warped radially to random borders."""

    def __init__(self, patients: dict[str, Tensor], patient_indices: Tensor) -> None:
        count = len(patient_indices)
        self.origin, self.unit, shift, inner, outer = (
            patients[name][patient_indices] for name in ("origin", "unit", "shift", "inner", "outer")
        )
        contraction, cycle_length = sample_contraction(count), patients["cine"].shape[1]
        diastole, systole = patients["frames"][patient_indices].T[:, :, None]
        direction = 2 * sample_bernoulli(count, 0.5)[:, 0, 0] - 1
        duration = direction * ((direction * (systole - diastole)) % cycle_length)
        jitter = 0.5 * torch.randn(count, FRAME_COUNT).clamp(-2.5, 2.5)
        frames = (diastole + duration * contraction[:, :, 0, 0] + jitter).round().long() % cycle_length
        self.images = patients["cine"][patient_indices[:, None], frames]
        self.distractor = patients["distractors"][patient_indices, torch.randint(DISTRACTOR_COUNT, (count,))]
        inner, outer = (
            torch.lerp(radii[:, :1, None], radii[:, 1:, None], contraction) for radii in (inner, outer)
        )
        centre_x, centre_y = (values.view(-1, 1, 1, 1) * contraction for values in shift.T)
        self.source = Geometry(centre_x, centre_y, inner, outer)
        strength = sample_uniform(count, 0, 1.5)
        log_scale = sample_normal(count, 0.12) + sample_harmonics(count, 0.08, 3)
        new_inner = inner * (strength * (log_scale + sample_normal(count, 0.2) * contraction)).exp()
        new_inner[:, 1:] = torch.minimum(new_inner[:, 1:], 1.05 * new_inner[:, :1])
        log_wall = strength * (0.05 + sample_normal(count, 0.28) + sample_harmonics(count, 0.2, 3))
        wall = (outer - inner) * log_wall.exp() * (inner / new_inner * new_inner[:, :1] / inner[:, :1]).sqrt()
        self.geometry = Geometry(centre_x, centre_y, new_inner, new_inner + wall)

    def render_images(self, grid: PolarGrid, pixel_size: Tensor) -> Tensor:
        count, size = len(pixel_size), grid.radius.shape[-1]
        inner, outer = grid.interpolate(self.source.inner), grid.interpolate(self.source.outer)
        depth = ((grid.radius - grid.inner) / (grid.outer - grid.inner)).clamp(0, 1)
        radius = (
            inner * (grid.radius / grid.inner).clamp(max=1)
            + depth * (outer - inner)
            + (grid.radius - grid.outer).clamp(min=0)
        )
        x = self.source.centre_x + grid.x * radius / grid.radius
        y = self.source.centre_y + grid.y * radius / grid.radius
        points = (
            torch.stack([x, y], dim=-1) * self.unit.view(-1, 1, 1, 1, 1) + self.origin[:, None, None, None]
        )
        images = functional.grid_sample(
            self.images.flatten(0, 1)[:, None], points.flatten(0, 1), "bicubic", align_corners=False
        ).view_as(x)
        images = images.clamp(min=0) ** sample_normal(count, 0.25).exp()
        outside = ((grid.radius - grid.outer) / 0.15 + 0.3).clamp(0, 1)
        log_gain = sample_normal(count, 0.15) + sample_field(count, 9, size) * sample_uniform(count, 0, 0.4)
        return images * (outside * log_gain).exp()


class PaintedScenes:
    """Hearts, vessels and chest tissues of random shapes and intensities."""

    def __init__(self, count: int) -> None:
        self.contraction = contraction = sample_contraction(count)
        irregularity = sample_uniform(count, 0, 1)
        diastolic = (irregularity * sample_harmonics(count, 0.14, 4)).exp()
        asymmetry = sample_bernoulli(count, 0.8) * (
            sample_harmonics(count, 0.25, 1) + sample_harmonics(count, 0.2, 3)
        )
        wall = sample_log_uniform(count, 0.15, 0.8) * asymmetry.exp()
        shortening = 1 - (1 - sample_uniform(count, 0.04, 0.88)).sqrt()
        regional = (1 + sample_bernoulli(count, 0.6) * sample_harmonics(count, 0.55, 3)).clamp(min=0)
        inner = diastolic * (1 - (shortening * regional).clamp(max=0.72) * contraction)
        thickening = 1 + sample_bernoulli(count, 0.5) * sample_uniform(count, 0, 0.4) * contraction
        outer = (inner**2 + wall * (2 * diastolic + wall) * thickening).sqrt()
        centre_x, centre_y = (irregularity * sample_normal(count, 0.12) * contraction for _ in "xy")
        self.geometry = Geometry(centre_x, centre_y, inner, outer)
        self.reach = self.geometry.get_outer_radius()
        self.right_x = self.reach * sample_uniform(count, 0.45, 1.1)
        self.right_radius = self.reach * sample_uniform(count, 0.75, 1.25)
        angle, distance = sample_uniform(count, 1, 5.3), self.reach * sample_uniform(count, 1.6, 3.5)
        self.vessel_x, self.vessel_y = distance * angle.cos(), distance * angle.sin()
        is_vessel = sample_bernoulli(count, 0.5)
        right_cavity_x = (self.reach + self.right_x + self.right_radius) / 2
        distractor_x = torch.lerp(right_cavity_x.maximum(1.2 * self.reach), self.vessel_x, is_vessel)
        self.distractor = torch.cat([distractor_x, is_vessel * self.vessel_y], dim=1)[:, :, 0, 0]

    def render_images(self, grid: PolarGrid, pixel_size: Tensor) -> Tensor:
        count, size = len(pixel_size), grid.radius.shape[-1]
        x, y = grid.x[:, :1], grid.y[:, :1]
        texture = sample_bernoulli(count, 0.55) * sample_uniform(count, 0, 1)
        muscle = sample_uniform(count, 0.1, 0.55)
        fat = sample_uniform(count, 0.6, 1.8)

        def uniform(low: float, high: float) -> Tensor:
            return sample_uniform(count, low, high)

        def paint_region(images: Tensor, distance: Tensor, value: Tensor, probability: float = 1) -> Tensor:
            coverage = (distance / pixel_size + 0.5).clamp(0, 1) * sample_bernoulli(count, probability)
            return images + coverage * (value - images)

        def sample_sector() -> Tensor:
            return ((torch.cos(grid.angle[:, :1] - uniform(0, 7)) - 1) / uniform(0.4, 1.5) ** 2).exp()

        images = uniform(0.03, 0.8) * (0.4 * texture * sample_field(count, 14, size)).exp()
        for value in (uniform(0, 0.15), uniform(0.1, 0.8), uniform(0, 1.4), uniform(0, 0.15)):
            angle, radius = uniform(0, 7), self.reach * sample_log_uniform(count, 0.7, 6)
            offset = radius + self.reach * uniform(0.5, 2)
            distance = radius - torch.hypot(x - offset * angle.cos(), y - offset * angle.sin())
            images = paint_region(images, distance + 0.4 * texture * sample_field(count, 7, size), value, 0.6)
        chest = torch.hypot(x - uniform(-2, 2), y * uniform(0.7, 1)) - self.reach * uniform(2.6, 5) - 1
        images = paint_region(images, chest, fat, 0.4)
        images = paint_region(images, chest - uniform(0.2, 0.8), uniform(0, 0.2), 0.5)
        vessel = uniform(0.25, 0.65) * (1 + uniform(0, 0.1) * self.contraction)
        vessel = vessel - torch.hypot(x - self.vessel_x, y - self.vessel_y)
        images = paint_region(images, vessel + uniform(0, 0.12), muscle, 0.5)
        images = paint_region(images, vessel, uniform(0.6, 1.3), 0.7)
        epicardium = grid.outer - grid.radius
        for _ in range(2):
            thickness = uniform(0.1, 0.45) * sample_sector()
            distance = torch.minimum(epicardium + thickness, thickness - uniform(0, 0.12))
            images = paint_region(images, distance, fat, 0.6)
        right = self.right_radius * (1 - uniform(0, 0.3) * self.contraction)
        right = right - torch.hypot(x - self.right_x, (y - uniform(-0.2, 0.2)) * uniform(0.7, 1.15))
        images = paint_region(images, right + uniform(0.04, 0.16), muscle, 0.75)
        images = paint_region(images, right, uniform(0.75, 1.15), 0.93)
        images = paint_region(images, epicardium, muscle)
        ripple = torch.sin(grid.angle * uniform(7, 16).round() + uniform(0, 7)).clamp(min=0)
        cavity = grid.inner - grid.radius - ripple * sample_sector() * texture * uniform(0, 0.25)
        radius_ratio = self.geometry.inner.mean(dim=3, keepdim=True)
        for probability, low, high in ((0.85, 1.7, 2.8), (0.85, -2.8, -1.7), (0.2, 0, 7), (0.2, 0, 7)):
            angle, offset = uniform(low, high), radius_ratio * uniform(0.5, 0.9)
            distance = torch.hypot(grid.x - offset * angle.cos(), grid.y - offset * angle.sin())
            is_absent = 1 - sample_bernoulli(count, probability)
            cavity = torch.minimum(cavity, distance - uniform(0.06, 0.27) + 9 * is_absent)
        flow = (0.1 * texture * sample_field(count, 10, size, FRAME_COUNT)).exp()
        return paint_region(images, cavity, flow)


type Scenes = RealScenes | PaintedScenes


def render_view(
    scenes: Scenes, size: int, half_width: Tensor, centre: Tensor, offset: Tensor
) -> tuple[Tensor, Tensor]:
    """Acquire `scenes` on a randomly rotated, mirrored and distorted grid of `size` pixels a side.

    `centre` (scenes, 2, 1, 1) is a scene position, and `offset` is where it appears, from -1 to 1.
    Returns the images, and the signed distances in half widths (scenes, 4, size, size) to the diastolic
    inner, systolic inner, diastolic outer and systolic outer borders, which are positive inside.
    """
    count = len(half_width)
    u, v = make_grid(size)
    # Pixels beyond the acquired field of view repeat its edge.
    limit = 1 - 0.3 * sample_bernoulli(count, 0.25) * sample_uniform(count, 0, 1)
    u, v = (u - offset[:, :1]) * half_width, (v.clamp(-limit, limit) - offset[:, 1:]) * half_width
    distortion = sample_field(count, 6, size, 2) * sample_uniform(count, 0, 0.03) * half_width.clamp(max=3)
    angle, aspect = sample_uniform(count, 0, 2 * math.pi), sample_normal(count, 0.05).exp()
    mirror = 2 * sample_bernoulli(count, 0.5) - 1
    x = centre[:, :1] + distortion[:, :1] + (u * angle.cos() - v * angle.sin()) * aspect
    y = centre[:, 1:] + distortion[:, 1:] + (u * angle.sin() + v * angle.cos()) / aspect * mirror
    grid = PolarGrid(scenes.geometry, x, y)
    images = add_acquisition_artefacts(scenes.render_images(grid, 2 * half_width / size))
    borders = torch.cat([grid.inner[:, :2], grid.outer[:, :2]], dim=1)
    return images, (borders - grid.radius[:, :2].repeat(1, 2, 1, 1)) / half_width


def add_acquisition_artefacts(images: Tensor) -> Tensor:
    """Blur or sharpening, coil shading, flicker, Rician noise and saturation."""
    count, size = len(images), images.shape[-1]
    for low, high in ((-0.7, 0.9), (-0.8, 0.8)):
        blurred = functional.avg_pool2d(images, 3, 1, 1, count_include_pad=False)
        images = torch.lerp(images, blurred, sample_bernoulli(count, 0.6) * sample_uniform(count, low, high))
    shading = sample_field(count, 4, size) * sample_uniform(count, 0, 0.35)
    images = images * (shading + sample_normal(count, 0.025, FRAME_COUNT)).exp()
    noise_sd = sample_log_uniform(count, 0.008, 0.16)
    imaginary = noise_sd * sample_bernoulli(count, 0.5) * torch.randn_like(images)
    images = torch.hypot(images + noise_sd * torch.randn_like(images), imaginary)
    return torch.minimum(images, sample_log_uniform(count, 0.95, 6))


def make_thumbnails(scenes: Scenes) -> tuple[Tensor, Tensor]:
    """Localiser inputs (scenes, 2, 64, 64), and targets (scenes, 4): x, y, cavity and epicardial radius."""
    outer_radius, size = scenes.geometry.get_outer_radius(), 96
    count = len(outer_radius)
    relative_radius = sample_log_uniform(count, 0.11, 0.72)
    offset = sample_uniform(count, -1, 1, 2) * (0.75 - relative_radius).clamp(0.08, 0.55)
    half_width = outer_radius / relative_radius
    images, distances = render_view(scenes, size, half_width, torch.zeros_like(offset), offset)
    temporal_sd = images.std(dim=1, correction=0, keepdim=True) * sample_uniform(count, 0.7, 1.1)
    summary = torch.cat([images.mean(dim=1, keepdim=True), temporal_sd], dim=1)
    masks = (distances[:, ::2] * (size / 2) + 0.5).clamp(0, 1)
    areas = masks.mean(dim=(2, 3)).clamp(min=1e-4)
    centre = torch.stack([(masks[:, 0] * axis).mean(dim=(1, 2)) / areas[:, 0] for axis in make_grid(size)], 1)
    thumbnails = functional.interpolate(summary, THUMBNAIL_SIZE, mode="bilinear", antialias=True)
    return thumbnails, torch.cat([centre, (4 * areas / math.pi).sqrt()], dim=1)


def make_crops(scenes: Scenes) -> tuple[Tensor, Tensor, Tensor]:
    """Segmenter inputs (scenes, 3, 48, 48), border distances in pixels, and whether each crop is valid.

    An invalid crop shows another structure, has the wrong scale, or is ghosted.
    """
    outer_radius, size = scenes.geometry.get_outer_radius(), 64
    count = len(outer_radius)
    is_displaced, is_misscaled, is_ghosted = (sample_bernoulli(count, rate) for rate in (0.12, 0.015, 0.04))
    log_scale = sample_normal(count, 0.1).clamp(-0.25, 0.3) + is_displaced * sample_uniform(count, -1, 0.2)
    half_width = CROP_HALF_WIDTH * outer_radius * (log_scale + is_misscaled * 0.8).exp()
    centre = is_displaced * scenes.distractor[:, :, None, None] + half_width * sample_normal(count, 0.06, 2)
    # The crop covers a random number of acquired pixels, and is then resampled as at inference.
    coverage = sample_log_uniform(count, 20, size) / size
    images, distances = render_view(scenes, size, half_width / coverage, centre, torch.zeros_like(centre))
    points = torch.stack(make_grid(CROP_SIZE), dim=-1) * coverage
    images = torch.cat([images[:, :2], images.mean(dim=1, keepdim=True)], dim=1)
    resample = partial(functional.grid_sample, padding_mode="border", align_corners=False)
    ghost_shift = functional.normalize(torch.randn(count, 1, 1, 2), dim=3) * sample_uniform(count, 0.4, 1.1)
    ghosts = sum(resample(images, points + sign * coverage * ghost_shift) for sign in (-1, 1))
    faint_gain = sample_bernoulli(count, 0.1) * sample_uniform(count, 0, 0.15)
    ghost_gain = torch.lerp(faint_gain, sample_uniform(count, 0.7, 1.1), is_ghosted)
    return (
        resample(images, points) + ghost_gain * ghosts,
        resample(distances, points) / coverage * (CROP_SIZE / 2),
        ((1 - is_displaced) * (1 - is_misscaled) * (1 - is_ghosted)).flatten(),
    )
