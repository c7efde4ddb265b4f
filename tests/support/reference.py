"""Inputs, and what the field's reference software returned for them. See tests/reference/README.md."""

import json
from pathlib import Path

from tests.support.external_data import DATA_DIRECTORY

BUNDLED = Path(__file__).parents[1] / "reference"


def load_cases(family):
    """Every case of a family, by name: the bundled ones and any under $TARGETCARD_TEST_DATA."""
    directories = [DATA_DIRECTORY / "reference"] if DATA_DIRECTORY else []
    paths = {
        path.stem: path
        for directory in [*directories, BUNDLED]
        for path in (directory / family).glob("*.json")
    }
    return {name: json.loads(path.read_text(encoding="utf-8")) for name, path in sorted(paths.items())}


def get_output(case, result):
    """What the reference returned, or None where it has no answer or is known to be wrong."""
    entry = case["results"].get(result, {})
    return None if "do_not_match" in entry else entry.get("output")
