"""Features that need no segmentation, for cohorts in which the segmenter fails.

They describe rings around the centroid of the cine's motion. Only diagnoses can give them a direction.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from evidence.cardiac_mri.features.shape import compute_filling_features
from evidence.cardiac_mri.segmentation import radial_sampling
from evidence.io.mri_scans import Scan
from evidence.typing import Floats

RING_RADII = radial_sampling.make_steps(0.25, 2.0, 8)
"""In RMS distances of the motion from its centroid."""
RING_PERCENTILES = (25, 50, 75)


def compute_unsegmented_features(scans: Sequence[Scan]) -> dict[str, Floats]:
    rows, curves = zip(*map(_describe_scan, scans), strict=True)
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | compute_filling_features(
        curves
    )


def _describe_scan(scan: Scan) -> tuple[dict[str, float], Floats]:
    """The spatial features, and the moving region's mean intensity in each frame over its maximum."""
    cine = scan.cine - scan.cine.min()
    motion = cv2.GaussianBlur(cine.std(axis=0), (0, 0), max(cine.shape[1:]) / 80)
    weights = np.maximum(motion / (motion.max() + 1e-9) - 0.4, 1e-9)
    moments = cv2.moments(weights)
    centroid = np.array([moments["m10"] + 1j * moments["m01"]]) / moments["m00"]
    spread = np.sqrt((moments["mu20"] + moments["mu02"]) / moments["m00"] + 1)
    curve = np.tensordot(cine, weights / weights.sum(), 2) + 1e-9
    points = radial_sampling.make_ray_points(centroid, np.zeros(1), np.array([spread]), RING_RADII)
    brightest = curve.max()
    # A T1 map is taken to cover the cine's field of view.
    t1 = scan.t1[len(scan.t1) // 2] if len(scan.t1) else np.full_like(motion, np.nan)
    images = {
        "diastole": cine[curve.argmax()] / brightest,
        "systole": cine[curve.argmin()] / brightest,
        "motion": motion / brightest,
        "t1": cv2.resize(t1, motion.shape[::-1]),
    }
    features = {"motion_radius": np.log(spread), "motion_area": np.log(weights.sum())}
    for name, image in images.items():
        rings = np.percentile(radial_sampling.sample_images([image], points)[0], RING_PERCENTILES, axis=0)
        features |= {
            f"{name}_ring_{ring}_quartile_{k + 1}": value for (k, ring), value in np.ndenumerate(rings)
        }
    return features, curve / brightest
