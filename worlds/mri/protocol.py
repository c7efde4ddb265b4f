"""The acquisition parameters of a world's scans."""

from dataclasses import dataclass

import numpy as np

from worlds import parameter_ranges
from worlds.model.simulation import WorldSimulation


@dataclass(frozen=True)
class Protocol:
    """Lengths are in mm, angles in radians and signals out of 255. See `worlds.parameter_ranges`."""

    height: int
    width: int
    slices: int
    frames: int
    spacing: float
    rotation: float
    rotation_sd: float
    mirrored: bool
    offset: tuple[float, float]
    drift: float
    blood: float
    muscle: float
    fat: float
    noise: float
    shading: float
    end_systole: float
    failure_rate: float
    myocardial_t1: float
    t1_noise: float
    t1_shift: int
    t1_every_slice: bool
    t1_dtype: str
    fibrosis: str
    fibrosis_angle: float
    """From the middle of the septum."""
    fibrosis_arc: float
    fibrosis_contrast: float
    compressed: bool


def draw_protocol(simulation: WorldSimulation) -> Protocol:
    rng, small = simulation.streams("protocol"), simulation.settings.small_scans
    quality = (
        parameter_ranges.POOR_SCANS if simulation.settings.tier == "rough" else parameter_ranges.USUAL_SCANS
    )
    height, width, slices, frames = _draw_dimensions(simulation.streams("scan size"), small)
    compressible = not small and height * width * slices * frames <= parameter_ranges.MAX_COMPRESSED_PIXELS
    return Protocol(
        height=height,
        width=width,
        slices=slices,
        frames=frames,
        spacing=(parameter_ranges.FIELD_OF_VIEW.low if small else parameter_ranges.FIELD_OF_VIEW.draw(rng))
        / height,
        rotation=rng.uniform(-np.pi, np.pi),
        rotation_sd=quality.rotation.draw(rng),
        mirrored=rng.random() < 0.5,
        offset=(rng.uniform(-6, 6), rng.uniform(-6, 6)),
        drift=quality.drift.draw(rng),
        blood=parameter_ranges.BLOOD_SIGNAL.draw(rng),
        muscle=parameter_ranges.MUSCLE_SIGNAL.draw(rng),
        fat=parameter_ranges.FAT_SIGNAL.draw(rng),
        noise=quality.noise.draw(rng),
        shading=quality.shading.draw(rng),
        end_systole=parameter_ranges.END_SYSTOLE.draw(rng),
        failure_rate=quality.failed.draw(rng),
        myocardial_t1=parameter_ranges.MYOCARDIAL_T1.draw(rng),
        t1_noise=quality.t1_noise.draw(rng),
        t1_shift=1 if small else parameter_ranges.T1_SHIFT.draw_integer(rng),
        t1_every_slice=rng.random() < 0.4 and slices > 1,
        t1_dtype=str(rng.choice(["float32", "int16", "uint16"])),
        fibrosis=str(rng.choice(simulation.presentation.fibrosis)),
        fibrosis_angle=rng.uniform(-np.pi, np.pi),
        fibrosis_arc=parameter_ranges.FIBROSIS_ARC.draw(rng),
        fibrosis_contrast=parameter_ranges.FIBROSIS_CONTRAST.draw(rng),
        compressed=rng.random() < parameter_ranges.COMPRESSED_WORLDS and compressible,
    )


def _draw_dimensions(rng: np.random.Generator, small: bool) -> tuple[int, int, int, int]:
    if small:
        return (
            parameter_ranges.SCAN_SIZES[0],
            parameter_ranges.SCAN_SIZES[0],
            int(parameter_ranges.SLICES.low),
            int(parameter_ranges.FRAMES.low),
        )
    height = int(rng.choice(parameter_ranges.SCAN_SIZES))
    width = height + int(rng.choice([0, 0, 8]))
    slices = min(
        parameter_ranges.SLICES.draw_integer(rng), parameter_ranges.MAX_FRAME_PIXELS // (height * width)
    )
    frames = min(
        parameter_ranges.FRAMES.draw_integer(rng),
        parameter_ranges.MAX_SCAN_PIXELS // (height * width * slices),
    )
    return height, width, slices, frames
