"""Read access to a built index. Each part is read and verified on first use."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from evidence.cohort.protocols import Gene
from evidence.errors import InputError
from evidence.index.checksums import ChecksummedDirectory
from evidence.index.model import DesignMatrix, LeadVariants, Loci, Molecules, PairEffects, Scales, Transcripts
from evidence.index.storage import ChecksummedMatrix, load_array, load_record
from evidence.io.genotypes.variants import DOSAGE_SCALE, MISSING_CALL, Variants
from evidence.typing import Bools, Floats, Ints, Strings

METHOD_VERSION = 4
"""Raise it with any change to what an index holds or how it is computed, so that indexes are rebuilt."""

ScannedKind = Literal["protein", "metabolite"]


class CohortIndex:
    """A built index. Per-sample arrays follow `sample_ids`. All arrays are read-only."""

    def __init__(self, files: ChecksummedDirectory) -> None:
        self.files, self.directory = files, files.path
        self._manifest: dict[str, Any] = self.read_json("manifest.json")
        self._molecules: dict[ScannedKind, Molecules] = {}
        if self._manifest["method_version"] != METHOD_VERSION:
            raise InputError(
                f"The index in {self.directory} was built by another version of targetcard. "
                "Delete that directory, and it will be rebuilt."
            )

    @classmethod
    def from_directory(cls, directory: Path) -> CohortIndex:
        """Open the output of `build_index`, taking its current contents as correct."""
        return cls(ChecksummedDirectory.compute_checksums(directory))

    def read_json(self, name: str) -> Any:
        return json.loads(bytes(self.files.read_range(name)))

    @property
    def notes(self) -> list[str]:
        """What was skipped or assumed. Names no participant."""
        return self._manifest["notes"]

    @cached_property
    def sample_ids(self) -> Strings:
        return load_array(self.files, "sample_ids.npy")

    @cached_property
    def variants(self) -> Variants:
        return load_record(self.files, "variants", Variants)

    @cached_property
    def frequency(self) -> Floats:
        """Of each variant's ALT allele, among those called."""
        return load_array(self.files, "frequency.npy")

    @cached_property
    def ld_block(self) -> Ints:
        """Each variant's LD block. Neighbours in different blocks are nearly uncorrelated."""
        return load_array(self.files, "ld_block.npy")

    @cached_property
    def scanned(self) -> Bools:
        """Which variants were tested against every molecule: all, unless the file had to be thinned."""
        return load_array(self.files, "scanned.npy")

    def read_dosages(self, rows: Ints | list[int] | slice) -> Floats:
        """float32 (rows, samples) ALT dosages, with a missing call set to the variant's mean."""
        codes = self._codes[rows]
        dosages = codes / np.float32(DOSAGE_SCALE)
        np.copyto(dosages, 2 * self.frequency[rows, None], where=codes == MISSING_CALL, casting="same_kind")
        return dosages

    def read_calls(self, row: int) -> Floats:
        """float32 (samples,) ALT dosages, NaN where missing."""
        codes = self._codes[row]
        return np.where(codes == MISSING_CALL, np.float32(np.nan), codes / np.float32(DOSAGE_SCALE))

    @cached_property
    def design(self) -> DesignMatrix:
        return load_record(self.files, "design", DesignMatrix)

    @property
    def proteins(self) -> Molecules:
        return self._load_molecules("protein")

    def get_molecules(self, kind: ScannedKind) -> Molecules | None:
        return self._load_molecules(kind) if kind in self._manifest["tables"] else None

    @cached_property
    def transcripts(self) -> Transcripts | None:
        is_present = "transcript/name.npy" in self.files.files
        return load_record(self.files, "transcript", Transcripts) if is_present else None

    @cached_property
    def genes(self) -> dict[str, Gene]:
        """By protein name; empty without an annotation."""
        genes = self.read_json("genes.json")
        return {name: Gene(tuple(aliases), *position) for name, (aliases, *position) in genes.items()}

    @cached_property
    def targetability(self) -> dict[str, dict[str, float | str]]:
        return self.read_json("targetability.json")

    @cached_property
    def _codes(self) -> ChecksummedMatrix:
        return ChecksummedMatrix(self.files, "genotypes.bin", np.uint8, len(self.sample_ids))

    def _load_molecules(self, kind: ScannedKind) -> Molecules:
        if kind not in self._molecules:
            entry = self._manifest["tables"][kind]
            scales = load_record(self.files, f"{kind}/scales", Scales)
            signals = (
                load_record(self.files, f"{kind}/{name}", PairEffects)
                for name in ("regional", "cis", "trans")
            )
            self._molecules[kind] = Molecules(
                names=entry["names"],
                values=ChecksummedMatrix(self.files, f"{kind}/values.bin", np.float32, len(self.sample_ids)),
                mean=scales.mean,
                sd=scales.sd,
                n=scales.n,
                residual_sd=load_array(self.files, f"{kind}/residual_sd.npy"),
                skipped=entry["skipped"],
                hits=load_record(self.files, f"{kind}/hits", PairEffects),
                loci=Loci(load_record(self.files, f"{kind}/lead", LeadVariants), *signals),
            )
        return self._molecules[kind]
