"""Quality control of segmented cines.

No rule compares a scan with the cohort, or limits a size or an ejection fraction to the normal range: such
rules would exclude the most diseased hearts.
"""

import numpy as np

from evidence.cardiac_mri.segmentation.cine import CineSegmentation
from evidence.typing import Floats

QUALITY_FEATURES = ("confidence", "displacement", "cycle_amplitude")
NO_VENTRICLE = "no ventricle found"
MAX_DISPLACEMENT = 0.15
"""In cavity radii per frame. Contraction displaces the blood pool less than this, and breathing more."""
MIN_CYCLE_AMPLITUDE = 0.03
"""As a fraction of the blood pool's area. An untriggered cine has less, and a failing heart has over 0.08."""


def compute_quality_features(cines: CineSegmentation) -> dict[str, Floats]:
    first_harmonics = [
        curve @ np.exp(2j * np.pi * np.arange(len(curve)) / len(curve)) for curve in cines.area_curves
    ]
    frame_counts = np.array([len(curve) for curve in cines.area_curves])
    peak_to_peak = 4 * np.abs(first_harmonics) / frame_counts * (frame_counts > 1)
    return dict(zip(QUALITY_FEATURES, (cines.confidence, cines.displacement, peak_to_peak), strict=True))


def find_failure_reasons(cines: CineSegmentation) -> list[str]:
    """For each cine, the first rule that it fails, or an empty string."""
    failed_rules = {
        NO_VENTRICLE: ~cines.is_detected,
        "motion": cines.displacement > MAX_DISPLACEMENT,
        "no heartbeat": compute_quality_features(cines)["cycle_amplitude"] < MIN_CYCLE_AMPLITUDE,
    }
    return np.select(list(failed_rules.values()), list(failed_rules), "").tolist()
