"""Features of cavity size, wall thickness, contraction and filling, from the cine.

Scan files give no pixel size, so lengths are logarithms of pixels: a scanner's zoom only adds a constant.
Angles run from the direction of the right ventricle, so rotation does not matter.
"""

from collections.abc import Sequence

import numpy as np

from evidence.cardiac_mri.segmentation.cine import CineSegmentation
from evidence.cardiac_mri.segmentation.radial_sampling import Borders, compute_first_harmonic, take_per_row
from evidence.typing import Floats

CYCLE_PHASES = np.linspace(0, 1, 48, endpoint=False)
"""Times at which every area curve is read, whatever its number of frames."""


def compute_shape_features(cines: CineSegmentation, septum_angle: Floats) -> dict[str, Floats]:
    edge_features = _compute_border_features(cines.edge_diastole, cines.edge_systole, septum_angle)
    return (
        _compute_border_features(cines.diastole, cines.systole, septum_angle)
        | {f"edge_{name}": values for name, values in edge_features.items()}
        | {"right_ventricle": cines.adjacent_blood.mean(axis=1)}
        | compute_filling_features(cines.area_curves)
    )


def _compute_border_features(diastole: Borders, systole: Borders, septum_angle: Floats) -> dict[str, Floats]:
    radius, wall = diastole.radius, diastole.wall.mean(axis=1)
    to_septum = np.exp(-1j * septum_angle)
    # An akinetic segment displaces the cavity's systolic centre towards itself.
    displacement = (systole.centre - diastole.centre) / radius * to_septum
    return {
        "cavity_radius": np.log(radius),
        "wall_thickness": np.log(wall),
        "ejection_fraction": 1 - np.square(systole.radius / radius),
        "mass": np.log(wall * (2 * radius + wall)),
        "systolic_radius": np.log(systole.radius),
        "systolic_wall": np.log(systole.wall.mean(axis=1)),
        "septal_wall": (compute_first_harmonic(diastole.wall) * to_septum).real / wall,
        "sideways_wall": (compute_first_harmonic(diastole.wall) * to_septum).imag / wall,
        "thinnest_wall": np.log(diastole.wall.min(axis=1)),
        "thickest_wall": np.log(diastole.wall.max(axis=1)),
        "elongation": np.ptp(diastole.contour, axis=1) / radius,
        "uneven_motion": np.ptp(systole.contour / diastole.contour, axis=1) + 2 * np.abs(displacement),
        "septal_motion": displacement.real,
        "sideways_motion": displacement.imag,
        "uneven_thickening": np.abs(compute_first_harmonic(systole.wall - diastole.wall)) / wall,
    }


def compute_filling_features(areas: Sequence[Floats]) -> dict[str, Floats]:
    """The area curve's shape, timed by its own first harmonic, so that the first frame does not matter."""
    curves = np.array(
        [np.interp(CYCLE_PHASES * len(row), np.arange(len(row) + 1), [*row, row[0]]) for row in areas]
    )
    stroke = np.maximum(1 - curves.min(axis=1), 1e-3)
    curves = 1 + (curves - 1) / stroke[:, None]
    _, first, second = np.fft.rfft(curves, norm="forward").T[:3]
    relative_second = second * np.exp(-2j * np.angle(first))
    systolic_phase = 0.5 - np.angle(first) / (2 * np.pi)
    rates = np.diff(curves, append=curves[:, :1]) * len(CYCLE_PHASES)

    def get_filled_fraction(delay: float) -> Floats:
        return take_per_row(
            curves, np.rint((systolic_phase + delay) * len(CYCLE_PHASES)).astype(int) % len(CYCLE_PHASES)
        )

    return {
        "stroke_area": stroke,
        "mean_filling": curves.mean(axis=1),
        "peak_filling": rates.max(axis=1),
        "peak_ejection": -rates.min(axis=1),
        "early_filling": get_filled_fraction(0.125),
        "mid_filling": get_filled_fraction(0.25),
        "late_filling": get_filled_fraction(0.375),
        "beat_skew": relative_second.imag,
        "beat_dwell": relative_second.real,
        # Informative only where cines are gated to start together; otherwise it is noise, and gets no weight.
        "beat_delay": np.sin(np.angle(first)),
    }
