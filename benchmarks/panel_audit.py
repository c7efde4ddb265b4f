"""Audits the 20 panel worlds at 54,000 people, with few proteins and no images.

python -m benchmarks.panel_audit [--base-seed N]
"""

import sys
import tempfile
from pathlib import Path

import click

from worlds.generate import generate
from worlds.panel import PANEL_SEED, spread
from worlds.validation.runner import audit_world


@click.command()
@click.option("--base-seed", default=PANEL_SEED, help="Another seed audits a panel-like spread instead.")
def main(base_seed: int) -> None:
    worlds = spread(base_seed, variants=768, proteins=100, metabolites=12)
    passed_count = check_count = 0
    for name, settings in worlds.items():
        with tempfile.TemporaryDirectory() as directory:
            generate(settings, Path(directory), scans=False)
            results = audit_world(Path(directory, "release"), Path(directory, "sealed"))
        failed = [result for result in results if not result.passed]
        passed_count, check_count = passed_count + (not failed), check_count + len(results)
        print(f"{name:13} {len(results) - len(failed)} of {len(results)} checks pass", flush=True)
        for result in failed:
            print(f"    {result.check}, {result.subject}: {result.detail}")
    print(f"{passed_count} of {len(worlds)} worlds pass, in {check_count} checks.")
    sys.exit(passed_count < len(worlds))


if __name__ == "__main__":
    main()
