"""Small array helpers that the generator, the scorer and the audit share."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np


def standardise_values(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def compute_correlation(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.mean(standardise_values(first) * standardise_values(second)))


def draw_correlated(rng: np.random.Generator, values: np.ndarray, r: float) -> np.ndarray:
    """Draw a unit-variance float32 vector with correlation `r` to `values`, which have unit variance."""
    result = rng.standard_normal(len(values), dtype=np.float32)
    result *= float(np.sqrt(1 - r * r))
    result += float(r) * values
    return result


def select_top_fraction(values: np.ndarray, fraction: float) -> np.ndarray:
    """Return a mask of the highest `fraction` of `values`."""
    return values > np.quantile(values, 1 - fraction)


def write_npz(path: Path, arrays: Mapping[str, np.ndarray], *, compress: bool = False) -> None:
    """Like `numpy.savez`, at compression level 1: noisy images gain little from higher levels."""
    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(path, "w", method, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:  # a fixed 1980 timestamp keeps the bytes stable
                np.lib.format.write_array(member, np.asarray(array), allow_pickle=False)
