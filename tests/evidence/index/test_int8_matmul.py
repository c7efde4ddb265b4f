import os
import sys
from importlib.abc import MetaPathFinder

import numpy as np
import pytest

from evidence.index.pqtl import int8_matmul
from evidence.index.pqtl.prefilter import TILE_SAMPLES


def test_the_product_is_exact_at_the_largest_values_and_tile():
    rng = np.random.default_rng(0)
    left = rng.integers(128, size=(5, TILE_SAMPLES), dtype=np.uint8)
    right = rng.integers(-127, 128, size=(TILE_SAMPLES, 7), dtype=np.int8)
    left[0], right[:, 0], right[:, 1] = 127, 127, -127

    np.testing.assert_array_equal(
        int8_matmul.multiply_int8(left, right), left.astype(int) @ right.astype(int)
    )


def test_telemetry_is_switched_off_before_the_runtime_loads(monkeypatch):
    class ImportBlocker(MetaPathFinder):
        def find_spec(self, name, path, target=None):
            if name == "onnxruntime":
                raise ImportError(f"switch={os.environ['ORT_DISABLE_TELEMETRY']}")

    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    monkeypatch.delitem(sys.modules, "onnxruntime", raising=False)
    monkeypatch.setattr(sys, "meta_path", [ImportBlocker(), *sys.meta_path])

    with pytest.raises(ImportError, match="switch=1"):
        int8_matmul._get_session.__wrapped__()
