"""Test inputs that hold other people's data, and so are kept outside the repository."""

import os
from pathlib import Path

import pytest

DATA_DIRECTORY = Path(path) if (path := os.environ.get("TARGETCARD_TEST_DATA")) else None

requires_external_data = pytest.mark.skipif(DATA_DIRECTORY is None, reason="TARGETCARD_TEST_DATA is not set")
