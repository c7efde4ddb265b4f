"""Segmentation of the cines and T1 maps of a batch of scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evidence.cardiac_mri.segmentation.cine import CineSegmentation, segment_cines
from evidence.cardiac_mri.segmentation.radial_sampling import compute_first_harmonic
from evidence.cardiac_mri.segmentation.t1 import T1Protocol, T1Segmentation, segment_t1_maps
from evidence.io.mri_scans import Scan
from evidence.typing import Floats


@dataclass(frozen=True)
class Segmentation:
    cines: CineSegmentation
    maps: T1Segmentation
    septum_angle: Floats
    """For each scan, the direction of the right ventricle in the image, in radians."""


def segment_scans(scans: Sequence[Scan], protocol: T1Protocol, model_directory: Path) -> Segmentation:
    """`scans` holds at least one scan."""
    cines = segment_cines([scan.cine for scan in scans], model_directory)
    maps = segment_t1_maps(scans, cines.diastole, protocol)
    # Fat resembles blood in the cine, but not in a T1 map.
    t1_weights = np.full_like(cines.adjacent_blood, 0.2)
    np.add.at(t1_weights, maps.scan_index[maps.is_detected], maps.adjacent_blood[maps.is_detected])
    return Segmentation(cines, maps, np.angle(compute_first_harmonic(cines.adjacent_blood * t1_weights)))
