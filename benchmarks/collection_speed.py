"""Times cards from two large gzipped GWAS files, beside a bare Arrow parse of the same files.

    python -m benchmarks.collection_speed [--rows N] [--directory DIR]

Files in DIR are reused. Each command is a whole process, with the files in the page cache.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import tomli_w
from pyarrow import csv as arrow_csv

from benchmarks.speed import MENTIONS, POST_INTERVAL_SECONDS, REPEATS, CommandTimer, print_row, start_server
from benchmarks.summary_statistics_files import get_causal_region, write_gwas_file
from evidence.genomics.regions import Region

FILES = {"protein.regenie.gz": " ", "disease.tsv.gz": "\t"}
OTHER_LOCUS_COUNT = 20


def write_collection(directory: Path, row_count: int) -> None:
    """GENE0 is causal. The other exposures are loci of the same file that no earlier card has read."""
    exposure_path, outcome_path = (directory / name for name in FILES)
    if not outcome_path.exists():
        write_gwas_file(exposure_path, row_count, 1, file_format="regenie")
        write_gwas_file(outcome_path, row_count, 2, causal_beta=0.15, case_fraction=0.2)
    causal = get_causal_region(row_count)
    regions = [
        causal,
        *(Region(str(index + 2), causal.start, causal.end) for index in range(OTHER_LOCUS_COUNT)),
    ]
    exposures = [
        {"name": f"GENE{index}", "kind": "protein", "file": exposure_path.name, "region": str(region)}
        for index, region in enumerate(regions)
    ]
    outcomes = [{"name": "disease", "kind": "binary", "file": outcome_path.name}]
    (directory / "studies.toml").write_text(tomli_w.dumps({"exposures": exposures, "outcomes": outcomes}))


def time_arrow_parse(directory: Path) -> float:
    started = time.perf_counter()
    for name, delimiter in FILES.items():
        arrow_csv.read_csv(directory / name, parse_options=arrow_csv.ParseOptions(delimiter=delimiter))
    return time.perf_counter() - started


@click.command(help=__doc__)
@click.option("--rows", "row_count", default=8_000_000)
@click.option("--directory", type=click.Path(file_okay=False, exists=True, path_type=Path))
def main(row_count: int, directory: Path | None) -> None:
    with TemporaryDirectory() as home, TemporaryDirectory() as temporary_directory:
        timer, directory = CommandTimer(Path(home)), directory or Path(temporary_directory)
        write_collection(directory, row_count)
        click.echo(f"| Job, two files of {row_count:,} rows | Seconds | Peak GB |\n|---|---|---|")
        print_row("Bare Arrow parse", time_arrow_parse(directory))
        timer.run_command("world", "add", "gwas", directory)
        if "PP.H4" not in timer.time_command("First `card`", "card", "gwas", "GENE0"):
            raise click.ClickException("The card of the causal exposure has no estimate.")
        timer.time_command("A later `card`", "card", "gwas", "GENE0", repeats=REPEATS)
        with start_server(timer) as (slack, _):
            latencies = []
            for index in range(MENTIONS):
                sent = slack.send_mention(f"gwas GENE{index % 2 * (index // 2 % OTHER_LOCUS_COUNT + 1)}")
                latencies.append(slack.wait_for_card(sent).at - sent.at)
                time.sleep(POST_INTERVAL_SECONDS)
        print_row("Slack: mention to card, 95th percentile", float(np.quantile(latencies, 0.95)))


if __name__ == "__main__":
    main()
