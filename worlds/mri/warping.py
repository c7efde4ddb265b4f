"""Real cines, warped along rays so that their borders follow each participant's modelled heart."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from worlds.model.diseases import Presentation
from worlds.model.structural_equations import Hearts
from worlds.mri.anatomy import END_DIASTOLE, F32, STATES, Anatomy, Tissues, paint_region
from worlds.mri.protocol import Protocol
from worlds.mri.templates import ANGLES, RAY_COUNT, Template, sample_rays

TYPICAL_OUTER_RADIUS = 33
"""mm. Sets the scale of a template's chest, whose pixel spacing is not read."""
BLOOD_GAIN = 0.75
"""Keeps most fat, and the right ventricle beside the coil, from saturating."""
MOTION_DECAY = 12
"""mm beyond the epicardium, over which the warp's change between states decays by a factor of e."""


class TemplateStates(NamedTuple):
    """A template's frame and borders for each of `STATES`. Lengths are in its pixels."""

    images: np.ndarray
    centres: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    septum_angle: float
    muscle: float
    """The myocardium's intensity, where the blood's is 1."""


def select_states(template: Template) -> TemplateStates:
    """Pick the systolic frames whose blood pool is nearest to each degree of contraction."""
    cine, (diastole, systole), centre = template.cine, template.frames, template.centres[0]
    frames = (diastole + np.arange((systole - diastole) % len(cine) + 1)) % len(cine)
    inner, outer = template.inner[0, :, None], template.outer[0, :, None]
    pool = np.array(
        [sample_rays(cine[frame], centre, inner * np.linspace(0.3, 1, 8)).mean() for frame in frames]
    )
    contraction = np.maximum.accumulate(((pool[0] - pool) / max(pool[0] - pool[-1], 1e-6)).clip(0, 1))
    contraction[-1] = 1
    selected = np.abs(contraction - STATES.reshape(-1, 1)).argmin(axis=1)
    selected[-1] = -1
    weights = np.column_stack([1 - contraction[selected], contraction[selected]])
    # The right ventricle is the tissue beyond the wall that is as bright as blood, and moves.
    band = outer + inner.mean() * np.linspace(0.15, 0.9, 8)
    is_blood = np.abs(sample_rays(cine[diastole], centre, band) - 1) < 0.35
    evidence = (is_blood * sample_rays(cine.std(axis=0), centre, band)).sum(axis=1)
    centres, inner_radii, outer_radii = (
        (weights @ values).astype(F32) for values in (template.centres, template.inner, template.outer)
    )
    return TemplateStates(
        cine[frames[selected]],
        centres,
        inner_radii,
        outer_radii,
        septum_angle=float(np.angle(evidence @ np.exp(1j * ANGLES))),
        muscle=float(np.median(sample_rays(cine[diastole], centre, (inner + outer) / 2)).clip(0.1, 0.6)),
    )


class WarpedAnatomy(Anatomy):
    """A scan has its template's cavity shape, texture and chest, and the model's sizes and motion."""

    def __init__(
        self,
        hearts: Hearts,
        presentation: Presentation,
        protocol: Protocol,
        rng: np.random.Generator,
        templates: Sequence[TemplateStates],
    ):
        self.templates = templates
        super().__init__(hearts, presentation, protocol, rng)

    def render_cine_states(self, tissues: Tissues) -> np.ndarray:
        return self._warp_templates(STATES) * (BLOOD_GAIN * tissues.left_blood)

    def render_t1_maps(self, tissues: Tissues) -> np.ndarray:
        """Beyond the wall, T1 rises with the cine's intensity, so fat gets the T1 of blood."""
        cine = self._warp_templates(END_DIASTOLE)
        muscle = np.array([template.muscle for template in self.templates], F32).reshape(-1, 1, 1, 1, 1)
        image = tissues.lung + (cine / muscle).clip(0, 1) * (tissues.body - tissues.lung)
        image += ((cine - 1.3 * muscle) / (0.9 - 1.3 * muscle)).clip(0, 1) * (tissues.right_blood - image)
        inner, outer = self.compute_borders(END_DIASTOLE)
        paint_region(image, outer - self.distance, tissues.muscle)
        paint_region(image, inner - self.distance, tissues.left_blood)
        return image

    def _sample_coordinates(self, protocol: Protocol) -> None:
        super()._sample_coordinates(protocol)
        septum_angles = np.array([template.septum_angle for template in self.templates], F32)
        self._angle = np.arctan2(self.sin, self.cos)[:, 0, 0] + septum_angles[:, None, None]
        contours = np.array([template.inner[:1] for template in self.templates])
        self.distance /= self._interpolate_rays(
            contours / np.sqrt(np.square(contours).mean(axis=2, keepdims=True))
        )

    def _interpolate_rays(self, radii: np.ndarray) -> np.ndarray:
        """From (scans, states, rays) to a value per pixel, (scans, 1, states, height, width)."""
        position = self._angle.reshape(self.scan_count, 1, -1) * F32(RAY_COUNT / (2 * np.pi)) + 2 * RAY_COUNT
        index = position.astype(int)
        before, after = (np.take_along_axis(radii, (index + step) % RAY_COUNT, axis=2) for step in (0, 1))
        values = before + position % 1 * (after - before)
        return values.reshape(self.scan_count, 1, -1, *self._angle.shape[1:])

    def _warp_templates(self, contraction: np.ndarray) -> np.ndarray:
        """The templates at the first `contraction.size` of `STATES`."""
        centres, source_inner, source_outer = (
            np.array([getattr(template, field)[: contraction.size] for template in self.templates])
            for field in ("centres", "inner", "outer")
        )
        scale = source_outer[:, 0].mean(axis=1) / F32(TYPICAL_OUTER_RADIUS * self.pixels_per_mm)
        source_inner, source_outer = map(self._interpolate_rays, (source_inner, source_outer))
        inner, outer = self.compute_borders(contraction)
        beyond = (self.distance - outer).clip(0)
        radius = source_inner * (self.distance / inner).clip(max=1) + beyond * scale.reshape(-1, 1, 1, 1, 1)
        radius += (source_outer - source_inner) * ((self.distance - inner) / (outer - inner)).clip(0, 1)
        mobility = np.exp(-beyond / F32(MOTION_DECAY * self.pixels_per_mm))
        coordinates = []
        for axis, direction in enumerate((np.cos(self._angle), np.sin(self._angle))):
            moving = centres[:, None, :, axis, None, None] + radius * direction[:, None, None]
            coordinates.append(moving[:, :, :1] + mobility * (moving - moving[:, :, :1]))
        x, y = np.array(coordinates, F32)
        images = np.empty_like(x)
        for scan, slice_index, state in np.ndindex(images.shape[:3]):
            index, source = (scan, slice_index, state), self.templates[scan].images[state]
            images[index] = cv2.remap(
                source, x[index], y[index], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
            )
        return images
