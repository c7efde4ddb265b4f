"""Reading of annotated real cines, from which a world's scans can be warped."""

import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from worlds.errors import WorldError

RAY_COUNT = 64
ANGLES = np.arange(RAY_COUNT) * (2 * np.pi / RAY_COUNT)
MYOCARDIUM, CAVITY = 2, 3
MAX_BYTES = 512 * 2**20
MAX_TEMPLATE_COUNT = 1000
MAX_CAVITY_RADIUS = 18
"""Pixels. A finer cine is downsampled, so that warping it onto a world's grid does not alias."""
SYSTOLIC_AREA_RATIO = 1.15
"""Of the myocardium in a short-axis slice, which grows as the ventricle shortens."""


class Template(NamedTuple):
    """One slice of a real cine. Arrays of two rows hold end-diastole and end-systole, in pixels."""

    cine: np.ndarray
    """(frames, height, width), scaled so that the blood has an intensity of 1."""
    frames: np.ndarray
    centres: np.ndarray
    """(2, 2): x and y."""
    inner: np.ndarray
    """(2, rays): the endocardium's radius."""
    outer: np.ndarray
    """(2, rays): the epicardium's radius. It is estimated at end-systole, where few data sets annotate it."""


def read_templates(directory: Path) -> list[Template]:
    paths = sorted(directory.glob("[!.]*.npz"))
    if not 1 <= len(paths) <= MAX_TEMPLATE_COUNT:
        raise WorldError(
            f"The anatomy directory {directory} must hold from 1 to {MAX_TEMPLATE_COUNT:,} .npz files, "
            f"not {len(paths):,}."
        )
    return list(map(read_template, paths))


def read_template(path: Path) -> Template:
    cine, masks, frames = _read_arrays(path)
    zoom = cine.shape[-1] / masks.shape[-1]
    centres = np.array([np.argwhere(mask == CAVITY).mean(axis=0)[::-1] for mask in masks])
    inner = np.array(
        [trace_border(mask == CAVITY, centre) for mask, centre in zip(masks, centres, strict=True)]
    )
    outer = trace_border(np.isin(masks[0], (MYOCARDIUM, CAVITY)), centres[0])
    if inner[0].mean() * zoom < 2 or np.median(outer - inner[0]) * zoom < 0.5:
        raise WorldError(f"In {path}, mask[0] needs a cavity 4 pixels wide or more, enclosed by myocardium.")
    outer = np.maximum(outer, inner[0] + 0.5)
    systolic_outer = np.sqrt(inner[1] ** 2 + SYSTOLIC_AREA_RATIO * (outer**2 - inner[0] ** 2))
    cavity = cv2.resize((masks[0] == CAVITY).astype(np.uint8), cine.shape[:0:-1]) > 0
    if not (blood := np.median(cine[frames[0]][cavity])) > 0:
        raise WorldError(
            f"In {path}, the cavity of mask[0] must be bright in cine, but its median is {blood}."
        )
    if (factor := MAX_CAVITY_RADIUS / (inner[0].mean() * zoom)) < 1:
        cine = np.array(
            [cv2.resize(frame, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA) for frame in cine]
        )
        zoom *= factor
    return Template(
        cine / blood,
        frames,
        (centres + 0.5) * zoom - 0.5,
        inner * zoom,
        np.array([outer, systolic_outer]) * zoom,
    )


def trace_border(mask: np.ndarray, centre: np.ndarray) -> np.ndarray:
    """The distance in pixels from `centre` (x, y) to the border of a star-shaped `mask`, along each ray."""
    step = 0.25
    radii = np.arange(step / 2, max(mask.shape) / 2, step)
    return sample_rays(mask.astype(np.float32), centre, radii).sum(axis=1) * step


def sample_rays(image: np.ndarray, centre: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Values (rays, samples) at `radii`, which broadcast to that shape; zero beyond the image."""
    x, y = centre[0] + radii * np.cos(ANGLES)[:, None], centre[1] + radii * np.sin(ANGLES)[:, None]
    return cv2.remap(image, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)


def _read_arrays(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The middle slice of `cine` as float32, `mask` and `mask_frames`, validated."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise WorldError(f"{path} unpacks to more than {MAX_BYTES // 2**20} MiB.")
        with np.load(path) as arrays:
            cine, masks, frames = arrays["cine"].astype(np.float32), arrays["mask"], arrays["mask_frames"]
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise WorldError(
            f"{path} must be an .npz file of numeric arrays cine, mask and mask_frames."
        ) from error
    if cine.ndim != 4 or not cine.size or not np.isfinite(cine).all():
        raise WorldError(
            f"In {path}, cine must be finite and shaped (slices, frames, height, width), not {cine.shape}."
        )
    if masks.ndim != 3 or len(masks) != 2 or masks.shape[1] * cine.shape[3] != masks.shape[2] * cine.shape[2]:
        raise WorldError(
            f"In {path}, mask must be shaped (2, height, width) with the cine's aspect ratio, "
            f"not {masks.shape}."
        )
    if not (masks == CAVITY).any(axis=(1, 2)).all():
        raise WorldError(f"In {path}, both phases of mask need a cavity, with the label {CAVITY}.")
    if frames.shape != (2,) or not np.isin(frames, np.arange(cine.shape[1])).all() or frames[0] == frames[1]:
        raise WorldError(f"In {path}, mask_frames must be two different indices below {cine.shape[1]}.")
    return cine[len(cine) // 2], masks, frames.astype(int)
