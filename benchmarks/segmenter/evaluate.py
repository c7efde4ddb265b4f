"""Agreement of the segmenter with expert masks, at several image sizes and random rotations.

python -m benchmarks.segmenter.evaluate SCANS [--models DIRECTORY] [--rotations N]

With `--models`, the directory of `train`'s folds, each patient is segmented by the networks that held them
out. Without it the shipped networks are used, which is a fair test only on patients they were not trained on.
"""

import sys
from pathlib import Path

import click
import cv2
import numpy as np
from scipy.stats import pearsonr

from benchmarks.segmenter import FOLD_COUNT
from evidence.cardiac_mri.features.quality import find_failure_reasons
from evidence.cardiac_mri.segmentation.cine import segment_cines
from evidence.cardiac_mri.segmentation.networks import MODEL_DIRECTORY
from evidence.cardiac_mri.segmentation.radial_sampling import DIRECTIONS
from evidence.typing import Floats
from worlds.mri.templates import CAVITY, MYOCARDIUM

SIZES = (96, 128, 192)


def transform_images(images: Floats, size: int, angle: float) -> Floats:
    """Rotate square `images` by `angle` degrees about their centre, and resize them to `size`."""
    side = images.shape[-1]
    rotation = cv2.getRotationMatrix2D(((side - 1) / 2, (side - 1) / 2), angle, 1)
    interpolation = cv2.INTER_AREA if size < side else cv2.INTER_LINEAR
    rotated = (cv2.warpAffine(image, rotation, (side, side)) for image in images.astype(np.float32))
    return np.array([cv2.resize(image, (size, size), interpolation=interpolation) for image in rotated])


def compare_with_expert(
    path: Path, size: int, angle: float, model_directory: Path
) -> tuple[str, list[float]]:
    """The failure reason; and the Dice coefficient, then radius, wall and ejection fraction, each as measured
    and by the expert. Lengths are fractions of the image's side."""
    with np.load(path) as arrays:
        cine, masks = arrays["cine"][len(arrays["cine"]) // 2], arrays["mask"]
    result = segment_cines([transform_images(cine, size, angle)], model_directory)
    diastole, mask_size = result.diastole, masks.shape[-1]
    points = (diastole.centre[0] + diastole.contour[0] * DIRECTIONS + 0.5 + 0.5j) / size
    # Filling a polygon includes its edge, so the masks are compared on a much finer grid.
    fine_size = 4 * mask_size
    vertices = np.rint(np.column_stack([points.real, points.imag]) * fine_size - 0.5).astype(np.int32)
    predicted = cv2.fillPoly(np.zeros((fine_size, fine_size), np.uint8), [vertices], (1,))
    expected = transform_images(masks[:1] == CAVITY, fine_size, angle)[0] > 0.5
    inner, systolic = np.sqrt((masks == CAVITY).mean(axis=(1, 2)) / np.pi)
    outer = np.sqrt((masks[0] >= MYOCARDIUM).mean() / np.pi)
    return find_failure_reasons(result)[0], [
        2 * (predicted * expected).sum() / (predicted.sum() + expected.sum()),
        *(diastole.radius[0] / size, inner),
        *(float(diastole.wall.mean()) / size, outer - inner),
        *(1 - (result.systole.radius[0] / diastole.radius[0]) ** 2, 1 - (systolic / inner) ** 2),
    ]


@click.command()
@click.argument("scan_directory", type=click.Path(exists=True, path_type=Path))
@click.option("--models", type=click.Path(exists=True, path_type=Path))
@click.option("--rotations", default=8, help="For each patient and size. The first is zero degrees.")
@click.option("--seed", default=1)
def main(scan_directory: Path, models: Path | None, rotations: int, seed: int) -> None:
    rng = np.random.default_rng(seed)
    print("| Size | Measured | Median Dice | Lowest Dice | r, radius | r, wall | r, EF | Excluded |")
    print("|---|---|---|---|---|---|---|---|")
    for size in SIZES:
        rows, failures = [], []
        for index, path in enumerate(sorted(scan_directory.glob("*.npz"))):
            model_directory = models / f"fold-{index % FOLD_COUNT}" if models else MODEL_DIRECTORY
            if not model_directory.is_dir():
                print(f"Skipped {path.stem}: {model_directory} does not exist.", file=sys.stderr)
                continue
            for angle in (0, *rng.uniform(0, 360, rotations - 1)):
                reason, row = compare_with_expert(path, size, angle, model_directory)
                if reason:
                    failures.append(path.stem)
                else:
                    rows.append(row)
        dice, *columns = np.array(rows).T
        correlations = " | ".join(f"{pearsonr(columns[k], columns[k + 1]).statistic:.3f}" for k in (0, 2, 4))
        excluded = ", ".join(f"{name} x{failures.count(name)}" for name in sorted(set(failures)))
        print(
            f"| {size} | {len(rows) / (len(rows) + len(failures)):.1%} | {np.median(dice):.3f} "
            f"| {dice.min():.2f} | {correlations} | {excluded} |"
        )


if __name__ == "__main__":
    main()
