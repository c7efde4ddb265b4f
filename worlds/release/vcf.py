"""Writes genotypes as a gzipped VCF."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from isal import igzip

from worlds import parameter_ranges
from worlds.model.simulation import WorldSimulation
from worlds.release.tables import draw_row_order

CHROMOSOMES = 22
BLOCK_GAP, VARIANT_GAP = (2_000_000, 6_000_000), (500, 9_000)  # base pairs
COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]


def write_vcf(simulation: WorldSimulation, release: Path, report_progress: Callable[[float], None]) -> None:
    genome, settings, rng = simulation.genome, simulation.settings, simulation.streams("vcf")
    rows = draw_row_order(simulation, "genotypes", np.arange(settings.people))
    missing_rate = (
        parameter_ranges.MESSY_MISSING_CALLS if settings.messy else parameter_ranges.MISSING_CALLS
    ).draw(rng)
    calls = ["0|0", "0|1", "1|0", "1|1", ".|."] if rng.random() < 0.5 else ["0/0", "0/1", "0/1", "1/1", "./."]
    # A call and the tab before it are four bytes, so a line is one look-up into this table.
    *call_codes, missing = np.frombuffer("".join(f"\t{call}" for call in calls).encode(), np.uint32)
    table, sites = np.array(call_codes), _format_variant_fields(simulation)
    with (
        (release / "genotypes.vcf.gz").open("wb") as raw,
        igzip.IGzipFile(filename="", mode="wb", fileobj=raw, compresslevel=1, mtime=0) as file,
    ):
        file.write(_format_header(simulation.cohort.ids[rows].tolist()))
        for block in range(genome.block_count):
            first, second = genome.haplotype_indices[block][:, rows].astype(np.intp)
            for variant in genome.get_block_variants(block):
                pool = genome.pools[variant]
                line = table.take(2 * pool.take(first) + pool.take(second))
                line[rng.integers(len(line), size=rng.poisson(missing_rate * len(line)))] = missing
                file.write(sites[variant] + line.tobytes() + b"\n")
            report_progress((block + 1) / genome.block_count)


def _format_header(samples: list[str]) -> bytes:
    lines = [
        "##fileformat=VCFv4.2",
        *(f"##contig=<ID={number + 1}>" for number in range(CHROMOSOMES)),
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(COLUMNS + samples),
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def _format_variant_fields(simulation: WorldSimulation) -> list[bytes]:
    """The fixed columns of each variant's line."""
    genome, rng = simulation.genome, simulation.streams("positions")
    chromosome = 1 + genome.block * CHROMOSOMES // genome.block_count
    gaps = rng.integers(*VARIANT_GAP, len(chromosome))
    gap_divisor = max(
        1, genome.block_count // 1_000
    )  # so that positions fit in 32 bits however many blocks there are
    gaps[np.diff(genome.block, prepend=-1) > 0] = rng.integers(*BLOCK_GAP, genome.block_count) // gap_divisor
    distance = gaps.cumsum()
    position = distance - (distance - gaps)[np.searchsorted(chromosome, chromosome)]
    alleles = rng.permuted(np.tile(list("ACGT"), (len(chromosome), 1)), axis=1)
    return [
        f"{chrom}\t{pos}\t{name}\t{ref}\t{alt}\t.\tPASS\t.\tGT".encode()
        for chrom, pos, name, (ref, alt, *_) in zip(chromosome, position, genome.names, alleles, strict=True)
    ]
