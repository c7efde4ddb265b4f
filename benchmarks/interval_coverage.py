"""How often a card's 95% MR interval contains the true effect on the outcome as measured.

    python -m benchmarks.interval_coverage --seed N

Every protein has a valid instrument, is confounded, and is read through the whole path from files to card.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np

from tests.support.interval_coverage import check_interval_coverage


@click.command(help=__doc__)
@click.option("--seed", type=int, required=True)
@click.option("--cohorts", default=50, show_default=True)
def main(seed: int, cohorts: int) -> None:
    is_covered = []
    for offset in range(cohorts):
        with TemporaryDirectory() as directory:
            is_covered += check_interval_coverage(seed + offset, Path(directory))
    click.echo(
        f"{sum(is_covered):,} of {len(is_covered):,} intervals cover the truth: {np.mean(is_covered):.1%}"
    )


if __name__ == "__main__":
    main()
