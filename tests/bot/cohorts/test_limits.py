"""Input past a size limit produces an error message, even under a memory cap."""

import gzip
import subprocess
import sys

import pytest

from tests.support.cohort import format_vcf, make_cohort, write_cohort

COHORT = make_cohort(sample_count=60, background_count=0)
CAPPED_SCRIPT = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
from bot.cli.main import main
main(["world", "check", sys.argv[1]])
"""


def write_gzip_bomb(path, start, piece):
    """A small file that inflates to 4 GB, which is more than the cap."""
    member = gzip.compress(piece * ((1 << 22) // len(piece)))
    path.write_bytes(gzip.compress(start) + member * 1024)


def write_long_vcf_line(directory):
    write_gzip_bomb(directory / "array.vcf.gz", b"##", b"x")


def write_long_table_line(directory):
    write_gzip_bomb(directory / "npx.csv", b"eid,A\n1,", b"7")


def write_excess_samples(directory):
    write_gzip_bomb(directory / "array.fam", b"", b"0 7 0 0 0 -9\n")


def write_excess_vcf_samples(directory):
    header = format_vcf(["id"], []).encode().rstrip()
    (directory / "array.vcf.gz").write_bytes(gzip.compress(header + b"\tid" * 60_000_000 + b"\n", 1))


def write_excess_variants(directory):
    with (directory / "array.bed").open("r+b") as sparse:
        sparse.truncate(3 + 15 * 100_000_001)


def write_excess_alleles(directory):
    line = f"1 5 rs1 A {','.join('C' * index for index in range(1, 257))} . . . GT {' '.join(['0/1'] * 60)}"
    (directory / "array.vcf.gz").write_bytes(gzip.compress(format_vcf(COHORT.ids, [line]).encode()))


def write_excess_columns(directory):
    names = ",".join(f"P{index}" for index in range(100_001))
    (directory / "npx.csv").write_text(f"eid,{names}\n{COHORT.ids[0]}{',1' * 100_001}\n")


def write_excess_outcomes(directory):
    with (directory / "cohort.toml").open("a") as config:
        config.writelines(f'[[outcomes]]\nname = "o{index}"\nkind = "binary"\n' for index in range(50))


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces RLIMIT_AS")
@pytest.mark.parametrize(
    ("genotypes", "enlarge", "message"),
    [
        ("vcf.gz", write_long_vcf_line, "256 MB"),
        ("bed", write_long_table_line, "2 MB"),
        ("bed", write_excess_samples, "2,000,000 people"),
        ("vcf.gz", write_excess_vcf_samples, "2,000,000 people"),
        ("bed", write_excess_variants, "100,000,000 variants"),
        ("vcf.gz", write_excess_alleles, "255 alleles"),
        ("bed", write_excess_columns, "100,000 columns"),
        ("bed", write_excess_outcomes, "50"),
    ],
)
def test_oversized_input_is_rejected_under_a_memory_cap(tmp_path, monkeypatch, genotypes, enlarge, message):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    enlarge(directory := write_cohort(COHORT, tmp_path / "data", genotypes, "csv"))

    result = subprocess.run(
        [sys.executable, "-c", CAPPED_SCRIPT, directory], capture_output=True, text=True, check=False
    )

    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert message in result.stderr.splitlines()[-1]
