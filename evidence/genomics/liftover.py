"""Convert positions between genome builds with a UCSC chain file."""

import gzip
import zlib
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np

from evidence.errors import InputError
from evidence.genomics.associations import ALLELE_FIELDS, Associations
from evidence.genomics.builds import BUILDS_BY_CHROMOSOME_1_LENGTH, Build
from evidence.genomics.regions import POSITION_BITS, Region, get_chromosome_code, get_spans, unpack_loci
from evidence.typing import Bools, Ints, Strings

MAX_CHAIN_BYTES = 64 << 20
REGION_SAMPLE_COUNT = 1001


@dataclass(frozen=True, eq=False)
class Chain:
    """Ungapped alignment blocks, sorted by `source_start`. Starts are each block's lowest packed locus."""

    source_start: Ints
    target_start: Ints
    length: Ints
    is_reversed: Bools
    source_build: Build | None
    target_build: Build | None

    @cached_property
    def inverse(self) -> Chain:
        order = np.argsort(self.target_start, kind="stable")
        return Chain(
            self.target_start[order],
            self.source_start[order],
            self.length[order],
            self.is_reversed[order],
            self.target_build,
            self.source_build,
        )

    def get_directions(self, source: Build | None, target: Build | None) -> list[Chain]:
        """Return those of this chain and its inverse that may convert `source` to `target`."""
        return [
            chain
            for chain in (self, self.inverse)
            if _may_be_equal(chain.source_build, source) and _may_be_equal(chain.target_build, target)
        ]

    def lift_loci(self, loci: Ints) -> tuple[Ints, Bools]:
        """Return the converted loci, 0 where unmapped, and whether each changes strand."""
        block = np.maximum(np.searchsorted(self.source_start, loci, side="right") - 1, 0)
        offset = loci - self.source_start[block]
        is_mapped = (offset >= 0) & (offset < self.length[block])
        is_reversed = self.is_reversed[block] & is_mapped
        target_offset = np.where(is_reversed, self.length[block] - 1 - offset, offset)
        return np.where(is_mapped, self.target_start[block] + target_offset, 0), is_reversed

    def lift_associations(self, associations: Associations) -> Associations:
        """Return the same rows in the target build. Unmapped rows and inverted indels lose their position."""
        loci, is_reversed = self.lift_loci(associations.locus)
        is_invertible = complement_alleles(associations.effect_allele) != ""
        is_invertible &= complement_alleles(associations.other_allele) != ""
        chromosome, position = unpack_loci(np.where(is_reversed & ~is_invertible, 0, loci))
        effect, other, reference = (
            np.where(is_reversed & is_invertible, complement_alleles(alleles), alleles)
            for alleles in (getattr(associations, name) for name in ALLELE_FIELDS)
        )
        return replace(
            associations,
            chromosome=chromosome,
            position=position,
            effect_allele=effect,
            other_allele=other,
            reference_allele=reference,
            build=self.target_build,
        )

    def lift_region(self, region: Region) -> Region | None:
        """Return the span that `region` maps to, without fragments that map far from the rest."""
        samples = np.linspace(*region.get_locus_range(), REGION_SAMPLE_COUNT).round().astype(np.int64)
        loci = self.lift_loci(samples)[0]
        loci = np.sort(loci[loci > 0])
        if not len(loci):
            return None
        max_distance = max(2 * (region.end - region.start), 1_000_000)
        distances = np.abs(loci - loci[len(loci) // 2])
        return get_spans(loci[distances <= max_distance])[0]


def complement_alleles(alleles: Strings) -> Strings:
    """Return the complement of each single base, and "" for any other allele."""
    return np.select([alleles == base for base in "ACGT"], list("TGCA"), "")


def convert_build(associations: Associations, build: Build, chain: Chain | None = None) -> Associations:
    """Return the same rows with positions in `build`, from their second position or through `chain`."""
    if associations.build is not None and (projections := project_positions(associations, build, chain)):
        return replace(projections[0], build=build)
    raise InputError(
        f"Cannot convert {associations.source} from {associations.build or 'an unknown build'} to {build}. "
        "State its build, and give a chain file between the two builds."
    )


def convert_region(region: Region, source: Build, target: Build, chain: Chain | None) -> Region | None:
    """Return `region` in `target`, or None if `chain` does not convert it."""
    if source == target:
        return region
    directions = chain.get_directions(source, target) if chain else []
    return directions[0].lift_region(region) if directions else None


def project_positions(
    associations: Associations, build: Build | None, chain: Chain | None
) -> list[Associations]:
    """Return every version of `associations` whose positions may be in `build`, where None is unknown."""
    if build is not None and associations.build == build:
        return [associations]
    projections = [associations] if _may_be_equal(associations.build, build) else []
    if _may_be_equal("GRCh37", build) and associations.grch37_position.any():
        projections.append(replace(associations, position=associations.grch37_position, build="GRCh37"))
    if chain:
        directions = chain.get_directions(associations.build, build)
        projections += [direction.lift_associations(associations) for direction in directions]
    return projections


def read_chain(path: Path) -> Chain:
    if not path.is_file():
        raise InputError(f"The chain file {path} does not exist.")
    status = path.stat()
    try:
        return _parse_chain(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    except ValueError, IndexError, EOFError, OverflowError, gzip.BadGzipFile, zlib.error:
        raise InputError(f"{path.name} is damaged or is not a UCSC chain file.") from None


@lru_cache(maxsize=4)
def _parse_chain(path: Path, file_identity: tuple[int, ...]) -> Chain:
    with path.open("rb") as file:
        is_gzipped = file.peek(2)[:2] == b"\x1f\x8b"
        content = (gzip.GzipFile(fileobj=file) if is_gzipped else file).read(MAX_CHAIN_BYTES + 1)
    if len(content) > MAX_CHAIN_BYTES:
        raise InputError(f"{path.name} is past the limit of {MAX_CHAIN_BYTES >> 20} MB for a chain file.")
    blocks: list[Ints] = []
    builds: list[Build | None] = [None, None]
    for record in ("\n" + content.decode()).split("\nchain")[1:]:
        header_line, _, body = record.partition("\n")
        header = header_line.split()
        source_code, target_code = get_chromosome_code(header[1]), get_chromosome_code(header[6])
        if not source_code or not target_code:
            continue
        if source_code == target_code == 1:
            builds = [BUILDS_BY_CHROMOSOME_1_LENGTH.get(int(header[index])) for index in (2, 7)]
        numbers = [*body.partition("#")[0].split(), "0", "0"]
        length, source_gap, target_gap = np.array(numbers, np.int64).reshape(-1, 3).T
        source_start = int(header[4]) + np.cumsum(length + source_gap) - length - source_gap
        target_start = int(header[9]) + np.cumsum(length + target_gap) - length - target_gap
        if is_reversed := header[8] == "-":
            target_start = int(header[7]) - target_start - length
        source_start += (source_code << POSITION_BITS) + 1
        target_start += (target_code << POSITION_BITS) + 1
        blocks.append(np.stack([source_start, target_start, length, np.full(len(length), is_reversed)]))
    table = np.concatenate(blocks, axis=1)
    table = table[:, np.argsort(table[0], kind="stable")]
    return Chain(table[0], table[1], table[2], table[3] > 0, builds[0], builds[1])


def _may_be_equal(first: Build | None, second: Build | None) -> bool:
    return first is None or second is None or first == second
