"""The example bundles, recorded from real runs: one on published data, the rest on a simulated cohort."""

from pathlib import Path

EXAMPLES_DIRECTORY = Path(__file__).parent / "example_bundles"
EXAMPLES = {
    "pcsk9": "PCSK9 on coronary artery disease, from published summary statistics",
    "driver": "A likely causal protein",
    "decoy": "A decoy: associated with the disease, but not a cause",
    "pair-before": "Two proteins that the cohort cannot tell apart",
    "pair-after": "The same pair, after an experiment",
    "surrogate": "A surrogate: it affects the scan, and must not be advanced",
    "failed-check": "A run in which a check failed",
}


def get_example_path(name: str, directory: Path = EXAMPLES_DIRECTORY) -> Path:
    return directory / f"{name}.json"


def find_bundle(text: str) -> Path:
    """Return the file that `text` names, or else the example of that name."""
    return get_example_path(text) if text in EXAMPLES and not Path(text).is_file() else Path(text)
