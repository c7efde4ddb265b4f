from contextlib import suppress

import nibabel
import numpy as np
import pytest

from evidence.io import mri_scans
from evidence.io.mri_scans import ScanError, read_scan

CINE = np.random.default_rng(0).integers(0, 255, (3, 4, 16, 20), dtype=np.uint8)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray])
@pytest.mark.parametrize("dtype", ["uint8", ">i2", "float16", "float64"])
def test_pixels_are_read_as_they_were_saved(tmp_path, save, layout, dtype):
    save(tmp_path / "a.npz", cine=layout(CINE.astype(dtype)), t1map=layout(CINE[0, 0].astype(dtype)))

    read = read_scan(tmp_path / "a.npz")

    np.testing.assert_array_equal(read.cine, CINE[1])
    np.testing.assert_array_equal(read.t1, CINE[0, :1])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_corrupt_file_fails_or_reads_correctly(tmp_path, save):
    path, rng = tmp_path / "a.npz", np.random.default_rng(1)
    save(path, cine=CINE)
    content = path.read_bytes()
    for offset in [
        *range(200),
        *range(len(content) - 100, len(content)),
        *rng.integers(len(content), size=50),
    ]:
        path.write_bytes(
            content[:offset] + bytes([content[offset] ^ rng.integers(1, 256)]) + content[offset + 1 :]
        )
        with suppress(ScanError):
            np.testing.assert_array_equal(read_scan(path).cine, CINE[1])
        path.write_bytes(content[:offset])
        with pytest.raises(ScanError, match="unreadable"):
            read_scan(path)


@pytest.mark.parametrize(
    ("arrays", "reason"),
    [
        ({"cine": CINE.astype(object)}, "unreadable"),
        ({"movie": CINE}, "no four-dimensional cine"),
        ({"cine": CINE[0]}, "no four-dimensional cine"),
        ({"cine": CINE[:0]}, "no four-dimensional cine"),
        ({"cine": 0 * CINE}, "blank"),
    ],
)
def test_other_contents_fail_with_a_reason(tmp_path, arrays, reason):
    np.savez(tmp_path / "a.npz", **arrays)

    with pytest.raises(ScanError, match=reason):
        read_scan(tmp_path / "a.npz")


def test_a_small_file_that_unpacks_past_the_limit_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(mri_scans, "MAX_BYTES", 10_000)
    np.savez_compressed(tmp_path / "a.npz", cine=np.zeros((4, 4, 64, 64), np.uint8))

    with pytest.raises(ScanError, match="too large"):
        read_scan(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
def test_nifti_axes_are_x_y_slices_and_frames(tmp_path, name):
    nibabel.save(nibabel.Nifti1Image(CINE.transpose(3, 2, 0, 1), np.eye(4)), tmp_path / name)

    np.testing.assert_array_equal(read_scan(tmp_path / name).cine, CINE[1])


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("length", [0, 100, 1000])
def test_a_truncated_nifti_file_is_unreadable(tmp_path, name, length):
    path = tmp_path / name
    nibabel.save(nibabel.Nifti1Image(CINE.transpose(3, 2, 0, 1), np.eye(4)), path)
    path.write_bytes(path.read_bytes()[:length])

    with pytest.raises(ScanError, match="unreadable"):
        read_scan(path)


def test_a_nifti_volume_is_not_read_as_a_cine(tmp_path):
    nibabel.save(nibabel.Nifti1Image(CINE[0].T, np.eye(4)), tmp_path / "a.nii")

    with pytest.raises(ScanError, match="no four-dimensional cine"):
        read_scan(tmp_path / "a.nii")
