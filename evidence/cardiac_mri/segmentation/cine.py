"""Segmentation of the left ventricle over the cardiac cycle, for cines of shape (frames, height, width)."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from evidence.cardiac_mri.segmentation import networks, radial_sampling
from evidence.cardiac_mri.segmentation.edge_fitting import refine_borders
from evidence.cardiac_mri.segmentation.radial_sampling import RAY_COUNT, Borders, Images, Points
from evidence.typing import Bools, Floats, Ints

MIN_CONFIDENCE = 0.5
MIN_CANDIDATE_PROBABILITY = 0.1
CAVITY_FRACTIONS = radial_sampling.make_steps(0.15, 1.25, 18)
"""Positions along each ray at which blood is sought, in end-diastolic cavity radii."""


@dataclass(frozen=True)
class CineSegmentation:
    """A row per cine. Where `is_detected` is false, the other values are finite and meaningless."""

    confidence: Floats
    """The segmenter's probability that it was given a left ventricle."""
    frames: Ints
    """(cines, 2): the indices of end-diastole and end-systole."""
    diastole: Borders
    systole: Borders
    edge_diastole: Borders
    edge_systole: Borders
    """The same borders, moved onto the image's edges: more precise where those are sharp and unobscured."""
    area_curves: list[Floats]
    """The blood pool's area in each frame, as a fraction of its maximum."""
    displacement: Floats
    """The blood pool's mean displacement between frames, in cavity radii."""
    adjacent_blood: Floats

    @property
    def is_detected(self) -> Bools:
        return self.confidence >= MIN_CONFIDENCE


def segment_cines(cines: Images, model_directory: Path) -> CineSegmentation:
    """Segment the first candidate that the segmenter accepts. Any frame may be end-diastole."""
    best, *alternatives = networks.locate_ventricles(cines, model_directory)
    frames, diastole, systole, confidence = _segment_candidates(cines, best, model_directory)
    for candidates in alternatives:
        is_retried = (confidence < MIN_CONFIDENCE) & (candidates.probability >= MIN_CANDIDATE_PROBABILITY)
        if not (rows := np.flatnonzero(is_retried)).size:
            continue
        subset = networks.Candidates._make(values[rows] for values in candidates)
        retried = _segment_candidates([cines[row] for row in rows.tolist()], subset, model_directory)
        for field, values in zip(
            (frames, *diastole, *systole, confidence),
            (retried[0], *retried[1], *retried[2], retried[3]),
            strict=True,
        ):
            field[rows] = values
    images, systolic_images = (
        list(map(_smooth_frame, cines, phase_frames, diastole.radius)) for phase_frames in frames.T
    )
    blood, contrast = _measure_blood_contrast(images, diastole)
    points = radial_sampling.make_ray_points(diastole.centre, np.zeros(1), diastole.contour, CAVITY_FRACTIONS)
    radius_curves, centre_curves = zip(*map(_track_blood_pool, cines, *points, blood, contrast), strict=True)
    return CineSegmentation(
        confidence=confidence,
        frames=frames,
        diastole=diastole,
        systole=systole,
        edge_diastole=refine_borders(images, diastole),
        edge_systole=refine_borders(systolic_images, systole),
        area_curves=[np.square(curve / curve.max()) for curve in radius_curves],
        displacement=np.array([np.abs(np.diff(curve)).sum() / len(curve) for curve in centre_curves]),
        adjacent_blood=radial_sampling.measure_adjacent_blood(images, diastole, blood, contrast),
    )


def _measure_blood_contrast(images: Images, borders: Borders) -> tuple[Floats, Floats]:
    """The intensity of the blood in each image, and its excess over the myocardium's."""
    blood = radial_sampling.sample_median(images, borders.centre, np.zeros(1), borders.contour, 0.25, 0.65)
    muscle = radial_sampling.sample_median(images, borders.centre, borders.contour, borders.wall, 0.4, 0.6)
    return blood, np.maximum(blood - muscle, 1e-9)


def _smooth_frame(cine: Floats, frame: int, cavity_radius: float) -> Floats:
    """A cavity of over 12 pixels is smoothed in proportion, so that sparse rays still use all its pixels."""
    return np.asarray(cv2.GaussianBlur(cine[frame], (0, 0), 0.5 * max(1, cavity_radius / 12)), np.float32)


def _segment_candidates(
    cines: Images, candidates: networks.Candidates, model_directory: Path
) -> tuple[Ints, Borders, Borders, Floats]:
    frames = np.array(list(map(_select_frames, cines, candidates.centre, candidates.inner_radius)))
    return frames, *networks.segment_ventricles(cines, frames, candidates, model_directory)


def _select_frames(cine: Floats, centre: complex, radius: float) -> tuple[int, int]:
    """The frames with the most and the least blood in a disc: end-diastole and end-systole."""
    y, x = np.ogrid[: cine.shape[1], : cine.shape[2]]
    distance = np.square(x - centre.real) + np.square(y - centre.imag)
    pixels = cine[:, distance <= max(np.square(1.1 * radius), distance.min())]
    # Clipping discounts flow artefacts and the decay of the blood's signal after the trigger.
    mean = pixels.mean(axis=0)
    areas = pixels.clip(mean.min(), 0.25 * mean.min() + 0.75 * np.sort(mean)[len(mean) * 9 // 10]).sum(axis=1)
    return int(areas.argmax()), int(areas.argmin())


def _track_blood_pool(
    cine: Floats, x: Floats, y: Floats, blood: float, contrast: float
) -> tuple[Floats, Points]:
    """The pool's radius and centre in each frame, in cavity radii, from how far each ray runs in blood."""
    profiles = np.empty((len(cine), *x.T.shape), np.float32)
    x, y = x.T.copy(), y.T.copy()
    for frame, profile in zip(cine, profiles, strict=True):
        cv2.remap(frame, x, y, cv2.INTER_LINEAR, profile, cv2.BORDER_REPLICATE)
    running_minimum = np.ascontiguousarray(profiles.transpose(1, 0, 2))
    for inner, outer in pairwise(running_minimum):
        np.minimum(inner, outer, out=outer)
    blood_fraction = ((running_minimum - float(blood - 0.75 * contrast)) * float(2 / contrast)).clip(0, 1)
    step = CAVITY_FRACTIONS[1] - CAVITY_FRACTIONS[0]
    lengths = CAVITY_FRACTIONS[0] + step * (blood_fraction.sum(axis=0) - 0.5)
    # Opposite rays are added, so that a shift cancels; the shortest diameters end on papillary muscles.
    diameters = np.sort(lengths[:, : RAY_COUNT // 2] + lengths[:, RAY_COUNT // 2 :], axis=1)
    return diameters[:, RAY_COUNT // 4 : -1].mean(axis=1) / 2, radial_sampling.compute_first_harmonic(lengths)
