"""How closely the scan severity follows the hidden one, on scans that the method was not tuned on.

python -m benchmarks.phenotype [--base-seed N] [--scans N]
"""

import tempfile
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from evidence.cardiac_mri.batch import measure_scans
from evidence.cardiac_mri.phenotype.severity import estimate_severity
from evidence.cohort.loader import open_dataset
from evidence.typing import Floats, Ints
from tests.support.phantom import Anatomy, PhantomConfig, write_cohort
from worlds.generate import generate
from worlds.key import read_severity
from worlds.settings import WorldSettings

IMAGED_FRACTION = 0.4
ORDINARY = PhantomConfig(
    size=(72, 88), slices=4, frames=14, radius=0.13, wall=0.055, rotation=0.6, noise=0.05
)
ROUGH = replace(
    ORDINARY, max_offset=0.15, rotation=np.pi, noise=0.12, shading=0.4, t1_shift=0.07, failure_rate=0.04
)


def render_held_out_scan(config: PhantomConfig, heart: Anatomy, rng: np.random.Generator) -> dict[str, Any]:
    """A renderer to report on and never to tune on.

    Unlike the phantoms it has hard-edged ellipses, trabeculae, a beating right ventricle, tapering and
    misaligned slices, dark bands, ringing, and an integer T1 map taken during contraction on a finer grid.
    """
    stretch, tilt, ripple = rng.uniform(1, 1.15), rng.uniform(0, 7), rng.uniform(0, 7)

    def label_tissues(
        zoom: float, shift: complex, taper: float, emptied: float
    ) -> tuple[Ints, Floats, Floats]:
        """Tissue labels (body, air, fat, blood, muscle), depth in the wall and angle from the septum."""
        y, x = (np.indices([int(side * zoom) for side in config.size], np.float32) + 0.5) / zoom - 0.5
        z = (x + 1j * y - heart.centre - shift) * complex(np.exp(-1j * heart.septum)) - emptied
        angle = np.angle(z)
        distance = np.abs(z) * stretch ** np.cos(2 * angle + tilt)
        full = taper * heart.radius
        inner = full * np.sqrt(1 - heart.ejection * emptied)
        outer = np.sqrt(inner**2 + heart.wall * (2 * full + heart.wall))
        labels = np.where(np.abs(z.imag + 0.4 * z.real) > 2.3 * outer, 1, 0)
        labels[distance < outer + 2.5 * np.abs(np.sin(angle))] = 2
        labels[np.hypot((z.real - 0.8 * outer) / (1 - 0.25 * emptied), z.imag / 1.3) < outer] = 3
        labels[distance < outer] = 4
        labels[distance < inner - 0.9 * (np.sin(11 * angle + ripple) > 0.5) * (z.real < 0)] = 3
        return labels, (distance - inner) / (outer - inner), angle

    def add_gibbs_ringing(image: Floats) -> Floats:
        spectrum = np.fft.rfft2(image)
        spectrum[np.abs(np.fft.fftfreq(len(image))) > 0.3] = 0
        return np.fft.irfft2(spectrum, image.shape)

    phase = (np.arange(config.frames) / config.frames + rng.random()) % 1
    emptied = np.sin(np.pi * phase ** (0.8 * np.exp(heart.stiffness))) ** 2
    intensities = np.array([0.5, 0.03, 1.25, 1, 0.22])
    rows = np.arange(config.size[0])[:, None] / config.size[0]
    bands = 1 - config.shading * np.sin(5 * rows + rng.uniform(0, 7)) ** 6
    shifts = rng.normal(0, 1, config.slices) + 1j * rng.normal(0, 1, config.slices)
    cine = np.array(
        [
            [
                add_gibbs_ringing(intensities[label_tissues(1, shift, taper, fraction)[0]])
                for fraction in emptied.tolist()
            ]
            for shift, taper in zip(
                shifts.tolist(), np.linspace(1.1, 0.8, config.slices).tolist(), strict=True
            )
        ]
    )
    cine = rng.uniform(90, 180) * np.abs(cine * bands + rng.normal(0, config.noise, cine.shape))

    labels, depth, angle = label_tissues(
        1.25, min(config.size) * complex(*rng.uniform(-1, 1, 2)) * config.t1_shift, 1, 0.4
    )
    scar = heart.fibrosis * (15 + 65 * (depth > 0.4) * (np.cos(angle - rng.normal(2.4, 0.4)) > 0.5))
    t1 = np.array([750, 0, 380, rng.normal(1900, 70), 1180])[labels] + (labels == 4) * (
        scar + rng.normal(0, 35)
    )
    t1 = np.asarray(cv2.GaussianBlur(t1, (0, 0), 0.8), float) + rng.normal(0, 500 * config.noise, t1.shape)
    return {"cine": cine.clip(0, 255).astype(np.uint8), "t1map": t1.astype(np.int16)}


def print_correlations(
    name: str, paths: list[Path], sample_indices: Ints, truth: Floats, arguments: dict[str, Any]
) -> None:
    scans = measure_scans(paths)
    result = estimate_severity(scans, sample_indices, None, None, **arguments)
    no_records: dict[str, Any] = {"diagnoses": None}
    unguided = estimate_severity(scans, sample_indices, None, None, **arguments | no_records)

    def format_correlation(values: Floats | None) -> str:
        if values is None:
            return "none"
        is_observed = np.isfinite(values)
        return f"{np.corrcoef(values[is_observed], truth[is_observed])[0, 1]:.2f}"

    views = (result.overall, result.shape, result.tissue, unguided.overall)
    correlations = " | ".join(map(format_correlation, views))
    print(f"| {name} | {correlations} | {result.failed_scan_count / len(paths):.1%} |", flush=True)


def evaluate_world(settings: WorldSettings, directory: Path) -> None:
    generate(settings, directory)
    release, hidden = open_dataset(directory / "release"), read_severity(directory / "sealed")
    scans, covariates = release.find_mri_images(1), release.read_covariates()
    arguments = {
        "design": covariates.matrix,
        "centre": covariates.centre,
        "exercise": release.read_exercise(),
        "diagnoses": release.read_diagnoses(),
        "medications": release.read_medications(),
    }
    truth = np.array([hidden[sample_id] for sample_id in release.sample_ids])
    print_correlations(
        f"{settings.disease}, {settings.tier}", [*scans.values()], np.array([*scans]), truth, arguments
    )


@click.command()
@click.option("--base-seed", default=7100)
@click.option("--scans", default=3000, help="Per world. The held-out renderer, which is slow, gets a fifth.")
def main(base_seed: int, scans: int) -> None:
    print("| Scans | Overall | Shape | Tissue | No diagnoses | Excluded |\n|---|---|---|---|---|---|")
    sizes = {"people": round(scans / IMAGED_FRACTION), "variants": 512, "proteins": 120, "metabolites": 10}
    kinds = product(("standard", "rough"), ("dcm", "hcm", "hfpef", "ischaemic"))
    for seed, (tier, disease) in enumerate(kinds, base_seed):
        choices = {"seed": seed, "disease": disease, "tier": tier, "imaged_share": IMAGED_FRACTION}
        with tempfile.TemporaryDirectory() as directory:
            evaluate_world(WorldSettings.model_validate(sizes | choices), Path(directory))
    configs = product({"ordinary": ORDINARY, "rough": ROUGH}.items(), ("dilated", "stiff"))
    for seed, ((name, config), disease) in enumerate(configs, base_seed):
        with tempfile.TemporaryDirectory() as directory:
            cohort = write_cohort(
                Path(directory), replace(config, disease=disease), scans // 5, seed, render_held_out_scan
            )
            sample_indices = np.arange(len(cohort.paths))
            print_correlations(
                f"Held-out renderer: {disease}, {name}",
                cohort.paths,
                sample_indices,
                cohort.severity,
                cohort.arguments,
            )


if __name__ == "__main__":
    main()
