"""Drawn hearts with a known severity, in several configurations. It shares nothing with `worlds`."""

from dataclasses import dataclass

import cv2
import numpy as np

from evidence.cohort.protocols import Diagnoses


@dataclass(frozen=True)
class PhantomConfig:
    """A scanner and a disease. Lengths are fractions of the image's side; brightness is relative to blood."""

    disease: str = "dilated"
    fibrosis: str = "midwall"
    size: tuple[int, int] = (64, 64)
    slices: int = 3
    frames: int = 10
    radius: float = 0.15
    wall: float = 0.06
    max_offset: float = 0.06
    rotation: float = 0.4
    muscle: float = 0.28
    body: float = 0.45
    fat: float = 0.9
    noise: float = 0.04
    shading: float = 0.15
    blur: float = 0.5
    warp: float = 0.0
    sway: float = 0.0
    texture: float = 0.0
    papillary: tuple[float, float] = (0.72, 0.16)
    """Distance from the centre and radius, in cavity radii."""
    any_first_frame: bool = False
    t1_zoom: float = 1.0
    t1_slices: int = 0
    t1_shift: float = 0.03
    t1_unit: float = 1.0
    t1_muscle_only: bool = False
    failure_rate: float = 0.0


ROUGH = {
    "max_offset": 0.14,
    "rotation": np.pi,
    "noise": 0.09,
    "shading": 0.35,
    "any_first_frame": True,
    "failure_rate": 0.04,
}
CONFIGS = {
    "plain": PhantomConfig(),
    "thick": PhantomConfig(
        "hypertrophic", "insertion", (80, 96), radius=0.1, wall=0.055, body=0.1, t1_slices=3
    ),
    "coarse": PhantomConfig(
        "stiff", "diffuse", (48, 48), slices=1, frames=8, body=0.33, t1_unit=0.001, t1_zoom=1.5
    ),
    "masked": PhantomConfig("dilated", "septal", fat=1.2, warp=0.015, t1_muscle_only=True),
    "rough": PhantomConfig("ischaemic", "subendocardial", t1_shift=0.06, **ROUGH),
    "wide": PhantomConfig(
        "hypertrophic", "patchy", (128, 112), 2, 12, 0.08, 0.035, warp=0.01, t1_zoom=0.75, **ROUGH
    ),
}
EFFECTS = {  # Per SD of severity: log radius, log wall, ejection fraction and slowness of filling.
    "dilated": (0.09, -0.06, -0.06, 0.0),
    "hypertrophic": (-0.05, 0.12, 0.015, 0.1),
    "stiff": (-0.015, 0.05, 0.0, 0.3),
    "ischaemic": (0.05, -0.03, -0.05, 0.0),
}


@dataclass(frozen=True)
class Anatomy:
    """One heart. `radius` and `wall` are in pixels at end-diastole; `centre` is x + iy."""

    centre: complex
    radius: float
    wall: float
    ejection: float = 0.55
    septum: float = np.pi
    stiffness: float = 0.0
    fibrosis: float = 0.0


def draw_anatomy(config, rng, severity=0.0, remodelling=0.0, size=0.0):
    """`remodelling` changes the shape as severity does, and not the tissue. `size` is a log scale."""
    radius, wall, ejection, stiffness = np.array(EFFECTS[config.disease]) * (
        severity + remodelling + rng.normal(0, 0.5)
    )
    height, width = config.size
    side = min(config.size)
    return Anatomy(
        centre=complex(width, height) / 2
        + side * complex(*rng.uniform(-config.max_offset, config.max_offset, 2)),
        radius=side * config.radius * np.exp(radius + size + rng.normal(0, 0.05)),
        wall=side * config.wall * np.exp(wall + size + rng.normal(0, 0.07)),
        ejection=float(np.clip(0.55 + ejection + rng.normal(0, 0.04), 0.1, 0.8)),
        septum=np.pi + rng.uniform(-config.rotation, config.rotation),
        stiffness=stiffness + rng.normal(0, 0.15),
        fibrosis=float(np.logaddexp(0, 1 + severity + rng.normal(0, 0.55))),
    )


def _compute_coverage(distance):
    return np.clip(0.5 - distance, 0, 1)


def _paint_tissues(config, heart, points, radius, intensities, muscle):
    """`points` are relative to the heart, with the right ventricle along the real axis."""
    blood, body, fat, lung = intensities
    distance, side = np.abs(points), min(config.size)
    outer = np.sqrt(radius**2 + heart.wall * (2 * heart.radius + heart.wall))
    reach, (away, girth) = heart.radius + heart.wall, config.papillary
    layers = [
        (np.abs(points - 0.2 * reach) - 0.47 * side, body),
        (np.abs(points + 1.7 * reach) - 1.1 * reach, lung),
        (np.abs(points - (2.1j - 0.4) * reach) - 0.4 * heart.radius, blood),
        (np.maximum(distance - outer - 0.025 * side, points.imag - 0.5 * outer), fat),
        (np.abs(points - 0.8 * outer) - 1.05 * outer - 0.015 * side, intensities[1] * 0.8),
        (np.abs(points - 0.8 * outer) - 1.05 * outer, blood),
        (distance - outer, muscle),
        (distance - radius, blood),
        *(
            (np.abs(points - away * radius * np.exp(1j * at)) - girth * heart.radius, muscle)
            for at in (2.3, -2.3)
        ),
    ]
    image = np.float32(lung)
    for edge, intensity in layers:
        image = image + _compute_coverage(edge) * (intensity - image)
    return image


def _make_coordinates(config, heart, phases, zoom=1.0, shift=0j):
    height, width = (round(side * zoom) for side in config.size)
    y, x = (np.mgrid[:height, :width] + 0.5) / zoom - 0.5
    points = (x + 1j * y - heart.centre - shift) * np.exp(-1j * heart.septum)
    side = min(config.size)
    bend = np.sin(points.imag * 14 / side + phases[0]) + 1j * np.sin(points.real * 11 / side + phases[1])
    return (points + config.warp * side * bend).astype(np.complex64)


def _sample_scar(config, heart, points, rng):
    depth, angle = (np.abs(points) - heart.radius) / heart.wall, np.angle(points)

    def make_sector(direction, width):
        return np.exp((np.cos(angle - direction) - 1) / width**2)

    return (
        heart.fibrosis
        * {
            "diffuse": lambda: 35,
            "midwall": lambda: 12 + 70 * np.exp(-(((depth - 0.5) / 0.25) ** 2)) * make_sector(0, 1.2),
            "septal": lambda: 10 + 60 * make_sector(0, 0.7),
            "insertion": lambda: 10 + 80 * (make_sector(1.1, 0.3) + make_sector(-1.1, 0.3)),
            "subendocardial": lambda: 10 + 90 * (depth < 0.55) * make_sector(rng.uniform(0, 7), 0.7),
            "patchy": lambda: 10 + 70 * sum(make_sector(at, 0.3) for at in rng.uniform(0, 7, 3)),
        }[config.fibrosis]()
    )


def render_scan(config, heart, rng):
    """The arrays of one scan file."""
    phases = rng.uniform(0, 7, 2)
    points = _make_coordinates(config, heart, phases)
    time = np.arange(config.frames) / config.frames
    refilled = np.clip((time - 0.4) / 0.6, 0, 1) ** (0.7 * np.exp(heart.stiffness))
    emptied = np.where(time < 0.4, np.sin(time / 0.8 * np.pi) ** 2, np.cos(refilled * np.pi / 2) ** 2)
    emptied = np.roll(emptied, rng.integers(config.frames) if config.any_first_frame else 0)
    radii = (heart.radius * np.sqrt(1 - heart.ejection * emptied)).astype(np.float32)[:, None, None]
    swayed = points + (config.sway * min(config.size) * emptied).astype(np.float32)[:, None, None]
    mottle = cv2.GaussianBlur(rng.standard_normal(config.size, np.float32), (0, 0), min(config.size) / 30)
    body = np.maximum(config.body + config.texture * mottle / mottle.std(), 0)
    frames = _paint_tissues(config, heart, swayed, radii, (1, body, config.fat, 0.05), config.muscle)
    frames = np.array([cv2.GaussianBlur(frame, (0, 0), config.blur) for frame in frames.astype(np.float32)])
    frames *= 1 + config.shading * (points * np.exp(1j * rng.uniform(0, 7))).real / (0.5 * min(config.size))
    cine = rng.uniform(130, 200) * np.abs(
        frames + config.noise * rng.standard_normal((config.slices, *frames.shape), np.float32)
    )

    shift = min(config.size) * complex(*rng.uniform(-config.t1_shift, config.t1_shift, 2))
    points = _make_coordinates(config, heart, phases, config.t1_zoom, shift)
    intensities = (rng.normal(1600, 40), 800, 300, 100)
    t1 = np.array(
        [
            _paint_tissues(
                config,
                heart,
                points,
                heart.radius,
                intensities,
                980 + _sample_scar(config, heart, points, rng),
            )
            for _ in range(max(config.t1_slices, 1))
        ]
    )
    t1 = t1 + rng.normal(0, 45) + rng.normal(0, 600 * config.noise, t1.shape)
    if config.t1_muscle_only:
        t1[:, np.abs(np.abs(points) - heart.radius - heart.wall / 2) > heart.wall / 2] = np.nan
    t1 = (t1 * config.t1_unit).astype(np.float32)
    return {"cine": np.clip(cine, 0, 255).astype(np.uint8), "t1map": t1 if config.t1_slices else t1[0]}


def corrupt_scan(arrays, failure_mode, rng):
    """A failed scan: `blank`, `noise`, `motion` or `frozen`."""
    cine = arrays["cine"].copy()
    if failure_mode == "motion":
        for frame in range(cine.shape[1]):
            cine[:, frame] = np.roll(cine[:, frame], rng.integers(-7, 8, 2), axis=(1, 2))
    elif failure_mode == "frozen":
        cine[:] = cine[:, :1]
    else:
        cine[:] = 0 if failure_mode == "blank" else rng.integers(0, 255, cine.shape)
    return arrays | {"cine": cine}


@dataclass(frozen=True)
class Cohort:
    """Every participant is imaged. `arguments` are the keywords of `estimate_severity`."""

    paths: list
    severity: np.ndarray
    remodelling: np.ndarray
    athlete: np.ndarray
    is_corrupt: np.ndarray
    arguments: dict


def write_cohort(directory, config, sample_count, seed, render=render_scan):
    rng = np.random.default_rng(seed)
    age, sex, centre = (
        rng.normal(size=sample_count),
        rng.integers(2, size=sample_count),
        rng.integers(3, size=sample_count),
    )
    severity = 0.25 * age + 0.3 * (sex - 0.5) + rng.normal(0, 0.955, sample_count)
    athlete, is_corrupt = rng.random(sample_count) < 0.05, rng.random(sample_count) < config.failure_rate
    remodelling = rng.normal(0, 0.3, sample_count)
    size = 0.08 * sex + 0.05 * (centre - 1) + 0.15 * athlete - 0.04
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{sample_index:05d}.npz" for sample_index in range(sample_count)]
    for sample_index, path in enumerate(paths):
        arrays = render(
            config,
            draw_anatomy(config, rng, severity[sample_index], remodelling[sample_index], size[sample_index]),
            rng,
        )
        if is_corrupt[sample_index]:
            arrays = corrupt_scan(arrays, rng.choice(["blank", "noise", "motion"]), rng)
        np.savez(path, **arrays)
    arguments = {
        "design": np.column_stack([np.ones(sample_count), age, sex, centre == 1, centre == 2]),
        "centre": centre,
        "exercise": rng.normal(size=sample_count) + 1.5 * athlete,
        "diagnoses": draw_diagnoses(config.disease, severity, age, rng),
        "medications": None,
    }
    return Cohort(paths, severity, remodelling, athlete, is_corrupt, arguments)


def draw_diagnoses(disease, severity, age, rng):
    """The disease's own code, heart failure and fibrillation follow severity; so does a risk factor, I10."""
    specific_code = {"dilated": "I420", "hypertrophic": "I421", "stiff": "I503", "ischaemic": "I255"}[disease]
    slopes = {specific_code: 1.4, "I509": 1.0, "I489": 0.6, "I10": 0.5, "I350": 0, "K219": 0, "M545": 0}
    rows = [
        (sample_index, code, incident)
        for code, slope in slopes.items()
        for incident in (False, True)
        for sample_index in np.flatnonzero(rng.logistic(size=len(age)) < slope * severity + 0.3 * age - 2.8)
    ]
    return Diagnoses(*map(np.array, zip(*rows, strict=True)))
