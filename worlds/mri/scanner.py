"""Renders cines and T1 maps from anatomy, with noise, shading and acquisition failures."""

from typing import NamedTuple

import numpy as np

from worlds import parameter_ranges
from worlds.arrays import draw_correlated, standardise_values
from worlds.model.simulation import WorldSimulation
from worlds.model.structural_equations import Hearts
from worlds.mri.anatomy import (
    END_DIASTOLE,
    F32,
    STATES,
    Anatomy,
    Tissues,
    broadcast_per_scan,
    compute_coverage,
    compute_slice_mean,
)
from worlds.mri.protocol import draw_protocol
from worlds.mri.templates import read_templates
from worlds.mri.warping import WarpedAnatomy, select_states

BATCH_PIXELS = 300_000  # large enough to hide Python's overhead, small enough to stay near the cache
NOISE_BUFFER_SIZE = 4_000_000  # each batch reads from a random offset, which is cheaper than new draws
T1_SD = 32.0  # ms: of the myocardium's mean, between scans
BLOOD_T1_EXCESS, BLOOD_T1_SD = 560.0, 70.0  # ms; blood varies with haematocrit, so it is a poor reference
# Where across the wall a pattern peaks, from 0 (inner) to 1 (outer), and its SD.
DEPTHS = {"subendocardial": (0.15, 0.35), "midwall": (0.5, 0.25), "subepicardial": (0.85, 0.35)}


class Myocardium(NamedTuple):
    """The true T1 parameters of each participant's myocardium."""

    mean_t1: np.ndarray
    """In ms."""
    fibrosis: np.ndarray
    """The pattern's amplitude, in ms."""
    offset: np.ndarray
    """The part of the mean that is the scanner's, in ms."""


class Scanner:
    """Scans the participants at one visit. A batch depends only on its own sample indices."""

    def __init__(self, simulation: WorldSimulation, visit: int) -> None:
        self.simulation, self.visit = simulation, visit
        self.protocol = protocol = draw_protocol(simulation)
        self.hearts = simulation.simulate_hearts(visit)
        self.myocardium = self._draw_myocardium()
        self.batch_size = max(
            1, BATCH_PIXELS // (protocol.slices * STATES.size * protocol.height * protocol.width)
        )
        self._noise = simulation.streams("noise bank", visit).standard_normal(NOISE_BUFFER_SIZE, dtype=F32)
        gains = simulation.streams("centre gain").normal(
            0, 0.07 * simulation.settings.has_trap("T5"), simulation.cohort.centre_count
        )
        self._centre_gain = np.exp(gains)[simulation.cohort.centre]
        directory = simulation.settings.anatomy
        self._templates = [] if directory is None else list(map(select_states, read_templates(directory)))
        # A participant has the same template at both visits.
        self._template_keys = simulation.streams("template").permutation(len(simulation.cohort))

    def render_scans(self, sample_indices: np.ndarray) -> list[dict[str, np.ndarray]]:
        """The arrays of each participant's file, for at most `batch_size` sample indices."""
        anatomy = self.sample_anatomy(sample_indices)
        cine, t1 = self._render_cines(anatomy, sample_indices), self._render_t1_maps(anatomy, sample_indices)
        for index in np.flatnonzero(anatomy.rng.random(len(sample_indices)) < self.protocol.failure_rate):
            _corrupt_scan(cine[index], t1[index], anatomy.rng)
        cine = np.clip(cine, 0, 255, out=cine).astype(np.uint8)
        t1 = t1.clip(0).astype(self.protocol.t1_dtype)
        if not self.protocol.t1_every_slice:
            t1 = t1[:, self.protocol.slices // 2]
        return [{"cine": loop, "t1map": t1map} for loop, t1map in zip(cine, t1, strict=True)]

    def sample_anatomy(self, sample_indices: np.ndarray) -> Anatomy:
        rng = self.simulation.streams("scan", self.visit, int(sample_indices[0]))
        hearts = Hearts(*(values[sample_indices] for values in self.hearts))
        if not self._templates:
            return Anatomy(hearts, self.simulation.presentation, self.protocol, rng)
        templates = [
            self._templates[key % len(self._templates)] for key in self._template_keys[sample_indices]
        ]
        return WarpedAnatomy(hearts, self.simulation.presentation, self.protocol, rng, templates)

    def _draw_myocardium(self) -> Myocardium:
        rng = self.simulation.streams("myocardium", self.visit)
        # The floor at no fibrosis lowers the correlation by the added amount.
        pattern_correlation = parameter_ranges.T1_PATTERN_CORRELATION + 0.015
        fibrosis = draw_correlated(
            rng, self.hearts.tissue / self.simulation.simulate_hearts(1).tissue.std(), pattern_correlation
        )
        signal = parameter_ranges.T1_MEAN_CORRELATION / pattern_correlation
        offset = T1_SD * np.sqrt(1 - signal**2) * standardise_values(rng.standard_normal(len(fibrosis)))
        return Myocardium(
            mean_t1=self.protocol.myocardial_t1 + T1_SD * signal * fibrosis + offset,
            fibrosis=self.protocol.fibrosis_contrast * np.logaddexp(0, 2 * fibrosis + 3) / 2,
            offset=offset,
        )

    def _render_cines(self, anatomy: Anatomy, sample_indices: np.ndarray) -> np.ndarray:
        """(scans, slices, frames, height, width)."""
        protocol = self.protocol
        blood = protocol.blood * anatomy.sample_normal(1, 0.04)
        tissues = Tissues(
            body=protocol.muscle * anatomy.sample_normal(1.45, 0.12),
            lung=0.25 * protocol.muscle,
            liver=1.2 * protocol.muscle,
            fat=protocol.fat,
            muscle=protocol.muscle,
            left_blood=blood,
            right_blood=blood * anatomy.sample_normal(0.96, 0.03),
        )
        states = anatomy.render_cine_states(tissues)
        slope = protocol.shading / protocol.height
        shading = (
            1 + anatomy.u * anatomy.sample_normal(slope, slope) + anatomy.v * anatomy.sample_normal(0, slope)
        )
        states *= (
            shading.clip(0.3)
            * anatomy.sample_normal(1, 0.07)
            * broadcast_per_scan(self._centre_gain[sample_indices])
        )
        contraction = self._sample_contraction(self.hearts.stiffness[sample_indices], anatomy.rng)
        blend = (1 - np.abs(contraction[:, None, :, None] - STATES.ravel()) * (STATES.size - 1)).clip(0)
        cine = blend.astype(F32) @ states.reshape(*states.shape[:3], -1)
        cine = cine.reshape(*cine.shape[:3], protocol.height, protocol.width)
        cine += self._sample_noise(cine, anatomy.rng) * anatomy.sample_normal(
            protocol.noise, 0.15 * protocol.noise
        )
        return np.abs(cine, out=cine)  # a magnitude image

    def _sample_contraction(self, stiffness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """(scans, frames), from 0 to 1. A stiff heart relaxes slowly and leaves more to the atrial kick."""
        frames, stiffness = self.protocol.frames, stiffness[:, None]
        time = np.arange(frames) / frames
        peak = np.rint(rng.normal(self.protocol.end_systole, 0.02, stiffness.shape) * frames) / frames
        since = ((time - peak) / (1 - peak)).clip(0)
        kick = 1 / (1 + np.exp(1.2 - 0.35 * stiffness))
        early = np.exp(-((since / (0.27 * np.exp(0.16 * stiffness))) ** 2))
        late = np.sin(np.pi / 2 * ((1 - since) / 0.25).clip(0, 1)) ** 2
        return np.where(
            time <= peak, np.sin(np.pi / 2 * time / peak) ** 2, (1 - kick) * early * late + kick * late
        )

    def _render_t1_maps(self, anatomy: Anatomy, sample_indices: np.ndarray) -> np.ndarray:
        """(scans, slices, height, width), in ms, at end-diastole."""
        protocol, rng = self.protocol, anatomy.rng
        mean, fibrosis, offset = (broadcast_per_scan(values[sample_indices]) for values in self.myocardium)
        inner, outer = anatomy.compute_borders(END_DIASTOLE)
        pattern = self._sample_fibrosis_pattern(anatomy, (anatomy.distance - inner) / (outer - inner))
        wall = compute_coverage(outer - anatomy.distance) - compute_coverage(inner - anatomy.distance)
        blood = anatomy.sample_normal(protocol.myocardial_t1 + BLOOD_T1_EXCESS, BLOOD_T1_SD) + offset
        tissues = Tissues(
            body=anatomy.sample_normal(0.8 * protocol.myocardial_t1, 45) + offset,
            lung=150.0,
            liver=0.62 * protocol.myocardial_t1,
            fat=280.0,
            muscle=mean + fibrosis * (pattern - compute_slice_mean(pattern, wall)),
            left_blood=blood,
            right_blood=blood - 40,
        )
        t1 = anatomy.render_t1_maps(tissues)[:, :, 0]
        t1 += self._sample_noise(t1, rng) * F32(protocol.t1_noise)
        shifts = rng.integers(
            -protocol.t1_shift, protocol.t1_shift, (len(sample_indices), 2), endpoint=True
        ).tolist()
        return np.stack([np.roll(image, shift, axis=(1, 2)) for image, shift in zip(t1, shifts, strict=True)])

    def _sample_fibrosis_pattern(self, anatomy: Anatomy, depth: np.ndarray) -> np.ndarray:
        """The relative density of fibrosis, from 0 to about 1."""
        kind, arc = self.protocol.fibrosis, self.protocol.fibrosis_arc
        if kind == "insertion":
            return anatomy.sample_sector(1.1, 0.5 * arc, jitter=0.1) + anatomy.sample_sector(
                -1.1, 0.5 * arc, jitter=0.1
            )
        if kind == "patchy":
            return np.maximum.reduce(
                [anatomy.sample_sector(turn, 0.4 * arc, jitter=0.7) for turn in (0, 2.1, 4.2)]
            )
        if kind == "transmural":
            return anatomy.lesion
        peak, spread = DEPTHS[kind]
        return 1.3 * anatomy.lesion * np.exp(-0.5 * np.square((depth.clip(-1, 2) - peak) / spread))

    def _sample_noise(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        start = rng.integers(NOISE_BUFFER_SIZE - image.size)
        return self._noise[start : start + image.size].reshape(image.shape)


def _corrupt_scan(cine: np.ndarray, t1: np.ndarray, rng: np.random.Generator) -> None:
    """Corrupt one scan in place: no signal, only noise, ghosts from breathing, or no cardiac trigger."""
    failure_mode = rng.choice(["blank", "noise", "ghosts", "untriggered"])
    if failure_mode == "blank":
        cine[:], t1[:] = 0, 0
    elif failure_mode == "noise":
        cine[:], t1[:] = rng.rayleigh(30, cine.shape), rng.uniform(0, 2_000, t1.shape)
    elif failure_mode == "ghosts":
        step = cine.shape[-2] // 5
        for image in (cine, t1):
            image[:] = (image + np.roll(image, step, axis=-2) + np.roll(image, -step, axis=-2)) / 3
    else:
        cine[:] = cine.mean(axis=1, keepdims=True) + rng.normal(0, 6, cine.shape)
