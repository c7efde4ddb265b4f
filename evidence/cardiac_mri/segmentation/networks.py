"""Inference with the ventricle localiser and segmenter, which `benchmarks.segmenter.train` produces."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime
from scipy.special import expit, softmax

from evidence.cardiac_mri.segmentation import radial_sampling
from evidence.cardiac_mri.segmentation.radial_sampling import Borders, Images, Points
from evidence.typing import Floats, Ints

MODEL_DIRECTORY = Path(__file__).with_name("models")
THUMBNAIL_SIZE, CROP_SIZE = 64, 48
CROP_HALF_WIDTH = 1.55
"""In end-diastolic epicardial radii."""
MAX_THUMBNAIL_FRAMES = 10
CANDIDATE_COUNT = 3
RAY_STEP = 0.5
"""In cells of the segmenter's output."""
BORDER_ORDER = 4
"""The highest angular harmonic that is kept in a border."""


class Candidates(NamedTuple):
    """Possible left ventricles at end-diastole. Lengths are in the cine's pixels."""

    probability: Floats
    centre: Points
    inner_radius: Floats
    outer_radius: Floats


def locate_ventricles(cines: Images, model_directory: Path) -> list[Candidates]:
    """`CANDIDATE_COUNT` sets of candidates, the most probable first, each with a value per cine."""
    sides: Ints = np.array([cine.shape[1:] for cine in cines], int)
    image_centres, widths = radial_sampling.get_image_centres(sides), sides.max(axis=1)
    boxes = zip(map(_summarise_frames, cines), image_centres.tolist(), widths.tolist(), strict=True)
    thumbnails = np.array([_resample_square(*box, THUMBNAIL_SIZE) for box in boxes])
    (maps,) = _load_network(model_directory / "localiser.onnx").run(None, {"images": thumbnails})
    cell_size, cells = widths / maps.shape[-1], _make_cell_grid(maps.shape[-1])
    logits, offset_x, offset_y, log_inner, log_outer = maps.reshape(*maps.shape[:2], -1).swapaxes(0, 1)
    remaining = softmax(logits.astype(float), axis=1)
    candidates = []
    for _ in range(CANDIDATE_COUNT):
        peaks = remaining.argmax(axis=1)
        extent = np.maximum(0.7 * np.exp(radial_sampling.take_per_row(log_outer, peaks)), 1.5)
        mass = remaining * (np.abs(cells - cells[peaks, None]) < extent[:, None])
        remaining -= mass
        weights = mass**2 / ((mass**2).sum(axis=1, keepdims=True) + 1e-300)
        centre, inner, outer = (
            (weights * values).sum(axis=1)
            for values in (cells + offset_x + 1j * offset_y, log_inner, log_outer)
        )
        radii = cell_size * np.exp(np.clip([inner, outer], -2, 2))
        candidates.append(Candidates(mass.sum(axis=1), image_centres + cell_size * centre, *radii))
    return candidates


def segment_ventricles(
    cines: Images, frames: Ints, candidates: Candidates, model_directory: Path
) -> tuple[Borders, Borders, Floats]:
    """The borders in `frames` (cines, 2), which are end-diastole and end-systole, and the probability that
    each candidate is a left ventricle."""
    widths = 2 * CROP_HALF_WIDTH * candidates.outer_radius
    channels = (np.array([*cine[pair], cine.mean(axis=0)]) for cine, pair in zip(cines, frames, strict=True))
    crops = np.array(
        [_resample_square(*box, CROP_SIZE) for box in zip(channels, candidates.centre, widths, strict=True)]
    )
    logits, validity = _load_network(model_directory / "segmenter.onnx").run(None, {"images": crops})
    diastole, systole = (
        _trace_borders(logits[:, phase], logits[:, 2 + phase], candidates.centre, widths) for phase in (0, 1)
    )
    return diastole, systole, expit(validity)


@cache
def _load_network(path: Path) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def _make_cell_grid(size: int) -> Points:
    """Each cell's position relative to the centre of a square map, flattened."""
    offsets = np.arange(size) - (size - 1) / 2
    return (offsets + 1j * offsets[:, None]).ravel()


def _summarise_frames(cine: Floats) -> Floats:
    """The temporal mean and SD, (2, height, width)."""
    frames = cine[:: math.ceil(len(cine) / MAX_THUMBNAIL_FRAMES)]
    mean = frames.mean(axis=0)
    deviations = frames - mean
    return np.array([mean, np.sqrt(np.einsum("fyx,fyx->yx", deviations, deviations) / len(frames))])


def _resample_square(images: Floats, centre: complex, width: float, size: int) -> Floats:
    """The square of `width` pixels about `centre` in each image, antialiased: (images, size, size)."""
    step = width / size
    corner = centre - step * (size - 1) / 2 * (1 + 1j)
    transform = np.array([[step, 0, corner.real], [0, step, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    output = np.empty((len(images), size, size), np.float32)
    for image, resampled in zip(images, output, strict=True):
        source = cv2.GaussianBlur(image, (0, 0), 0.4 * math.sqrt(step**2 - 1)) if step > 1.25 else image
        cv2.warpAffine(source, transform, (size, size), resampled, flags, cv2.BORDER_REPLICATE)
    return output


def _trace_borders(cavity: Floats, epicardium: Floats, crop_centres: Points, crop_widths: Floats) -> Borders:
    """Integrate each logit map (scans, size, size) along rays from the cavity's centroid.

    Logits are linear in the distance to a border, so interpolating them locates it within a cell.
    """
    size = cavity.shape[-1]
    weights = np.maximum(cavity - np.minimum(cavity.max(axis=(1, 2), keepdims=True) - 1, 0), 0)
    offsets = weights.reshape(len(weights), -1) @ _make_cell_grid(size) / weights.sum(axis=(1, 2))
    radii = np.arange(RAY_STEP / 2, size / 2, RAY_STEP, dtype=np.float32)
    points = radial_sampling.make_ray_points(
        offsets + (size - 1) / 2 * (1 + 1j), np.zeros(1), np.ones(1), radii
    )
    cell_size = crop_widths / size
    inner, outer = (
        (0.5 + radial_sampling.sample_images(list(logits), points) / 3).clip(0, 1).sum(axis=2)
        * (RAY_STEP * cell_size[:, None])
        for logits in (cavity, epicardium)
    )
    return Borders(crop_centres + cell_size * offsets, inner, outer - inner).truncate_harmonics(BORDER_ORDER)
